"""Orders of the variables race within a small capacity of nodes, and the best goes on."""

import pickle
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from math import inf
from typing import TYPE_CHECKING, TypeAlias

from plp.compile import child
from plp.compile.bdd.build import Builder, Built, Gates, Postponing, Variables, build
from plp.compile.bdd.dddmp import listed
from plp.compile.bdd.factoring import factored
from plp.compile.bdd.modules import as_conjunctions, inseparable, with_modules
from plp.compile.bdd.orders import orders, scope, variables
from plp.costs import Costs
from plp.ir.program import Atom, Literal
from plp.limits import Monitor, TooWideError
from plp.theory.theory import Node, Theory

if TYPE_CHECKING:
    from plp.compile.bdd.diagram import Diagram

Order: TypeAlias = Sequence[Sequence[Node]]
"""The variables of each module, and then those of the kept literals."""
Winner: TypeAlias = tuple[Built, Order]

_MOST_LEVELS = 5000
"""The library recurses along a diagram's levels, on a stack that may have only a megabyte."""
BYTES_PER_NODE = 60
_STEPS_PER_NODE = 2
"""Steps of a heuristic for the order that cost as much as one node."""
_MEMORY_PER_BYTE = 6
"""Making tables of the library's text takes so much."""


@dataclass
class _Entry:
    """An order of each scope, and the share of the work that it has got through."""

    order: Order
    head_start: float
    builder: Builder | None
    """It is dropped once it is full."""
    progress: float = 0.0
    spent: float = 0.0
    doublings_ahead: float = 0.0

    def distance(self) -> float:
        return (1 - self.progress) / self.head_start


