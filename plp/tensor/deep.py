"""The semantic layer whose distribution is a circuit on the constraint's own vtree."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.layered import ONE, Layer
from plp.algebra.projection import project
from plp.algebra.regions import Regions
from plp.algebra.restructuring import restructure
from plp.batch.compiled_circuit import CompiledCircuit
from plp.circuit.wiring import Sparse
from plp.tensor.constraint import check_size, differentiated, pick, possible, safe_log
from plp.tensor.function import Backend
from plp.tensor.latent import LatentTree, Pass, Values
from plp.tensor.names import Loading
from plp.tensor.semantic import SemanticLayer, cut_off, flattened
from plp.tensor.sums import DenseSums, Matrix, MonarchSums

_UNIT_LIMIT = 12.0
"""A unit may move a label's logit so far, which keeps the units of one row from underflowing."""
_JOIN, _NO_LABEL = "", "%"
"""`names` lists the vtree in postfix order. These mark a split, and an atom that is no label."""


class DeepLayer(SemanticLayer):
    """`q` has `rank` units at each node of the vtree, and dense or Monarch sum layers between.

    The gate gives each label a logit and a shift of it for each unit, and then the sums' scores.
    """

    def __init__(
        self,
        compiled: CompiledCircuit,
        labels: Sequence[str],
        features: int,
        rank: int,
        backend: Backend,
        monarch: bool,
    ) -> None:
        super().__init__(compiled, labels, rank, backend)
        count = len(self.labels)
        self.sums = MonarchSums(rank, count - 1) if monarch else DenseSums(rank)
        self._sizes = [count * (1 + rank), (count - 1) * self.sums.scores_per_layer]
        if not monarch:
            check_size(features * self._sizes[1], 'lower the rank, or use structure="monarch"')
        self.gate = nn.Linear(features, sum(self._sizes))
        self._circuit = project(compiled.circuit, compiled.weights, compiled.observable)
        self._follow(_postfix(self._circuit.regions, set(self.labels)))

    def rearrange(self, loading: Loading, saved: Sequence[str] | None) -> None:
        """Take on the saved vtree: the parameters belong to it, and a compiler may pick another."""
        if not any(key.startswith(loading.prefix + "gate.") for key in loading.state):
            return
        if saved is None or (len(saved) > 1 and _JOIN not in saved):
            loading.errors.append("the gate was saved by a mixture")
        elif others := set(saved) ^ set(self.names):
            atom = min(others).removeprefix(_NO_LABEL)
            loading.errors.append(f"the gate was saved for other labels: see `{atom}`")
        elif saved != self.names:
            self._follow(saved)

    def _follow(self, names: Sequence[str]) -> None:
        labels, regions = set(self.labels), _vtree(names, self.observable)
        moved = restructure(self._circuit, regions)
        self.names, self._tree = names, LatentTree(moved, self.observable, labels)
        self._alone = LatentTree(_unconstrained(regions, labels), self.observable, labels)
        place = {label: i for i, label in enumerate(x for x in names if x in labels)}
        self._order = [place[label] for label in self.labels]

    def _log_q(self, scores: Tensor, known: Tensor) -> Tensor:
        scores, seen, batch = flattened(scores, self._spread(known))
        return self._forward(self._alone, scores, seen)[0].log_total.view(batch)

    def _log_total(self, scores: Tensor, seen: Tensor) -> Tensor:
        return self._forward(self._tree, scores, seen)[0].log_total

    def _marginals(self, scores: Tensor, seen: Tensor) -> Tensor:
        return differentiated(lambda tilted: self._log_total(scores.clone(), tilted), seen)

    def _sample(
        self, scores: Tensor, seen: Tensor, count: int, generator: torch.Generator | None
    ) -> Tensor:
        done, sums = self._forward(self._tree, scores, seen)
        possible(done.log_total)
        return self._tree.descend(done, sums, count, partial(pick, generator=generator))[0]

    def _candidates(self, scores: Tensor, seen: Tensor) -> Tensor:
        """Walk down by the heaviest choices, and add the best labels for that walk's units."""
        done, sums = self._forward(self._tree, scores, seen)
        possible(done.log_total)
        greedy, (units,) = self._tree.descend(done, sums, 1, lambda logs: logs.argmax(-1))
        logits, shifts = self._logits(scores)
        shifts = shifts.take_along_dim(units[:, self._label_places, None], -1)[..., 0]
        best = self.constraint.worlds(self._independent(cut_off(logits + shifts)) * seen, None)
        return torch.cat((best[None], greedy))

    def _logits(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        own = torch.unflatten(scores[:, : self._sizes[0]], -1, (len(self.labels), -1))[
            :, self._order
        ]
        return cut_off(own[..., 0]), own[..., 1:].clamp(-_UNIT_LIMIT, _UNIT_LIMIT)

    def _forward(
        self, tree: LatentTree, scores: Tensor, seen: Tensor
    ) -> tuple[Pass, Sequence[Matrix]]:
        logits, shifts = self._logits(scores)
        scales = safe_log(seen) + self._independent(logits).log()
        # The scale holds the label's own probability, and each unit its ratio to that.
        signed, moved = (
            torch.stack((-x, x), 1) for x in (logits.T[:, None], shifts.permute(1, 2, 0))
        )
        ratios = nn.functional.logsigmoid(signed + moved) - nn.functional.logsigmoid(signed)
        units = dict(zip(self.labels, ratios.exp().contiguous().unbind(), strict=True))
        ones = scores.new_ones(2, 1, len(scores))
        leaves = [
            Values(own, units.get(atom, ones))
            for atom, own in zip(self.observable, scales.permute(1, 2, 0).unbind(), strict=True)
        ]
        shape = len(self.labels) - 1, self.sums.scores_per_layer
        sums = self.sums(torch.unflatten(scores[:, self._sizes[0] :], -1, shape))
        return tree.forward(leaves, sums), sums


def _postfix(vtree: Regions, labels: Collection[str]) -> list[str]:
    names, pending = [], [len(vtree.nodes) - 1]
    while pending:
        if isinstance(node := vtree.nodes[pending.pop()], str):
            names.append(node if node in labels else _NO_LABEL + node)
        else:
            names.append(_JOIN)
            pending += node[0]
    return names[::-1]


def _vtree(names: Sequence[str], atoms: tuple[str, ...]) -> Regions:
    trees: list[Any] = []
    for name in names:
        trees.append(
            (trees.pop(-2), trees.pop()) if name == _JOIN else name.removeprefix(_NO_LABEL)
        )
    return Regions(Regions.nested(trees[0]).nodes, atoms)


def _unconstrained(vtree: Regions, labels: Collection[str]) -> LayeredCircuit:
    """Return a circuit that allows any labels, and only false for the other atoms."""
    both, zeros = np.arange(2), np.zeros(2, np.intp)
    label = Layer(Sparse(1, both, zeros, zeros), ONE.repeat(2, 0))
    other = Layer(Sparse(1, zeros[:1], zeros[:1], zeros[:1]), ONE)
    return LayeredCircuit(vtree, [[label if x in labels else other] for x in vtree.nodes])
