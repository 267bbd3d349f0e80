"""Unification, comparison, type tests, integers, and taking terms apart."""

import operator
from collections.abc import Callable, Iterator
from itertools import count

from plp.ground.arithmetic import COMPARISONS, comparable, evaluate
from plp.ground.bindings import Trail, freeze, instantiate, resolve, thaw, undo, unify
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import atom, expected, integer, items, natural, partial_items
from plp.ground.builtins.order import compare, order_key
from plp.ground.machine import FIRST, Frame, Machine, Scope
from plp.syntax.terms import (
    NIL,
    Real,
    String,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_ground,
    make_list,
    split_list,
    variables,
)

_Test = Callable[..., bool]

_TYPE_TESTS: dict[str, tuple[type, ...]] = {
    "var": (Var,),
    "nonvar": (str, int, Real, String, Struct),
    "atom": (str,),
    "number": (int, Real),
    "integer rational": (int,),
    "float": (Real,),
    "string": (String,),
    "atomic primitive": (str, int, Real, String),
    "compound": (Struct,),
    "callable": (str, Struct),
    "simple": (Var, str, int, Real, String),
    "dbreference": (),
}


def _arithmetic_test(holds: _Test) -> Callable[[Machine, Frame], Frame | None]:
    def test(machine: Machine, frame: Frame) -> Frame | None:
        goal, env, _, rest = frame
        left, right = goal.args
        return rest if holds(comparable(left, env), comparable(right, env)) else None

    return test


for _names, _types in _TYPE_TESTS.items():
    builtin(_names, 1, inputs=(0,), shallow=True)(lambda term, types=_types: type(term) in types)
for _name, _holds in COMPARISONS.items():
    builtin(_name, 2, inputs=(), logical=True, control=True)(_arithmetic_test(_holds))
    if _name in ("<", ">", "=<", ">="):
        builtin("@" + _name, 2, inputs=(0, 1))(lambda a, b, holds=_holds: holds(compare(a, b), 0))

builtin("==", 2, inputs=(0, 1))(operator.eq)
builtin("\\==", 2, inputs=(0, 1))(operator.ne)
builtin("ground", 1, inputs=())(is_ground)
builtin("is_list", 1, inputs=(0,))(lambda term: split_list(term)[1] == NIL)
builtin("=@=", 2, inputs=(0, 1))(lambda a, b: freeze([a])[0] == freeze([b])[0])
builtin("\\=@=", 2, inputs=(0, 1))(lambda a, b: freeze([a])[0] != freeze([b])[0])
builtin("=", 2, logical=True, shallow=True)(lambda left, right: (right, right))
builtin("copy_term", 2, inputs=(0,))(lambda term, _: (term, *thaw([term])))
builtin("term_variables", 2, inputs=(0,))(lambda term, _: (term, make_list(variables([term]))))


