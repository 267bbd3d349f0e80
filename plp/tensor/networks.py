"""Runs the networks that many samples call, on batches as large as their inputs allow."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from plp.errors import UnknownPredicateError
from plp.ir.program import Choice
from plp.scenarios.cells import nearest
from plp.syntax.terms import Terms
from plp.tensor.labels import Call, Constant, Input, call_of, parts_of

Data = Mapping[str, Any]
"""The tensors of one sample, by name."""


class Scores(NamedTuple):
    """What one run of a network gave, with a row for each call."""

    like: Call
    values: Tensor
    members: list[tuple[int, int]]
    """They give for each row its sample, and its place among that sample's calls."""


def neural_choices(
    choices: Sequence[Choice], labels: Sequence[Terms], networks: Collection[str]
) -> list[tuple[Choice, Call]]:
    """Return the choices that networks weigh, and raise if one of those has no module."""
    found = [(x, call) for x, own in zip(choices, labels, strict=True) if (call := call_of(x, own))]
    for choice, call in found:
        for name in (x.network for x in with_embeddings([call]) if x.network not in networks):
            hint = nearest(name, networks) or f"pass networks={{{name!r}: module}}"
            message = f"no module is given for the network `{name}`"
            raise UnknownPredicateError(message, choice.clause.span, hint)
    return found


def with_embeddings(calls: Iterable[Call]) -> list[Call]:
    """Return the distinct calls, and those whose outputs they take."""
    return list(dict.fromkeys(part for part in parts_of(calls) if type(part) is Call))


class Run:
    """One pass of the networks over a batch. `describe` names a sample in messages."""

    def __init__(
        self, networks: nn.ModuleDict, data: Sequence[Data], describe: Callable[[int], str]
    ) -> None:
        self._networks, self._data, self._describe = networks, data, describe
        self._embeddings: dict[tuple[int, Call], Any] = {}

    def scores(self, calls: Sequence[Sequence[Call]]) -> list[Scores]:
        """Make the calls of each sample, which include those for its embeddings."""
        kinds: defaultdict[tuple[int, str, int, bool, int], list[tuple[int, int]]]
        kinds = defaultdict(list)
        for sample, own in enumerate(calls):
            for place, (network, inputs, classes, is_fact, depth) in enumerate(own):
                kinds[depth, network, classes, is_fact, len(inputs)].append((sample, place))
        found = []
        for kind in sorted(kinds):
            everyone = kinds[kind]
            columns = [
                [self._value(calls[sample][place].inputs[at], sample) for sample, place in everyone]
                for at in range(kind[-1])
            ]
            like = calls[everyone[0][0]][everyone[0][1]]
            for members, values in self._batches(like.network, everyone, columns):
                outputs = self._outputs(like, members, values)
                if like.classes:
                    found.append(Scores(like, outputs, members))
                else:
                    keys = ((sample, calls[sample][place]) for sample, place in members)
                    self._embeddings.update(zip(keys, outputs, strict=True))
        return found

    def _value(self, given: Input, sample: int) -> Any:
        data = self._data[sample]
        if type(given) is Call:
            return self._embeddings[sample, given]
        if isinstance(given, Constant):
            if given.name in data or not isinstance(given.value, tuple):
                return data.get(given.name, given.value)
            items = [self._value(item, sample) for item in given.value]
            return self._stacked(items) if len(set(map(_form, items))) == 1 else items
        try:
            return data[given]  # type: ignore[index]
        except KeyError:
            raise ValueError(
                f"{self._describe(sample)} has no tensor for {given!r}, only for {list(data)}. "
                "To pass a constant as a value, write a number or a string in double quotes"
            ) from None

    def _batches(
        self, network: str, members: list[tuple[int, int]], columns: list[list[Any]]
    ) -> Iterable[tuple[list[tuple[int, int]], list[list[Any]]]]:
        """Split the calls by the shapes of their inputs, unless the network collates them."""
        forms = [list(map(_form, column)) for column in columns]
        if all(len(set(own)) == 1 for own in forms) or hasattr(self._networks[network], "collate"):
            return [(members, columns)]
        rows = defaultdict(list)
        for row, form in enumerate(zip(*forms, strict=True)):
            rows[form].append(row)
        return [
            ([members[row] for row in own], [[column[row] for row in own] for column in columns])
            for own in rows.values()
        ]

    def _outputs(self, like: Call, members: list[tuple[int, int]], columns: list[list[Any]]) -> Any:
        network: Any = self._networks[like.network]
        try:
            outputs = network(*map(getattr(network, "collate", self._stacked), columns))
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            shapes = ", ".join(_shown(column[0]) for column in columns)
            raise ValueError(
                f"{self._describe(members[0][0])}: the network {like.network!r} failed on "
                f"inputs like its own ({shapes}): {error}"
            ) from error
        return rows_of(like, outputs, len(members), f"{self._describe(members[0][0])}: ")

    def _stacked(self, values: list[Any]) -> Any:
        """Return tensors, arrays or numbers as one tensor, and other values as they are."""
        if isinstance(values[0], Tensor):
            return torch.stack(values)
        if not isinstance(values[0], int | float | np.ndarray | np.number):
            return values
        stacked = torch.as_tensor(np.array(values))
        like = next(self._networks.parameters(), torch.empty(0))
        return stacked.to(like) if stacked.is_floating_point() else stacked.to(like.device)


def rows_of(call: Call, outputs: Any, rows: int, blamed: str = "") -> Any:
    """Return a network's outputs for so many calls. Without inputs it gives one row for all."""
    count, classes = rows if call.inputs else 1, call.classes
    if isinstance(outputs, Tensor):
        is_transposed = outputs.shape == (classes, count) and 1 < count != classes > 1
        if classes and outputs.numel() == count * classes and not is_transposed:
            return (
                outputs.reshape(rows, classes) if call.inputs else outputs.ravel().expand(rows, -1)
            )
        if not classes and outputs.shape[:1] == (count,):
            return outputs.expand(rows, *outputs.shape[1:])
    elif not classes and isinstance(outputs, list) and len(outputs) == rows:
        return outputs
    wanted = f"{classes} probabilities" if classes else "an embedding"
    raise ValueError(
        f"{blamed}the network {call.network!r} must give {wanted} for each of {count} inputs, "
        f"but gave {_shown(outputs)}"
    )


def _form(value: Any) -> Hashable:
    """Return a key that two values share if they can be stacked."""
    if isinstance(value, Tensor):
        return value.shape
    if isinstance(value, np.ndarray):
        return np.ndarray, value.shape
    return float if isinstance(value, int | float | np.number) else None


def _shown(value: Any) -> str:
    if isinstance(value, Tensor | np.ndarray):
        return f"the shape {tuple(value.shape)}"
    return f"a value of type {type(value).__name__}"
