"""`findall/3` and its kin. Each world has its own list of solutions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from plp.ground.bindings import resolve, thaw, undo, unify_all
from plp.ground.builtins import builtin
from plp.ground.builtins.checks import atom, expected, items, partial_items
from plp.ground.builtins.core import sorted_set
from plp.ground.goals import COLLECTORS, MAYBE, goal_arguments
from plp.ground.machine import PROOFS, SETS, Frame, Gather, Machine, Scope
from plp.ground.summaries import DISTINCT, needs_of
from plp.ground.worlds import (
    SUMMARIES,
    Case,
    Solution,
    body_of,
    every_case,
    maybe_items,
    most_cases,
    seeming_cases,
    summarised_cases,
)
from plp.ir.program import TRUE, Body
from plp.syntax.terms import (
    NIL,
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_ground,
    make_list,
    signature,
    struct,
    variables,
)

Outcomes: TypeAlias = Iterable[tuple[Terms, Body]]
"""Values for the results of a goal, each with the literals of the worlds in which it has them."""

_KINDS = {DISTINCT, MAYBE, *SUMMARIES}
_FEW_LISTS, _LISTS_PER_SOLUTION = 16, 1
"""So many lists are built in place of a lazy one."""
_FEW_DEPENDENT_LISTS, _FEW_ENTANGLED_LISTS = 2500, 20_000
"""So many are built where items depend on each other, and where those are not even neighbours."""


class Collection(NamedTuple):
    """A goal that is being run for all its solutions, and where to go on afterwards."""

    machine: Machine
    scope: Scope
    rest: Frame | None
    kinds: Sequence[str] = ()
    """The summaries that are all that will be used of the list."""

    def gather(
        self,
        template: Term,
        goal: Term,
        results: Terms,
        finish: Callable[[list[Solution]], Outcomes],
        *,
        distinct: bool = False,
    ) -> Frame:
        """Unify `results` with what `finish` makes of the copies of the template."""
        machine, scope = self.machine, self.scope
        distinct = distinct or DISTINCT in self.kinds
        sink = Gather(len(machine.body), cost=1)

        def alternatives() -> Iterator[Frame]:
            if distinct:
                solutions = list(sink.distinct(machine.engine, scope.clause).items())
            else:
                either = machine.engine.formula.either
                solutions = [(t, either([b], scope.clause) if b else TRUE) for t, b in sink.found]
            mark, before = len(machine.trail), machine.body
            assert self.rest is not None
            for values, body in finish(solutions):
                if unify_all(results, values, machine.trail):
                    machine.body = before + body
                    yield self.rest
                else:
                    undo(machine.trail, mark)

        if signature(goal) is None:
            raise expected("a goal", goal)
        machine.offer(alternatives())
        inner = machine.enclosed(scope, SETS if distinct else PROOFS)
        return goal, None, inner, (sink, [template], scope, None)

    def cases(self, solutions: Sequence[Solution]) -> Iterable[Case]:
        engine = self.machine.engine
        solutions = [(_fresh(term), literal) for term, literal in solutions]
        if all(literal == TRUE for _, literal in solutions):
            return [([term for term, _ in solutions], ())]
        if MAYBE in self.kinds:
            most = _FEW_LISTS + _LISTS_PER_SOLUTION * len(solutions)
            subsets = 2 ** sum(literal != TRUE for _, literal in solutions)
            bound = min(subsets, most_cases(solutions, engine.formula))
            is_dependent = bound < min(subsets, _FEW_DEPENDENT_LISTS)
            is_entangled = bound < min(
                seeming_cases(solutions, engine.formula), _FEW_ENTANGLED_LISTS
            )
            if is_dependent or is_entangled or bound <= engine.eager_cases:
                return every_case(solutions, engine.formula, engine.budget)
            few = list(islice(every_case(solutions, engine.formula, engine.budget), most))
            if len(few) < most:
                return few
            engine.faults.lazy_cases = max(engine.faults.lazy_cases, bound)
            literals = (literal for _, literal in solutions) if "any" in self.kinds else [TRUE]
            some = engine.formula.any_of(literals, self.scope.clause)
            return [(maybe_items(solutions, engine.formula, self.scope.clause), body_of(some))]
        if not self.kinds:
            return every_case(solutions, engine.formula, engine.budget)
        kinds = [kind for kind in self.kinds if kind != DISTINCT]
        return summarised_cases(solutions, kinds, engine.formula, engine.budget, self.scope.clause)

    def groups(self, solutions: Sequence[Solution], ordered: bool) -> Iterator[tuple[Term, Case]]:
        """Group solutions that are key-value pairs, and yield each key's non-empty cases."""
        groups: dict[Term, list[Solution]] = {}
        for pair, literal in solutions:
            key, value = arguments(pair)[:2]
            groups.setdefault(key, []).append((value, literal))
        for key in sorted_set(list(groups)) if ordered else groups:
            for case in self.cases(groups[key]):
                if case[0]:
                    yield _fresh(key), case


def _fresh(term: Term) -> Term:
    return term if is_ground(term) else thaw([term])[0]


def start(machine: Machine, frame: Frame, kinds: Sequence[str] = ()) -> tuple[Collection, Terms]:
    goal, env, scope, rest = frame
    args = tuple(map(resolve, machine.arguments(goal, env)))
    for position in goal_arguments((goal.name, len(args))):
        if type(goal.args[position]) is Var:
            namespace = scope.namespace.for_passed_goal(signature(args[position]))
            scope = machine.enclosed(scope, scope.mode, namespace)
    return Collection(machine, scope, rest, kinds), args


