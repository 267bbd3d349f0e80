"""The most probable joint values of the queries, with everything else summed out."""

from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from math import log

import numpy as np

from plp.circuit.best import Scored, best_worlds, halves
from plp.circuit.top_down import log_total, summed
from plp.circuit.wiring import Indices, Values
from plp.compile.offers import Needs
from plp.graphs import Partition
from plp.inference.arguments import Atoms, Compiler, Evidence, check_count
from plp.inference.joint import MOST_ATOMS, grown
from plp.inference.problem import Problem
from plp.inference.subject import Subject
from plp.inference.worlds import Ranking, ranking
from plp.ir.program import Atom
from plp.limits import TooWideError
from plp.theory.theory import Theory, literals_of

_ALWAYS_NARROW = 16
"""So many linked queries fit one table. More may not, so a search is tried first."""
_MOST_ROWS_SEARCHED = 2e8
_SPARES, _ROUNDING = 7, 1e-9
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
    if len(problem.ground.queries) <= MOST_ATOMS and _most_linked(problem.theory) > _ALWAYS_NARROW:
        with suppress(_Spread):
            return ranking(problem.ground.queries, _searched(problem, k), 0.0)
    return _planned(problem, k)


def _most_linked(part: Theory) -> int:
    """Count the most queries that are linked through atoms neither queried nor observed."""
    linked = Partition()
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
    """Find the best values by search, as a partial value is at least as probable as a whole one.

    So what a narrow beam finds tells which values of the first atoms are not worth going on with.
    """
    literals = list(problem.ground.queries.values())
    route = problem.route(Needs(joint=literals, fixed_weights=True))
    budget, width = _MOST_ROWS_SEARCHED / (route.rows() + len(literals)), k + _SPARES
    if budget < 2 * width * len(literals):
        raise _Spread
    posterior = problem.compile(route)

    def likeliest(chances: Values) -> Indices:
        best = np.argsort(-chances, kind="stable")[:width]
        if chances[best[0]] * budget < 1:
            raise _Spread
        return best

    def promising(chances: Values) -> Indices:
        nonlocal budget
        kept = np.flatnonzero(chances >= least * (1 - _ROUNDING))
        if (budget := budget - len(kept)) < 0:
            raise _Spread
        return kept

    with problem.monitor.stage("search"):
        if not (least := grown(posterior, literals, likeliest).chances[:k].min()):
            raise _Spread
        truths, chances = grown(posterior, literals, promising)
    return [Scored(log(chances[i]), truths[:, i].tolist()) for i in np.argsort(-chances)[:k]]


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
