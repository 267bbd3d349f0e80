"""Columns from Parquet files, data frames, Arrow tables and lists."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from plp.errors import FileError, Source, TermTypeError
from plp.files import reading
from plp.syntax.cells import cell_term
from plp.syntax.columns import Column, FactTable
from plp.syntax.terms import Term
from plp.syntax.values import to_term


def read_parquet(path: str) -> list[Column]:
    """Return the columns of a file, less an index that pandas has stored without a name."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    with reading(path) as stream:
        try:
            table = ParquetFile(stream).read()
        except (ArrowException, OSError) as error:
            raise FileError(f"cannot read `{path}` as Parquet: {error}") from None
    if not (columns := _arrow_columns(table)):
        raise FileError(f"`{path}` has no columns")
    return columns


def _arrow_columns(table: Any) -> list[Column]:
    named = zip(table.column_names, table.columns, strict=True)
    return [_arrow_column(name, x) for name, x in named if not name.startswith("__index_level_")]


def _arrow_column(name: str, cells: Any) -> Column:
    from pyarrow import ArrowException

    from plp.syntax.arrow import typed_column

    try:
        return typed_column(cells, cell_term) if len(cells) else Column(np.empty(0, np.int64))
    except (ArrowException, OverflowError, ValueError, TermTypeError):
        message = f"cannot read the column `{name}`, of the type {cells.type}"
        raise TermTypeError(message, hint="save it as text or numbers, or leave it out") from None


def frame_facts(name: str, frame: Any, probabilities: Iterable[float] | None) -> list[FactTable]:
    """Return the facts of a pandas frame or an Arrow table, to pass to `Program.extended`."""
    if hasattr(frame, "itertuples"):
        columns = [column_of(series, to_term) for _, series in frame.items()]
    else:
        import pyarrow

        columns = _arrow_columns(pyarrow.table(frame))
    if not columns:
        raise TermTypeError(f"the table for `{name}` has no columns")
    labels = None if probabilities is None else column_of(probabilities, to_term)
    table = FactTable(name, columns, labels, Source(f"<facts for {name}>", ""))
    if labels and len(labels.values) != len(table):
        given = len(labels.values)
        raise TermTypeError(f"`{name}` has {len(table)} rows but {given} probabilities")
    return [table] if len(table) else []


def column_of(cells: Any, convert: Callable[[Any], Term]) -> Column:
    """Return a copy of a list or an array as a column."""
    kind = getattr(cells, "dtype", None)
    if not isinstance(kind, np.dtype) or kind.kind not in "if":
        to_list = getattr(cells, "to_pylist", None) or getattr(cells, "tolist", None)
        cells = to_list() if to_list else list(cells)
        kinds = set(map(type, cells))
        is_narrow = kinds == {int} and max(max(cells), -min(cells)).bit_length() < 64
        if kinds != {float} and not is_narrow:
            return _by_term(cells if kinds == {str} else list(map(convert, cells)))
    values = np.asarray(cells)
    if np.isnan(values).any():
        return _by_term(list(map(convert, values.tolist())))
    return Column(values.astype(np.int64 if values.dtype.kind == "i" else np.float64))


def _by_term(terms: Sequence[Term]) -> Column:
    positions = {term: position for position, term in enumerate(dict.fromkeys(terms))}
    values = np.fromiter(map(positions.__getitem__, terms), np.int32, len(terms))
    return Column(values, list(positions))
