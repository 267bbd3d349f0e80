"""A program, and what can be asked of it.

A method checks its arguments, has the `Subject` ground them, and hands the result to a task. It
imports that task when it is called, so that a command pays only for what it runs.
"""

from plp.api.model import Model, import_network, load, parse

__all__ = ["Model", "import_network", "load", "parse"]
