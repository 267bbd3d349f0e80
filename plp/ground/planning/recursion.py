"""Runs a linear recursion from the end that its calls share.

`p(X,Y) :- step(X,Z), p(Z,Y)` moves its first argument and passes its second on. It makes one
table, and one cycle, for each value of `Y`. Turned round, it makes one for each value of `X`.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from math import inf
from typing import NamedTuple

from plp.ground.analysis import CHANCE
from plp.ground.bindings import freeze
from plp.ground.goals import last_cut
from plp.ground.planning.calls import CallGraph, Draft, add_rule, call_to
from plp.ground.planning.modes import FREE, GROUND, Modes
from plp.ground.planning.sizes import Sizes
from plp.ground.predicates import calls
from plp.ground.procedures import Entry, Procedure
from plp.ground.rewrite import alternatives
from plp.syntax.program import Clause
from plp.syntax.terms import (
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_ground,
    signature,
    struct,
    variable,
    variables,
)

_FEW_STARTS = 32
"""Turning pays if the moving end has fewer values than this, and the other's are not known."""


class Step(NamedTuple):
    """A recursive clause: the arguments of its head and of its call, and its other goals."""

    head: Terms
    call: Terms
    goals: Terms
    place: int
    """How many of the goals come before the call."""
    clause: Clause


class Recursion(NamedTuple):
    """The places of the arguments that the steps change, and of those that they never look at."""

    moving: list[int]
    passed: list[int]
    steps: list[Step]
    bases: list[Entry]
    is_closure: bool = False
    """Whether the other clauses say just what the steps do, as in a transitive closure."""
    guards: frozenset[str] = frozenset()
    """The tests, now dropped, by which a step of a closure avoided the other end."""


class Turning:
    def __init__(self, modes: Modes, sizes: Sizes) -> None:
        self.modes, self.sizes, self.graph = modes, sizes, modes.graph
        self._turned: dict[Procedure, Procedure] = {}

    def best(
        self, procedure: Procedure, given: list[bool], called: Procedure, reads_a_list: bool
    ) -> Procedure:
        """Return the procedure whose clauses should answer the calls that give these arguments.

        The calls name `called`, for which the procedure stands in. One that reads a lazy list
        would otherwise have all its answers again for each tail.
        """
        if (found := self._recursion(procedure)) is None:
            return procedure
        is_uncertain = self.graph.engine.traits(procedure) & CHANCE
        is_whole = is_uncertain and found.is_closure and not any(given)
        if not is_whole and not all(given[i] for i in found.moving):
            return procedure
        if is_uncertain and self._accumulates(called, found, given, reads_a_list):
            return self._turned_copy(procedure, found)
        types = tuple(GROUND if is_given else FREE for is_given in given)
        # `\==` lets a free end through, and so changes nothing there either.
        checked = [found.guards == {"\\=="} and i in found.passed for i in range(len(given))]
        written = tuple(GROUND if c else t for c, t in zip(checked, types, strict=True))
        if not self._pays(called, found, given) or not self.modes.result(procedure, written):
            return procedure
        turned = self._turned_copy(procedure, found)
        return turned if self.modes.result(turned, types) else procedure

    def _turned_copy(self, procedure: Procedure, found: Recursion) -> Procedure:
        if procedure not in self._turned:
            self._turned[procedure] = self._turn(procedure, found)
        return self._turned[procedure]

    def _accumulates(
        self, called: Procedure, found: Recursion, given: list[bool], reads_a_list: bool
    ) -> bool:
        """Return whether last calls carry a result along, from few starts.

        Turning then runs the same goals in the same order, so they need not be pure.
        """
        if found.is_closure or any(known == (i in found.passed) for i, known in enumerate(given)):
            return False
        clauses = [*(step.clause for step in found.steps), *(entry[2] for entry in found.bases)]
        if any(step.goals[step.place :] for step in found.steps) or self.graph.engine.options.fill:
            return False
        if any(last_cut(clause.body) >= 0 for clause in clauses):
            return False
        heads = [arguments(entry[1]) for entry in found.bases]
        carried = [i for i in found.moving for x in heads if x[i] in (x[j] for j in found.passed)]
        starts = (self._values(called, i) for i in carried)
        return reads_a_list or (bool(carried) and (called.hidden or max(starts) < _FEW_STARTS))

    def _pays(self, procedure: Procedure, found: Recursion, given: list[bool]) -> bool:
        is_open = not any(given[i] for i in found.passed)
        if is_open and found.is_closure:
            return True
        starts = max(self._values(procedure, i) for i in found.moving)
        ends = max(self._values(procedure, i) for i in found.passed)
        return starts < (_FEW_STARTS if ends == inf else ends)

    def _recursion(self, procedure: Procedure) -> Recursion | None:
        steps, bases = linear_steps(procedure, self.graph) or ([], [])
        places = range(procedure.arity)
        moving = [i for i in places if any(step.head[i] != step.call[i] for step in steps)]
        unguarded = [_without_guards(step, moving) for step in steps]
        for tried in (steps, unguarded):
            passed = [i for i in places if all(_is_passed(step, i) for step in tried)]
            if moving and passed:
                found = Recursion(moving, passed, tried, bases)
                if _is_closure(found):
                    dropped = {g for s in steps for g in s.goals} - {
                        g for s in tried for g in s.goals
                    }
                    names = frozenset(goal.name for goal in dropped if type(goal) is Struct)
                    return found._replace(is_closure=True, guards=names)
                return found if tried is steps else None
        return None

    def _turn(self, procedure: Procedure, found: Recursion) -> Procedure:
        """Return a procedure that first walks from the moving end, and takes the last step last."""
        arity, define, moving = procedure.arity, self.graph.define, found.moving
        turned, base = define(procedure, arity), define(procedure, arity)
        for _, atom, clause, place in found.bases:
            base.add(atom, clause, place)
            turned.add(atom, clause, place)
        context = [i for i in range(arity) if i not in moving and i not in found.passed]
        walk = turned if found.is_closure else define(procedure, 2 * len(moving) + len(context))
        # Without its other end, a procedure with a guard means something else than its closure.
        recursive = turned if found.guards else procedure
        for head, call, goals, _, clause in found.steps:
            draft = Draft(clause)
            start, last = ({i: draft.fresh() for i in moving} for _ in range(2))
            clause = draft.clause()
            if found.is_closure:
                (i,), (j,) = moving, found.passed
                before = call_to(recursive, _put(head, {i: start[i], j: head[i]}))
                add_rule(walk, _put(head, {i: start[i], j: call[i]}), (before, *goals), clause)
                continue
            here, there = (tuple(args[i] for i in (*moving, *context)) for args in (head, call))
            add_rule(walk, (*here[: len(moving)], *there), goals, clause)
            # With one pattern of calls, all the steps read one table.
            tests = {i: struct("=", (last[i], head[i])) for i in moving if type(head[i]) is not Var}
            free = (last[i] if i in tests else head[i] for i in (*moving, *context))
            before = call_to(walk, (*start.values(), *free))
            add_rule(walk, (*start.values(), *there), (before, *tests.values(), *goals), clause)
        args = tuple(map(variable, range(arity)))
        source = found.steps[0].clause._replace(variables=("_",) * (arity + len(moving)))
        if found.guards:
            add_rule(outer := define(procedure, arity), args, (call_to(turned, args),), source)
            return outer
        if not found.is_closure:
            end = _put(args, {i: variable(arity + n) for n, i in enumerate(moving)})
            reached = call_to(
                walk, [*(args[i] for i in moving), *(end[i] for i in moving + context)]
            )
            add_rule(turned, args, (reached, call_to(base, end)), source)
        return turned

    @cached_property
    def _callers(self) -> Mapping[Procedure | None, list[tuple[Term, Clause]]]:
        callers = defaultdict(list)
        for clause in self.graph.clauses:
            for goal, _ in calls(clause.body):
                callers[self.graph.procedure(goal, clause)].append((goal, clause))
        return callers

    def _values(self, procedure: Procedure, place: int) -> float:
        """Return about how many values the calls from outside a recursion give to an argument."""
        constants: set[Term] = set()
        count, pending = 0.0, [(procedure, place)]
        for callee, i in pending:
            if not self._callers[callee] and callee is procedure:
                return inf
            for goal, clause in self._callers[callee]:
                arg, head = arguments(goal)[i], (*clause.heads, "true")[0]
                caller = self.graph.procedure(head, clause)
                if caller is procedure:
                    continue
                if is_ground(arg):
                    constants.add(arg)
                elif (column := self._column(arg, clause)) < inf:
                    count = max(count, column)
                elif caller is None or arg not in arguments(head):
                    return inf
                elif (source := (caller, arguments(head).index(arg))) not in pending:
                    pending.append(source)
        return count + len(constants) or inf

    def _column(self, arg: Term, clause: Clause) -> float:
        """Return how many values the relations of a body leave to a variable."""
        sizes = [inf]
        for goal in clause.body:
            relation = self.graph.procedure(goal, clause)
            if relation and relation.is_relation and arg in arguments(goal):
                sizes.append(self.sizes.distinct(relation, arguments(goal).index(arg)))
        return min(sizes)


