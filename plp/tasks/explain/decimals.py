"""Derivatives in long decimals, for those that are differences of nearly equal doubles."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from typing import Any

import numpy as np

from plp.circuit.circuit import ONE, ZERO, Circuit, Table
from plp.circuit.fold import Store
from plp.circuit.marginals import Evaluator, by_outcome
from plp.circuit.semiring import Semiring
from plp.circuit.wiring import Dense, Values
from plp.ir.program import Atom, Choice, Literal
from plp.limits import Monitor


class _Decimals(Semiring):
    zero, one, is_linear = 0, 1, False

    def lift(self, weights: Values) -> Values:
        return weights.astype(int).astype(object)

    def zeros(self, shape: tuple[int, ...]) -> Values:
        return np.zeros(shape, object)

    def invert(self, values: Values) -> Values:
        return np.ones_like(values)

    def ratio(self, above: Values, below: Values | float) -> Values:
        return above

    def contract(self, wiring: Dense, left: Values, right: Values) -> Values:
        return self.join(wiring.sparse, (left, right))


def precise_derivatives(
    circuit: Circuit,
    root: Table,
    goal: Literal,
    choices: Sequence[Choice],
    digits: int,
    monitor: Monitor,
) -> dict[Atom, float]:
    """Differentiate the goal's share of a root by each outcome, at the expense of its "no head"."""
    below, semiring = circuit.below([root]), _Decimals()
    joins = {table: join for table, join in circuit.joins.items() if table in below}
    leaves = {
        x: circuit.leaves.get(x, (ONE,) * n) for x, n in enumerate(circuit.sizes) if x not in joins
    }
    own = replace(circuit, leaves=leaves, joins=joins, roots=[root], side_roots=())
    evaluator, outcomes = Evaluator(own, [goal]), own.outcomes.tolist()
    with localcontext(Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)):
        weights: Any = np.array(list(map(_weights(choices).__getitem__, outcomes)))
        fold = evaluator.fold(semiring, weights, {}, monitor)
        _, (true,), (total,) = evaluator.sums(fold, Store(fold.schedule, semiring, ()))
        # By the quotient rule, the derivative is that of the worlds weighed by this.
        tilt = {own.view(goal).table: (own.truth(goal).astype(object) - true / total) / total}
        fold = evaluator.fold(semiring, weights, tilt, monitor)
        evaluator.sums(fold, gradients := Store(fold.schedule, semiring, ()), everywhere=True)
        found = dict(zip(outcomes, by_outcome(fold, gradients, tilt), strict=True))
        return {
            outcome: float(found.get(outcome, 0) - found.get(choice.outcomes[-1], 0))
            for choice in choices
            for outcome in choice.outcomes
        }


def _weights(choices: Sequence[Choice]) -> dict[Atom, Decimal]:
    """Return the labels as they are written, with each choice's sum exactly one."""
    weights = {ZERO: Decimal(0), ONE: Decimal(1)}
    for choice in choices:
        *labels, none = (Decimal(repr(float(p))) for p in choice.probabilities)
        own = [*labels, none and max(1 - sum(labels, Decimal()), Decimal())]
        total = sum(own)
        weights.update(zip(choice.outcomes, (weight / total for weight in own), strict=True))
    return weights
