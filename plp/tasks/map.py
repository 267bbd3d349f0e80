"""The most probable joint values of the queries, with everything else summed out."""

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from math import exp

import numpy as np

from plp.circuit.best import Scored, best_worlds, halves
from plp.circuit.marginals import Evaluator
from plp.circuit.top_down import log_total, summed
from plp.circuit.wiring import Indices
from plp.compile.offers import Needs
from plp.graphs import Partition
from plp.inference.arguments import Atoms, Compiler, Evidence, check_count
from plp.inference.problem import Posterior, Problem
from plp.inference.subject import Subject
from plp.inference.worlds import Ranking, ranking
from plp.ir.program import Atom, Literal
from plp.limits import TooWideError
from plp.theory.theory import Theory, literals_of

_ALWAYS_NARROW = 16
"""So many linked queries fit one table. More may not, so a search is tried first."""
_NARROW_ON_CYCLES = 22
"""The states of a cycle hold only the joint values that can occur."""
_MOST_ROWS_SEARCHED = 5e8
_MOST_SEARCHED = 1000
_ROWS_PER_QUERY = 50
_CASES_PER_CALL = 16
_GUESSES, _TINY = 3, 1e-300
_STEP = 4
"""The factor by which the least probability falls from one search to the next."""
_WIDE = (
    "queried atoms that are linked through unqueried ones share one table:"
    " ask about fewer atoms, or about those between them too, or use `plp mpe`"
)


def map(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    k: int = 1,
    compiler: Compiler = "auto",
) -> Ranking:
    """Return the `k` most probable joint values of the queries, with all else summed out."""
    check_count("k", k)
    problem = subject.rewritten().asked(queries, evidence, compiler)
    is_few = len(problem.ground.queries) <= _MOST_SEARCHED
    narrow = _NARROW_ON_CYCLES if problem.theory.cycles else _ALWAYS_NARROW
    if is_few and _most_linked(problem.theory) > narrow:
        with suppress(_Spread):
            return ranking(problem.ground.queries, _searched(problem, int(k)), 0.0)
    return _planned(problem, int(k))


def _most_linked(part: Theory) -> int:
    """Count the most queries that are linked through atoms neither queried nor observed."""
    linked = Partition[int]()
    queried = {abs(literal) for literal in part.kept}
    known = queried.union(abs(literal) for literal in part.evidence)
    families = [
        {atom, *(abs(x) for x in literals_of(found))} for atom, found in part.bodies.items()
    ]
    families += (set(choice) for choice in part.choices)
    for family in families:
        for one, other in pairwise(family - known):
            linked.unite(one, other)
    around: defaultdict[Atom, set[Atom]] = defaultdict(set)
    for family in families:
        if hidden := family - known:
            around[linked.find(hidden.pop())] |= family & queried
    return max((len(queries) for queries in around.values()), default=0)


class _Spread(Exception):
    """Too many values are about as probable as the best ones for a search to tell."""


def _searched(problem: Problem, k: int) -> list[Scored]:
    """Find the best values on a circuit that has the queries in any order."""
    literals = list(dict.fromkeys(queries := problem.ground.queries.values()))
    route = problem.route(Needs(joint=literals, fixed_weights=True))
    budget = _MOST_ROWS_SEARCHED / (route.rows() + _ROWS_PER_QUERY * len(literals))
    if budget < k + len(literals):
        raise _Spread
    posterior = problem.compile(route)
    with problem.monitor.stage("search"):
        found = _Search(posterior, literals, k, budget).best()
    places = [literals.index(x) for x in queries]
    return [Scored(x.score, [x.truths[i] for i in places]) for x in found]


