"""Both passes over a flat circuit in torch operations, a few for each layer, on any device.

The derivative at a node is itself a sum of products, so the backward pass is more layers of the
same kind. On a GPU no sum is scattered, so none needs atomic additions.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import embedding_bag

from plp.circuit.flat import Flat
from plp.circuit.gates import Layers
from plp.circuit.wiring import ZERO_NODE
from plp.tensor.engine import EXPONENT_OF_ZERO, LEAST_LOGARITHM, SMALLEST_TRUSTED, scratch

_VALUES_AT_ONCE = {"cpu": 1 << 23}
_VALUES_AT_ONCE_ELSEWHERE = 1 << 28


class _Layer(NamedTuple):
    """Sets the nodes of `target` to sums of products."""

    target: slice
    left: Tensor
    right: Tensor
    products: Tensor
    """This is the range of the products' numbers, which `embedding_bag` needs."""
    starts: Tensor
    owners: Tensor
    """The node that each product adds to."""

    def add_up(self, terms: Tensor) -> Tensor:
        return embedding_bag(self.products, terms, self.starts, mode="sum")


class _Plain:
    """A row of numbers for each node."""

    def __init__(self, plan: "_Plan", like: Tensor) -> None:
        sizes = [plan.size, plan.widest, plan.widest]
        memory = _empty((sum(sizes), len(like)), like)
        self._rows, self._left, self._right = torch.split(memory, sizes)

    def get(self, nodes: Tensor | slice) -> tuple[Tensor, Tensor]:
        rows = self._rows[nodes]
        return rows, torch.zeros_like(rows)

    def put(self, nodes: slice, mantissas: Tensor, exponents: Tensor | None = None) -> None:
        """Set these nodes. The exponents come from `get`, and so are all zero."""
        self._rows[nodes] = mantissas

    def put_logs(self, nodes: slice, logs: Tensor) -> None:
        self._rows[nodes] = logs.exp()

    def run(self, layer: _Layer) -> None:
        count = len(layer.left)
        terms = torch.index_select(self._rows, 0, layer.left, out=self._left[:count])
        terms *= torch.index_select(self._rows, 0, layer.right, out=self._right[:count])
        self._rows[layer.target] = layer.add_up(terms)


class _Single(_Plain):
    """For one case on a CPU, which adds into a vector three times as fast as into a matrix."""

    def __init__(self, plan: "_Plan", like: Tensor) -> None:
        self._vector = like.new_zeros(plan.size)
        self._rows = self._vector[:, None]

    def run(self, layer: _Layer) -> None:
        vector = self._vector
        terms = vector.index_select(0, layer.left).mul_(vector.index_select(0, layer.right))
        vector.index_add_(0, layer.owners, terms)


class _Wide:
    """Numbers that never underflow: mantissas, and the powers of two that go with them."""

    def __init__(self, plan: "_Plan", like: Tensor) -> None:
        self._mantissas, self._exponents = _empty((2, plan.size, len(like)), like)

    def get(self, nodes: Tensor | slice) -> tuple[Tensor, Tensor]:
        return self._mantissas[nodes], self._exponents[nodes]

    def put(self, nodes: slice, mantissas: Tensor, exponents: Tensor | None = None) -> None:
        mantissas, excess = torch.frexp(mantissas)
        exponents = excess.to(mantissas.dtype) + (0 if exponents is None else exponents)
        self._mantissas[nodes] = mantissas
        self._exponents[nodes] = exponents.masked_fill_(mantissas == 0, EXPONENT_OF_ZERO)

    def put_logs(self, nodes: slice, logs: Tensor) -> None:
        bits = logs.clamp(min=LEAST_LOGARITHM) / math.log(2)
        self.put(nodes, (bits - bits.floor()).exp2() * (logs > LEAST_LOGARITHM), bits.floor())

    def run(self, layer: _Layer) -> None:
        (terms, exponents), right = self.get(layer.left), self.get(layer.right)
        terms *= right[0]
        exponents += right[1]
        top = self._exponents[layer.target].fill_(EXPONENT_OF_ZERO)
        self._exponents.scatter_reduce_(
            0, layer.owners[:, None].expand_as(terms), exponents, "amax"
        )
        terms *= exponents.sub_(self._exponents[layer.owners]).exp2_()
        self.put(layer.target, layer.add_up(terms), top)


class _Plan:
    """A flat circuit on one device. After its nodes come the seeds, and then the derivatives."""

    def __init__(self, flat: Flat, device: torch.device) -> None:
        self.ends = torch.tensor(np.append(flat.numerators, flat.denominators), device=device)
        self.may_underflow = self.ends[: len(flat.numerators), None] != ZERO_NODE
        self.constants = np.frexp(np.append([0, 1], flat.constants))
        self.forward = list(_on_device(flat.layers, flat.first_gate, device))
        self.seeds = slice(flat.nodes, flat.nodes + len(self.ends))
        reverse = _reversed(flat)
        self.backward = list(_on_device(reverse, self.seeds.stop, device))
        self.size = self.seeds.stop + len(reverse.starts) - 1
        self.widest = max((len(x.left) for x in self.forward + self.backward), default=0)