@builtin("$summarised", 2, control=True)
def _summarised(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    inner, kinds = goal.args
    if is_a(inner, "aggregate_all", 3) and items(kinds) == [MAYBE]:
        return _aggregate_all(machine, (inner, env, scope, rest), [MAYBE])
    if signature(inner) not in COLLECTORS or not set(items(kinds)) <= _KINDS:
        raise expected("a collecting goal and its summaries", goal)
    collector = _findall if inner.name in ("findall", "all", "all_or_none") else _bagof
    return collector(machine, (inner, env, scope, rest), list(map(atom, items(kinds))))


@builtin("findall all all_or_none", 3, control=True)
@builtin("findall", 4, control=True)
def _findall(machine: Machine, frame: Frame, kinds: Sequence[str] = ()) -> Frame | None:
    collection, (template, goal, result, *tail) = start(machine, frame, kinds)
    name = frame[0].name
    if not tail:
        partial_items(result)

    def lists(solutions: list[Solution]) -> Outcomes:
        for terms, body in collection.cases(solutions):
            if terms or name != "all":
                yield (make_list(terms, *tail),), body

    return collection.gather(template, goal, (result,), lists, distinct=name != "findall")


@builtin("bagof setof", 3, control=True)
def _bagof(machine: Machine, frame: Frame, kinds: Sequence[str] = ()) -> Frame | None:
    collection, (template, goal, result) = start(machine, frame, kinds)
    is_set, bound = frame[0].name == "setof", [template]
    while is_a(goal, "^", 2):
        bound.append(goal.args[0])
        goal = goal.args[1]
    witness = make_list(variables([*bound, goal])[len(variables(bound)) :])

    def lists(solutions: list[Solution]) -> Outcomes:
        for key, (terms, body) in collection.groups(solutions, ordered=True):
            yield (key, make_list(sorted_set(terms) if is_set else terms)), body

    pair = struct("-", (witness, template))
    return collection.gather(pair, goal, (witness, result), lists, distinct=is_set)


@builtin("^", 2, control=True)
def _exists(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    return goal.args[1], env, scope, rest


@builtin("possible", 1, control=True)
def _possible(machine: Machine, frame: Frame) -> Frame | None:
    collection, (goal,) = start(machine, frame)

    def instances(solutions: list[Solution]) -> Outcomes:
        return (((_fresh(term),), ()) for term, _ in solutions)

    return collection.gather(goal, goal, (goal,), instances, distinct=True)


@builtin("aggregate", 5, control=True)
def _aggregate(machine: Machine, frame: Frame) -> Frame | None:
    collection, (function, value, group, goal, pair) = start(machine, frame)
    database, scope, values, result = machine.engine.database, collection.scope, Var(), Var()
    namespace = scope.namespace
    key, apply = ("", 2), struct("call", (function, values, result))
    if type(function) is str:
        key, apply = (function, 2), struct(function, (values, result))
        if namespace[key] is None and key in database.library("aggregate").own:
            namespace = database.library("aggregate")
    rest: Frame = apply, None, machine.enclosed(scope, scope.mode, namespace), collection.rest
    collection = collection._replace(rest=rest, kinds=needs_of(key, namespace))

    def lists(solutions: list[Solution]) -> Outcomes:
        for found, (terms, body) in collection.groups(solutions, ordered=False):
            yield (found, make_list(terms), struct(",", (found, result))), body

    template = struct("-", (group, value, make_list(variables([goal]))))
    return collection.gather(template, goal, (group, values, pair), lists, distinct=True)


# For each operation: the summary that decides it, and the library predicate that applies it.
_OPERATIONS = {
    ("count", 0): ("count", "length"),
    ("count", 1): ("count", "length"),
    ("sum", 1): ("sum", "sum_list"),
    ("max", 1): ("max", "max_list"),
    ("min", 1): ("min", "min_list"),
    ("max", 2): ("max_pair", "$max_pair"),
    ("min", 2): ("min_pair", "$min_pair"),
    ("bag", 1): (None, "="),
    ("set", 1): (None, "sort"),
}


@builtin("aggregate_all", 3, control=True)
def _aggregate_all(machine: Machine, frame: Frame, kinds: Sequence[str] = ()) -> Frame | None:
    collection, (operation, goal, result) = start(machine, frame)
    key, values, scope = signature(operation), Var(), collection.scope
    if key is None or key not in _OPERATIONS:
        raise expected("`count`, `sum(X)`, `max(X)`, `min(X)`, `bag(X)` or `set(X)`", operation)
    kind, apply = _OPERATIONS[key]
    inner = machine.enclosed(scope, scope.mode, machine.engine.database.built_in)
    rest: Frame = struct(apply, (values, result)), None, inner, collection.rest
    collection = collection._replace(rest=rest, kinds=(kind,) if kind else kinds)

    def lists(solutions: list[Solution]) -> Outcomes:
        return (((make_list(terms),), body) for terms, body in collection.cases(solutions))

    template = NIL if kind == "count" else operation if key[1] == 2 else arguments(operation)[0]
    return collection.gather(template, goal, (values,), lists, distinct=key[0] == "set")
