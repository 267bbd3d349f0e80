"""The offer of a decision diagram: orders compete at a small capacity, and the best goes on."""

import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING

import numpy as np

from plp.circuit.circuit import ONE, UNIT, Table, View
from plp.circuit.wiring import Sparse
from plp.compile import child
from plp.compile.bdd.modules import as_conjunctions, unused_atom, with_modules
from plp.compile.bdd.orders import orders, scope
from plp.compile.offers import Job, Offer, Result, Work
from plp.ir.program import Atom, Body, Literal
from plp.limits import TooWideError
from plp.theory.theory import Node, Theory

if TYPE_CHECKING:
    from plp.compile.bdd.build import Diagram

_MOST_LEVELS = 5000
"""The library recurses along a diagram's levels, on a stack that may have only a megabyte."""
_BYTES_PER_NODE = 60
_STEPS_PER_NODE = 2
"""Steps of a heuristic for the order that cost as much as one node."""


def offers(job: Job) -> Iterator[Offer]:
    part, needs, costs = job.part, job.context.needs, job.context.costs
    if needs.structured or needs.vtree or job.maximised:
        return
    is_logical = _is_logical(part)
    patience = job.seconds() * (costs.trial_share if is_logical else costs.unpromising_share)
    if (least := costs.per_diagram_rule * part.rules) < patience:
        promise = costs.diagram_promise if is_logical else 1 / costs.diagram_promise
        run = _Compilation(job, patience).run
        yield Offer("bdd", run, least, is_guess=True, patience=patience, promise=promise)


def _is_logical(part: Theory) -> bool:
    """Tell whether it is mostly gates over facts. Cycles and noisy rules suit other compilers."""
    uses = Counter(part.nodes(part.literals()))
    coins = sum(uses[choice[0]] == 1 for choice in part.choices)
    is_boolean = 2 * sum(len(choice) > 2 for choice in part.choices) < len(part.choices)
    return not part.cycles and is_boolean and 2 * coins < part.rules


@dataclass
class _Entry:
    """An order of each scope, and the share of the gates' inputs that it has got through."""

    order: Sequence[Sequence[Node]]
    head_start: float
    progress: float = 0.0

    def distance(self) -> float:
        return (1 - self.progress) / self.head_start


class _Compilation:
    def __init__(self, job: Job, patience: float) -> None:
        self._job, self._costs, self._patience = job, job.context.costs, patience
        self._viewed: dict[Literal, Literal] = {}
        """The outcome that stands for each literal which gets the view of a leaf."""
        self._indicators: set[Node] = set()
        self._asked: list[Literal] = []

    def run(self) -> Work:
        yield self._costs.per_diagram_rule * self._job.part.rules
        gates, modules = with_modules(as_conjunctions(self._questions()))
        self._gates = gates
        roots = {
            atom: gates.nodes(gates.bodies[atom][0]) for atom in gates.bodies if atom in modules
        }
        unread = gates.first_outcome.keys() - gates.atoms
        loose = [choice[0] for choice in gates.choices if unread.issuperset(choice)]
        self._modules = list(roots)
        self._scopes = [
            scope(gates, nodes, modules)
            for nodes in (*roots.values(), gates.nodes(gates.kept) + loose)
        ]
        return (yield from self._tournament())

    def _questions(self) -> Theory:
        """Return gates that keep all worlds, and then those with and without each asked literal.

        A joint atom gets an indicator, a choice without weights that must agree with it.
        """
        part, joint = self._job.part, set(self._job.joint)
        bodies, choices, evidence = dict(part.bodies), list(part.choices), list(part.evidence)
        fresh = count(unused_atom(part))

        def gate(*own: Body) -> Atom:
            bodies[atom := next(fresh)] = own
            return atom

        for literal in part.kept:
            if abs(literal) not in part.bodies:
                self._viewed[literal] = literal
            elif literal in joint:
                choices.append((true := next(fresh), next(fresh)))
                evidence.append(gate((true, literal), (-true, -literal)))
                self._indicators.add(true)
                self._viewed[literal] = true
            else:
                self._asked.append(literal)
        given = (worlds := gate(tuple(evidence)),) if evidence else ()
        halves = [gate((*given, half)) for literal in self._asked for half in (literal, -literal)]
        kept = [worlds if evidence else gate(()), *halves]
        return Theory(part.ground, bodies, part.cycles, choices, (), kept)

    def _tournament(self) -> Work:
        """Try each order at each small capacity. A large one must be earned by progress."""
        costs, left = self._costs, self._patience / self._costs.per_node
        most = min(costs.most_nodes, self._job.context.monitor.max_memory / _BYTES_PER_NODE)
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
            if capacity < costs.fewest_nodes or max(map(self._levels, entry.order)) > _MOST_LEVELS:
                break
            left -= capacity
            if (found := self._build(entry.order, capacity)) is None:
                break
            if not isinstance(found, float):
                return self._result(found, entry.order)
            entry.progress = found
            yield capacity * costs.per_node
        raise TooWideError("too wide to compile exactly")

    def _build(self, order: Sequence[Sequence[Node]], capacity: int) -> "Diagram | float | None":
        """Nodes do not bound the time of a large operation, so a clock stands guard over those."""
        from plp.compile.bdd.build import Gates, build

        gates, costs = self._gates, self._costs
        variables = [gates.choice_of.get(node, (node, -node)) for node in chain(*order)]
        wanted = Gates(gates.bodies, gates.components(), gates.cycle_of, gates.kept, variables)
        allowance = None
        if capacity > costs.trial_nodes[-1]:
            allowance = child.Allowance(costs.stalled * capacity * costs.per_node)
        found = child.run(partial(build, wanted, capacity), self._job.context.monitor, allowance)
        return pickle.loads(found) if found else None

    def _levels(self, order: Sequence[Node]) -> int:
        return sum(len(self._gates.choice_of.get(node, (0, 0))) - 1 for node in order)

    def _result(self, diagram: "Diagram", by_scope: Sequence[Sequence[Node]]) -> Result:
        from plp.compile.bdd.blocks import Blocks, Variable

        gates, context = self._gates, self._job.context
        builder, blocks = context.builder, Blocks(diagram, context.monitor)
        unskippable = set(gates.nodes(self._viewed.values()))
        tables: dict[Node, Table] = {}
        for choice in gates.choices:
            is_indicator = choice[0] in self._indicators
            tables[choice[0]] = builder.leaf((ONE, ONE) if is_indicator else choice)
        first = 0
        for module, order in zip([*self._modules, 0], by_scope, strict=True):
            if module:
                roots = [diagram.modules[module], diagram.modules[module] ^ 1]
            else:
                roots = [diagram.roots[literal] for literal in gates.kept]
            operands = tuple(tables[node] for node in order)
            variables = [
                Variable(builder.sizes[tables[node]], node not in unskippable) for node in order
            ]
            tables[module] = builder.block(operands, blocks.block(first, variables, roots))
            first += self._levels(order)
            if not unskippable.isdisjoint(order):
                unskippable.add(module)
        top = tables[0]
        views = {
            literal: View(top, (2 * i + 1,), (2 * i + 1, 2 * i + 2))
            for i, literal in enumerate(self._asked)
        }
        for literal, outcome in self._viewed.items():
            choice = gates.choice_of[abs(outcome)]
            rows = (i for i, x in enumerate(choice) if (x == abs(outcome)) == (outcome > 0))
            views[literal] = View(tables[choice[0]], tuple(rows))
        root = builder.join(top, UNIT, Sparse(1, *np.zeros((3, 1), np.intp)))
        return Result([root], [top] if self._asked else [], views)
