"""Lazy lists, which the planner puts in place of the many lists that a goal may give.

An item `'$maybe'(X, Literal)` is `X` where the literal holds, and absent elsewhere.
A tail `'$later'(Closure)` is any of the lists that the closure gives.
"""

from plp.ground.bindings import resolve
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import expected, items
from plp.ground.builtins.order import order_key
from plp.ground.goals import LATER, MAYBE, SKIP
from plp.ground.machine import Frame, Machine, Scope
from plp.ground.worlds import Solution, equal_together, maybe_items
from plp.ir.program import TRUE
from plp.syntax.terms import CONS, Term, Var, compound, is_a, make_list, struct


@builtin("$open $opened", 2, control=True, chance=True)
def _open(machine: Machine, frame: Frame) -> Frame | None:
    """Take one step down a lazy list: to `[]`, to a cell, or past nothing to `'$skip'(Rest)`."""
    goal, env, scope, rest = frame
    whole, result = machine.arguments(goal, env)
    whole = resolve(whole)
    steps: list[Solution] = [(whole, TRUE)]
    if is_a(whole, LATER, 1) and goal.name == "$open":
        opened: Frame = struct("$opened", (start := Var(), result)), None, scope, rest
        return struct("call", (whole.args[0], start)), None, scope, opened
    if is_a(whole, LATER, 1):
        steps = [(compound(SKIP, whole), TRUE)]
    elif is_a(whole, CONS, 2) and is_a(whole.args[0], MAYBE, 2):
        (item, literal), tail = _solution(whole.args[0]), whole.args[1]
        steps = [(make_list([item], tail), literal), (compound(SKIP, tail), -literal)]
    machine.offer(machine.each((result,), (((step,), holds) for step, holds in steps), rest))
    return None


@builtin("$sorted", 3, contextual=True)
def _sorted(machine: Machine, scope: Scope, how: Term, whole: Term, result: Term) -> Solutions:
    """Do what `sort`, `msort`, `keysort` or `reverse` does, to a list of uncertain items."""
    solutions = list(map(_solution, items(whole)))
    keys = [_key(term) if how == "keysort" else term for term, _ in solutions]
    rank = order_key(keys)
    places = sorted(range(len(keys)), key=lambda place: rank(keys[place]))
    ordered = solutions[::-1] if how == "reverse" else [solutions[place] for place in places]
    if how == "sort":
        ordered = list(equal_together(ordered, machine.engine.formula, scope.clause))
    return how, whole, make_list(maybe_items(ordered, machine.engine.formula, scope.clause))


def _solution(item: Term) -> Solution:
    if is_a(item, MAYBE, 2) and type(literal := item.args[1]) is int:
        return item.args[0], literal
    return item, TRUE


def _key(pair: Term) -> Term:
    if not is_a(pair, "-", 2):
        raise expected("a pair `Key-Value`", pair)
    return pair.args[0]
