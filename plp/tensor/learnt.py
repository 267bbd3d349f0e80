"""The `t(_)` labels of a program, as parameters."""

import numpy as np
import torch
from torch import Tensor, nn

from plp.syntax.writer import show, write_term
from plp.tasks.learning.parameters import Key, Parameters

_LEAST_START = 1e-4
"""A logit must be finite, so a share of zero starts here."""


class Learnt(nn.Module):
    """A logit for each share, so that no step of an optimiser leaves the probabilities."""

    _family_of: Tensor

    def __init__(self, parameters: Parameters) -> None:
        super().__init__()
        self.shares = parameters
        starts = np.concatenate([family.start(None) for family in parameters.families.values()])
        logits = np.log(np.maximum(starts, _LEAST_START))
        self.logits = nn.Parameter(torch.tensor(logits, dtype=torch.get_default_dtype()))
        self.register_buffer("_family_of", torch.tensor(parameters.family_of), persistent=False)

    def forward(self) -> Tensor:
        """The probability of each share: a softmax in each family, times what it has to share."""
        family_of, zeros = self._family_of, self.logits.new_zeros(len(self.shares.families))
        largest = zeros.scatter_reduce(
            0, family_of, self.logits.detach(), "amax", include_self=False
        )
        powers = (self.logits - largest[family_of]).exp()
        totals = zeros.index_add(0, family_of, powers)
        return powers / totals[family_of] * powers.new_tensor(self.shares.masses)

    def probabilities(self) -> list[tuple[str, float]]:
        """Each learnt head with its probability now, in the order of the program."""
        names: dict[Key, dict[int, str]] = {}
        for choice, key in self.shares.instances:
            general = (show(head, choice.clause.variables) for head in choice.clause.heads)
            heads = list(general if key in names else map(write_term, choice.heads))
            places = list(self.shares.shares_of(choice, key).items())[:-1]
            names[key] = {place: heads[outcome - choice.first] for outcome, place in places}
        values, keys = self().tolist(), sorted(names, key=lambda key: key[0].offset)
        return [(name, values[place]) for key in keys for place, name in names[key].items()]
