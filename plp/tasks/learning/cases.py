"""The distinct examples of one ground program, as sparse arrays of literals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import log
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.wiring import Indices, Values
from plp.ir.program import FALSE, Literal
from plp.tasks.learning.examples import Group

Doubts: TypeAlias = tuple[tuple[Literal, float], ...]
"""Virtual evidence: each literal, with the factor below 1 on the worlds where it holds."""


class Cases(NamedTuple):
    """Case `c` observes the literals from `starts[c]` to `starts[c + 1]`, each of them once."""

    starts: Indices
    literals: Indices
    doubts: Mapping[int, Doubts]

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> Indices:
        """The case of each of `literals`."""
        return np.arange(self.size).repeat(np.diff(self.starts))


def distinct_cases(group: Group) -> tuple[Cases, Indices, Values]:
    """Return the cases and, for each example, its case and the logarithm of a constant factor."""
    ground, size = group.ground, len(group.numbers)
    scales = np.full(size, float(ground.log_scale))
    doubts: defaultdict[int, list[tuple[Literal, float]]] = defaultdict(list)
    certain = []
    for row, literal, if_false, if_true in group.virtual:
        low, high = sorted((if_false, if_true))
        doubted = literal if if_true < if_false else -literal
        scales[row] += log(high or 1)
        if not low:
            certain.append((row, -doubted if high else FALSE))
        elif low < high:
            doubts[row].append((doubted, low / high))
    own = np.array([observation.literal for observation in ground.evidence], np.intp)
    more = np.array(certain, np.intp).reshape(-1, 2).T
    rows = np.concatenate([group.rows, more[0], np.arange(size).repeat(len(own))])
    seen = np.sign(group.atoms) * np.array([0, *ground.observable.values()])[np.abs(group.atoms)]
    literals = np.concatenate([seen, more[1], np.tile(own, size)])
    atoms = len(ground.names)
    keys = np.sort(rows * 2 * atoms + literals + atoms)
    rows, literals = np.divmod(keys[np.diff(keys, prepend=-1) > 0], 2 * atoms)
    literals -= atoms
    data, starts = literals.tobytes(), rows.searchsorted(np.arange(size + 1)) * literals.itemsize
    number: dict[tuple[bytes, Doubts], int] = {}
    kinds = [
        number.setdefault((data[start:end], tuple(doubts.get(row, ()))), len(number))
        for row, (start, end) in enumerate(pairwise(starts.tolist()))
    ]
    return _cases(list(number)), np.array(kinds, np.intp), scales


def _cases(listed: Sequence[tuple[bytes, Doubts]]) -> Cases:
    literals = np.frombuffer(b"".join(data for data, _ in listed), np.intp)
    starts = np.cumsum([0, *(len(data) for data, _ in listed)]) // literals.itemsize
    return Cases(starts, literals, {case: x for case, (_, x) in enumerate(listed) if x})
