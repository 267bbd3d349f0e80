"""Draws an item of a list that is known only while grounding, for cplint's labels and switches."""

from plp.errors import InvalidProbabilityError, NonGroundError, UnknownPredicateError
from plp.ground.bindings import freeze, resolve
from plp.ground.builtins import builtin
from plp.ground.builtins.checks import items
from plp.ground.goals import UNUSED, unbound_choice
from plp.ground.machine import Frame, Machine
from plp.syntax.cplint import ITEM, equal_shares, options_of
from plp.syntax.terms import (
    Real,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_ground,
    make_list,
    substitute,
)
from plp.syntax.writer import show

_NONE = "$none"


@builtin(ITEM, 3, control=True, chance=True)
def _item(machine: Machine, frame: Frame) -> Frame:
    """Draw once for each instance of a clause. A variable that its body left free tells nothing."""
    name, others, label = map(resolve, machine.arguments(frame[0], frame[1]))
    if not is_ground(name):
        raise unbound_choice("a variable")
    if not (options := options_of(label)):
        hint = "write `uniform(X,[a,b])`, `discrete(X,[a:0.3,b:0.7])` or `finite(X,[0.3:a,0.7:b])`"
        raise InvalidProbabilityError(f"`{show(label)}` is no distribution", hint=hint)
    others = substitute(freeze([others])[0][0], lambda var: compound("$VAR", var.index))
    return _pick(machine, frame, compound("-", name, others), *options, arguments(label)[0])


@builtin("$switch", 5, control=True, chance=True)
def _switch(machine: Machine, frame: Frame) -> Frame:
    switch, trial, values, shares, wanted = map(resolve, machine.arguments(frame[0], frame[1]))
    if not is_ground(name := compound("msw", switch, trial)):
        raise NonGroundError(f"the switch `{show(switch)}` or its trial still has a variable")
    if type(values) is Var or not (options := tuple(items(values))):
        hint = f"list them, as in `values({show(switch)}, [head, tail]).`"
        raise UnknownPredicateError(f"the switch `{show(switch)}` has no values", hint=hint)
    labels = equal_shares(len(options)) if type(shares) is Var else tuple(items(shares))
    if len(labels) != len(options):
        message = f"the switch `{show(switch)}` has {len(options)} values"
        raise InvalidProbabilityError(f"{message}, but `set_sw` gives it `{show(shares)}`")
    return _pick(machine, frame, name, options, labels, wanted)


def _pick(
    machine: Machine, frame: Frame, name: Term, options: Terms, labels: Terms, wanted: Term
) -> Frame:
    """Go on with each option. What the labels leave of 1 picks none."""
    _, _, scope, rest = frame
    shares = machine.engine.formula.weights(scope.clause._replace(labels=labels), labels)
    weights, listed = make_list(list(map(Real, shares))), (*options, _NONE)[: len(shares)]
    pick = compound("select_weighted", name, weights, make_list(listed), wanted, UNUSED)
    inner = machine.enclosed(scope, scope.mode, machine.engine.database.built_in)
    return pick, None, inner, (compound("\\==", wanted, _NONE), None, inner, rest)
