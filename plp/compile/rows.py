"""Sparse tables: the combinations of values that can occur, and their joins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices, Sparse, ranges
from plp.compile.support import NO_SUPPORT, General, Linear, Support, unite
from plp.graphical.factors import Columns, all_combinations, column_type
from plp.logic.simplify import Contradiction

Words = list[NDArray[np.uint64]]
"""Rows packed into integers: one array for each 64 bits."""

_WORD = 1 << 64
_VALUES_PER_WORD = _WORD - 1
_DIRECTLY_ADDRESSED = 1024
"""Keys index an array when there are hardly more of them than rows, or than this."""
_ODD_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Rows:
    """What the rows of a table stand for. Without `listed` they are all combinations, in order."""

    lengths: tuple[int, ...]
    listed: Columns | None = None
    support: Support = NO_SUPPORT
    states: Indices | None = None
    """Each row's state of `support`."""

    @cached_property
    def size(self) -> int:
        return prod(self.lengths) if self.listed is None else self.listed.shape[1]

    @property
    def columns(self) -> Columns:
        return all_combinations(self.lengths) if self.listed is None else self.listed

    def content(self) -> tuple[object, ...]:
        arrays = (self.listed, self.states, self.support.masks)
        return self.lengths, type(self.support), *(a is None or a.tobytes() for a in arrays)

    def places(self, columns: Sequence[int]) -> Indices:
        """Where each row lies in a dense table over these columns."""
        lengths = [self.lengths[column] for column in columns]
        places: Indices = np.ravel_multi_index(tuple(self.columns[list(columns)]), lengths)
        return np.broadcast_to(places, self.size)


class Overlap(NamedTuple):
    """How two lists of variables meet. In their union, the left ones keep their places."""

    right: tuple[int, ...]
    """The place of each right variable."""
    kept: tuple[int, ...]
    """The places of the result's variables."""


def join_rows(
    left: Rows,
    right: Rows,
    variables: Overlap,
    supported: Overlap,
    afford: Callable[[int, int], None],
) -> tuple[Sparse, Rows]:
    """Fastest with the smaller table on the right. Before each step, `afford` is told the pairs
    that it handles and the bytes for each, and may raise."""
    ones, others, known = left.columns, right.columns, len(left.lengths)
    lefts, rights = _matches(ones, others, right.lengths, variables.right, afford)

    from_left = [place for place in variables.kept if place < known]
    from_right = [variables.right.index(place) for place in variables.kept if place >= known]
    lengths = [*(left.lengths[c] for c in from_left), *(right.lengths[c] for c in from_right)]
    support: Support = NO_SUPPORT
    states = None
    if left.support.atoms or right.support.atoms:
        support, states = _join_supports(left, lefts, right, rights, supported, afford)
        allowed = np.flatnonzero(states >= 0)
        lefts, rights, states = lefts[allowed], rights[allowed], states[allowed]
    if not len(lefts):
        raise Contradiction

    radices = [*lengths, support.masks.shape[1]]
    words = [
        one.take(lefts) + other.take(rights)
        for one, other in zip(
            _pack(ones, from_left, radices),
            _pack(others, from_right, radices, skip=len(from_left)),
            strict=True,
        )
    ]
    if states is not None:
        words[-1] += states.view(np.uint64)
    out, examples = _identify(words, prod(radices))
    columns = np.empty((len(lengths), len(examples)), column_type(lengths))
    columns[: len(from_left)] = ones[from_left].take(lefts[examples], axis=1)
    columns[len(from_left) :] = others[from_right].take(rights[examples], axis=1)
    rows = Rows(tuple(lengths), columns)
    if support.atoms and states is not None:
        rows = Rows(tuple(lengths), columns, support, states[examples])
    return Sparse(rows.size, *(a.astype(np.int32) for a in (lefts, rights, out))), rows


def classify(rows: Rows, columns: Sequence[int], atoms: Sequence[int]) -> tuple[Rows, Rows]:
    """Group the rows that look alike on these columns and supported atoms.

    Returns the rows with their class as a further column, and a row of that kind for each class.
    """
    assert rows.states is not None
    support, states = _distinct_states(rows.support.keep(atoms)[0])
    states = states[rows.states]
    lengths = [rows.lengths[column] for column in columns]
    radices = [*lengths, support.masks.shape[1]]
    words = _pack(rows.columns, columns, radices)
    words[-1] += states.view(np.uint64)
    classes, examples = _identify(words, prod(radices))
    labelled = np.vstack([rows.columns, classes.astype(column_type([len(examples)]))])
    return (
        Rows((*rows.lengths, len(examples)), labelled, rows.support, rows.states),
        Rows(
            (*lengths, len(examples)),
            labelled[[*columns, -1]][:, examples],
            support,
            states[examples],
        ),
    )


def _matches(
    left: Columns,
    right: Columns,
    lengths: Sequence[int],
    places: Sequence[int],
    afford: Callable[[int, int], None],
) -> tuple[Indices, Indices]:
    """The pairs of rows that agree on the shared variables."""
    shared = [column for column, place in enumerate(places) if place < len(left)]
    radices = [lengths[column] for column in shared]
    ones, others = _pack(left, [places[c] for c in shared], radices), _pack(right, shared, radices)
    space = prod(radices)
    if space <= 4 * left.shape[1] + _DIRECTLY_ADDRESSED:
        keys, other_keys = ones[0].view(np.int64), others[0].view(np.int64)
    else:
        both = np.concatenate([ones, others], axis=1)
        numbers = np.unique(both[0] if len(both) == 1 else both.T, return_inverse=True, axis=0)[1]
        keys, other_keys = np.split(numbers.ravel(), [left.shape[1]])
        space = both.shape[1]
    per_key = np.bincount(other_keys, minlength=space)
    counts = per_key[keys]
    afford(int(counts.sum()), 80 + len(left))
    firsts = (np.cumsum(per_key) - per_key)[keys]
    rights = np.argsort(other_keys, kind="stable")[ranges(firsts, counts)]
    return np.arange(len(keys)).repeat(counts), rights


