"""Stops a recursion from listing where it has been, if that only keeps it from going back there.

Tables end a cycle anyway, and any walk can be cut short to one that comes nowhere twice. So the
list stays as the caller gave it, and the recursion has a table for each place, not for each path.
"""

from plp.ground.bindings import freeze
from plp.ground.goals import last_cut, unequal_terms
from plp.ground.planning.calls import add_rule, call_to
from plp.ground.planning.modes import FREE, GROUND, Bound, Modes, type_of
from plp.ground.planning.recursion import Step, linear_steps
from plp.ground.procedures import Procedure
from plp.syntax.terms import (
    Term,
    Terms,
    Var,
    arguments,
    signature,
    signed,
    split_list,
    substitute,
    variable,
    variables,
)

_MEMBERSHIP = ("member", 2), ("memberchk", 2)


class History:
    def __init__(self, modes: Modes) -> None:
        self.modes, self.graph = modes, modes.graph
        self._copies: dict[tuple[Procedure, int], Procedure] = {}

    def dropped(self, procedure: Procedure, given: list[bool]) -> Procedure:
        """Return a procedure with the same answers whose lists of this kind do not grow."""
        steps, bases = linear_steps(procedure, self.graph) or ([], [])
        if not steps or any(x.labels or last_cut(x.body) >= 0 for x in procedure.clauses()):
            return procedure
        ends = [(arguments(head), clause.body) for _, head, clause, _ in bases]
        for at in (at for at, is_given in enumerate(given) if is_given):
            grows = any(step.head[at] != step.call[at] for step in steps)
            if grows and all(_is_alone(head, at, body) for head, body in ends):
                if not self._is_only_avoided(steps, at, given):
                    continue
                if (procedure, at) not in self._copies:
                    copy = self._copies[procedure, at] = self.graph.define(procedure, len(given))
                    for _, head, clause, place in bases:
                        copy.add(head, clause, place)
                    for step in steps:
                        call = call_to(copy, (*step.call[:at], step.head[at], *step.call[at + 1 :]))
                        body = (*step.goals[: step.place], call, *step.goals[step.place :])
                        add_rule(copy, step.head, body, step.clause)
                return self.dropped(self._copies[procedure, at], given)
        return procedure

    def _is_only_avoided(self, steps: list[Step], at: int, given: list[bool]) -> bool:
        """Return whether the steps only add to a list, and test that a place is not on it."""
        places = [i for i in range(len(given)) if i != at]
        moving = [i for i in places if any(step.head[i] != step.call[i] for step in steps)]
        added, tested = set[tuple[str, Term] | None](), set[tuple[str, Term] | None]()
        for step in steps:
            whole, (items, tail) = step.head[at], split_list(step.call[at])
            tests = [goal for goal in step.goals[: step.place] if self._avoids(goal, whole, step)]
            goals = [goal for goal in step.goals if goal not in tests]
            rest = [*goals, *items, *(step.call[i] for i in places)]
            nodes = [arguments(signed(test)[0])[0] for test in tests]
            if tail is not whole or not _is_alone(step.head, at, (*rest, *nodes)):
                return False
            inputs = variables(arg for arg, known in zip(step.head, given, strict=True) if known)
            bound: Bound = dict.fromkeys(inputs, GROUND)
            of_the_link: set[Var] = set()
            for place, goal in enumerate(step.goals[: step.place]):
                if goal in tests:
                    node = nodes[tests.index(goal)]
                    tested.add(_place(node, step, moving) if type_of(node, bound) != FREE else None)
                    before = variables([*step.head, *step.goals[:place]])
                    of_the_link = set(before).difference(variables(step.call))
                elif of_the_link & (own := set(variables([goal]))):
                    if self._may_raise(goal, bound, step):
                        return False  # as written, it never gets a link that leads back
                    of_the_link |= own.difference(variables(step.call))
                bound = self.modes.grounded([goal], bound, step.clause)
            added.update(_place(item, step, moving) for item in items)
            outputs = variables(step.head[i] for i in places if not given[i])
            binding = variables(goal for goal in goals if not unequal_terms(goal))
            is_state = all(given[i] and type_of(step.call[i], bound) != FREE for i in moving)
            if not is_state or step.goals[step.place :] or not {*outputs}.isdisjoint(binding):
                added.add(None)
        if not tested:
            return True
        found = [node for node in added | tested if node]
        sides = {side for side, _ in filter(None, tested)}, {x for x, _ in filter(None, added)}
        blocks_itself = "here" in sides[0] and "next" in sides[1]
        return None not in added | tested and len({x for _, x in found}) == 1 and not blocks_itself

    def _may_raise(self, goal: Term, bound: Bound, step: Step) -> bool:
        return not unequal_terms(goal) and self.modes.after(goal, bound, step.clause) is None

    def _avoids(self, goal: Term, whole: Term, step: Step) -> bool:
        """Return whether a goal says that its first argument is not on the list."""
        test, is_positive = signed(goal)
        if arguments(test)[1:] != (whole,):
            return False
        if procedure := self.graph.procedure(test, step.clause):
            library = self.graph.engine.database.library("control")
            usual = library.own["$absent" if is_positive else "$member", 2]
            return not procedure.dynamic and _form(procedure) == _form(usual)
        return not is_positive and signature(test) in _MEMBERSHIP


def _form(procedure: Procedure) -> set[Terms]:
    """Return the clauses without the names of the procedure, its variables and its `\\=`."""
    forms = set()
    for _, head, clause, _ in procedure.entries:
        parts = [*clause.labels]
        for goal in (head, *clause.body):
            own = arguments(goal) if signature(goal) == signature(head) else ()
            parts += own or unequal_terms(goal) or [goal]
            parts.append("own" if own else "other")
        forms.add(freeze(parts)[0])
    return forms


def _is_alone(head: Terms, at: int, others: Terms) -> bool:
    """Return whether an argument is a variable that nothing else has."""
    rest = variables([*head[:at], *head[at + 1 :], *others])
    return type(head[at]) is Var and head[at] not in rest


def _place(node: Term, step: Step, moving: list[int]) -> tuple[str, Term] | None:
    """Return which end of a step a term stands for, if it tells all that moves, and its form."""
    for side, args in (("next", step.call), ("here", step.head)):
        state = [args[i] for i in moving]
        if len(set(state)) == len(state) and set(variables([node])) == set(state):
            numbers = {var: variable(place) for place, var in enumerate(state)}
            return side, substitute(node, numbers.__getitem__)
    return None
