"""Grounds queries and evidence into one lineage, or finds that the grounder has to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plp.costs import Costs
from plp.errors import PlpError
from plp.ground.engine import Engine
from plp.ground.formula import outcome_probabilities
from plp.ground.relational.bindings import BadRow, Bindings, Unsuited
from plp.ground.relational.codes import LARGEST, Codes
from plp.ground.relational.datalog import Datalog, Goal
from plp.ground.relational.evaluator import Evaluator
from plp.ir.lineage import Lineage
from plp.ir.program import FALSE, TRUE
from plp.ir.rows import stacked
from plp.syntax.columns import Array, FactTable
from plp.syntax.program import Clause
from plp.syntax.terms import Struct, Term, compound, is_ground, variable
from plp.syntax.writer import show, write_atom, write_term


class Instances(NamedTuple):
    """The answers to a goal. If it has none, it stands for itself, as `FALSE`."""

    texts: Sequence[str]
    literals: Array


def ground_goals(
    engine: Engine, goals: Sequence[Term], costs: Costs
) -> tuple[Lineage, list[Instances]]:
    """Return the instances of each goal, or raise `Unsuited`."""
    program = Datalog(engine.database, goals)
    tables = [table for predicate in program.predicates for table in predicate.tables]

    def blame(bad: BadRow, clause: Clause, goal: Term | None) -> Exception:
        if sum(map(len, tables)) < costs.rows_to_ground_again:
            return Unsuited()
        return _error(engine, bad, clause, goal, tables)

    evaluator = Evaluator(engine.budget.monitor, costs, blame, engine.formula.resolved)
    found: dict[int, Instances] = {}
    alike = defaultdict(list)
    for place, goal in enumerate(program.goals):
        if is_ground(goal.term):
            alike[goal.predicate].append(place)
        else:
            found[place] = _instances(goal.term, evaluator.ask(goal))
    for places in alike.values():
        literals = _literals([program.goals[place] for place in places], evaluator)
        for place, literal in zip(places, literals[:, None], strict=True):
            sign = -1 if program.goals[place].is_negated else 1
            found[place] = Instances([write_term(goals[place])], sign * literal)
    return evaluator.lineage.build(), [found[place] for place in range(len(goals))]


def _literals(goals: Sequence[Goal], evaluator: Evaluator) -> Array:
    """Ask ground goals of one predicate together."""
    cells = zip(*(goal.args for goal in goals), strict=True)
    rows = stacked(list(map(evaluator.codes.of_terms, cells)), len(goals))
    general = compound("goal", *map(variable, range(len(rows))))
    solutions = evaluator.ask(Goal(general, goals[0].predicate), rows)
    literals = np.full(len(goals), FALSE, np.int32)
    literals[solutions.values[variable(len(rows))]] = _literal(solutions)
    return literals


def _literal(solutions: Bindings) -> Array:
    return solutions.literals[0] if solutions.literals else np.full(solutions.size, TRUE, np.int32)


def _instances(goal: Term, solutions: Bindings) -> Instances:
    assert type(goal) is Struct
    if not solutions.size:
        return Instances([write_term(goal)], np.array([FALSE], np.int32))
    columns = [solutions.codes.terms(solutions.column(arg)) for arg in goal.args]
    name, zeros = write_atom(goal.name), [0] * len(columns)
    is_prefix = write_term(compound(goal.name, *zeros)) == f"{name}({','.join(map(str, zeros))})"
    if is_prefix and all({str, int}.issuperset(map(type, column)) for column in columns):
        cells = [list(map(_cell_text, column)) for column in columns]
        texts = [f"{name}({args})" for args in map(",".join, zip(*cells, strict=True))]
    else:
        texts = [write_term(compound(goal.name, *args)) for args in zip(*columns, strict=True)]
    return Instances(texts, _literal(solutions))


def _cell_text(term: Term) -> str:
    if type(term) is not str:
        return str(term) if type(term) is int and abs(term) < LARGEST else write_term(term)
    is_name = term.isascii() and term.isidentifier() and term[0].islower()
    return term if is_name else write_atom(term)


def _error(
    engine: Engine, bad: BadRow, clause: Clause, goal: Term | None, tables: Sequence[FactTable]
) -> PlpError:
    """Return the grounder's error, with the place of a cell that has the value at fault."""
    for table in () if clause.body or clause.variables else tables:
        if table.labels and next(table.spans(slice(1))) == clause.span:
            rows = np.flatnonzero(Codes().of_column(table.labels) == Codes()[bad.values[0]])
            rows = rows if table.is_certain is None else rows[~table.is_certain[rows]]
            for fact in table.facts(rows[:1]):
                outcome_probabilities(fact.labels, fact)
    error = engine.located(bad.failure, clause, goal)
    places = [place for value in bad.values for place in _cells(value, tables)]
    return type(error)(error.message, error.span, "; ".join(filter(None, [*places, error.hint])))


def _cells(value: Term, tables: Sequence[FactTable]) -> Iterator[str]:
    codes = Codes()
    for table in tables:
        for column in table.columns if table.places is not None else ():
            if len(rows := np.flatnonzero(codes.of_column(column) == codes[value])):
                span = next(table.spans(rows[:1]))
                yield f"`{show(value)}` first stands at {span.source.name}:{span.line}"
                return
