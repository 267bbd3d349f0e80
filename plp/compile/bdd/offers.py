"""The offers of a decision diagram. Making one loads no library."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from plp.compile.offers import Context, Job, Offer, Work


def unplanned(job: Job) -> Iterator[Offer]:
    """A one-off query of a fault tree is often answered sooner than tables are planned for it."""
    part, context, costs = job.part, job.context, job.context.costs
    fewest, most = costs.unplanned_rules
    if not context.needs.once or context.shared(_unplanned) or not fewest <= part.rules <= most:
        return
    derived = sum(abs(literal) in part.bodies for literal in part.kept)
    if not job.offers and derived <= costs.unplanned_queries and job.shared(_is_logical):
        for offer in offers(job):
            context.shared(_unplanned).append(job)
            offer.lead = min(costs.lead_per_rule * part.rules, costs.longest_lead)
            yield offer


def offers(job: Job) -> Iterator[Offer]:
    needs, costs = job.context.needs, job.context.costs
    if needs.structured or needs.vtree or job.maximised:
        return
    if job.is_hopeless or job in job.context.shared(_unplanned):
        return
    if (least := costs.per_diagram_rule * job.part.rules) < (patience := _patience(job)):
        promise = costs.diagram_promise ** (1 if job.shared(_is_logical) else -1)
        run = partial(_run, job)
        yield Offer("bdd", run, least, is_guess=True, patience=patience, promise=promise)


def _unplanned(_: Context) -> list[Job]:
    """Only one part goes without a plan, as the others share what loading the tables costs."""
    return []


def _patience(job: Job) -> float:
    costs = job.context.costs
    if job.shared(_is_logical):
        return costs.trial_share * job.seconds()
    return min(costs.unpromising_share * job.seconds(), costs.unpromising_patience)


def _is_logical(job: Job) -> bool:
    """Tell whether it is mostly gates over facts. Cycles and noisy rules suit other compilers."""
    if (part := job.part).cycles:
        return False
    uses = Counter(part.nodes(part.literals()))
    coins = sum(uses[choice[0]] == 1 for choice in part.choices)
    is_boolean = 2 * sum(len(choice) > 2 for choice in part.choices) < len(part.choices)
    return is_boolean and 2 * coins < part.rules


def _run(job: Job) -> Work:
    context, costs = job.context, job.context.costs
    yield costs.per_diagram_rule * job.part.rules
    from plp.compile.bdd.counting import counted
    from plp.compile.bdd.dddmp import listed
    from plp.compile.bdd.questions import questions_of
    from plp.compile.bdd.tournament import Tournament

    questions = questions_of(job)
    tournament = Tournament(questions.gates, costs, context.monitor, partial(_patience, job))
    built, order = yield from tournament.run(postpones=True)
    if context.needs.once and not questions.viewed and not built.postponed:
        listing = listed(built.text) if built.text.count(b"\n") < costs.counted_nodes else None
        if listing and (found := counted(questions, tournament, listing, order)):
            return found
    from plp.compile.bdd.tables import as_tables

    diagram = yield from tournament.completed(built)
    return as_tables(questions, tournament, diagram, order, context)
