"""A binary tree of joins over factors, and what it is predicted to cost."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from copy import copy
from math import exp, exp2, hypot, log, prod
from random import Random
from typing import NamedTuple

from plp.compile.tables.cycle_cost import Links
from plp.theory.factors.graph import Variable

Scope = frozenset[Variable]
"""`~v` in a scope says that a rule on the cycle of `v` mentions it; its size counts as 1."""

SECONDS_PER_JOIN = 1e-5
SECONDS_PER_SPARSE_JOIN = 8e-5
SECONDS_PER_SPARSE_PAIR = 5e-8
_SECONDS_PER_DENSE_PAIR = 6e-11
_SECONDS_PER_DENSE_ENTRY = 2e-9
_SECONDS_PER_ROTATION = 1.5e-5
_HEAT = 0.15
_COSTLY_JOIN = 5 * SECONDS_PER_JOIN
_PARTITIONS_PER_ATOM = 1.8
_ORDER_BITS_PER_PAIR = 0.35
_ORDER_BITS_PER_RULE = 0.4
_MATCHING_SHARE = 0.4
_ABSORBED_SHARE = 0.35
_MOST_ENTRIES = 1e100


def dense_seconds(pairs: float, entries: float) -> float:
    """For a dense join of this many products, whose three tables have `entries` together."""
    return SECONDS_PER_JOIN + pairs * _SECONDS_PER_DENSE_PAIR + entries * _SECONDS_PER_DENSE_ENTRY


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


class JoinTree:
    """Its first nodes are the factors, and its last is the root."""

    def __init__(self, sizes: Sequence[int], factors: Sequence[Node], links: Links) -> None:
        self.links = links
        self.sizes = [*map(float, sizes), *[1.0] * len(sizes)]
        self.nodes = list(factors)
        self.uses = [0] * len(self.sizes)
        for factor in factors:
            for variable in factor.scope:
                self.uses[variable] += 1
        self.seconds = 0.0
        self.sweeps = any(factor.rules for factor in factors)

    def copy(self) -> "JoinTree":
        other = copy(self)
        other.nodes, other.uses = self.nodes.copy(), self.uses.copy()
        return other

    def entries(self, scope: Scope) -> float:
        return min(prod(map(self.sizes.__getitem__, scope), start=1.0), _MOST_ENTRIES)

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
        one, other = self.nodes[left], self.nodes[right]
        shared, entries = self.entries(one.scope & other.scope), self.entries(scope)
        pairs = max(one.rows * other.rows / shared, min(one.rows, other.rows))
        rows, sparse = min(pairs, entries), SECONDS_PER_SPARSE_PAIR * pairs
        if not one.rules and not other.rules:
            dense_pairs = one.entries * other.entries / shared
            dense = dense_seconds(dense_pairs, one.entries + other.entries + entries)
            seconds = min(dense, SECONDS_PER_SPARSE_JOIN + sparse)
            return Node(scope, entries, rows, 0, seconds, (left, right))
        seconds = SECONDS_PER_JOIN + sparse * self._pairs_of_states(one, other)
        atoms = _cyclic_atoms(scope)
        rules = one.rules + other.rules if atoms else 0
        return Node(
            scope, entries, rows, rules, seconds, (left, right), self._supports(atoms, rules)
        )

    def _pairs_of_states(self, one: Node, other: Node) -> float:
        """For each pair of rows. Most states have most atoms true, so more match than by chance."""
        small, large = (one, other) if one.supports < other.supports else (other, one)
        if self.links == "several premises":
            return small.supports * large.supports
        if self.links == "both ways":
            skew = max(1, small.supports / _PARTITIONS_PER_ATOM**2)
            return small.supports * large.supports * skew
        common = _cyclic_atoms(one.scope & other.scope)
        pairs = small.supports * large.supports * max(1, _MATCHING_SHARE * exp2(common))
        if 1 < common == _cyclic_atoms(small.scope) < _cyclic_atoms(large.scope):
            pairs /= small.supports**_ABSORBED_SHARE  # see `TableCompiler._absorbed`
        return pairs

    def _supports(self, atoms: int, rules: int) -> float:
        """Fitted to measured tables. Two-way support partitions the atoms; one-way orders them."""
        if not atoms:
            return 1.0
        if self.links != "one way":
            return _PARTITIONS_PER_ATOM ** min(atoms, rules)
        bits = 1 / hypot(1 / (_ORDER_BITS_PER_PAIR * atoms**2), 1 / (_ORDER_BITS_PER_RULE * rules))
        return exp2(min(bits, 200))

    def upward(self) -> Iterator[int]:
        """All nodes, each after its children."""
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
        """A tree no dearer, found by turning `(a b) c` into `a (b c)` at the costly joins.

        Among much else, that gathers small factors before they are applied to a large table.
        """
        tree, random = self.copy(), Random(0)
        floor = max(_COSTLY_JOIN, self.seconds / 5000)
        costly = [index for index in self.upward() if self.nodes[index].seconds > floor]
        sweeps = int(budget / _SECONDS_PER_ROTATION / (len(costly) + 1))
        for sweep in range(sweeps):
            heat = _HEAT * max(0.0, 1 - (sweep + 8) / sweeps)
            for index in costly:
                tree._rotate(index, random, heat)
        for index in tree.upward():  # estimates of rows have gone stale
            node = tree.nodes[index]
            if node.children:
                tree.nodes[index] = tree._joined(node.children[0], node.children[1], node.scope)
        tree.seconds = sum(node.seconds for node in tree.nodes)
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
        nodes[inner] = self._joined(moved, outer, scope)
        turned = self._joined(raised, inner, top.scope)
        change = log((nodes[inner].seconds + turned.seconds) / (below.seconds + top.seconds))
        if change <= 0 or (heat and random.random() < exp(-change / heat)):
            nodes[index] = turned
        else:
            nodes[inner] = below
