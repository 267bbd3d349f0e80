"""A Bayesian network over variables with finitely many states."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.errors import Span

Table: TypeAlias = NDArray[np.float64]

BOOLEAN = ("false", "true")
MOST_ENTRIES = 10_000_000
"""In all the tables of a network together."""


class Node(NamedTuple):
    name: str
    states: Sequence[str]
    parents: Sequence[int]
    """Their positions in the network."""
    table: Table
    """A column for each state, and a row for each combination of the parents' states.

    The last parent's state changes fastest. A row adds up to 1.
    """
    span: Span | None = None
    """Where it is defined."""
    atoms: Sequence[str | None] = ()
    """In a network made from a program, the atom that each state stands for, if any."""
    declared: bool = False
    """Whether its names came from a network file, so that they are to be kept where possible."""
    auxiliary: bool = False
    """Whether it stands for nothing that the user named."""

    @property
    def is_boolean(self) -> bool:
        """Whether it is the truth value of one atom."""
        return not self.declared and self.states == BOOLEAN


def first_parent_fastest(table: Table, sizes: Sequence[int]) -> Table:
    """The table whose rows a file lists with the first parent's state changing fastest."""
    axes = [size for size in reversed(sizes) if size > 1]  # numpy allows only so many
    return table[np.arange(len(table)).reshape(axes).T.ravel()]


@dataclass(frozen=True, slots=True)
class Network:
    """No node is its own ancestor, but a node may stand before its parents."""

    nodes: Sequence[Node]

    def parent_states(self, node: Node) -> list[Sequence[str]]:
        return [self.nodes[parent].states for parent in node.parents]

    def parent_names(self, node: Node) -> list[str]:
        return [self.nodes[parent].name for parent in node.parents]
