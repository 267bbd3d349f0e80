"""A binary tree of joins over factors, and what it is predicted to cost."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache
from math import exp2, hypot, prod
from random import Random
from typing import NamedTuple

from plp.compile.tables.cycle_cost import Edges
from plp.costs import Costs
from plp.theory.factors.graph import Variable

Scope = frozenset[Variable]
"""`~v` in a scope says that a rule on the cycle of `v` mentions it; its size counts as 1."""

_MOST_ENTRIES = 1e100


def dense_seconds(costs: Costs, pairs: float, entries: float) -> float:
    """Price a dense join of this many products, whose three tables have `entries` together."""
    return costs.per_join + pairs * costs.per_dense_pair + entries * costs.per_dense_entry


class Node(NamedTuple):
    """A factor, or the table of all factors below it over the variables that others share."""

    scope: Scope
    entries: float
    """All combinations of values."""
    rows: float
    """Those expected to occur."""
    rules: int = 0
    """How many rules on cycles are below, as long as they still support something in scope."""
    seconds: float = 0.0
    children: tuple[int, ...] = ()
    supports: float = 1.0
    """A guess at the ways in which one row's true atoms can be supported."""


def _cyclic_atoms(scope: Scope) -> int:
    return min(bisect(sorted(scope), -1), 100)


def _entries_by(sizes: Sequence[float]) -> Callable[[Scope], float]:
    """Return the function that counts the combinations of values in a scope."""
    size_of = sizes.__getitem__

    def entries(scope: Scope) -> float:
        found = prod(map(size_of, scope), start=1.0)
        return found if found < _MOST_ENTRIES else _MOST_ENTRIES

    return entries


