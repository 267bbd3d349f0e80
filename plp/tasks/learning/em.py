"""Fits the `t` labels of a program to examples, by expectation maximisation."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Indices, Values
from plp.compile.router import Router
from plp.errors import InconsistentEvidenceError, PlpError, TermTypeError, warn
from plp.ground.grounder import Grounder
from plp.hints import Hint
from plp.inference.arguments import Compiler, check_count, checked_seed
from plp.inference.problem import Problem
from plp.inference.subject import Subject
from plp.limits import current_monitor
from plp.scenarios.cells import shown
from plp.scenarios.reader import Scenarios
from plp.tasks.learning.circuits import LEAST_SHARE
from plp.tasks.learning.examples import Examples, read_examples
from plp.tasks.learning.expectation import Counter, Likelihood
from plp.tasks.learning.fit import Estimate, Fit
from plp.tasks.learning.fitted import estimates, fitted_clauses, fitted_program, fitted_text
from plp.tasks.learning.parameters import Parameters, is_learnt, remembering_weigher
from plp.tasks.learning.standard_errors import standard_errors

_TRACE = 1e-30
_NEEDED = 1e-6
"""An outcome with a trace of probability is used this often only where nothing else will do."""
_ROUNDING, _VANISHED = 1e-14, 1e-16
_NUDGE = 0.5
"""The most that breaking a tie adds to the logarithm of a share, or takes from it."""


class _Point(NamedTuple):
    shares: Values
    log_likelihood: float
    objective: float
    counts: Values


def learn(
    subject: Subject,
    examples: Scenarios,
    *more_examples: Scenarios,
    columns: Sequence[str] | None = None,
    compiler: Compiler = "auto",
    iterations: int = 10_000,
    tolerance: float = 1e-10,
    pseudo_count: float = 0.0,
    restarts: int = 0,
    seed: int | None = 0,
    skip_impossible: bool = False,
) -> Fit[Subject]:
    """Fit the `t` labels to examples in any form that `batch` takes, from one source or more.

    Each of 1 + `restarts` runs ends once an iteration gains less log-likelihood than `tolerance`,
    and the best is kept. `pseudo_count` is added to the count of each outcome. An example that no
    probabilities explain is an error, unless `skip_impossible` leaves it out.
    """
    program, monitor = subject.program, current_monitor()
    rng = np.random.default_rng(checked_seed(seed))
    check_count("iterations", iterations)
    if not min(tolerance, pseudo_count, restarts) >= 0:
        raise ValueError("tolerance, pseudo_count and restarts cannot be negative")

    router, weigh = Router.named(compiler), remembering_weigher()
    read = read_examples(subject, [examples, *more_examples], columns, weigh)
    if not any(is_learnt(label) for clause in program.clauses for label in clause.labels):
        hint = "write `t(_)` for each probability to learn, as in `t(_)::burglary.`"
        raise TermTypeError("the program has nothing to learn", hint=hint)
    parameters = Parameters(
        list(chain.from_iterable(group.ground.choices for group in read.groups)),
        list(chain.from_iterable(group.labels for group in read.groups)),
    )
    likelihood, kept = Likelihood(read, parameters, router), np.ones(len(read.origins), bool)
    counter, uniform = likelihood.counter(kept), 1 / parameters.totals(parameters.masses * 0 + 1)
    if counter(uniform).log_likelihood == -np.inf:
        kept = likelihood.of_each(uniform) > -np.inf
        if not skip_impossible or not kept.any():
            raise _impossible(read, int(kept.argmin()), int((~kept).sum()), router)
        counter = likelihood.counter(kept)

    def grounder() -> Grounder:
        return subject.with_scenarios(read.subject.grounder(weigh=weigh), (), ())

    def climb(start: Values) -> tuple[_Point, list[float]]:
        points = _ascent(parameters, counter, likelihood.blocks, start, tolerance, pseudo_count)
        history = []
        for point in islice(points, iterations):
            history.append(point.objective)
            stage.done += 1
            stage.figures |= {"iterations": int(stage.done), "log-likelihood": point.log_likelihood}
        return point, history

    with monitor.stage("learn") as stage:
        starts = (
            _possible_start(parameters, counter, rng, afresh=run > 0) for run in range(restarts + 1)
        )
        best, history = climb(start := next(starts))
        if len(history) < iterations and _has_ties(start):
            other = climb(_nudged(start, parameters, best.counts, rng.spawn(1)[0]))
            # Otherwise the given starts have led to an optimum, and it is the one to report.
            if other[0].objective - best.objective > max(tolerance, 1e-12) ** 0.5:
                best, history = other
        best, history = max([(best, history), *map(climb, starts)], key=lambda x: x[0].objective)
    if len(history) == iterations:
        message = f"learning has not converged after {len(history):,} iterations"
        warn(message, hint=Hint("raise {iterations}"))
    fitted = fitted_clauses(program, parameters.labels(best.shares), grounder)
    used = parameters.totals(best.counts) > 0
    informed = {span for (span, _), first in parameters.firsts.items() if used[first]}
    if unused := [span for span in fitted if span not in informed]:
        others = f", or about {len(unused) - 1:,} more" * (len(unused) > 1)
        message = f"the examples say nothing about this clause{others}, which keeps its start"
        warn(message, unused[0])

    def estimate() -> list[Estimate]:
        prior = np.where(best.shares > 0, float(pseudo_count), 0.0)
        errors = standard_errors(parameters, counter, likelihood.blocks, best.shares, prior)
        return estimates(program, parameters, best.shares, errors)

    skipped = [read.origins[number] for number in np.flatnonzero(~kept).tolist()]
    model = subject.with_program(fitted_program(read.subject.program, fitted))
    text = fitted_text(program, fitted)
    return Fit(text, best.log_likelihood, len(history), history, skipped, model, estimate)


def _possible_start(
    parameters: Parameters, counter: Counter, rng: np.random.Generator, afresh: bool
) -> Values:
    """Return a start. A share of 0, as "no head" may have, stays unless examples need it."""
    shares = parameters.start(rng, afresh)
    np.maximum(shares, LEAST_SHARE, out=shares, where=shares > 0)
    if shares.all() or counter(shares).log_likelihood > -np.inf:
        return shares
    closed = np.flatnonzero(shares == 0)
    shares[closed] = _TRACE
    counts = counter(shares).counts
    shares[closed] = np.where(counts[closed] > _NEEDED, rng.uniform(0.2, 0.8, len(closed)), 0)
    return shares / parameters.totals(shares)


def _has_ties(shares: Values) -> bool:
    """Tell whether shares are equal. EM keeps such a symmetry, and so may end on a saddle."""
    inner = shares[(shares > 0) & (shares < 1)].round(12)
    return len(np.unique(inner)) < len(inner)


def _nudged(
    start: Values, parameters: Parameters, counts: Values, rng: np.random.Generator
) -> Values:
    """Return a random start near this one. What the examples do not bear on stays as it is."""
    nudges = rng.uniform(-_NUDGE, _NUDGE, len(start)) * (parameters.totals(counts) > 0)
    shares: Values = start * np.exp(nudges)
    return shares / parameters.totals(shares)


def _impossible(examples: Examples, number: int, count: int, router: Router) -> PlpError:
    from plp.theory.cnf.conflict import minimal_conflict

    problem = Problem(examples.group_of(number).ground, router)
    if count == len(examples.origins) and minimal_conflict(problem.theory, problem.monitor):
        return problem.impossible()
    seen, origin = shown(", ".join(examples.observations(number))), examples.origins[number]
    hint = Hint(
        f"it observes {seen or 'nothing'}; correct it, or give the model a cause for that",
        *["{skip_impossible} leaves such examples out"] * (count < len(examples.origins)),
    )
    message = f"example {origin.id} is impossible, whatever the learnt probabilities"
    others = f", and so {'are' if count > 2 else 'is'} {count - 1:,} more" * (count > 1)
    return InconsistentEvidenceError(message + others, origin.span, hint)


def _ascent(
    parameters: Parameters,
    counter: Counter,
    blocks: Indices,
    start: Values,
    tolerance: float,
    pseudo_count: float,
) -> Iterator[_Point]:
    """Yield the best point after each pass of EM, which leaps after each two steps (SQUAREM)."""
    prior = pseudo_count * (start > 0)

    def at(shares: Values) -> _Point:
        current_monitor().check()
        log_likelihood, counts = counter(shares)
        log_prior = float(prior[prior > 0] @ np.log(shares[prior > 0]))
        return _Point(shares, log_likelihood, log_likelihood + log_prior, counts)

    def maximised(point: _Point) -> Values:
        counts = point.counts + prior
        totals = parameters.totals(counts)
        shares: Values = np.divide(counts, totals, out=point.shares.copy(), where=totals > 0)
        # Left to shrink for ever, these would soon force every pass into logarithms.
        shares[(shares < _VANISHED) & (counts < _VANISHED) & (prior == 0) & (totals > 0)] = 0
        return shares

    origin, longest = at(start), 4.0
    while True:
        step = at(maximised(origin))
        yield max(step, origin, key=lambda point: point.objective)
        if step.objective - origin.objective <= max(tolerance, _ROUNDING * abs(step.objective)):
            return
        second = maximised(step)
        shares, length = _leap(origin.shares, step.shares, second, blocks, longest)
        origin = at(shares / parameters.totals(shares))
        if not origin.objective >= step.objective:
            yield step
            origin, longest = at(second), max(length / 4, 2.0)
        elif length == longest:
            longest *= 4
        yield max(origin, step, key=lambda point: point.objective)


def _leap(
    origin: Values, first: Values, second: Values, blocks: Indices, longest: float
) -> tuple[Values, float]:
    """Return where two steps are heading, and the longest leap in steps. No share falls to 0.

    Each independent block of parameters converges at a rate of its own, and leaps by that.
    """
    step, bend = first - origin, second - 2 * first + origin
    steps, bends = (np.bincount(blocks, x * x) for x in (step, bend))
    lengths = np.sqrt(steps / np.maximum(bends, _VANISHED**2)).clip(1.0, longest)[blocks]
    target = origin + 2 * lengths * step + lengths**2 * bend
    return np.where(second > 0, np.maximum(target, second / 10), 0), float(lengths.max(initial=1))
