"""The networks' part of a batch whose cases all make the same calls."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from plp.tensor.labels import Call, Constant, parts_of
from plp.tensor.networks import Run, rows_of, with_embeddings


class UniformCalls:
    def __init__(self, calls: Sequence[Call]) -> None:
        kinds = defaultdict(list)
        for place, call in enumerate(calls):
            kinds[call.network, len(call.inputs), call.classes].append(place)
        self.order = [place for places in kinds.values() for place in places]
        """The scores of the calls at these places follow each other in this order."""
        self._kinds = [[calls[place] for place in places] for places in kinds.values()]
        self._calls = [calls[place] for place in self.order]
        parts = list(parts_of(self._calls))
        names = (x.name if type(x) is Constant else x for x in parts)
        self._names = tuple(dict.fromkeys(name for name in names if type(name) is str))
        """The data may hold these names, since a tensor can also take the place of a number."""
        self.inputs = tuple(dict.fromkeys(part for part in parts if type(part) is str))
        self._is_plain = all(type(x) is str for call in calls for x in call.inputs)

    def scores(self, networks: nn.ModuleDict, data: Mapping[str, Any] | None) -> Tensor | None:
        """Return a row for each case, with the classes of each call."""
        if not isinstance(data := {} if data is None else data, Mapping):
            hint = "a list of samples goes to `log_probability` or `predict`"
            raise TypeError(f"the data is a dict of tensors, by the names {self.inputs}; {hint}")
        if not self._calls:
            return None
        if missing := [name for name in self.inputs if name not in data]:
            raise ValueError(f"the data has no tensor for {missing[0]!r}; it needs {self.inputs}")
        data = {name: data[name] for name in self._names if name in data}
        if len(sizes := set(map(len, data.values()))) > 1:
            raise ValueError(f"the tensors of one batch have different lengths: {sorted(sizes)}")
        cases = max(sizes, default=1)
        if self._is_plain and all(_can_join(networks, calls, data) for calls in self._kinds):
            return torch.cat([_joined(networks, calls, data, cases) for calls in self._kinds], 1)
        return self._case_by_case(networks, data, cases)

    def _case_by_case(self, networks: nn.ModuleDict, data: Mapping[str, Any], cases: int) -> Tensor:
        """Treat the cases as samples, for embeddings, values and inputs of different lengths."""
        if not cases:
            like = next(networks.parameters(), torch.empty(0))
            return like.new_empty(0, sum(call.classes for call in self._calls))
        columns = {name: list(batch) for name, batch in data.items()}
        samples = [{name: own[case] for name, own in columns.items()} for case in range(cases)]
        calls = with_embeddings(self._calls)
        found = Run(networks, samples, "case {}".format).scores([calls] * cases)
        entries, end = {}, 0
        for run in found:
            for sample, place in run.members:
                entries[sample, calls[place]] = range(end, end := end + run.like.classes)
        index = [[x for call in self._calls for x in entries[case, call]] for case in range(cases)]
        values = torch.cat([run.values.flatten() for run in found])
        return values[torch.tensor(index, device=values.device)]


def _can_join(networks: nn.ModuleDict, calls: Sequence[Call], data: Mapping[Any, Any]) -> bool:
    columns = [[data[x] for x in names] for names in zip(*(x.inputs for x in calls), strict=True)]
    return not hasattr(networks[calls[0].network], "collate") and all(
        isinstance(x, Tensor) and x.shape == own[0].shape for own in columns for x in own
    )


def _joined(
    networks: nn.ModuleDict, calls: Sequence[Call], data: Mapping[Any, Any], cases: int
) -> Tensor:
    """Run a network on the whole batches of all its calls."""
    like, columns = calls[0], zip(*(call.inputs for call in calls), strict=True)
    outputs = networks[like.network](*(torch.cat([data[x] for x in own]) for own in columns))
    scores: Tensor = rows_of(like, outputs, len(calls) * cases)
    return scores.reshape(len(calls), cases, like.classes).transpose(0, 1).flatten(1)
