"""What follows from some leaves: the outcomes and the negated atoms that a proof rests on."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from math import inf
from typing import NamedTuple, TypeAlias

from plp.graphs import reachable, strongly_connected
from plp.ir.program import TRUE, Body, Literal, Rule
from plp.limits import Monitor
from plp.theory.theory import literals_of

Leaves: TypeAlias = frozenset[Literal]

_ROUNDING = 1e-13


class Visit(NamedTuple):
    """A literal in a proof tree. A leaf has no rule, and nor has an atom that was proved before."""

    depth: int
    literal: Literal
    rule: Rule | None = None


class Cut(NamedTuple):
    """Leaves of which every proof has one, and the part of each one's price that this counts."""

    leaves: Leaves
    cost: float

    def charge(self, prices: dict[Literal, float]) -> None:
        for leaf in filter(prices.__contains__, self.leaves):
            prices[leaf] = rest if (rest := prices[leaf] - self.cost) > _ROUNDING else 0.0


class Derivations:
    """Derives one goal, by rules in which a negated atom is a premise like any other."""

    def __init__(self, rules: Sequence[Rule], goal: Literal) -> None:
        by_head: defaultdict[Literal, list[Rule]] = defaultdict(list)
        for rule in rules:
            by_head[rule[0]].append(rule)
        components = strongly_connected([goal], lambda x: literals_of(r[1] for r in by_head[x]))
        literals = list(chain(*components))
        self.goal, self._rules = goal, [rule for x in literals for rule in by_head[x]]
        self._sizes = [len(set(body)) for _, body, _ in self._rules]
        self._readers: defaultdict[Literal, list[int]] = defaultdict(list)
        for number, (_, body, _) in enumerate(self._rules):
            for premise in set(body) or [TRUE]:
                self._readers[premise].append(number)
        self.sources = [x for x in literals if not by_head[x]]
        """The literals without rules that a proof may have."""

    @cached_property
    def _deepest_first(self) -> dict[Body, list[Literal]]:
        depth = {literal: -place for place, literal in enumerate(self.fired(self.sources))}
        return {body: sorted(body, key=lambda x: depth.get(x, 0)) for _, body, _ in self._rules}

    def fired(self, leaves: Collection[Literal]) -> dict[Literal, list[Rule]]:
        """Return all that follows, with the rules that give it. The first rule is not circular."""
        found: dict[Literal, list[Rule]] = {}
        self._follow(sorted({TRUE, *leaves}), found, self._sizes.copy())
        return found

    def _follow(
        self, new: list[Literal], found: dict[Literal, list[Rule]], missing: list[int]
    ) -> None:
        found |= {leaf: [] for leaf in new}
        for premise in new:  # grows as it is read
            for number in self._readers.get(premise, ()):
                missing[number] -= 1
                if missing[number] <= 0:
                    rule = self._rules[number]
                    if rule[0] not in found:
                        new.append(rule[0])
                    found.setdefault(rule[0], []).append(rule)

    def unavoidable(self, fired: Mapping[Literal, Sequence[Rule]]) -> set[Literal]:
        """Return some of the literals that every proof by these rules has."""

        def shared(literal: Literal) -> set[Literal]:
            bodies = [body for _, body, _ in fired.get(literal, ())] or [()]
            return set(bodies[0]).intersection(*bodies)

        return reachable([self.goal], shared)

    def cuts(self, prices: dict[Literal, float], monitor: Monitor) -> Iterator[Cut]:
        """Yield cuts, and charge the leaves' prices, until a proof is free or a cut is empty.

        On paths this is Dijkstra's algorithm.
        """
        missing, free = self._sizes.copy(), dict[Literal, list[Rule]]()
        possible = self.fired(prices)
        if self.goal not in possible:
            yield Cut(frozenset(), inf)
            return
        self._follow([TRUE, *(x for x in prices if not prices[x])], free, missing)
        while self.goal not in free:
            monitor.check()
            lacking, seen = [self.goal], {self.goal}
            for literal in lacking:  # grows as it is read
                for _, body, _ in possible[literal]:
                    for premise in self._deepest_first[body]:
                        if premise not in free:
                            break
                    if premise not in seen:
                        seen.add(premise)
                        lacking.append(premise)
            leaves = frozenset(filter(prices.__contains__, lacking))
            cut = Cut(leaves, min(map(prices.__getitem__, leaves)))
            cut.charge(prices)
            self._follow([x for x in leaves if not prices[x]], free, missing)
            yield cut

    def tree(self, leaves: Collection[Literal]) -> Iterator[Visit]:
        """Yield the steps of a proof from these leaves, in preorder."""
        fired, pending = self.fired(leaves), [(0, self.goal)]
        while pending:
            depth, literal = pending.pop()
            rule = next(iter(fired.pop(literal, ())), None)
            yield Visit(depth, literal, rule)
            if rule:
                pending += [(depth + 1, premise) for premise in reversed(rule[1])]

    def minimal(self, leaves: set[Literal], monitor: Monitor) -> Leaves:
        """Return some of these leaves that still prove the goal, with none to spare."""
        leaves = leaves.intersection(visit.literal for visit in self.tree(leaves))
        fired = self.fired(leaves)
        within = Derivations([rule for rules in fired.values() for rule in rules], self.goal)
        for leaf in sorted(leaves - self.unavoidable(fired)):
            monitor.check()
            if self.goal in within.fired(leaves - {leaf}):
                leaves.remove(leaf)
        return frozenset(leaves)
