"""Minimal cut sets: the least sets of heads that make a literal true if no other is chosen."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from heapq import heappop, heappush
from itertools import count
from math import inf, log, prod
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from plp.circuit.wiring import Values
from plp.graphs import least_model
from plp.inference.problem import Problem
from plp.ir.program import FALSE, TRUE, Atom, Literal
from plp.limits import TooWideError
from plp.theory.rewrites import Preserves, rewritten
from plp.theory.stratify import stratify
from plp.theory.theory import as_written

if TYPE_CHECKING:
    from plp.compile.bdd.families import Families

_Place: TypeAlias = tuple[Atom, int, int, "_Place | None"]
"""A family, one of its levels and a row there, and then where to go on afterwards."""
_Members: TypeAlias = "tuple[Atom, _Members] | None"

_WIDE = "cut sets need a decision diagram of the atom; ask about a smaller part, or do without them"


def is_monotone(problem: Problem, goal: Literal) -> bool:
    """Tell whether the goal reads no negation, so that a further head can never undo it."""
    theory = as_written(replace(problem.ground, evidence=()), problem.monitor, [goal])
    return min(theory.literals()) >= FALSE


class CutSets:
    """Those of one literal, held in a diagram. The evidence plays no part."""

    def __init__(self, problem: Problem, goal: Literal, patience: float = inf) -> None:
        from plp.compile.bdd.families import Family
        from plp.compile.bdd.minimal import minimal_solutions

        ground, self._monitor = replace(problem.ground, evidence=()), problem.monitor
        self._theory = stratify(ground, self._monitor, [goal], ground.choices)
        part = rewritten(self._theory, Preserves.FUNCTION, self._monitor)
        self._families: Families = {0: Family((), int(part.kept[0] == TRUE))}
        if abs(part.kept[0]) != TRUE:
            part = part.restricted(part.cone(part.kept), (), part.kept)
            try:
                with self._monitor.stage("cut sets"):
                    costs = problem.router.costs
                    self._families = minimal_solutions(part, costs, self._monitor, patience)
            except TooWideError as error:
                raise TooWideError(error.message, error.span, _WIDE) from None

    def by_order(self) -> list[int]:
        """Return how many there are of each size, from zero up."""
        sizes: dict[Atom, list[int]] = {}
        for module, (levels, root) in self._families.items():
            counts: Any = np.array([[0], [1]], np.int64)
            for member, children in reversed(levels):
                self._monitor.check()
                own, width = sizes.get(member, [0, 1]), counts.shape[1]
                if (int(counts.max()) + 1) * (sum(own) + 1) >> 63:
                    counts = counts.astype(object)
                having, lacking = counts[children[:, 0]], counts[children[:, 1]]
                counts = np.zeros((len(children), width + len(own) - 1), counts.dtype)
                counts[:, :width] = lacking
                for size, number in enumerate(own):
                    if number:
                        counts[:, size : size + width] += number * having
                counts = counts[:, : np.flatnonzero(counts.any(axis=0)).max(initial=0) + 1]
            sizes[module] = counts[root].tolist()
        return sizes[0]

    def best(self, k: int) -> Iterator[tuple[float, list[Atom]]]:
        """Yield the `k` with the highest products of labels, and those products."""
        families, scores, order = self._families, self._scores, count()
        start = 0, 0, families[0].root, None
        queue: list[tuple[float, int, _Place | None, _Members]] = []
        if (score := scores[0][0].item(families[0].root)) > -inf:
            queue.append((-score, next(order), start, None))
        while queue and (k := k - 1) >= 0:
            self._monitor.check()
            cost, _, place, members = heappop(queue)
            while place:  # go the better way, and keep the other for later
                module, level, row, after = place
                if level == len(families[module].levels):
                    place = after
                    continue
                member, children = families[module].levels[level]
                having, lacking = children[row].tolist()
                onward: _Place = module, level + 1, having, after
                ways: list[tuple[_Place, _Members]] = [
                    ((member, 0, families[member].root, onward), members)
                    if member in families
                    else (onward, (member, members)),
                    ((module, level + 1, lacking, after), members),
                ]
                below = scores[module][level + 1]
                gain = self._score(member, scores) + below.item(having) - below.item(lacking)
                (place, members), other = ways if gain > 0 else ways[::-1]
                if abs(gain) < inf:
                    heappush(queue, (cost + abs(gain), next(order), *other))
            outcomes = []
            while members:
                outcome, members = members
                outcomes.append(outcome)
            yield (
                prod(map(self._theory.ground.probabilities.__getitem__, outcomes), start=1.0),
                outcomes,
            )

    def leaves(self, outcomes: Collection[Atom]) -> frozenset[Literal]:
        """Return these outcomes with the negations that hold if nothing else is chosen."""
        theory, true = self._theory, {TRUE, *outcomes}
        true |= {choice[-1] for choice in theory.choices if true.isdisjoint(choice)}
        for atoms in theory.components():
            own = set(atoms)
            true |= least_model(
                (atom, own.intersection(body))
                for atom in atoms
                for body in theory.bodies[atom]
                if all(x in own or (abs(x) in true) == (x > 0) for x in body)
            )
        return frozenset(outcomes).union(x for x in self._negations if -x not in true)

    @cached_property
    def _negations(self) -> set[Literal]:
        return {x for _, body, _ in self._theory.ground.rules for x in body if x < FALSE} | {
            x for x in self._theory.kept if x < FALSE
        }

    @cached_property
    def _scores(self) -> dict[Atom, list[Values]]:
        """For each row of each level, the logarithm of the probability of its best set."""
        scores: dict[Atom, list[Values]] = {}
        for module, family in self._families.items():
            rows = [np.array([-inf, 0.0])]
            for member, children in reversed(family.levels):
                having, lacking = rows[-1][children].T
                rows.append(np.maximum(having + self._score(member, scores), lacking))
            scores[module] = rows[::-1]
        return scores

    def _score(self, member: Atom, scores: dict[Atom, list[Values]]) -> float:
        if member in scores:
            return scores[member][0].item(self._families[member].root)
        return log(p) if (p := self._theory.ground.probabilities[member]) else -inf
