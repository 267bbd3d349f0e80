"""Arithmetic on variables and exact constants. An expression that is used twice is shared."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, TypeAlias, TypeVar

from plp.limits import current_monitor

T = TypeVar("T")
Operand: TypeAlias = "Expression | Fraction | float"
_NODES_BETWEEN_CHECKS = 4096


class Expression:
    """A `Variable`, a `Constant` or an `Operation`. Python's operators make new ones."""

    __slots__ = ()
    __array_ufunc__ = None  # numpy's numbers then leave their operators to these

    def __add__(self, other: Operand) -> "Expression":
        return add(self, expression(other))

    def __mul__(self, other: Operand) -> "Expression":
        return times(self, expression(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Expression":
        return times(_MINUS_ONE, self)

    def __sub__(self, other: Operand) -> "Expression":
        return add(self, -expression(other))

    def __rsub__(self, other: Operand) -> "Expression":
        return add(expression(other), -self)

    def __truediv__(self, other: Operand) -> "Expression":
        return divide(self, expression(other))

    def __rtruediv__(self, other: Operand) -> "Expression":
        return divide(expression(other), self)


class Variable(Expression):
    __slots__ = ("index",)

    def __init__(self, index: int) -> None:
        self.index = index


class Constant(Expression):
    __slots__ = ("value",)

    def __init__(self, value: Fraction) -> None:
        self.value = value


class Operation(Expression):
    """`symbol` is one of `+ * /`. At most one operand is a constant."""

    __slots__ = ("left", "right", "symbol")

    def __init__(self, symbol: str, left: Expression, right: Expression) -> None:
        self.symbol, self.left, self.right = symbol, left, right


ZERO, ONE, _MINUS_ONE = (Constant(Fraction(value)) for value in (0, 1, -1))


def variables(count: int) -> list[Expression]:
    """Return a polynomial's variables, in order. A network polynomial has two for each atom."""
    return list(map(Variable, range(count)))


def expression(value: Operand) -> Expression:
    """Convert a number. A float counts as the decimal that it prints as: 0.1 is one tenth."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, Rational):
        return _constant(Fraction(int(value.numerator), int(value.denominator)))
    if not isinstance(value, Real) or not math.isfinite(value):
        raise TypeError(f"a circuit is made of variables and finite numbers, not of {value!r}")
    return _constant(Fraction(repr(float(value))))


def _constant(value: Fraction) -> Constant:
    return ZERO if not value else ONE if value == 1 else Constant(value)


def add(left: Expression, right: Expression) -> Expression:
    if left is ZERO or right is ZERO:
        return right if left is ZERO else left
    if type(left) is Constant and type(right) is Constant:
        return _constant(left.value + right.value)
    return Operation("+", left, right)


def times(left: Expression, right: Expression) -> Expression:
    if left is ZERO or right is ONE:
        return left
    if right is ZERO or left is ONE:
        return right
    if type(left) is Constant and type(right) is Constant:
        return _constant(left.value * right.value)
    return Operation("*", left, right)


def divide(left: Expression, right: Expression) -> Expression:
    if type(right) is Constant:
        return times(left, _constant(1 / right.value))
    return Operation("/", left, right)


def nodes(root: Expression) -> list[Expression]:
    """Return all that an expression is made of, each once and after its operands."""
    done: dict[Expression, None] = {}
    path = [root]
    while path:
        node = path[-1]
        if type(node) is Operation and node.left not in done:
            path.append(node.left)
        elif type(node) is Operation and node.right not in done:
            path.append(node.right)
        else:
            done[path.pop()] = None
    return list(done)


_OPERATORS = {"+": operator.add, "*": operator.mul, "/": operator.truediv}


def fold(
    order: Sequence[Expression],
    inputs: Sequence[T],
    constant: Callable[[Constant], T],
    operations: Mapping[str, Callable[[Any, Any], T]] = _OPERATORS,
) -> dict[Expression, T]:
    """Return the value of each node of `order` in some arithmetic, given those of the variables."""
    values: dict[Expression, T] = {}
    monitor = current_monitor()
    for count, node in enumerate(order):
        if not count % _NODES_BETWEEN_CHECKS:
            monitor.check()
        if type(node) is Operation:
            values[node] = operations[node.symbol](values[node.left], values[node.right])
        elif type(node) is Variable:
            values[node] = inputs[node.index]
        elif type(node) is Constant:
            values[node] = constant(node)
    return values


def substitute(order: Sequence[Expression], inputs: Sequence[Operand]) -> Expression:
    """Return the last of `order`, with these in place of its variables."""
    operations = {"+": add, "*": times, "/": divide}
    return fold(order, list(map(expression, inputs)), expression, operations)[order[-1]]


def evaluate(order: Sequence[Expression], point: Sequence[Operand]) -> Fraction:
    """Return the exact value of the last of `order`."""
    value = substitute(order, point)
    if type(value) is not Constant:
        raise TypeError("a point is made of numbers")
    return value.value


def gradient(order: Sequence[Expression], point: Sequence[Fraction]) -> list[Fraction]:
    """Return the exact derivatives of the last of `order`, from one backward pass."""
    values = fold(order, point, lambda constant: constant.value)
    gradients, found = defaultdict(Fraction, {order[-1]: Fraction(1)}), [Fraction(0)] * len(point)
    for node in reversed(order):
        derivative = gradients.pop(node)
        if type(node) is Variable:
            found[node.index] += derivative
        elif type(node) is Operation:
            left, right = derivative, derivative
            if node.symbol == "*":
                left, right = derivative * values[node.right], derivative * values[node.left]
            elif node.symbol == "/":
                left, right = (
                    derivative / values[node.right],
                    -derivative * values[node] / values[node.right],
                )
            gradients[node.left] += left
            gradients[node.right] += right
    return found
