"""Guaranteed bounds that get ever tighter, for programs too wide to compile or without an end."""

from collections.abc import Iterator, Mapping
from itertools import count

from plp.compile.router import Router
from plp.errors import LimitError, warn
from plp.estimation.bounding import Bounding
from plp.estimation.deepening import Deepening
from plp.estimation.goal import Goal
from plp.hints import Hint
from plp.inference.answers import Bounds
from plp.inference.arguments import Atoms, Evidence, atom_texts, truth_values
from plp.inference.problem import Problem
from plp.inference.subject import Subject, warn_of_no_query

_GROWTH = 4
"""The factor by which each round may work more than the one before."""
_NEGLIGIBLE = 1e-30
"""An upper bound that ends the deepening, as no depth may show that an answer is zero."""
_NOTHING = Bounds(0.0, 1.0)


def anytime(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    tolerance: float = 0.005,
    relative_tolerance: float = 0.01,
) -> Iterator[dict[str, Bounds]]:
    """Yield ever tighter bounds that surely hold each query's probability given the evidence.

    It ends once each gap is within both tolerances. If a limit or cplint's `depth_bound` comes
    first, it ends with a warning. A relative tolerance of 1 or more asks for nothing.
    """
    goal = Goal(tolerance, relative_tolerance)
    asked = subject.or_all_nodes(atom_texts(queries))
    return _until_a_limit(_Tightening(Deepening(subject, asked, truth_values(evidence)), goal))


def _until_a_limit(tightening: "_Tightening") -> Iterator[dict[str, Bounds]]:
    last = None
    try:
        for _ in tightening.steps():
            if tightening.bounds != last:
                last = dict(tightening.bounds)
                yield dict(last)
    except LimitError as error:
        if last is None:
            raise
        warn(f"the bounds are not within the tolerance: {error.message}", error.span, error.hint)


class _Tightening:
    def __init__(self, deepening: Deepening, goal: Goal) -> None:
        self._deepening, self._goal = deepening, goal
        self.bounds: dict[str, Bounds] = {}
        self._is_endless = False
        self._first: set[str] = set()
        """The queries of the first round. One with variables may get further instances."""

    def steps(self) -> Iterator[None]:
        """Work in rounds: ground deeper, compile what is cheap, and search for the rest."""
        deepening, router = self._deepening, Router()
        costs, level = router.costs, deepening.deeper()
        if not level.ground.queries:
            warn_of_no_query()
        self._tighten(dict.fromkeys(level.ground.queries, _NOTHING))
        yield
        whole = searched = None
        first_steps = costs.first_grounding * max(deepening.steps, 1)
        for number in count():
            effort = float(_GROWTH**number)
            while not level.is_complete and deepening.depth < deepening.deepest:
                if deepening.steps >= first_steps * effort:
                    break
                level, whole, searched = deepening.deeper(), None, None
            queries, problem = level.ground.queries, Problem(level.ground, router)
            self.bounds = {text: self.bounds.get(text, _NOTHING) for text in queries}
            self._first, self._is_endless = self._first or set(queries), not level.is_complete
            whole = whole or Bounding(level, problem)
            seconds = min(costs.first_compiling * effort, costs.longest_compiling)
            self._tighten(exact := whole.exactly(seconds))
            yield
            hard = [text for text in queries if text not in exact and not self._is_tight(text)]
            for text in hard:
                searched = searched or Bounding(level, problem, costs.literals_searched)
                for found in searched.search(text, int(costs.first_search * effort)):
                    self._tighten({text: found})
                    yield
                    if self._is_tight(text):
                        break
            if all(map(self._is_tight, queries)):
                return
            if level.is_complete or deepening.depth >= deepening.deepest:
                hard = [text for text in hard if not self._is_tight(text)]
                if not hard and level.is_complete:
                    return
                is_last = seconds == costs.longest_compiling
                if not hard or (is_last and searched and searched.is_exhausted(hard)):
                    raise self._dead_end(level.is_complete)

    def _dead_end(self, is_complete: bool) -> LimitError:
        if is_complete:
            message = "the program is too large to search, and too wide to compile"
            return LimitError(message, hint=Hint("estimate with {approximate}"))
        message = f"the program's `depth_bound` stops it at depth {self._deepening.depth}"
        return LimitError(message, hint="raise its `depth`, or remove both settings")

    def _tighten(self, found: Mapping[str, tuple[float, float]]) -> None:
        for text, (low, high) in found.items():
            old = self.bounds.get(text, _NOTHING)
            self.bounds[text] = Bounds(max(low, old.lower), min(high, old.upper))

    def _is_tight(self, text: str) -> bool:
        low, high = self.bounds[text]
        if high < _NEGLIGIBLE and not low and self._is_endless:
            return True
        return high - low <= (
            self._goal.reach(low) if text in self._first else self._goal.tolerance
        )
