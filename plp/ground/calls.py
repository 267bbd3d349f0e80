"""How the machine runs goals and calls procedures.

Calls go to tables. The clauses of a procedure without choices are tried in place only where
Prolog's order of events matters (before a cut, in a condition, around side effects), or where
copying the call or its answers would cost too much.
"""

from collections.abc import Generator, Iterator, Sequence

from plp.errors import PlpError
from plp.ground.analysis import BRANCHING, CHANCE, EFFECT, META
from plp.ground.arithmetic import FAILURES
from plp.ground.bindings import (
    Env,
    deref,
    freeze,
    instantiate,
    instantiate_all,
    match,
    resolve,
    undo,
    value_of,
)
from plp.ground.builtins import Builtin
from plp.ground.goals import goal_arguments
from plp.ground.machine import FIRST, PROOFS, Frame, Machine, Scope, Sink, Step, recursion_through
from plp.ground.procedures import Entry, Procedure
from plp.ground.tables import Answers, Request, Table, Work
from plp.ir.program import Body
from plp.syntax.program import Clause
from plp.syntax.terms import CONS, Struct, Term, Terms, Var, arguments, is_ground, struct

_STEPS_BETWEEN_CHARGES = 256
_FEW_CLAUSES = 4
_LONG = 24
_STEPS_PER_CLAUSE = 4


def run(machine: Machine, frame: Frame | None) -> Work:
    """Find every solution. The list of frames ends in a `Sink`."""
    choices, trail, budget = machine.choices, machine.trail, machine.engine.budget
    steps = 0
    current = frame
    while frame is not None or choices:
        try:
            steps += 1
            if steps == _STEPS_BETWEEN_CHARGES:
                steps = 0
                machine.engine.scheduler.pulse(machine.table, _STEPS_BETWEEN_CHARGES)
            if frame is None:
                alternatives, mark, machine.body = choices[-1]
                while len(trail) > mark:
                    trail.pop().value = None
                frame = next(alternatives, None)
                if frame is None:
                    choices.pop()
                continue
            goal, env, scope, rest = frame
            if isinstance(goal, Step):
                frame = goal.run(machine, frame)
                continue
            current = frame
            if type(goal) is Struct:
                key = goal.name, len(goal.args)
            elif type(goal) is str:
                key = goal, 0
            else:
                frame = machine.meta_call(value_of(goal, env), scope, rest)
                continue
            target = scope.namespace[key]
            if type(target) is Builtin:
                frame = machine.builtin(target, frame)
            elif type(target) is Procedure:
                frame = yield from _call(machine, target, frame)
            elif machine.engine.database.unknown_fails:
                frame = None
            else:
                raise machine.engine.database.unknown(key, scope.namespace)
        except (PlpError, *FAILURES) as failure:
            if current is None:
                raise
            clause, engine = current[2].clause, machine.engine
            if failure is engine.faults.confirmed:
                raise
            error, frame = engine.located(failure, clause, current[0]), None
            if not engine.faults.may_wait(error):
                raise error from None
            _reach(machine, [(error, machine.body)], clause)
    budget.used += steps // 4
    return machine.was_cut


def _reach(machine: Machine, faults: list[tuple[PlpError, Body]], clause: Clause) -> None:
    """Hold errors back. One that is certain ends the work on the table, as it would in Prolog."""
    if machine.engine.faults.reach(machine.table, faults, clause):
        machine.choices.clear()
        machine.was_cut = True


def _call(
    machine: Machine, procedure: Procedure, frame: Frame
) -> Generator[Request, None, Frame | None]:
    goal, env, scope, rest = frame
    engine, args = machine.engine, machine.arguments(goal, env)
    traits = engine.traits(procedure)
    if traits & META and scope.namespace.is_private:
        goals = goal_arguments((procedure.name, procedure.arity))
        home = scope.namespace.name
        args = tuple(struct("$in", (home, a)) if i in goals else a for i, a in enumerate(args))
    if _is_in_place(machine, procedure, args, scope):
        _try_in_place(machine, procedure, args, scope, rest)
        return None
    args = tuple(map(resolve, args))
    ordered = scope.mode == PROOFS or (scope.mode == FIRST and not all(map(is_ground, args)))
    while True:
        pattern, key, free = engine.call(procedure, args, ordered)
        answers = yield from engine.answers(pattern, key)
        if answers is not None:
            return machine.consume(free, answers, False, rest)
        table = pattern.tables[key]
        if not ordered or (table.complete and not table.cyclic):
            break
        ordered = False  # a cycle has endless proofs, so its answers count once each
    if table.changed_clauses:
        machine.require_certainty()
    if not table.complete:
        _suspend(machine, table, free, scope, rest)
        return None
    if table.faults:
        faults = engine.faults.of(table, machine.body, scope.clause)
        _reach(machine, faults, scope.clause)
        if not all(body for _, body in faults):
            return None
    if table.changed_clauses:
        del pattern.tables[key]
    procedure.repeats += table.used
    table.used = True
    return machine.consume(free, table.answers, table.open, rest)


