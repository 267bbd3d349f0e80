"""The labels that read parameters, worked out for many values at once."""

from collections.abc import Callable, Mapping
from math import nan
from typing import Any

import numpy as np

from plp.distributions import LABELS
from plp.errors import EvaluationError, InvalidProbabilityError, PlpError
from plp.ground.arithmetic import FAILURES, FUNCTIONS, evaluate
from plp.ground.parameters import UncertainParameterError, names_read
from plp.ir.parameters import Parameters
from plp.scenarios.chunk import Numbers
from plp.syntax.terms import Signature, Term, Terms, arguments, signature
from plp.syntax.writer import show

_ON_ARRAYS: dict[Signature | None, Callable[..., Any]] = {
    ("+", 2): np.add,
    ("-", 2): np.subtract,
    ("*", 2): np.multiply,
    ("/", 2): lambda value, divisor: np.where(divisor == 0, nan, np.divide(value, divisor)),
    ("**", 2): np.power,
    ("^", 2): np.power,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
    ("-", 1): np.negative,
    ("exp", 1): np.exp,
    ("sqrt", 1): np.sqrt,
}
"""The usual functions. Any other is applied to one value at a time."""
ROUNDING = 1e-11
"""How far the probabilities of a disjunction may miss 1 and still be meant to add up to it."""


class Formulas:
    """Gives the value of a term in each of so many cases, which is NaN where it has none.

    A parameter that `given` leaves out, or has NaN for, follows its definition. If that is a
    distribution, it is drawn from `rng`, and has no value without one.
    """

    def __init__(
        self,
        parameters: Parameters,
        given: Mapping[Term, Numbers],
        cases: int,
        rng: "np.random.Generator | None" = None,
    ) -> None:
        self._definitions, self._given = parameters.definitions, given
        self._cases, self._rng = cases, rng
        self._values: dict[Term, Numbers] = {}

    def heads(self, labels: Terms) -> Numbers:
        """Return a row for each label."""
        values = np.empty((len(labels), self._cases))
        with np.errstate(all="ignore"):
            for row, label in zip(values, labels, strict=True):
                row[:] = self.value(label)
        return values

    def error(self, labels: Terms, case: int) -> PlpError:
        """Say why the labels are no probabilities in this case."""
        for name in names_read(labels, self._definitions):
            is_uncertain = signature(self._definitions[name]) in LABELS
            if is_uncertain and np.isnan(np.broadcast_to(self.value(name), self._cases)[case]):
                return UncertainParameterError.of(name)
        values = "; ".join(f"{value:.6g}" for value in self.heads(labels)[:, case])
        return InvalidProbabilityError(
            f"with these parameters, `{'; '.join(map(show, labels))}` comes to {values}",
            hint="a probability is from 0 to 1, and a disjunction adds up to at most 1",
        )

    def value(self, term: Term) -> Numbers:
        if term not in self._values:
            self._values[term] = np.array(nan)  # for a parameter that is defined by itself
            self._values[term] = self._worked_out(term)
        return self._values[term]

    def _worked_out(self, term: Term) -> Numbers:
        key = signature(term)
        if term in self._definitions:
            given = self._given.get(term)
            if given is not None and not np.isnan(given).any():
                return given
            own = self._defined(term, self._definitions[term])
            return own if given is None else np.where(np.isnan(given), own, given)
        if key is None or key not in FUNCTIONS:
            return np.array(_or_nan(evaluate, term))
        args = map(self.value, arguments(term))
        if key in _ON_ARRAYS:
            return np.asarray(_ON_ARRAYS[key](*args))
        apply = np.vectorize(lambda *x: _or_nan(FUNCTIONS[key], *map(_plain, x)), [float])
        return np.asarray(apply(*args) if key[1] else FUNCTIONS[key]())

    def _defined(self, name: Term, definition: Term) -> Numbers:
        distribution = LABELS.get(signature(definition) or ("", 0))
        if distribution is None:
            return self.value(definition)
        if self._rng is None:
            return np.array(nan)
        if distribution.is_vector:
            raise EvaluationError(f"the parameter `{show(name)}` is one number, and not a list")
        args, rng = list(map(self.value, arguments(definition))), self._rng
        try:
            if not any(arg.ndim for arg in args):
                distribution.check(*map(float, args))
                return np.asarray(distribution.draw(rng, *args, self._cases), float)
            rows = np.column_stack(np.broadcast_arrays(*args)).tolist()
            for row in rows:
                distribution.check(*row)
            return np.array([distribution.draw(rng, *row) for row in rows], float)
        except PlpError as error:
            message = f"for the parameter `{show(name)}`, {error.message}"
            raise type(error)(message, hint=error.hint) from None


def outcomes_of(heads: Numbers) -> tuple[Numbers, np.ndarray[Any, Any]]:
    """Add a row for "no head", and mark the cases in which the heads are no distribution."""
    values = np.empty((len(heads) + 1, heads.shape[1]))
    values[:-1] = heads
    rest = np.subtract(1, heads.sum(axis=0), out=values[-1])
    is_wrong = ~((rest >= -ROUNDING) & (heads >= 0).all(axis=0))
    rest[rest <= ROUNDING * (len(heads) > 1)] = 0
    return values, is_wrong


def _plain(value: float) -> float:
    return int(value) if float(value).is_integer() else float(value)


def _or_nan(function: Callable[..., Any], *args: object) -> float:
    try:
        return float(function(*args))
    except (PlpError, *FAILURES):
        return nan
