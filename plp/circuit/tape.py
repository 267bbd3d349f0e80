"""Listed products for a batch: gathers of whole rows, in a memory that dead nodes give back.

Adding into scattered rows is slow in numpy. So each node gathers its own products, and so does
each gradient: the backward pass is only more layers.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from plp.circuit.cores import free_cores, on_all_cores, slices
from plp.circuit.wiring import ONE_NODE, ZERO_NODE, Block, Indices, Sparse, Values
from plp.limits import current_monitor

_FIRST_INPUT = ONE_NODE + 1
TERMS_IN_CACHE = 1 << 15
_TERMS_WORTH_THREADS = 1 << 13
"""With fewer terms in an average step, threads would mostly wait for the interpreter."""
_NARROWEST_TILE = 16
"""Cases that a gather must move at once to run at the speed of memory."""
_MOST_VALUES = 1 << 24


class Step(NamedTuple):
    """`nodes[out[i]] = sum(nodes[left[k, i]] * nodes[right[k, i]] for k in ...)`."""

    left: Indices
    right: Indices
    out: Indices

    def sums(self, plus: np.ufunc, times: np.ufunc, left: Values, right: Values) -> Values:
        """Return a row for each of `out`, with the factors taken from these two memories."""
        terms = right.take(self.right, 0, None, "clip")
        times(terms, left.take(self.left, 0, None, "clip"), terms)
        while (count := len(terms)) > 1:
            half = terms[: count // 2]
            plus(half, terms[count - len(half) :], half)
            terms = terms[: count - len(half)]
        found: Values = terms[0]
        return found


class Tape(NamedTuple):
    """Steps over a memory of `slots` rows, which starts with zero, one and the inputs."""

    slots: int
    steps: Sequence[Step]
    outputs: Indices

    def run(self, plus: np.ufunc, times: np.ufunc, inputs: Sequence[Values]) -> Values:
        """Return the outputs. The cases go in tiles as narrow as the cost of a call allows."""
        batch, monitor = max(values.shape[1] for values in inputs), current_monitor()
        terms = sum(step.right.size for step in self.steps) // max(len(self.steps), 1) + 1
        width = max(_NARROWEST_TILE, TERMS_IN_CACHE // terms)
        width = max(1, min(width, batch, _MOST_VALUES // self.slots))
        pieces = [
            Step(left[:, rows], right[:, rows], out[rows])
            for left, right, out in self.steps
            for rows in slices(len(out), TERMS_IN_CACHE // (width * len(right)))
        ]
        found = np.empty((len(self.outputs), batch))

        def run_tiles(cases: slice) -> None:
            memory = np.empty(self.slots * width)
            for tile in slices(cases.stop - cases.start, width):
                monitor.check()
                tile = slice(cases.start + tile.start, cases.start + tile.stop)
                nodes = memory[: self.slots * (tile.stop - tile.start)].reshape(self.slots, -1)
                nodes[ZERO_NODE], nodes[ONE_NODE], end = plus.identity, times.identity, _FIRST_INPUT
                for values in inputs:
                    own = values if values.shape[1] == 1 else values[:, tile]
                    nodes[end : (end := end + len(values))] = own
                _run(plus, times, pieces, nodes)
                found[:, tile] = nodes.take(self.outputs, 0)

        cores = free_cores() if terms * width > _TERMS_WORTH_THREADS and batch > width else 1
        on_all_cores(run_tiles, slices(batch, batch, cores))
        return found


def _run(plus: np.ufunc, times: np.ufunc, steps: Sequence[Step], nodes: Values) -> None:
    # Rows are put fastest as single items, and no mode of `take` is as quick as "clip".
    rows = nodes.view(row := np.dtype((np.void, nodes.strides[0]))).ravel()
    for step in steps:
        rows.put(step.out, step.sums(plus, times, nodes, nodes).view(row), "clip")


_tapes: WeakKeyDictionary[Block | Sparse, dict[object, Tape]] = WeakKeyDictionary()
_deriving = Lock()


def forward_tape(wiring: Block | Sparse, sizes: Sequence[int]) -> Tape:
    """Return the tape from operands of these sizes to the table."""
    known, key = _tapes.setdefault(wiring, {}), tuple(sizes)
    with _deriving:
        if key not in known:
            known[key] = _forward(
                wiring if isinstance(wiring, Block) else _as_block(wiring, *sizes)
            )
    return known[key]


def backward_tape(block: Block) -> Tape:
    """Return the tape from the operands and the table's gradient to the operands' gradients."""
    known = _tapes.setdefault(block, {})
    with _deriving:
        if None not in known:
            known[None] = _backward(block)
    return known[None]


def _as_block(wiring: Sparse, lefts: int, rights: int) -> Block:
    sources = _FIRST_INPUT + lefts + rights
    left, right = (rows.astype(np.intp) + _FIRST_INPUT for rows in (wiring.left, wiring.right))
    layer = Sparse(wiring.size, left, right + lefts, wiring.out)
    return Block(sources, [layer], np.arange(sources, sources + wiring.size))


def _forward(block: Block) -> Tape:
    steps = [x for pair in zip(block.layers, block.starts, strict=False) for x in _gathers(*pair)]
    return _allocated(steps, np.arange(block.sources), block.outputs, block.starts[-1])


def _backward(block: Block) -> Tape:
    """Node `count + n` is the gradient at node `n`. Those at the table's rows come after these."""
    count, sources, layers = block.starts[-1], block.sources, block.layers
    seeds = np.arange(2 * count, end := 2 * count + block.size)
    # The gradient at a factor is a sum of products of the other factor and the gradient above.
    edges = [np.stack([np.full(block.size, ONE_NODE), seeds, block.outputs.astype(np.intp)])]
    partial_sums: list[list[Step]] = []
    for layer, start in zip(layers, block.starts, strict=False):
        above = layer.out.astype(np.intp) + (count + start)
        both = np.hstack([(layer.left, above, layer.right), (layer.right, above, layer.left)])
        # A source takes its share of each layer at once, so that the layer can be forgotten.
        other, above, read = both.compress((both[2] > ONE_NODE) & (both[2] < sources), 1)
        read, rows = np.unique(read, return_inverse=True)
        partial_sums.append(list(_gathers(Sparse(len(read), other, above, rows), end)))
        shares = np.arange(end, end := end + len(read))
        edges += (
            both.compress(both[2] >= sources, 1),
            np.stack([shares * 0 + ONE_NODE, shares, read]),
        )
    listed = np.hstack(edges)
    del edges
    other, above, read = listed.take(np.argsort(listed[2]), 1)
    del listed
    pulls = []
    for first, last in pairwise([_FIRST_INPUT, *block.starts]):
        own = slice(*read.searchsorted([first, last]))
        layer = Sparse(last - first, other[own], above[own], read[own] - first)
        pulls.append(list(_gathers(layer, count + first)))
    steps = [x for pair in zip(layers[:-1], block.starts, strict=False) for x in _gathers(*pair)]
    for pull, sums in zip(reversed(pulls), [*reversed(partial_sums), []], strict=True):
        steps += pull + sums
    outputs = np.arange(count + _FIRST_INPUT, count + sources)
    return _allocated(steps, np.append(np.arange(sources), seeds), outputs, end)


