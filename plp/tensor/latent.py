"""A constraint times a circuit with latent units on the same vtree: its sum, and walks down it.

A node of the product has a value for each row of the constraint, unit and case. Rows may lie any
distance apart, so each has a logarithmic scale of its own.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.layered import Layer
from plp.tensor.constraint import safe_log
from plp.tensor.sums import Matrix


class Values(NamedTuple):
    """`units * exp(scales)`. With no label below it, a node has one unit that stands for all."""

    scales: Tensor
    units: Tensor


class _Wiring(NamedTuple):
    left: Tensor
    right: Tensor
    out: Tensor
    log_weights: Tensor
    products: Tensor
    """Each row of this matrix lists the products of one output row, and is padded with -1."""


class Pass(NamedTuple):
    """What a forward pass leaves, with an entry for each node."""

    operands: Sequence[tuple[Values, Values]]
    mixed: Sequence[Tensor]
    """Each node's sum layer reads these units."""
    root: Values

    @property
    def log_total(self) -> Tensor:
        return (self.root.scales + safe_log(self.root.units.sum(1)))[0]


class LatentTree:
    """A node with labels in both halves multiplies their units one by one, and then mixes them."""

    def __init__(
        self, circuit: LayeredCircuit, atoms: Sequence[str], labels: Collection[str]
    ) -> None:
        self._circuit, self._place = circuit, {atom: i for i, atom in enumerate(atoms)}
        self._wirings: dict[tuple[torch.device, torch.dtype], list[_Wiring]] = {}
        self._sum_of: dict[int, int] = {}
        has_labels: list[bool] = []
        for at, node in enumerate(circuit.regions.nodes):
            halves = [has_labels[half] for half in sum(circuit.regions.splits(at), ())]
            has_labels.append(node in labels or any(halves))
            if halves and all(halves):
                self._sum_of[at] = len(self._sum_of)

    def forward(self, leaves: Sequence[Values], sums: Sequence[Matrix]) -> Pass:
        """Take the values of each atom, with a row for false and one for true."""
        like, tables = leaves[0].scales, list[Values]()
        one = Values(torch.zeros_like(like[:1]), torch.ones_like(like[:1, None]))
        operands, mixed, device = [], [], like.device.type
        with nullcontext() if like.is_meta else torch.autocast(device, enabled=False):
            for at, wiring in enumerate(self._wired(like)):
                if isinstance(node := self._circuit.regions.nodes[at], str):
                    operands.append((leaves[self._place[node]], one))
                else:
                    operands.append((tables[node[0][0]], tables[node[0][1]]))
                scales, units = _joined(wiring, *operands[-1])
                mixed.append(units)
                if at in self._sum_of:
                    units = sums[self._sum_of[at]].times(units)
                tables.append(Values(scales, units))
        return Pass(operands, mixed, tables[-1])

    def descend(
        self, done: Pass, sums: Sequence[Matrix], count: int, pick: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return each atom's value and unit on `count` ways down. `pick` chooses by logarithms."""
        nodes, like = self._circuit.regions.nodes, done.root.scales
        cases = torch.arange(like.shape[1], device=like.device)
        unit = pick(done.root.units.mT.log().expand(count, -1, -1))
        reached = {len(nodes) - 1: (torch.zeros_like(unit), unit)}
        found = unit.new_empty(2, *unit.shape, len(self._place))
        for at, wiring in reversed(list(enumerate(self._wired(like)))):
            row, unit = reached.pop(at)
            if at in self._sum_of:
                unit = pick(
                    (sums[self._sum_of[at]].rows(unit) * done.mixed[at][row, :, cases]).log()
                )
            products = wiring.products[row]
            logs = wiring.log_weights[products].masked_fill(products < 0, -math.inf)
            for (scales, units), rows in zip(done.operands[at], wiring[:2], strict=True):
                read, own = rows[products], unit[..., None] % units.shape[1]
                logs += scales[read, cases[:, None]] + units[read, own, cases[:, None]].log()
            product = products.take_along_dim(pick(logs)[..., None], -1)[..., 0]
            if isinstance(node := nodes[at], str):
                found[..., self._place[node]] = torch.stack((wiring.left[product], unit))
            else:
                reached[node[0][0]] = wiring.left[product], unit
                reached[node[0][1]] = wiring.right[product], unit
        return found[0].to(like.dtype), found[1]

    def _wired(self, like: Tensor) -> list[_Wiring]:
        if (key := (like.device, like.dtype)) not in self._wirings:
            with torch.inference_mode(False):  # a later pass may need gradients
                self._wirings[key] = [_wiring(layer, like) for (layer,) in self._circuit.layers]
        return self._wirings[key]


def _wiring(layer: Layer, like: Tensor) -> _Wiring:
    wiring, weights = layer.take(np.argsort(layer.wiring.out, kind="stable"))
    slots = np.arange(wiring.pairs) - wiring.out.searchsorted(wiring.out)
    products = np.full((wiring.size, slots.max() + 1), -1)
    products[wiring.out, slots] = np.arange(wiring.pairs)
    left, right, out, padded = (
        like.new_tensor(places, dtype=torch.int64)
        for places in (wiring.left, wiring.right, wiring.out, products)
    )
    logs = np.log(weights[:, 0]) + weights[:, 1] * np.log(2)
    return _Wiring(left, right, out, like.new_tensor(logs), padded)


def _joined(wiring: _Wiring, one: Values, other: Values) -> Values:
    """Add up the products of each row, and scale its largest unit to one."""
    left, right, out, log_weights, products = wiring
    scales = one.scales.index_select(0, left) + other.scales.index_select(0, right)
    scales = scales + log_weights[:, None]
    units = one.units.index_select(0, left) * other.units.index_select(0, right)
    if len(out) > len(products):
        top = scales.new_full((len(products), scales.shape[1]), -math.inf)
        top.scatter_reduce_(0, out[:, None].expand_as(scales), scales.detach(), "amax")
        shares = (scales - top.nan_to_num(neginf=0).index_select(0, out)).exp()
        units = units * shares[:, None]
        scales, units = top, units.new_zeros(len(top), *units.shape[1:]).index_add(0, out, units)
    largest = units.detach().amax(1)
    return Values(scales + largest.log(), units / largest.masked_fill(largest == 0, 1)[:, None])
