"""What users call from Python."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plp.api import compiling as compiling
else:

    def __getattr__(name):
        """Import a module on first use, as compiling loads numpy."""
        if name != "compiling":
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