class JoinTree:
    """Its first nodes are the factors, and its last is the root."""

    def __init__(
        self, sizes: Sequence[int], factors: Sequence[Node], edges: Edges, costs: Costs
    ) -> None:
        self.edges, self.costs = edges, costs
        self.sizes = [*map(float, sizes), *[1.0] * len(sizes)]
        self.entries = _entries_by(self.sizes)
        self.nodes = list(factors)
        self.uses = [0] * len(self.sizes)
        for factor in factors:
            for variable in factor.scope:
                self.uses[variable] += 1
        self.seconds = 0.0
        self.has_cycles = any(factor.rules for factor in factors)

    def copy(self) -> "JoinTree":
        other = copy(self)
        other.nodes, other.uses = self.nodes.copy(), self.uses.copy()
        return other

    def join(self, left: int, right: int) -> int:
        """Add the join of two nodes that have no parent yet."""
        one, other, uses = self.nodes[left].scope, self.nodes[right].scope, self.uses
        for variable in one & other:
            uses[variable] -= 1
        node = self._joined(left, right, frozenset([v for v in one | other if uses[v] > 1]))
        self.nodes.append(node)
        self.seconds += node.seconds
        return len(self.nodes) - 1

    def _joined(self, left: int, right: int, scope: Scope) -> Node:
        one, other, costs = self.nodes[left], self.nodes[right], self.costs
        shared, entries = self.entries(one.scope & other.scope), self.entries(scope)
        # This is the planner's inner loop, where calls of `min` and `max` would take a third.
        fewer, more = (one.rows, other.rows) if one.rows < other.rows else (other.rows, one.rows)
        pairs = fewer * more / shared if more > shared else fewer
        rows, sparse = pairs if pairs < entries else entries, costs.per_sparse_pair * pairs
        if not one.rules and not other.rules:
            dense_pairs = one.entries * other.entries / shared
            dense = dense_seconds(costs, dense_pairs, one.entries + other.entries + entries)
            sparse += costs.per_sparse_join
            return Node(scope, entries, rows, 0, dense if dense < sparse else sparse, (left, right))
        seconds = costs.per_join + sparse * self._pairs_of_states(one, other)
        atoms = _cyclic_atoms(scope)
        rules = one.rules + other.rules if atoms else 0
        return Node(
            scope, entries, rows, rules, seconds, (left, right), self._supports(atoms, rules)
        )

    def _pairs_of_states(self, one: Node, other: Node) -> float:
        """Count them for each pair of rows. Most atoms are true, so many states match."""
        costs = self.costs
        small, large = (one, other) if one.supports < other.supports else (other, one)
        if self.edges == "several premises":
            return small.supports * large.supports
        if self.edges == "both ways":
            skew = max(1, small.supports / costs.partitions_per_atom**2)
            return small.supports * large.supports * skew
        common = _cyclic_atoms(one.scope & other.scope)
        pairs = small.supports * large.supports * max(1, costs.matching_share * exp2(common))
        if 1 < common == _cyclic_atoms(small.scope) < _cyclic_atoms(large.scope):
            pairs /= small.supports**costs.absorbed_share  # see `TableCompiler._absorbed`
        return pairs

    def _supports(self, atoms: int, rules: int) -> float:
        """Guess the states of a row: two-way support partitions atoms, and one-way orders them."""
        costs = self.costs
        if not atoms:
            return 1.0
        if self.edges != "one way":
            return costs.partitions_per_atom ** min(atoms, rules)
        bits = 1 / hypot(
            1 / (costs.order_bits_per_pair * atoms**2), 1 / (costs.order_bits_per_rule * rules)
        )
        return exp2(min(bits, 200))

    def upward(self) -> Iterator[int]:
        """Yield all nodes, each after its children."""
        order = [len(self.nodes) - 1]
        for index in order:
            order += self.nodes[index].children
        return reversed(order)

    def hang_from(self, factor: int) -> None:
        """Make this factor the last to be joined. Every table keeps its scope."""
        parent = {child: i for i, node in enumerate(self.nodes) for child in node.children}
        path = [factor]
        while path[-1] in parent:
            path.append(parent[path[-1]])
        if len(path) < 3:
            return
        old = [self.nodes[index] for index in path]
        rest = sum(old[-1].children) - path[-2]
        for step in range(len(path) - 2, 0, -1):
            sibling = sum(old[step].children) - path[step - 1]
            scope = old[step - 1].scope & (self.nodes[rest].scope | self.nodes[sibling].scope)
            self.nodes[path[step]] = self._joined(rest, sibling, scope)
            rest = path[step]
        self.nodes[path[-1]] = self._joined(rest, factor, frozenset())

    def anneal(self, budget: float) -> "JoinTree":
        """Return a tree no dearer, found by turning `(a b) c` into `a (b c)` at the costly joins.

        Among much else, that gathers small factors before they are applied to a large table.
        """
        tree, random, costs = self.copy(), Random(0), self.costs
        tree.entries = cache(self.entries)  # rotations meet the same scopes again and again
        floor = max(costs.costly_join, self.seconds / 5000)
        costly = [index for index in self.upward() if self.nodes[index].seconds > floor]
        rounds = int(budget / costs.per_rotation / (len(costly) + 1))
        for turn in range(rounds):
            heat = costs.heat * max(0.0, 1 - (turn + 8) / rounds)
            for index in costly:
                tree._rotate(index, random, heat)
        for index in tree.upward():  # estimates of rows have gone stale
            node = tree.nodes[index]
            if node.children:
                tree.nodes[index] = tree._joined(node.children[0], node.children[1], node.scope)
        tree.seconds, tree.entries = sum(node.seconds for node in tree.nodes), self.entries
        return tree if tree.seconds < self.seconds else self

    def _rotate(self, index: int, random: Random, heat: float) -> None:
        nodes, turn = self.nodes, random.getrandbits(2)
        top = nodes[index]
        inner, outer = top.children[turn & 1], top.children[~turn & 1]
        if not nodes[inner].children:
            inner, outer = outer, inner
        below = nodes[inner]
        if not below.children:
            return
        raised, moved = below.children[turn >> 1], below.children[1 - (turn >> 1)]
        scope = (nodes[moved].scope | nodes[outer].scope) & (nodes[raised].scope | top.scope)
        # Metropolis' rule as a bound on the seconds, which one join alone often exceeds.
        allowed = (below.seconds + top.seconds) * (1 - random.random()) ** -heat
        nodes[inner] = lower = self._joined(moved, outer, scope)
        if lower.seconds < allowed:
            turned = self._joined(raised, inner, top.scope)
            if lower.seconds + turned.seconds <= allowed:
                nodes[index] = turned
                return
        nodes[inner] = below