def steps_of(left: Indices, right: Indices, out: Indices) -> list[Step]:
    """Return steps for the rows that `out` names. Row 0 of both memories must be zero."""
    rows, places = np.unique(out, return_inverse=True)
    steps = _gathers(Sparse(len(rows), left, right, places), 0)
    return [step._replace(out=rows[step.out]) for step in steps]


def _gathers(layer: Sparse, start: int) -> Iterator[Step]:
    """Group the rows by their number of products, which zeros fill up to a power of two."""
    if not layer.size:
        return
    if grid := layer.grid:
        left, right = (np.ascontiguousarray(rows) for rows in np.broadcast_arrays(*grid))
        yield Step(left, right, np.arange(start, start + layer.size))
        return
    order = np.argsort(layer.out, kind="stable")
    left, right = (np.append(rows.take(order), ZERO_NODE) for rows in (layer.left, layer.right))
    counts = np.bincount(layer.out, minlength=layer.size)
    firsts, powers = np.cumsum(counts) - counts, np.frexp(np.maximum(counts - 1, 0))[1]
    for power in np.flatnonzero(np.bincount(powers)).tolist():
        rows = np.flatnonzero(powers == power)
        ranks = np.arange(max(counts[rows].max(), 1))[:, None]
        places = np.where(ranks < counts[rows], firsts[rows] + ranks, layer.pairs)
        yield Step(left.take(places), right.take(places), rows + start)


def _allocated(steps: Sequence[Step], inputs: Indices, outputs: Indices, count: int) -> Tape:
    """Give each node a slot, which is free again after the last step that reads the node."""
    last_read = np.full(count, len(steps), np.min_scalar_type(len(steps)))
    for number, (left, right, out) in enumerate(steps):
        last_read[left] = last_read[right] = last_read[out] = number
    last_read[outputs] = len(steps)
    dying = np.argsort(last_read, kind="stable")
    ends = np.cumsum(np.bincount(last_read, minlength=len(steps))).tolist()
    slot_of, free = np.empty(count, np.intp), np.empty(count, np.intp)
    slot_of[inputs] = np.arange(slots := len(inputs))
    moved, spare, dead = [], 0, 0
    for (left, right, out), end in zip(steps, ends, strict=False):
        reused = min(spare, len(out))
        new = np.arange(slots, slots := slots + len(out) - reused)
        slot_of[out] = taken = np.append(free[spare - reused : spare], new)
        moved.append(Step(slot_of.take(left), slot_of.take(right), taken))
        spare -= reused
        free[spare : (spare := spare + end - dead)] = slot_of.take(dying[dead:end])
        dead = end
    return Tape(slots, moved, slot_of.take(outputs))
