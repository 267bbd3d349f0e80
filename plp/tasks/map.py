"""The most probable joint values of the queries, with everything else summed out."""

from dataclasses import replace

import numpy as np

from plp.arguments import Compiler
from plp.circuit.best import best_worlds, halves
from plp.circuit.descent import log_total, summed
from plp.compile.compiler import compile_program
from plp.ground.program import GroundProgram
from plp.limits import Monitor, TooWideError
from plp.logic.strata import stratify
from plp.tasks.marginals import impossible_evidence
from plp.tasks.worlds import Ranking, check_count, ranking

_WIDE = (
    "queried atoms that are linked through unqueried ones share one table:"
    " ask about fewer atoms, or about those between them too, or use `plp mpe`"
)


def most_probable_values(
    ground: GroundProgram, monitor: Monitor, compiler: Compiler, k: int = 1
) -> Ranking:
    check_count("k", k)
    stratified = stratify(replace(ground, observable={}), monitor)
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
