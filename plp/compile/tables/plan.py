"""The plan for a factor graph: the order of its joins, and the time and memory they will take."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from heapq import heapify, heappop, heappush
from itertools import chain
from math import inf, log2, prod
from typing import NamedTuple

from plp.compile.elimination import Graph, Order, Search, positions
from plp.compile.tables.constrained import set_apart
from plp.compile.tables.cycle_cost import usual_edges
from plp.compile.tables.jointree import JoinTree, Node, Scope
from plp.compile.tables.topological_order import forward_orders
from plp.costs import Costs
from plp.ir.program import TRUE, Literal
from plp.limits import Monitor
from plp.theory.factors.graph import (
    CONSTANT,
    Factor,
    FactorGraph,
    Layout,
    Variable,
)

_ABANDONED_SECONDS = 1e15
_BYTES_PER_ENTRY = 8
_DISJUNCTION = Layout((2, 2, 2), (0b000, 0b011, 0b101, 0b111))


class Plan(NamedTuple):
    graph: FactorGraph
    factors: Sequence[Factor]
    """Those of the graph, the indicators, and the steps of its wide gates: the tree's leaves."""
    indicators: Mapping[Variable, int]
    """For the variable of each kept literal, the factor of ones whose rows are its values."""
    tree: JoinTree

    @property
    def seconds(self) -> float:
        return self.tree.seconds * _passes(self.indicators, self.tree)

    @property
    def is_slow(self) -> bool:
        """Whether the width of its joins costs more than their number does."""
        return self.tree.seconds > self.tree.costs.narrow_join * len(self.factors)

    @property
    def is_finished(self) -> bool:
        """If not, it was given up as too wide for any luck with zeros, and only bounds the cost."""
        return len(self.tree.nodes) == 2 * len(self.factors) - 1

    @property
    def width(self) -> int:
        """The largest table, as a number of Boolean variables."""
        sizes = self.tree.sizes
        widest = max(self.tree.nodes, key=lambda node: (node.entries, len(node.scope)))
        return round(sum(log2(sizes[variable]) for variable in widest.scope))

    @property
    def rows(self) -> list[float]:
        """The predicted size of each table."""
        return [node.rows * node.supports for node in self.tree.nodes]

    def memory(self, sizes: Collection[float]) -> float:
        """Return the bytes to evaluate tables of these sizes. Going back reads most again."""
        kept = sum(sizes) + 2 * max(sizes) if len(self.indicators) > 1 else 0
        return _BYTES_PER_ENTRY * (kept + 4 * max(sizes))