def linear_steps(procedure: Procedure, graph: CallGraph) -> tuple[list[Step], list[Entry]] | None:
    """Return the recursive clauses and the others, if each calls the procedure once at most."""
    if graph.cycle(procedure) != {procedure}:
        return None
    steps, bases = [], []
    for entry in alternatives(procedure):
        _, head, clause, _ = entry
        own = [goal for goal in clause.body if graph.procedure(goal, clause) is procedure]
        others = tuple(goal for goal in clause.body if goal not in own)
        if len(own) > 1 or (own and clause.labels):
            return None
        if procedure in graph.namespace(clause).called(others):
            return None
        if own:
            place = clause.body.index(own[0])
            steps.append(Step(arguments(head), arguments(own[0]), others, place, clause))
        else:
            bases.append(entry)
    return steps, bases


def _put(args: Terms, changes: Mapping[int, Term]) -> Terms:
    return tuple(changes.get(i, arg) for i, arg in enumerate(args))


def _is_passed(step: Step, i: int) -> bool:
    others = (*step.goals, *_put(step.head, {i: 0}), *_put(step.call, {i: 0}))
    arg = step.head[i]
    return type(arg) is Var and arg is step.call[i] and arg not in variables(others)


def _without_guards(step: Step, moving: list[int]) -> Step:
    """Drop a test that the step has not arrived. In a closure, arriving is a proof anyway."""
    if len(moving) != 1 or len(step.head) != 2:
        return step
    ends = step.call, step.call[::-1]
    guards = [struct(name, args) for name in ("\\==", "\\=") for args in ends]
    return step._replace(goals=tuple(goal for goal in step.goals if goal not in guards))


def _is_closure(found: Recursion) -> bool:
    if len(found.moving) != 1 or len(found.passed) != 1:
        return False
    (i,), (j,) = found.moving, found.passed

    def canonical(head: Terms, goals: Terms) -> Terms:
        return freeze([*head, "if", *sorted(goals, key=lambda goal: signature(goal) or ("", 0))])[0]

    steps = {canonical(_put(s.head, {j: s.call[i]}), s.goals) for s in found.steps}
    bases = {canonical(arguments(head), clause.body) for _, head, clause, _ in found.bases}
    return steps == bases and not any(clause.labels for _, _, clause, _ in found.bases)
