"""Follows the growing values of a recursion through its clauses, to the tests that they meet."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from plp.ground.analysis import EFFECT, META, traits_of
from plp.ground.arithmetic import COMPARISONS
from plp.ground.database import Database, Namespace
from plp.ground.goals import CONNECTIVES, goal_arguments
from plp.ground.procedures import Procedure
from plp.ground.stored import Stored
from plp.ground.tables import Pattern
from plp.syntax.terms import (
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_ground,
    open_subterms,
    signature,
    struct,
    variables,
)

FREE, FIXED, KNOWN, GROWING, DERIVED = range(5)
"""The kinds of value: none yet; one that does not grow; such a one that is among the limits; one
that grows, give or take a constant; and anything else that is made of one that grows."""

_Kinds: TypeAlias = dict[Var, int]
_TESTS = {(name, 2) for name in (*COMPARISONS, "==", "\\==", "\\=")}
_SUMS = {("+", 2), ("-", 2)}
_POLYNOMIAL = {*_SUMS, ("*", 2), ("-", 1)}
_REMAINDERS = {("mod", 2), ("rem", 2)}
_LENGTHS = {("length", 2), ("atom_length", 2), ("string_length", 2)}
_JOINS = {("atomic_list_concat", 2)} | {
    (name, 3) for name in ("append", "plus", "atom_concat", "string_concat", "atomic_list_concat")
}


def _is_counter(goal: Term) -> bool:
    """Tell whether a goal may count up without an end."""
    is_unbounded = is_a(goal, "between", 3) and goal.args[1] in ("inf", "infinite")
    return is_unbounded or is_a(goal, "length", 2)


class _MayStop(Exception):
    """A growing value meets a test whose outcome may yet change."""


class GrowthFlow:
    """Runs clauses on kinds of value. `recursion` has the kinds of its procedures' arguments.

    If it `descends`, the calls grow, so the goals after the last recursive call are never reached.
    """

    def __init__(
        self, database: Database, recursion: Mapping[Procedure, Sequence[int]], descends: bool
    ) -> None:
        self._database, self._descends = database, descends
        self._recursion = {procedure: list(kinds) for procedure, kinds in recursion.items()}
        self._results: dict[tuple[Procedure, tuple[int, ...]], list[int] | None] = {}
        self.limits: set[Term] = set()
        """The arguments of the heads and goals that growing values meet."""
        self.divisors: set[Term] = set()
        """What growing values are divided by, for their remainders."""
        self.shifts: list[Term] = []
        """What is added to growing values or taken from them, which moves the limits as far."""
        self.tests = self.multiplies = self.measures = self.spells = self.counts = False
        self._mixes = False
        """Whether a number is made in a way that may slow it down and turn it round."""
        self._derived: set[tuple[Procedure, int]] = set()
        self._recursive_calls = 0

    def follows(self, calls: Mapping[Pattern, Sequence[int]]) -> bool:
        """Tell whether the calls' clauses compare growing values with nothing but the `limits`."""
        if any(traits_of(x.procedure, self._database) & (EFFECT | META) for x in calls):
            return False
        try:
            for pattern, given in calls.items():
                self._clauses(pattern.planned, tuple(given), pattern)
        except (_MayStop, RecursionError):
            return False
        if not (self._mixes and self._derived):
            return True
        # What grows only by such numbers need not go on growing, so nothing may test it.
        while self._derived:
            procedure, place = self._derived.pop()
            self._recursion[procedure][place] = DERIVED
        return self.follows(
            {x: self._recursion[x.procedure] for x in calls} if self._descends else calls
        )

    def _call(self, procedure: Procedure, given: tuple[int, ...]) -> list[int]:
        """Return the kinds of a call's arguments once it has succeeded."""
        if (procedure, given) not in self._results and not isinstance(procedure.entries, Stored):
            self._results[procedure, given] = None
            self._results[procedure, given] = self._clauses(procedure, given)
        if (result := self._results.get((procedure, given))) is None:
            raise _MayStop  # it has a recursion of its own, or too many rows to look through
        return result

    def _clauses(
        self, procedure: Procedure, given: tuple[int, ...], own: Pattern | None = None
    ) -> list[int]:
        result, namespace = [FIXED] * len(given), self._database.namespace(procedure.module)
        if procedure.is_relation:
            for place in (i for i, kind in enumerate(given) if kind >= GROWING):
                self._meet(KNOWN, given[place])
                self.limits.update(arguments(entry[1])[place] for entry in procedure.entries)
            return result
        for rank, head, clause, _ in procedure.entries:
            kinds: _Kinds = {}
            for arg, kind in zip(arguments(head), given, strict=True):
                self._bind(arg, kind, kinds)
            body = own.bodies.get(rank, clause.body) if own else clause.body
            if own and self._descends:
                cycle = self._database.cycle(procedure) | {own.procedure}
                calls = [i for i, x in enumerate(body) if cycle.intersection(namespace.called([x]))]
                body = body[: calls[-1] + 1] if calls else body
            before = self._recursive_calls
            for goal in body:
                self._goal(goal, kinds, namespace)
            found = [_kind(arg, kinds) for arg in arguments(head)]
            if own and not self._descends and self._recursive_calls > before:
                self._check_source(own.procedure, found)
            result = [max(x, y) if y >= GROWING else x for x, y in zip(result, found, strict=True)]
        return result

    def _goal(self, goal: Term, kinds: _Kinds, namespace: Namespace) -> None:
        key, args = signature(goal) or ("", 0), arguments(goal)
        if key in _TESTS or key == ("is", 2):
            args = arguments(goal := self._without_remainders(goal, kinds))
        given, callee = tuple(_kind(arg, kinds) for arg in args), namespace[key]
        is_open = given[-1:] == (FREE,) and (key[0] != "length" or given[0] == FREE)
        if type(callee) is not Procedure and _is_counter(goal) and is_open and not self._recursion:
            self.counts = True
            self._bind(args[-1], GROWING, kinds)
            kinds.update({var: DERIVED for var in variables(args) if var not in kinds})
        elif key == (";", 2):
            branches = dict(kinds), dict(kinds)
            for arg, own in zip(args, branches, strict=True):
                self._goal(arg, own, namespace)
                kinds.update({var: max(kind, kinds.get(var, FREE)) for var, kind in own.items()})
        elif key in CONNECTIVES:
            for arg in args:
                self._goal(arg, kinds, namespace)
        elif type(callee) is Procedure and callee in self._recursion:
            self._recursive_calls += 1
            if self._descends:
                self._check_source(callee, given)
                kinds.update({var: DERIVED for var in variables(args) if var not in kinds})
            else:
                for arg, kind in zip(args, self._recursion[callee], strict=True):
                    self._bind(arg, kind, kinds)
        elif max(given, default=FREE) < GROWING and not goal_arguments(key):
            if type(callee) is Procedure and self._database.cycle(callee) & self._recursion.keys():
                raise _MayStop
            kinds.update({var: FIXED for var in variables(args) if var not in kinds})
        else:
            self.limits.update(args)
            result = (
                self._call(callee, given)
                if type(callee) is Procedure
                else self._builtin(goal, given, kinds, namespace)
            )
            for arg, kind in zip(args, result, strict=True):
                for var in variables([arg]):
                    kinds.setdefault(var, kind if var is arg or kind < GROWING else DERIVED)

    def _without_remainders(self, term: Term, kinds: _Kinds) -> Term:
        """Put a value that does not grow in place of each remainder of one that does."""
        if type(term) is not Struct or term.ground:
            return term
        args = tuple(self._without_remainders(arg, kinds) for arg in term.args)
        if signature(term) not in _REMAINDERS or _kind(args[0], kinds) < GROWING:
            return struct(term.name, args)
        is_polynomial = self._value(args[:1], kinds) and DERIVED not in map(
            kinds.get, variables(args)
        )
        if not is_polynomial or type(args[1]) not in (int, Var) or _kind(args[1], kinds) != KNOWN:
            raise _MayStop
        self.divisors.add(args[1])
        if term.name == "rem":  # it changes with the sign
            self.limits.add(0)
            self.tests = True
        kinds[remainder := Var()] = FIXED
        return remainder

    def _check_source(self, procedure: Procedure, found: Sequence[int]) -> None:
        """Make sure that what grows is made of what grew before, and is not read from facts."""
        for place, (seen, kind) in enumerate(zip(self._recursion[procedure], found, strict=True)):
            if seen == GROWING and kind < GROWING:
                raise _MayStop
            if seen == GROWING and kind == DERIVED:
                self._derived.add((procedure, place))

    def _builtin(
        self, goal: Term, given: tuple[int, ...], kinds: _Kinds, namespace: Namespace
    ) -> Sequence[int]:
        key, args = signature(goal) or ("", 0), arguments(goal)
        if inner := goal_arguments(key):
            others = (kind for place, kind in enumerate(given) if place not in inner)
            if any(inner.values()) or max(others, default=FREE) >= GROWING:
                raise _MayStop
            for place in inner:
                self._goal(args[place], kinds, namespace)
            return [DERIVED if _kind(goal, kinds) == DERIVED else FIXED] * len(args)
        if key in _TESTS:
            self._meet(*(max(kind, FIXED) for kind in given))
        elif key == ("=", 2):
            self._bind(args[given[0] > given[1]], max(given), kinds)
        elif key == ("is", 2):
            self._bind(args[0], self._value(args[1:], kinds), kinds)
        elif key == ("succ", 2) and given[1] == FREE:
            self._bind(args[1], self._value((struct("+", (args[0], 1)),), kinds), kinds)
        elif key in _LENGTHS and given[0] == GROWING:
            self.measures = True
            self.spells |= key[0] != "length"
            self._bind(args[1], GROWING, kinds)
        elif key not in _JOINS or given[-1] != FREE:
            raise _MayStop
        self._mixes |= key[0] == "plus" and sum(kind >= GROWING for kind in given) > 1
        return [DERIVED] * len(args)

    def _value(self, formula: Terms, kinds: _Kinds) -> int:
        parts = list(open_subterms(formula))
        operations = {signature(part) for part in parts if type(part) is not Var}
        operands = [kinds.get(part, FIXED) for part in parts if type(part) is Var]
        if max(operands, default=FIXED) < GROWING:
            return FIXED if operands else KNOWN
        if not operations <= _POLYNOMIAL:
            raise _MayStop
        self.multiplies |= ("*", 2) in operations
        whole = formula[0]
        first, second = (*arguments(whole), whole, 0)[:2]
        if is_a(whole, "+", 2) and _kind(first, kinds) < GROWING:
            first, second = second, first
        is_sum = type(whole) is Var or signature(whole) in _SUMS
        if not (is_sum and type(first) is Var and _kind(second, kinds) < GROWING):
            self._mixes = True
        elif is_ground(second):
            self.shifts.append(second)
            return kinds[first]
        return DERIVED

    def _bind(self, term: Term, kind: int, kinds: _Kinds) -> None:
        if kind == FREE:
            return
        if type(term) is Var:
            kinds[term] = self._meet(kinds.get(term, FREE), kind)
            return
        if kind >= GROWING:
            self._meet(KNOWN, kind)
            self.limits.add(term)
        for arg in () if is_ground(term) else arguments(term):
            self._bind(arg, DERIVED if kind >= GROWING else FIXED, kinds)

    def _meet(self, *kinds: int) -> int:
        """Compare two values. One that grows may only meet one that is known."""
        if min(kinds) != FREE and max(kinds) >= GROWING:
            if sorted(kinds) != [KNOWN, GROWING]:
                raise _MayStop
            self.tests = True
        return max(kinds)


def _kind(term: Term, kinds: _Kinds) -> int:
    if type(term) is Var:
        return kinds.get(term, FREE)
    if is_ground(term):
        return KNOWN
    return DERIVED if any(kinds.get(var, FREE) >= GROWING for var in variables([term])) else FIXED
