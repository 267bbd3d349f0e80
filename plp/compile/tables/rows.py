"""Sparse tables: the combinations of values that can occur, and their joins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np

from plp.circuit.cores import on_all_cores, slices
from plp.circuit.wiring import Indices, Sparse
from plp.compile.tables.packing import WORD, Columns, as_words, identify, is_addressable, pack
from plp.compile.tables.support import NO_SUPPORT, Flags, General, Linear, Support, of_rule, unite
from plp.ir.rows import ranges
from plp.theory.factors.graph import Layout
from plp.theory.theory import Contradiction

T = TypeVar("T")

_ROWS_IN_CACHE = 1 << 16
_MASKS_IN_CACHE = 1 << 18


@dataclass(frozen=True, eq=False)
class Rows:
    """What the rows of a table stand for. Without `listed` they are all combinations, in order."""

    lengths: tuple[int, ...]
    listed: Columns | None = None
    support: Support = NO_SUPPORT
    states: Indices | None = None
    """Each row's state of `support`."""

    @classmethod
    def of(cls, layout: Layout) -> "Rows":
        columns = _columns(layout.cells, layout.lengths)
        if layout.derivation:
            support = of_rule(columns, layout.derivation)
            return cls(layout.lengths, columns, support, np.arange(len(layout.cells)))
        return cls(layout.lengths, columns)

    @cached_property
    def size(self) -> int:
        return prod(self.lengths) if self.listed is None else self.listed.shape[1]

    @property
    def columns(self) -> Columns:
        return _columns(range(self.size), self.lengths) if self.listed is None else self.listed

    def content(self) -> tuple[object, ...]:
        arrays = (self.listed, self.states, self.support.masks)
        return self.lengths, type(self.support), *(a is None or a.tobytes() for a in arrays)

    def places(self, columns: Sequence[int]) -> Indices:
        """Where each row lies in a dense table over these columns."""
        lengths = [self.lengths[column] for column in columns]
        places: Indices = np.ravel_multi_index(tuple(self.columns[list(columns)]), lengths)
        return np.broadcast_to(places, self.size)


def _column_type(lengths: Sequence[int]) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type(max(lengths, default=1))


def _columns(cells: Sequence[int], lengths: Sequence[int]) -> Columns:
    if cells == range(prod(lengths)):
        return np.indices(lengths, _column_type(lengths)).reshape(len(lengths), len(cells))
    found = np.unravel_index(np.asarray(cells, np.intp), lengths) if lengths else ()
    return np.array(found, _column_type(lengths)).reshape(len(lengths), len(cells))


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
    if not len(lefts):
        raise Contradiction
    support: Support = NO_SUPPORT
    states = None
    if left.support.atoms or right.support.atoms:
        support, states = _join_supports(left, lefts, right, rights, supported, afford)
        if not (allowed := states >= 0).all():
            lefts, rights, states = (a.compress(allowed) for a in (lefts, rights, states))

    radices = [*lengths, support.masks.shape[1]]
    halves = pack(ones, from_left, radices), pack(others, from_right, radices, len(from_left))
    words = [np.empty(len(lefts), np.uint64) for _ in halves[0]]

    def pack_pairs(run: slice) -> None:
        for word, one, other in zip(words, *halves, strict=True):
            np.add(one.take(lefts[run]), other.take(rights[run]), out=word[run])
        if states is not None:
            words[-1][run] += states[run].astype(np.uint64)

    _in_runs(pack_pairs, len(lefts), _ROWS_IN_CACHE)
    out, examples = identify(words, prod(radices))
    words.clear()
    out = out.astype(np.int32)
    columns = np.empty((len(lengths), len(examples)), _column_type(lengths))
    ones, others = ones[from_left], others[from_right]

    def list_rows(run: slice) -> None:
        columns[: len(ones), run] = ones.take(lefts.take(examples[run]), axis=1)
        columns[len(ones) :, run] = others.take(rights.take(examples[run]), axis=1)

    _in_runs(list_rows, len(examples), _ROWS_IN_CACHE)
    rows = Rows(tuple(lengths), columns)
    if support.atoms and states is not None:
        rows = Rows(tuple(lengths), columns, support, states.take(examples).astype(np.intp))
    return Sparse(rows.size, lefts, rights, out), rows


def _in_runs(work: Callable[[slice], T], count: int, longest: int) -> list[T]:
    """Do the work for runs of rows that are short enough to stay in cache, on all cores."""
    if count <= longest:
        return [work(slice(0, count))]
    return on_all_cores(work, slices(count, longest))


