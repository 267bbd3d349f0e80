"""Both passes over a flat circuit on a CPU: compiled loops, with the batch in the vector lanes."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from plp.circuit.flat import Flat
from plp.circuit.wiring import ONE_NODE, ZERO_NODE
from plp.tensor.engine import LEAST_LOGARITHM, SMALLEST_TRUSTED, VECTOR_BYTES, scratch
from plp.tensor.simd import INNER, cached_njit, load, plus_product, product, quotient, save

_FEWEST_CASES_FOR_VECTORS = 3
_MOST_NODES_FOR_VECTORS = 1 << 22
"""A thread holds up to four vectors for each node."""
_PRODUCTS_WORTH_A_THREAD = 60_000
_inner: Any = njit(error_model="numpy", **INNER)


class Kernel:
    """An engine, as `plp.tensor.engine` describes it."""

    def __init__(self, flat: Flat, log_inputs: int = 0) -> None:
        self._flat, self._log_inputs = flat, log_inputs
        left, right, starts, _ = flat.layers
        self._gates = tuple(array.view(np.uint32) for array in (left, right, starts))
        self._outputs = np.stack((flat.numerators, flat.denominators), 1)

    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        given, _, outputs, gradient = batch = _arrays(inputs, seeds, len(self._outputs))
        lanes = VECTOR_BYTES // given.itemsize
        if len(given) < _FEWEST_CASES_FOR_VECTORS or self._flat.nodes > _MOST_NODES_FOR_VECTORS:
            lanes = 1
        smallest = SMALLEST_TRUSTED[inputs.dtype]
        circuit = self._flat.constants, self._gates, self._outputs, first_log, self._log_inputs

        def run(start: int, stop: int) -> None:
            for shape, least in (((lanes,), smallest), ((2, lanes), 0.0)):
                if start < stop:
                    stores = scratch((2, self._flat.nodes + 1, *shape), given.dtype)
                    start = _run(circuit, batch, tuple(stores), (0,) * lanes, start, stop, least)

        _share(run, len(given), lanes, len(self._flat.layers.left))
        return torch.from_numpy(outputs), None if seeds is None else torch.from_numpy(gradient)


class MixedKernel:
    """An engine with a circuit for each case, as `plp.tensor.mixed` describes it."""

    def __init__(self, flats: Sequence[Flat], log_inputs: bool) -> None:
        distinct = {flat: place for place, flat in enumerate(dict.fromkeys(flats))}
        parts = [(*x.layers[:3], x.numerators, x.denominators) for x in distinct]
        left, right, starts, *ends = map(np.concatenate, zip(*parts, strict=True))
        sizes = np.array(
            [
                (len(own[0]), len(own[2]), len(own[3]), flat.inputs)
                for flat, own in zip(distinct, parts, strict=True)
            ]
        )
        places = np.array([distinct[flat] for flat in flats])
        gates = tuple(array.view(np.uint32) for array in (left, right, starts))
        spans = (np.cumsum(sizes, 0) - sizes)[places], sizes[places]
        self._circuits = gates, np.stack(ends, 1), np.empty(0), spans, log_inputs
        self._products = len(left) // len(distinct)
        _, most_gates, self._outputs, most_inputs = sizes.max(0).tolist()
        self._nodes = 2 + most_inputs + most_gates

    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        given, _, outputs, gradient = batch = _arrays(inputs, seeds, self._outputs)
        outputs.fill(-np.inf)
        gradient.fill(0)

        def run(start: int, stop: int) -> None:
            wide = scratch((2, self._nodes, 2, 1), given.dtype)
            stores = wide.reshape(2, -1, 1), wide
            smallest = SMALLEST_TRUSTED[inputs.dtype]
            _run_each(self._circuits, first_log, batch, stores, start, stop, smallest)

        _share(run, len(given), 1, self._products)
        return torch.from_numpy(outputs), None if seeds is None else torch.from_numpy(gradient)


def _arrays(inputs: Tensor, seeds: Tensor | None, outputs: int) -> tuple[Any, Any, Any, Any]:
    """Return the inputs and the seeds, and room for the outputs and the gradient."""
    given = np.ascontiguousarray(inputs.numpy(force=True))
    weights = given[:0] if seeds is None else np.ascontiguousarray(seeds.numpy(force=True))
    room = np.empty((len(given), outputs), given.dtype), np.empty_like(given[: len(weights)])
    return given, weights, *room


def _share(run: Callable[[int, int], None], cases: int, lanes: int, products: int) -> None:
    """Run ranges of the cases on as many threads as are worth it."""
    blocks = -(-cases // lanes)
    worth = blocks * products // _PRODUCTS_WORTH_A_THREAD
    step = lanes * -(-blocks // max(1, min(torch.get_num_threads(), worth))) or 1
    others = [
        _pool(os.getpid()).submit(run, start, min(start + step, cases))
        for start in range(step, cases, step)
    ]
    run(0, min(step, cases))
    for other in others:
        other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return the threads of a process. A forked one needs its own, as it inherits none."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="plp")


@cached_njit(nogil=True, error_model="numpy", _nrt=False)
def _run_each(
    circuits: Any, first_log: int, batch: Any, stores: Any, start: int, stop: int, smallest: float
) -> None:
    """Run each case on its own stretch of the gates and ratios."""
    (left, right, starts), ratios, constants, (firsts, sizes), log_inputs = circuits
    inputs, seeds, outputs, gradient = batch
    plain, wide = stores
    for case in range(start, stop):
        first, size = firsts[case], sizes[case]
        products, columns = slice(first[0], first[0] + size[0]), size[3]
        gates = left[products], right[products], starts[first[1] : first[1] + size[1]]
        ends = ratios[first[2] : first[2] + size[2]]
        circuit = constants, gates, ends, first_log, columns * log_inputs
        own, nodes = (inputs[:, :columns], seeds, outputs, gradient[:, :columns]), 2 + columns
        nodes += size[1]
        one = (0,), case, case + 1
        if _run(circuit, own, (plain[0, :nodes], plain[1, :nodes]), *one, smallest) == case:
            _run(circuit, own, (wide[0, :nodes], wide[1, :nodes]), *one, 0.0)


@cached_njit(nogil=True, error_model="numpy", _nrt=False)
def _run(
    circuit: Any, batch: Any, stores: Any, width: Any, start: int, stop: int, smallest: float
) -> int:
    """Go through the cases block by block. Return the first that may have underflowed, or `stop`.

    The last node of each store is spare.
    """
    constants, gates, ratios, first_log, log_inputs = circuit
    inputs, seeds, outputs, gradient = batch
    values, gradients = stores
    first_constant = 2 + inputs.shape[1]
    for node in range(2):
        _fill(values, node, node, width)
    for node in range(len(constants)):
        _fill(values, first_constant + node, constants[node], width)
    for case in range(start, stop, len(width)):
        cases = min(len(width), stop - case)
        for column in range(log_inputs):
            _gather_powers(values, inputs, case, cases, column, width)
        for column in range(log_inputs, inputs.shape[1]):
            _gather(values, 2 + column, inputs, case, cases, column, width)
        _forward(gates, values, width)
        if _may_have_underflowed(ratios, values, smallest):
            return case
        _read_outputs(ratios, first_log, values, outputs, case, cases, width)
        if len(seeds):
            _seed(ratios, first_log, stores, seeds, case, cases, width)
            _backward(gates, values, gradients, width)
            for node in range(2, 2 + log_inputs):
                factors = load(gradients, node, width), load(values, node, width)
                save(gradients, node, product(*factors))
            _read_gradient(gradients, gradient, case, cases)
    return stop


@_inner
def _forward(gates: Any, values: Any, width: Any) -> None:
    left, right, starts = gates
    first = len(values) - len(starts)
    for gate in range(len(starts) - 1):
        at = starts[gate]
        total = product(load(values, left[at], width), load(values, right[at], width))
        for at in range(np.uint32(starts[gate] + 1), starts[gate + 1]):
            one, other = load(values, left[at], width), load(values, right[at], width)
            total = plus_product(total, one, other)
        save(values, first + gate, total)


@_inner
def _backward(gates: Any, values: Any, gradients: Any, width: Any) -> None:
    left, right, starts = gates
    first = len(values) - len(starts)
    for gate in range(len(starts) - 2, -1, -1):
        derivative = load(gradients, first + gate, width)
        for at in range(starts[gate], starts[gate + 1]):
            one, other = left[at], right[at]
            _add_product(gradients, one, derivative, load(values, other, width), width)
            _add_product(gradients, other, derivative, load(values, one, width), width)


@_inner
def _add_product(store: Any, node: int, a: Any, b: Any, width: Any) -> None:
    save(store, node, plus_product(load(store, node, width), a, b))


@_inner
def _may_have_underflowed(ratios: Any, values: Any, smallest: float) -> bool:
    if values.ndim == 2:
        for output in range(len(ratios)):
            node = ratios[output, 0]
            for lane in range(values.shape[1]):
                if values[node, lane] < smallest and node != ZERO_NODE:
                    return True
    return False


@_inner
def _read_outputs(
    ratios: Any, first_log: int, values: Any, outputs: Any, case: int, cases: int, width: Any
) -> None:
    spare = len(values) - 1
    for output in range(len(ratios)):
        numerator, denominator = ratios[output, 0], ratios[output, 1]
        above, below = load(values, numerator, width), load(values, denominator, width)
        save(values, spare, quotient(above, below))
        for lane in range(cases):
            if output < first_log:
                outputs[case + lane, output] = min(_plain(values, spare, lane), 1.0)
            else:
                outputs[case + lane, output] = min(_logarithm(values, spare, lane), 0.0)


@_inner
def _seed(
    ratios: Any, first_log: int, stores: Any, seeds: Any, case: int, cases: int, width: Any
) -> None:
    values, gradients = stores
    spare = len(values) - 1
    zero, one = load(values, ZERO_NODE, width), load(values, ONE_NODE, width)
    _fill(values, spare, -1.0, width)
    minus_one = load(values, spare, width)
    for node in range(spare):
        save(gradients, node, zero)
    for output in range(len(ratios)):
        numerator, denominator = ratios[output, 0], ratios[output, 1]
        above, below = load(values, numerator, width), load(values, denominator, width)
        _gather(values, spare, seeds, case, cases, output, width)
        derivative = quotient(load(values, spare, width), below if output < first_log else above)
        _add_product(gradients, numerator, derivative, one, width)
        falling = product(minus_one, quotient(above, below))
        _add_product(gradients, denominator, derivative, falling, width)


@_inner
def _read_gradient(gradients: Any, gradient: Any, case: int, cases: int) -> None:
    largest = np.finfo(gradient.dtype).max
    for lane in range(cases):
        for column in range(gradient.shape[1]):
            derivative = _plain(gradients, 2 + column, lane)
            gradient[case + lane, column] = min(max(derivative, -largest), largest)


@_inner
def _fill(store: Any, node: int, value: float, width: Any) -> None:
    for lane in range(len(width)):
        if store.ndim == 2:
            store[node, lane] = value
        else:  # a constant may be too small for the store's type
            store[node, 0, lane], store[node, 1, lane] = math.frexp(value)
    save(store, node, load(store, node, width))


@_inner
def _gather(
    store: Any, node: int, array: Any, case: int, cases: int, column: int, width: Any
) -> None:
    """Copy a column of cases into a node. Lanes beyond the last case repeat it."""
    for lane in range(len(width)):
        value = array[case + min(lane, cases - 1), column]
        if store.ndim == 2:
            store[node, lane] = value
        else:
            store[node, 0, lane], store[node, 1, lane] = value, 0
    if store.ndim == 3:
        save(store, node, load(store, node, width))


@_inner
def _gather_powers(store: Any, logs: Any, case: int, cases: int, column: int, width: Any) -> None:
    """Set an input from a column of its logarithms."""
    node = 2 + column
    for lane in range(len(width)):
        log = logs[case + min(lane, cases - 1), column]
        if store.ndim == 2:
            store[node, lane] = np.exp(log)
        else:
            bits = max(np.float64(log), LEAST_LOGARITHM) / math.log(2)
            store[node, 0, lane] = np.exp2(bits - np.floor(bits)) * (log > LEAST_LOGARITHM)
            store[node, 1, lane] = np.floor(bits)
    if store.ndim == 3:
        save(store, node, load(store, node, width))


@_inner
def _plain(store: Any, node: int, lane: int) -> Any:
    if store.ndim == 2:
        return store[node, lane]
    exponent = int(min(max(store[node, 1, lane], -4096), 4096))
    return math.ldexp(np.float64(store[node, 0, lane]), exponent)


@_inner
def _logarithm(store: Any, node: int, lane: int) -> Any:
    if store.ndim == 2:
        return np.log(store[node, lane])
    return np.log(np.float64(store[node, 0, lane])) + store[node, 1, lane] * math.log(2)
