"""Compile the cone of each query apart. Many queries may have narrow cones whose union is wide."""

from collections.abc import Iterator

from plp.compile.contest import Contest
from plp.compile.offers import Job, Offer, Result, at_once
from plp.theory.split import cones


def offers(job: Job) -> Iterator[Offer]:
    part, context, costs = job.part, job.context, job.context.costs
    if job.joint or len(part.kept) < 2:
        return
    outlines, least, rival = [], 0.0, min(job.seconds(), costs.longest_cones)
    for nodes, kept in cones(part):
        context.monitor.check()
        outlines.append((nodes, kept))
        least += costs.cone_penalty * (costs.per_part + costs.per_factor * len(nodes))
        if least > rival:
            return
    if len(outlines) == 1 or (rival := job.seconds(rival=least)) < least:
        return
    others = [compiler for compiler in context.compilers if compiler.name != "cones"]
    contests, seconds, rows, width = [], 0.0, 0.0, 0
    for nodes, kept in outlines:
        cone = Job(part.restricted(nodes, part.evidence, kept), context)
        contests.append(Contest(cone, others))
        contests[-1].ask(trials=False)
        if (seconds := seconds + costs.cone_penalty * cone.seconds()) >= rival:
            return
        best = min((offer for offer in cone.offers if not offer.is_guess), key=lambda x: x.seconds)
        rows, width = rows + best.rows, max(width, best.width or 0)

    def compile_each() -> Result:
        """Every cone holds all the evidence, so only the first one's weight counts."""
        first = contests[0].finish()
        rest = Result.product(contests.pop().finish() for _ in contests[1:])
        side_roots = [*rest.roots, *rest.side_roots]
        return Result.product([first, Result((), side_roots, rest.views, 0.0, rest.marginals)])

    yield Offer("cones", at_once(compile_each), seconds, rows=rows, width=width)
