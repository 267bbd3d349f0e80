"""The best strategy from a circuit in which the decisions need not come last.

Each table holds its values under every strategy of the decisions below it that may yet be part of
the best one. Of strategies with equal values only the cheapest can be. And the expected utility is
linear in a table's values, so where these lie on a line only the upper envelope can.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import fsum
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import Circuit, Table
from plp.circuit.fold import Fold
from plp.circuit.schedule import schedule
from plp.circuit.semiring import REAL
from plp.circuit.wiring import Indices, Values, Wiring
from plp.compile.offers import Needs
from plp.inference.problem import Problem
from plp.ir.program import Literal
from plp.limits import Monitor, TooWideError

_MOST_PRODUCTS = 4e6
"""One join may have so many products, under all pairs of strategies together."""
_BITS = 44
"""Values that agree in so many bits differ by rounding alone."""
_FLAT = 1e-12
_TINY = 1e-140
"""A product of two smaller weights might underflow."""


class _Strategies(NamedTuple):
    values: Values
    """Each strategy and row has a weight, and that weight times the expected utility of chance."""
    paid: Values
    """Each strategy has an amount that it brings for certain, and a cost of its acts in a tie."""
    acts: Sequence[int]
    """Each number holds the acts of a strategy as bits."""


def best_of_envelopes(
    problem: Problem,
    utilities: Sequence[tuple[Literal, float]],
    ties: Mapping[Literal, float],
    determined: Sequence[Literal],
    is_linear: bool,
) -> tuple[list[bool], float]:
    """Return which acts, the keys of `ties`, are best, and the expected utility.

    It is linear unless the strategy changes the probability of the evidence, other than to zero.
    """
    settled = set(determined)
    joint = dict.fromkeys([*ties, *(x for x, _ in utilities)])
    route = problem.route(Needs(joint=joint, structured=True))
    if route.rows() > _MOST_PRODUCTS:
        raise TooWideError("too wide to compile exactly")
    _, circuit, _ = problem.compile(route)
    viewing: defaultdict[Table, list[tuple[Literal, float, int]]] = defaultdict(list)
    for literal, amount in utilities:
        viewing[circuit.view(literal).table].append((literal, amount, -1))
    for place, (act, cost) in enumerate(ties.items()):
        viewing[circuit.view(act).table].append((act, cost, place))
    weights = np.zeros(circuit.outcomes[-1] + 1)
    weights[circuit.outcomes] = circuit.weights(problem.ground.choices)
    with problem.monitor.stage("search"):
        fold = _Envelopes(circuit, is_linear, problem.monitor)
        for leaf, outcomes in circuit.leaves.items():
            fold.values[leaf] = _leaf(circuit, weights.take(outcomes), viewing[leaf], settled)
        fold.forward(keep=circuit.roots)
        chosen, amounts = 0, []
        for root in map(fold.values.__getitem__, circuit.roots):
            weight, gain = root.values.sum(axis=1).T
            if not len(possible := np.flatnonzero(weight)):
                raise problem.impossible()
            expected = gain[possible] / weight[possible] + root.paid[possible, 0]
            best = (expected - root.paid[possible, 1]).argmax()
            chosen |= root.acts[possible[best]]
            amounts.append(expected[best])
    return [bool(chosen >> place & 1) for place in range(len(ties))], fsum(amounts)


def _leaf(
    circuit: Circuit,
    weights: Values,
    viewing: Sequence[tuple[Literal, float, int]],
    settled: set[Literal],
) -> _Strategies:
    """Make a strategy of the rows that agree on all that the decisions settle."""
    gains, keys = np.zeros(len(weights)), [(0, 0.0, 0.0)] * len(weights)
    for literal, amount, place in viewing:
        for row in circuit.view(literal).rows:
            acts, paid, tie = keys[row]
            if place >= 0:
                keys[row] = acts | 1 << place, paid, tie + amount
            elif abs(literal) in settled:
                keys[row] = acts, paid + amount, tie
            else:
                gains[row] += amount
    distinct = list(dict.fromkeys(keys))
    own = np.array([[key == other for other in keys] for key in distinct]) * weights
    paid_by_each = np.array([key[1:] for key in distinct])
    return _Strategies(np.stack([own, own * gains], axis=2), paid_by_each, [x[0] for x in distinct])


class _Envelopes(Fold[_Strategies]):
    def __init__(self, circuit: Circuit, is_linear: bool, monitor: Monitor) -> None:
        super().__init__(schedule(circuit, 0), REAL, {}, monitor)
        self._is_linear = is_linear

    def join(self, table: Table, wiring: Wiring, operands: Sequence[_Strategies]) -> _Strategies:
        left, right = operands
        pairs = len(left.acts) * len(right.acts)
        if pairs * max(wiring.pairs, wiring.size) > _MOST_PRODUCTS:
            raise TooWideError("too wide to compile exactly")
        sparse = wiring.sparse
        one, other = left.values[:, None, sparse.left], right.values[None, :, sparse.right]
        products = one * other[..., :1]
        products[..., 1] += one[..., 0] * other[..., 1]
        values = np.zeros((pairs, sparse.size, 2))
        np.add.at(
            values.swapaxes(0, 1),
            sparse.out,
            products.reshape(pairs, sparse.pairs, 2).swapaxes(0, 1),
        )
        values = np.ldexp(values, -np.frexp(values[..., 0].max(initial=0))[1])
        if values[..., 0].min(initial=1, where=values[..., 0] > 0) < _TINY:
            raise TooWideError("too wide to compile exactly")
        paid = (left.paid[:, None] + right.paid).reshape(pairs, 2)
        kept = _promising(
            values.reshape(pairs, 2 * sparse.size), paid[:, 0] - paid[:, 1], self._is_linear
        )
        parents = (divmod(x, len(right.acts)) for x in kept.tolist())
        return _Strategies(
            values[kept], paid[kept], [left.acts[i] | right.acts[j] for i, j in parents]
        )


def _promising(points: Values, heights: Values, is_linear: bool) -> Indices:
    """Return the strategies to keep. Only those that allow the same rows are compared."""
    order = np.argsort(-heights, kind="stable")
    order = order[points[order].any(axis=1)]
    if len(order) < 2:
        return order
    mantissas, exponents = np.frexp(points[order])
    rounded = np.ldexp(np.round(mantissas * 2.0**_BITS), exponents)
    order = order[np.unique(rounded, axis=0, return_index=True)[1]]
    if not is_linear or len(order) < 3:
        return order
    kinds = np.unique(points[order, ::2] > 0, axis=0, return_inverse=True)[1].ravel()
    groups = np.split(order[kinds.argsort()], np.bincount(kinds).cumsum()[:-1])
    return np.concatenate([x[_envelope(points[x], heights[x])] for x in groups])


def _envelope(points: Values, heights: Values) -> Indices:
    """Return the corners of the upper convex hull if the points lie on a line, or else all."""
    sizes = np.abs(points).max(axis=0)
    offsets = (points - points[0])[:, sizes > 0] / sizes[sizes > 0]
    farthest, axis = np.unravel_index(np.abs(offsets).argmax(), offsets.shape)
    if len(points) < 3:
        return np.arange(len(points))
    along = offsets[:, axis] / offsets[farthest, axis]
    if np.abs(offsets - np.outer(along, offsets[farthest])).max() > _FLAT:
        return np.arange(len(points))
    xs, ys, hull = along.tolist(), heights.tolist(), list[int]()
    for c in np.lexsort((heights, along)).tolist():
        while len(hull) > 1:
            a, b = hull[-2:]
            if (ys[b] - ys[a]) * (xs[c] - xs[a]) > (ys[c] - ys[a]) * (xs[b] - xs[a]):
                break
            hull.pop()
        hull.append(c)
    return np.array(hull)