class Planner:
    """Has a plan at once, and improves it on request.

    What the kept literals of `last` say is eliminated after all else.
    """

    def __init__(
        self,
        graph: FactorGraph,
        kept: Sequence[Literal],
        costs: Costs,
        monitor: Monitor,
        last: Collection[Literal] = (),
    ) -> None:
        graph, late = set_apart(graph, last) if last else (graph, [])
        self._graph, self._monitor, self._constrained = graph, monitor, bool(last)
        self._costs = costs
        self._factors = factors = [factor for family in graph.families for factor in family]
        self._indicators = {}
        for variable in dict.fromkeys(graph.meaning[literal][0] for literal in kept):
            self._indicators[variable] = len(factors)
            scope = () if variable == CONSTANT else (variable,)
            layout = _every_value(tuple(graph.sizes[variable] for variable in scope))
            factors.append(Factor(scope, layout, (TRUE,) * len(layout.cells)))

        # Until the order is known, the inputs of a wide gate all go by the name of its output.
        output_of = {source: gate.output for gate in graph.gates for source in gate.inputs}
        self._start = start = JoinTree(
            graph.sizes,
            [_leaf(f, output_of, costs) for f in factors],
            usual_edges(factors, costs.most_uses_of_an_edge),
            costs,
        )
        loose = [*_join_families(start, graph), *self._indicators.values()]
        self._shared = {
            index: [v for v in start.nodes[index].scope if v >= 0 and start.uses[v] > 1]
            for index in loose
        }
        shared = Graph(graph.sizes, list(self._shared.values()))
        self._search = Search(shared, self._price, costs, monitor, late)
        self.plan = self._search.best
        self._annealed_from: Plan | None = None
        self._spent_for = self._annealing = 0.0

    @property
    def spent(self) -> float:
        """The nominal seconds that improving the plan has taken."""
        return self._search.spent + self._annealing

    def improve(self, rival: float = inf) -> None:
        """Spend a share of the seconds that the plan, or else a rival way, would take."""
        self._search.run(rival)
        if self._constrained:
            self.plan = self._search.best
        elif self._search.best is not self._annealed_from:
            self._annealed_from = found = self._search.best
            annealed = found._replace(tree=self._annealed(found, rival))
            self.plan = min(annealed, self.plan, key=lambda plan: plan.seconds)
        elif min(rival, self.plan.seconds) > 2 * self._spent_for:
            self.plan = self.plan._replace(tree=self._annealed(self.plan, rival))
        self._spent_for = max(self._spent_for, min(rival, self.plan.seconds))

    def forward_plans(self) -> Iterator[Plan]:
        """Yield plans that add one family after the other to a single table."""
        tops = list(self._shared)
        for order in forward_orders(self._graph):
            last = {v: family for family in order for v in self._shared[tops[family]]}
            steps = {family: [tops[family]] for family in order}
            for variable, indicator in self._indicators.items():
                steps[last.get(variable, order[-1])].append(indicator)
            if tree := _in_one_table(self._start.copy(), *chain(*steps.values())):
                yield self._with_gates(tree)

    def _price(self, order: Order, bound: float) -> Plan:
        plan = self._plan(order, bound, in_a_row=False)
        if (self._graph.gates or plan.tree.has_cycles) and plan.is_slow:
            other = self._plan(order, min(bound, plan.seconds), in_a_row=True)
            return min(plan, other, key=lambda plan: plan.seconds)
        return plan

    def _plan(self, order: Order, bound: float, in_a_row: bool) -> Plan:
        bound = min(bound / _passes(self._indicators, self._start), _ABANDONED_SECONDS)
        tree = _eliminate(self._start.copy(), self._shared, order, bound, in_a_row)
        if tree.seconds > bound:
            return Plan(self._graph, self._factors, self._indicators, tree)
        return self._with_gates(tree)

    def _with_gates(self, tree: JoinTree) -> Plan:
        factors = self._factors
        if self._graph.gates:
            factors = factors.copy()
            tree = _chain_gates(self._graph, factors, tree)
        return Plan(self._graph, factors, self._indicators, tree)

    def _annealed(self, plan: Plan, rival: float) -> JoinTree:
        tree, passes, costs = plan.tree, _passes(plan.indicators, plan.tree), self._costs
        overhead = costs.per_factor * len(plan.factors)
        if not overhead < tree.seconds < costs.worth_annealing:
            return tree
        if plan.indicators and not tree.has_cycles:
            tree.hang_from(next(iter(plan.indicators.values())))  # shortens the backward pass
        for _ in range(costs.annealing_rounds):
            self._monitor.check()
            budget = costs.annealing_share * min((tree.seconds - overhead) * passes, rival)
            self._annealing += (budget := min(budget, costs.longest_annealing))
            before, tree = tree.seconds, tree.anneal(budget)
            if tree.seconds > costs.annealing_gain * before:
                break
        return tree


def _passes(indicators: Collection[Variable], tree: JoinTree) -> float:
    """A backward pass costs two forward passes. With cycles, making the tables outweighs both."""
    return 3 if len(indicators) > 1 and not tree.has_cycles else 1


@cache
def _every_value(lengths: tuple[int, ...]) -> Layout:
    return Layout(lengths, range(prod(lengths)))


