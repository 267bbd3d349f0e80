"""Has the machine try one clause for a table."""

from plp.errors import PlpError
from plp.ground.bindings import Env, freeze, instantiate_all, match, resolve
from plp.ground.calls import run
from plp.ground.engine import Engine
from plp.ground.machine import PROOFS, SETS, Frame, Machine, Scope, Sink
from plp.ground.procedures import Entry
from plp.ground.tables import Table, Work
from plp.ir.program import TRUE
from plp.syntax.terms import Terms, Var, arguments, is_ground, variable

_LARGE_ANSWER = 128


class _Answer(Sink):
    """Adds each solution to a table. Its terms are the answer, then the clause's variables."""

    def __init__(self, table: Table, entry: Entry) -> None:
        self.table, self.entry = table, entry

    def run(self, machine: Machine, frame: Frame) -> None:
        table, engine, body = self.table, machine.engine, machine.body
        _, _, clause, position = self.entry
        terms, free = self.terms(frame), table.pattern.shape.free
        answer: Terms = tuple(map(resolve, terms[:free]))
        if clause.labels:
            body = engine.formula.draw(body, engine.choose(clause, list(terms[free:])) + position)
        if not all(map(is_ground, answer)):
            if not table.open:
                engine.scheduler.mark_open(table, clause)
            if engine.charge_for_copy(table.pattern.procedure, answer) > _LARGE_ANSWER:
                engine.stop_copying(table.pattern.procedure)
            answer = freeze(answer)[0]
            table.pattern.procedure.repeats += answer in table.answers
        if table.pattern.ordered:
            engine.scheduler.prove(table, answer, body, clause)
        elif body:
            engine.scheduler.derive(table, answer, body, clause)
        else:
            table.answers[answer] = TRUE
            if not answer:
                machine.choices.clear()

    def defer(self) -> None:
        if self.table.pattern.ordered:
            super().defer()


def interpret(engine: Engine, entry: Entry, table: Table, key: Terms) -> Work:
    _, head, clause, _ = entry
    shape = table.pattern.shape
    free = tuple([Var() for _ in range(shape.free)])
    env: Env = [None] * len(clause.variables)
    machine = Machine(engine, table, table.uncut)
    try:
        matches = match(arguments(head), shape.fill(key, free), env, machine.trail)
    except PlpError as error:
        raise engine.located(error, clause, None) from None
    return run(machine, frames(machine, entry, free, env, clause.body) if matches else None)


def frames(machine: Machine, entry: Entry, answer: Terms, env: Env, goals: Terms) -> Frame:
    """Return the frames for the remaining goals of a clause, which end by adding `answer`."""
    table, clause = machine.table, entry[2]
    assert table is not None
    namespace = machine.engine.database.namespaces[clause.module]
    scope = Scope(
        clause, namespace, PROOFS if table.pattern.ordered else SETS, -1, len(table.uncut)
    )
    terms: Env = list(answer)
    if clause.labels:
        terms += instantiate_all([variable(i) for i in range(len(env))], env)
    last: Frame = _Answer(table, entry), terms, scope, None
    return machine.sequence(goals, env, scope, last) or last
