"""The offer of Quickscore. Only making one loads numpy."""

from collections.abc import Iterator
from functools import partial

from plp.compile.offers import Job, Offer
from plp.compile.quickscore.triggers import Triggers


def offers(job: Job) -> Iterator[Offer]:
    part, needs = job.part, job.context.needs
    if part.cycles or needs.structured or job.maximised or len(job.joint) == len(part.kept):
        return
    if len(part.choices) < job.context.costs.quickscore_choices:
        return
    triggers = Triggers(part)
    if all(map(triggers.define, part.bodies, part.bodies.values())):
        asked = [literal for literal in part.kept if literal not in needs.joint]
        sides = [-x if triggers.covers(-x) else x for x in asked]
        silent = [-literal for literal in part.evidence]
        if all(map(triggers.covers, [*sides, *silent, *job.joint])) and triggers.sort(
            [*sides, *silent], job.joint
        ):
            from plp.compile.quickscore.scores import scored

            run = partial(scored, job, triggers, asked, sides, silent)
            yield Offer("quickscore", run, 0.0, is_guess=True)
