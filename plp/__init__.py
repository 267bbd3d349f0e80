"""Probabilistic logic programming: exact answers to ProbLog programs.

>>> import plp
>>> plp.parse("0.5::rain. 0.5::sprinkler. wet :- rain ; sprinkler.").query("wet")
{'wet': 0.75}
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from plp.api.compiled_model import CompiledModel as CompiledModel
    from plp.api.loading import import_network as import_network
    from plp.api.model import Model as Model
    from plp.api.model import load as load
    from plp.api.model import parse as parse
    from plp.batch.results import Results as Results
    from plp.errors import PlpError as PlpError
    from plp.errors import PlpWarning as PlpWarning
    from plp.ground.external import predicate as predicate
    from plp.inference.answers import Answers as Answers
    from plp.limits import limited as limited
    from plp.syntax.values import Term as Term
    from plp.syntax.values import Var as Var
    from plp.tasks.semiring import Semiring as Semiring
    from plp.tasks.solve import Solution as Solution

__version__ = "0.1.0"

# Each name is imported on first use, so that a command pays only for what it runs.
_HOMES = {
    "Answers": "inference.answers",
    "CompiledModel": "api.compiled_model",
    "Model": "api.model",
    "PlpError": "errors",
    "PlpWarning": "errors",
    "Results": "batch.results",
    "Semiring": "tasks.semiring",
    "Solution": "tasks.solve",
    "Term": "syntax.values",
    "Var": "syntax.values",
    "import_network": "api.loading",
    "limited": "limits",
    "load": "api.model",
    "predicate": "ground.external",
    "parse": "api.model",
}


def load_ipython_extension(ipython: object) -> None:
    """Give a notebook the cell `%%plp`. IPython calls this for `%load_ext plp`."""
    import_module("plp.cli.notebook").register(ipython)


if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'plp' has no attribute {name!r}")
        return getattr(import_module(f"plp.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
