"""Derivatives in long decimals, for those that are differences of nearly equal doubles."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.circuit import ONE, ZERO, Circuit, Table
from plp.circuit.wiring import Sparse
from plp.ir.program import Atom, Choice, Literal
from plp.limits import Monitor

_Decimals: TypeAlias = NDArray[np.object_]


def precise_derivatives(
    circuit: Circuit,
    root: Table,
    goal: Literal,
    choices: Sequence[Choice],
    digits: int,
    monitor: Monitor,
) -> dict[Atom, float]:
    """Of the goal's share of the root, by each outcome at the expense of its "no head"."""
    with localcontext(Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)):
        weights, tables = _weights(choices), circuit.below([root])
        leaves = {table: circuit.leaves[table] for table in tables.intersection(circuit.leaves)}
        values = {table: np.array([weights[x] for x in leaf]) for table, leaf in leaves.items()}
        viewed, truth = circuit.views[goal].table, circuit.truth(goal).astype(object)
        plain, path = values[viewed], circuit.above([viewed]) & tables
        total = _forward(circuit, tables, values, monitor)[root].sum()
        share = (
            _forward(circuit, path, values | {viewed: plain * truth}, monitor)[root].sum() / total
        )
        # By the quotient rule, the derivative is that of the worlds weighed by this.
        tilt = (truth - share) / total
        values = _forward(circuit, path, values | {viewed: plain * tilt}, monitor)
        slopes = {root: np.ones(circuit.sizes[root], object)}
        for table in filter(tables.__contains__, reversed(list(circuit.joins))):
            monitor.check()
            left, right, wiring = circuit.joins[table]
            above, sparse = slopes.pop(table), wiring.sparse
            slopes[left] = _join(sparse.toward_left(circuit.sizes[left]), above, values[right])
            slopes[right] = _join(sparse.toward_right(circuit.sizes[right]), values[left], above)
        slopes[viewed] = slopes[viewed] * tilt
        found = defaultdict[Atom, Decimal](Decimal)
        for table, leaf in leaves.items():
            for outcome, slope in zip(leaf, slopes[table], strict=True):
                found[outcome] += slope
        return {x: float(found[x] - found[c.outcomes[-1]]) for c in choices for x in c.outcomes}


def _weights(choices: Sequence[Choice]) -> dict[Atom, Decimal]:
    """The labels as they are written, with each choice's sum exactly one."""
    weights = {ZERO: Decimal(0), ONE: Decimal(1)}
    for choice in choices:
        *labels, none = (Decimal(repr(float(p))) for p in choice.probabilities)
        own = [*labels, none and max(1 - sum(labels, Decimal()), Decimal())]
        total = sum(own)
        weights.update(zip(choice.outcomes, (weight / total for weight in own), strict=True))
    return weights


def _forward(
    circuit: Circuit, tables: Collection[Table], values: dict[Table, _Decimals], monitor: Monitor
) -> dict[Table, _Decimals]:
    for table, (left, right, wiring) in circuit.joins.items():
        if table in tables:
            monitor.check()
            values[table] = _join(wiring.sparse, values[left], values[right])
    return values


def _join(wiring: Sparse, left: _Decimals, right: _Decimals) -> _Decimals:
    totals = np.zeros(wiring.size, object)
    np.add.at(totals, wiring.out, left[wiring.left] * right[wiring.right])
    return totals
