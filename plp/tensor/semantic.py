"""The semantic probabilistic layer of Ahmed et al. (2022): labels that always obey a program."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor, nn

from plp.batch.compiled_circuit import CompiledCircuit
from plp.errors import InvalidProbabilityError, TermTypeError
from plp.inference.arguments import Evidence
from plp.tensor.constraint import Constraint, label_likelihoods, possible
from plp.tensor.eager import is_traced, verified
from plp.tensor.function import Backend
from plp.tensor.names import Named

Structure: TypeAlias = Literal["mixture", "deep", "monarch"]


class SemanticLayer(Named, ABC):
    """`p(y | x, e) = q(y | x) c(y, e) / Z(x, e)`, for labels `y`, features `x` and evidence `e`.

    `c` is the program's probability, and `gate` computes the parameters of `q`, which a subclass
    defines. The last axis of `y` follows `labels`, and that of `e` follows `observable`; NaN is
    unknown in both. The other axes are the batch, and broadcast.
    """

    gate: nn.Module
    _label_places: Tensor

    def __init__(
        self, compiled: CompiledCircuit, labels: Sequence[str], rank: int, backend: Backend
    ) -> None:
        super().__init__()
        if rank < 1:
            raise ValueError(f"the rank must be at least 1, not {rank}")
        self.constraint = Constraint(compiled, backend)
        self.observable, self.labels, self.rank = self.constraint.observable, tuple(labels), rank
        if not labels:
            raise TermTypeError("the layer has no labels", hint="name some observable atoms")
        place = {atom: index for index, atom in enumerate(self.observable)}
        places = torch.tensor([place[label] for label in labels])
        self.register_buffer("_label_places", places, persistent=False)

    def observe(self, cases: Iterable[Evidence]) -> Tensor:
        """Return the evidence tensor for cases such as `{"a": True}`."""
        return self.constraint.observe(cases)

    def encode(self, cases: Iterable[Evidence]) -> Tensor:
        """Return the tensor of labels for such cases. Those that a case omits are missing."""
        return self.observe(cases)[:, self._label_places]

    def forward(self, features: Tensor, labels: Tensor, evidence: Tensor | None = None) -> Tensor:
        return self.log_prob(features, labels, evidence)

    def log_prob(self, features: Tensor, labels: Tensor, evidence: Tensor | None = None) -> Tensor:
        """Return the log-probability of the labels, minus infinity if they break the constraint."""
        scores = self._scores(features)
        seen = self.constraint.likelihoods(evidence, scores)
        known = label_likelihoods(labels, self.labels, scores)
        if not is_traced() and (known.is_meta or (known.sum(-1) == 1).all()):
            weights = self._log_weight(scores, known, seen)
        else:
            weights = self._log_totals(scores, seen * self._spread(known))
        return weights - possible(self._log_totals(scores, seen))

    def marginals(self, features: Tensor, evidence: Tensor | None = None) -> Tensor:
        """Return the probability of each label."""
        scores, seen, batch = self._cases(features, evidence)
        return self._marginals(scores, seen)[:, self._label_places].view(*batch, len(self.labels))

    @torch.no_grad()
    def sample(
        self,
        features: Tensor,
        count: int | None = None,
        generator: torch.Generator | None = None,
        *,
        evidence: Tensor | None = None,
    ) -> Tensor:
        """Draw exact samples: one for each case, or `count` of them along a new first axis."""
        scores, seen, batch = self._cases(features, evidence)
        worlds = self._sample(scores, seen, 1 if count is None else count, generator)
        samples = worlds[..., self._label_places].reshape(len(worlds), *batch, len(self.labels))
        return samples[0] if count is None else samples

    @torch.no_grad()
    def predict(self, features: Tensor, evidence: Tensor | None = None) -> Tensor:
        """Return the most probable of a few candidates, all of which obey the constraint."""
        scores, seen, batch = self._cases(features, evidence)
        candidates = self._candidates(scores, seen)[..., self._label_places]
        known = label_likelihoods(candidates, self.labels, scores)
        best = self._log_weight(scores, known, seen).argmax(0)
        return candidates.take_along_dim(best[None, :, None], 0).view(*batch, len(self.labels))

    @abstractmethod
    def _log_q(self, scores: Tensor, known: Tensor) -> Tensor:
        """Return the logarithm of `q` where no label is missing. The two batches broadcast."""

    @abstractmethod
    def _log_total(self, scores: Tensor, seen: Tensor) -> Tensor:
        """Sum `q`, `c` and the likelihoods. Here and below, the first axis lists the cases."""

    @abstractmethod
    def _marginals(self, scores: Tensor, seen: Tensor) -> Tensor:
        """Return the marginals of all observable atoms."""

    @abstractmethod
    def _sample(
        self, scores: Tensor, seen: Tensor, count: int, generator: torch.Generator | None
    ) -> Tensor:
        """Return values of all observable atoms, along a new first axis."""

    @abstractmethod
    def _candidates(self, scores: Tensor, seen: Tensor) -> Tensor:
        """Return probable values of all observable atoms, along a new first axis."""

    def _scores(self, features: Tensor) -> Tensor:
        scores = self.gate(features)
        return verified(scores if scores.dtype == torch.float64 else scores.float(), _check_finite)

    def _cases(
        self, features: Tensor, evidence: Tensor | None
    ) -> tuple[Tensor, Tensor, torch.Size]:
        scores = self._scores(features)
        return flattened(scores, self.constraint.likelihoods(evidence, scores))

    def _log_totals(self, scores: Tensor, seen: Tensor) -> Tensor:
        scores, seen, batch = flattened(scores, seen)
        return self._log_total(scores, seen).view(batch)

    def _log_weight(self, scores: Tensor, known: Tensor, seen: Tensor) -> Tensor:
        return self._log_q(scores, known) + self.constraint.log_total(seen * self._spread(known))

    def _spread(self, likelihoods: Tensor) -> Tensor:
        """Extend likelihoods of the labels to all observable atoms."""
        if self.labels == self.observable:
            return likelihoods
        ones = likelihoods.new_ones(*likelihoods.shape[:-2], len(self.observable), 2)
        return ones.index_copy(-2, self._label_places, likelihoods)

    def _independent(self, logits: Tensor) -> Tensor:
        """Return likelihoods by two sigmoids, as one minus a sigmoid loses its digits."""
        return self._spread(torch.stack((-logits, logits), -1).sigmoid())


def flattened(scores: Tensor, likelihoods: Tensor) -> tuple[Tensor, Tensor, torch.Size]:
    """Broadcast two batches, and return them with one axis of cases, and their shape."""
    batch = (scores[..., 0].detach() * likelihoods[..., 0, 0]).shape
    scores, likelihoods = scores.expand(*batch, -1), likelihoods.expand(*batch, -1, -1)
    return scores[None].flatten(0, -2), likelihoods[None].flatten(0, -3), batch


def cut_off(logits: Tensor) -> Tensor:
    """Clamp logits so that no probability rounds to zero."""
    limit = 700.0 if logits.dtype == torch.float64 else 79.0
    return logits.clamp(-limit, limit)


def _check_finite(scores: Tensor) -> None:
    if not scores.isfinite().all():
        raise InvalidProbabilityError("the gate's output is not finite")
