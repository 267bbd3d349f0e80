"""Lazy lists, which the planner puts in place of the many lists that a goal may give.

An item `'$maybe'(X, Literal)` is `X` where the literal holds, and absent elsewhere.
A tail `'$later'(Closure)` is any of the lists that the closure gives.
"""

from plp.ground.bindings import resolve
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import expected, items
from plp.ground.builtins.order import order_key
from plp.ground.formula import Formula
from plp.ground.goals import LATER, MAYBE, SKIP
from plp.ground.machine import Frame, Machine, Scope
from plp.ground.worlds import Solution, equal_together, exclude_each_other, maybe_items
from plp.ir.program import TRUE, Literal
from plp.syntax.terms import CONS, Term, Var, compound, is_a, make_list, split_list, struct


def _is_lazy(whole: Term) -> bool:
    known, tail = split_list(whole)
    return is_a(tail, LATER, 1) or any(is_a(item, MAYBE, 2) for item in known)


builtin("$lazy", 1, inputs=(0,))(_is_lazy)
builtin("$plain", 1, inputs=(0,))(lambda whole: not _is_lazy(whole))


@builtin("$open $opened", 2, control=True, chance=True)
def _open(machine: Machine, frame: Frame) -> Frame | None:
    """Take one step down a lazy list: to `[]`, to a cell, or past nothing to `'$skip'(Rest)`."""
    goal, env, scope, rest = frame
    whole, result = machine.arguments(goal, env)
    whole = resolve(whole)
    if type(whole) is Var and is_a(result, SKIP, 1):
        return None
    steps: list[Solution] = [(whole, TRUE)]
    if is_a(whole, LATER, 1) and goal.name == "$open":
        opened: Frame = struct("$opened", (start := Var(), result)), None, scope, rest
        return struct("call", (whole.args[0], start)), None, scope, opened
    if is_a(whole, LATER, 1):
        steps = [(compound(SKIP, whole), TRUE)]
    elif is_a(whole, CONS, 2) and is_a(whole.args[0], MAYBE, 2):
        (item, literal), tail = _solution(whole.args[0]), whole.args[1]
        others = _without_rivals(tail, literal, machine.engine.formula)
        steps = [(make_list([item], others), literal), (compound(SKIP, tail), -literal)]
    machine.offer(machine.each((result,), (((step,), holds) for step, holds in steps), rest))
    return None


def _without_rivals(tail: Term, literal: Literal, formula: Formula) -> Term:
    """Pass over the first items for as long as the literal rules them out."""
    while is_a(tail, CONS, 2) and exclude_each_other(literal, _solution(tail.args[0])[1], formula):
        tail = tail.args[1]
    return tail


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
