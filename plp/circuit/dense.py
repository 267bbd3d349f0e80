"""A dense join as a batched matrix product."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from string import ascii_letters
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from plp.circuit.cores import free_cores, matmul, on_all_cores, slices
from plp.circuit.wiring import Axes, Dense, Indices, Values

T = TypeVar("T", bound=np.generic)

_SMALLEST_MATRIX_PRODUCT = 64
"""With fewer products in each matrix, calling BLAS for each costs more than it saves."""
_PRODUCTS_PER_ENTRY = 32
"""BLAS does so many products in the time that it takes to move one entry."""
_ENTRIES_WORTH_THREADS = 1 << 21
_TERMS_AT_ONCE = 1 << 20
_LONG_AXIS, _PRODUCTS_WORTH_TRANSPOSING = 8, 2
_PRODUCTS_OF_A_LARGE_CASE = 1 << 11
_ENTRIES_IN_CACHE = 1 << 16
_REREADING = 2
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
    # Neither einsum nor BLAS reports an underflow.
    if out.min() < SAFE_PRODUCT and smallest(left) * smallest(right) < SAFE_PRODUCT:
        raise FloatingPointError("underflow in a dense join")
    return out


def contract_unchecked(wiring: Dense, left: Values, right: Values) -> Values:
    """Join plain numbers of which no product is between zero and `SAFE_PRODUCT`."""
    if left.ndim == 1:
        return _multiply(wiring, left, right).ravel()
    batch = max(left.shape[1], right.shape[1])
    if batch > 1 and _is_worth_unbatching(wiring, left, right):
        return _multiply_each_case(wiring, left, right)
    if batch > 1:
        wiring = _with_batch(wiring, batch, left.shape[1] == batch, right.shape[1] == batch)
    return _multiply(wiring, left, right).reshape(-1, batch)


def _is_worth_unbatching(wiring: Dense, left: Values, right: Values) -> bool:
    """Tell whether BLAS on each case beats einsum along the batch, as where entries are reread."""
    if wiring.pairs < _PRODUCTS_OF_A_LARGE_CASE:
        return False
    shared = _group(wiring.left, wiring.right, wiring.out).shared
    if wiring.pairs < _SMALLEST_MATRIX_PRODUCT * prod(wiring.lengths[axis] for axis in shared):
        return False
    if not (left if left.size > right.size else right).flags.c_contiguous:
        return True
    is_dense = wiring.pairs > _PRODUCTS_WORTH_TRANSPOSING * _recipe(wiring).entries
    return is_dense and left.shape[1] == right.shape[1]


def _multiply_each_case(wiring: Dense, left: Values, right: Values) -> Values:
    """Give each case matrices of its own. In the result, the rows of a case lie together.

    So a run of large joins transposes nothing, and works on a few cases that stay in cache.
    """
    left_axes, right_axes = wiring.left, wiring.right
    if wiring.out and wiring.out[-1] not in right_axes:
        left, right, left_axes, right_axes = right, left, right_axes, left_axes
    shared, own, summed, other = _group(left_axes, right_axes, wiring.out)
    ones = _stacked(left, wiring.lengths, left_axes, (shared, own, summed))
    others = _stacked(right, wiring.lengths, right_axes, (shared, summed, other))
    back = _permutation(wiring.lengths, shared + own + other, wiring.out)
    out = np.empty((max(left.shape[1], right.shape[1]), wiring.size))
    multiply: Callable[..., Values] = matmul if summed else np.multiply
    with np.errstate(under="ignore"):
        for cases in slices(len(out), _ENTRIES_IN_CACHE // _recipe(wiring).entries):
            a, b = ones(cases), others(cases)
            if back is None:
                multiply(a, b, out=out[cases].reshape(-1, *a.shape[1:3], b.shape[3]))
            else:
                multiply(a, b).reshape(-1, wiring.size).take(back, 1, out[cases], "wrap")
    return out.T


def _stacked(
    values: Values, lengths: Sequence[int], axes: Axes, groups: tuple[Axes, Axes, Axes]
) -> Callable[[slice], Values]:
    """Return a function from some cases to their stacks of matrices."""
    shared, rows, columns = groups
    if is_transposed := bool(axes) and axes[-1] in rows:  # BLAS transposes for free
        groups = shared, columns, rows
    order = _permutation(lengths, axes, sum(groups, ()))
    shape = [prod(lengths[axis] for axis in group) for group in groups]
    by_case = np.ascontiguousarray(values.T)

    def matrices(cases: slice) -> Values:
        found = by_case[cases] if len(by_case) > 1 else by_case
        if order is not None:  # a copy reads ahead, and so brings the rows into cache for `take`
            found = found.copy().take(order, 1, None, "wrap")
        found = found.reshape(-1, *shape)
        return found.swapaxes(2, 3) if is_transposed else found

    return matrices


def _permutation(lengths: Sequence[int], axes: Axes, wanted: Axes) -> Indices | None:
    """Return the row of a table that comes at each place in another order of its axes."""
    if axes == wanted:
        return None
    shape = [lengths[axis] for axis in axes]
    return np.arange(prod(shape)).reshape(shape).transpose([*map(axes.index, wanted)]).ravel()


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
    """How a dense join is multiplied. It depends on the wiring alone, so it is cached."""

    left: list[int]
    right: list[int]
    out: list[int]
    """The shapes of the three arrays."""
    subscripts: str | None
    """The subscripts for einsum, or None where a matrix product is quicker."""
    entries: int


@lru_cache(maxsize=_REMEMBERED)
def _recipe(wiring: Dense) -> _Recipe:
    tables = wiring.left, wiring.right, wiring.out
    left, right, out = ([wiring.lengths[axis] for axis in axes] for axes in tables)
    entries = prod(left) + prod(right) + prod(out)
    _, own, summed, other = _group(*tables)
    products = prod(wiring.lengths[axis] for axis in own + summed + other)
    is_matrix = bool(summed) and products >= _SMALLEST_MATRIX_PRODUCT
    if _ends_with_long_shared_axis(wiring):
        is_matrix &= wiring.pairs > _PRODUCTS_WORTH_TRANSPOSING * entries
    subscripts = None
    if not is_matrix:
        subscripts = "{},{}->{}".format(*("".join(ascii_letters[a] for a in x) for x in tables))
    return _Recipe(left, right, out, subscripts, entries)


def _ends_with_long_shared_axis(wiring: Dense) -> bool:
    """Tell whether all three tables end in one long axis, as a batch does, which suits einsum."""
    last = wiring.out[-1:]
    return (
        bool(last)
        and last == wiring.left[-1:] == wiring.right[-1:]
        and (wiring.lengths[last[0]] >= _LONG_AXIS)
    )


def _multiply(wiring: Dense, left: Values, right: Values) -> Values:
    """Return the join with an array axis for each of `wiring.out`. Cores share the outer axes."""
    recipe = _recipe(wiring)
    left, right, out = left.reshape(recipe.left), right.reshape(recipe.right), np.empty(recipe.out)
    work = wiring.pairs // _PRODUCTS_PER_ENTRY + recipe.entries
    if work < _ENTRIES_WORTH_THREADS or not wiring.out:
        _multiply_into(out, wiring, recipe, left, right)
        return out

    def multiply_piece(piece: tuple[slice, ...]) -> None:
        run_of = dict(zip(wiring.out, piece, strict=False))
        left_piece, right_piece = (
            values[tuple(run_of.get(axis, slice(None)) for axis in axes)]
            for values, axes in ((left, wiring.left), (right, wiring.right))
        )
        _multiply_into(out[piece], wiring, recipe, left_piece, right_piece)

    on_all_cores(multiply_piece, _pieces(wiring, left.size, right.size))
    return out


def _pieces(wiring: Dense, lefts: int, rights: int) -> list[tuple[slice, ...]]:
    """Cut the outer axes of the result, so that the copies made on the way stay in cache.

    An operand that lacks such an axis is read again for each piece, which bounds the cutting.
    """
    cuts: list[list[slice]] = []
    count, most = 1, _REREADING * (lefts + rights + wiring.size)
    for axis in wiring.out:
        length, entries = wiring.lengths[axis], lefts + rights + wiring.size
        again = lefts * (axis not in wiring.left) + rights * (axis not in wiring.right)
        runs = min(entries // (count * 2 * _ENTRIES_IN_CACHE), 1 + (most - entries) // (again + 1))
        runs = min(length, max(runs, -(-free_cores() // count)))
        cuts.append(slices(length, length, runs))
        if runs < length:
            break
        count *= runs
        lefts *= 1 if axis in wiring.left else runs
        rights *= 1 if axis in wiring.right else runs
    return list(product(*cuts))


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
            matmul(ones, others, out.reshape(len(ones), ones.shape[1], -1))
        else:
            target = out.transpose([wiring.out.index(axis) for axis in shared + own + other])
            target[...] = matmul(ones, others).reshape(target.shape)


def _matrices(array: Values, axes: Axes, shared: Axes, rows: Axes, columns: Axes) -> Values:
    """Return a stack of matrices. The last axis stays last, as BLAS transposes for free."""
    if axes and axes[-1] in rows:
        return _grouped(array, axes, (shared, columns, rows)).swapaxes(1, 2)
    return _grouped(array, axes, (shared, rows, columns))


def _grouped(array: NDArray[T], axes: Axes, groups: Sequence[Axes]) -> NDArray[T]:
    """Merge each group into one array axis. Axes of `array` beyond `axes` stay at the end."""
    order = [axes.index(axis) for group in groups for axis in group]
    shape = [prod(array.shape[axes.index(axis)] for axis in group) for group in groups]
    rest = range(len(axes), array.ndim)
    return array.transpose([*order, *rest]).reshape([*shape, *array.shape[len(axes) :]])


def _reorder(array: Values, lengths: Sequence[int], axes: Axes, wanted: Axes) -> Values:
    array = array.reshape([*(lengths[axis] for axis in axes), *array.shape[3:]])
    return array.transpose([*map(axes.index, wanted), *range(len(axes), array.ndim)])


def smallest(values: Values) -> float:
    """Return the smallest positive entry, or 1 if none is. Doubles from 0 up sort as their bits."""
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
