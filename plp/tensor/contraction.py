"""The sum, over all labels, of a constraint times a compiled cirkit circuit or its square.

cirkit multiplies layers of the same type and arity only. This takes any smooth and decomposable
circuit: each of its layers is summed against the largest nodes of the vtree that lie in its scope.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from cirkit.backend.torch.layers import (
    TorchHadamardLayer,
    TorchInputLayer,
    TorchKroneckerLayer,
    TorchSumLayer,
)
from torch import Tensor

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.layered import forward
from plp.algebra.properties import PropertyError
from plp.algebra.scaled import SCALED
from plp.circuit.wiring import Indices, Values
from plp.errors import InvalidProbabilityError
from plp.tensor.constraint import check_size, safe_log

_Factors: TypeAlias = tuple[Any, ...]
"""It holds one layer or, for a square, two with one scope, of which the second is conjugated."""
_TOO_WIDE = "lower the rank, or build the circuit on the constraint's `region_graph`"
_ENTRIES_AT_ONCE = 1 << 23


class _Partial(NamedTuple):
    """`values * exp(log_scale)` has an axis for each node's rows, each factor, and the cases."""

    nodes: tuple[int, ...]
    values: Tensor
    log_scale: Tensor


def mixtures(constraint: LayeredCircuit) -> Iterator[tuple[Values, Indices, Indices]]:
    """Yield each layer as `weights @ (left child[left] * right child[right])`, normalised by row.

    At an atom, the two columns of the weights are for false and for true.
    """
    vtree, totals = constraint.regions, forward(constraint.regions, constraint.layers, {})
    for region, ((wiring, scaled),) in enumerate(constraint.layers):
        pairs, columns = np.eye(2, dtype=int), wiring.left
        for left, right in vtree.splits(region):
            below = SCALED.times(totals[left][wiring.left], totals[right][wiring.right])
            scaled = SCALED.times(scaled, below)
            pairs, columns = np.unique([wiring.left, wiring.right], axis=1, return_inverse=True)
        check_size(wiring.size * pairs.shape[1], "cirkit's layers are dense: use `semantic_layer`")
        weights = np.zeros((wiring.size, pairs.shape[1]))
        shares = SCALED.ratio(scaled, totals[region][wiring.out])
        np.add.at(weights, (wiring.out, columns.ravel()), shares)
        yield weights, pairs[0], pairs[1]


