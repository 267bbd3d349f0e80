"""The cell `%%plp` of a notebook."""

import shlex
from argparse import ArgumentParser
from functools import partial
from typing import Any, NoReturn

import plp
from plp.cli import messages, options
from plp.cli.options import option, repeated
from plp.errors import ParseError, Source, TermTypeError
from plp.syntax.program import Clause, parts_of
from plp.syntax.terms import is_a

_USAGE = "%%plp [NAME] [--with MODEL] [-q ATOM] [-e ATOM]"
_OPTIONS = options.together(
    option("name", "NAME", "the variable that gets the model", nargs="?"),
    option("--with", "MODEL", "a variable with the model to add to", dest="base"),
    repeated("-q --query", "ATOM", "add a query", dest="queries"),
    repeated("-e --evidence", "ATOM", "add evidence"),
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ParseError(message, hint=f"write `{_USAGE}`")


def register(ipython: Any) -> None:
    def plp_cell(line: str, cell: str) -> plp.Answers | None:
        """Answer the queries of the program in the cell.

        %%plp [NAME] [--with MODEL] [-q ATOM] [-e ATOM]

        The variable NAME gets the model. With --with, the cell adds to the model in a variable.
        """
        try:
            return _run(line, Source(f"<cell {ipython.execution_count}>", cell), ipython.user_ns)
        except plp.PlpError as error:
            # IPython shows these lines in place of a traceback.
            vars(error)["_render_traceback_"] = partial(messages.lines, error, ())
            raise

    ipython.register_magic_function(plp_cell, "cell", "plp")


def _run(line: str, cell: Source, variables: dict[str, Any]) -> plp.Answers | None:
    _OPTIONS(parser := _Parser(add_help=False))
    try:
        args = parser.parse_args(shlex.split(line))
    except ValueError as error:
        parser.error(str(error).lower())
    if args.name and not args.name.isidentifier():
        parser.error(f"`{args.name}` cannot name a variable")
    base = variables.get(args.base) if args.base else plp.parse("")
    if not isinstance(base, plp.Model):
        hint = f"start an earlier cell with `%%plp {args.base}`"
        raise TermTypeError(f"the variable `{args.base}` holds no model", hint=hint)
    model = base.with_clauses(cell)
    if args.name:
        variables[args.name] = model
    clauses = (x for x in parts_of(model.program.clauses) if isinstance(x, Clause))
    asks = args.queries or any(is_a(head, "query", 1) for x in clauses for head in x.heads)
    return model.query(args.queries, args.evidence) if asks or not args.name else None
