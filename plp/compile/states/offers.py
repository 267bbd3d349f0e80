"""The offer of the states compiler: one derivation for all queries, or else a front for each."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import TypeAlias, TypeVar

import numpy as np

from plp.circuit.semiring import LOG, REAL, Semiring
from plp.compile.offers import Job, Offer, Result, Work
from plp.compile.states.agenda import Agenda
from plp.compile.states.derivation import Derivation
from plp.compile.states.front import MOST_COLUMNS, Front, cut, sizes
from plp.compile.states.front_order import Order, OrderSearch
from plp.compile.states.layer import Progress, Search
from plp.compile.states.ledger import Ledger, Numbers, Recorder
from plp.compile.states.network import Rule, Variables, rules_of, with_single_guards
from plp.compile.states.reduction import reduced
from plp.ir.program import Literal
from plp.limits import TooWideError, format_bytes

T = TypeVar("T")
Steps: TypeAlias = Generator[float, None, T]

_BYTES_PER_PRODUCT = 30
"""A product of a block, with its share of the nodes' values and gradients."""


def offers(job: Job) -> Iterator[Offer]:
    part, context = job.part, job.context
    if job.maximised or context.needs.structured or context.needs.vtree:
        return
    has_rival = any(compiler.name == "tables" for compiler in context.compilers)
    if has_rival and (not part.cycles or part.rules > context.costs.most_state_rules):
        return
    least = context.costs.per_state_rule * part.rules
    yield Offer("states", lambda: _in_range(job), least, is_guess=True)


def _in_range(job: Job) -> Work:
    """Work in plain numbers, and again in logarithms if those underflow."""
    work = _Compilation(job, REAL).run()
    try:
        while True:
            with np.errstate(under="raise", divide="ignore"):
                seconds = next(work)
            yield seconds
    except StopIteration as done:
        result: Result = done.value
        return result
    except FloatingPointError:
        return (yield from _Compilation(job, LOG).run())


class _Question:
    """Some kept literals with the evidence, and the rules that are left for them."""

    def __init__(self, whole: "_Compilation", kept: Sequence[Literal]) -> None:
        self.kept, self._costs = kept, whole.job.context.costs
        self.evidence = [whole.named[literal] for literal in whole.job.part.evidence]
        literals = [*map(whole.named.__getitem__, kept), *self.evidence]
        self.targets = list(dict.fromkeys(map(abs, literals)))
        self.rules = reduced(whole.rules, self.targets, whole.variables)
        self.cut = cut(self.rules, self.targets, whole.variables)
        self.order, self.seconds = Order((), ()), inf
        self._beam = self._costs.first_beam

    def plan(self, rival: float) -> Steps[None]:
        """Widen the search for a front while it takes a small share of what is at stake."""
        costs, (links, goals, _) = self._costs, self.cut
        if not 0 < len(goals) <= costs.most_goals or len(links) > costs.most_links:
            return
        if not links:
            self.seconds = 0.0
            return
        search = OrderSearch(links, goals, costs.states_per_width)
        while True:
            price = len(links) * (
                costs.per_beam_step + costs.per_beam_link * self._beam * len(links)
            )
            stake = min(self.seconds, rival) if self.seconds < costs.hopeless_front else 0
            if self.order.links and price > min(costs.beam_share * stake, costs.longest_beam):
                return
            order = search.run(self._beam)
            self._beam *= 4
            states = float(sizes(order.widths, costs).sum())
            seconds = len(links) * costs.per_front_step + states * costs.per_front_state
            if max(order.widths) + 2 * max(map(len, links)) > MOST_COLUMNS:
                seconds = inf
            if seconds <= self.seconds:
                self.order, self.seconds = order, seconds
            yield price


class _Compilation:
    def __init__(self, job: Job, semiring: Semiring) -> None:
        self.job, self.variables = job, Variables(job.part)
        self.rules, self.named = rules_of(job.part, self.variables)
        self._semiring, self._costs = semiring, job.context.costs
        self._stored, self._spent = 0, 0.0

    def run(self) -> Work:
        job, costs, kept = self.job, self._costs, self.job.part.kept
        groups = [kept] if job.joint or not kept else [[literal] for literal in kept]
        preparing = costs.per_state_rule * len(self.rules)
        first = _Question(self, groups[0])
        yield preparing
        yield from first.plan(0.0)
        fronts = len(groups) * (first.seconds + preparing * costs.front_overhead)
        whole = first if len(groups) == 1 else _Question(self, kept)
        if fronts == inf:
            return (yield from self._answer(whole, False, inf))
        with suppress(TooWideError):
            return (yield from self._answer(whole, False, fronts))
        results: list[Result] = []
        for done, group in enumerate(groups):
            question, left = _Question(self, group) if done else first, len(groups) - done
            yield preparing
            yield from question.plan(job.seconds() / left)
            results.append((yield from self._answer(question, question.seconds < inf, inf, left)))
        # Each holds all the evidence, so only the first one's weight counts.
        rest = Result.product(results[1:])
        return Result.product([results[0], Result((), rest.roots, rest.views, 0.0, rest.marginals)])

    def _answer(self, question: _Question, by_front: bool, rival: float, times: int = 1) -> Work:
        """Give up once the forecast shows that `times` such searches cannot win or cannot fit."""
        job, costs, monitor = self.job, self._costs, self.job.context.monitor
        ledger = self._ledger(question)
        search, spent = self._search(question, ledger, by_front), 0.0
        while True:
            try:
                seconds, ahead, peak = next(search)
            except StopIteration as done:
                self._stored += ledger.products
                return ledger.result(done.value)
            slowdown = costs.recording if ledger.products else 1
            spent += seconds
            self._spent += seconds * slowdown
            yield seconds * slowdown
            best = min(rival, job.seconds() / slowdown / times)
            # A forecast is poor at first, and one that fails late would waste all that was done.
            trial = min(costs.states_trial, costs.states_trial_share * best)
            is_early = self._spent < costs.states_patience or rival < inf
            if spent <= trial:
                continue
            products = self._stored + ledger.products * (1 + ahead / spent)
            needs = peak + products * _BYTES_PER_PRODUCT
            is_slow = max(ahead, spent / 2) > best or (is_early and ahead > costs.longest_states)
            if is_slow or (is_early and not monitor.allows(needs)):
                raise TooWideError(
                    f"too wide to compile exactly: its states would take about {ahead:.2g} s "
                    f"and {format_bytes(needs)}",
                    needs=0 if is_slow else needs,
                )

    def _ledger(self, question: _Question) -> Ledger:
        job, kept = self.job, question.kept
        has_many_columns = job.part.evidence and len(kept) > self._costs.most_weight_columns
        if job.context.needs.once and not job.joint and not has_many_columns:
            return Numbers(job, self.variables, kept, self._semiring)
        return Recorder(job, self.variables, kept)

    def _search(self, question: _Question, ledger: Ledger, by_front: bool) -> Search:
        rules: Sequence[Rule] = question.rules
        if by_front:
            weights = yield from Front(
                question.order, question.cut.goals, ledger, self._costs
            ).run()
            ledger.weights[variable := self.variables.new(len(weights))] = weights
            rules = question.cut.with_goals_drawn(variable)
        rules = with_single_guards(rules, self.variables)
        agenda = Agenda(rules, question.targets, question.evidence, self.variables)
        yield Progress(self._costs.per_state_step)
        noted = {x: self.named.get(x) or -self.named[-x] for x in ledger.noted}
        return (yield from Derivation(agenda, ledger, noted, self._costs).run())
