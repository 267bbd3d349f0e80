"""Fills a table, trying each clause in the quickest way that suits it."""

from collections.abc import Generator
from functools import partial
from typing import Any

from plp.ground.engine import Engine
from plp.ground.interpret import interpret
from plp.ground.procedures import Entry
from plp.ground.tables import Pattern, Request, Runner, Table, Work
from plp.ir.program import FALSE, TRUE, Body, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import Struct, Term, arguments, is_negation, signature

_RUNS_BEFORE_COMPILING = 8


def fill(engine: Engine, table: Table) -> Work:
    pattern, key, answers = table.pattern, table.key, table.answers
    if table.uncut:  # from an earlier round
        table.uncut = ()
    entries = pattern.index.lookup(key)
    remaining = iter(tuple(entries) if pattern.procedure.dynamic else entries)
    while entry := next(remaining, None):
        rank, head, clause, position = entry
        table.clause = clause
        body: Any = None
        if not clause.variables and not pattern.ordered and not table.uncut:
            answer = pattern.shape.answer_from(head.args) if type(head) is Struct else ()
            if answer is None:
                continue
            body = tuple(map(engine.known[clause.module].get, clause.body))
            if None in body or TRUE in body:
                body = yield from _ground_body(engine, clause)
            if body is not None and FALSE not in body:
                if clause.labels:
                    outcome = engine.formula.choose_ground(clause) + position
                    body = engine.formula.draw(body, outcome)
                if body:
                    engine.scheduler.derive(table, answer, body, clause)
                else:
                    answers[answer] = TRUE
        if body is None:
            runner = pattern.runners.get(rank) or _runner(engine, pattern, entry)
            if table.uncut:
                runner = partial(interpret, engine, entry)
            was_cut = yield from runner(table, key)
            if table.delegate is not None:
                key, table.delegate = table.delegate, None
                remaining = iter(pattern.index.lookup(key))
                engine.budget.spend(1)
            elif was_cut:
                break
        if answers and answers.get(()) == TRUE:
            break
    return None


def _ground_body(engine: Engine, clause: Clause) -> Generator[Request, None, Body | None]:
    """Return the literals of a body without variables, or None if it takes the machine."""
    known, body = engine.known[clause.module], []
    for goal in clause.body:
        literal = known.get(goal) or (yield from ground_literal(engine, goal, clause.module))
        if literal is None or literal == FALSE:
            return None if literal is None else (FALSE,)
        if literal != TRUE:
            body.append(literal)
    return tuple(body)


def ground_literal(
    engine: Engine, goal: Term, module: str
) -> Generator[Request, None, Literal | None]:
    """Return the literal of a ground call or its negation, or None if it takes the machine."""
    negated = is_negation(goal)
    called = arguments(goal)[0] if negated else goal
    procedure = engine.tabled(signature(called), engine.database.namespaces[module])
    if procedure is None:
        return None
    pattern, key, _ = engine.call(procedure, arguments(called))
    answers = yield from engine.answers(pattern, key)
    if answers is None:
        return None
    literal = answers.get((), FALSE)
    engine.known[module][goal] = literal = -literal if negated else literal
    return literal


def _runner(engine: Engine, pattern: Pattern, entry: Entry) -> Runner:
    rank, head, clause, _ = entry
    runner: Runner = partial(interpret, engine, entry)
    pattern.runs += 1
    if not pattern.shape.flat and pattern.runs < _RUNS_BEFORE_COMPILING:
        return runner  # such shapes can be many, and each be called only once
    parts = pattern.shape.split(arguments(head))
    if clause.variables and parts and parts.exact:
        from plp.ground.codegen.generator import compiled_runner

        runner = compiled_runner(engine, pattern, entry, parts) or runner
    pattern.runners[rank] = runner
    return runner
