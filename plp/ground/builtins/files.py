"""Loads facts from CSV and Parquet files and from SQLite databases."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from operator import itemgetter

from plp.costs import COSTS
from plp.errors import FileError, Source
from plp.files import check_input
from plp.ground.builtins import builtin
from plp.ground.builtins.text import text_of
from plp.ground.machine import Machine, Scope
from plp.syntax.cells import cell_term
from plp.syntax.columns import FactTable
from plp.syntax.program import Clause
from plp.syntax.reader import file_named
from plp.syntax.terms import Term, Terms, struct

_ROWS_BETWEEN_CHECKS = 4096


def _add(
    machine: Machine, scope: Scope, name: str, arity: int, rows: Iterable[Terms] | FactTable
) -> None:
    machine.require_certainty()
    engine, module = machine.engine, scope.clause.module
    procedure = engine.database.define(module, (name, arity))
    if procedure.written is not procedure.entries:
        hint = "load the rows under another name, and add a rule that calls it"
        raise FileError(f"rows cannot be added to the rules of `{procedure}`", hint=hint)
    procedure.is_relation |= not procedure.entries and not procedure.dynamic
    if isinstance(rows, FactTable):
        engine.database.add_table(replace(rows, module=module))
        rows = ()
    span, remaining, new = scope.clause.span, iter(rows), tuple.__new__
    while heads := [struct(name, row) for row in islice(remaining, _ROWS_BETWEEN_CHECKS)]:
        procedure.extend([new(Clause, (span, (head,), (), (), (), module)) for head in heads])
        engine.budget.check()
    engine.procedures_changed()


@builtin("csv_load", 2, contextual=True, effect=True)
def _csv_load(machine: Machine, scope: Scope, file: Term, name: Term) -> bool:
    from plp.syntax.table_facts import read_facts

    path, predicate = file_named(file, scope.clause.span), text_of(name)
    _add(machine, scope, predicate, *read_facts(path, predicate, machine.engine.budget.check))
    return True


@builtin("parquet_load", 2, contextual=True, effect=True)
def _parquet_load(machine: Machine, scope: Scope, file: Term, name: Term) -> bool:
    from plp.syntax.frames import read_parquet

    columns = read_parquet(path := file_named(file, scope.clause.span))
    table = FactTable(text_of(name), columns, None, Source(path, ""))
    _add(machine, scope, table.name, len(columns), table if len(table) else ())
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
                cells = (list(map(itemgetter(index), found)) for index in range(width))
                rows: Iterable[Terms] | FactTable
                if len(found) > COSTS.rows_of_a_table:
                    from plp.syntax.frames import column_of

                    columns = [column_of(own, cell_term) for own in cells]
                    rows = FactTable(name, columns, None, Source(path, ""))
                else:
                    rows = zip(*(list(map(cell_term, own)) for own in cells), strict=True)
                _add(machine, scope, name, width, rows)
    except sqlite3.Error as error:
        raise FileError(f"cannot read the database `{path}`: {error}") from None
    return True
