"""The mean and the quantiles of each answer, where parameters are uncertain."""

from collections.abc import Sequence

from plp.batch.compiled_circuit import CompiledCircuit
from plp.batch.draws import LEVELS, Spread, drawn_answers
from plp.inference.arguments import Atoms, Compiler, Evidence, check_count
from plp.inference.changes import kept_open
from plp.inference.subject import Subject
from plp.scenarios.chunk import Chunk
from plp.scenarios.facts import Facts


def uncertainty(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    draws: int = 10_000,
    seed: int | None = 0,
    quantiles: Sequence[float] = LEVELS,
    compiler: Compiler = "auto",
) -> Spread:
    """Compile once, and answer exactly for each draw of the uncertain parameters.

    Evidence also tells about the parameters, so each draw counts by how likely it makes that.
    """
    check_count("draws", draws)
    problem = kept_open(subject).rewritten().asked(queries, evidence, compiler)
    costs, needs = problem.router.costs, CompiledCircuit.needs(problem.ground, ())
    effort = min(1 + draws / costs.draws_per_effort, costs.most_effort)
    cases = min(int(draws), costs.cases_per_call)  # a longer search for a plan delays the guesses
    needs = needs._replace(cases=cases, effort=effort)
    compiled = CompiledCircuit.of(problem.compile(needs), Facts({}, {}), ())
    atoms = tuple(compiled.queries)
    found = drawn_answers(compiled, Chunk([0]), atoms, draws, seed, quantiles, problem.monitor)
    if found is None:
        raise problem.impossible()
    return found
