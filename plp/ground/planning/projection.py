"""Drops variables as soon as nothing reads them, so that their values are not multiplied out."""

from collections.abc import Collection, Iterator, Sequence

from plp.ground.analysis import CHANCE, EFFECT, META
from plp.ground.planning.calls import add_rule, call_to
from plp.ground.planning.modes import Bound, Modes
from plp.ground.planning.sizes import Sizes
from plp.ground.procedures import Procedure
from plp.syntax.program import Clause
from plp.syntax.terms import Term, Terms, Var, arguments, compound, is_negation, variables

_SEVERAL = 1.5
"""A goal's variables are worth dropping if it has more answers than this."""


class Projection:
    def __init__(self, modes: Modes, sizes: Sizes) -> None:
        self.modes, self.sizes, self.graph = modes, sizes, modes.graph
        self._narrowed: dict[tuple[Procedure, tuple[int, ...]], Procedure] = {}
        self._groups: dict[tuple[Terms, Terms, str], Procedure] = {}

    def narrowed(self, goal: Term, read: Collection[Var], bound: Bound, clause: Clause) -> Term:
        """Return a call to a copy of the procedure without the arguments that nobody reads.

        The copy has the same clauses, and so the same choices. Only their heads are shorter.
        """
        procedure, args = self.graph.procedure(goal, clause), arguments(goal)
        if procedure is None or procedure.module != clause.module or not self._joins(procedure):
            return goal
        kept = tuple(i for i, arg in enumerate(args) if not _is_unread(i, args, read))
        if len(kept) == len(args) or not self._runs_as_far([goal], read, bound, clause):
            return goal
        if (procedure, kept) not in self._narrowed:
            entries = (
                (rank, compound(procedure.name, *(arguments(head)[i] for i in kept)), own, place)
                for rank, head, own, place in procedure.entries
            )
            self._narrowed[procedure, kept] = self.graph.define(procedure, len(kept), entries)
        return call_to(self._narrowed[procedure, kept], (args[i] for i in kept))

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
