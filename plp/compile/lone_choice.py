"""A part without a rule is a single choice, and its circuit is one leaf."""

from collections.abc import Iterator

from plp.compile.offers import Job, Offer, Result, at_once
from plp.theory.theory import Contradiction


def offers(job: Job) -> Iterator[Offer]:
    if not job.part.bodies and not job.maximised and not job.context.needs.vtree:
        yield Offer("choice", at_once(lambda: _leaf(job)), 0.0, rows=len(job.part.choices[0]))


def _leaf(job: Job) -> Result:
    from plp.circuit.circuit import View

    (choice,), evidence = job.part.choices, job.part.evidence
    ruled_out = {-literal for literal in evidence}
    observed = [literal for literal in evidence if literal > 0]
    outcomes = tuple(outcome for outcome in observed or choice if outcome not in ruled_out)
    if not outcomes:
        raise Contradiction
    leaf = job.context.builder.leaf(outcomes)
    rows = {outcome: (row,) for row, outcome in enumerate(outcomes)}
    views = {
        x: View(leaf, rows.get(x) or tuple(r for r, o in enumerate(outcomes) if o != -x))
        for x in job.part.kept
    }
    return Result([leaf], views=views)
