"""Compile the cone of each query apart. Many queries may have narrow cones whose union is wide."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from plp.compile.arrays.factoring import factored
from plp.compile.arrays.unfolding import unfolded_marginals
from plp.compile.contest import Contest
from plp.compile.offers import Job, Offer, Result, at_once
from plp.ir.lineage import Lineage
from plp.ir.program import Literal
from plp.theory.split import cones


def offers(job: Job) -> Iterator[Offer]:
    part, context, costs = job.part, job.context, job.context.costs
    if job.joint or len(part.kept) < 2:
        return
    known = _unfolded(job)
    part = part.asking(part.evidence, [literal for literal in part.kept if literal not in known])
    outlines, least, rival = [], 0.0, min(job.seconds(), costs.longest_cones)
    for nodes, kept in cones(part):
        context.monitor.check()
        outlines.append((nodes, kept))
        least += costs.cone_penalty * (costs.per_part + costs.per_factor * len(nodes))
        if least > rival:
            return
    if (len(outlines) == 1 and not known) or (rival := job.seconds(rival=least)) < least:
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
        first = contests[0].finish() if contests else Result()
        rest = Result.product(contests.pop().finish() for _ in contests[1:])
        side_roots = [*rest.roots, *rest.side_roots]
        return Result.product(
            [first, Result((), side_roots, rest.views, 0.0, {**rest.marginals, **known})]
        )

    yield Offer("cones", at_once(compile_each), seconds, rows=rows, width=width)


def _unfolded(job: Job) -> dict[Literal, float]:
    """Answer the queries whose cones are small trees all at once, if numbers will do."""
    part, context, costs = job.part, job.context, job.context.costs
    if part.evidence or not context.needs.once or len(part.kept) < costs.fewest_trees:
        return {}
    rules = [(head, body) for head, bodies in part.bodies.items() for body in bodies]
    if not rules or max(len(body) for _, body in rules) > costs.deepest_tree:
        return {}
    lineage = factored(Lineage.of(part.ground, part.choices, rules), context.monitor)
    found = unfolded_marginals(lineage, np.array(part.kept), costs, context.monitor).tolist()
    return {x: chance for x, chance in zip(part.kept, found, strict=True) if not isnan(chance)}