def supported(factor: Factor) -> tuple[Variable, ...]:
    """Return `~v` for each variable whose support this factor speaks of."""
    derivation = factor.layout.derivation
    return tuple(~factor.scope[place] for place in derivation.atoms) if derivation else ()


def _leaf(factor: Factor, renamed: Mapping[Variable, Variable], costs: Costs) -> Node:
    scope: Scope = frozenset(
        map(renamed.get, factor.scope, factor.scope) if renamed else factor.scope
    )
    entries, rows = prod(factor.layout.lengths), len(factor.weights)
    if factor.layout.derivation:
        return Node(scope.union(supported(factor)), entries, entries, rules=1)
    return Node(scope, entries, rows if rows < entries * costs.sparse_density else entries)


def _join_families(tree: JoinTree, graph: FactorGraph) -> list[int]:
    tops, first = [], 0
    for family in graph.families:
        top = first
        for factor in range(first + 1, first + len(family)):
            top = tree.join(top, factor)
        tops.append(top)
        first += len(family)
    return tops


def _eliminate(
    tree: JoinTree,
    shared: Mapping[int, list[Variable]],
    order: Order,
    bound: float,
    in_a_row: bool,
) -> JoinTree:
    """Eliminate by buckets, and stop early once that costs more than `bound`.

    A bucket joins its smallest tables first, or else all `in_a_row` into its largest: two large
    tables are costly to join where both hold partial results or supports.
    """
    sign = -1 if in_a_row else 1
    position = positions(order) + [len(order)] * len(order)
    buckets: list[list[tuple[float, int]]] = [[] for _ in range(len(order) + 1)]
    nodes, place = tree.nodes, position.__getitem__
    for index, scope in shared.items():
        buckets[min(map(place, scope), default=-1)].append((sign * nodes[index].entries, index))
    for bucket in buckets:
        heapify(bucket)
        while len(bucket) > 1:
            index = tree.join(heappop(bucket)[1], heappop(bucket)[1])
            target = buckets[min(map(place, nodes[index].scope), default=-1)]
            heappush(target, (sign * nodes[index].entries, index))
            if tree.seconds > bound:
                return tree
    return tree


def _in_one_table(tree: JoinTree, top: int, *others: int) -> JoinTree | None:
    """Return None if the table has so many columns that even a few rows would be slow."""
    columns = tree.costs.spare_columns
    for other in others:
        top = tree.join(top, other)
        columns += tree.costs.forward_columns - len(tree.nodes[top].scope)
        if columns < 0:
            return None
    return tree


def _chain_gates(graph: FactorGraph, factors: list[Factor], ordered: JoinTree) -> JoinTree:
    """Return the same joins, with a step of a gate wherever two of its partial results meet."""
    sizes, given = list(graph.sizes), len(factors)
    missing = {gate.output: len(gate.inputs) - 1 for gate in graph.gates}
    output_of = {source: gate.output for gate in graph.gates for source in gate.inputs}
    partials = [{output_of[v]: v for v in factor.scope if v in output_of} for factor in factors]
    steps: list[range] = []
    for node in ordered.nodes[given:]:
        fewer, more = sorted((partials[child] for child in node.children), key=len)
        first = len(factors)
        for output, partial in fewer.items():
            if output not in more:
                more[output] = partial
                continue
            missing[output] -= 1
            other, result = more.pop(output), output
            if missing[output]:
                more[output] = result = len(sizes)
                sizes.append(2)
            factors.append(Factor((other, partial, result), _DISJUNCTION, (TRUE,) * 4))
        partials.append(more)
        steps.append(range(first, len(factors)))

    tree = JoinTree(
        sizes, [_leaf(x, {}, ordered.costs) for x in factors], ordered.edges, ordered.costs
    )
    moved = list(range(given))
    for node, added in zip(ordered.nodes[given:], steps, strict=True):
        small, large = sorted(
            (moved[c] for c in node.children), key=lambda i: tree.nodes[i].entries
        )
        for step in added:
            small = tree.join(small, step)
        moved.append(tree.join(small, large))
    return tree