def _join_supports(
    left: Rows,
    lefts: Indices,
    right: Rows,
    rights: Indices,
    supported: Overlap,
    afford: Callable[[int, int], None],
) -> tuple[Support, Indices]:
    """The new states, and that of each pair of rows: -1 where an unfounded atom would leave."""
    one, other = left.support, right.support
    ones = np.zeros_like(lefts) if left.states is None else left.states[lefts]
    others = np.zeros_like(rights) if right.states is None else right.states[rights]
    keys = ones * other.masks.shape[1] + others
    pair_of, examples = _identify([keys.view(np.uint64)], one.masks.shape[1] * other.masks.shape[1])
    kind = General if General in (type(one), type(other)) else Linear
    atoms = len({*range(one.atoms), *supported.right})
    afford(len(examples), kind.masks_per_state(atoms) * (8 if kind is Linear else 24))
    united = unite(one, ones[examples], other, others[examples], supported.right)
    kept, allowed = united.keep(supported.kept)
    if not allowed.any():
        raise Contradiction
    state_of = np.full(len(examples), -1)
    support, state_of[allowed] = _distinct_states(
        replace(kept, masks=kept.masks.compress(allowed, 1))
    )
    return support, state_of[pair_of]


def _distinct_states(support: Support) -> tuple[Support, Indices]:
    numbers, examples = _identify(_as_words(support.masks), _WORD)
    return replace(support, masks=support.masks.take(examples, axis=1)), numbers


def _pack(table: Columns, columns: Sequence[int], radices: Sequence[int], skip: int = 0) -> Words:
    """Rows as numbers with digits of these radices; `columns` fill those after the first `skip`."""
    words = []
    for start, units in _digits(tuple(radices)):
        first, end = max(start, skip), min(start + len(units), skip + len(columns))
        own = list(columns[first - skip : end - skip]) if first < end else []
        units = units[first - start : first - start + len(own)]
        words.append(np.einsum("c,cr->r", units, table[own], dtype=np.uint64))
    return words


@lru_cache(maxsize=1024)
def _digits(radices: tuple[int, ...]) -> list[tuple[int, NDArray[np.uint64]]]:
    """For each word, its first digit and what its digits are worth. The last digit is worth 1."""
    words: list[list[int]] = [[]]
    unit = 1
    for radix in reversed(radices):
        if unit * radix > _VALUES_PER_WORD:
            words.append([])
            unit = 1
        words[-1].append(unit)
        unit *= radix
    starts = accumulate(map(len, reversed(words)), initial=0)
    return list(zip(starts, (np.array(w[::-1], np.uint64) for w in reversed(words)), strict=False))


def _as_words(masks: NDArray[np.unsignedinteger]) -> Words:
    per_word = 8 // masks.itemsize
    padded = np.zeros((masks.shape[1], (len(masks) // per_word + 1) * per_word), masks.dtype)
    padded[:, : len(masks)] = masks.T
    return list(padded.view(np.uint64).T[: max(1, -(-len(masks) // per_word))])


def _identify(words: Words, space: int) -> tuple[Indices, Indices]:
    """A number for each row, the same for equal rows only, and a row for each number."""
    count = len(words[0])
    if space <= 4 * count + _DIRECTLY_ADDRESSED:
        example = np.full(space, -1)
        example[words[0].view(np.int64)] = np.arange(count)
        occurs = example >= 0
        return (np.cumsum(occurs) - 1)[words[0].view(np.int64)], example[occurs]
    bits = count.bit_length()
    if len(words) == 1 and space << bits < _WORD:
        keys = words[0] << bits
    else:
        keys = np.zeros(count, np.uint64)
        for word in words:
            keys = (keys ^ keys >> 29 ^ word ^ word >> 32) * _ODD_MIXER
        keys &= _WORD - (1 << bits)
    keys |= np.arange(count, dtype=np.uint64)
    keys.sort()  # with the row in the low bits, as sorting is much faster than `argsort`
    order = (keys & (1 << bits) - 1).view(np.int64)
    keys >>= bits
    is_new = _changes(words, order)
    if (collided := keys[1:][is_new[1:] & (keys[1:] == keys[:-1])]).size:
        mixed = np.flatnonzero(np.isin(keys, collided))
        order[mixed] = order[mixed][
            np.lexsort([*(word[order[mixed]] for word in words), keys[mixed]])
        ]
        is_new = _changes(words, order)
    numbers = np.empty(count, np.intp)
    numbers[order] = np.cumsum(is_new) - 1
    return numbers, order[is_new]


def _changes(words: Words, order: Indices) -> NDArray[np.bool_]:
    """Which rows, taken in this order, differ from the one before."""
    changes = np.zeros(len(order), bool)
    changes[:1] = True
    for word in words:
        word = word.take(order)
        changes[1:] |= word[1:] != word[:-1]
    return changes
