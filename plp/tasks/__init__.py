"""What a user can ask. A task is a function of a `Subject`, and `Model` has it as a method.

A task's module is imported on first use, so that a command pays only for what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plp.tasks import analyze, approximate, bounds, count, entropy, export, map, mpe  # noqa
    from plp.tasks import decisions, explain, learning, polynomial, query, sample, suggest  # noqa
    from plp.tasks import anytime, batch, solve, uncertainty, utility  # noqa
else:

    def __getattr__(name):
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
