"""The table compiler's offers: its best plan, and trials that run the program forward."""

from collections.abc import Iterator
from math import inf

from plp.compile.offers import Job, Offer, Work
from plp.compile.tables.joins import TableCompiler
from plp.compile.tables.plan import Plan, Planner
from plp.compile.tables.topological_order import share_of_gates

_SHARE_KEPT = 0.2
"""Of the bytes that a join handles, this share stays in the circuit."""


class _Planned(Offer):
    """It is sure of its cost. Where it is predicted not to fit, zeros may yet make it small."""

    def __init__(self, job: Job) -> None:
        super().__init__("tables", self._run, 0.0)
        self._job, self._planner = job, job.shared(_planner)
        self._describe()

    def improve(self, rival: float) -> None:
        """A plan that no search is likely to bring within memory gets only a short one."""
        job, planner, before = self._job, self._planner, self._planner.spent
        costs = job.context.costs
        if self._is_far(costs.beyond_search):
            self._search(0 if job.is_hopeless else min(rival, costs.unlikely_rival))
        if not self._is_far(costs.beyond_search):
            self._search(rival)
        job.spent += planner.spent - before
        if self.patience < inf:
            self.patience = self._patience()

    def _search(self, rival: float) -> None:
        self._planner.improve(rival)
        if self._planner.plan is not self.plan:
            self._describe()

    def _describe(self) -> None:
        self.plan = plan = self._planner.plan
        costs = self._job.context.costs
        self.seconds = plan.seconds + costs.per_part + costs.per_factor * len(plan.factors)
        self.rows, self.width, self._memory = sum(rows := plan.rows), plan.width, plan.memory(rows)
        self.patience = self._patience() if self._is_far(1) else inf

    def _is_far(self, factor: float) -> bool:
        """Tell whether its memory is predicted to pass the limit by this factor."""
        return not self._job.context.monitor.allows(self._memory / factor)

    def _patience(self) -> float:
        """Return what the trials and searches have left of the time for a refusal."""
        job, costs = self._job, self._job.context.costs
        if job.is_hopeless or self.plan.tree.has_cycles or self._is_far(costs.far_too_large):
            return costs.short_patience
        return max(min(costs.patience, costs.before_refusal - job.spent), costs.short_patience)

    def _run(self) -> Work:
        context, plan = self._job.context, self._planner.plan
        figures = context.monitor.current.figures
        figures["width"] = max(int(figures.get("width", 0)), self.width or 0)
        largest = self.patience / context.costs.per_byte
        return (yield from context.shared(TableCompiler).run(plan, self._job.part.kept, largest))


def _planner(job: Job) -> Planner:
    context = job.context
    costs = context.costs.for_cases(context.needs.cases)
    return Planner(job.factors, job.part.kept, costs, context.monitor, job.maximised)


def planned(job: Job) -> Iterator[Offer]:
    """Constraints may leave far fewer rows than a plan predicts, so a slow one is also tried."""
    context, costs = job.context, job.context.costs
    if context.needs.vtree:
        return
    yield (sure := _Planned(job))
    if job.part.evidence and sure.seconds > costs.long_plan and (plan := sure.plan).is_finished:
        patience = costs.patience / 2
        largest = costs.short_patience / costs.per_byte

        def run() -> Work:
            return context.shared(TableCompiler).run(plan, job.part.kept, largest)

        least, promise = costs.worth_a_trial, costs.sparse_promise
        yield Offer("tables", run, least, is_guess=True, patience=patience, promise=promise)


def forward(job: Job) -> Iterator[Offer]:
    """With few states, one sparse table that takes every factor in turn beats any plan."""
    context, costs = job.context, job.context.costs
    if job.maximised or job.is_hopeless or job.part.cycles or context.needs.vtree:
        return
    planner = job.shared(_planner)
    factors = len(planner.plan.factors)
    least = max(costs.per_forward_join * factors, costs.worth_a_trial)
    if job.seconds() <= least:
        return
    if share_of_gates(planner.plan.graph) < costs.forward_gates and (
        job.seconds() < costs.long_plan or job.seconds(rival=least) < costs.long_plan
    ):
        return
    patience = min(job.seconds(rival=least) / 2, costs.forward_patience)
    if not context.monitor.allows(patience / costs.per_byte * _SHARE_KEPT):
        patience = context.monitor.max_memory / _SHARE_KEPT / 2 * costs.per_byte
    largest = min(costs.forward_peak * patience / costs.per_byte / factors, costs.forward_join)

    def offer(plan: Plan) -> Offer:
        def run() -> Work:
            return context.shared(TableCompiler).run(plan, job.part.kept, largest, sparse=True)

        return Offer("forward", run, least, is_guess=True, patience=patience)

    yield from map(offer, planner.forward_plans() if least < job.seconds() else ())
