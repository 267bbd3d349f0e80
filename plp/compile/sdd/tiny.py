"""The marginals of a tiny theory, from its SDD and the SDD library's own model count.

Loading numpy for a circuit would take longer than all the rest of such a run.
"""

from collections.abc import Iterator
from math import inf, log, prod

from plp.compile.offers import Job, Offer, Result, at_once
from plp.limits import TooWideError

_LEAST_WORLD = 1e-280
"""The library counts in plain doubles, so no world may be so unlikely that it underflows."""


def offers(job: Job) -> Iterator[Offer]:
    part, costs = job.part, job.context.costs
    if not job.context.needs.once or max(len(part.bodies), len(part.choices)) > costs.tiny_rules:
        return
    if part.rules > costs.tiny_rules or len(part.choice_of) > costs.tiny_outcomes:
        return
    spare_rules = sum(len(part.bodies[atom]) - 2 for atom in part.cycle_of)
    if spare_rules > 2 * costs.most_loops and len(part.choices) >= costs.tiny_bits:
        return  # so dense a cycle needs its fixpoint, and planning that takes long
    chance = part.ground.probabilities
    if prod(min(map(chance.__getitem__, choice)) for choice in part.choices) < _LEAST_WORLD:
        return
    from plp.compile.sdd import worker
    from plp.compile.sdd.offers import Sdd

    sdd = Sdd(job)
    schedule, cnf = sdd.plan.schedule(), sdd.cnf

    def count() -> Result:
        weights = {cnf.atoms[outcome]: chance[outcome] for outcome in part.choice_of}
        try:
            total, shares = worker.count(schedule, weights, list(map(cnf.literal, part.kept)))
        except OSError:
            raise TooWideError("the SDD library has no room for its files") from None
        marginals = {x: min(share, 1.0) for x, share in zip(part.kept, shares, strict=True)}
        return Result(log_weight=log(total) if total else -inf, marginals=marginals)

    if sdd.is_tiny(schedule):
        plan, seconds = sdd.plan, sdd.plan.entries * costs.per_sdd_entry
        yield Offer("sdd", at_once(count), seconds, rows=plan.entries, width=plan.width)