class Contraction:
    def __init__(self, constraint: LayeredCircuit, circuit: Any, squared: bool) -> None:
        self._vtree, self._circuit, self._squared = (vtree := constraint.regions), circuit, squared
        self._mixtures = list(mixtures(constraint))
        self._leaf = [vtree.nodes.index(atom) for atom in vtree.atoms]
        self._parent = {x: at for at, halves in vtree.by_size().items() for x in halves}
        self._place = {self._leaf[x]: place for place, x in enumerate(vtree.leaf_order())}
        """Each node of the vtree is ranked by the first of its leaves."""
        for node, (_, larger) in vtree.by_size(tie=1).items():
            self._place[node] = self._place[larger]
        self._entries = _ENTRIES_AT_ONCE
        """The partial sums of one case have so many entries, as far as the last pass has shown."""

    def log_total(self, likelihoods: Tensor) -> Tensor:
        """Return the log of the sum for each case, whose likelihoods weigh each label's values."""
        blocks = torch.split(likelihoods, max(_ENTRIES_AT_ONCE // self._entries, 1))
        return torch.cat([self._log_total(x) if len(x) else x[:, 0, 0] for x in blocks])

    def _log_total(self, likelihoods: Tensor) -> Tensor:
        """Sum with the circuit's current parameters, and add up the units of its output layer."""
        root: _Factors = tuple(self._circuit.outputs) * (1 + self._squared)
        done: dict[_Factors, _Partial] = {}
        pending = [root]
        while pending:
            operands = self._operands(pending[-1])
            if missing := [factors for factors in operands if factors not in done]:
                pending += missing
            elif (factors := pending.pop()) not in done:
                step = self._step(factors, [done[x] for x in operands], likelihoods)
                done[factors] = _rescaled(step)
        self._entries = sum(partial.values[..., 0].numel() for partial in done.values())
        _, (values,), log_scale = done[root]
        total = values.diagonal().sum(-1).real if self._squared else values.sum(0)
        return safe_log(total) + log_scale

    def _operands(self, factors: _Factors) -> list[_Factors]:
        inputs = [self._circuit.layer_inputs(layer) for layer in factors]
        if (side := _first_sum(factors)) is not None:
            return [(*factors[:side], layer, *factors[side + 1 :]) for layer in inputs[side]]
        if len(inputs[0]) != len(inputs[-1]):
            raise _not_structured()
        return list(zip(*inputs, strict=True))

    def _step(
        self, factors: _Factors, operands: Sequence[_Partial], likelihoods: Tensor
    ) -> _Partial:
        if (side := _first_sum(factors)) is not None:
            return self._sum(self._checked(factors[side].weight()[0]), side, operands)
        if isinstance(factors[0], TorchInputLayer):
            return self._input(factors, likelihoods)
        spread = [_spread(factors, index, operand) for index, operand in enumerate(operands)]
        total, *others = sorted(spread, key=lambda x: min(map(self._place.__getitem__, x.nodes)))
        for other in others:
            total = _rescaled(self._merged(_outer(total, other)))
        return total

    def _input(self, factors: _Factors, likelihoods: Tensor) -> _Partial:
        variables = {x for layer in factors for x in layer.scope_idx.flatten().tolist()}
        if len(variables) > 1:
            raise _not_structured()
        leaf, both = self._leaf[variable := variables.pop()], torch.arange(2).view(1, 2, 1)
        tables = [self._checked(layer(both.to(layer.scope_idx))[0].exp()) for layer in factors]
        table = tables[0][:, :, None] * tables[1][:, None].conj() if self._squared else tables[0]
        weights = table.new_tensor(self._mixtures[leaf][0])
        values = torch.einsum(
            "rv,v...,cv->r...c", weights, table, likelihoods[:, variable].to(table)
        )
        return _Partial((leaf,), values, values.real.new_zeros(len(likelihoods)))

    def _sum(self, weights: Tensor, side: int, operands: Sequence[_Partial]) -> _Partial:
        nodes, axis = operands[0].nodes, len(operands[0].nodes) + side
        scale = torch.stack([operand.log_scale for operand in operands]).amax(0)
        values = torch.cat([x.values * (x.log_scale - scale).exp() for x in operands], axis)
        weights = (weights.conj() if side else weights).to(values.dtype)
        return _Partial(nodes, (values.movedim(axis, -1) @ weights.T).movedim(-1, axis), scale)

    def _merged(self, partial: _Partial) -> _Partial:
        """Replace each two siblings by their parent, and put the nodes in ascending order."""
        nodes, values = list(partial.nodes), partial.values
        while parents := [
            at
            for at in map(self._parent.get, nodes)
            if at is not None and set(self._vtree.splits(at)[0]) <= set(nodes)
        ]:
            (children,) = self._vtree.splits(parents[0])
            weights, left, right = self._mixtures[parents[0]]
            pairs = values.movedim(tuple(map(nodes.index, children)), (0, 1))[left, right]
            values = torch.tensordot(values.new_tensor(weights), pairs, 1)
            nodes = [parents[0], *(node for node in nodes if node not in children)]
        order = sorted(nodes)
        values = values.movedim(tuple(map(nodes.index, order)), tuple(range(len(nodes))))
        return _Partial(tuple(order), values, partial.log_scale)

    def _checked(self, values: Tensor) -> Tensor:
        if self._squared:
            return values.to(torch.complex128)
        if values.is_complex() or not (values >= 0).all():
            raise InvalidProbabilityError(
                "the circuit has a negative or complex parameter, so it is no distribution",
                hint="give its parameters a positive activation, or pass squared=True",
            )
        return values.double()


def _first_sum(factors: _Factors) -> int | None:
    return next((i for i, layer in enumerate(factors) if isinstance(layer, TorchSumLayer)), None)


def _spread(factors: _Factors, index: int, operand: _Partial) -> _Partial:
    """Return a product layer's operand, with an entry for each unit of the layer itself."""
    values = operand.values
    for axis, layer in enumerate(factors, len(operand.nodes)):
        if isinstance(layer, TorchKroneckerLayer):
            units, size = layer.num_input_units, layer.num_output_units
            check_size(values[..., 0].numel() // units * size, _TOO_WIDE)
            digits = torch.arange(size, device=values.device) // units ** (layer.arity - 1 - index)
            values = values.index_select(axis, digits % units)
        elif not isinstance(layer, TorchHadamardLayer):
            raise PropertyError("known", f"plp cannot multiply a {type(layer).__name__}")
    return operand._replace(values=values)


def _outer(one: _Partial, other: _Partial) -> _Partial:
    rows = math.prod(other.values.shape[: len(other.nodes)])
    check_size(one.values[..., 0].numel() * rows, _TOO_WIDE)
    room = (slice(None),) * len(one.nodes) + (None,) * len(other.nodes)
    values = one.values[room] * other.values
    return _Partial(one.nodes + other.nodes, values, one.log_scale + other.log_scale)


def _rescaled(partial: _Partial) -> _Partial:
    largest = partial.values.detach().abs().flatten(0, -2).amax(0)
    largest = largest.masked_fill(largest == 0, 1)
    return _Partial(partial.nodes, partial.values / largest, partial.log_scale + largest.log())


def _not_structured() -> PropertyError:
    return PropertyError("structured", "a square needs every product to split a scope one way")
