"""Sets of rows of integers, and joins, a whole array at a time. A row is an array's column."""

from collections.abc import Sequence

import numpy as np

from plp.syntax.columns import Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ROWS_AT_ONCE, _WORTH_SORTING = 1 << 15, 1 << 10

# Once it has freed a block, glibc keeps all smaller ones for reuse. Otherwise the kernel would map
# and clear fresh pages for every large array, which takes a third of a batch's time.
np.empty(31 << 20, np.uint8)


def stacked(columns: Sequence[Array], size: int) -> Array:
    if len(columns) == 1 and columns[0].flags.writeable:
        return columns[0][None]
    return np.stack(columns) if columns else np.empty((0, size), np.int64)


def ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of `range(start, start + length)` for each pair."""
    shifts: Array = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    shifts += np.arange(len(shifts))
    return shifts


def owners(lengths: Array) -> Array:
    """Return for each member of those ranges the number of its range."""
    return np.arange(len(lengths)).repeat(lengths)


def grown(array: Array, size: int) -> Array:
    """Return the array, or a copy with room for at least `size` along the last axis."""
    if size <= array.shape[-1]:
        return array
    larger = np.empty((*array.shape[:-1], max(size, 2 * array.shape[-1])), array.dtype)
    larger[..., : array.shape[-1]] = array
    return larger


class RowSet:
    """Numbers distinct rows as they come. It is a hash table with linear probing."""

    def __init__(self, width: int) -> None:
        self.size = self._entered = 0
        self._rows = np.zeros((width, 1), np.int64)
        self._slots = np.full(16, -1, np.int32)

    @property
    def rows(self) -> Array:
        return self._rows[:, : self.size]

    def find(self, rows: Array) -> Array:
        """Return the number of each row, or -1."""
        self._make_room(0)
        return np.concatenate([self._probe(some, False)[0] for some in _batches(rows)])

    def add(self, rows: Array) -> Array:
        """Return the number of each row. The first rows to be added may be kept without a copy."""
        count = rows.shape[1]
        if count < max(_WORTH_SORTING, self.size) or not _surely_distinct(rows):
            self._make_room(count)
            return np.concatenate([self._add(some) for some in _batches(rows)])
        # These need not enter the table until it is searched again, and most never is.
        if not self.size:
            self._rows, self.size = rows, count
            return np.arange(count)
        numbers = self.find(rows)
        is_new, first = numbers < 0, self.size
        self.size += int(np.count_nonzero(is_new))
        self._rows = grown(self._rows, self.size)
        for own, column in zip(self._rows, rows, strict=True):
            own[first : self.size] = column[is_new]
        numbers[is_new] = np.arange(first, self.size)
        return numbers

    def _make_room(self, count: int) -> None:
        """Enter all rows in a table that takes so many more."""
        most, table = self.size + count, self._slots
        self._rows = grown(self._rows, most)
        if 2 * most > len(table):
            self._slots = table = np.full(1 << (3 * most).bit_length(), -1, np.int32)
            self._entered = 0
        for first in range(self._entered, self.size, _ROWS_AT_ONCE):
            slots = self._homes(self.rows[:, first : first + _ROWS_AT_ONCE])
            numbers = np.arange(first, first + len(slots))
            while len(slots):
                is_free = table[slots] < 0
                table[slots[is_free]] = numbers[is_free]
                again = np.flatnonzero(table[slots] != numbers)
                numbers, slots = numbers[again], (slots[again] + 1) & (len(table) - 1)
        self._entered = self.size

    def _add(self, rows: Array) -> Array:
        first, count = self.size, rows.shape[1]
        self._rows[:, first : first + count] = rows  # each may turn out to be new
        numbers, slots = self._probe(rows, True)
        is_new = numbers == np.arange(first, first + count)
        self._entered = self.size = first + int(np.count_nonzero(is_new))
        if self.size < first + count:
            self._rows[:, first : self.size] = rows[:, is_new]
            self._slots[slots[is_new]] = np.arange(first, self.size)
            numbers = self._slots[slots].astype(np.int64)
        return numbers

    def _homes(self, rows: Array) -> Array:
        return (_hashes(rows) >> np.uint64(65 - len(self._slots).bit_length())).view(np.int64)

    def _probe(self, rows: Array, is_adding: bool) -> tuple[Array, Array]:
        table, slots = self._slots, self._homes(rows)
        numbers = np.empty(len(slots), np.int64)
        pending, at = np.arange(len(slots)), slots
        while len(pending):
            found = table[at]
            if is_adding and len(empty := np.flatnonzero(found < 0)[::-1]):
                table[at[empty]] = pending[empty] + self.size
                found = table[at]
            numbers[pending] = found
            differs = np.zeros(len(found), bool)
            for own, column in zip(self._rows, rows, strict=True):
                differs |= own.take(found) != column
            again = np.flatnonzero(differs & (found >= 0))
            pending, rows = pending[again], rows.take(again, axis=1)
            slots[pending] = at = (at[again] + 1) & (len(table) - 1)
        return numbers, slots


def _hashes(rows: Array) -> Array:
    hashes = np.zeros(rows.shape[1], np.uint64)
    for column in rows:
        hashes += column.view(np.uint64)
        hashes ^= hashes >> np.uint64(29)
        hashes *= _MIXER
    return hashes


def _surely_distinct(rows: Array) -> bool:
    if rows.shape[1] > _ROWS_AT_ONCE and not _surely_distinct(rows[:, :_ROWS_AT_ONCE]):
        return False
    hashes = np.concatenate(list(map(_hashes, _batches(rows))))
    hashes.sort()
    return not (hashes[1:] == hashes[:-1]).any()


def _batches(rows: Array) -> list[Array]:
    return [rows[:, at : at + _ROWS_AT_ONCE] for at in range(0, rows.shape[1] or 1, _ROWS_AT_ONCE)]


def distinct(rows: Array) -> tuple[Array, Array]:
    """Return the distinct rows, and each row's position among them."""
    found = RowSet(len(rows))
    positions = found.add(rows)
    return found.rows, positions


class Groups:
    """Finds the rows that have some keys."""

    def __init__(self, keys: Array) -> None:
        self.keys = RowSet(len(keys))
        numbers = self.keys.add(keys)
        is_key = self.keys.size == len(numbers)
        self.order = numbers if is_key else np.argsort(numbers, kind="stable")
        self.counts = np.bincount(numbers, minlength=self.keys.size + 1)  # -1 finds the last
        self.starts = np.cumsum(self.counts) - self.counts
