"""Loads facts from tables and SQLite databases."""

from collections.abc import Iterable, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any

from plp.errors import FileError
from plp.files import check_input
from plp.ground.builtins import builtin
from plp.ground.builtins.text import text_of
from plp.ground.machine import Machine, Scope
from plp.syntax.program import Clause
from plp.syntax.reader import file_named
from plp.syntax.terms import Term, Terms, struct
from plp.syntax.values import to_term

_ROWS_BETWEEN_CHECKS = 4096


def _add(machine: Machine, scope: Scope, name: str, arity: int, rows: Iterable[Terms]) -> None:
    machine.require_certainty()
    engine, module = machine.engine, scope.clause.module
    procedure = engine.database.define(module, (name, arity))
    if procedure.written is not procedure.entries:
        hint = "load the rows under another name, and add a rule that calls it"
        raise FileError(f"rows cannot be added to the rules of `{procedure}`", hint=hint)
    procedure.is_relation |= not procedure.entries and not procedure.dynamic
    span, remaining, new = scope.clause.span, iter(rows), tuple.__new__
    while heads := [struct(name, row) for row in islice(remaining, _ROWS_BETWEEN_CHECKS)]:
        procedure.extend([new(Clause, (span, (head,), (), (), (), module)) for head in heads])
        engine.budget.check()
    engine.procedures_changed()


@builtin("csv_load", 2, contextual=True, effect=True)
def _csv_load(machine: Machine, scope: Scope, file: Term, name: Term) -> bool:
    from plp.syntax.table_facts import read_rows

    width, rows = read_rows(file_named(file, scope.clause.span), machine.engine.budget.check)
    _add(machine, scope, text_of(name), width, rows)
    return True


@builtin("sqlite_load", 1, contextual=True, effect=True)
def _sqlite_load(machine: Machine, scope: Scope, file: Term) -> bool:
    import sqlite3
    from contextlib import closing
    from pathlib import Path

    check_input(path := file_named(file, scope.clause.span))
    tables = (
        "select name from sqlite_master where type = 'table' and substr(name, 1, 7) != 'sqlite_'"
    )
    try:
        uri = Path(path).absolute().as_uri() + "?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            for (name,) in connection.execute(tables).fetchall():
                quoted = name.replace('"', '""')
                cursor = connection.execute(f'select * from "{quoted}"')
                found, width = cursor.fetchall(), len(cursor.description)
                columns = [_terms(list(map(itemgetter(i), found))) for i in range(width)]
                del found
                _add(machine, scope, name, width, zip(*columns, strict=True))
    except sqlite3.Error as error:
        raise FileError(f"cannot read the database `{path}`: {error}") from None
    return True


def _terms(column: Sequence[Any]) -> list[Term]:
    if len(set(map(type, column))) > 1:
        return list(map(_cell, column))
    terms = {value: _cell(value) for value in set(column)}  # equal cells share one object
    return list(map(terms.__getitem__, column))


def _cell(value: Any) -> Term:
    if value is None:
        return "null"
    return value.hex() if isinstance(value, bytes) else to_term(value)
