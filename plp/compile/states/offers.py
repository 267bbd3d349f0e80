"""The offer of the states compiler: a derivation or a front, for all queries or for each."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from math import inf

from plp.circuit.semiring import Semiring
from plp.compile.offers import Job, Offer, Result, Work
from plp.compile.states.agenda import Agenda
from plp.compile.states.derivation import Derivation
from plp.compile.states.front import joint_weights
from plp.compile.states.front_order import Order
from plp.compile.states.layer import Progress, Search
from plp.compile.states.ledger import Ledger, Numbers, Recorder, in_range, viewed_outcomes
from plp.compile.states.network import Rule, Variables, rules_of, uses, with_single_guards
from plp.compile.states.partitions import front_of
from plp.compile.states.question import Question
from plp.compile.states.shared_front import separate_weights
from plp.ir.program import Literal
from plp.limits import TooWideError, format_bytes

_BYTES_PER_PRODUCT = 30
"""A product of a block, with its share of the nodes' values and gradients."""


def offers(job: Job) -> Iterator[Offer]:
    """A part is offered once, be that before the tables are planned or after."""
    return job.shared(_offers)


def _offers(job: Job) -> Iterator[Offer]:
    part, context = job.part, job.context
    if 0 < len(job.maximised) < len(part.kept) or context.needs.structured or context.needs.vtree:
        return
    has_rival = any(compiler.name == "tables" for compiler in context.compilers)
    if has_rival and (not part.cycles or part.rules > context.costs.most_state_rules):
        return
    least, promise = context.costs.per_state_rule * part.rules, context.costs.states_promise
    run = partial(in_range, lambda semiring: _Compilation(job, semiring).run())
    yield Offer("states", run, least, is_guess=True, promise=promise)