class _Search:
    """Branch and bound. A branch fixes some literals to 1 or -1, and leaves the others at 0.

    One evaluation gives the probability of a branch with each further value, which bounds that of
    any whole value. So it rules out all the unlikely values of the open literals at once.
    """

    def __init__(
        self, posterior: Posterior, literals: list[Literal], k: int, budget: float
    ) -> None:
        self._posterior, self._literals, self._k, self._budget = posterior, literals, k, budget
        self._evaluate = Evaluator(posterior.circuit, [s * x for s in (1, -1) for x in literals])
        self._root = posterior.evaluate(literals)
        self._found: dict[bytes, Scored] = {}
        self._missed = 0.0
        """No value that has been ruled out is more probable than this."""

    def best(self) -> list[Scored]:
        """List the values of some least probability, and lower that until there are enough."""
        marginals = self._root.marginals
        least = float(np.maximum(marginals, 1 - marginals).prod())
        while True:
            self._missed, branches = 0.0, np.zeros((1, len(self._literals)), np.int8)
            while len(branches):
                self._budget -= len(branches) + _CASES_PER_CALL
                if self._budget < 0:
                    raise _Spread
                step = self._evaluate.cases_per_block()
                blocks = (branches[i : i + step] for i in range(0, len(branches), step))
                branches = np.vstack([self._split(x, max(least, self._kth())) for x in blocks])
            if self._missed <= self._kth():
                return list(self._found.values())
            least = min(least / _STEP, self._missed)

    def _kth(self) -> float:
        """Forget all but the best values, and return the probability that another must beat."""
        best = sorted(self._found.items(), key=lambda pair: -pair[1].score)[: self._k]
        self._found = dict(best)
        return exp(best[-1][1].score) if len(best) == self._k else 0.0

    def _split(self, branches: Indices, least: float) -> Indices:
        """Return narrower branches that hold all the values of at least this probability."""
        problem, _, weights = self._posterior
        allowed = np.stack([branches.T <= 0, branches.T >= 0], axis=1).astype(float)
        likelihoods = dict(zip(self._literals, allowed, strict=True))
        found = self._evaluate(weights[:, None], likelihoods, problem.monitor)
        scores = np.broadcast_to(found.log_evidence - self._root.log_evidence, len(branches))
        true, false = np.split(
            np.nan_to_num(found.marginals).T * np.exp(scores)[:, None], 2, axis=1
        )
        likelier = np.where(true > false, 1, -1).astype(np.int8)
        smaller, bounds = np.minimum(true, false), np.maximum(true, false).min(axis=1)
        is_whole = ~smaller.any(axis=1)
        for i in np.flatnonzero(is_whole & (bounds > 0)):
            self._found[likelier[i].tobytes()] = Scored(scores.item(i), (likelier[i] > 0).tolist())
        is_live, is_open = ~is_whole & (bounds >= least), (smaller >= least) & (smaller > 0)
        missed = np.where(is_live, np.where(is_open, 0, smaller).max(axis=1), bounds * ~is_whole)
        self._missed = max(self._missed, missed.max())
        children = np.where(is_open, 0, likelier)[is_live]
        rows, pivots = np.arange(len(children)), smaller[is_live].argmax(axis=1)
        others, is_split = children.copy(), children[rows, pivots] == 0
        children[rows, pivots] = likelier[is_live][rows, pivots]
        others[rows, pivots] = -children[rows, pivots]
        # A few whole values on the way raise the least probability early.
        promise = bounds * (1 - smaller / np.maximum(true + false, _TINY)).prod(axis=1)
        guesses = likelier[is_live][np.argsort(-promise[is_live])[:_GUESSES]]
        return np.vstack([guesses, children, others[is_split]])


def _planned(problem: Problem, k: int) -> Ranking:
    """Use a circuit that sums over all else before it comes to the queries."""
    ground, monitor, last = problem.ground, problem.monitor, list(problem.ground.queries.values())
    try:
        _, circuit, weights = problem.compile(Needs(maximised=last, fixed_weights=True))
    except TooWideError as error:
        raise TooWideError(error.message, error.span, _WIDE) from None
    with monitor.stage("evaluate"):
        problem.log_evidence(log_evidence := log_total(summed(circuit, weights, monitor)))
        lower, upper, frontier = halves(circuit, last)
        sums = summed(lower, lower.weights(ground.choices), monitor)
        with np.errstate(divide="ignore"):
            scores = {table: sums.semiring.log(sums.values[table]) for table in frontier}
        found = best_worlds(upper, upper.weights(()), scores, last, k, monitor)
    return ranking(ground.queries, found, log_evidence - log_total(sums))
