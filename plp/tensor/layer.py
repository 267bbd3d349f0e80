"""A compiled program as a PyTorch module."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NoReturn, get_args

import numpy as np
import torch
from torch import Tensor, nn

from plp.arguments import Evidence, observations
from plp.batch.reusable import Reusable
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError
from plp.scenarios.vocabulary import Vocabulary
from plp.scope import current_monitor
from plp.tensor.columns import Columns, Head
from plp.tensor.function import Backend, CircuitFunction
from plp.tensor.learnt import Learnt

_ROUNDING = 1e-4
"""How far a network's probabilities for one disjunction may miss a sum of 1."""


class CircuitLayer(nn.Module):
    """From probabilities of facts, and evidence, to the probabilities of the queries.

    The last axis of `probabilities` follows `inputs`, that of `evidence` follows `observable`, and
    that of the result follows `outputs`. The other axes are the batch, and broadcast. Evidence is 1
    for true, 0 for false, NaN for not observed, or in between for a noisy observation.
    """

    _defaults_like: Tensor
    _choice_of: Tensor
    _closed: Tensor

    def __init__(
        self,
        reusable: Reusable,
        heads: Sequence[Head],
        *,
        log: bool = False,
        backend: Backend = "auto",
        learnt: Learnt | None = None,
    ) -> None:
        super().__init__()
        if backend not in get_args(Backend):
            raise ValueError(f"backend must be 'auto' or 'torch', not {backend!r}")
        self.inputs = tuple(fact for fact, *_ in heads)
        self.outputs = tuple(reusable.queries)
        self.observable = tuple(reusable.observable)
        self.learnt = learnt
        """The parameters of the `t(_)` labels, if there are any."""
        self.columns = columns = Columns(reusable, heads, learnt.shares if learnt else None)
        self._log, self._backend = log, backend
        self._vocabulary = Vocabulary((), reusable.observable, (), reusable.facts)
        self._all_plain = len(columns.choices) == len(heads) and not columns.closed.any()
        self.register_buffer("_defaults_like", torch.empty(0), persistent=False)
        self.register_buffer("_choice_of", torch.tensor(columns.choice_of), persistent=False)
        self.register_buffer("_closed", torch.tensor(columns.closed), persistent=False)

    @property
    def defaults(self) -> Tensor:
        """The program's own probability for each of `inputs`."""
        return self._defaults_like.new_tensor(self.columns.defaults)

    def forward(
        self, probabilities: Tensor | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """Each query's probability given the evidence, or its logarithm if the layer has `log`."""
        inputs, batch = self._inputs(probabilities, evidence)
        outputs = self._marginals(inputs)
        if not outputs.is_meta and (impossible := outputs.detach()[:, -1].isinf()).any():
            raise InconsistentEvidenceError(
                f"the evidence has probability zero in case {int(impossible.nonzero()[0])}",
                hint="`log_evidence` gives minus infinity for such cases",
            )
        return outputs[:, :-1].reshape(*batch, len(self.outputs))

    def log_evidence(
        self, probabilities: Tensor | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """The logarithm of the probability of this evidence together with the program's own."""
        inputs, batch = self._inputs(probabilities, evidence)
        logs = self.evidence_function(inputs).view(batch)
        return logs + self.columns.log_scale if self.columns.log_scale else logs

    def semantic_loss(self, probabilities: Tensor, evidence: Tensor | None = None) -> Tensor:
        """The mean of minus `log_evidence`: zero when the constraint is sure to hold."""
        return -self.log_evidence(probabilities, evidence).mean()

    def observe(self, cases: Iterable[Evidence]) -> Tensor:
        """The evidence tensor for cases such as `{"a": True}` or `["sum(7)", "\\\\+b"]`."""
        observed = list(map(observations, cases))
        rows = np.full((len(observed), len(self.observable)), np.nan)
        for case, pairs in enumerate(observed):
            for text, value in pairs:
                column, positive = self._column_of.get(text) or self._find(text)
                if rows[case, column] == (value != positive):
                    atom = self.observable[column]
                    raise InconsistentEvidenceError(f"`{atom}` is true and false in case {case}")
                rows[case, column] = value == positive
        return self._defaults_like.new_tensor(rows)

    def extra_repr(self) -> str:
        sizes = len(self.inputs), len(self.observable), len(self.outputs)
        return "{} inputs, {} observable, {} outputs".format(*sizes)

    @cached_property
    def evidence_function(self) -> CircuitFunction:
        return CircuitFunction(self.columns.flatten((), current_monitor()), True, self._backend)

    @cached_property
    def _marginals(self) -> CircuitFunction:
        flat = self.columns.flatten(self.outputs, current_monitor())
        return CircuitFunction(flat, self._log, self._backend)

    @cached_property
    def _column_of(self) -> dict[str, tuple[int, bool]]:
        return {atom: (column, True) for column, atom in enumerate(self.observable)}

    def _find(self, text: str) -> tuple[int, bool]:
        """For an atom that is negated, or not spelt as plp writes it."""
        pattern = self._vocabulary.predicates.read(text)
        (atom,) = self._vocabulary.observed(pattern)
        self._column_of[text] = self._column_of[atom][0], pattern.positive
        return self._column_of[text]

    def _inputs(
        self, probabilities: Tensor | None, evidence: Tensor | None
    ) -> tuple[Tensor, torch.Size]:
        """A row of `Columns` for each case, and the shape of the batch."""
        if probabilities is None:
            probabilities = self.defaults
        probabilities = checked(probabilities, self.inputs, "inputs")
        if probabilities.dtype != torch.float64:
            probabilities = probabilities.float()
        _check_range(probabilities, self.inputs, "the probability of")
        parts = list(self._outcomes(probabilities))
        if self.learnt:
            parts.append(self.learnt().to(probabilities.dtype))
        if evidence is not None:
            evidence = checked(evidence, self.observable, "observable").to(probabilities.dtype)
            _check_range(evidence.detach().nan_to_num(1, 2, 2), self.observable, "the evidence on")
            parts.append(torch.cat((1 - evidence, evidence), -1).nan_to_num(1))
        elif self.observable:
            parts.append(probabilities.new_ones(2 * len(self.observable)))
        batch = probabilities.shape[:-1]
        if any(part.shape[:-1] != batch for part in parts):
            batch = torch.Size(np.broadcast_shapes(*(part.shape[:-1] for part in parts)))
            parts = [part.expand(*batch, -1) for part in parts]
        return torch.cat(parts, -1).view(batch.numel(), self.columns.count), batch

    def _outcomes(self, heads: Tensor) -> tuple[Tensor, Tensor]:
        """The probabilities of the heads, and for each choice that of none of them."""
        if self._all_plain:
            return heads, 1 - heads
        sums = heads.new_zeros(*heads.shape[:-1], len(self._closed))
        sums = sums.index_add(-1, self._choice_of, heads)
        rest = 1 - sums
        rounding = torch.where(self._closed, rest, rest.clamp(max=0)).detach()
        if not heads.is_meta and (wrong := rounding.abs() > _ROUNDING).any():
            self._refuse_sum(sums.detach(), wrong)
        # Dividing keeps the gradient the same whatever the compiler made of a sum of one.
        scales = torch.where(self._closed, sums, 1)
        return heads / scales.index_select(-1, self._choice_of), rest - rounding

    def _refuse_sum(self, sums: Tensor, wrong: Tensor) -> NoReturn:
        place = tuple(wrong.nonzero()[0].tolist())
        fact, total = self.inputs[self.columns.choice_of.tolist().index(place[-1])], sums[place]
        hint = "pass them through a softmax"
        if total < 1:
            hint += f", or compile the model with adjustable='{fact}' to allow less than 1"
        message = f"the probabilities of the disjunction of `{fact}` add up to {total:.6g}"
        raise InvalidProbabilityError(message, hint=hint)


def checked(values: Tensor, names: Sequence[str], attribute: str) -> Tensor:
    """As a tensor, with an entry for each name along the last axis."""
    values = torch.as_tensor(values)
    if values.shape[-1:] != (len(names),):
        raise ValueError(
            f"the last axis must have an entry for each of the layer's `{attribute}`, which are "
            f"{len(names)}, but the shape is {tuple(values.shape)}"
        )
    return values


def _check_range(values: Tensor, names: Sequence[str], what: str) -> None:
    if values.is_meta or not values.numel():
        return
    values = values.detach()
    least, most = torch.aminmax(values)
    if not 0 <= least.item() <= most.item() <= 1:
        place = tuple((~((values >= 0) & (values <= 1))).nonzero()[0].tolist())
        raise InvalidProbabilityError(
            f"{what} `{names[place[-1]]}` is {values[place]:.6g}, which is not between 0 and 1",
            hint="pass a network's scores through a sigmoid or a softmax",
        )
