"""The arithmetics that a circuit is evaluated in."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, TypeVar

import numpy as np

from plp.circuit.dense import contract, contract_termwise
from plp.circuit.wiring import ONE_NODE, Block, Dense, Indices, Values, Wiring

T = TypeVar("T")


class Semiring:
    """Sums and products of plain numbers; a subclass changes what these mean."""

    plus: ClassVar[np.ufunc] = np.add
    zero: ClassVar[float] = 0.0
    one: ClassVar[float] = 1.0
    is_linear: ClassVar[bool] = True
    """Whether values are plain numbers, which can be rescaled and multiplied as matrices."""

    def lift(self, weights: Values) -> Values:
        """Return probabilities and likelihoods as values of this semiring."""
        return weights

    def zeros(self, shape: tuple[int, ...]) -> Values:
        return np.full(shape, self.zero) if self.zero else np.zeros(shape)

    def add(self, one: Values, other: Values) -> Values:
        return self.sums(np.concatenate([one, other]), np.tile(np.arange(len(one)), 2), len(one))

    def times(self, left: Values, right: Values) -> Values:
        return left * right

    def invert(self, values: Values) -> Values:
        """Return the reciprocals, and anything finite for zero."""
        return 1 / np.where(values == 0, 1, values)

    def ratio(self, above: Values, below: Values | float) -> Values:
        """Return the quotient as a plain number."""
        return above / below

    def log(self, values: Values) -> Values:
        return np.log(values)

    def accumulate(self, totals: Values, rows: Indices, terms: Values) -> None:
        """Do `totals[rows] += terms`, where a row may repeat. `totals` is contiguous."""
        if totals.ndim > 1:  # `ufunc.at` is only fast in one dimension
            width = totals.shape[1]
            rows = rows if width == 1 else (rows[:, None] * np.intp(width) + np.arange(width))
            totals, rows, terms = totals.ravel(), rows.ravel(), terms.ravel()
        self.plus.at(totals, rows, terms)

    def sums(self, terms: Values, rows: Indices, size: int) -> Values:
        """Return for each of `size` rows the sum of the terms that `rows` gives to it."""
        totals = self.zeros((size, *terms.shape[1:]))
        self.accumulate(totals, rows, terms)
        return totals

    def add_products(self, totals: Values, rows: Indices, left: Values, right: Values) -> None:
        self.accumulate(totals, rows, self.times(left, right))

    def sums_of_products(self, size: int, rows: Indices, left: Values, right: Values) -> Values:
        totals = self.zeros((size, *max(left.shape[1:], right.shape[1:])))
        self.add_products(totals, rows, left, right)
        return totals

    def contract(self, wiring: Dense, left: Values, right: Values) -> Values:
        if self.is_linear:
            return contract(wiring, left, right)
        return contract_termwise(self.plus, self.times, wiring, left, right)

    def join(self, wiring: Wiring, operands: Sequence[Values]) -> Values:
        """Return the table that a wiring makes of these."""
        if isinstance(wiring, Block):
            return self.nodes(wiring, operands).take(wiring.outputs, 0)
        left, right = operands
        if isinstance(wiring, Dense):
            return self.contract(wiring, left, right)
        left, right = left.take(wiring.left, 0), right.take(wiring.right, 0)
        return self.sums_of_products(wiring.size, wiring.out, left, right)

    def nodes(self, block: Block, operands: Sequence[Values]) -> Values:
        """Return the value of every node of a block."""
        nodes = self.zeros((block.starts[-1], *max((x.shape[1:] for x in operands), default=())))
        nodes[ONE_NODE : (end := ONE_NODE + 1)] = self.lift(np.ones(1))
        for values in operands:
            nodes[end : (end := end + len(values))] = values
        for layer, start in zip(block.layers, block.starts, strict=False):
            left, right = nodes.take(layer.left, 0), nodes.take(layer.right, 0)
            self.add_products(nodes[start : start + layer.size], layer.out, left, right)
        return nodes

    def gradients(
        self,
        wiring: Wiring,
        operand: Callable[[int], Values],
        sizes: Sequence[int],
        above: Values,
        wanted: Sequence[bool],
    ) -> Iterable[Values | None]:
        """Return the gradients at the wanted operands. Only the values that they need are read."""
        if not isinstance(wiring, Block):
            return (
                self.join(wiring.toward_left(sizes[0]), (above, operand(1))) if wanted[0] else None,
                self.join(wiring.toward_right(sizes[1]), (operand(0), above))
                if wanted[1]
                else None,
            )
        nodes = self.nodes(wiring, list(map(operand, range(len(sizes)))))
        found = self.zeros((len(nodes), *above.shape[1:]))
        self.accumulate(found, wiring.outputs, above)
        for layer, start in zip(reversed(wiring.layers), wiring.starts[-2::-1], strict=True):
            above = found[start:].take(layer.out, 0)
            self.add_products(found, layer.left, above, nodes.take(layer.right, 0))
            self.add_products(found, layer.right, above, nodes.take(layer.left, 0))
        each = np.split(found[ONE_NODE + 1 : wiring.sources], np.cumsum(sizes)[:-1])
        return [values if needed else None for values, needed in zip(each, wanted, strict=True)]


class LogSemiring(Semiring):
    """Logarithms: slower, but nothing underflows."""

    plus = np.logaddexp
    zero = -np.inf
    one = 0.0
    is_linear = False

    def lift(self, weights: Values) -> Values:
        with np.errstate(divide="ignore"):
            return np.log(weights)

    def times(self, left: Values, right: Values) -> Values:
        return left + right

    def invert(self, values: Values) -> Values:
        return -np.where(values == self.zero, 0, values)

    def ratio(self, above: Values, below: Values | float) -> Values:
        return np.exp(above - below)

    def log(self, values: Values) -> Values:
        return values


REAL = Semiring()
LOG = LogSemiring()


def without_underflow(evaluate: Callable[[Semiring], T]) -> T:
    """Evaluate in plain numbers, and again in logarithms if those underflow or overflow."""
    try:
        with np.errstate(all="raise"):
            return evaluate(REAL)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            return evaluate(LOG)
