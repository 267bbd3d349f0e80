"""Drops variables as soon as nothing reads them, so that their values are not multiplied out."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import TypeAlias

from plp.ground.analysis import CHANCE, EFFECT, META
from plp.ground.planning.calls import add_rule, call_to
from plp.ground.planning.modes import Bound, Modes
from plp.ground.planning.sizes import Sizes
from plp.ground.procedures import Entry, Procedure
from plp.syntax.program import Clause
from plp.syntax.terms import (
    NIL,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_a,
    is_negation,
    signature,
    split_list,
    struct,
    variables,
)

_SEVERAL = 1.5
"""A goal's variables are worth dropping if it has more answers than this."""

_Key: TypeAlias = tuple[Procedure, tuple[int, ...], int | None]
"""A procedure, the places that nobody reads, and the one of them that stays with a constant."""


class Projection:
    def __init__(self, modes: Modes, sizes: Sizes) -> None:
        self.modes, self.sizes, self.graph = modes, sizes, modes.graph
        self._narrowed: dict[_Key, Procedure] = {}
        self._groups: dict[tuple[Terms, Terms, str], Procedure] = {}

    def narrowed(
        self, goals: Sequence[Term], states: Sequence[Bound], read: Collection[Var], clause: Clause
    ) -> list[Term]:
        """Return the goals without the arguments that nobody reads.

        `states` has what is bound before each goal, as far as that is known.
        """
        goals = _without_unread(goals, read)
        for place, goal in reversed(list(enumerate(goals))):
            others = {*read, *variables([*goals[:place], *goals[place + 1 :]])}
            if self._only_reverses(goal, goals[:place], others, clause):
                goal = "true"
            bound = states[place] if place < len(states) else None
            narrow = partial(self._narrowed_call, bound=bound, clause=clause)
            goals[place] = _rewritten(goal, others, narrow)
        return goals

    def _only_reverses(
        self, goal: Term, before: Sequence[Term], read: Collection[Var], clause: Clause
    ) -> bool:
        """Return whether a goal reverses what is surely a list, and nobody reads the result."""
        if not is_a(goal, "reverse", 2) or not self.graph.builtin(goal, clause):
            return False
        is_list = self._is_list(goal.args[0], before, {NIL}, clause, set())
        return is_list and _is_unread(1, goal.args, read)

    def _is_list(
        self, term: Term, goals: Sequence[Term], lists: set[Term], clause: Clause, seen: set[object]
    ) -> bool:
        """Return whether some goals leave a term a list, if `lists` and the calls `seen` are."""
        if (tail := split_list(term)[1]) in lists:
            return True
        goal = next((goal for goal in goals if tail in arguments(goal)), "true")
        if (procedure := self.graph.procedure(goal, clause)) is None or procedure.dynamic:
            return False
        at, given = (
            arguments(goal).index(tail),
            [split_list(x)[1] in lists for x in arguments(goal)],
        )
        if (key := (procedure, at, *given)) in seen:
            return True
        seen.add(key)
        for _, head, own, _ in procedure.entries:
            tails = {split_list(arg)[1] for arg in compress(arguments(head), given)}
            if not self._is_list(arguments(head)[at], own.body, {NIL, *tails}, own, seen):
                return False
        return True

    def _narrowed_call(
        self, goal: Term, read: Collection[Var], bound: Bound | None, clause: Clause
    ) -> Term:
        """Return a call to a copy of the procedure whose heads are shorter."""
        if self.graph.procedure(parsing := self.graph.parsing(goal, clause), clause):
            assert type(goal) is Struct
            call = self._narrowed_call(parsing, {*read, *variables(goal.args[1:])}, None, clause)
            assert type(call) is Struct
            return struct(goal.name, (compound(call.name, *call.args[:-2]), *goal.args[1:]))
        procedure, args = self.graph.procedure(goal, clause), arguments(goal)
        unread = tuple(i for i in range(len(args)) if _is_unread(i, args, read))
        if not unread or not procedure or procedure.module != clause.module:
            return goal
        if procedure in self._narrowed.values() or not self._joins(procedure):
            return goal
        # A ground call stops at its first proof, which may hide an error. So one argument stays.
        is_pure = bound is not None and self.modes.after(goal, bound, clause) is not None
        stub = None if is_pure else unread[0]
        kept = [i for i in range(len(args)) if i not in unread or i == stub]
        if (key := (procedure, unread, stub)) not in self._narrowed:
            copy = self._narrowed[key] = self.graph.define(procedure, len(kept))
            for entry in procedure.entries:
                self._add_narrowed(copy, entry, key, kept)
        return call_to(self._narrowed[key], (args[i] for i in kept))

    def _add_narrowed(self, copy: Procedure, entry: Entry, key: _Key, kept: list[int]) -> None:
        """Give the copy a clause. One with a label stays itself, and so has the same choices."""
        (procedure, unread, stub), (_, head, clause, position) = key, entry
        args = [NIL if i in unread else arg for i, arg in enumerate(arguments(head))]
        if stub is not None and not clause.labels and self.graph.cycle(procedure):
            # Other rewrites can only see the recursion if the copy calls itself.
            body = _without_unread(clause.body, read := variables(args))
            for place, goal in enumerate(body):
                others, own = {*read, *variables(body[:place] + body[place + 1 :])}, arguments(goal)
                is_own = self.graph.procedure(goal, clause) is procedure
                if is_own and all(_is_unread(i, own, others) for i in unread):
                    body[place], args[stub] = call_to(copy, (own[i] for i in kept)), own[stub]
            clause = clause._replace(body=tuple(goal for goal in body if goal != "true"))
        copy.add(call_to(copy, (args[i] for i in kept)), clause, position)

    def _joins(self, procedure: Procedure) -> bool:
        """Return whether a procedure has a rule that may do less for a shorter head."""
        if procedure.is_relation or procedure.dynamic or self.graph.shows_order(procedure):
            return False
        if self.graph.engine.traits(procedure) & (EFFECT | META):
            return False
        for clause in procedure.clauses():
            callee = self.graph.procedure(clause.body[0], clause) if clause.body else None
            if not clause.labels and (len(clause.body) > 1 or (callee and not callee.is_relation)):
                return True
        return False

    def _runs_as_far(
        self, goals: Sequence[Term], read: Collection[Var], bound: Bound, clause: Clause
    ) -> bool:
        """Return whether no error can hide behind the first proof, where a ground call stops."""
        has_output = any(var in read and var not in bound for var in variables(goals))
        return has_output or self.modes.after_all(goals, bound, clause) is not None

    def grouped(
        self,
        goals: list[Term],
        states: list[Bound],
        read: set[Var],
        owner: Procedure,
        clause: Clause,
    ) -> list[Term]:
        """Make a procedure of each group of goals that alone reads a variable, where that saves.

        `states` has what is bound before each goal and after the last, and `read` is read later.
        """
        while True:
            for start, end in sorted(self._spans(goals, states, read, clause), key=_length):
                group, outside = goals[start:end], [*goals[:start], *goals[end:]]
                needed = {*read, *states[0], *variables(outside)}
                if (
                    self._saves(goals, states, start, end, clause)
                    and not self._is_on_uncertain_cycle(group, clause)
                    and self._runs_as_far(group, needed, states[start], clause)
                ):
                    shared = tuple(var for var in variables(group) if var in needed)
                    goals[start:end] = [self._call(tuple(group), shared, owner, clause)]
                    del states[start + 1 : end]
                    break
            else:
                return goals

    def _spans(
        self, goals: list[Term], states: list[Bound], read: set[Var], clause: Clause
    ) -> Iterator[tuple[int, int]]:
        """Yield the range of the goals that have each variable with several values."""
        last = {var: place for place, goal in enumerate(goals) for var in variables([goal])}
        for start, goal in enumerate(goals):
            new = [var for var in variables([goal]) if var not in states[start] and var not in read]
            if new and self._branches(goal, states[start], clause):
                ends = {last[var] + 1 for var in new}
                yield from ((start, end) for end in sorted(ends) if end - start < len(goals))

    def _branches(self, goal: Term, bound: Bound, clause: Clause) -> bool:
        return not is_negation(goal) and self.sizes.of(goal, bound, clause) > _SEVERAL

    def _saves(
        self, goals: list[Term], states: list[Bound], start: int, end: int, clause: Clause
    ) -> bool:
        """Return whether the group's solutions multiply others, or are found again and again."""
        inside = set(variables(goals[start:end]))
        for place, goal in enumerate(goals):
            if not start <= place < end and self._branches(goal, states[place], clause):
                new = set(variables([goal])).difference(states[place])
                if place >= end or not new <= inside:
                    return True
        return False

    def _is_on_uncertain_cycle(self, group: Sequence[Term], clause: Clause) -> bool:
        """Return whether the group's atoms would lengthen a cycle, which is dear to compile."""
        own = self.graph.procedure(clause.heads[0], clause)
        if own is None or not self.graph.engine.traits(own) & CHANCE:
            return False
        return not self.graph.cycle(own).isdisjoint(self.graph.namespace(clause).called(group))

    def _call(self, group: Terms, shared: Terms, owner: Procedure, clause: Clause) -> Term:
        key = group, shared, clause.module
        if key not in self._groups:
            self._groups[key] = self.graph.define(owner, len(shared))
            add_rule(self._groups[key], shared, group, clause)
        return call_to(self._groups[key], shared)