class _Compilation:
    def __init__(self, job: Job, semiring: Semiring) -> None:
        self._job, self._variables = job, Variables(job.part)
        viewed = set(viewed_outcomes(job))
        self._kept = [literal for literal in job.part.kept if literal not in viewed]
        self._rules, self._named = rules_of(job.part, self._variables, self._kept)
        self._evidence = [self._named[literal] for literal in job.part.evidence]
        self._semiring, self._costs = semiring, job.context.costs
        self._stored, self._spent = 0, 0.0
        self._questions: dict[tuple[int, ...], Question] = {}
        self._overhead = self._costs.front_overhead * self._costs.per_state_rule * len(self._rules)

    def run(self) -> Work:
        kept = self._kept
        whole = self._question(kept, apart=len(kept) > 1 and not self._job.joint)
        if not whole.apart:
            return (yield from self._by_either(whole, kept, inf))
        yield from whole.plan(0.0)
        each = len(kept) * self._overhead
        if each < whole.seconds:
            yield from (first := self._question(kept[:1])).plan(0.0)
            each += len(kept) * first.seconds
        with suppress(TooWideError):
            if whole.least_to_derive() < (fronts := self._hoped(min(each, whole.seconds))):
                return (yield from self._attempt(whole, kept, None, fronts))
        yield from whole.plan(min(each, self._job.seconds()))
        first_result, *others = yield from self._in_turn(whole)
        # Each holds all the evidence, so only the first one's weight counts.
        rest = Result.product(others)
        side_roots = [*rest.roots, *rest.side_roots]
        return Result.product([first_result, Result((), side_roots, rest.views, 0, rest.marginals)])

    def _in_turn(self, whole: Question) -> Generator[float, None, list[Result]]:
        """A lone goal forgets far more, so take one at a time while that beats a shared front."""
        results: list[Result] = []
        shared, before = self._hoped(whole.seconds), self._spent
        while left := self._kept[len(results) :]:
            mean, share = (self._spent - before) / max(len(results), 1), shared / len(left)
            try:
                if self._overhead + mean <= share:
                    one = left[:1]
                    results.append(
                        (yield from self._by_either(self._question(one), one, share, len(left)))
                    )
                    continue
            except TooWideError:
                if shared == inf:
                    raise
            with suppress(TooWideError):
                return [*results, (yield from self._attempt(whole, left, whole.order, inf))]
            shared = inf
        return results

    def _by_either(
        self, question: Question, kept: Sequence[Literal], rival: float, times: int = 1
    ) -> Work:
        """Try a derivation, and then fronts."""
        yield from question.plan(0.0)
        front = self._hoped(question.seconds)
        # What has been spent on a derivation is lost if it is given up, so it gets some leeway.
        bound = min(front, rival * self._costs.forecast_error)
        try:
            if question.least_to_derive() < bound:
                return (yield from self._attempt(question, kept, None, bound, times))
        except TooWideError:
            if front == inf:
                raise
        if front > rival:
            raise TooWideError("too wide to compile exactly")
        yield from question.plan(self._job.seconds() / times)
        return (yield from self._attempt(question, kept, question.order, inf, times))

    def _hoped(self, seconds: float) -> float:
        return seconds if seconds < self._costs.longest_states * self._costs.forecast_error else inf

    def _question(self, kept: Sequence[Literal], apart: bool = False) -> Question:
        if (key := (*kept, apart)) not in self._questions:
            asked = [self._named[literal] for literal in kept], self._evidence
            self._questions[key] = Question(
                self._rules, self._variables, *asked, self._costs, apart
            )
        return self._questions[key]

    def _attempt(
        self,
        question: Question,
        kept: Sequence[Literal],
        order: Order | None,
        rival: float,
        times: int = 1,
    ) -> Work:
        """Run a front or, without an order, a derivation, for as long as it may win."""
        is_shared = order is not None and question.apart
        if order and is_shared:
            ledger = self._ledger(())
            asked = [self._named[literal] for literal in kept], self._evidence
            search = separate_weights(order, *asked, ledger, self._costs)
        else:
            search = self._search(question, ledger := self._ledger(kept), order)
        spent = 0.0
        while True:
            try:
                progress = next(search)
            except StopIteration as done:
                self._stored += ledger.products
                return ledger.separate(kept, done.value) if is_shared else ledger.result(done.value)
            spent += progress.seconds
            self._spent += (seconds := progress.seconds * self._slowdown(ledger))
            yield seconds
            self._judge(ledger, progress, spent, rival, times)

    def _slowdown(self, ledger: Ledger) -> float:
        return self._costs.recording if ledger.products else 1

    def _judge(
        self, ledger: Ledger, progress: Progress, spent: float, rival: float, times: int
    ) -> None:
        """Raise once `times` such searches cannot fit, or cannot beat a rival or a sure offer.

        A forecast is poor at first, and believing one late would waste all that has been done.
        """
        costs, (_, ahead, peak, held) = self._costs, progress
        best = min(rival, self._job.seconds() / self._slowdown(ledger) / times)
        if spent <= min(costs.states_trial, costs.states_trial_share * best * times):
            return
        is_early = self._spent < costs.states_patience or rival < inf
        products = ledger.products * (1 + ahead / spent if is_early else 1)
        needs = (peak if is_early else held) + (self._stored + products) * _BYTES_PER_PRODUCT
        is_hopeless = is_early and ahead * times > costs.longest_states
        is_slow = is_hopeless or ahead > rival or max(ahead / costs.forecast_error, spent) > best
        if is_slow or not self._job.context.monitor.allows(needs):
            raise TooWideError(
                f"too wide to compile exactly: its states would take about {ahead * times:.2g} s "
                f"and {format_bytes(needs)}",
                needs=0 if is_slow else needs,
            )

    def _ledger(self, kept: Sequence[Literal]) -> Ledger:
        job = self._job
        has_many_columns = self._evidence and len(kept) > self._costs.most_weight_columns
        if job.context.needs.once and not job.joint and not has_many_columns:
            return Numbers(job, self._variables, kept, self._semiring)
        return Recorder(job, self._variables, kept)

    def _search(self, question: Question, ledger: Ledger, order: Order | None) -> Search:
        """A front gives the distribution of its goals, and a derivation does what is above them."""
        rules: Sequence[Rule] = question.rules
        if order:
            front = front_of(order, goals := question.cut.goals, ledger, self._costs)
            weights = yield from joint_weights(order, len(goals), front, ledger)
            parts = list(uses(rule for link in order.links for rule in link))
            ledger.weights[variable := self._variables.new(len(weights), parts)] = weights
            rules = question.cut.with_goals_drawn(variable)
        rules = with_single_guards(rules, self._variables)
        noted = {x: self._named.get(x) or -self._named[-x] for x in ledger.noted}
        asked, recorded = (question.targets, self._evidence), noted if self._job.maximised else {}
        agenda = Agenda(rules, *asked, self._variables, ledger.is_viewed, recorded.values())
        return (yield from Derivation(agenda, ledger, noted, self._costs).run())
