"""`at_least/2`, `at_most/2` and `exactly/2`: how many distinct instances of a goal hold."""

from collections.abc import Sequence

from plp.ground.arithmetic import evaluate
from plp.ground.builtins import builtin
from plp.ground.builtins.checks import expected, items
from plp.ground.builtins.collecting import Outcomes, start
from plp.ground.formula import Formula
from plp.ground.machine import Frame, Machine, Scope
from plp.ground.worlds import Solution, body_of
from plp.ir.program import FALSE, TRUE, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import (
    CONS,
    NIL,
    Term,
    Var,
    is_a,
    is_ground,
    join,
    make_list,
    signature,
    struct,
    variables,
)


@builtin("at_least at_most exactly", 2, control=True)
def _count(machine: Machine, frame: Frame) -> Frame | None:
    collection, (number, counted) = start(machine, frame)
    name, formula, clause = frame[0].name, machine.engine.formula, collection.scope.clause
    is_asked = name == "exactly" and type(number) is Var
    if not is_asked and (not is_ground(number) or type(evaluate(number)) is not int):
        raise expected("an integer", number)

    voter, goal = _voters(counted)
    if name == "at_least" and _is_recursive(goal, collection.scope):
        scope, library = collection.scope, machine.engine.database.library("control")
        chain = struct("$in_order", (number, voter, goal, Var()))
        inner = machine.enclosed(scope, scope.mode, library)
        return (chain, None, inner, collection.rest) if evaluate(number) > 0 else collection.rest

    def outcomes(solutions: list[Solution]) -> Outcomes:
        literals = [literal for _, literal in solutions]
        counts = range(len(literals) + 1) if is_asked else [int(evaluate(number))]
        least = counts[0] + (name == "at_most")
        most = counts[-1] + (name != "at_least")
        reached = _thresholds(literals, least, most, formula, clause)
        machine.engine.budget.spend(len(literals) * min(most, max(len(literals) - least, 0)))
        for count in counts:
            enough = TRUE if name == "at_most" else reached[count]
            too_many = FALSE if name == "at_least" else reached[count + 1]
            if enough != FALSE and too_many != TRUE:
                yield (count if is_asked else number,), body_of(enough, -too_many)

    return collection.gather(voter, goal, (number,), outcomes, distinct=True)


def _is_recursive(goal: Term, scope: Scope) -> bool:
    """Tell whether the goal may lead back to the clause that it stands in."""
    namespace = scope.namespace
    cycles = map(namespace.database.cycle, namespace.called(scope.clause.heads))
    return any(not cycle.isdisjoint(namespace.called([goal])) for cycle in cycles)


def _voters(counted: Term) -> tuple[Term, Term]:
    """Return a template and a goal, with a distinct solution for each thing that counts once."""
    if counted == NIL or is_a(counted, CONS, 2):
        voter, goals = Var(), list(dict.fromkeys(items(counted)))
        for goal in (goal for goal in goals if signature(goal) is None):
            raise expected("a goal", goal)
        votes = [
            struct(",", (struct("call", (goal,)), struct("=", (voter, place))))
            for place, goal in enumerate(goals)
        ]
        return voter, join(";", votes) if votes else "fail"
    ignored = []
    while is_a(counted, "^", 2):
        ignored.append(counted.args[0])
        counted = counted.args[1]
    return make_list(variables([*ignored, counted])[len(variables(ignored)) :]), counted


def _thresholds(
    literals: Sequence[Literal], least: int, most: int, formula: Formula, clause: Clause
) -> dict[int, Literal]:
    """Return for each count from `least` to `most` the literal that at least so many hold.

    The counter has no negation, and keeps only the partial counts that can still matter.
    """
    reached: dict[int, Literal] = {}

    def at_least(count: int) -> Literal:
        return TRUE if count <= 0 else reached.get(count, FALSE)

    for done, literal in enumerate(literals, 1):
        for count in range(min(most, done), max(least - (len(literals) - done), 1) - 1, -1):
            ways = (at_least(count),), (at_least(count - 1), literal)
            reached[count] = formula.either((body_of(*x) for x in ways if FALSE not in x), clause)
    return {count: at_least(count) for count in range(least, most + 1)}
