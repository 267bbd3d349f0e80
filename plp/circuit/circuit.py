"""The circuit that both compilers make."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices, Wiring, ranges
from plp.ir.program import TRUE, Atom, Choice, Literal

Table: TypeAlias = int
"""A vector of values, its rows: a key of `Circuit.leaves` or of `Circuit.joins`."""
Leaf: TypeAlias = tuple[Atom, ...]
"""For each row, the outcome whose probability is its weight, or else `ZERO` or `ONE`."""
Join: TypeAlias = tuple[Table, Table, Wiring]

ZERO: Atom = 0
ONE: Atom = TRUE
UNIT: Table = 0
"""The leaf with a single row of weight one. A join with it only regroups the other table."""


class View(NamedTuple):
    """A literal holds in just those worlds that use one of these rows of this table."""

    table: Table
    rows: tuple[int, ...]


class Compiled(NamedTuple):
    """What a compiler makes of one part: the table whose rows sum to its weight, and views."""

    root: Table
    views: Mapping[Literal, View]


@dataclass(frozen=True, eq=False)
class Circuit:
    """A forest of joins over leaves: a smooth, deterministic, structured arithmetic circuit.

    A world uses one row of every table below a root, and weighs the product of its leaves' rows.
    Below one root no table but `UNIT` is used twice.
    """

    leaves: Mapping[Table, Leaf]
    joins: Mapping[Table, Join]
    """Each comes after the two tables that it reads. Equal wirings are usually one object."""
    sizes: Sequence[int]
    """The number of rows of every table."""
    roots: Sequence[Table]
    """Of independent parts: the product of their sums is the probability of the evidence."""
    side_roots: Sequence[Table]
    """Of cones that were compiled apart, only for their views. Empty in a joint circuit."""
    views: Mapping[Literal, View]
    """Each of a leaf, or of a side root."""
    _truths: dict[Literal, Indices] = field(default_factory=dict, init=False)

    @cached_property
    def outcomes(self) -> Indices:
        """`ZERO`, `ONE`, and then the outcomes that weigh some row, in ascending order."""
        atoms = np.fromiter(chain((ZERO, ONE), *self.leaves.values()), np.intp)
        return np.flatnonzero(np.bincount(atoms))

    def weights(self, choices: Sequence[Choice]) -> NDArray[np.float64]:
        """The probability of each of `outcomes`."""
        rows = [choice.probabilities for choice in choices]
        firsts = np.array([choice.first for choice in choices], np.intp)
        atoms = ranges(firsts, np.fromiter(map(len, rows), np.intp))
        by_atom = np.zeros(atoms.max(initial=self.outcomes[-1]) + 1)
        by_atom[ONE], by_atom[atoms] = 1, np.fromiter(chain.from_iterable(rows), float)
        return by_atom[self.outcomes]

    def truth(self, literal: Literal) -> Indices:
        """For each row of the literal's table, 1 where it holds and 0 where it does not."""
        if literal not in self._truths:
            table, rows = self.views[literal]
            self._truths[literal] = np.bincount(np.array(rows, np.intp), None, self.sizes[table])
        return self._truths[literal]

    def above(self, tables: Iterable[Table]) -> set[Table]:
        """These tables and all that are made from them."""
        found = set(tables)
        for table, (left, right, _) in self.joins.items() if found else ():
            if left in found or right in found:
                found.add(table)
        return found

    def below(self, tables: Iterable[Table]) -> set[Table]:
        """These tables and all that they are made from."""
        found = list(tables)
        for table in found:
            found += self.joins.get(table, ())[:2]
        return set(found)

    def __repr__(self) -> str:
        products = sum(wiring.pairs for *_, wiring in self.joins.values())
        return f"<Circuit: {len(self.leaves)} leaves, {len(self.joins)} joins, {products} products>"


class CircuitBuilder:
    """Collects the tables of a circuit."""

    def __init__(self) -> None:
        self.leaves: dict[Table, Leaf] = {UNIT: (ONE,)}
        self.joins: dict[Table, Join] = {}
        self.sizes = [1]

    def leaf(self, weights: Leaf) -> Table:
        table = len(self.sizes)
        self.leaves[table] = weights
        self.sizes.append(len(weights))
        return table

    def join(self, left: Table, right: Table, wiring: Wiring) -> Table:
        table = len(self.sizes)
        self.joins[table] = left, right, wiring
        self.sizes.append(wiring.size)
        return table

    def discard_from(self, first: Table) -> None:
        """Forget the tables of an attempt that was given up."""
        for table in range(first, len(self.sizes)):
            self.leaves.pop(table, None)
            self.joins.pop(table, None)
        del self.sizes[first:]
