"""A dense join as a batched matrix product."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from string import ascii_letters
from typing import NamedTuple

import numpy as np

from plp.circuit.cores import free_cores, on_all_cores, slices
from plp.circuit.wiring import Axes, Dense, Values

_SMALLEST_MATRIX_PRODUCT = 64
"""Below this many products a matrix, calling BLAS for each costs more than it saves."""
_PRODUCTS_PER_ENTRY = 32
"""As many as BLAS does in the time that it takes to move one entry."""
_ENTRIES_WORTH_THREADS = 1 << 21
_PRODUCTS_ON_ONE_THREAD, _NARROWEST_STRIP = 1 << 18, 64
_TERMS_AT_ONCE = 1 << 20
_LONG_AXIS, _PRODUCTS_WORTH_TRANSPOSING = 16, 8
_REMEMBERED = 1 << 14
SAFE_PRODUCT = 1e-290


class _Groups(NamedTuple):
    """The axes of `out[shared, own, other] = sum(left[shared, own, summed] * right[...])`."""

    shared: Axes
    own: Axes
    summed: Axes
    other: Axes


def contract(wiring: Dense, left: Values, right: Values) -> Values:
    """Join plain numbers. An underflow raises `FloatingPointError`."""
    out = contract_unchecked(wiring, left, right)
    # Neither einsum nor the threads of BLAS report an underflow.
    if out.min() < SAFE_PRODUCT and smallest(left) * smallest(right) < SAFE_PRODUCT:
        raise FloatingPointError("underflow in a dense join")
    return out


def contract_unchecked(wiring: Dense, left: Values, right: Values) -> Values:
    """Join plain numbers of which no product is between zero and `SAFE_PRODUCT`."""
    if left.ndim == 1:
        return _multiply(wiring, left, right).ravel()
    batch = max(left.shape[1], right.shape[1])
    if batch > 1:
        wiring = _with_batch(wiring, batch, left.shape[1] == batch, right.shape[1] == batch)
    return _multiply(wiring, left, right).reshape(-1, batch)


@lru_cache(maxsize=_REMEMBERED)
def _with_batch(wiring: Dense, batch: int, in_left: bool, in_right: bool) -> Dense:
    axis = (len(wiring.lengths),)
    left, right = wiring.left + axis * in_left, wiring.right + axis * in_right
    return Dense((*wiring.lengths, batch), left, right, wiring.out + axis)


@lru_cache(maxsize=_REMEMBERED)
def _group(left: Axes, right: Axes, out: Axes) -> _Groups:
    return _Groups(
        tuple(axis for axis in out if axis in left and axis in right),
        tuple(axis for axis in out if axis not in right),
        tuple(axis for axis in right if axis not in out),
        tuple(axis for axis in out if axis not in left),
    )


class _Recipe(NamedTuple):
    """All that can be worked out before the numbers are there."""

    left: list[int]
    right: list[int]
    out: list[int]
    """The shapes of the three arrays."""
    subscripts: str | None
    """For einsum, unless a matrix product is the quicker."""
    is_large: bool


@lru_cache(maxsize=_REMEMBERED)
def _recipe(wiring: Dense) -> _Recipe:
    tables = wiring.left, wiring.right, wiring.out
    left, right, out = ([wiring.lengths[axis] for axis in axes] for axes in tables)
    entries = prod(left) + prod(right) + prod(out)
    shared, own, summed, other = _group(*tables)
    products = prod(wiring.lengths[axis] for axis in own + summed + other)
    is_matrix = bool(summed) and products >= _SMALLEST_MATRIX_PRODUCT
    if _ends_with_long_shared_axis(wiring):
        is_matrix &= wiring.pairs > _PRODUCTS_WORTH_TRANSPOSING * entries
    subscripts = None
    if not is_matrix:
        subscripts = "{},{}->{}".format(*("".join(ascii_letters[a] for a in x) for x in tables))
    is_large = wiring.pairs // _PRODUCTS_PER_ENTRY + entries >= _ENTRIES_WORTH_THREADS
    return _Recipe(left, right, out, subscripts, is_large and bool(out))


def _ends_with_long_shared_axis(wiring: Dense) -> bool:
    """A batch does. Einsum then runs along it, while matrices would have to be pulled apart."""
    last = wiring.out[-1:]
    return (
        bool(last)
        and last == wiring.left[-1:] == wiring.right[-1:]
        and (wiring.lengths[last[0]] >= _LONG_AXIS)
    )


def _multiply(wiring: Dense, left: Values, right: Values) -> Values:
    """The result has an array axis for each of `wiring.out`. Cores share the outermost one."""
    recipe = _recipe(wiring)
    left, right, out = left.reshape(recipe.left), right.reshape(recipe.right), np.empty(recipe.out)
    if not recipe.is_large:
        _multiply_into(out, wiring, recipe, left, right)
        return out

    def multiply_share(rows: slice) -> None:
        left_share, right_share = (
            values[tuple(rows if axis == wiring.out[0] else slice(None) for axis in axes)]
            for values, axes in ((left, wiring.left), (right, wiring.right))
        )
        _multiply_into(out[rows], wiring, recipe, left_share, right_share)

    on_all_cores(multiply_share, slices(len(out), len(out), free_cores()))
    return out


def _multiply_into(
    out: Values, wiring: Dense, recipe: _Recipe, left: Values, right: Values
) -> None:
    if recipe.subscripts:
        np.einsum(recipe.subscripts, left, right, out=out)
        return
    left_axes, right_axes = wiring.left, wiring.right
    if wiring.out and wiring.out[-1] not in right_axes:  # the product then has the wanted order
        left, right, left_axes, right_axes = right, left, right_axes, left_axes
    shared, own, summed, other = _group(left_axes, right_axes, wiring.out)
    ones = _matrices(left, left_axes, shared, own, summed)
    others = _matrices(right, right_axes, shared, summed, other)
    with np.errstate(under="ignore", over="raise", invalid="raise"):
        if shared + own + other == wiring.out:
            _matmul(ones, others, out.reshape(len(ones), ones.shape[1], -1))
        else:
            target = out.transpose([wiring.out.index(axis) for axis in shared + own + other])
            product = np.empty((*ones.shape[:2], others.shape[2]))
            target[...] = _matmul(ones, others, product).reshape(target.shape)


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


def smallest(values: Values) -> float:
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
