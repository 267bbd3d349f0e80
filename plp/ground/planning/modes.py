"""Finds the goals that are pure where they stand, and what their variables are bound to.

A pure goal ends, raises no error, has no effect, grounds its variables and means what it does in
logic. So two orders of a body have the same answers if every goal is pure in both.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from plp.errors import PlpError
from plp.ground import arithmetic
from plp.ground.analysis import META, OPEN
from plp.ground.planning.calls import CallGraph
from plp.ground.procedures import Entry, Procedure
from plp.ground.stored import column_samples, parts_of
from plp.syntax.columns import FactTable
from plp.syntax.program import Clause
from plp.syntax.terms import (
    Real,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_ground,
    is_negation,
    operands,
    signature,
    substitute,
    variables,
)

INTEGER, NUMBER, GROUND, FREE = range(4)
"""The types of a value. Each of the first three includes those before it."""

Bound: TypeAlias = Mapping[Var, int]
"""The type of each variable that is ground."""
_Types: TypeAlias = tuple[int, ...]
_Call: TypeAlias = tuple[Procedure, _Types]

COMPARISONS = frozenset((name, 2) for name in arithmetic.COMPARISONS)
_IDENTITIES = frozenset((name, 2) for name in ("==", "\\==", "\\=", "@<", "@>", "@=<", "@>="))
_TOTAL = frozenset((("+", 2), ("-", 2), ("*", 2), ("-", 1), ("abs", 1), ("min", 2), ("max", 2)))
_LINEAR = frozenset((name, 2) for name in "+-*/")
_GIVEN = ("nn", "t")
"""Labels whose values come from a network or from learning."""
_DEEPEST = 40


def type_of(term: Term, bound: Bound) -> int:
    if type(term) is Var:
        return bound.get(term, FREE)
    if type(term) is Struct:
        return GROUND if term.ground or all(v in bound for v in variables([term])) else FREE
    return INTEGER if type(term) is int else NUMBER if type(term) is Real else GROUND


def _value_type(term: Term, bound: Bound, depth: int = 0) -> int:
    """Return the type of an expression's value, or `GROUND` or more if it may have none."""
    if type(term) is not Struct:
        return type_of(term, bound)
    key = signature(term)
    divides = key in (("//", 2), ("mod", 2)) and type(term.args[1]) is int and term.args[1] != 0
    scales = key == ("/", 2) and isinstance(term.args[1], int | Real) and abs(term.args[1]) >= 1
    if depth > _DEEPEST or not (key in _TOTAL or divides or scales):
        return GROUND
    kind = max(_value_type(arg, bound, depth + 1) for arg in term.args)
    return GROUND if divides and kind != INTEGER else max(kind, NUMBER * scales)


def with_types(bound: Bound, terms: Iterable[Term], types: Iterable[int]) -> dict[Var, int]:
    """Return what is bound once the terms are known to be of these types."""
    after = dict(bound)
    for term, kind in zip(terms, types, strict=True):
        if kind != FREE:
            for var in variables([term]):
                after[var] = min(after.get(var, FREE), kind if var is term else GROUND)
    return after


