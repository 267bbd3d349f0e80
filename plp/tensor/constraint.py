"""A program as a function of its observable atoms, and what is known of those in each case.

*Likelihoods* have two last axes: the observable atoms, and the weights of false and of true.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from plp.batch.compiled_circuit import CompiledCircuit
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError, LimitError, TermTypeError
from plp.tensor.descent import descend
from plp.tensor.eager import verified
from plp.tensor.function import Backend
from plp.tensor.layer import CircuitLayer, checked

_MOST_ENTRIES = 1 << 26


class Constraint(CircuitLayer):
    """The distribution of the observable atoms, given the program's own evidence."""

    def __init__(self, compiled: CompiledCircuit, backend: Backend = "auto") -> None:
        check_has_labels(compiled)
        super().__init__(replace(compiled, queries=compiled.observable), (), backend=backend)
        own = compiled.evaluator(())(compiled.weights).log_evidence.item()
        if own == -math.inf:
            raise InconsistentEvidenceError("no labels satisfy the program's evidence")
        self._log_evidence = own - self.columns.log_scale

    def likelihoods(self, evidence: Tensor | None, like: Tensor) -> Tensor:
        if evidence is None:
            return like.new_ones(len(self.observable), 2)
        evidence = checked(evidence, self.observable, "observable").detach().to(like)
        return _pairs(verified(evidence, self._check_evidence))

    def log_total(self, likelihoods: Tensor) -> Tensor:
        """Return the logarithm of the expected product of the likelihoods."""
        totals = self.evidence_function(_columns(likelihoods))
        return totals.view(likelihoods.shape[:-2]) - self._log_evidence

    def marginals(self, likelihoods: Tensor) -> Tensor:
        return self._marginals(_columns(likelihoods))[:, :-1].reshape(likelihoods.shape[:-1])

    def worlds(self, likelihoods: Tensor, random: np.random.Generator | None) -> Tensor:
        """Return the atoms' values in a drawn world, or without `random` in the most probable."""
        inputs = _columns(likelihoods).cpu().double().numpy()
        used = descend(self.evidence_function.flat, inputs, random)
        return likelihoods.new_tensor(used[:, len(self.observable) :]).view(likelihoods.shape[:-1])


def check_has_labels(compiled: CompiledCircuit) -> None:
    if not compiled.observable:
        hint = "the labels are the observable atoms: compile with observable='edge(_, _)', say"
        raise TermTypeError("the compiled model has no labels", hint=hint)


def check_size(entries: int, hint: str) -> None:
    if entries > _MOST_ENTRIES:
        message = f"this needs a tensor of {entries:,} entries, and the limit is {_MOST_ENTRIES:,}"
        raise LimitError(message, hint=hint)


def label_likelihoods(labels: Tensor, names: Sequence[str], like: Tensor) -> Tensor:
    return _pairs(verified(checked(labels, names, "labels").detach().to(like), _check_labels))


def possible(log_totals: Tensor) -> Tensor:
    """Return the normalisers of some cases, unless one is zero."""
    return verified(log_totals, _check_possible)


def differentiated(log_total: Callable[[Tensor], Tensor], likelihoods: Tensor) -> Tensor:
    """Return the atoms' marginals, as the gradient of a logarithm of the total."""
    keeps_graph = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.enable_grad():
        tilts = torch.zeros_like(likelihoods, requires_grad=True)
        totals = possible(log_total(likelihoods.clone() * tilts.exp()))
        (shares,) = torch.autograd.grad(totals.sum(), tilts, create_graph=keeps_graph)
    return (shares[..., 1] / shares.sum(-1)).clamp(0, 1)


def safe_log(values: Tensor) -> Tensor:
    """Return the logarithm, whose gradient at zero is zero."""
    is_zero = values <= 0
    return values.masked_fill(is_zero, 1).log().masked_fill(is_zero, -math.inf)


def log_sum(logs: Tensor, axis: int) -> Tensor:
    """Return `logsumexp`, with the gradient zero where all terms are minus infinity."""
    top = logs.detach().amax(axis, keepdim=True).nan_to_num(neginf=0)
    return safe_log((logs - top).exp().sum(axis)) + top.squeeze(axis)


def pick(logs: Tensor, generator: torch.Generator | None) -> Tensor:
    """Draw a place along the last axis by the logarithms of its weights, with Gumbel's trick."""
    noise = torch.empty_like(logs).exponential_(generator=generator)
    return (logs - noise.clamp(min=torch.finfo(logs.dtype).tiny).log()).argmax(-1)


def _pairs(values: Tensor) -> Tensor:
    return torch.stack((1 - values, values), -1).nan_to_num(1)


def _columns(likelihoods: Tensor) -> Tensor:
    return likelihoods.mT.reshape(-1, 2 * likelihoods.shape[-2])


def _check_labels(labels: Tensor) -> None:
    if ((labels != 0) & (labels != 1) & ~labels.isnan()).any():
        raise InvalidProbabilityError("a label is neither 0 nor 1", hint="a missing label is NaN")


def _check_possible(log_totals: Tensor) -> None:
    if (impossible := log_totals.flatten() == -math.inf).any():
        message = f"no labels satisfy the evidence of case {int(impossible.nonzero()[0])}"
        raise InconsistentEvidenceError(message)
