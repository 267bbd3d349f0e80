"""Running grammar rules, and numbering variables."""

from plp.ground.bindings import resolve
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import expected, integer, partial_items
from plp.ground.machine import Frame, Machine
from plp.syntax.grammar_rules import translate_body
from plp.syntax.terms import (
    CONS,
    NIL,
    Struct,
    Term,
    Var,
    is_a,
    is_ground,
    struct,
    substitute,
    variables,
)


@builtin("phrase", 2, 3, control=True)
def _phrase(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    body, before, after = (*map(resolve, machine.arguments(goal, env)), NIL)[:3]
    if type(body) is Var:
        raise expected("the body of a grammar rule", body)
    if not is_ground(before) or not is_a(before, CONS, 2):
        partial_items(before)
    return machine.meta_call(translate_body(body, before, after, Var), scope, rest)


@builtin("numbervars", 2, 3, inputs=(0,))
def _numbervars(term: Term, *others: Term) -> Solutions:
    """Make the last argument a copy with `'$Var'(N)` for each variable, as ProbLog does."""
    first = integer(others[0]) if len(others) == 2 else 0
    numbers = {var: struct("$Var", (n,)) for n, var in enumerate(variables([term]), first)}
    return term, *others[:-1], substitute(term, numbers.__getitem__)


@builtin("varnumbers", 2)
def _varnumbers(term: Term, copy: Term) -> Solutions:
    done: dict[Term, Term] = {}
    pending = [term]
    while pending:
        part = pending[-1]
        if type(part) is not Struct or is_a(part, "$Var", 1):
            done.setdefault(pending.pop(), Var() if type(part) is Struct else part)
        elif missing := [arg for arg in part.args if arg not in done]:
            pending += missing
        else:
            done[pending.pop()] = struct(part.name, tuple(done[arg] for arg in part.args))
    return term, done[term]