class Tournament:
    """Its patience is read anew at each step, as the rivals may have improved."""

    def __init__(
        self, part: Theory, costs: Costs, monitor: Monitor, patience: Callable[[], float]
    ) -> None:
        self._costs, self._monitor, self._patience = costs, monitor, patience
        if len(part.choices) > _MOST_LEVELS and inseparable(part) > _MOST_LEVELS:
            raise TooWideError("too wide to compile exactly")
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
        self._spent = 0.0
        self.progress = 0.0
        """The share of the work that the best order has got through."""

    @cached_property
    def _wanted(self) -> Gates:
        gates = factored(self.gates, modules := set(self.modules))
        shares = _shares(gates, modules)
        return Gates(gates.bodies, gates.components(), gates.cycle_of, gates.kept, shares)

    def run(self, postpones: bool) -> Generator[float, None, Winner]:
        """A large capacity must be earned by progress. Only there may gates be postponed."""
        costs = self._costs
        if max(self.levels(variables(own)) for own in self._scopes) > _MOST_LEVELS:
            raise TooWideError("too wide to compile exactly")
        entries: list[_Entry] = []
        if found := (yield from self._race(entries)):
            return found
        if entries := [x for x in entries if x.doublings_ahead < costs.hopeless_doublings]:
            best, tried = min(entries, key=_Entry.distance), float(costs.trial_nodes[-1])
            while 2 * tried < (tried := self._fitting(self._earned(best.progress))):
                if (built := self._in_child(best.order, int(tried), postpones)) is None:
                    break
                if isinstance(built, Built):
                    return built, best.order
                best.progress = built
                self._spent += tried
                yield tried * costs.per_node
        raise TooWideError("too wide to compile exactly")

    def completed(self, built: Built) -> "Generator[float, None, Diagram]":
        """Return the diagrams of the modules and the kept literals, with the postponed gates."""
        from plp.compile.bdd.diagram import read_diagram

        diagram = read_diagram(listed(built.text))
        if not built.postponed:
            return diagram
        from plp.compile.bdd.products import Products

        products, kept = Products(diagram, int(self._fitting(inf))), self._wanted.kept
        modules = dict(zip(self.modules, diagram.roots, strict=False))
        edges = dict(zip((*kept, *built.inputs), diagram.roots[len(modules) :], strict=True))
        for gate in built.postponed:
            # What has been made here lies last and is large, so it is copied only once.
            edge, *others = sorted(map(edges.__getitem__, self._wanted.bodies[gate][0]))
            for other in others:
                edge = yield from products.conjunction(edge, other, self._costs.per_pair)
            if gate in modules:
                modules[gate] = edge
            else:
                edges[gate], edges[-gate] = edge, edge ^ 1
        return products.diagram([*modules.values(), *map(edges.__getitem__, kept)])

    def _race(self, entries: list[_Entry]) -> Generator[float, None, Winner | None]:
        """Start each order in turn. The nearer its end, the more further turns it gets."""
        costs, room = self._costs, self._room
        first, last = costs.trial_nodes[0], costs.trial_nodes[-1]
        for order, is_favourite in orders(self._scopes, min(room(), last) * _STEPS_PER_NODE):
            capacity = int(self._fitting(last))
            if capacity < costs.fewest_nodes:
                break
            builder = Builder(self._wanted, self._variables(order), capacity, Postponing())
            entries.append(entry := _Entry(order, costs.head_start if is_favourite else 1, builder))
            del builder
            if found := (yield from self._advance(entry, first)):
                return found
        while (running := [entry for entry in entries if entry.builder]) and room() > 0:
            entry = min(running, key=lambda x: x.spent * x.distance())
            is_trailing = any(not x.builder and x.progress > entry.progress for x in entries)
            if is_trailing and entry.spent * (1 - entry.progress) ** 2 > costs.trailing_nodes:
                entry.builder = None
                continue
            if found := (yield from self._advance(entry, first)):
                return found
        for entry in running:
            entry.builder = None
        return None

    def _advance(self, entry: _Entry, nodes: float) -> Generator[float, None, Winner | None]:
        builder = entry.builder
        assert builder
        if built := builder.advance(entry.spent + nodes):
            return built, entry.order
        step, entry.spent = builder.spent - entry.spent, builder.spent
        entry.progress, entry.builder = builder.progress, None if builder.is_full else builder
        entry.doublings_ahead = builder.doublings_ahead()
        self._spent, self.progress = self._spent + step, max(self.progress, entry.progress)
        yield step * self._costs.per_node
        return None

    def _room(self) -> float:
        left = self._patience() / self._costs.per_node - self._spent
        return min(self._costs.most_nodes, 0.9 * left)

    def _fitting(self, nodes: float) -> float:
        nodes, monitor = min(nodes, self._room()), self._monitor
        fits = monitor.allows(nodes * BYTES_PER_NODE)
        return nodes if fits else monitor.max_memory / BYTES_PER_NODE

    def _earned(self, progress: float) -> float:
        """Return the capacity for an order that has got so far."""
        costs = self._costs
        earned = costs.final_nodes / (1 - progress) ** 2 if progress < 1 else inf
        return earned if progress >= costs.nearly_done else min(earned, costs.unsure_nodes)

    def _in_child(self, order: Order, capacity: int, postpones: bool) -> Built | float | None:
        """Nodes do not bound the time of a large operation, so a clock stands guard over those."""
        costs, postponing = self._costs, Postponing()
        if postpones:
            operations = costs.postponed_levels / (max(map(self.levels, order)) + 1)
            postponing = Postponing(costs.postponed_pairs, min(operations, costs.most_postponed))
        seconds = costs.stalled * capacity * costs.per_node
        task = partial(build, self._wanted, self._variables(order), capacity, postponing)
        found = child.run(task, self._monitor, child.Allowance(seconds, inf, _MEMORY_PER_BYTE))
        return pickle.loads(found) if found else None

    def _variables(self, order: Order) -> Variables:
        return [self.values(node) for node in chain(*order)]

    def levels(self, order: Collection[Node]) -> int:
        return sum(len(self.values(node)) - 1 for node in order)

    def values(self, variable: Node) -> Sequence[Literal]:
        return self.gates.choice_of.get(variable, (variable, -variable))


def _shares(gates: Theory, modules: Collection[Atom]) -> dict[Atom, float]:
    """Weigh the inputs of each gate by the variables below it: clauses are soon made."""
    leaves, weights, total = dict[Atom, int](), dict[Atom, float](), 1.0
    for atom, own in gates.bodies.items():
        if atom not in gates.cycle_of:
            below = min(sum(leaves.get(abs(x), 1) for x in own[0]), len(gates.choices))
            leaves[atom], weights[atom] = 1 if atom in modules else below, below
            total += below * max(len(own[0]) - 1, 0)
    cyclic = sum(len(body) for atom in gates.cycle_of for body in gates.bodies[atom])
    total += cyclic * len(gates.choices)
    return {atom: weight / total for atom, weight in weights.items()}
