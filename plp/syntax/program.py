"""A program as it was written."""

from typing import NamedTuple

from plp.errors import Span


class Clause(NamedTuple):
    span: Span