def classify(rows: Rows, columns: Sequence[int], atoms: Sequence[int]) -> tuple[Rows, Rows]:
    """Group the rows that look alike on these columns and supported atoms.

    Returns the rows with their class as a further column, and a row of that kind for each class.
    """
    assert rows.states is not None
    support, states = _distinct_states(rows.support.keep(atoms)[0])
    states = states[rows.states]
    lengths = [rows.lengths[column] for column in columns]
    radices = [*lengths, support.masks.shape[1]]
    words = pack(rows.columns, columns, radices)
    words[-1] += states.view(np.uint64)
    classes, examples = identify(words, prod(radices))
    labelled = np.vstack([rows.columns, classes.astype(_column_type([len(examples)]))])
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
    ones, others = pack(left, [places[c] for c in shared], radices), pack(right, shared, radices)
    space = prod(radices)
    if is_addressable(space, left.shape[1]):
        keys, other_keys = ones[0].view(np.int64), others[0].view(np.int64)
    else:
        both = np.concatenate([ones, others], axis=1)
        numbers = np.unique(both[0] if len(both) == 1 else both.T, return_inverse=True, axis=0)[1]
        keys, other_keys = np.split(numbers.ravel(), [left.shape[1]])
        space = both.shape[1]
    per_key = np.bincount(other_keys, minlength=space)
    counts = per_key[keys]
    afford(pairs := int(counts.sum()), 80 + len(left))
    firsts, ends = np.cumsum(per_key) - per_key, np.cumsum(counts)
    by_key = np.argsort(other_keys, kind="stable").astype(np.int32)
    lefts, rights = np.empty(pairs, np.int32), np.empty(pairs, np.int32)

    def match(run: slice) -> None:
        own = slice(ends[run.start] - counts[run.start], ends[run.stop - 1])
        lefts[own] = np.arange(run.start, run.stop, dtype=np.int32).repeat(counts[run])
        rights[own] = by_key.take(ranges(firsts.take(keys[run]), counts[run]))

    if pairs:
        _in_runs(match, len(keys), _ROWS_IN_CACHE * len(keys) // pairs)
    return lefts, rights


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
    radix = other.masks.shape[1]
    keys = np.zeros(len(lefts), np.int64)

    def pair_up(run: slice) -> None:
        if left.states is not None:
            np.multiply(left.states.take(lefts[run]), radix, out=keys[run], dtype=np.int64)
        if right.states is not None:
            keys[run] += right.states.take(rights[run])

    _in_runs(pair_up, len(keys), _ROWS_IN_CACHE)
    pair_of, examples = identify([keys.view(np.uint64)], one.masks.shape[1] * radix)
    keys = keys.take(examples)
    del examples
    kind = General if General in (type(one), type(other)) else Linear
    masks = kind.masks_per_state(len({*range(one.atoms), *supported.right}))
    afford(len(keys), masks * (8 if kind is Linear else 24))

    def united(run: slice) -> tuple[Support, Flags]:
        ones, others = np.divmod(keys[run], radix)
        both = unite(*_among(one, ones), *_among(other, others), supported.right)
        kept, allowed = both.keep(supported.kept)
        return replace(kept, masks=kept.masks.compress(allowed, 1)), allowed

    supports, flags = zip(*_in_runs(united, len(keys), _MASKS_IN_CACHE // masks), strict=True)
    if not (allowed := np.concatenate(flags)).any():
        raise Contradiction
    support = replace(supports[0], masks=np.hstack([piece.masks for piece in supports]))
    del supports
    state_of = np.full(len(keys), -1, np.int32)
    support, state_of[allowed] = _distinct_states(support)
    return support, state_of.take(pair_of)


def _among(support: Support, states: Indices) -> tuple[Support, Indices]:
    """A support with no more states than are listed, and the numbers that those have in it."""
    if support.masks.shape[1] <= len(states):
        return support, states
    if (last := states.max()) - (first := states.min()) < len(states):
        return replace(support, masks=support.masks[:, first : last + 1]), states - first
    return replace(support, masks=support.masks.take(states, axis=1)), np.arange(len(states))


def _distinct_states(support: Support) -> tuple[Support, Indices]:
    numbers, examples = identify(as_words(support.masks), WORD)
    return replace(support, masks=support.masks.take(examples, axis=1)), numbers
