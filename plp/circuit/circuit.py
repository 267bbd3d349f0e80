"""The circuit that every compiler makes and every task reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.wiring import Block, Indices, Values, Wiring
from plp.errors import LimitError
from plp.graphs import reachable
from plp.ir.program import TRUE, Atom, Choice, Literal
from plp.ir.rows import ranges

Table: TypeAlias = int
"""A vector of values, its rows: a key of `Circuit.leaves` or of `Circuit.joins`."""
Leaf: TypeAlias = tuple[Atom, ...]
"""For each row, the outcome whose probability is its weight, or else `ZERO` or `ONE`."""
Join: TypeAlias = tuple[tuple[Table, ...], Wiring]
"""The operands, and how they are wired. Only a `Block` has other than two."""

ZERO: Atom = 0
ONE: Atom = TRUE
UNIT: Table = 0
"""The leaf with a single row of weight one. A join with it only regroups the other table."""


class View(NamedTuple):
    """A literal holds in just those worlds that use one of these rows of this table."""

    table: Table
    rows: tuple[int, ...]
    among: tuple[int, ...] | None = None
    """The rows that add up to all worlds, if not all do. Negating needs `rows` to be among them."""


@dataclass(frozen=True, eq=False)
class Circuit:
    """Joins over leaves: a deterministic, decomposable arithmetic circuit.

    A world uses one row of every table below a root, and weighs the product of its leaves' rows.
    It may leave a choice unmade that has no effect in it, as the weights of a choice add up to one:
    so a block may skip a leaf that holds a whole choice and has no view. Different roots and side
    roots may share tables, but below one of them no table but `UNIT` has two readers.
    """

    leaves: Mapping[Table, Leaf]
    joins: Mapping[Table, Join]
    """Each comes after the tables that it reads. Equal wirings are usually one object."""
    sizes: Sequence[int]
    """The number of rows of every table."""
    roots: Sequence[Table]
    """Each independent part has one. Their sums multiply to the probability of the evidence."""
    side_roots: Sequence[Table]
    """They are there only for the views of literals that need no joint distribution."""
    views: Mapping[Literal, View]
    """Each is of a leaf, or of a side root."""
    _truths: dict[Literal, Indices] = field(default_factory=dict, init=False)

    @cached_property
    def outcomes(self) -> Indices:
        """`ZERO`, `ONE`, and then the outcomes that weigh some row, in ascending order."""
        atoms = np.fromiter(chain((ZERO, ONE), *self.leaves.values()), np.intp)
        return np.flatnonzero(np.bincount(atoms))

    @cached_property
    def is_structured(self) -> bool:
        """Whether the tables below the roots follow a vtree, as a product of circuits needs."""
        joins = (self.joins[table] for table in self.below(self.roots) if table in self.joins)
        return not any(isinstance(wiring, Block) for _, wiring in joins)

    @cached_property
    def counted(self) -> Values:
        """For each table, 1 if it lies below a root and 0 if not."""
        return np.bincount(list(self.below(self.roots)), None, len(self.sizes)).astype(float)

    def weights(self, choices: Sequence[Choice]) -> Values:
        """Return the probability of each of `outcomes`."""
        rows = [choice.probabilities for choice in choices]
        firsts = np.array([choice.first for choice in choices], np.intp)
        atoms = ranges(firsts, np.fromiter(map(len, rows), np.intp))
        by_atom = np.zeros(atoms.max(initial=self.outcomes[-1]) + 1)
        by_atom[ONE], by_atom[atoms] = 1, np.fromiter(chain.from_iterable(rows), float)
        return by_atom[self.outcomes]

    def has_view(self, literal: Literal) -> bool:
        """Tell whether some rows hold the literal's worlds, and not only those of its negation."""
        if literal in self.views:
            return True
        _, rows, among = self.views[-literal]
        return not among or {*rows} <= {*among}

    def view(self, literal: Literal) -> View:
        """Return the view of a literal, which follows from that of its negation if need be."""
        if literal in self.views:
            return self.views[literal]
        if not self.has_view(literal):
            raise missing_worlds()
        table, rows, among = self.views[-literal]
        return View(table, tuple(sorted({*(among or range(self.sizes[table]))} - {*rows})), among)

    def truth(self, literal: Literal) -> Indices:
        """Return 1 for each row of the literal's table in which it holds, and 0 for the others."""
        if literal not in self._truths:
            table, rows, _ = self.view(literal)
            self._truths[literal] = np.bincount(np.array(rows, np.intp), None, self.sizes[table])
        return self._truths[literal]

    def above(self, tables: Iterable[Table]) -> set[Table]:
        """Return these tables and all that are made from them."""
        found = set(tables)
        for table, (operands, _) in self.joins.items() if found else ():
            if not found.isdisjoint(operands):
                found.add(table)
        return found

    def below(self, tables: Iterable[Table]) -> set[Table]:
        """Return these tables and all that they are made from."""
        joins = self.joins
        return reachable(tables, lambda table: joins[table][0] if table in joins else ())

    def __repr__(self) -> str:
        products = sum(wiring.pairs for *_, wiring in self.joins.values())
        return f"<Circuit: {len(self.leaves)} leaves, {len(self.joins)} joins, {products} products>"


def missing_worlds() -> LimitError:
    message = "this circuit holds only the worlds in which its query is true"
    return LimitError(message, hint="compile the program with the negation as a query too")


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
        return self._add((left, right), wiring)

    def block(self, operands: tuple[Table, ...], wiring: Block) -> Table:
        return self._add(operands, wiring)

    def _add(self, operands: tuple[Table, ...], wiring: Wiring) -> Table:
        table = len(self.sizes)
        self.joins[table] = operands, wiring
        self.sizes.append(wiring.size)
        return table

    def discard(self, tables: range) -> None:
        """Forget the tables of an attempt that was given up. Later tables keep their numbers."""
        for table in tables:
            self.joins.pop(table, None)
            self.leaves[table], self.sizes[table] = (ONE,), 1
        if tables.stop == len(self.sizes):
            for table in tables:
                del self.leaves[table]
            del self.sizes[tables.start :]

    def build(
        self, roots: Sequence[Table], side_roots: Sequence[Table], views: Mapping[Literal, View]
    ) -> Circuit:
        return Circuit(self.leaves, self.joins, self.sizes, roots, side_roots, views)
