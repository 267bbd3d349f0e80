"""The probabilities of all the outcomes of a batch of samples, in one vector."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from plp.errors import InvalidProbabilityError
from plp.tensor.function import Backend
from plp.tensor.mixed import evaluate_mixed
from plp.tensor.networks import Scores
from plp.tensor.sample_circuits import FIRST_CALL, FIXED, LEARNT, Prepared, Row
from plp.tensor.samples import Samples
from plp.tensor.scores import NO_SOFTMAX, finite_above, precision, rounding

_LARGEST_COST = 1e9


class SampleBatch:
    """`values` holds the learnt shares, the fixed labels, and what the networks gave.

    With `logits` all of them are logarithms.
    """

    def __init__(
        self,
        samples: Samples,
        prepared: Sequence[Prepared],
        scores: Sequence[Scores],
        shares: Tensor,
        logits: bool,
    ) -> None:
        self._samples, self._prepared, self._logits = samples, prepared, logits
        parts = [shares, *(own.values for own in scores)]
        self.dtype = torch.float64 if torch.float64 in map(precision, parts) else torch.float32
        """Of the results."""
        device = parts[-1].device
        self._like = torch.empty(0, dtype=_widest(device), device=device)
        self._firsts = list(accumulate((FIRST_CALL + len(x.calls) for x in prepared), initial=0))
        starts, end = [0] * self._firsts[-1], len(shares)
        for first, own in zip(self._firsts, prepared, strict=False):
            starts[first + FIXED], end = end, end + len(own.fixed)
        fixed = self._like.new_tensor(np.concatenate([own.fixed for own in prepared]))
        parts = [shares.to(self._like), fixed.log() if logits else fixed]
        for run in scores:
            width = run.like.classes + run.like.is_fact
            for sample, place in run.members:
                starts[self._firsts[sample] + FIRST_CALL + place], end = end, end + width
            parts.append(self._outcomes(run).flatten())
        self._starts, self._shares = np.array(starts), len(shares)
        """Where each source of each sample starts."""
        self.values = torch.cat(parts)

    def evaluate(self, values: Tensor, rows: Sequence[Sequence[Row]], backend: Backend) -> Tensor:
        """Return the logarithms of the outputs of each sample's rows, one row after another."""
        flats = [row.flat for own in rows for row in own]
        sizes = np.array([flat.inputs for flat in flats])
        sources, places = np.concatenate([row.inputs for own in rows for row in own]).T
        firsts = np.repeat(self._firsts[:-1], list(map(len, rows))).repeat(sizes)
        index = np.zeros((len(flats), sizes.max()), np.int64)
        index[np.arange(sizes.max()) < sizes[:, None]] = self._starts[firsts + sources] + places
        inputs = values.index_select(0, torch.from_numpy(index.ravel()).to(values.device))
        return evaluate_mixed(flats, inputs.view(index.shape), self._logits, backend)

    def costs(self, values: Tensor) -> list[list[list[float]]]:
        """Return minus the log-probabilities in each source of each sample."""
        logs = values.detach() if self._logits else values.detach().log()
        costs, found = (-logs).clamp(max=_LARGEST_COST).tolist(), []
        for first, own in zip(self._firsts, self._prepared, strict=False):
            sizes = {LEARNT: self._shares, FIXED: len(own.fixed)}
            sizes.update(enumerate((x.classes + x.is_fact for x in own.calls), FIRST_CALL))
            starts = self._starts[first : first + len(sizes)].tolist()
            found.append([costs[start : start + sizes[x]] for x, start in enumerate(starts)])
        return found

    def _outcomes(self, run: Scores) -> Tensor:
        """Return a distribution for each call. That of a fact is over true and false."""
        given = run.values.to(self._like)
        if self._logits:
            logs = finite_above(pad(given, (0, 1)) if run.like.is_fact else given).log_softmax(1)
            self._check(run, ~logs.detach().isnan(), "logits without a softmax", NO_SOFTMAX)
            return logs
        hint = "end it with a softmax or a sigmoid, or pass logits=True to `to_torch`"
        if run.like.is_fact:
            outcomes = torch.cat((given, 1 - given), 1)
            self._check(run, outcomes.detach() >= 0, "no probability", hint)
            return outcomes
        sums = given.sum(1, keepdim=True)
        is_right = (given.detach() >= 0) & ((sums.detach() - 1).abs() <= rounding(run.values))
        self._check(run, is_right, "no probabilities that add up to 1", hint)
        return given / sums

    def _check(self, run: Scores, is_right: Tensor, fault: str, hint: str) -> None:
        if not is_right.is_meta and not is_right.all():
            row = int((~is_right).nonzero()[0, 0])
            with self._samples.blamed(run.members[row][0]):
                message = f"the network `{run.like.network}` gave {fault}"
                raise InvalidProbabilityError(message, hint=hint)


def _widest(device: torch.device) -> torch.dtype:
    """Each case runs alone, so doubles cost no more. Apple's GPUs have none."""
    return torch.float32 if device.type == "mps" else torch.float64
