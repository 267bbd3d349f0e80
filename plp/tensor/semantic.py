"""The semantic probabilistic layer of Ahmed et al. (2022): labels that always obey a program."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from plp.batch.compiled_circuit import CompiledCircuit
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError, TermTypeError
from plp.tensor.descent import descend
from plp.tensor.eager import verified
from plp.tensor.function import Backend
from plp.tensor.layer import CircuitLayer, checked
from plp.tensor.names import Loading, Named


class Constraint(CircuitLayer):
    """A program as a function of its observable atoms, the labels."""

    def __init__(self, compiled: CompiledCircuit, backend: Backend = "auto") -> None:
        check_has_labels(compiled)
        super().__init__(compiled, (), backend=backend)
        if self.log_evidence().isinf():
            raise InconsistentEvidenceError("no labels satisfy the program's evidence")

    def log_weight(self, labels: Tensor, dtype: torch.dtype) -> Tensor:
        """Return the program's own log-probability of these labels together with the evidence."""
        labels = checked(labels, self.observable, "labels").to(dtype)
        return self.log_evidence(labels.new_empty(0), verified(labels, _check_binary))


def _check_binary(labels: Tensor) -> None:
    if ((labels != 0) & (labels != 1)).any():
        raise InvalidProbabilityError("a label is neither 0 nor 1")


def check_has_labels(compiled: CompiledCircuit) -> None:
    if not compiled.observable:
        hint = "the labels are the observable atoms: compile with observable='edge(_, _)', say"
        raise TermTypeError("the compiled model has no labels", hint=hint)


class SemanticLayer(Named):
    """`p(y | x) = q(y | x) c(y) / Z(x)`, where `c` is the program's weight of the labels `y`.

    `q` is a mixture of `rank` fully factorised distributions, whose logits `gate` computes from the
    features `x`. The last axis of `y` follows `labels`. A `state_dict` without names follows
    `as_grounded`.
    """

    def __init__(
        self,
        compiled: CompiledCircuit,
        features: int,
        rank: int = 1,
        backend: Backend = "auto",
        as_grounded: Sequence[str] = (),
    ) -> None:
        super().__init__()
        if rank < 1:
            raise ValueError(f"the rank must be at least 1, not {rank}")
        self.constraint = Constraint(compiled, backend)
        self.labels, self.rank = self.constraint.observable, rank
        self.names, self._as_grounded = self.labels, as_grounded or self.labels
        self._places: list[int] = []
        self.gate: nn.Module = nn.Linear(features, rank * (1 + len(self.labels)))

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

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.log_prob(features, labels)

    def log_prob(self, features: Tensor, labels: Tensor) -> Tensor:
        """Return the log-probability of the labels, minus infinity if they break the constraint."""
        mixing, logits = self._mixture(features)
        total = (mixing + self._log_totals(logits)).logsumexp(-1)
        return self._log_weight(mixing, logits, labels) - total

    @torch.no_grad()
    def sample(
        self, features: Tensor, count: int | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """Draw exact samples: one for each case, or `count` of them along a new first axis."""
        mixing, logits = self._mixture(features)
        shares = (mixing + self._log_totals(logits)).softmax(-1).reshape(-1, self.rank)
        draws = 1 if count is None else count
        # Equal components in a row share their pass over the circuit.
        components, order = shares.multinomial(draws, True, generator=generator).sort()
        cases = torch.arange(len(shares), device=shares.device)[:, None]
        seed = torch.randint(1 << 62, (), generator=generator, device=shares.device)
        chosen = logits.reshape(-1, *logits.shape[-2:])[cases, components]
        worlds = self._worlds(chosen, np.random.default_rng(int(seed)))[cases, order.argsort()]
        samples = worlds.transpose(0, 1).reshape(draws, *mixing.shape[:-1], len(self.labels))
        return samples[0] if count is None else samples

    @torch.no_grad()
    def predict(self, features: Tensor) -> Tensor:
        """Return, of the components' most probable labels, those most probable in the mixture."""
        mixing, logits = self._mixture(features)
        candidates = self._worlds(logits, None)
        best = self._log_weight(mixing, logits, candidates.movedim(-2, 0)).argmax(0)
        return candidates.take_along_dim(best[..., None, None], -2).squeeze(-2)

    def _mixture(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return each component's logit, and its logits of the labels."""
        scores = self.gate(features).unflatten(-1, (self.rank, 1 + len(self.labels)))
        scores = scores if tuple(self.names) == self.labels else scores[..., self._places]
        scores = scores if scores.dtype == torch.float64 else scores.float()
        if not scores.is_meta and not scores.isfinite().all():
            raise InvalidProbabilityError("the gate's output is not finite")
        limit = -math.log(torch.finfo(scores.dtype).tiny) - 8  # no probability rounds to zero
        return scores[..., 0], scores[..., 1:].clamp(-limit, limit)

    def _log_totals(self, logits: Tensor) -> Tensor:
        totals = self.constraint.evidence_function(_likelihoods(logits))
        return totals.view(logits.shape[:-1]) + self.constraint.columns.log_scale

    def _log_weight(self, mixing: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        own = self.constraint.log_weight(labels, logits.dtype)
        signs = 2 * torch.as_tensor(labels).to(logits.dtype)[..., None, :] - 1
        return (mixing + logsigmoid(signs * logits).sum(-1)).logsumexp(-1) + own

    def _worlds(self, logits: Tensor, random: np.random.Generator | None) -> Tensor:
        inputs = _likelihoods(logits.cpu().double()).numpy()
        used = descend(self.constraint.evidence_function.flat, inputs, random)
        return logits.new_tensor(used[:, len(self.labels) :]).view(logits.shape)


def _likelihoods(logits: Tensor) -> Tensor:
    """Return a constraint's inputs by two sigmoids, as one minus a sigmoid loses its digits."""
    return torch.cat((-logits, logits), -1).sigmoid().view(-1, 2 * logits.shape[-1])
