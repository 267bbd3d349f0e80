"""Consecutive scenarios, stored by column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from plp.errors import PlpError
from plp.files import line_of
from plp.ir.switches import is_switch
from plp.syntax.terms import Term
from plp.syntax.writer import write_term

T = TypeVar("T")
Numbers: TypeAlias = NDArray[np.float64]
Sightings: TypeAlias = NDArray[np.uint8]
"""For each scenario `SEEN_TRUE`, `SEEN_FALSE`, both (which is impossible) or neither."""

SEEN_TRUE, SEEN_FALSE = 1, 2

_ROWS_PER_CHUNK, CELLS_PER_CHUNK = 4096, 1 << 20
_LIKELIHOODS = np.array([[1.0, 0.0, 1.0, 0.0], [1.0, 1.0, 0.0, 0.0]])


def rows_per_chunk(columns: int) -> int:
    return max(1, min(_ROWS_PER_CHUNK, CELLS_PER_CHUNK // max(columns, 1)))


@dataclass(slots=True)
class Chunk:
    """Every array has an entry for each scenario along its last axis. Keys are ground atoms."""

    ids: Sequence[object]
    file: str | None = None
    lines: Sequence[int] = ()
    """Where each scenario starts in `file`."""
    evidence: dict[str, Sightings] = field(default_factory=dict)
    virtual_evidence: dict[str, Numbers] = field(default_factory=dict)
    """Two rows: the likelihood if false, and if true. Both are 1 where none is given."""
    probabilities: dict[str, Numbers] = field(default_factory=dict)
    """A value is NaN where the fact keeps its own probability."""
    queries: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """A scenario that has queries of its own has them here, under its position."""
    errors: dict[int, PlpError] = field(default_factory=dict)
    """A malformed scenario has its error here, and what the arrays say of it means nothing."""
    may_ask: bool = False
    """Whether the format lets a scenario, here or in a later chunk, have queries of its own."""
    parameters: dict[Term, Numbers] = field(default_factory=dict)
    """A value is NaN where the parameter keeps its own."""

    def __len__(self) -> int:
        return len(self.ids)

    def likelihoods(self) -> dict[str, Numbers]:
        """Return each atom's likelihoods if false and if true, from evidence of both kinds."""
        pairs = {atom: _LIKELIHOODS.take(seen, 1) for atom, seen in self.evidence.items()}
        for atom, pair in self.virtual_evidence.items():
            pairs[atom] = pairs[atom] * pair if atom in pairs else pair
        return pairs

    def settings(self) -> dict[str, Numbers]:
        """Return the columns of numbers by their headings: the parameters, then probabilities."""
        facts = {f"P({x})": own for x, own in self.probabilities.items() if not is_switch(x)}
        return {write_term(name): own for name, own in self.parameters.items()} | facts

    def literals(self, row: int) -> list[str]:
        """Return one scenario's evidence, as `a` and `\\+b`."""
        signs = ((SEEN_TRUE, ""), (SEEN_FALSE, "\\+"))
        return [
            sign + atom
            for atom, seen in self.evidence.items()
            for bit, sign in signs
            if seen[row] & bit
        ]

    def located(self, row: int, error: PlpError) -> PlpError:
        """Return the error, placed at this scenario."""
        span = line_of(self.file, self.lines[row]) if self.file else None
        return type(error)(error.message, span, error.hint)

    def fail(self, row: int, error: PlpError) -> None:
        if row not in self.errors:
            self.errors[row] = self.located(row, error)

    def fail_where(self, marked: Sequence[bool] | NDArray[np.bool], error: PlpError) -> None:
        for row in np.flatnonzero(marked).tolist():
            self.fail(row, error)

    def blocks(self, size: int) -> Iterator[tuple[range, "Chunk"]]:
        """Yield runs of at most so many scenarios, each with its positions."""
        for start in range(0, len(self), size):
            rows = range(start, min(start + size, len(self)))
            yield rows, self if len(rows) == len(self) else self.take(rows)

    def take(self, rows: Sequence[int]) -> "Chunk":
        """Return these scenarios, without the columns that say nothing about any of them."""
        picked = slice(rows.start, rows.stop) if isinstance(rows, range) else np.array(rows, int)
        return Chunk(
            [self.ids[row] for row in rows],
            self.file,
            [self.lines[row] for row in rows] if self.file else (),
            {atom: s for atom, seen in self.evidence.items() if (s := seen[picked]).any()},
            {
                a: p
                for a, pair in self.virtual_evidence.items()
                if ((p := pair[:, picked]) != 1).any()
            },
            {
                a: p
                for a, all_ in self.probabilities.items()
                if not np.isnan(p := all_[picked]).all()
            },
            _renumbered(self.queries, rows),
            _renumbered(self.errors, rows),
            self.may_ask,
            {name: values[picked] for name, values in self.parameters.items()},
        )

    def repeated(self, times: int) -> "Chunk":
        """Return what a lone scenario changes, so many times over."""
        probabilities = {fact: x.repeat(times) for fact, x in self.probabilities.items()}
        parameters = {name: x.repeat(times) for name, x in self.parameters.items()}
        return Chunk(range(times), probabilities=probabilities, parameters=parameters)


def _renumbered(by_row: Mapping[int, T], rows: Sequence[int]) -> dict[int, T]:
    return {new: by_row[old] for new, old in enumerate(rows) if old in by_row} if by_row else {}
