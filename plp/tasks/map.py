"""The most probable joint values of the queries, with everything else summed out."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from math import log

import numpy as np

from plp.circuit.best import Scored, best_worlds, halves
from plp.circuit.semiring import Values
from plp.circuit.top_down import log_total, summed
from plp.circuit.wiring import Indices
from plp.compile.router import compile_program, predict
from plp.inference.arguments import Compiler
from plp.inference.joint import MOST_ATOMS, Joint
from plp.inference.worlds import Ranking, check_count, ranking
from plp.ir.program import Atom, GroundProgram
from plp.limits import Monitor, TooWideError
from plp.tasks.query import impossible_evidence
from plp.theory.split import Partition
from plp.theory.stratify import StratifiedProgram, literals_of, stratify

_ALWAYS_NARROW = 16
"""So many linked queries fit one table. More may not, so a search is tried first."""
_MOST_ROWS_SEARCHED = 2e8
_SPARES, _ROUNDING = 7, 1e-9
_WIDE = (
    "queried atoms that are linked through unqueried ones share one table:"
    " ask about fewer atoms, or about those between them too, or use `plp mpe`"
)


def most_probable_values(
    ground: GroundProgram, monitor: Monitor, compiler: Compiler, k: int = 1
) -> Ranking:
    check_count("k", k)
    stratified = stratify(replace(ground, observable={}), monitor)
    if len(ground.queries) <= MOST_ATOMS and _most_linked(stratified) > _ALWAYS_NARROW:
        with suppress(_Spread):
            return ranking(ground.queries, _searched(stratified.ground, monitor, compiler, k), 0.0)
    return _planned(stratified, monitor, compiler, k)


def _most_linked(program: StratifiedProgram) -> int:
    """How many queries, at most, are linked through atoms that are neither queried nor observed."""
    part, links = program.whole(), Partition()
    queried = set(map(abs, part.kept))
    known = queried.union(map(abs, part.evidence))
    families = [{atom, *map(abs, literals_of(found))} for atom, found in part.bodies.items()]
    families += map(set, part.choices)
    for family in families:
        for one, other in pairwise(family - known):
            links.unite(one, other)
    around: defaultdict[Atom, set[Atom]] = defaultdict(set)
    for family in families:
        if hidden := family - known:
            around[links.find(hidden.pop())] |= family & queried
    return max(map(len, around.values()), default=0)


class _Spread(Exception):
    """Too many values are about as probable as the best ones for a search to tell."""


def _searched(ground: GroundProgram, monitor: Monitor, compiler: Compiler, k: int) -> list[Scored]:
    """The value of some atoms is at least as probable as any value of all that agrees with it.

    So what a narrow beam finds tells which values of the first atoms are not worth going on with.
    """
    asked = replace(ground, queries={}, observable=ground.queries)
    budget = _MOST_ROWS_SEARCHED / (predict(asked, monitor).rows + len(ground.queries))
    width = k + _SPARES
    if budget < 2 * width * len(ground.queries):
        raise _Spread
    joint = Joint.compile(asked, monitor, compiler, negations=True)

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

    with monitor.stage("search"):
        if not (least := joint.grown(likeliest).chances[:k].min()):
            raise _Spread
        truths, chances = joint.grown(promising)
    return [Scored(log(chances[i]), truths[:, i].tolist()) for i in np.argsort(-chances)[:k]]


def _planned(
    stratified: StratifiedProgram, monitor: Monitor, compiler: Compiler, k: int
) -> Ranking:
    """From a circuit that sums over all else before it comes to the queries."""
    ground = stratified.ground
    last = list(ground.queries.values())
    try:
        circuit = compile_program(stratified, monitor, compiler=compiler, joint=True, last=last)
    except TooWideError as error:
        raise TooWideError(error.message, error.span, _WIDE) from None
    with monitor.stage("evaluate"):
        log_evidence = log_total(summed(circuit, circuit.weights(ground.choices), monitor))
        if log_evidence == -np.inf:
            raise impossible_evidence(stratified, monitor)
        lower, upper, frontier = halves(circuit, last)
        sums = summed(lower, lower.weights(ground.choices), monitor)
        with np.errstate(divide="ignore"):
            scores = {table: sums.semiring.log(sums.values[table]) for table in frontier}
        found = best_worlds(upper, upper.weights(()), scores, last, k, monitor)
    return ranking(ground.queries, found, log_evidence - log_total(sums))
