"""The term for a cell of a database or of a Parquet file."""

from datetime import date, time, timedelta
from decimal import Decimal
from uuid import UUID

from plp.syntax.terms import Real, Term, make_list
from plp.syntax.values import to_term


def cell_term(value: object) -> Term:
    """A missing value is `null`, a blob its hexadecimal digits, and a date its ISO text."""
    if value is None:
        return "null"
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, timedelta):
        return Real(value.total_seconds())
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else Real(value)
    return make_list(list(map(cell_term, value))) if isinstance(value, list) else to_term(value)
