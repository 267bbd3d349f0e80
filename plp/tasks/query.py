"""The probability of each query given the evidence, asked once."""

from plp.compile.router import Router
from plp.inference.answers import Answers
from plp.inference.arguments import Atoms, Compiler, Evidence, Likelihoods, atom_texts, truth_values
from plp.inference.changes import Values, changed
from plp.inference.large import Answered, watch_size
from plp.inference.subject import Subject
from plp.limits import collector_paused


@collector_paused()
def query(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    virtual_evidence: Likelihoods | None = None,
    do: Evidence = (),
    what_if: Evidence = (),
    parameters: Values | None = None,
    compiler: Compiler = "auto",
    own_queries: bool = True,
) -> Answers:
    """Return the exact probability of each query, given the evidence.

    `do`, `what_if` and `parameters` are those of `Model.with_changes`.
    """
    subject = changed(subject, do, what_if, parameters)
    if virtual_evidence:
        subject = subject.with_virtual_evidence(virtual_evidence)
    queries, evidence = atom_texts(queries), truth_values(evidence)
    network = subject.network_question(queries, evidence, compiler, own_queries)
    if network and (answers := network.answers()) is not None:
        return answers
    if lifted := subject.lifted_plan(queries, evidence, compiler, own_queries):
        return Answers(*lifted.answers())
    watch = watch_size(subject, queries, evidence, Router.named(compiler), own_queries)
    try:
        problem = subject.rewritten().asked(queries, evidence, compiler, own_queries, watch)
    except Answered as early:
        return early.finish()
    found = problem.marginals((asked := problem.ground.queries).values())
    return Answers({text: found.of[literal] for text, literal in asked.items()}, found.log_evidence)
