"""The offers of a decision diagram. Making one loads no library."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from plp.compile.offers import Context, Job, Offer, Work

if TYPE_CHECKING:
    from plp.compile.bdd.tournament import Tournament


def unplanned(job: Job) -> Iterator[Offer]:
    """A one-off query of a fault tree is often answered sooner than tables are planned for it."""
    part, context, costs = job.part, job.context, job.context.costs
    fewest, most = costs.unplanned_rules
    if not context.needs.once or context.shared(_unplanned) or not fewest <= part.rules <= most:
        return
    derived = sum(abs(literal) in part.bodies for literal in part.kept)
    if not job.offers and derived <= costs.unplanned_queries and job.shared(_is_logical):
        context.shared(_unplanned).append(job)
        yield _Diagrams(job)


def offers(job: Job) -> Iterator[Offer]:
    needs = job.context.needs
    if needs.structured or needs.vtree or job.maximised:
        return
    is_new = job not in job.context.shared(_unplanned)
    if is_new and (offer := _Diagrams(job)).seconds < offer.patience:
        yield offer


def _unplanned(_: Context) -> list[Job]:
    """Only one part goes without a plan, as the others share what loading the tables costs."""
    return []


def _patience(job: Job) -> float:
    costs = job.context.costs
    if job.is_hopeless:
        return 0.0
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


class _Diagrams(Offer):
    def __init__(self, job: Job) -> None:
        costs = job.context.costs
        super().__init__("bdd", self._run, costs.per_diagram_rule * job.part.rules, is_guess=True)
        self.patience = _patience(job)
        self.promise = costs.diagram_promise ** (1 if job.shared(_is_logical) else -1)
        self._job = job
        self._tournament: Tournament | None = None

    def leads(self, spent: float) -> bool:
        context = self._job.context
        is_near = bool(self._tournament and self._tournament.progress >= context.costs.nearly_done)
        is_unplanned = self._job in context.shared(_unplanned)
        return is_unplanned and spent < self.seconds + context.costs.lead[is_near]

    def _run(self) -> Work:
        job, context, costs = self._job, self._job.context, self._job.context.costs
        yield self.seconds
        from plp.compile.bdd.counting import counted
        from plp.compile.bdd.dddmp import listed
        from plp.compile.bdd.questions import questions_of
        from plp.compile.bdd.tournament import Tournament

        questions = questions_of(job)
        tournament = Tournament(questions.gates, costs, context.monitor, partial(_patience, job))
        self._tournament = tournament
        built, order = yield from tournament.run(postpones=True)
        if context.needs.once and not questions.viewed and not built.postponed:
            is_small = built.text.count(b"\n") < costs.counted_nodes
            if is_small and (found := counted(questions, tournament, listed(built.text), order)):
                return found
        from plp.compile.bdd.tables import as_tables

        diagram = yield from tournament.completed(built)
        return as_tables(questions, tournament, diagram, order, context)
