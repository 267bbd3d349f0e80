"""A Bayesian network over variables with finitely many states."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.errors import Span

Table: TypeAlias = NDArray[np.float64]

BOOLEAN = ("false", "true")
MOST_ENTRIES = 10_000_000
"""All the tables of a network together may have this many entries."""


class Node(NamedTuple):
    name: str
    states: Sequence[str]
    parents: Sequence[int]
    """A parent is given by its position in the network."""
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
    observed: Sequence[int] | None = None
    """If there is evidence on it, the positions of the states that it may still be in."""
    scale: float = 1.0
    """What the probability of that evidence is multiplied by, as in `Observation`."""

    @property
    def is_boolean(self) -> bool:
        """Tell whether the node is the truth value of one atom."""
        return not self.declared and self.states == BOOLEAN

    @property
    def evidence(self) -> list[tuple[int, bool]]:
        """Return the one state that is observed, or else those that are observed not to hold."""
        if self.observed is None:
            return []
        if len(self.observed) == 1:
            return [(self.observed[0], True)]
        return [(state, False) for state in sorted({*range(len(self.states))} - {*self.observed})]

    def observing(self, states: Iterable[int], scale: float) -> "Node":
        """Return the node with the further evidence that it is in one of these states."""
        left = set(states).intersection(
            range(len(self.states)) if self.observed is None else self.observed
        )
        return self._replace(observed=sorted(left), scale=self.scale * scale)


def first_parent_fastest(table: Table, sizes: Sequence[int]) -> Table:
    """Return the table whose rows a file lists with the first parent's state changing fastest."""
    axes = [size for size in reversed(sizes) if size > 1]  # numpy allows only so many
    return table[np.arange(len(table)).reshape(axes).T.ravel()]


def is_mirrored(table: Table, sizes: Sequence[int]) -> bool:
    """Tell whether the table is the same with its parents in the opposite order."""
    return np.array_equal(table, first_parent_fastest(table, sizes))


@dataclass(frozen=True, slots=True)
class Network:
    """No node is its own ancestor, but a node may stand before its parents."""

    nodes: Sequence[Node]

    def parent_states(self, node: Node) -> list[Sequence[str]]:
        return [self.nodes[parent].states for parent in node.parents]

    def parent_names(self, node: Node) -> list[str]:
        return [self.nodes[parent].name for parent in node.parents]
