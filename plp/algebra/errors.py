"""The refusal of an operation that a circuit's properties do not allow."""

from plp.errors import TermTypeError


class PropertyError(TermTypeError):
    """`missing` names the property: smooth, decomposable, structured, compatible, and so on."""

    def __init__(self, missing: str, message: str, hint: str | None = None) -> None:
        super().__init__(message, None, hint)
        self.missing = missing