class Folded:
    """An engine, as `plp.tensor.engine` describes it."""

    def __init__(self, flat: Flat, log_inputs: int = 0) -> None:
        self.flat, self.log_inputs = flat, log_inputs
        self._plans: dict[torch.device, _Plan] = {}

    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        if inputs.device not in self._plans:
            self._plans[inputs.device] = _Plan(self.flat, inputs.device)
        plan = self._plans[inputs.device]
        step = max(
            16, _VALUES_AT_ONCE.get(inputs.device.type, _VALUES_AT_ONCE_ELSEWHERE) // plan.size
        )
        outputs = inputs.new_empty(len(inputs), len(self.flat.numerators))
        gradient = None if seeds is None else torch.empty_like(inputs)
        with torch.inference_mode():
            for start in range(0, len(inputs), step):
                cases = slice(start, start + step)
                store = self._forward(plan, inputs[cases].detach())
                outputs[cases] = _outputs(*store.get(plan.ends), first_log).T
                if seeds is not None and gradient is not None:
                    gradient[cases] = self._backward(plan, store, first_log, seeds[cases].T).T
        return outputs, gradient

    def _forward(self, plan: _Plan, inputs: Tensor) -> _Plain | _Wide:
        plain = _Single if len(inputs) == 1 and inputs.is_cpu else _Plain
        store: _Plain | _Wide = plain(plan, inputs)
        self._fill(store, plan, inputs, inputs.new_tensor(np.ldexp(*plan.constants)))
        small = store.get(plan.ends)[0].chunk(2)[0] < SMALLEST_TRUSTED[inputs.dtype]
        if not inputs.is_meta and (small & plan.may_underflow).any():
            store = _Wide(plan, inputs)
            self._fill(store, plan, inputs, *map(inputs.new_tensor, plan.constants))
        return store

    def _fill(self, store: _Plain | _Wide, plan: _Plan, inputs: Tensor, *given: Tensor) -> None:
        after_inputs = 2 + self.flat.inputs
        store.put(slice(0, 2), *(part[:2, None] for part in given))
        store.put(slice(2, after_inputs), inputs.T)
        if logs := self.log_inputs:
            store.put_logs(slice(2, 2 + logs), inputs.T[:logs])
        store.put(slice(after_inputs, self.flat.first_gate), *(part[2:, None] for part in given))
        for layer in plan.forward:
            store.run(layer)

    def _backward(
        self, plan: _Plan, store: _Plain | _Wide, first_log: int, seeds: Tensor
    ) -> Tensor:
        (above, below), (up, down) = (part.chunk(2) for part in store.get(plan.ends))
        divisor, shift = (
            torch.cat((of_plain[:first_log], of_logs[first_log:]))
            for of_plain, of_logs in ((below, above), (down, up))
        )
        gradients = _over(seeds, divisor)
        mantissas = torch.cat((gradients, -gradients * _over(above, below)))
        store.put(plan.seeds, mantissas, torch.cat((-shift, up - down - shift)))
        for layer in plan.backward:
            store.run(layer)
        mantissas, exponents = store.get(slice(plan.size - self.flat.inputs, plan.size))
        if logs := self.log_inputs:
            values, powers = store.get(slice(2, 2 + logs))
            mantissas[:logs] *= values
            exponents[:logs] += powers
        return _to_plain(mantissas, exponents).nan_to_num()


def _empty(shape: tuple[int, ...], like: Tensor) -> Tensor:
    if like.is_cpu:
        return torch.from_numpy(scratch(shape, like.numpy().dtype))
    return like.new_empty(shape)


def _over(above: Tensor, below: Tensor) -> Tensor:
    return torch.where(below == 0, 0, above / below)


def _to_plain(mantissas: Tensor, exponents: Tensor) -> Tensor:
    return torch.where(mantissas == 0, 0, mantissas * exponents.exp2())


def _outputs(mantissas: Tensor, exponents: Tensor, first_log: int) -> Tensor:
    ratios, powers = _over(*mantissas.chunk(2)), torch.sub(*exponents.chunk(2))
    plain = _to_plain(ratios[:first_log], powers[:first_log]).clamp(max=1)
    logs = (ratios[first_log:].log() + powers[first_log:] * math.log(2)).clamp(max=0)
    return torch.cat((plain, logs))


def _reversed(flat: Flat) -> Layers:
    """Make a gate for the derivative at each gate, the last one first, then at each input."""
    left, right, starts, bounds = flat.layers
    gates, ends = len(starts) - 1, np.append(flat.numerators, flat.denominators)
    place = np.full(flat.nodes, -1)
    place[flat.first_gate :] = np.arange(gates)[::-1]
    place[2 : 2 + flat.inputs] = gates + np.arange(flat.inputs)
    gradients = flat.nodes + len(ends) + place[flat.first_gate :].repeat(np.diff(starts))
    out = place[np.concatenate((left, right, ends))]
    ones = np.concatenate((gradients, gradients, flat.nodes + np.arange(len(ends))))
    others = np.concatenate((right, left, np.ones_like(ends)))
    order = np.argsort(out, kind="stable")[np.count_nonzero(out < 0) :]
    starts = np.searchsorted(out[order], np.arange(gates + flat.inputs + 1)).astype(np.int32)
    bounds = np.append(gates - bounds[::-1], gates + flat.inputs)
    return Layers(ones[order].astype(np.int32), others[order], starts, bounds)


def _on_device(layers: Layers, first: int, device: torch.device) -> Iterator[_Layer]:
    def moved(array: ArrayLike) -> Tensor:
        return torch.tensor(array, dtype=torch.int64, device=device)

    for low, high in pairwise(np.unique(layers.bounds).tolist()):
        products = slice(layers.starts[low], layers.starts[high])
        starts = layers.starts[low : high + 1] - products.start
        owners = np.arange(first + low, first + high).repeat(np.diff(starts))
        left, right = moved(layers.left[products]), moved(layers.right[products])
        sums = moved(np.arange(len(owners))), moved(starts[:-1]), moved(owners)
        yield _Layer(slice(first + low, first + high), left, right, *sums)
