"""Optional dependencies."""

from importlib.util import find_spec

from plp.errors import PlpError


class MissingExtraError(PlpError, ImportError):
    kind = "missing-extra"


def require(module: str, extra: str) -> None:
    """Raise unless `module`, which comes with the extra of this name, can be imported."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"this needs {module}, which is not installed",
            hint=f"install plp with the extra `{extra}`: in its checkout, pip install '.[{extra}]'",
        )
