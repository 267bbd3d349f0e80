"""The independent pieces of examples. Those of one shape differ only in their slots."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.wiring import Indices, Values
from plp.ir.program import Atom, Body, Literal


class ClosedForm(Enum):
    """The shapes that need no circuit."""

    ONE_OF = auto()
    """A choice has one of these outcomes."""
    ANY_OF = auto()
    """At least one of these coins comes up: a noisy-or that is seen to hold."""

    def evaluate(self, weights: Values, slots: Indices, repeats: Values) -> tuple[Values, Values]:
        """Return the log-probability of each column, and the expected uses of each slot."""
        own = weights[slots]
        with np.errstate(divide="ignore"):
            if self is ClosedForm.ONE_OF:
                total = own.sum(axis=0)
            else:
                total = -np.expm1(np.log1p(-np.minimum(weights, 1))[slots].sum(axis=0))
            logs = np.log(total)
        own /= np.where(total > 0, total, 1)
        uses: Values = np.bincount(slots.ravel(), (own * repeats).ravel(), len(weights))  # type: ignore[assignment]
        if self is ClosedForm.ANY_OF:
            tails = np.maximum(1 - own, 0) * (repeats * (total > 0))
            uses[1:] += np.bincount(slots.ravel(), tails.ravel(), len(weights))[:-1]
        return logs, uses


class Rules(NamedTuple):
    """A ground program without names and probabilities, numbered in the order of a search."""

    bodies: tuple[tuple[Atom, tuple[Body, ...]], ...]
    evidence: tuple[Literal, ...]
    choices: tuple[tuple[Atom, int, bool], ...]
    """The first outcome, the number of outcomes, and whether to count it only if its body holds."""
    end: Atom
    """The first number that is no atom."""


Shape: TypeAlias = ClosedForm | Rules
Piece: TypeAlias = tuple[Shape, tuple[int, ...]]


class Pieces(NamedTuple):
    """The distinct pieces of one shape, and where they occur."""

    shape: Shape
    slots: Indices
    """It has a column for each piece."""
    cases: Indices
    columns: Indices
    """For each occurrence, its case and its piece."""


class PieceCollector:
    """Gathers the occurrences of pieces, in bulk or one by one."""

    def __init__(self) -> None:
        self._arrays: defaultdict[tuple[Shape, int], list[tuple[Indices, Indices]]]
        self._arrays = defaultdict(list)
        self._rows: defaultdict[tuple[Shape, int], list[int]] = defaultdict(list)

    def add_array(self, shape: Shape, cases: Indices, slots: Indices) -> None:
        if len(cases):
            self._arrays[shape, len(slots)].append((cases, slots))

    def add(self, case: int, pieces: Iterable[Piece]) -> None:
        for shape, slots in pieces:
            self._rows[shape, len(slots)] += (case, *slots)

    def distinct(self) -> Iterator[Pieces]:
        while self._rows:
            (shape, size), rows = self._rows.popitem()
            table = np.array(rows, np.intp).reshape(-1, size + 1).T
            self.add_array(shape, table[0], table[1:])
        for (shape, _), parts in self._arrays.items():
            cases, slots = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
            chosen, columns = _distinct_columns(slots)
            yield Pieces(shape, np.ascontiguousarray(slots[:, chosen]), cases, columns)


def _distinct_columns(slots: Indices) -> tuple[Indices, Indices]:
    """Return the place of one column of each kind, and the kind of each column."""
    if len(slots) == 1:
        kinds = (np.cumsum(np.bincount(slots[0]) > 0) - 1)[slots[0]]
    else:
        rows = np.ascontiguousarray(slots.T, np.int32).view(f"V{4 * len(slots)}").ravel()
        kinds = np.unique(rows.view(np.int64) if len(slots) == 2 else rows, return_inverse=True)[1]
    chosen = np.zeros(kinds.max() + 1, np.intp)
    chosen[kinds] = np.arange(len(kinds))
    return chosen, kinds
