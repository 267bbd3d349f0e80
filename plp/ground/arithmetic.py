"""Evaluates arithmetic, by ProbLog's conventions: `/` gives a float and `//` rounds down."""

import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import total_ordering
from typing import Any, TypeAlias

from plp.errors import EvaluationError, LimitError, NonGroundError, PlpError, Span
from plp.ground.bindings import Env, deref, instantiate
from plp.syntax.constants import MOST_BITS
from plp.syntax.terms import (
    CONS,
    NIL,
    Real,
    Signature,
    String,
    Struct,
    Term,
    Var,
    arguments,
    rounded,
    signature,
)
from plp.syntax.writer import show

Number: TypeAlias = int | float

FAILURES = (ArithmeticError, ValueError)
"""What Python raises for an operation that has no result. `explain` words it for the user."""

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    ">": operator.gt,
    "=<": operator.le,
    ">=": operator.ge,
    "=:=": operator.eq,
    "=\\=": operator.ne,
}

_NAN = Real("nan")
_DEEPEST_RECURSION = 6
_QUICK_BITS = 1 << 19
"""On integers of this size, an operation of quadratic cost still takes less than a second."""


def _too_large() -> LimitError:
    return LimitError(
        f"an integer here would have more than {MOST_BITS:,} bits",
        hint="compute with floats or logarithms, or check that the recursion ends",
    )


def _power(base: Number, exponent: Number) -> Number:
    if base == 0 and exponent < 0:
        raise ZeroDivisionError
    if type(base) is not int or type(exponent) is not int or exponent < 0:
        return math.pow(base, exponent)
    if abs(base) > 1 and (base.bit_length() - 1) * exponent > MOST_BITS:
        raise _too_large()
    return int(base**exponent)


def _shift_left(value: int, places: int) -> int:
    if value and places > MOST_BITS:
        raise _too_large()
    return value << places if places >= 0 else value >> -places


def _divide(value: Number, divisor: Number) -> tuple[Number, Number]:
    """Return `divmod` in short steps, as nothing can interrupt Python's own long division."""
    if type(value) is not int or type(divisor) is not int:
        return divmod(value, divisor)
    extra = value.bit_length() - divisor.bit_length()
    if extra * divisor.bit_length() < _QUICK_BITS**2 // 16:
        return divmod(value, divisor)
    half = extra // 2
    high, rest = _divide(value >> half, divisor)
    low, rest = _divide((int(rest) << half) + (value & ((1 << half) - 1)), divisor)
    return (int(high) << half) + low, rest


def _gcd(left: int, right: int) -> int:
    left, right = sorted((abs(left), abs(right)))
    right = int(_divide(right, left)[1]) if left else right
    if left and right.bit_length() > _QUICK_BITS:
        raise LimitError(f"`gcd` and `lcm` need one integer of at most {_QUICK_BITS:,} bits")
    return math.gcd(left, right)


def _on_integers(name: str, function: Callable[..., int]) -> Callable[..., int]:
    def checked(*values: Number) -> int:
        for value in values:
            if type(value) is not int:
                raise EvaluationError(f"`{name}` needs integers, not {value!r}")
        return function(*values)

    return checked


_INTEGER_FUNCTIONS: dict[Signature, Callable[..., int]] = {
    ("<<", 2): _shift_left,
    (">>", 2): lambda value, places: _shift_left(value, -places),
    ("/\\", 2): operator.and_,
    ("\\/", 2): operator.or_,
    ("xor", 2): operator.xor,
    ("#", 2): operator.xor,
    ("><", 2): operator.xor,
    ("\\", 1): operator.invert,
    ("gcd", 2): _gcd,
    ("lcm", 2): lambda left, right: abs(int(_divide(left, _gcd(left, right) or 1)[0]) * right),
    ("msb", 1): lambda value: int(value).bit_length() - 1,
}
_FROM_MATH = (
    "sqrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh "
    "gamma lgamma erf erfc floor"
)
FUNCTIONS: dict[Signature, Callable[..., Any]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): operator.truediv,
    **dict.fromkeys([("//", 2), ("div", 2)], lambda value, divisor: _divide(value, divisor)[0]),
    **dict.fromkeys([("mod", 2), ("rem", 2)], lambda value, divisor: _divide(value, divisor)[1]),
    ("**", 2): _power,
    ("^", 2): _power,
    ("exp", 2): math.pow,
    ("min", 2): min,
    ("max", 2): max,
    ("atan", 2): math.atan2,
    ("atan2", 2): math.atan2,
    ("copysign", 2): math.copysign,
    ("log", 2): lambda base, value: math.log(value) / math.log(base),
    ("+", 1): operator.pos,
    ("-", 1): operator.neg,
    ("abs", 1): abs,
    ("sign", 1): lambda value: (value > 0) - (value < 0),
    ("float", 1): float,
    ("integer", 1): int,
    ("truncate", 1): int,
    ("round", 1): round,
    ("ceiling", 1): math.ceil,
    ("float_integer_part", 1): int,
    ("float_fractional_part", 1): lambda value: value - int(value),
    ("pi", 0): lambda: math.pi,
    ("e", 0): lambda: math.e,
    ("inf", 0): lambda: math.inf,
    ("nan", 0): lambda: math.nan,
    ("epsilon", 0): lambda: sys.float_info.epsilon,
    **{(name, 1): getattr(math, name) for name in _FROM_MATH.split()},
    **{key: _on_integers(key[0], function) for key, function in _INTEGER_FUNCTIONS.items()},
}


