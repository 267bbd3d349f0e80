"""Searches a ground program for the proofs of a literal whose choices are likeliest."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import heapify, heappop, heappush
from math import inf, log
from typing import NamedTuple

from plp.circuit.detours import Detours
from plp.ground.program import FALSE, TRUE, Atom, GroundProgram, Literal, Rule
from plp.limits import Monitor

_STEPS_FOR_SPARES, _MOST_STEPS = 30_000, 300_000
_SPARES = 60


class Visit(NamedTuple):
    """A literal in a proof tree. A leaf has no rule, and nor has an atom that was proved before."""

    depth: int
    literal: Literal
    rule: Rule | None = None


class Derivation(NamedTuple):
    visits: Sequence[Visit]
    """In preorder."""
    leaves: frozenset[Literal]
    """The outcomes and the negated atoms that it rests on."""


class ProofSearch:
    """Best first, by the product of the leaves' `chances`, as if they were independent."""

    def __init__(
        self, ground: GroundProgram, chances: Mapping[Literal, float], monitor: Monitor
    ) -> None:
        self._monitor = monitor
        self._choice_of = {x: choice.first for choice in ground.choices for x in choice.outcomes}
        self._costs = {x: -log(p) if p > 0 else inf for x, p in chances.items()}
        self._costs |= {TRUE: 0.0, FALSE: inf}
        self._rules = self._cheapest_first(ground.rules)
        self.is_exhausted = False
        """Whether `derivations` has given every proof there is."""

    def _cheapest_first(self, rules: Sequence[Rule]) -> dict[Atom, list[tuple[float, Rule]]]:
        """Knuth's generalisation of Dijkstra's algorithm. An atom's first rule is not circular."""
        costs = self._costs
        waiting: defaultdict[Atom, list[int]] = defaultdict(list)
        missing = [0] * len(rules)
        for number, (_, body, _) in enumerate(rules):
            for literal in {x for x in body if x > 0 and x not in costs}:
                waiting[literal].append(number)
                missing[number] += 1

        def priced(number: int) -> tuple[float, int]:
            return sum(costs.get(literal, 0.0) for literal in set(rules[number][1])), number

        queue = [priced(number) for number, left in enumerate(missing) if not left]
        heapify(queue)
        found: defaultdict[Atom, list[tuple[float, Rule]]] = defaultdict(list)
        while queue and queue[0][0] < inf:
            cost, number = heappop(queue)
            head = rules[number][0]
            if costs.setdefault(head, cost) < inf:
                found[head].append((cost, rules[number]))
                for other in waiting.pop(head, ()):
                    missing[other] -= 1
                    if not missing[other]:
                        heappush(queue, priced(other))
        return found

    def derivations(self, goal: Literal, wanted: int) -> Iterator[Derivation]:
        """With different leaves: those `wanted`, and spares where they come cheap."""
        most = wanted + _SPARES
        detours, seen, steps = Detours(most), set[frozenset[Literal]](), 0
        while detours and len(seen) < most:
            if steps > (_MOST_STEPS if len(seen) < wanted else _STEPS_FOR_SPARES):
                break
            self._monitor.check()
            derivation, options = self._dive(goal, detours.pop()[1])
            steps += len(options) + 1
            if derivation and derivation.leaves not in seen:
                seen.add(derivation.leaves)
                yield derivation
            detours.follow(options)
        self.is_exhausted = detours.is_whole and not detours

    def _dive(
        self, goal: Literal, ranks: Mapping[int, int]
    ) -> tuple[Derivation | None, list[list[tuple[float, Rule]]]]:
        """The proof that takes these rules, if it is one, and the rules that each step had."""
        visits: list[Visit] = []
        options: list[list[tuple[float, Rule]]] = []
        assumed: set[Literal] = set()
        picked: dict[Atom, Atom] = {}
        path: dict[Atom, None] = {}
        pending = [(0, goal)]
        while pending:
            depth, literal = pending.pop()
            while len(path) > depth:
                path.popitem()
            choice = self._choice_of.get(literal)
            clashes = choice is not None and picked.setdefault(choice, literal) != literal
            if clashes or -literal in assumed or self._costs.get(literal) == inf:
                return None, options
            if literal <= TRUE or choice is not None or literal in assumed:
                visits.append(Visit(depth, literal))
            else:
                path[literal] = None
                rules = [x for x in self._rules.get(literal, ()) if path.keys().isdisjoint(x[1][1])]
                if not rules:
                    return None, options
                rule = rules[ranks.get(len(options), 0)][1]
                options.append(rules)
                visits.append(Visit(depth, literal, rule))
                pending += [(depth + 1, premise) for premise in reversed(rule[1])]
            assumed.add(literal)
        leaves = frozenset(x for x in assumed if x < 0 or x in self._choice_of)
        return Derivation(visits, leaves), options
