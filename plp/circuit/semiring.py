"""The arithmetics that a circuit is evaluated in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import ClassVar, TypeVar

import numpy as np

from plp.circuit.cores import free_cores, on_all_cores, slices
from plp.circuit.dense import contract, contract_termwise
from plp.circuit.tape import TERMS_IN_CACHE, Step, backward_tape, forward_tape
from plp.circuit.wiring import ONE_NODE, Block, Dense, Indices, Sparse, Values, Wiring

T = TypeVar("T")

_TERMS_WORTH_A_THREAD = 1 << 18
_FEWEST_TERMS_IN_GRID = 1 << 11
FEWEST_CASES_ON_TAPE = 4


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
        if isinstance(wiring, Dense):
            return self.contract(wiring, *operands)
        if isinstance(wiring, Block):
            return self.nodes(wiring, operands).take(wiring.outputs, 0)
        left, right = operands[0].take(wiring.left, 0), operands[1].take(wiring.right, 0)
        return self.sums_of_products(wiring.size, wiring.out, left, right)

    def nodes(self, block: Block, operands: Sequence[Values]) -> Values:
        """Return the value of every node of a block."""
        nodes = self.zeros((block.starts[-1], *max((x.shape[1:] for x in operands), default=())))
        nodes[ONE_NODE : (end := ONE_NODE + 1)] = self.lift(np.ones(1))
        for values in operands:
            nodes[end : (end := end + len(values))] = values
        for layer, start in zip(block.layers, block.starts, strict=False):
            self._fill(layer, nodes, nodes[start : start + layer.size])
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
        found = self._through(wiring, list(map(operand, range(len(sizes)))), above)
        return by_operand(found, sizes, wanted)

    def _through(self, block: Block, operands: Sequence[Values], above: Values) -> Values:
        return self.at_sources(block, self.nodes(block, operands), above)

    def at_sources(self, block: Block, nodes: Values, above: Values) -> Values:
        """Return the gradient at the rows of all operands of a block, whose nodes are known."""
        found = self.zeros((len(nodes), *above.shape[1:]))
        self.accumulate(found, block.outputs, above)
        for layer, start in zip(reversed(block.layers), block.starts[-2::-1], strict=True):
            self._pass_down(layer, nodes, found[start : start + layer.size], found)
        return found[ONE_NODE + 1 : block.sources].copy()

    def _fill(self, layer: Sparse, nodes: Values, rows: Values) -> None:
        self.add_products(rows, layer.out, nodes.take(layer.left, 0), nodes.take(layer.right, 0))

    def _pass_down(self, layer: Sparse, nodes: Values, above: Values, found: Values) -> None:
        above = above.take(layer.out, 0)
        self.add_products(found, layer.left, above, nodes.take(layer.right, 0))
        self.add_products(found, layer.right, above, nodes.take(layer.left, 0))


def by_operand(rows: Values, sizes: Sequence[int], wanted: Sequence[bool]) -> list[Values | None]:
    each = zip(pairwise(accumulate(sizes, initial=0)), wanted, strict=True)
    return [rows[start:end] if needed else None for (start, end), needed in each]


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


class Numbers(Semiring):
    """Each value is one number and a second axis is a batch, so work can be cut up at will."""

    multiply: ClassVar[np.ufunc] = np.multiply

    def join(self, wiring: Wiring, operands: Sequence[Values]) -> Values:
        if isinstance(wiring, Dense) or not operands:
            return super().join(wiring, operands)
        if operands[0].ndim > 1:
            batch = max(values.shape[1] for values in operands)
            if batch < FEWEST_CASES_ON_TAPE:
                return _case_by_case(lambda *case: self.join(wiring, case), operands)
            tape = forward_tape(wiring, list(map(len, operands)))
            return tape.run(self.plus, self.multiply, operands)
        if isinstance(wiring, Block) or wiring.pairs <= TERMS_IN_CACHE:
            return super().join(wiring, operands)

        def summed(products: slice) -> Values:
            totals = self.zeros((wiring.size,))
            self._add_listed(totals, wiring, products, *operands)
            return totals

        # Each core needs totals of its own, which must cost less than its products.
        cores = min(free_cores(), wiring.pairs // max(wiring.size, _TERMS_WORTH_A_THREAD))
        totals, *others = on_all_cores(summed, slices(wiring.pairs, wiring.pairs, max(cores, 1)))
        for other in others:
            self.plus(totals, other, out=totals)
        return totals

    def add_steps(self, totals: Values, steps: Sequence[Step], left: Values, right: Values) -> None:
        for step in steps:
            sums = step.sums(self.plus, self.multiply, left, right)
            totals[step.out] = self.plus(sums, totals.take(step.out, 0), out=sums)

    def _add_listed(
        self, totals: Values, wiring: Sparse, products: slice, left: Values, right: Values
    ) -> None:
        lefts, rights, outs = wiring.left[products], wiring.right[products], wiring.out[products]
        for run in slices(len(outs), TERMS_IN_CACHE):
            terms = left.take(lefts[run])
            self.multiply(terms, right.take(rights[run]), out=terms)
            self.plus.at(totals, outs[run], terms)

    def _through(self, block: Block, operands: Sequence[Values], above: Values) -> Values:
        if above.ndim == 1:
            return super()._through(block, operands, above)
        inputs = [*operands, above]
        if above.shape[1] < FEWEST_CASES_ON_TAPE:
            return _case_by_case(lambda *case: self._through(block, case[:-1], case[-1]), inputs)
        return backward_tape(block).run(self.plus, self.multiply, inputs)

    def _fill(self, layer: Sparse, nodes: Values, rows: Values) -> None:
        if nodes.ndim > 1 or layer.pairs < _FEWEST_TERMS_IN_GRID:
            super()._fill(layer, nodes, rows)
        elif not layer.grid:
            self._add_listed(rows, layer, slice(None), nodes, nodes)
        else:
            for run, left, right in _runs(*layer.grid):
                terms = nodes.take(right)
                self.multiply(terms, nodes.take(left), out=terms)
                self.plus.reduce(terms, out=rows[run])

    def _pass_down(self, layer: Sparse, nodes: Values, above: Values, found: Values) -> None:
        if layer.pairs < _FEWEST_TERMS_IN_GRID or not layer.grid:
            super()._pass_down(layer, nodes, above, found)
            return
        for run, left, right in _runs(*layer.grid):
            for read, other in ((left, right), (right, left)):
                terms = self.multiply(nodes.take(other), above[run])
                if read.shape[1] == 1:
                    terms = self.plus.reduce(terms, axis=1)
                self.plus.at(found, read.ravel(), terms.ravel())


def _runs(left: Indices, right: Indices) -> Iterator[tuple[slice, Indices, Indices]]:
    """Cut a grid into runs of rows, with indices as numpy reads them fastest."""
    for run in slices(right.shape[1], TERMS_IN_CACHE // len(right)):
        own = left if left.shape[1] == 1 else left[:, run]
        yield run, np.ascontiguousarray(own, np.intp), np.ascontiguousarray(right[:, run], np.intp)


def _case_by_case(evaluate: Callable[..., Values], inputs: Sequence[Values]) -> Values:
    found = [
        evaluate(*(np.ascontiguousarray(values[:, case % values.shape[1]]) for values in inputs))
        for case in range(max(values.shape[1] for values in inputs))
    ]
    return found[0][:, None] if len(found) == 1 else np.stack(found, axis=1)


class _Logarithms(Numbers, LogSemiring):
    multiply = np.add


REAL: Semiring = Numbers()
LOG: Semiring = _Logarithms()


def without_underflow(evaluate: Callable[[Semiring], T]) -> T:
    """Evaluate in plain numbers, and again in logarithms if those underflow or overflow."""
    try:
        with np.errstate(all="raise"):
            return evaluate(REAL)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            return evaluate(LOG)