def _length(span: tuple[int, int]) -> int:
    return span[1] - span[0]


def _is_unread(place: int, args: Terms, read: Collection[Var]) -> bool:
    arg, others = args[place], (*args[:place], *args[place + 1 :])
    return type(arg) is Var and arg not in read and arg not in variables(others)


def _rewritten(
    goal: Term, read: Collection[Var], rewrite: Callable[[Term, Collection[Var]], Term]
) -> Term:
    """Rewrite each goal inside the connectives, given the variables that are read outside it."""
    if type(goal) is not Struct or goal.ground:
        return goal
    if is_negation(goal) or is_a(goal, ";", 2):
        return struct(goal.name, tuple(_rewritten(arg, read, rewrite) for arg in goal.args))
    if signature(goal) not in ((",", 2), ("->", 2)):
        return rewrite(goal, read)
    pairs = goal.args, goal.args[::-1]
    return struct(
        goal.name, tuple(_rewritten(x, {*read, *variables([y])}, rewrite) for x, y in pairs)
    )


def _without_unread(goals: Sequence[Term], read: Collection[Var]) -> list[Term]:
    """Put `true` in place of each equation that only gives a value which nobody reads."""

    def dropped(goal: Term, read: Collection[Var]) -> Term:
        return "true" if is_a(goal, "=", 2) and _is_unread(0, goal.args, read) else goal

    fewer = [
        _rewritten(goal, {*read, *variables([*goals[:place], *goals[place + 1 :]])}, dropped)
        for place, goal in enumerate(goals)
    ]
    return fewer if fewer == list(goals) else _without_unread(fewer, read)
