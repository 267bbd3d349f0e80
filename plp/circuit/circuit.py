"""The circuit that both compilers make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from plp.circuit.wiring import Wiring
from plp.ground.program import TRUE, Atom, Literal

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
