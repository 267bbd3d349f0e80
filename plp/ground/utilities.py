"""Reads `utility(Literal, Number)`."""

from plp.errors import NonGroundError, PlpError, TermTypeError, warn
from plp.ground.arithmetic import FAILURES, evaluate, explain
from plp.ground.grounder import Grounder
from plp.ir.program import TRUE, Literal
from plp.syntax.matching import instantiated
from plp.syntax.program import Clause
from plp.syntax.terms import Term, is_ground, signed
from plp.syntax.writer import show

_LARGEST = 1e300
"""Up to this size, the sum of the utilities is still a double."""


def ground_utilities(grounder: Grounder) -> list[tuple[Literal, float]]:
    """Return what each literal pays where it holds. They have yet to pass `Grounder.final`."""
    paid, warned = [], set()
    hint = "write `utility(Atom, Amount).`, or put it between `:- begin_lpad.` and `:- end_lpad.`"
    grounder.spelling.refuse_if_idle(("=>", 2), hint)
    for (goal, amount), condition, clause in grounder.facts("utility", 2):
        if clause.labels:
            hint = "give the utility to an atom that has this probability"
            raise TermTypeError("a utility cannot have a probability", clause.span, hint)
        if condition != TRUE and clause.span not in warned:
            warned.add(clause.span)
            message = "this utility has an uncertain body, and is paid whether or not that holds"
            hint = "to pay only where it does, give the utility to an atom with that body"
            warn(message, clause.span, hint)
        goal, holds = signed(goal)
        instances = _instances(grounder, goal, clause)
        if not instances and is_ground(goal):
            instances = {goal: -TRUE}
        for instance, literal in instances.items():
            if not is_ground(instance):
                message = f"the utility of `{show(instance)}` is on an atom with a variable"
                raise NonGroundError(message, clause.span, "bind it in the body of this clause")
            pay = _amount(instantiated(amount, goal, instance), clause)
            paid.append((literal if holds else -literal, pay))
    return paid


def _instances(grounder: Grounder, goal: Term, clause: Clause) -> dict[Term, Literal]:
    try:
        return grounder.instances(goal)
    except PlpError as error:
        if error.span and error.span.source.name != "<goal>":
            raise
        raise explain(error, clause.span) from None


def _amount(term: Term, clause: Clause) -> float:
    try:
        amount = float(evaluate(term))
    except (PlpError, *FAILURES) as failure:
        raise explain(failure, clause.span) from None
    if not abs(amount) <= _LARGEST:
        hint = "rule a case out with evidence instead"
        raise TermTypeError(
            f"the utility `{show(term)}` is not between -1e300 and 1e300", clause.span, hint
        )
    return amount
