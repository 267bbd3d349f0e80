"""The order in which a circuit is evaluated, with the small joins of one height as one call."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import ZERO, Circuit, Table
from plp.circuit.tape import Step, steps_of
from plp.circuit.wiring import Block, Indices, Wiring
from plp.ir.rows import ranges


class Bundle(NamedTuple):
    """Small joins as one: `pool[out] += pool[left] * pool[right]`. They fill `pool[rows]`."""

    left: Indices
    right: Indices
    out: Indices
    rows: slice
    tables: Indices
    height: int


class Level(NamedTuple):
    """The joins of one height, which do not read each other."""

    bundle: Bundle | None
    singles: Sequence[Table]


@dataclass(frozen=True, eq=False)
class Schedule:
    """Small tables and viewed ones lie in one array, the pool; the others have arrays of their own.

    The pool starts with a row of zero, and then its leaves. A row of a leaf takes its weight from
    the place that `sources` gives for it, which indexes `Circuit.outcomes`.
    """

    circuit: Circuit
    levels: Sequence[Level]
    heights: Sequence[int]
    sizes: Indices
    starts: Indices
    """Where each table starts in the pool, or -1."""
    pool_size: int
    pooled_sources: Indices
    sources: dict[Table, Indices]
    """For each leaf outside the pool, where its rows take their weights from."""
    single_pairs: int
    """The products of the joins that are not bundled: a measure of a pass, for progress."""
    readers: Sequence[int]
    """How many joins read each table."""

    @cached_property
    def steps(self) -> dict[int, tuple[list[Step], list[Step]]]:
        """The bundle of each height as gathers, for a batch: forward, and then backward."""
        return {
            height: (
                steps_of(left, right, out),
                steps_of(np.append(out, out), np.append(right, left), np.append(left, right)),
            )
            for left, right, out, _, _, height in filter(None, (x.bundle for x in self.levels))
        }

    def rows(self, tables: Indices) -> Indices:
        """Return the places in the pool of all rows of these tables."""
        return ranges(self.starts[tables], self.sizes[tables])


def schedule(circuit: Circuit, small: int) -> Schedule:
    """Bundle the joins that have at most `small` products. With 0, nothing is bundled."""
    sizes = np.array(circuit.sizes)
    pooled = sizes <= small
    if small:
        pooled[[view.table for view in circuit.views.values()]] = True
    heights = np.array(listed_heights := _heights(circuit))
    joins = _indices(circuit.joins, len(circuit.joins))
    operands = list(map(itemgetter(0), circuit.joins.values()))
    left, right = (_indices(map(itemgetter(i), operands), len(joins)) for i in (0, -1))
    wirings, kinds = _distinct(list(map(itemgetter(1), circuit.joins.values())))
    pairs = _indices((wiring.pairs for wiring in wirings), len(wirings))[kinds]
    is_binary = np.array([not isinstance(wiring, Block) for wiring in wirings], bool)[kinds]
    bundles = is_binary & (pairs <= small) & pooled[joins] & pooled[left] & pooled[right]
    single = np.zeros(len(sizes), bool)
    single[joins[~bundles]] = True

    in_pool = np.flatnonzero(pooled)
    in_pool = in_pool[np.argsort(2 * heights[in_pool] + single[in_pool], kind="stable")]
    starts = np.full(len(sizes), -1)
    starts[in_pool] = np.cumsum(sizes[in_pool]) - sizes[in_pool] + 1

    bundled = np.flatnonzero(bundles)
    bundled = bundled[np.argsort(heights[joins[bundled]], kind="stable")]
    tables = joins[bundled]
    products = _products(wirings, kinds[bundled], starts[[left[bundled], right[bundled], tables]])
    ends = np.searchsorted(heights[tables], np.arange(heights.max() + 1), side="right")
    product_ends = np.append(0, np.cumsum(pairs[bundled]))[ends].tolist()
    singles: list[list[Table]] = [[] for _ in ends]
    for table, height in zip(joins[~bundles].tolist(), heights[single].tolist(), strict=True):
        singles[height].append(table)
    first_rows, end_rows = starts[tables].tolist(), (starts[tables] + sizes[tables]).tolist()
    levels: list[Level] = []
    for (a, b), (p, q), alone in zip(
        pairwise(ends.tolist()), pairwise(product_ends), singles[1:], strict=True
    ):
        bundle = None
        if a < b:
            lefts, rights, outs = products[:, p:q]
            rows = slice(first_rows[a], end_rows[b - 1])
            bundle = Bundle(lefts, rights, outs, rows, tables[a:b], len(levels) + 1)
        levels.append(Level(bundle, alone))

    pooled_leaves = map(circuit.leaves.__getitem__, in_pool[heights[in_pool] == 0].tolist())
    apart = np.flatnonzero(~pooled & (heights == 0)).tolist()
    return Schedule(
        circuit,
        levels,
        listed_heights,
        sizes,
        starts,
        int(sizes[in_pool].sum()) + 1,
        circuit.outcomes.searchsorted(_indices(chain([ZERO], *pooled_leaves))),
        {leaf: circuit.outcomes.searchsorted(circuit.leaves[leaf]) for leaf in apart},
        int(pairs[~bundles].sum()),
        np.bincount(_indices(chain.from_iterable(operands)), minlength=len(sizes)).tolist(),
    )


def _indices(values: Iterable[int], count: int = -1) -> Indices:
    return np.fromiter(values, np.intp, count)


def _heights(circuit: Circuit) -> list[int]:
    heights = [0] * len(circuit.sizes)
    for table, (operands, _) in circuit.joins.items():
        if len(operands) == 2:  # nearly all, and much quicker than `max`
            left, right = heights[operands[0]], heights[operands[1]]
            heights[table] = (left if left > right else right) + 1
        else:
            heights[table] = max(map(heights.__getitem__, operands)) + 1
    return heights


def _distinct(wirings: Collection[Wiring]) -> tuple[list[Wiring], Indices]:
    number = {wiring: index for index, wiring in enumerate(dict.fromkeys(wirings))}
    return list(number), _indices(map(number.__getitem__, wirings), len(wirings))


def _products(wirings: Sequence[Wiring], kinds: Indices, starts: Indices) -> Indices:
    """Return the left, right and out places of the products of joins that lie at `starts`."""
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
