"""Vector arithmetic for numba, with one case of a batch in each lane.

A store holds a number for each node. A store of two axes holds plain vectors. One of three axes
holds wide numbers, a vector of mantissas and one of exponents, which never underflow. `load`,
`save`, `plus_product` and `quotient` take either, so a kernel is written once for both.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, overload, register_model

from plp.tensor.engine import EXPONENT_OF_ZERO

INNER = dict.fromkeys(("forceinline", "no_cpython_wrapper", "no_cfunc_wrapper"), True)
INNER["_nrt"] = False
"""Options for functions that only compiled code calls. They count no references."""


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile as `njit` does, and keep the code on disk if numba finds a folder to write to."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return compiled


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, store_type: Any, args: Any, vector: Any) -> Any:
    data = context.make_array(store_type)(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [args[1]], inbounds=True)


@intrinsic
def _read(_: Any, store: Any, index: Any, width: Any) -> Any:
    lanes = Lanes(store.dtype, len(width))

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, store, args, context.get_value_type(lanes))
        return builder.load(address, align=store.dtype.bitwidth // 8)

    return lanes(store, types.intp, width), build


@intrinsic
def _write(_: Any, store: Any, index: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, store, args, args[2].type)
        builder.store(args[2], address, align=store.dtype.bitwidth // 8)

    return types.void(store, types.intp, lanes), build


def _lanewise(instructions: Callable[..., Any]) -> Any:
    """Return a function of two vectors, from the instructions that compute it."""

    @intrinsic
    def function(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda _, builder, __, args: instructions(builder, *args)

    return function


def _all(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def _bits(vector: Any) -> tuple[Any, int, int]:
    """Return the integer vector of the same size, a fraction's bits, and the exponent's bias."""
    number = np.finfo(np.float32 if vector.element == ir.FloatType() else np.float64)
    return ir.VectorType(ir.IntType(number.bits), vector.count), number.nmant, number.maxexp - 1


def _is_zero(builder: Any, a: Any) -> Any:
    return builder.fcmp_ordered("==", a, _all(a.type, 0))


@_lanewise
def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_lanewise
def _over(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_is_zero(builder, b), b, builder.fdiv(a, b))


@_lanewise
def _halved(builder: Any, a: Any, times: Any) -> Any:
    """Return `a / 2**times`, which is zero once the power leaves the range of a float."""
    integers, fraction, bias = _bits(a.type)
    limit = _all(a.type, bias)
    times = builder.select(builder.fcmp_ordered("<", times, limit), times, limit)
    biased = builder.fptosi(builder.fsub(limit, times), integers)
    return builder.fmul(a, builder.bitcast(builder.shl(biased, _all(integers, fraction)), a.type))


@_lanewise
def _plus_exponent(builder: Any, exponent: Any, a: Any) -> Any:
    """Return `exponent` plus that of `a`."""
    integers, fraction, bias = _bits(a.type)
    shifted = builder.lshr(builder.bitcast(a, integers), _all(integers, fraction))
    own = builder.sub(builder.and_(shifted, _all(integers, 2 * bias + 1)), _all(integers, bias))
    return builder.fadd(exponent, builder.sitofp(own, a.type))


@_lanewise
def _unless_zero(builder: Any, exponent: Any, a: Any) -> Any:
    return builder.select(_is_zero(builder, a), _all(a.type, EXPONENT_OF_ZERO), exponent)


def _define(function: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(function, jit_options=INNER)(
        lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _generic(choose: Callable[..., Any]) -> Any:
    """Make a function for compiled code, whose body `choose` picks by the arguments' types."""
    return overload(choose, jit_options=INNER)(choose)


@_generic
def load(store: Any, node: Any, width: Any) -> Any:
    """Read a node. `width` has an item for each lane, as a tuple's length is part of its type."""

    def plain(store: Any, node: Any, width: Any) -> Any:
        return _read(store, node, width)

    def wide(store: Any, node: Any, width: Any) -> Any:
        return _read(store, 2 * node, width), _read(store, 2 * node + 1, width)

    return plain if store.ndim == 2 else wide


@_generic
def save(store: Any, node: Any, number: Any) -> Any:
    def plain(store: Any, node: Any, number: Any) -> Any:
        _write(store, node, number)

    def wide(store: Any, node: Any, number: Any) -> Any:
        mantissa, exponent = number
        excess = _plus_exponent(mantissa - mantissa, mantissa)
        _write(store, 2 * node, _halved(mantissa, excess))
        _write(store, 2 * node + 1, _unless_zero(exponent + excess, mantissa))

    return plain if store.ndim == 2 else wide


@_generic
def product(a: Any, b: Any) -> Any:
    def plain(a: Any, b: Any) -> Any:
        return a * b

    def wide(a: Any, b: Any) -> Any:
        return a[0] * b[0], a[1] + b[1]

    return plain if isinstance(a, Lanes) else wide


@_generic
def plus_product(total: Any, a: Any, b: Any) -> Any:
    def plain(total: Any, a: Any, b: Any) -> Any:
        return total + a * b

    def wide(total: Any, a: Any, b: Any) -> Any:
        mantissa, exponent = product(a, b)
        top = _larger(exponent, total[1])
        return _halved(total[0], top - total[1]) + _halved(mantissa, top - exponent), top

    return plain if isinstance(a, Lanes) else wide


@_generic
def quotient(a: Any, b: Any) -> Any:
    """Divide `a` by `b`, and give zero where `b` is zero."""

    def plain(a: Any, b: Any) -> Any:
        return _over(a, b)

    def wide(a: Any, b: Any) -> Any:
        return _over(a[0], b[0]), _unless_zero(a[1] - b[1], b[0])

    return plain if isinstance(a, Lanes) else wide