def evaluate(term: Term, env: Env | None = None, depth: int = 0) -> Number:
    """Return the value of a term, a clause's if `env` is given, or raise one of `FAILURES`."""
    if type(term) is int:
        return term
    if type(term) is Var:
        term = deref(term) if env is None else instantiate(term, env)
        if type(term) is int:
            return term
        env = None
    if type(term) is Real:
        return float(term)
    if type(term) is Struct and depth <= _DEEPEST_RECURSION:
        function, args = FUNCTIONS.get((term.name, len(term.args))), term.args
        if function is not None:
            first = evaluate(args[0], env, depth + 1)
            others = (evaluate(args[1], env, depth + 1),) if len(args) == 2 else ()
            return _checked(function(first, *others))
    return _evaluate_deep(term if env is None else instantiate(term, env))


def _evaluate_deep(root: Term) -> Number:
    """Evaluate a term without recursion, and each shared subterm once."""
    values: dict[Term, Number] = {}
    pending = [root]
    while pending:
        term = pending[-1]
        if term in values:
            pending.pop()
        elif isinstance(term, int | Real):
            values[term] = evaluate(term)
        else:
            function, args = _operation(term)
            if missing := [arg for arg in args if arg not in values]:
                pending += missing
            else:
                values[term] = _checked(function(*(values[arg] for arg in args)))
    return values[root]


def _operation(term: Term) -> tuple[Callable[..., Any], list[Term]]:
    key, args = signature(term), [deref(arg) for arg in arguments(term)]
    if key is not None and key in FUNCTIONS:
        return FUNCTIONS[key], args
    if key == (CONS, 2) and args[1] == NIL:
        return operator.pos, args[:1]
    if type(term) is Var:
        hint = "goals run from left to right: bind the variable in an earlier one"
        raise NonGroundError("arithmetic on a variable that has no value yet", hint=hint)
    if type(term) is Struct and term.name != CONS:
        raise EvaluationError(f"`{term.name}/{len(term.args)}` is not an arithmetic function")
    hint = "to compare terms that are not numbers, use `=`, `==` or `@<`"
    raise EvaluationError(f"`{show(term)}` is not a number", hint=hint)


def _checked(value: Number) -> Number:
    if type(value) is int and value.bit_length() > MOST_BITS:
        raise _too_large()
    return value


@total_ordering
@dataclass
class _Text:
    """A string in a comparison, which ProbLog orders among strings."""

    string: String

    def __lt__(self, other: object) -> bool:
        if not isinstance(other, _Text):
            raise EvaluationError(f"`{show(self.string)}` is not a number")
        return self.string.text < other.string.text


def comparable(term: Term, env: Env | None = None) -> Number | _Text:
    """Return one side of a comparison, rounded so that `X =:= 1/3` holds after `X is 1/3`."""
    if type(term) is Var:
        term, env = deref(term) if env is None else instantiate(term, env), None
    if type(term) is Real:
        return float(term)
    if type(term) is String:
        return _Text(term)
    value = evaluate(term, env)
    return value if type(value) is int else rounded(value)


def as_term(value: Number) -> int | Real:
    if isinstance(value, int):
        _checked(value)
        return value
    return Real(value) if value == value else _NAN


def explain(failure: Exception, span: Span | None) -> PlpError:
    """Return the user's error for a failure at this place."""
    if isinstance(failure, PlpError):
        return type(failure)(failure.message, span, failure.hint)
    if isinstance(failure, ZeroDivisionError):
        return EvaluationError("division by zero", span, "test the divisor first, with `=\\= 0`")
    if isinstance(failure, OverflowError):
        return EvaluationError("a number here is too large for a float", span)
    return EvaluationError("a function here is undefined for its argument", span)
