"""The decisions with the highest expected utility."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from math import fsum
from typing import NamedTuple

import numpy as np

from plp.circuit.best import best_worlds, halves
from plp.circuit.circuit import Circuit
from plp.circuit.fold import leaf_factors
from plp.circuit.marginals import Evaluator
from plp.circuit.semiring import LogSemiring
from plp.circuit.top_down import forward
from plp.circuit.wiring import Values
from plp.compile.offers import Needs
from plp.errors import InvalidProbabilityError, warn
from plp.ground.utilities import ground_utilities
from plp.inference.arguments import Compiler, Evidence
from plp.inference.subject import Subject
from plp.ir.program import GroundProgram, Literal
from plp.limits import Monitor, TooWideError
from plp.syntax.program import Clause, Program
from plp.syntax.terms import Term, Terms, is_a
from plp.syntax.writer import write_term
from plp.tasks.decisions.background import with_background_summed
from plp.tasks.decisions.envelopes import best_of_envelopes
from plp.tasks.decisions.separation import reach_of, separated

_DECISION = "?"
_COST_OF_ACTING = 1e-10
"""An act costs this share of the least stake, so that ties go to no and to earlier heads."""
_QUICK_ROWS = 1e6
"""A larger table of all strategies is made only if too few of them can be ruled out."""
_WIDE = "the decisions that one utility depends on through chance share a table; here too many do"


class Strategy(NamedTuple):
    decisions: dict[str, bool]
    utility: float
    """It is the expectation given the decisions and the evidence."""


class _Expectations(LogSemiring):
    """The logarithms of a probability, and of that times the expected gains and losses."""

    def lift(self, weights: Values) -> Values:
        return super().lift(np.outer(weights, [1, 0, 0]))

    def times(self, left: Values, right: Values) -> Values:
        product = left + right[..., :1]
        np.logaddexp(product[..., 1:], left[..., :1] + right[..., 1:], out=product[..., 1:])
        return product


def _with_declared_decisions(program: Program) -> Program:
    """In a program without `?::`, `decision(a).` means `?::a.`, in place of a label on `a`."""
    if any(_DECISION in clause.labels for clause in program.clauses):
        return program
    declared: dict[Term, None] = {}
    added = []
    for clause in program.clauses:
        if is_a(head := clause.heads[0], "decision", 1) and not clause.labels:
            declared[head.args[0]] = None
            added.append(clause._replace(heads=head.args, labels=(_DECISION,)))
    kept = (c for c in program.clauses if len(c.labels) != 1 or c.heads[0] not in declared)
    return program._replace(clauses=(*kept, *added))


def _weigh_decisions(labels: Terms, clause: Clause) -> list[float] | None:
    """Weigh a decision as a choice in which all that it allows is possible."""
    if _DECISION not in labels:
        return None
    if labels.count(_DECISION) < len(labels):
        hint = "label every head with `?`, or none"
        raise InvalidProbabilityError("this disjunction mixes `?` and chance", clause.span, hint)
    return [1 / max(len(labels), 2)] * len(labels)


def decide(subject: Subject, evidence: Evidence = (), *, compiler: Compiler = "auto") -> Strategy:
    """Return the values of the `?::` decisions that give the highest expected utility."""
    subject = subject.with_program(_with_declared_decisions(subject.program))
    grounder = subject.grounder(evidence, weigh=_weigh_decisions)
    paid = ground_utilities(grounder)
    ground = grounder.finish()
    choices = [c for c, x in zip(ground.choices, grounder.labels, strict=True) if _DECISION in x]
    if not choices:
        hint = "write decisions as `?::umbrella.` and what they bring as `utility(dry, 60).`"
        warn("no utility depends on a decision", hint=hint)
    amounts = [(grounder.final(literal), amount) for literal, amount in paid]
    acts = {c.first + i: write_term(head) for c in choices for i, head in enumerate(c.heads)}
    asked = {str(x): x for x in (*acts, *(literal for literal, _ in amounts))}
    problem = subject.problem(replace(ground, queries=asked, observable={}), compiler)
    theory, monitor = problem.theory, problem.monitor
    determined, dependent = reach_of(theory, choices)
    affected = dependent.intersection(theory.bodies).difference(determined)
    # Otherwise the strategy can change what the evidence says about chance.
    is_linear = affected.isdisjoint(abs(seen.literal) for seen in theory.ground.evidence)
    if affected and is_linear:
        theory = with_background_summed(problem, dependent, affected, choices[0].clause)
    settled = [*determined, *(outcome for choice in choices for outcome in choice.outcomes)]
    program, moved = separated(theory, settled, [x for x, _ in amounts])
    utilities: dict[Literal, list[float]] = {}
    for literal, amount in amounts:
        utilities.setdefault(moved[literal], []).append(amount)
    totals = {literal: fsum(each) for literal, each in utilities.items()}
    last = [*acts, *determined]
    route = problem.about(program).route(Needs(joint=totals, maximised=last))
    if route.rows() > _QUICK_ROWS:
        with suppress(TooWideError):
            cost = _COST_OF_ACTING * min(filter(None, map(abs, totals.values())), default=1)
            ties = {act: cost * (1 + place / len(acts)) for place, act in enumerate(acts)}
            return _strategy(acts, *best_of_envelopes(problem, amounts, ties, last, is_linear))
    try:
        _, circuit, weights = problem.about(program).compile(route)
    except TooWideError as error:
        raise TooWideError(error.message, error.span, _WIDE) from None
    with monitor.stage("evaluate"):
        taken = _best(circuit, program, totals, list(acts), last, monitor)
        if taken is None:
            raise problem.impossible()
        fixed = {act: np.array([not yes, yes], float) for act, yes in zip(acts, taken, strict=True)}
        posterior = Evaluator(circuit, list(totals))(weights, fixed)
    return _strategy(acts, taken, fsum(posterior.marginals * list(totals.values())))


def _strategy(acts: Mapping[Literal, str], taken: Sequence[bool], utility: float) -> Strategy:
    chosen = set(compress(acts.values(), taken))
    return Strategy({text: text in chosen for text in acts.values()}, utility + 0.0)


def _best(
    circuit: Circuit,
    program: GroundProgram,
    utilities: Mapping[Literal, float],
    acts: Sequence[Literal],
    last: Sequence[Literal],
    monitor: Monitor,
) -> list[bool] | None:
    """Return the best acts. Expectations multiply below the decisions, and add up above them."""
    lower, upper, frontier = halves(circuit, last)
    semiring = _Expectations()
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = {
            x: np.log(np.maximum([[1.0, 0, 0], [1.0, u, -u]], 0)) for x, u in utilities.items()
        }
        factors = leaf_factors(circuit, semiring, pairs)
        values = forward(lower, semiring, lower.weights(program.choices), factors, monitor).values
        if any(values[root][:, 0].max() == -np.inf for root in lower.roots):
            return None
        scores, least = {}, min(filter(None, map(abs, utilities.values())), default=1)
        for table in frontier:
            chance, gains, losses = values[table].T
            gain, loss = np.exp(gains - chance), np.exp(losses - chance)
            scores[table] = np.where(chance > -np.inf, gain - loss, -np.inf)
            least = (gain + loss).min(initial=least, where=gain + loss > 0)
    cost = _COST_OF_ACTING * least
    for place, act in enumerate(acts):
        scores[circuit.view(act).table] -= circuit.truth(act) * cost * (1 + place / len(acts))
    found = best_worlds(upper, upper.weights(()), scores, acts, 1, monitor)
    return found[0].truths if found else None
