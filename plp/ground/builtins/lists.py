"""The list predicates that would be slow in Prolog. The others are in library/lists.pl."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

from plp.errors import InvalidProbabilityError, NonGroundError, TermTypeError
from plp.ground.arithmetic import Number, as_term, evaluate
from plp.ground.bindings import resolve
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import expected, integer, items, natural
from plp.ground.builtins.core import fresh_variables, unifiable
from plp.ground.builtins.order import order_key
from plp.ground.goals import PICKED, UNUSED
from plp.ground.machine import Frame, Machine, Scope
from plp.ground.worlds import score
from plp.ir.program import TRUE, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import (
    CONS,
    NIL,
    Real,
    Struct,
    Term,
    Terms,
    Var,
    is_a,
    is_ground,
    make_list,
    split_list,
    struct,
)

_ON_A_LIST = {"inputs": (0,), "logical": True}


def _cells(whole: Term) -> Iterator[tuple[Term, Term]]:
    """Yield each item with the rest after it, without walking further than is asked."""
    while type(whole) is Struct and whole.name == CONS and len(whole.args) == 2:
        item, whole = whole.args
        yield item, whole


def _is_no_list(term: Term) -> bool:
    """Return whether a term is no list, on which the predicates of ProbLog's library fail."""
    return term != NIL and type(term) is not Var and not is_a(term, CONS, 2)


def _is_empty(term: Term) -> bool:
    return term == NIL or _is_no_list(term)


def _placed(machine: Machine, whole: Term, item: Term, position: int) -> Term:
    """Return a partial list, made long enough to have the item at this position."""
    known = split_list(whole)[0]
    return make_list([*known, *fresh_variables(machine, position - len(known)), item], Var())


@builtin("member", 2, inputs=(1,), logical=True, contextual=True)
def _member(machine: Machine, scope: Scope, item: Term, whole: Term) -> Iterator[Terms]:
    tail, length, is_given = whole, 0, is_ground(item)
    for candidate, tail in _cells(whole):  # noqa: B007
        length += 1
        if not is_given or candidate == item or not is_ground(candidate):
            yield candidate, whole
    for position in count(length) if type(tail) is Var else ():
        yield item, _placed(machine, whole, item, position)


@builtin("memberchk", 2, inputs=(1,))
def _memberchk(item: Term, whole: Term) -> Solutions:
    known, tail = split_list(whole)
    if is_ground(item) and is_ground(whole):
        return item in known
    for candidate in known:
        if unifiable(item, candidate):
            return candidate, whole
    return type(tail) is Var and (item, make_list([*known, item], Var()))