def _is_in_place(machine: Machine, procedure: Procedure, args: Terms, scope: Scope) -> bool:
    traits, is_effectful = procedure.traits or 0, machine.engine.is_effectful_closure
    if traits & CHANCE or procedure.is_relation or procedure.loops:
        return False
    needs_memory = traits & BRANCHING and int in map(type, args)
    prefers_place = procedure.builds_open_terms or (scope.mode == FIRST and not needs_memory)
    if not (
        traits & EFFECT
        or (prefers_place and not all(map(is_ground, args)))
        or (traits & META and any(is_effectful(arg, scope.namespace) for arg in args))
        or _is_long_and_open(args)
    ):
        return False
    procedure.loops = scope.lineage[1] == _fingerprint(machine, procedure, args)
    return not procedure.loops


def _is_long_and_open(args: Terms) -> bool:
    """Return whether a table would copy a long list of variables, as would one for each tail."""
    for arg in args:
        is_open = False
        for _ in range(_LONG):
            if type(arg) is not Struct or arg.ground or arg.name != CONS:
                break
            is_open |= type(deref(arg.args[0])) is Var
            arg = deref(arg.args[-1])
        else:
            if is_open:
                return True
    return False


def _fingerprint(machine: Machine, procedure: Procedure, args: Terms) -> object:
    return procedure, machine.engine.changes, [None if type(arg) is Var else arg for arg in args]


def _try_in_place(
    machine: Machine, procedure: Procedure, args: Terms, scope: Scope, rest: Frame | None
) -> None:
    entries: Sequence[Entry] = procedure.entries
    if len(entries) > _FEW_CLAUSES:
        entries = machine.engine.candidates(procedure, args)
    depth, checkpoint = scope.lineage
    if not depth & (depth + 1):  # Brent's way of finding a cycle
        checkpoint = _fingerprint(machine, procedure, args)
    namespace = machine.engine.database.namespaces[procedure.module]
    inner = machine.enclosed(scope, scope.mode, namespace)
    inner.lineage = depth + 1, checkpoint
    procedure.spent += _STEPS_PER_CLAUSE
    machine.offer(_clauses(machine, tuple(entries), args, inner, rest))


def _clauses(
    machine: Machine, entries: Sequence[Entry], args: Terms, outer: Scope, rest: Frame | None
) -> Iterator[Frame]:
    trail, mark = machine.trail, len(machine.trail)
    for entry in entries:
        _, head, clause, _ = entry
        env: Env = [None] * len(clause.variables)
        if match(arguments(head), args, env, trail):
            # An error in a library is shown at the user's clause that called it.
            scope = outer if outer.namespace.is_library else outer.varied(clause, outer.mode)
            frame = machine.sequence(clause.body, env, scope, rest)
            assert frame is not None
            if entry is entries[-1]:  # so that a loop by a last call leaves nothing behind
                machine.choices.pop()
            yield frame
        else:
            undo(trail, mark)


def _suspend(
    machine: Machine, table: Table, free: list[Var], scope: Scope, frame: Frame | None
) -> None:
    """Leave a copy of what is left to do with the table, to be run for each of its answers."""
    goals: list[Term] = []
    scopes: list[Scope] = []
    while frame is not None and not isinstance(frame[0], Step):
        goal, env, goal_scope, frame = frame
        goals.append(goal if env is None else instantiate(goal, env))
        scopes.append(goal_scope)
    assert frame is not None and machine.table is not None
    sink, _, sink_scope, _ = frame
    if scope.mode == FIRST or not isinstance(sink, Sink):
        raise recursion_through("a cut or the condition of an if-then-else")
    sink.defer()
    frozen, names = freeze([*free, *goals, *(sink.terms(frame))])
    engine, owner, body = machine.engine, machine.table, machine.body
    wanted, needed = frozen[: len(free)], frozen[len(free) + len(goals) :]

    def resume(answers: Answers) -> Work:
        env: Env = [None] * len(names)
        rest: Frame = sink, list(instantiate_all(needed, env)), sink_scope, None
        for position in reversed(range(len(scopes))):
            rest = frozen[len(wanted) + position], env, scopes[position], rest
        again = Machine(engine, owner, body)
        return run(again, again.consume(instantiate_all(wanted, env), answers, table.open, rest))

    engine.scheduler.subscribe(owner, table, resume)
