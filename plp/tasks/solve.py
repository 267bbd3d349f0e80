"""The solutions of a goal, with the values of its variables."""

from typing import Any, NamedTuple

from plp.errors import Source
from plp.inference.arguments import Compiler, Evidence
from plp.inference.subject import Subject
from plp.limits import collector_paused
from plp.syntax.matching import match
from plp.syntax.operators import Operators
from plp.syntax.reader import read_goal
from plp.syntax.values import Term, from_term, wrapped
from plp.tasks.query import query


class Solution(NamedTuple):
    bindings: dict[str, Any]
    """The value of each variable but `_`, by its name."""
    probability: float
    term: Term
    """The instance of the goal."""


@collector_paused()
def solve(
    subject: Subject, goal: str, evidence: Evidence = (), *, compiler: Compiler = "auto"
) -> list[Solution]:
    """Return the instances of a goal that may hold given the evidence, the most probable first."""
    if not isinstance(goal, str):
        raise TypeError(f"a goal is one text or term, such as 'path(a, X)', not {goal!r}")
    answers = query(subject, goal, evidence, compiler=compiler, own_queries=False)
    asked = read_goal(subject.goals(goal)[0], Operators(subject.written.operators))
    solutions = []
    for text, probability in answers.items():
        if probability > 0:
            answer = read_goal(Source("<answer>", text))
            values = match(asked.body[0], answer.body[0]) or {}
            bindings = {
                name: from_term(values[variable], answer.variables)
                for variable in sorted(values, key=lambda variable: variable.index)
                if (name := asked.variables[variable.index]) != "_"
            }
            term = wrapped(answer.body[0], answer.variables)
            solutions.append(Solution(bindings, probability, term))
    return sorted(solutions, key=lambda solution: -solution.probability)
