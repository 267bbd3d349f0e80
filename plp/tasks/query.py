"""The probability of each query given the evidence, asked once."""

from typing import NamedTuple

from plp.errors import InconsistentEvidenceError
from plp.inference.arguments import Compiler
from plp.ir.program import GroundProgram
from plp.limits import Monitor, collector_paused
from plp.tasks.tiny import count_tiny
from plp.theory.stratify import StratifiedProgram, stratify

_OBSERVATIONS_SHOWN = 12


class Marginals(NamedTuple):
    answers: dict[str, float]
    log_evidence: float


@collector_paused()
def answer(ground: GroundProgram, monitor: Monitor, compiler: Compiler = "auto") -> Marginals:
    stratified = stratify(ground, monitor)
    if compiler == "auto" and (counted := count_tiny(stratified, monitor)):
        return Marginals(*counted)
    return _answer_with_numpy(stratified, monitor, compiler)


def _answer_with_numpy(
    stratified: StratifiedProgram, monitor: Monitor, compiler: Compiler
) -> Marginals:
    from plp.circuit.marginals import Evaluator
    from plp.compile.quickscore import quickscore
    from plp.compile.router import compile_program

    ground = stratified.ground
    if compiler == "auto" and (scored := quickscore(stratified, monitor)):
        return Marginals(*scored)
    circuit = compile_program(stratified, monitor, compiler=compiler, marginals_only=True)
    with monitor.stage("evaluate") as stage:
        stage.figures |= {"leaves": len(circuit.leaves), "joins": len(circuit.joins)}
        evaluate = Evaluator(circuit, list(ground.queries.values()))
        posterior = evaluate(circuit.weights(ground.choices), monitor=monitor)
    log_evidence = float(posterior.log_evidence)
    if log_evidence == float("-inf"):
        raise impossible_evidence(stratified, monitor)
    answers = dict(zip(ground.queries, posterior.marginals.tolist(), strict=True))
    log_evidence = min(log_evidence, 0.0) if ground.evidence else 0.0
    return Marginals(answers, log_evidence + ground.log_scale)


def impossible_evidence(program: StratifiedProgram, monitor: Monitor) -> InconsistentEvidenceError:
    """The error for evidence of probability zero, with a minimal set of observations to blame."""
    from plp.theory.cnf.conflict import minimal_conflict

    conflict = minimal_conflict(program, program.ground.evidence, monitor)
    names = [f"`{observation.text}`" for observation in conflict[:_OBSERVATIONS_SHOWN]]
    if len(conflict) > len(names):
        names.append(f"{len(conflict) - len(names)} more")
    hint = f"{', '.join(names)} cannot all hold; without any one of them the others can"
    if len(conflict) == 1:
        hint = f"{names[0]} holds in no world"
    span = next((seen.span for seen in reversed(conflict) if seen.span), None)
    return InconsistentEvidenceError("the evidence has probability zero", span, hint)
