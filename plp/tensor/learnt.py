"""The `t(_)` labels of a program, as parameters."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from plp.ground.program import Atom

_LEAST_START = 1e-4
"""A logit must be finite, so `t(0)` and `t(1)` start this near."""


class Group(NamedTuple):
    """The choices that share their parameters. The last outcome is "no head"."""

    names: Sequence[str]
    """Of the heads."""
    start: Sequence[float]
    is_free: Sequence[bool]
    """The free outcomes share what the others leave."""
    choices: Sequence[Atom]
    """The first outcome of each."""


class Learnt(nn.Module):
    """A logit for each free outcome, so that no step of an optimiser leaves the probabilities."""

    _places: Tensor

    def __init__(self, groups: Sequence[Group]) -> None:
        super().__init__()
        self._groups = groups
        self._shape = len(groups), max(len(group.start) for group in groups)
        start, is_free = np.zeros(self._shape), np.zeros(self._shape, bool)
        self.columns: Mapping[Atom, Sequence[int]] = {}
        """By a choice's first outcome, where `forward` puts the probability of each outcome."""
        for row, group in enumerate(groups):
            count = len(group.start)
            start[row, :count], is_free[row, :count] = group.start, group.is_free
            columns = range(row * self._shape[1], row * self._shape[1] + count)
            self.columns |= dict.fromkeys(group.choices, columns)
        self._fixed = np.where(is_free, 0, start)
        logits = np.log(np.maximum(start[is_free], _LEAST_START))
        self.logits = nn.Parameter(torch.tensor(logits, dtype=torch.get_default_dtype()))
        self.register_buffer("_places", torch.tensor(np.flatnonzero(is_free)), persistent=False)

    def forward(self) -> Tensor:
        fixed = self.logits.new_tensor(self._fixed)
        logits = fixed.new_full((fixed.numel(),), -torch.inf).index_copy(
            0, self._places, self.logits
        )
        left_over = (1 - fixed.sum(1, keepdim=True)).clamp(min=0)
        return (fixed + left_over * logits.view(self._shape).softmax(1)).flatten()

    def probabilities(self) -> list[tuple[str, float]]:
        """Each learnt head with its probability now, in the order of the program."""
        rows = self().view(self._shape).tolist()
        return [
            (name, probability)
            for group, row in zip(self._groups, rows, strict=True)
            for name, is_free, probability in zip(group.names, group.is_free, row, strict=False)
            if is_free
        ]
