"""The order in which a circuit is evaluated, with the small joins of one height as one call."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import Circuit, Table
from plp.circuit.wiring import Indices, Wiring, ranges


class Fold(NamedTuple):
    """Joins as one: `pool[out] += pool[left] * pool[right]`. They fill `pool[rows]`."""

    left: Indices
    right: Indices
    out: Indices
    rows: slice
    tables: Indices


class Level(NamedTuple):
    """The joins of one height, which do not read each other."""

    fold: Fold | None
    singles: Sequence[Table]


@dataclass(frozen=True, eq=False)
class Schedule:
    """Small tables and viewed ones lie in one array, the pool; the others have arrays of their own.

    The pool starts with its leaves. A row of a leaf takes its weight from the place that `sources`
    gives for it, which indexes `Circuit.outcomes`.
    """

    circuit: Circuit
    levels: Sequence[Level]
    sizes: Indices
    starts: Indices
    """Where each table starts in the pool, or -1."""
    pool_size: int
    pooled_sources: Indices
    sources: dict[Table, Indices]
    """Of the leaves outside the pool."""
    single_pairs: int
    """The products of the joins that are not folded: a measure of a pass, for progress."""
    readers: Indices
    """How many joins read each table. Only the trees of side roots share any but `UNIT`."""

    def rows(self, tables: Indices) -> Indices:
        """The places in the pool of all rows of these tables."""
        return ranges(self.starts[tables], self.sizes[tables])


def schedule(circuit: Circuit, small: int) -> Schedule:
    """Fold the joins that have at most `small` products. With 0, nothing is folded."""
    sizes = np.array(circuit.sizes)
    pooled = sizes <= small
    if small:
        pooled[[view.table for view in circuit.views.values()]] = True
    heights = np.array(_heights(circuit))
    joins = _indices(circuit.joins, len(circuit.joins))
    left, right = (_indices(map(itemgetter(i), circuit.joins.values()), len(joins)) for i in (0, 1))
    wirings, kinds = _distinct(list(map(itemgetter(2), circuit.joins.values())))
    pairs = _indices((wiring.pairs for wiring in wirings), len(wirings))[kinds]
    folds = (pairs <= small) & pooled[joins] & pooled[left] & pooled[right]
    single = np.zeros(len(sizes), bool)
    single[joins[~folds]] = True

    in_pool = np.flatnonzero(pooled)
    in_pool = in_pool[np.argsort(2 * heights[in_pool] + single[in_pool], kind="stable")]
    starts = np.full(len(sizes), -1)
    starts[in_pool] = np.cumsum(sizes[in_pool]) - sizes[in_pool]

    folded = np.flatnonzero(folds)
    folded = folded[np.argsort(heights[joins[folded]], kind="stable")]
    tables = joins[folded]
    products = _products(wirings, kinds[folded], starts[[left[folded], right[folded], tables]])
    ends = np.searchsorted(heights[tables], np.arange(heights.max() + 1), side="right")
    product_ends = np.append(0, np.cumsum(pairs[folded]))[ends].tolist()
    singles: list[list[Table]] = [[] for _ in ends]
    for table, height in zip(joins[~folds].tolist(), heights[single].tolist(), strict=True):
        singles[height].append(table)
    first_rows, end_rows = starts[tables].tolist(), (starts[tables] + sizes[tables]).tolist()
    levels = []
    for (a, b), (p, q), alone in zip(
        pairwise(ends.tolist()), pairwise(product_ends), singles[1:], strict=True
    ):
        fold = None
        if a < b:
            lefts, rights, outs = products[:, p:q]
            fold = Fold(lefts, rights, outs, slice(first_rows[a], end_rows[b - 1]), tables[a:b])
        levels.append(Level(fold, alone))

    pooled_leaves = map(circuit.leaves.__getitem__, in_pool[heights[in_pool] == 0].tolist())
    apart = np.flatnonzero(~pooled & (heights == 0)).tolist()
    return Schedule(
        circuit,
        levels,
        sizes,
        starts,
        int(sizes[in_pool].sum()),
        circuit.outcomes.searchsorted(_indices(chain.from_iterable(pooled_leaves))),
        {leaf: circuit.outcomes.searchsorted(circuit.leaves[leaf]) for leaf in apart},
        int(pairs[~folds].sum()),
        np.bincount(np.concatenate([left, right]), minlength=len(sizes)),
    )


def _indices(values: Iterable[int], count: int = -1) -> Indices:
    return np.fromiter(values, np.intp, count)


def _heights(circuit: Circuit) -> list[int]:
    heights = [0] * len(circuit.sizes)
    for table, (left, right, _) in circuit.joins.items():
        a, b = heights[left], heights[right]
        heights[table] = (a if a > b else b) + 1
    return heights


def _distinct(wirings: Collection[Wiring]) -> tuple[list[Wiring], Indices]:
    number = {wiring: index for index, wiring in enumerate(dict.fromkeys(wirings))}
    return list(number), _indices(map(number.__getitem__, wirings), len(wirings))


def _products(wirings: Sequence[Wiring], kinds: Indices, starts: Indices) -> Indices:
    """The left, right and out places of all products of joins whose tables lie at `starts`."""
    if not len(kinds):
        return starts
    used, kinds = np.unique(kinds, return_inverse=True)
    listed = [wirings[kind].sparse for kind in used.tolist()]
    pairs = _indices((wiring.pairs for wiring in listed), len(listed))
    patterns = np.concatenate([(wiring.left, wiring.right, wiring.out) for wiring in listed], 1)
    counts = pairs[kinds]
    places = ranges((np.cumsum(pairs) - pairs)[kinds], counts)
    products: Indices = np.repeat(starts, counts, axis=1)
    for rows, pattern in zip(products, patterns, strict=True):
        rows += pattern.take(places)
    return products
