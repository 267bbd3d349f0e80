"""A dense join as a batched matrix product."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Axes, Dense, Values

_SMALLEST_MATRIX_PRODUCT = 64
"""Below this many products a matrix, calling BLAS for each costs more than it saves."""
_PRODUCTS_PER_ENTRY = 32
"""As many as BLAS does in the time that it takes to move one entry."""
_ENTRIES_WORTH_THREADS = 1 << 21
_PRODUCTS_ON_ONE_THREAD, _NARROWEST_STRIP = 1 << 18, 64
_TERMS_AT_ONCE = 1 << 20
_SAFE_PRODUCT = 1e-290


class _Groups(NamedTuple):
    """The axes of `out[shared, own, other] = sum(left[shared, own, summed] * right[...])`."""

    shared: Axes
    own: Axes
    summed: Axes
    other: Axes


def contract(wiring: Dense, left: Values, right: Values) -> Values:
    """Join plain numbers. An underflow raises `FloatingPointError`."""
    if left.ndim == 1:
        return _multiply(wiring, left, right).ravel()
    batch = max(left.shape[1], right.shape[1])
    batched = _with_batch(wiring, batch, left.shape[1] == batch, right.shape[1] == batch)
    return _multiply(batched, left, right).reshape(wiring.size, batch)


@lru_cache(maxsize=4096)
def _with_batch(wiring: Dense, batch: int, in_left: bool, in_right: bool) -> Dense:
    axis = (len(wiring.lengths),)
    left, right = wiring.left + axis * in_left, wiring.right + axis * in_right
    return Dense((*wiring.lengths, batch), left, right, wiring.out + axis)


@lru_cache(maxsize=4096)
def _group(left: Axes, right: Axes, out: Axes) -> _Groups:
    return _Groups(
        tuple(axis for axis in out if axis in left and axis in right),
        tuple(axis for axis in out if axis not in right),
        tuple(axis for axis in right if axis not in out),
        tuple(axis for axis in out if axis not in left),
    )


@lru_cache(maxsize=4096)
def _subscripts(*operands: Axes) -> str:
    return "{},{}->{}".format(*("".join(ascii_letters[a] for a in axes) for axes in operands))


def _multiply(wiring: Dense, left: Values, right: Values) -> Values:
    """The result has an array axis for each of `wiring.out`. Cores share the outermost one."""
    left, right = (
        values.reshape([wiring.lengths[axis] for axis in axes])
        for values, axes in ((left, wiring.left), (right, wiring.right))
    )
    out = np.empty([wiring.lengths[axis] for axis in wiring.out])
    work = wiring.pairs // _PRODUCTS_PER_ENTRY + left.size + right.size + out.size
    if work < _ENTRIES_WORTH_THREADS or not wiring.out:
        _multiply_into(out, wiring, left, right)
        return out

    def multiply_share(rows: slice) -> None:
        left_share, right_share = (
            values[tuple(rows if axis == wiring.out[0] else slice(None) for axis in axes)]
            for values, axes in ((left, wiring.left), (right, wiring.right))
        )
        _multiply_into(out[rows], wiring, left_share, right_share)

    from concurrent.futures import ThreadPoolExecutor

    step = -(-len(out) // (os.cpu_count() or 1))
    shares = [slice(start, start + step) for start in range(0, len(out), step)]
    with ThreadPoolExecutor(len(shares)) as pool:
        list(pool.map(multiply_share, shares))
    return out


def _multiply_into(out: Values, wiring: Dense, left: Values, right: Values) -> None:
    left_axes, right_axes = wiring.left, wiring.right
    if (
        wiring.out and wiring.out[-1] not in right_axes
    ):  # the product's order is then the one wanted
        left, right, left_axes, right_axes = right, left, right_axes, left_axes
    shared, own, summed, other = _group(left_axes, right_axes, wiring.out)
    products = prod(wiring.lengths[axis] for axis in own + summed + other)
    with np.errstate(under="ignore", over="raise", invalid="raise"):
        if products < _SMALLEST_MATRIX_PRODUCT or not summed:
            np.einsum(_subscripts(left_axes, right_axes, wiring.out), left, right, out=out)
        else:
            ones = _matrices(left, left_axes, shared, own, summed)
            others = _matrices(right, right_axes, shared, summed, other)
            if shared + own + other == wiring.out:
                _matmul(ones, others, out.reshape(len(ones), ones.shape[1], -1))
            else:
                target = out.transpose([wiring.out.index(axis) for axis in shared + own + other])
                product = np.empty((*ones.shape[:2], others.shape[2]))
                target[...] = _matmul(ones, others, product).reshape(target.shape)
    # Neither einsum nor the threads of BLAS report an underflow.
    if out.min() < _SAFE_PRODUCT and _smallest(left) * _smallest(right) < _SAFE_PRODUCT:
        raise FloatingPointError("underflow in a dense join")


def _matmul(ones: Values, others: Values, out: Values) -> Values:
    """A long, thin product goes in strips: BLAS would wake threads for it, and wait for them."""
    step = _PRODUCTS_ON_ONE_THREAD // (ones.shape[1] * ones.shape[2])
    if not _NARROWEST_STRIP <= step < others.shape[2]:
        return np.matmul(ones, others, out=out)
    for start in range(0, others.shape[2], step):
        np.matmul(ones, others[..., start : start + step], out=out[..., start : start + step])
    return out


def _matrices(array: Values, axes: Axes, shared: Axes, rows: Axes, columns: Axes) -> Values:
    """A stack of matrices. The innermost axis stays innermost, as BLAS transposes for free."""
    if axes and axes[-1] in rows:
        return _grouped(array, axes, (shared, columns, rows)).swapaxes(1, 2)
    return _grouped(array, axes, (shared, rows, columns))


def _grouped(array: Values, axes: Axes, groups: Sequence[Axes]) -> Values:
    """One array axis for each group. Axes of `array` beyond `axes` stay at the end."""
    order = [axes.index(axis) for group in groups for axis in group]
    shape = [prod(array.shape[axes.index(axis)] for axis in group) for group in groups]
    rest = range(len(axes), array.ndim)
    return array.transpose([*order, *rest]).reshape([*shape, *array.shape[len(axes) :]])


def _reorder(array: Values, lengths: Sequence[int], axes: Axes, wanted: Axes) -> Values:
    array = array.reshape([*(lengths[axis] for axis in axes), *array.shape[3:]])
    return array.transpose([*map(axes.index, wanted), *range(len(axes), array.ndim)])


def _smallest(values: Values) -> float:
    """The least entry above zero. Doubles that are not negative sort as their bits do."""
    below = (np.atleast_1d(values).view(np.uint64) - np.uint64(1)).min(keepdims=True)
    return float((below + np.uint64(1)).view(np.float64).item()) or 1.0


def contract_termwise(
    plus: np.ufunc,
    times: Callable[[Values, Values], Values],
    wiring: Dense,
    left: Values,
    right: Values,
) -> Values:
    """Join values that BLAS cannot multiply."""
    shared, own, summed, other = _group(wiring.left, wiring.right, wiring.out)
    left = left.reshape([*(wiring.lengths[axis] for axis in wiring.left), *left.shape[1:]])
    right = right.reshape([*(wiring.lengths[axis] for axis in wiring.right), *right.shape[1:]])
    left = _grouped(left, wiring.left, (summed, shared, own, ()))
    right = _grouped(right, wiring.right, (summed, shared, (), other))
    step = max(1, _TERMS_AT_ONCE // wiring.size)
    sums = (
        plus.reduce(times(left[k : k + step], right[k : k + step]), axis=0)
        for k in range(0, len(left), step)
    )
    total = next(sums)
    for partial in sums:
        plus(total, partial, out=total)
    total = _reorder(total, wiring.lengths, shared + own + other, wiring.out)
    return total.reshape(wiring.size, *total.shape[len(wiring.out) :])
