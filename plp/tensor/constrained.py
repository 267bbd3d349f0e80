"""cirkit's circuits, or their squares, times a constraint: a distribution over the labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from cirkit.pipeline import PipelineContext
from torch import Tensor, nn

from plp.algebra.circuits import LayeredCircuit
from plp.batch.compiled_circuit import CompiledCircuit
from plp.inference.arguments import Evidence
from plp.tensor.constraint import (
    Constraint,
    differentiated,
    label_likelihoods,
    log_sum,
    pick,
    possible,
)
from plp.tensor.contraction import Contraction

_BEAM = 16
"""`predict` keeps so many prefixes of the labels for each case."""


class ConstrainedCircuit(nn.Module):
    """The parameters are those of `circuits`. Labels and evidence follow `labels`, or are NaN."""

    def __init__(
        self,
        compiled: CompiledCircuit,
        layered: LayeredCircuit,
        circuits: Sequence[Any],
        squared: bool,
    ) -> None:
        super().__init__()
        semiring = "complex-lse-sum" if squared else "lse-sum"
        context = PipelineContext(backend="torch", semiring=semiring, fold=False, optimize=False)
        self.circuits = nn.ModuleList(map(context.compile, circuits))
        self.constraint = Constraint(compiled)
        self.labels, self._power = self.constraint.observable, 1 + squared
        self._contractions = [Contraction(layered, circuit, squared) for circuit in self.circuits]
        self._order = layered.regions.leaf_order()
        self.log_partition()  # refuses now what cannot be done

    def observe(self, cases: Iterable[Evidence]) -> Tensor:
        """Return a tensor of evidence, or of labels, for cases such as `{"a": True}`."""
        return self.constraint.observe(cases)

    def log_partition(self, evidence: Tensor | None = None) -> Tensor:
        """Return the logarithm of the expectation, under the constraint, of the circuits' sum."""
        return self._log_total(self._seen(evidence))

    def log_prob(self, labels: Tensor, evidence: Tensor | None = None) -> Tensor:
        """Return the log-probability of the labels, minus infinity if they break the constraint."""
        seen = self._seen(evidence)
        known = label_likelihoods(labels, self.labels, seen)
        if (known.sum(-1) == 1).all():
            cases = known[..., 1].reshape(-1, len(self.labels)).long()
            logs = torch.cat([circuit(cases).real.flatten(1) for circuit in self.circuits], 1)
            weights = (self._power * logs).logsumexp(1).view(known.shape[:-2])
            weights = weights + self.constraint.log_total(known * seen)
        else:
            weights = self._log_total(known * seen)
        return (weights - possible(self._log_total(seen))).to(self._like.dtype)

    def forward(self, labels: Tensor, evidence: Tensor | None = None) -> Tensor:
        return self.log_prob(labels, evidence)

    def marginals(self, evidence: Tensor | None = None) -> Tensor:
        """Return the probability of each label."""
        return differentiated(self._log_total, self._seen(evidence)).to(self._like.dtype)

    @torch.no_grad()
    def sample(
        self,
        count: int | None = None,
        generator: torch.Generator | None = None,
        *,
        evidence: Tensor | None = None,
    ) -> Tensor:
        """Draw exact samples, one label after another: a square has no latent units to draw."""
        possible(self._log_total(seen := self._seen(evidence)))
        known = seen if count is None else seen.expand(count, *seen.shape)
        for label in self._order:
            both, logs = self._branches(known, label)
            picked = pick(logs, generator)[..., None, None, None]
            known = both.take_along_dim(picked, -3).squeeze(-3)
        return (known[..., 1] > 0).to(self._like.dtype)

    @torch.no_grad()
    def predict(self, evidence: Tensor | None = None) -> Tensor:
        """Return the most probable labels that a beam search over their prefixes finds."""
        possible(self._log_total(seen := self._seen(evidence)))
        beam = seen.unsqueeze(-3)
        for label in self._order:
            both, logs = self._branches(beam, label)
            best = logs.flatten(-2).topk(min(_BEAM, 2 * beam.shape[-3])).indices
            beam = both.flatten(-4, -3).take_along_dim(best[..., None, None], -3)
        return (beam[..., 0, :, 1] > 0).to(self._like.dtype)

    @property
    def _like(self) -> Tensor:
        """A tensor with the precision and the device of the circuits."""
        return next(self.circuits.parameters(), self.constraint.defaults).real

    def _seen(self, evidence: Tensor | None) -> Tensor:
        return self.constraint.likelihoods(evidence, self._like.new_empty(0, dtype=torch.float64))

    def _log_total(self, likelihoods: Tensor) -> Tensor:
        cases = likelihoods.reshape(-1, len(self.labels), 2)
        totals = torch.stack([each.log_total(cases) for each in self._contractions])
        return log_sum(totals, 0).view(likelihoods.shape[:-2])

    def _branches(self, likelihoods: Tensor, label: int) -> tuple[Tensor, Tensor]:
        """Set a label to false and to true along a new axis, and return the totals as well."""
        masks = likelihoods.new_ones(2, len(self.labels), 2)
        masks[0, label, 1] = masks[1, label, 0] = 0
        both = likelihoods.unsqueeze(-3) * masks
        if not both.numel():
            return both, both[..., 0, 0]
        distinct, places = torch.unique(both.flatten(0, -3), dim=0, return_inverse=True)
        return both, self._log_total(distinct)[places].view(both.shape[:-2])
