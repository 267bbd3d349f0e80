"""Strassen's removal of divisions: compute with power series, cut off at the result's degree."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

from plp.algebra.expressions import (
    ZERO,
    Expression,
    Operand,
    add,
    divide,
    expression,
    fold,
    times,
    variables,
)

Series: TypeAlias = list[Expression]
"""The homogeneous parts of a function around a point, by degree."""


def without_divisions(
    order: Sequence[Expression], degree: int, center: Sequence[Operand]
) -> Expression:
    """Remove the divisions from a polynomial of this degree. It grows about degree^2 times.

    Raises `ZeroDivisionError` if a divisor is zero at `center`.
    """
    inputs = [[expression(c), x - c] for c, x in zip(center, variables(len(center)), strict=True)]
    return sum(expand(order, degree, inputs), ZERO)


def expand(order: Sequence[Expression], degree: int, inputs: Sequence[Series]) -> Series:
    """Return the series of the last of `order` up to `degree`, given those of its variables."""

    def plus(left: Series, right: Series) -> Series:
        return [add(*pair) for pair in zip_longest(left, right, fillvalue=ZERO)]

    def product(left: Series, right: Series) -> Series:
        length = min(len(left) + len(right) - 1, degree + 1)
        return [_part_of_product(left, right, k) for k in range(length)]

    def quotient(above: Series, below: Series) -> Series:
        parts: Series = []
        for k in range(degree + 1):  # above = parts * below, solved for one part after another
            own = above[k] if k < len(above) else ZERO
            parts.append(divide(own - _part_of_product(parts, below, k), below[0]))
        return parts

    cut = [series[: degree + 1] for series in inputs]
    operations = {"+": plus, "*": product, "/": quotient}
    return fold(order, cut, lambda constant: [constant], operations)[order[-1]]


def _part_of_product(left: Series, right: Series, degree: int) -> Expression:
    total: Expression = ZERO
    for k in range(max(0, degree - len(right) + 1), min(degree + 1, len(left))):
        total = add(total, times(left[k], right[degree - k]))
    return total