@builtin("is", 2, inputs=(), logical=True, control=True)
def _is(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, _, rest = frame
    result, value = goal.args[0], machine.engine.budget.result(evaluate(goal.args[1], env))
    target = result if env is None else instantiate(result, env)
    return rest if unify(target, value, machine.trail) else None


def unifiable(left: Term, right: Term) -> bool:
    trail: Trail = []
    try:
        return unify(left, right, trail)
    finally:
        undo(trail, 0)


builtin("\\=", 2, inputs=(0, 1), shallow=True)(lambda left, right: not unifiable(left, right))


@builtin("subsumes_term subsumes_chk", 2, inputs=(0, 1))
def _subsumes(general: Term, specific: Term) -> bool:
    free = variables([specific])
    trail: Trail = []
    holds = unify(general, specific, trail)
    images = {resolve(var) for var in free}
    undo(trail, 0)
    return holds and len(images) == len(free) and all(type(image) is Var for image in images)


@builtin("compare", 3, inputs=(1, 2))
def _compare(order: Term, left: Term, right: Term) -> Solutions:
    return "=><"[compare(left, right)], left, right


@builtin("between", 3, inputs=(), logical=True, contextual=True)
def _between(machine: Machine, scope: Scope, low: Term, high: Term, value: Term) -> Solutions:
    first, last = integer(low), None if high in ("inf", "infinite") else integer(high)
    if type(value) is not Var:
        return first <= integer(value) and (last is None or integer(value) <= last)
    numbers = _endless(machine, scope, first) if last is None else range(first, last + 1)
    return ((low, high, n) for n in numbers)


def _endless(machine: Machine, scope: Scope | None, first: int) -> Iterator[int]:
    """Count for ever, and show the search for endless growth how far that has come."""
    engine, table = machine.engine, machine.table
    is_outermost = scope is None or (scope.barrier == (-1 if table else 0) and scope.mode != FIRST)
    is_endless = is_outermost and (table is None or table.pattern.shape.free > 0)
    if table and scope and scope.clause is not table.clause:
        table = None
    try:
        for number in count(first):
            engine.counting = table, range(first, number + 1), is_endless
            yield number
    finally:
        engine.counting = None


@builtin("succ", 2, inputs=(), logical=True)
def _succ(before: Term, after: Term) -> Solutions:
    if type(before) is not Var:
        return before, natural(before) + 1
    return natural(after) > 0 and (natural(after) - 1, after)


@builtin("plus", 3, inputs=(), logical=True)
def _plus(left: Term, right: Term, total: Term) -> Solutions:
    if type(left) is Var:
        return integer(total) - integer(right), right, total
    if type(right) is Var:
        return left, integer(total) - integer(left), total
    return left, right, integer(left) + integer(right)


def fresh_variables(machine: Machine, number: int) -> list[Term]:
    machine.engine.budget.spend(4 * number)
    return [Var() for _ in range(number)]


@builtin("functor", 3, shallow=True, contextual=True)
def _functor(machine: Machine, scope: Scope, term: Term, name: Term, arity: Term) -> Solutions:
    if type(term) is Struct:
        return term, term.name, len(term.args)
    if type(term) is not Var:
        return term, term, 0
    if natural(arity):
        return compound(atom(name), *fresh_variables(machine, natural(arity))), name, arity
    if type(name) in (Var, Struct):
        raise expected("an atom or a number", name)
    return name, name, arity


@builtin("arg", 3, inputs=(1,), logical=True, shallow=True)
def _arg(position: Term, term: Term, value: Term) -> Solutions:
    if type(term) is Var:
        raise expected("a compound term", term)
    if type(term) is not Struct:
        return False
    if type(position) is Var:
        return ((i, term, arg) for i, arg in enumerate(term.args, 1))
    number = integer(position)
    return 0 < number <= len(term.args) and (position, term, term.args[number - 1])


@builtin("=..", 2, inputs=(0,), logical=True)
def _univ(term: Term, parts: Term) -> Solutions:
    if type(term) is not Var:
        return term, make_list([term.name if type(term) is Struct else term, *arguments(term)])
    name, *args = items(parts) or [parts]
    if parts == NIL or type(name) in (Var, Struct):
        raise expected("a list that starts with a name", name if type(name) is Var else parts)
    return compound(atom(name), *args) if args else name, parts


@builtin("length", 2, inputs=(0,), logical=True, contextual=True)
def _length(machine: Machine, scope: Scope, whole: Term, length: Term) -> Solutions:
    known, tail = partial_items(whole)
    if tail == NIL:
        return whole, len(known)

    def padded(sizes: Iterator[int]) -> Iterator[Terms]:
        for size in sizes:
            yield make_list(known + fresh_variables(machine, size - len(known))), size

    if type(length) is Var:
        return padded(_endless(machine, scope, len(known)))
    return integer(length) >= len(known) and padded(iter([integer(length)]))


def sorted_set(terms: list[Term]) -> list[Term]:
    return sorted(dict.fromkeys(terms), key=order_key(terms))


@builtin("sort", 2, inputs=(0,))
def _sort(unsorted: Term, result: Term) -> Solutions:
    return unsorted, make_list(sorted_set(items(unsorted)))
