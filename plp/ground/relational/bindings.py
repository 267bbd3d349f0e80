"""The solutions of some goals, as a column for each variable, and the built-ins on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from plp.errors import PlpError
from plp.ground.arithmetic import COMPARISONS, FAILURES, as_term, comparable, evaluate
from plp.ground.relational import codes
from plp.ground.relational.codes import Codes
from plp.ir.program import TRUE
from plp.ir.rows import distinct, stacked
from plp.syntax.columns import Array
from plp.syntax.terms import (
    Real,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_ground,
    signature,
    substitute_all,
    variables,
)

T = TypeVar("T")

_IS_EQUALITY = {"=": True, "==": True, "\\=": False, "\\==": False}
BETWEEN, MEMBER = GENERATORS = ("between", 3), ("member", 2)
BUILTINS = frozenset([*((name, 2) for name in (*COMPARISONS, *_IS_EQUALITY, "is")), *GENERATORS])

_ON_NUMBERS: dict[object, Callable[..., Array]] = {
    ("+", 2): np.add,
    ("-", 2): np.subtract,
    ("*", 2): np.multiply,
    ("/", 2): np.true_divide,
    ("-", 1): np.negative,
    ("abs", 1): np.abs,
}
_ON_INTEGERS: dict[object, Callable[..., Array]] = {
    ("//", 2): np.floor_divide,
    ("mod", 2): np.mod,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}
_DEEPEST_FORMULA = 32


class Unsuited(Exception):
    """The program is not pure Datalog, or whole tables would be the slower way to ground it."""


class BadRow(Exception):
    """A goal or a label has no value for one of the solutions."""

    def __init__(self, failure: Exception, values: Sequence[Term]) -> None:
        self.failure, self.values = failure, values


class Bindings(NamedTuple):
    codes: Codes
    size: int
    values: Mapping[Term, Array]
    literals: Sequence[Array] = ()
    """What each solution rests on."""

    def knows(self, term: Term) -> bool:
        return is_ground(term) or term in self.values

    def column(self, term: Term) -> Array:
        if is_ground(term):
            return np.broadcast_to(np.int64(self.codes[term]), self.size)
        if term not in self.values:
            raise Unsuited
        return self.values[term]

    def rows(self, terms: Sequence[Term]) -> Array:
        return stacked(list(map(self.column, terms)), self.size)

    def take(self, positions: Array) -> "Bindings":
        values = {var: column[positions] for var, column in self.values.items()}
        return Bindings(self.codes, len(positions), values, [x[positions] for x in self.literals])

    def where(self, holds: Array) -> "Bindings":
        return self if holds.all() else self.take(np.flatnonzero(holds))

    def unified(self, terms: Sequence[Term], columns: Sequence[Array]) -> "Bindings":
        values, holds = dict(self.values), np.ones(self.size, bool)
        for term, column in zip(terms, columns, strict=True):
            if type(term) is Var and term not in values:
                values[term] = column
            else:
                holds &= column == (values[term] if term in values else self.column(term))
        return self._replace(values=values).where(holds)

    def given(self, literals: Array) -> "Bindings":
        is_certain = (literals == TRUE).all()
        return self if is_certain else self._replace(literals=[*self.literals, literals])

    def after(self, goal: Struct) -> "Bindings":
        """Return the solutions that remain after one of `BUILTINS` that is no generator."""
        left, right = goal.args
        if goal.name == "is":
            return self.unified([left], [self._result(right)])
        if goal.name in COMPARISONS:
            return self.where(self._compared(COMPARISONS[goal.name], goal.args))
        if goal.name == "=":
            left, right = (left, right) if self.knows(right) else (right, left)
            return self.unified([left], [self.column(right)])
        return self.where((self.column(left) == self.column(right)) == _IS_EQUALITY[goal.name])

    def numbers(self, formula: Term, depth: int = 0) -> Array | None:
        """Return a formula's values, if numpy gives just those that `evaluate` would."""
        if type(formula) in (Var, int, Real):
            column = self.column(formula)
            values = column if codes.are_integers(column) else codes.as_floats(column)
            return values if np.isfinite(values).all() else None
        key = signature(formula)
        function = _ON_NUMBERS.get(key) or _ON_INTEGERS.get(key)
        if function is None or depth > _DEEPEST_FORMULA:
            return None
        args = [x for arg in arguments(formula) if (x := self.numbers(arg, depth + 1)) is not None]
        are_integers = all(arg.dtype.kind == "i" for arg in args)
        if len(args) < len(arguments(formula)) or (key in _ON_INTEGERS and not are_integers):
            return None
        with suppress(FloatingPointError), np.errstate(all="raise"):
            is_product = are_integers and function is np.multiply
            if is_product and (np.abs(args[0] * 1.0 * args[1]) >= codes.LARGEST).any():
                return None
            values = function(*args)
            return values if values.dtype.kind == "f" or codes.are_integers(values) else None
        return None

    def one_by_one(self, function: Callable[..., T], terms: Terms) -> tuple[list[T], Array]:
        """Apply a function to each distinct instance of some terms. Also give each row's."""
        free = variables(terms)
        rows, positions = distinct(self.rows(free))

        def results() -> Iterator[T]:
            for values in zip(*map(self.codes.terms, rows), strict=True) if free else [()]:
                bound = dict(zip(free, values, strict=True))
                try:
                    yield function(*substitute_all(terms, bound.__getitem__))
                except (PlpError, *FAILURES) as failure:
                    raise BadRow(failure, values) from None

        return list(results()), positions

    def _result(self, formula: Term) -> Array:
        if (values := self.numbers(formula)) is not None:
            return codes.of_floats(values) if values.dtype.kind == "f" else values
        terms, positions = self.one_by_one(_small_result, (formula,))
        return self.codes.of_terms(terms)[positions]

    def _compared(self, test: Callable[[Any, Any], Any], sides: Terms) -> Array:
        values = [x for x in map(self.numbers, sides) if x is not None]
        if len(values) == len(sides):
            holds: Array = test(*(codes.to_15_digits(x) if x.dtype == float else x for x in values))
            return holds
        results, positions = self.one_by_one(lambda *both: test(*map(comparable, both)), sides)
        return np.array(results, bool)[positions]


def _small_result(formula: Term) -> Term:
    value = evaluate(formula)
    if type(value) is int and value.bit_length() > 1024:  # only the grounder charges for size
        raise Unsuited
    return as_term(value)