@builtin("append", 3, inputs=(0, 1), logical=True, contextual=True)
def _append(machine: Machine, scope: Scope, front: Term, back: Term, whole: Term) -> Solutions:
    known, tail = split_list(front)
    machine.engine.budget.spend(len(known) // 4)
    if type(tail) is not Var:
        return tail == NIL and (front, back, make_list(known, back))
    return _splits(machine, back, whole)


def _splits(machine: Machine, back: Term, whole: Term) -> Iterator[Terms]:
    front: list[Term] = []
    rest = whole
    while type(rest) is not Var:
        if unifiable(back, rest):
            machine.engine.budget.spend(len(front) // 4)
            yield make_list(front), rest, whole
        if not is_a(rest, CONS, 2):
            return
        front.append(rest.args[0])
        rest = rest.args[1]
    for extra in count():
        longer = front + fresh_variables(machine, extra)
        yield make_list(longer), back, make_list(longer, back)


def _nth(
    base: int, machine: Machine, scope: Scope, index: Term, whole: Term, item: Term
) -> Iterator[Terms]:
    tail, length = whole, 0
    wanted = None if type(index) is Var else integer(index) - base
    for candidate, tail in _cells(whole):  # noqa: B007
        if wanted is None or wanted == length:
            yield length + base, whole, candidate
            if wanted is not None:
                return
        length += 1
    if type(tail) is Var and (wanted is None or wanted >= 0):
        for position in count(length) if wanted is None else [wanted]:
            yield position + base, _placed(machine, whole, item, position), item


builtin("nth0", 3, inputs=(1,), logical=True, contextual=True)(partial(_nth, 0))
builtin("nth1", 3, inputs=(1,), logical=True, contextual=True)(partial(_nth, 1))


@builtin("reverse", 2, **_ON_A_LIST)
def _reverse(forward: Term, backward: Term) -> Solutions:
    if type(split_list(forward)[1]) is Var:
        return make_list(items(backward)[::-1]), backward
    return not _is_no_list(forward) and (forward, make_list(items(forward)[::-1]))


@builtin("last", 2, **_ON_A_LIST)
def _last(whole: Term, last: Term) -> Solutions:
    return not _is_empty(whole) and (whole, items(whole)[-1])


@builtin("sum_list sumlist", 2, inputs=(), logical=True)
def _sum_list(whole: Term, total: Term) -> Solutions:
    if _is_no_list(whole):
        return False
    result: int | Real = 0
    for item in items(whole):  # each partial sum is rounded, as in a recursion with `is`
        result = as_term(result + evaluate(item))
    return whole, result


def _extreme_number(pick: Callable[..., Number], whole: Term, best: Term) -> Solutions:
    return not _is_empty(whole) and (whole, as_term(pick(map(evaluate, items(whole)))))


def _extreme_pair(pick: Callable[..., Term], pairs: Term, best: Term) -> Solutions:
    return pairs != NIL and (pairs, pick(items(pairs), key=score))


def _extreme_member(pick: Callable[..., Term], first: Term, second: Term) -> Solutions:
    """Take the list second, as SWI-Prolog does, or first, as ProbLog does."""
    list_is_second = split_list(second)[1] == NIL
    found = items(second if list_is_second else first)
    if not found:
        return False
    best = pick(found, key=order_key(found))
    return (best, second) if list_is_second else (first, best)


for _name, _pick in (("max", max), ("min", min)):
    builtin(f"{_name}_list", 2, inputs=(), logical=True)(partial(_extreme_number, _pick))
    builtin(f"${_name}_pair", 2)(partial(_extreme_pair, _pick))
    builtin(f"{_name}_member", 2)(partial(_extreme_member, _pick))


@builtin("numlist", 3, inputs=(), logical=True, contextual=True)
def _numlist(machine: Machine, scope: Scope, low: Term, high: Term, whole: Term) -> Solutions:
    last, first = integer(high), integer(low)
    machine.engine.budget.spend(max(last - first, 0))
    return first <= last and (low, high, make_list(range(first, last + 1)))


@builtin("msort", 2, inputs=(0,))
def _msort(unsorted: Term, result: Term) -> Solutions:
    found = items(unsorted)
    return unsorted, make_list(sorted(found, key=order_key(found)))


@builtin("keysort", 2, inputs=(0,))
def _keysort(pairs: Term, result: Term) -> Solutions:
    for pair in items(pairs):
        if not is_a(pair, "-", 2):
            raise expected("a pair `Key-Value`", pair)
    return pairs, _sorted_by(1, "@=<", items(pairs))


@builtin("sort", 4, inputs=(0, 1, 2))
def _sort_on(position: Term, order: Term, unsorted: Term, result: Term) -> Solutions:
    if order not in ("@<", "@=<", "@>", "@>="):
        raise expected("`@<`, `@=<`, `@>` or `@>=`", order)
    return position, order, unsorted, _sorted_by(natural(position), str(order), items(unsorted))


def _sorted_by(position: int, order: str, terms: list[Term]) -> Term:
    keys = []
    for term in terms:
        if position and (type(term) is not Struct or len(term.args) < position):
            raise expected(f"a term with an argument {position}", term)
        keys.append(term.args[position - 1] if position and type(term) is Struct else term)
    pairs = list(zip(keys, terms, strict=True))
    if "=" not in order:
        pairs = list(dict(reversed(pairs)).items())
    rank = order_key(keys)
    pairs.sort(key=lambda pair: rank(pair[0]), reverse=">" in order)
    return make_list([term for _, term in pairs])


@builtin("list_to_set", 2, inputs=(0,))
def _list_to_set(whole: Term, distinct: Term) -> Solutions:
    return whole, make_list(list(dict.fromkeys(items(whole))))


@builtin("flatten", 2, inputs=(0,), contextual=True)
def _flatten(machine: Machine, scope: Scope, nested: Term, flat: Term) -> Solutions:
    leaves, pending = [], [nested]
    while pending:
        term = pending.pop()
        if is_a(term, CONS, 2):
            pending += reversed(term.args)
            machine.engine.budget.spend(1)
        elif term != NIL:
            leaves.append(term)
    return nested, make_list(leaves)


class _Pick(NamedTuple):
    """A random pick from a list. Its outcomes are the positions."""

    literals: dict[int, Literal]
    """Each position that it may pick has a literal."""
    options: list[Term]
    tails: list[Term]
    positions: dict[Term, list[int]]


def _make_pick(
    machine: Machine, scope: Scope, name: Term, shares: Term, whole: Term
) -> _Pick | None:
    weights, options = [evaluate(weight) for weight in items(shares)], items(whole)
    if not all(map(is_ground, (name, shares, whole))):
        raise NonGroundError("a random pick needs an identifier and a list without variables")
    if len(weights) != len(options):
        raise TermTypeError(f"there are {len(weights)} weights for {len(options)} items")
    if not any(weights):
        return None
    total = sum(weights)
    if min(weights) < 0 or not 0 < total < float("inf"):
        raise InvalidProbabilityError("weights cannot be negative or infinite")
    if draws := machine.engine.state.get("draws"):  # of a world that is run on its own
        at = draws.pick((name, shares, whole), [weight / total for weight in weights])
        return _Pick({at: TRUE}, options, [tail for _, tail in _cells(whole)], {options[at]: [at]})
    labels = tuple(Real(weight / total) for weight in weights)
    heads = tuple(struct(PICKED, (name, whole, i + 1)) for i in range(len(options)))
    first = machine.engine.formula.choose(Clause(scope.clause.span, heads, labels), heads, labels)
    positions: dict[Term, list[int]] = {}
    for position, option in enumerate(options):
        positions.setdefault(option, []).append(position)
        machine.engine.formula.draw((), first + position)
    literals = {position: first + position for position in range(len(options))}
    return _Pick(literals, options, [tail for _, tail in _cells(whole)], positions)


@builtin("select_weighted", 5, control=True, chance=True)
def _select_weighted(machine: Machine, frame: Frame) -> Frame | None:
    """Pick an item at random, with one choice for each identifier, list and weights."""
    goal, env, scope, rest = frame
    args = tuple(map(resolve, machine.arguments(goal, env)))
    picks, key, (wanted, others) = machine.engine.state.setdefault("picks", {}), args[:3], args[3:]
    if key not in picks:
        picks[key] = _make_pick(machine, scope, *key)
    if picks[key] is None:
        return None
    literals, options, tails, positions = picks[key]

    def outcomes() -> Iterator[tuple[Terms, int]]:
        for i in positions.get(wanted, ()) if is_ground(wanted) else literals:
            if others == UNUSED:
                yield (options[i],), literals[i]
            elif unifiable(wanted, options[i]):
                machine.engine.budget.spend(i // 4)
                yield (options[i], make_list(options[:i], tails[i])), literals[i]

    machine.offer(machine.each(args[3:], outcomes(), rest))
    return None
