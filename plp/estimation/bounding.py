"""Tighten the bounds of the queries at one level of grounding."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from plp.estimation.brackets import Sides, beyond, bracketed
from plp.estimation.cheap import exact_where_cheap
from plp.estimation.deepening import Level
from plp.estimation.search import Masses, Search
from plp.inference.problem import Problem
from plp.ir.program import FALSE, TRUE, Literal
from plp.theory.rewrites import Preserves, rewritten
from plp.theory.stratify import stratify
from plp.theory.theory import Contradiction, Theory

_ROUNDING = 1e-12
"""The relative error that sums of doubles are allowed."""
_FIRST_LEAST, _LAST_LEAST = 1e-3, 1e-290
"""The probability below which a state is dropped, in the first and the last search."""
_DESCENT = 2.5
_NEGLIGIBLE_SHARE = 0.01
_NOTHING = Masses(0.0, 0.0, 1.0)


class Bounding:
    def __init__(self, level: Level, problem: Problem, most_literals: int | None = None) -> None:
        """With `most_literals`, what lies beyond so many of the rules' literals is unknown too."""
        ground = level.ground
        kept = [*ground.queries.values(), level.open]
        theory = stratify(ground, problem.monitor, kept)
        cut = beyond(theory, most_literals) if most_literals else []
        ground, self.sides = bracketed(
            theory, [*level.unknown, *cut], level.open, level.is_monotone
        )
        self._problem = problem.about(ground)
        self._searches: dict[Literal, Search] = {}
        """Those of the latest query."""
        self._shallow: set[str] = set()
        self._masses: dict[Literal, Masses] = {}
        self._least: dict[Literal, float] = {}
        """The threshold of each literal's next search."""
        self._work: dict[Literal, int] = {}
        """The states of its last one."""

    def exactly(self, seconds: float) -> dict[str, tuple[float, float]]:
        """Return the bounds of the queries whose sides compile within so many nominal seconds."""
        known = exact_where_cheap(self._problem, seconds).known
        masses = {x: Masses(p, 0.0, 0.0) for x, p in known.items()}
        found = {text: x for text, x in self.sides.items() if all(map(known.__contains__, x))}
        return {text: _ratios(sides, masses) for text, sides in found.items()}

    def search(self, text: str, states: int) -> Iterator[tuple[float, float]]:
        """Yield ever tighter bounds on a query, until each search has so many states or is done."""
        sides = self.sides[text]
        has_evidence = any(x.literal != TRUE for x in self._problem.ground.evidence)
        literals = list(dict.fromkeys(sides if has_evidence else map(abs, sides)))
        self._searches = {x: search for x, search in self._searches.items() if x in literals}
        while pending := [x for x in literals if self._goes_on(x, states)]:
            for literal in pending:
                self._refine(literal)
                if not has_evidence:
                    holds, fails, undecided = self._masses[literal]
                    self._masses[-literal] = Masses(fails, holds, undecided)
            yield _ratios(sides, self._masses)
            if self._needs_depth(sides):
                self._shallow.add(text)
                break
        if not any(self._masses[x].holds or self._masses[x].undecided for x in sides):
            raise self._problem.impossible()
        yield _ratios(sides, self._masses)

    def is_exhausted(self, texts: Collection[str]) -> bool:
        """Tell whether no further search can tighten these queries."""
        literals = (x for text in texts if text not in self._shallow for x in self.sides[text])
        return not any(self._masses.get(x, _NOTHING).undecided > _LAST_LEAST**0.9 for x in literals)

    def _needs_depth(self, sides: Sides) -> bool:
        """Tell whether the gap is due far more to unknown atoms than to dropped states."""
        masses = [self._masses[x] for x in sides]
        unknown = masses[1].holds - masses[0].holds + masses[3].holds - masses[2].holds
        return sum(x.undecided for x in masses) < _NEGLIGIBLE_SHARE * unknown

    def _goes_on(self, literal: Literal, states: int) -> bool:
        is_open = self._masses.get(literal, _NOTHING).undecided > 0
        may_descend = self._least.get(literal, 1) > _LAST_LEAST
        return is_open and may_descend and self._work.get(literal, 0) < states

    def _refine(self, literal: Literal) -> None:
        (simple, meaning), searches = self._simple, self._searches
        goal = tuple(x for x in (*simple.evidence, meaning[literal]) if x != TRUE)
        if not goal or FALSE in goal:
            self._masses[literal] = Masses(float(not goal), float(bool(goal)), 0.0)
            return
        with self._problem.monitor.stage("search") as stage:
            if literal not in searches:
                searches[literal] = Search(simple, goal, self._problem.monitor)
            least = self._least.get(literal, _FIRST_LEAST)
            self._masses[literal] = searches[literal].run(least)
            before, work = self._work.get(literal, 0), searches[literal].expanded
            descent = _DESCENT**4 if work == before else _DESCENT
            self._least[literal], self._work[literal] = least / descent, work
            stage.figures["states"] = self._work[literal]

    @cached_property
    def _simple(self) -> tuple[Theory, dict[Literal, Literal]]:
        """Return the simplified theory, and what each side is there."""
        theory = self._problem.theory
        try:
            simple = rewritten(theory, Preserves.DISTRIBUTION, self._problem.monitor)
        except Contradiction:
            raise self._problem.impossible() from None
        meaning = dict(zip(theory.kept, simple.kept, strict=True))
        return simple, {-x: -y for x, y in meaning.items()} | meaning


def _ratios(sides: Sides, masses: Mapping[Literal, Masses]) -> tuple[float, float]:
    """A query is least likely if it gets only the worlds that it must, and the reverse."""
    holds, fails = masses[sides.surely_holds].holds, masses[sides.surely_fails].holds
    may_hold, may_fail = (
        masses[x].holds + masses[x].undecided for x in (sides.possibly_holds, sides.possibly_fails)
    )
    low = holds and holds / (holds + may_fail)
    high = may_hold / (may_hold + fails) if fails else 1.0
    return low * (1 - _ROUNDING) if may_fail else low, min(high * (1 + _ROUNDING), 1.0)
