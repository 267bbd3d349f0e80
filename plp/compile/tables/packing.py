"""Rows packed into integers, and numbered by their content."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import accumulate
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plp.circuit.cores import on_all_cores, slices
from plp.circuit.wiring import Indices

Columns = NDArray[np.unsignedinteger]
"""A column of values for each variable: shaped (variables, rows)."""
Words = list[NDArray[np.uint64]]
"""Rows packed into integers: one array for each 64 bits."""

WORD = 1 << 64
_VALUES_PER_WORD = WORD - 1
_DIRECTLY_ADDRESSED = 1024
_BUCKET = 1 << 16
_ODD_MIXER = np.uint64(0x9E3779B97F4A7C15)


def pack(table: Columns, columns: Sequence[int], radices: Sequence[int], skip: int = 0) -> Words:
    """Rows as numbers with digits of these radices; `columns` fill those after the first `skip`."""
    words = []
    for start, units in _digits(tuple(radices), _VALUES_PER_WORD):
        first, end = max(start, skip), min(start + len(units), skip + len(columns))
        own = list(columns[first - skip : end - skip]) if first < end else []
        units = units[first - start : first - start + len(own)]
        words.append(np.einsum("c,cr->r", units, table[own], dtype=np.uint64))
    return words


@lru_cache(maxsize=1024)
def _digits(radices: tuple[int, ...], per_word: int) -> list[tuple[int, NDArray[np.uint64]]]:
    """For each word, its first digit and what its digits are worth. The last digit is worth 1."""
    words: list[list[int]] = [[]]
    unit = 1
    for radix in reversed(radices):
        if unit * radix > per_word:
            words.append([])
            unit = 1
        words[-1].append(unit)
        unit *= radix
    starts = accumulate(map(len, reversed(words)), initial=0)
    return list(zip(starts, (np.array(w[::-1], np.uint64) for w in reversed(words)), strict=False))


def as_words(masks: NDArray[np.unsignedinteger]) -> Words:
    per_word = 8 // masks.itemsize
    padded = np.zeros((masks.shape[1], (len(masks) // per_word + 1) * per_word), masks.dtype)
    padded[:, : len(masks)] = masks.T
    return list(padded.view(np.uint64).T[: max(1, -(-len(masks) // per_word))])


def is_addressable(space: int, count: int) -> bool:
    """Whether keys below `space` may index an array, as there are hardly more than `count`."""
    return space <= 4 * count + _DIRECTLY_ADDRESSED


def identify(words: Words, space: int) -> tuple[Indices, Indices]:
    """A number for each row, the same for equal rows only, and a row for each number."""
    count = len(words[0])
    if is_addressable(space, count):
        keys, by_key = words[0].view(np.int64), np.full(space, -1)
        by_key[keys] = np.arange(count)
        occurring = np.flatnonzero(by_key >= 0)
        examples = by_key[occurring]
        by_key[occurring] = np.arange(len(occurring))
        return by_key.take(keys), examples
    return _by_buckets(words, space) if count > 16 * _BUCKET else _by_sorting(words, space)


def _by_buckets(words: Words, space: int) -> tuple[Indices, Indices]:
    """Deal the rows out by their hashes, to buckets that fit the cache and that cores can share."""
    count = len(words[0])
    bits = min((count // _BUCKET).bit_length(), 10)

    def dealt(run: slice) -> tuple[list[int], list[NDArray[Any]]]:
        own = [word[run] for word in words]
        buckets = (_hashed(own) >> 64 - bits).astype(np.min_scalar_type((1 << bits) - 1))
        order, ends = buckets.argsort(kind="stable"), np.bincount(buckets, None, 1 << bits).cumsum()
        return [0, *ends.tolist()], [order + run.start, *(word.take(order) for word in own)]

    def identified(bucket: int) -> tuple[Indices, Indices, Indices]:
        pieces = ([x[ends[bucket] : ends[bucket + 1]] for x in arrays] for ends, arrays in runs)
        rows, *own = map(np.concatenate, zip(*pieces, strict=True))
        local, examples = _by_sorting(own, space) if len(rows) else (rows, rows)
        return rows, local, rows.take(examples)

    runs = on_all_cores(dealt, slices(count, 2 * _BUCKET))
    numbers, found, size = np.empty(count, np.intp), [], 0
    for some in slices(1 << bits, 32):
        for rows, local, examples in on_all_cores(identified, range(1 << bits)[some]):
            numbers[rows] = local + size
            found.append(examples)
            size += len(examples)
    return numbers, np.concatenate(found)


def _by_sorting(words: Words, space: int) -> tuple[Indices, Indices]:
    order, is_new = _grouped(words, space)
    examples, numbers = order.compress(is_new), np.empty(len(order), np.intp)
    is_new[:1] = False
    numbers[order] = is_new.cumsum(dtype=np.int32)
    return numbers, examples


def _grouped(words: Words, space: int) -> tuple[Indices, NDArray[np.bool_]]:
    """An order of the rows that puts equal ones together, and where each group starts."""
    count = len(words[0])
    bits = count.bit_length()
    is_exact = len(words) == 1 and space << bits < WORD
    shift = np.uint64(bits)
    keys = (words[0] if is_exact else _hashed(words) >> shift) << shift
    keys |= np.arange(count, dtype=np.uint64)
    keys.sort()  # with the row in the low bits, as sorting is much faster than `argsort`
    order = (keys & (1 << bits) - 1).view(np.int64)
    keys >>= shift
    if is_exact:
        return order, _changes([keys])
    is_new = _changes(word.take(order) for word in words)
    if (collided := keys[1:][is_new[1:] & (keys[1:] == keys[:-1])]).size:
        mixed = np.flatnonzero(np.isin(keys, collided))
        rows = order[mixed]
        order[mixed] = rows[np.lexsort([*(word[rows] for word in words), keys[mixed]])]
        is_new = _changes(word.take(order) for word in words)
    return order, is_new


def _hashed(words: Words) -> NDArray[np.uint64]:
    keys = np.zeros(len(words[0]), np.uint64)
    for word in words:
        keys ^= keys >> 29
        keys ^= word
        keys ^= word >> 32
        keys *= _ODD_MIXER
    return keys


def _changes(words: Iterable[NDArray[np.uint64]]) -> NDArray[np.bool_]:
    """Which rows differ from the one before."""
    return np.append(True, reduce(or_, (word[1:] != word[:-1] for word in words)))
