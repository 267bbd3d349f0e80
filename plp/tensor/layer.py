"""A compiled program as a PyTorch module."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import get_args

import numpy as np
import torch
from torch import Tensor, nn

from plp.batch.compiled_circuit import CompiledCircuit
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError
from plp.inference.arguments import Evidence, truth_values
from plp.scenarios.vocabulary import Vocabulary
from plp.tensor.columns import Columns, Head
from plp.tensor.eager import uncompiled, verified
from plp.tensor.function import Backend, CircuitFunction
from plp.tensor.learnt import Learnt
from plp.tensor.scores import NO_SOFTMAX, grouped_log_softmax, may_be_below, precision, rounding

_LEAST_EXACT_LOG = -1e6
"""Further down, a float32 no longer holds the exponents of the nodes as whole numbers."""


class CircuitLayer(nn.Module):
    """Computes the probabilities of the queries from those of facts, and from evidence.

    The last axis of `probabilities` follows `inputs`, that of `evidence` follows `observable`, and
    that of the result follows `outputs`. The other axes are the batch, and broadcast. Evidence is 1
    for true, 0 for false, NaN for not observed, or in between for a noisy observation.

    With `logits` the layer takes scores, and a softmax over each choice makes them probabilities.
    "No head" has the score 0 where it can occur, so a lone fact gets a sigmoid.
    """

    _defaults_like: Tensor
    _choice_of: Tensor
    _closed: Tensor
    _groups: Tensor

    def __init__(
        self,
        compiled: CompiledCircuit,
        heads: Sequence[Head],
        *,
        log: bool = False,
        logits: bool = False,
        backend: Backend = "auto",
        learnt: Learnt | None = None,
    ) -> None:
        super().__init__()
        if backend not in get_args(Backend):
            raise ValueError(f"backend must be 'auto' or 'torch', not {backend!r}")
        self.inputs = tuple(fact for fact, *_ in heads)
        self.outputs = tuple(compiled.queries)
        self.observable = tuple(compiled.observable)
        self.learnt = learnt
        """The parameters of the `t(_)` labels, if there are any."""
        self.columns = columns = Columns(compiled, heads, learnt.shares if learnt else None)
        self._log, self._backend, self._logits = log, backend, logits
        self._log_inputs = columns.first_learnt if logits else 0
        self._vocabulary = Vocabulary((), compiled.observable, (), compiled.facts)
        self._columns_of = {atom: ([at], True) for at, atom in enumerate(self.observable)}
        self._all_plain = len(columns.choices) == len(heads) and not columns.closed.any()
        weights = np.concatenate((compiled.weights, columns.defaults, columns.rests))
        self._needs_double = bool(((weights > 0) & (weights < np.finfo(np.float32).tiny)).any())
        self.register_buffer("_defaults_like", torch.empty(0), persistent=False)
        self.register_buffer("_choice_of", torch.tensor(columns.choice_of), persistent=False)
        self.register_buffer("_closed", torch.tensor(columns.closed), persistent=False)
        groups = np.append(columns.choice_of, np.arange(len(columns.choices)))
        self.register_buffer("_groups", torch.tensor(groups), persistent=False)

    @property
    def defaults(self) -> Tensor:
        """Return the program's own probability for each of `inputs`, or its logit."""
        columns = self.columns
        if not self._logits:
            return self._defaults_like.new_tensor(columns.defaults)
        rests = np.where(columns.closed, 1, np.maximum(columns.rests, np.finfo(float).tiny))
        odds = torch.tensor(columns.defaults / rests[columns.choice_of])
        return odds.log().to(self._defaults_like)

    @uncompiled
    def forward(
        self, probabilities: Tensor | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """Return each query's probability given the evidence, or with `log` its logarithm."""
        inputs, batch = self._inputs(probabilities, evidence)
        outputs = verified(self._evaluate(self._marginals, inputs, probabilities), _check_possible)
        return outputs[:, :-1].reshape(*batch, len(self.outputs))

    @uncompiled
    def log_evidence(
        self, probabilities: Tensor | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """Return the log-probability of this evidence together with the program's own."""
        inputs, batch = self._inputs(probabilities, evidence)
        logs = self._evaluate(self.evidence_function, inputs, probabilities).view(batch)
        if (learnt := self.learnt) and not logs.is_meta and learnt.can_open():
            cases = inputs.detach()[logs.view(-1).isinf()]
            if len(cases) and learnt.open_needed(partial(self._log_likelihood, cases)):
                return self.log_evidence(probabilities, evidence)
        return logs + self.columns.log_scale if self.columns.log_scale else logs

    def semantic_loss(self, probabilities: Tensor, evidence: Tensor | None = None) -> Tensor:
        """Return the mean of minus `log_evidence`: zero when the constraint is sure to hold."""
        return -self.log_evidence(probabilities, evidence).mean()

    def observe(self, cases: Iterable[Evidence]) -> Tensor:
        """Return the evidence tensor for cases such as `{"a": True}` or `["sum(7)", "\\\\+b"]`."""
        if isinstance(cases, Mapping | str):
            raise TypeError("the cases are a list, even if there is only one")
        observed = [truth_values(case).items() for case in cases]
        rows = np.full((len(observed), len(self.observable)), np.nan)
        for case, pairs in enumerate(observed):
            for text, value in pairs:
                columns, positive = self._columns_of.get(text) or self._find(text)
                for column in columns:
                    if rows[case, column] == (value != positive):
                        message = f"`{self.observable[column]}` is true and false in case {case}"
                        raise InconsistentEvidenceError(message)
                    rows[case, column] = value == positive
        return self._defaults_like.new_tensor(rows)

    def extra_repr(self) -> str:
        sizes = len(self.inputs), len(self.observable), len(self.outputs)
        return "{} inputs, {} observable, {} outputs".format(*sizes)

    @cached_property
    def evidence_function(self) -> CircuitFunction:
        return CircuitFunction(self.columns.flatten(()), True, self._backend, self._log_inputs)

    @cached_property
    def _marginals(self) -> CircuitFunction:
        flat = self.columns.flatten(self.outputs)
        return CircuitFunction(flat, self._log, self._backend, self._log_inputs)

    def _find(self, text: str) -> tuple[list[int], bool]:
        """Find the columns of a pattern, of a negated atom, or of one that is spelt otherwise."""
        pattern = self._vocabulary.predicates.read(text)
        columns = [self._columns_of[atom][0][0] for atom in self._vocabulary.instances(pattern)]
        self._columns_of[text] = columns, pattern.positive
        return self._columns_of[text]

    def _evaluate(self, function: CircuitFunction, inputs: Tensor, given: Tensor | None) -> Tensor:
        """Evaluate in the precision of the given probabilities, though the inputs may need more."""
        like = self._defaults_like if given is None else torch.as_tensor(given)
        outputs = function(inputs)
        if self._logits and may_be_below(outputs, _LEAST_EXACT_LOG):
            outputs = function(inputs.double())
        return outputs.to(precision(like))

    def _log_likelihood(self, cases: Tensor, log_shares: Tensor) -> Tensor:
        """Return the total log-probability of rows of inputs, with other learnt shares in them."""
        start, end = self.columns.first_learnt, self.columns.first_likelihood
        shares = log_shares.exp().to(cases).expand(len(cases), -1)
        return self.evidence_function(cases.slice_scatter(shares, 1, start, end)).sum()

    def _inputs(
        self, probabilities: Tensor | None, evidence: Tensor | None
    ) -> tuple[Tensor, torch.Size]:
        """Return a row of `Columns` for each case, and the shape of the batch."""
        like = self._defaults_like
        if probabilities is not None:
            like = probabilities = checked(probabilities, self.inputs, "inputs")
        shares = self.learnt() if self.learnt else like
        is_wide = self._needs_double or shares.dtype == torch.float64
        dtype = torch.float64 if is_wide else precision(like)
        if probabilities is None:
            # "No head" comes from the program too, since 1 - 0.99999999 is 0 in float32.
            parts = [
                like.new_tensor(x, dtype=dtype) for x in (self.columns.defaults, self.columns.rests)
            ]
            parts = [part.log() for part in parts] if self._logits else parts
        elif self._logits:
            parts = [self._log_outcomes(probabilities.to(dtype))]
        else:
            parts = list(self._outcomes(probabilities, dtype))
        if self.learnt:
            parts.append(shares.to(dtype))
        if evidence is not None:
            evidence = checked(evidence, self.observable, "observable")
            evidence = verified(evidence.to(precision(evidence)), self._check_evidence)
            parts.append(torch.cat((1 - evidence, evidence), -1).to(dtype).nan_to_num(1))
        elif self.observable:
            parts.append(parts[0].new_ones(2 * len(self.observable)))
        batch = parts[0].shape[:-1]
        if any(part.shape[:-1] != batch for part in parts):
            batch = torch.Size(np.broadcast_shapes(*(part.shape[:-1] for part in parts)))
            parts = [part.expand(*batch, -1) for part in parts]
        return torch.cat(parts, -1)[None, None].flatten(0, -2), batch

    def _check_evidence(self, evidence: Tensor) -> None:
        _check_range(self.observable, "the evidence on", evidence.nan_to_num(1, 2, 2))

    def _log_outcomes(self, scores: Tensor) -> Tensor:
        """Return the log-probabilities of the heads, and then of "no head" for each choice."""
        rests = scores.new_zeros(len(self._closed)).masked_fill(self._closed, -torch.inf)
        scores = torch.cat((scores, rests.expand(*scores.shape[:-1], -1)), -1)
        return verified(grouped_log_softmax(scores, self._groups, len(rests)), self._check_logs)

    def _check_logs(self, logs: Tensor) -> None:
        if (wrong := logs.isnan()).any():
            fact = self.inputs[int(wrong.nonzero()[0, -1])]
            raise InvalidProbabilityError(
                f"the logits of `{fact}` give no distribution", hint=NO_SOFTMAX
            )

    def _outcomes(self, heads: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Return the probabilities of the heads, and for each choice that of none of them."""
        slack = rounding(heads)
        heads = verified(heads.to(dtype), partial(_check_range, self.inputs, "the probability of"))
        if self._all_plain:
            return heads, 1 - heads
        sums = heads.new_zeros(*heads.shape[:-1], len(self._closed))
        sums = verified(
            sums.index_add(-1, self._choice_of, heads), partial(self._check_sums, slack)
        )
        rest = 1 - sums
        excess = torch.where(self._closed, rest, rest.clamp(max=0)).detach()
        # Dividing keeps the gradient the same whatever the compiler made of a sum of one.
        scales = torch.where(self._closed, sums, sums.detach().clamp(min=1))
        return heads / scales.index_select(-1, self._choice_of), rest - excess

    def _check_sums(self, slack: float, sums: Tensor) -> None:
        wrong = torch.where(self._closed, (sums - 1).abs(), sums - 1) > slack
        if not wrong.any():
            return
        place = tuple(wrong.nonzero()[0].tolist())
        fact, total = self.inputs[self.columns.choice_of.tolist().index(place[-1])], sums[place]
        hint = "pass them through a softmax, or make the layer with logits=True"
        if total < 1:
            hint += f", or compile the model with adjustable='{fact}' to allow less than 1"
        message = f"the probabilities of the disjunction of `{fact}` add up to {total:.6g}"
        raise InvalidProbabilityError(message, hint=hint)


def checked(values: Tensor, names: Sequence[str], attribute: str) -> Tensor:
    """Return the values as a tensor, with an entry for each name along the last axis."""
    values = torch.as_tensor(values)
    if values.shape[-1:] != (len(names),):
        raise ValueError(
            f"the last axis must have an entry for each of the layer's `{attribute}`, which are "
            f"{len(names)}, but the shape is {tuple(values.shape)}"
        )
    return values


def _check_possible(outputs: Tensor) -> None:
    if (impossible := outputs[:, -1].isinf()).any():
        raise InconsistentEvidenceError(
            f"the evidence has probability zero in case {int(impossible.nonzero()[0])}",
            hint="`log_evidence` gives minus infinity for such cases",
        )


def _check_range(names: Sequence[str], what: str, values: Tensor) -> None:
    if not values.numel():
        return
    least, most = torch.aminmax(values)
    if not 0 <= least.item() <= most.item() <= 1:
        place = tuple((~((values >= 0) & (values <= 1))).nonzero()[0].tolist())
        raise InvalidProbabilityError(
            f"{what} `{names[place[-1]]}` is {values[place]:.6g}, which is not between 0 and 1",
            hint="for a network's scores, use a sigmoid, a softmax or logits=True",
        )
