"""The probabilities of all the outcomes of a batch of samples, in one vector."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from plp.errors import InvalidProbabilityError
from plp.tensor.function import Backend
from plp.tensor.mixed import evaluate_mixed
from plp.tensor.networks import Scores
from plp.tensor.sample_circuits import FIRST_CALL, FIXED, Prepared
from plp.tensor.samples import Samples
from plp.tensor.scores import NO_SOFTMAX, finite_above, precision, rounding

_LARGEST_COST = 1e9


class SampleBatch:
    """The vector holds the learnt shares, then the fixed labels, then what the networks gave.

    With `logits` all of them are logarithms. Given `proofs`, each query is bounded by so many.
    """

    def __init__(
        self,
        samples: Samples,
        prepared: Sequence[Prepared],
        scores: Sequence[Scores],
        shares_like: Tensor,
        logits: bool,
        proofs: int | None,
    ) -> None:
        self._samples, self.prepared, self._logits, self._proofs = samples, prepared, logits, proofs
        parts = [shares_like, *(own.values for own in scores)]
        self.dtype = torch.float64 if torch.float64 in map(precision, parts) else torch.float32
        """The results have this type."""
        # Each case runs alone, so doubles cost no more. Apple's GPUs have none.
        self._like = parts[-1].new_empty(0, dtype=torch.float if parts[-1].is_mps else torch.double)
        self._firsts = list(accumulate((FIRST_CALL + len(x.calls) for x in prepared), initial=0))
        self._starts, end = [0] * self._firsts[-1], len(shares_like)
        """Each source of each sample starts at this place in the vector."""
        for first, own in zip(self._firsts, prepared, strict=False):
            self._starts[first + FIXED], end = end, end + len(own.fixed)
        fixed = self._like.new_tensor(np.concatenate([own.fixed for own in prepared]))
        self._parts = [fixed.log() if logits else fixed]
        for run in scores:
            width = run.like.classes + run.like.is_fact
            for sample, place in run.members:
                self._starts[self._firsts[sample] + FIRST_CALL + place], end = end, end + width
            self._parts.append(self._outcomes(run).flatten())

    def evaluate(self, log_shares: Tensor, backend: Backend) -> tuple[Tensor, list[int]]:
        """Return the logarithms of all rows' outputs, and where the rows of each sample start."""
        shares = log_shares.to(self._like)
        values = torch.cat((shares if self._logits else shares.exp(), *self._parts))
        rows = [own.rows for own in self.prepared]
        if self._proofs:
            logs = values.detach() if self._logits else values.detach().log()
            costs = (-logs).clamp(max=_LARGEST_COST).tolist()
            for number, (first, own) in enumerate(zip(self._firsts, self.prepared, strict=False)):
                assert own.bounded
                with self._samples.blamed(number):
                    rows[number] = own.bounded(partial(self._cost, costs, first), self._proofs)
        flats, counts = [row.flat for own in rows for row in own], list(map(len, rows))
        sizes = np.array([flat.inputs for flat in flats])
        sources, places = np.concatenate([row.inputs for own in rows for row in own]).T
        sources += np.repeat(self._firsts[:-1], counts).repeat(sizes)
        index = np.zeros((len(flats), sizes.max()), np.int64)
        index[np.arange(sizes.max()) < sizes[:, None]] = np.array(self._starts)[sources] + places
        inputs = values.index_select(0, torch.from_numpy(index.ravel()).to(values.device))
        logs = evaluate_mixed(flats, inputs.view(index.shape), self._logits, backend)
        return logs, list(accumulate(counts, initial=0))

    def _cost(self, costs: Sequence[float], first: int, source: int, place: int) -> float:
        return costs[self._starts[first + source] + place]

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
