"""Virtual evidence, grounded as what it is: a noisy sensor whose reading is observed."""

import math
import sys
from collections.abc import Collection, Iterable, Iterator

from plp.errors import InvalidProbabilityError, PlpError, Source
from plp.ground.arithmetic import FAILURES, evaluate
from plp.ground.formula import Formula
from plp.ir.program import FALSE, TRUE, Choice, Literal, Observation
from plp.syntax.operators import Operators
from plp.syntax.program import Clause, Program
from plp.syntax.reader import read_goal
from plp.syntax.terms import Real, Term, Terms, is_a, struct
from plp.syntax.values import to_term
from plp.syntax.writer import show, write_term

_READING = "noisy_reading"


def is_noise(choice: Choice) -> bool:
    """Return whether a choice is a sensor's, and so weighs a world without being part of it."""
    return is_a(choice.clause.heads[0], "virtual_evidence", 3)


def virtual_clauses(
    program: Program, goals: Iterable[Source], pairs: Iterable[tuple[float, float]]
) -> Iterator[Clause]:
    """Yield the facts that say of each goal what its pair of likelihoods does."""
    operators = Operators(program.operators)
    for source, pair in zip(goals, pairs, strict=True):
        asked = read_goal(source, operators)
        if not isinstance(pair, Collection) or len(pair) != 2:
            hint = "give the likelihood if it is true and the likelihood if it is false"
            raise InvalidProbabilityError(f"{pair!r} is no virtual evidence", asked.span, hint)
        head = struct("virtual_evidence", (*asked.body, *map(to_term, pair)))
        yield asked._replace(heads=(head,), body=())


def observe_noisily(
    formula: Formula, goal: Term, literal: Literal, likelihoods: Terms, clause: Clause
) -> Observation:
    """Observe a reading that has these likelihoods if the goal holds, and if it does not."""
    values = [likelihood_of(term, clause) for term in likelihoods]
    scale = max(1.0, *values)
    if scale > 1 and any(value and value / scale < sys.float_info.min for value in values):
        hint = "their ratio must fit in a float; write 0 to rule a value out"
        raise InvalidProbabilityError("these likelihoods are too far apart", clause.span, hint)
    reading = formula.atom()
    name, stated = (
        struct(_READING, (goal, reading)),
        struct("virtual_evidence", (goal, *likelihoods)),
    )
    for guard, value in zip((literal, -literal), values, strict=True):
        if guard != FALSE:
            rule = clause._replace(labels=(Real(value / scale),), body=(goal,))
            outcome = formula.choose(rule, (name,), rule.labels)
            formula.rules[reading, formula.draw(() if guard == TRUE else (guard,), outcome)] = rule
    return Observation(reading, write_term(stated), clause.span, scale)


def likelihood_of(term: Term, clause: Clause) -> float:
    try:
        value = float(evaluate(term))
    except (PlpError, *FAILURES):
        value = math.nan
    if not 0 <= value < math.inf:
        raise InvalidProbabilityError(
            f"`{show(term, clause.variables)}` is no likelihood",
            clause.span,
            "give two numbers that are not negative: `virtual_evidence(fever, 0.9, 0.2).`",
        )
    return value
