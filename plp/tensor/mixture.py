"""The semantic layer whose labels are independent within each component of a mixture."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from plp.batch.compiled_circuit import CompiledCircuit
from plp.tensor.constraint import log_sum, pick, possible
from plp.tensor.function import Backend
from plp.tensor.names import Loading
from plp.tensor.semantic import SemanticLayer, cut_off


class MixtureLayer(SemanticLayer):
    """`q` has `rank` components. A `state_dict` without names follows `as_grounded`."""

    def __init__(
        self,
        compiled: CompiledCircuit,
        labels: Sequence[str],
        features: int,
        rank: int,
        backend: Backend,
        as_grounded: Sequence[str],
    ) -> None:
        super().__init__(compiled, labels, rank, backend)
        self.names, self._as_grounded = self.labels, as_grounded or self.labels
        self._places: list[int] = []
        self.gate = nn.Linear(features, rank * (1 + len(self.labels)))

    def rearrange(self, loading: Loading, saved: Sequence[str] | None) -> None:
        """Permute the outputs of the gate, which may be any module and so keeps its order."""
        if not any(key.startswith(loading.prefix + "gate.") for key in loading.state):
            return
        saved = saved or self._as_grounded
        if others := set(saved) ^ set(self.labels):
            loading.errors.append(f"the gate was saved for other labels: see `{min(others)}`")
            return
        place = {label: index for index, label in enumerate(saved, 1)}
        self.names, self._places = saved, [0, *map(place.__getitem__, self.labels)]

    def _log_q(self, scores: Tensor, known: Tensor) -> Tensor:
        mixing, logits = self._mixture(scores)
        signs = (known[..., 1] - known[..., 0])[..., None, :]
        return (mixing + logsigmoid(signs * logits).sum(-1)).logsumexp(-1)

    def _log_total(self, scores: Tensor, seen: Tensor) -> Tensor:
        return log_sum(self._components(scores, seen)[0], -1)

    def _marginals(self, scores: Tensor, seen: Tensor) -> Tensor:
        weights, likelihoods = self._possible_components(scores, seen)
        return (weights.softmax(-1)[..., None] * self.constraint.marginals(likelihoods)).sum(1)

    def _sample(
        self, scores: Tensor, seen: Tensor, count: int, generator: torch.Generator | None
    ) -> Tensor:
        weights, likelihoods = self._possible_components(scores, seen)
        # Equal components in a row share their pass over the circuit.
        components, order = pick(weights[:, None].expand(-1, count, -1), generator).sort()
        cases = torch.arange(len(weights), device=weights.device)[:, None]
        seed = torch.randint(1 << 62, (), generator=generator, device=weights.device)
        random = np.random.default_rng(int(seed))
        worlds = self.constraint.worlds(likelihoods[cases, components], random)
        return worlds[cases, order.argsort()].transpose(0, 1)

    def _candidates(self, scores: Tensor, seen: Tensor) -> Tensor:
        _, likelihoods = self._possible_components(scores, seen)
        return self.constraint.worlds(likelihoods, None).transpose(0, 1)

    def _mixture(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return each component's logit, and its logits of the labels."""
        scores = torch.unflatten(scores, -1, (self.rank, 1 + len(self.labels)))
        scores = scores if tuple(self.names) == self.labels else scores[..., self._places]
        return scores[..., 0], cut_off(scores[..., 1:])

    def _components(self, scores: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logarithm of each component's total, and its likelihoods."""
        mixing, logits = self._mixture(scores)
        likelihoods = self._independent(logits) * seen[:, None]
        return mixing + self.constraint.log_total(likelihoods), likelihoods

    def _possible_components(self, scores: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
        weights, likelihoods = self._components(scores, seen)
        possible(weights.amax(-1))
        return weights, likelihoods