class Modes:
    """Runs procedures on types in place of values, to a fixpoint."""

    def __init__(self, graph: CallGraph) -> None:
        self.graph = graph
        self._results: dict[_Call, _Types | None] = {}
        self._readers: defaultdict[_Call, dict[_Call, None]] = defaultdict(dict)
        self._pending: dict[_Call, None] = {}
        self._current: _Call | None = None
        self._columns: dict[Procedure, _Types] = {}

    def after_all(self, goals: Iterable[Term], bound: Bound, clause: Clause) -> Bound | None:
        """Return what is bound after some goals, or None unless all are pure."""
        for goal in goals:
            if (following := self.after(goal, bound, clause)) is None:
                return None
            bound = following
        return bound

    def after(self, goal: Term, bound: Bound, clause: Clause) -> Bound | None:
        """Return what is bound after a goal, or None unless it is pure."""
        args = arguments(goal)
        if is_negation(goal):
            return bound if self._is_test(goal, bound, clause) else None
        if is_a(goal, ",", 2):
            return self.after_all(operands(",", goal), bound, clause)
        if is_a(goal, ";", 2):
            ends = [self.after(branch, bound, clause) for branch in operands(";", goal)]
            alike = [
                end for end in ends if end is not None and end.keys() == (ends[0] or {}).keys()
            ]
            if len(alike) < len(ends):
                return None
            return {var: max(end[var] for end in alike) for var in alike[0]}
        types = tuple(type_of(arg, bound) for arg in args)
        if procedure := self.graph.procedure(goal, clause):
            is_partial = any(
                type(a) is Struct and t == FREE for a, t in zip(args, types, strict=True)
            )
            result = None if is_partial else self.result(procedure, types)
        else:
            result = _builtin(goal, types, bound) if self.graph.builtin(goal, clause) else None
        return None if result is None else with_types(bound, args, result)

    def after_impure(self, goal: Term, bound: Bound, clause: Clause) -> Bound | None:
        """Return what is bound after a goal that keeps its place, or None if that is unknown."""
        args = arguments(goal)
        if self.graph.engine.goal_traits(goal, self.graph.namespace(clause)) & META:
            return None
        if is_negation(goal):
            return bound
        if procedure := self.graph.procedure(goal, clause):
            is_given = type_of(goal, bound) != FREE
            grounds = is_given or not self.graph.engine.traits(procedure) & OPEN
        else:
            builtin = self.graph.builtin(goal, clause)
            inputs = builtin.inputs if builtin else None
            grounds = inputs is not None and all(type_of(args[i], bound) != FREE for i in inputs)
        return with_types(bound, args, [GROUND] * len(args)) if grounds else None

    def grounded(self, goals: Iterable[Term], bound: Bound, clause: Clause) -> Bound:
        """Return what is surely ground after any goals. Other variables need not be free."""
        for goal in goals:
            pure = self.after(goal, bound, clause)
            bound = pure or self.after_impure(goal, bound, clause) or bound
        return bound

    def _is_test(self, negation: Struct, bound: Bound, clause: Clause) -> bool:
        """Return whether a negation is pure: a variable that it leaves free is its own."""
        others = (goal for goal in clause.body if goal is not negation)
        free = set(variables([negation])).difference(bound)
        if free and not free.isdisjoint(variables([*clause.heads, *others])):
            return False
        return self.after(negation.args[0], bound, clause) is not None

    def result(self, procedure: Procedure, given: _Types) -> _Types | None:
        """Return the types of a call's arguments once it has succeeded, or None unless pure."""
        if procedure.is_relation:
            return self._column_types(procedure)
        call = procedure, given
        if call not in self._results:
            self._results[call] = (INTEGER,) * len(given)
            self._pending[call] = None
        if self._current:
            self._readers[call][self._current] = None
        else:
            self._settle()
        return self._results[call]

    def _column_types(self, relation: Procedure) -> _Types:
        if relation not in self._columns:
            columns = (column_samples(relation, i) for i in range(relation.arity))
            self._columns[relation] = tuple(map(_column_type, columns))
        return self._columns[relation]

    def _settle(self) -> None:
        while self._pending:
            self._current = call = self._pending.popitem()[0]
            old = new = self._results[call]
            for entry in call[0].entries:
                own = None if new is None else self._entry(entry, *call)
                new = None if new is None or own is None else tuple(map(max, new, own))
            if call[0].dynamic:
                new = None
            if new != old:
                self._results[call] = new
                self._pending |= self._readers[call]
        self._current = None

    def _entry(self, entry: Entry, procedure: Procedure, given: _Types) -> _Types | None:
        _, head, clause, _ = entry
        if (cycle := self.graph.cycle(procedure)) and not self._is_finite(head, clause, cycle):
            return None
        bound = self.after_all(clause.body, with_types({}, arguments(head), given), clause)
        if bound is None or (clause.labels and not self._has_plain_choice(clause, bound)):
            return None
        types = tuple(map(min, given, (type_of(arg, bound) for arg in arguments(head))))
        return None if FREE in types else types

    def _has_plain_choice(self, clause: Clause, bound: Bound) -> bool:
        """Return whether a clause's instances are ground, and computing a label cannot fail."""
        labels = clause.labels
        is_fixed = all(is_ground(x) or (type(x) is Struct and x.name in _GIVEN) for x in labels)
        is_valid = is_fixed or (len(labels) == 1 and self._is_probability(labels[0], bound, clause))
        return is_valid and all(var in bound for var in variables(clause.heads))

    def _is_probability(self, label: Term, bound: Bound, clause: Clause) -> bool:
        """Return whether a label is read from a column of facts, and is in range for all rows."""
        for goal in reversed(clause.body):
            if not _is_linear(label) or _value_type(label, bound) > NUMBER:
                break
            (var,), args = variables([label]), arguments(goal)
            relation = self.graph.procedure(goal, clause)
            if is_a(goal, "is", 2) and args[0] is var:
                label = _at(label, args[1])
            elif relation and relation.is_relation and var in args:
                if self._column_types(relation)[place := args.index(var)] > NUMBER:
                    continue
                ends = map(arithmetic.as_term, _extremes(relation, place))
                with suppress(PlpError, *arithmetic.FAILURES):
                    return all(0 <= arithmetic.evaluate(_at(label, x)) <= 1 for x in ends)
        return False

    def _is_finite(self, head: Term, clause: Clause, cycle: frozenset[Procedure]) -> bool:
        """Return whether a clause on a cycle makes no new term, and negates nothing on it."""
        pending = [(goal, False) for goal in (head, *clause.body)]
        for goal, negated in pending:
            if is_a(goal, ",", 2) or is_a(goal, ";", 2) or is_negation(goal):
                pending += ((part, negated or is_negation(goal)) for part in goal.args)
            elif (
                is_a(goal, "is", 2)
                or (negated and self.graph.procedure(goal, clause) in cycle)
                or (signature(goal) not in COMPARISONS and not is_flat(arguments(goal)))
            ):
                return False
        return True


