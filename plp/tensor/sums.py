"""The sum layers of a deep semantic layer: a positive matrix for each node and case.

Logits are cut off, so a layer's outputs lie within a known factor of each other, and a product of
two of them cannot underflow in float32.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

_DENSE_LIMIT, _MONARCH_LIMIT = 10.0, 4.0
_FEW_UNITS = 4
"""Up to this rank, broadcasting is quicker than a product of tiny matrices for each case."""
_DIAGONAL = 3.0
"""A unit's own logit gets this head start, as under uniform sums no unit would learn to differ."""


class Matrix(Protocol):
    def times(self, units: Tensor) -> Tensor:
        """Map the units of a node, whose axes are its rows, its units and the cases."""

    def rows(self, units: Tensor) -> Tensor:
        """Return the weights of these output units, whose last axis lists the cases."""


class _Dense(NamedTuple):
    weights: Tensor
    """Its axes are the output units, the input units and the cases."""

    def times(self, units: Tensor) -> Tensor:
        if len(self.weights) <= _FEW_UNITS:
            return (self.weights * units[:, None]).sum(2)
        weights, columns = (x.permute(2, 0, 1).contiguous() for x in (self.weights, units))
        return (columns @ weights.mT).permute(1, 2, 0).contiguous()

    def rows(self, units: Tensor) -> Tensor:
        return self.weights[units, :, torch.arange(units.shape[-1], device=units.device)]


class DenseSums(nn.Module):
    """Every weight comes from the gate."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self._rank, self.scores_per_layer = rank, rank * rank

    def forward(self, scores: Tensor) -> Sequence[Matrix]:
        diagonal = _DIAGONAL * torch.eye(self._rank, device=scores.device)
        logits = torch.unflatten(scores, -1, diagonal.shape) + diagonal
        weights = logits.permute(1, 2, 3, 0).clamp(-_DENSE_LIMIT, _DENSE_LIMIT).softmax(2)
        return list(map(_Dense, weights.unbind()))


class _Monarch(NamedTuple):
    """Units form a grid. The weight from (a, b) to (c, d) is `left[d, c, a] * right[a, d, b]`."""

    left: Tensor
    right: Tensor
    scales: Tensor
    """A factor for each case and input unit."""

    def times(self, units: Tensor) -> Tensor:
        grid = torch.unflatten(units * self.scales.T, 1, (len(self.right), len(self.left)))
        within = torch.einsum("adb,rabn->radn", self.right, grid)
        return torch.einsum("dca,radn->rcdn", self.left, within).reshape(units.shape)

    def rows(self, units: Tensor) -> Tensor:
        row, column = units // len(self.left), units % len(self.left)
        grid = self.left[column, row][..., None] * self.right.transpose(0, 1)[column]
        return grid.flatten(-2) * self.scales


class MonarchSums(nn.Module):
    """Two block-diagonal factors (Zhang et al., 2025), after a diagonal one from the gate."""

    def __init__(self, rank: int, layers: int) -> None:
        super().__init__()
        self.scores_per_layer = rank
        rows = max(size for size in range(1, math.isqrt(rank) + 1) if not rank % size)
        self.left, self.right = (
            nn.Parameter(0.1 * torch.randn(layers, rank // n, n, n) + _DIAGONAL * torch.eye(n))
            for n in (rows, rank // rows)
        )

    def forward(self, scores: Tensor) -> Sequence[Matrix]:
        left, right, scales = (
            logits.to(scores.dtype).clamp(-_MONARCH_LIMIT, _MONARCH_LIMIT)
            for logits in (self.left, self.right, scores)
        )
        factors = left.softmax(-1).unbind(), right.softmax(-1).unbind(), scales.exp().unbind(1)
        return list(map(_Monarch, *factors))
