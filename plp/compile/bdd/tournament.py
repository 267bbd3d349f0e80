"""Orders of the variables compete at a small capacity of nodes, and the best goes on."""

import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias, TypeVar

from plp.compile import child
from plp.compile.bdd.modules import as_conjunctions, with_modules
from plp.compile.bdd.orders import orders, scope
from plp.costs import Costs
from plp.ir.program import Literal
from plp.limits import Monitor, TooWideError
from plp.theory.theory import Node, Theory

T = TypeVar("T")
Order: TypeAlias = Sequence[Sequence[Node]]
"""The variables of each module, and then those of the kept literals."""

_MOST_LEVELS = 5000
"""The library recurses along a diagram's levels, on a stack that may have only a megabyte."""
BYTES_PER_NODE = 60
_STEPS_PER_NODE = 2
"""Steps of a heuristic for the order that cost as much as one node."""


@dataclass
class _Entry:
    """An order of each scope, and the share of the gates' inputs that it has got through."""

    order: Order
    head_start: float
    progress: float = 0.0

    def distance(self) -> float:
        return (1 - self.progress) / self.head_start


class Tournament:
    def __init__(self, part: Theory, costs: Costs, monitor: Monitor) -> None:
        self._costs, self._monitor = costs, monitor
        gates, modules = with_modules(as_conjunctions(part))
        self.gates = gates
        roots = {
            atom: gates.nodes(gates.bodies[atom][0]) for atom in gates.bodies if atom in modules
        }
        unread = gates.first_outcome.keys() - gates.atoms
        loose = [choice[0] for choice in gates.choices if unread.issuperset(choice)]
        self.modules = list(roots)
        self._scopes = [
            scope(gates, nodes, modules)
            for nodes in (*roots.values(), gates.nodes(gates.kept) + loose)
        ]

    def run(
        self, read: Callable[[Path], T], patience: float
    ) -> Generator[float, None, tuple[T, Order]]:
        """Try each order at each small capacity. A large one must be earned by progress."""
        costs, left = self._costs, patience / self._costs.per_node
        most = min(costs.most_nodes, self._monitor.max_memory / BYTES_PER_NODE)
        entries: list[_Entry] = []

        def rounds() -> Iterator[tuple[_Entry, float]]:
            for order in orders(self._scopes, min(left, costs.trial_nodes[-1]) * _STEPS_PER_NODE):
                entries.append(_Entry(order, head_start=1 if entries else costs.head_start))
                yield entries[-1], costs.trial_nodes[0]
            for capacity in costs.trial_nodes[1:]:
                yield from ((entry, capacity) for entry in sorted(entries, key=_Entry.distance))
            best, tried = min(entries, key=_Entry.distance), float(costs.trial_nodes[-1])
            while 2 * tried < (
                tried := min(most, left, costs.final_nodes / (1 - best.progress) ** 2)
            ):
                yield best, tried

        for entry, wanted in rounds():
            capacity = int(min(wanted, most, 0.9 * left))
            if capacity < costs.fewest_nodes or max(map(self.levels, entry.order)) > _MOST_LEVELS:
                break
            left -= capacity
            if (found := self._build(entry.order, read, capacity)) is None:
                break
            if not isinstance(found, float):
                return found, entry.order
            entry.progress = found
            yield capacity * costs.per_node
        raise TooWideError("too wide to compile exactly")

    def _build(self, order: Order, read: Callable[[Path], T], capacity: int) -> T | float | None:
        """Nodes do not bound the time of a large operation, so a clock stands guard over those."""
        from plp.compile.bdd.build import Gates, build

        gates, costs = self.gates, self._costs
        variables = [self.values(node) for node in chain(*order)]
        wanted = Gates(gates.bodies, gates.components(), gates.cycle_of, gates.kept, variables)
        allowance = None
        if capacity > costs.trial_nodes[-1]:
            allowance = child.Allowance(costs.stalled * capacity * costs.per_node)
        found = child.run(partial(build, wanted, read, capacity), self._monitor, allowance)
        return pickle.loads(found) if found else None

    def levels(self, order: Sequence[Node]) -> int:
        return sum(len(self.values(node)) - 1 for node in order)

    def values(self, variable: Node) -> Sequence[Literal]:
        return self.gates.choice_of.get(variable, (variable, -variable))