def is_flat(args: Terms) -> bool:
    return all(type(arg) is Var or is_ground(arg) for arg in args)


def _column_type(values: Iterable[Term]) -> int:
    types = set(map(type, values))
    return INTEGER if types <= {int} else NUMBER if types <= {int, Real} else GROUND


def _extremes(relation: Procedure, place: int) -> tuple[float, float]:
    """Return the least and the greatest number in a column of numbers."""
    values: list[Any] = column_samples(relation, place)
    for part in parts_of(relation):
        if isinstance(part, FactTable) and (column := part.columns[place]).terms is None:
            values += column.values.min().item(), column.values.max().item()
    return min(values), max(values)


def _is_linear(formula: Term) -> bool:
    """Return whether a formula has one variable, once, and only adds to it and scales it."""
    while type(formula) is Struct and signature(formula) in _LINEAR:
        left, right = formula.args
        if not is_ground(right) and (formula.name == "/" or not is_ground(left)):
            return False
        formula = left if is_ground(right) else right
    return type(formula) is Var


def _at(formula: Term, value: Term) -> Term:
    return substitute(formula, lambda _: value)


def _builtin(goal: Term, types: _Types, bound: Bound) -> _Types | None:
    key, args = signature(goal), arguments(goal)
    if key in (("true", 0), ("fail", 0), ("false", 0)) or (
        key in _IDENTITIES and FREE not in types
    ):
        return types
    if key in COMPARISONS:
        return types if max(_value_type(arg, bound) for arg in args) <= NUMBER else None
    if key == ("=", 2) and min(types) != FREE:
        return (min(types),) * 2
    if key == ("is", 2) and (kind := _value_type(args[1], bound)) <= NUMBER:
        return kind, types[1]
    if key == ("member", 2) and types[1] != FREE:
        return GROUND, GROUND
    if key == ("memberchk", 2) and FREE not in types:
        return types
    if key == ("between", 3) and types[:2] == (INTEGER, INTEGER) and is_flat(args):
        return (INTEGER,) * 3 if types[2] in (INTEGER, FREE) else None
    return None
