"""Adds up integers one at a time, so that each summand can be dropped once it is added."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from plp.ground.bindings import Env, match
from plp.ground.planning.calls import CallGraph
from plp.ground.planning.modes import COMPARISONS, INTEGER, Bound, Modes
from plp.syntax.program import Clause
from plp.syntax.terms import (
    CONS,
    NIL,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_ground,
    signature,
    struct,
    substitute_all,
    variable,
    variables,
)

_Linear = dict[Term, int]
"""The factor of each variable, and under the key 1 the constant."""

_FEWEST_SUMMANDS = 4
"""With fewer, partial sums make more rules than they save."""
_MOST_GOALS = 150


def with_partial_sums(modes: Modes, clause: Clause, given: Bound) -> Clause | None:
    """Return the clause with its long sum as a chain of short ones, if it is pure and has one."""
    clause = _unrolled(modes.graph, clause)
    if not any(is_a(goal, "is", 2) or signature(goal) in COMPARISONS for goal in clause.body):
        return None
    bound = modes.after_all(clause.body, given, clause)
    if bound is None:
        return None
    for place in reversed(range(len(clause.body))):
        chained = _chained(clause, place, given, bound)
        if chained and modes.after_all(chained.body, given, chained) is not None:
            return chained
    return None


def _chained(clause: Clause, place: int, given: Bound, bound: Bound) -> Clause | None:
    total, before = clause.body[place], list(clause.body[:place])
    if type(total) is not Struct or not (is_a(total, "is", 2) or signature(total) in COMPARISONS):
        return None
    is_result = total.name == "is"
    terms = _linear(total.args[1] if is_result else struct("-", total.args), bound)
    if terms is None:
        return None
    later = [*clause.heads, *clause.body[place + 1 :], *total.args[:is_result]]
    for goal in before[::-1]:  # put in the definitions that only the sum reads
        if is_a(goal, "is", 2) or is_a(goal, "=", 2):
            var, definition = goal.args[0], _linear(goal.args[1], bound)
            others = variables([*later, goal.args[1], *(x for x in before if x is not goal)])
            if type(var) is Var and var in terms and var not in others and definition is not None:
                terms = _added(terms, definition, terms.pop(var))
                before.remove(goal)
    binders = {var: goal for goal in before[::-1] for var in variables([goal]) if var not in given}
    summands = [var for var in variables(before) if var in terms and var in binders]
    if len({binders[var] for var in summands}) < _FEWEST_SUMMANDS:
        return None
    if not set(summands[:2]).isdisjoint(variables(later)):
        return None
    if all(variables([binders[var]]) == [var] for var in summands):
        summands.sort(key=lambda var: -abs(terms[var]))  # like factors give the fewest sums
        first = [binders[var] for var in summands]
        before = [*first, *(goal for goal in before if goal not in first)]
    fresh, chain = count(len(clause.variables)), []
    partial = _product(terms[summands[0]], summands[0])
    for var in summands[1:-1]:
        result = variable(next(fresh))
        chain.append(struct("is", (result, struct("+", (partial, _product(terms[var], var))))))
        partial = result
    for term in terms:
        if term not in summands[:-1]:
            partial = struct("+", (partial, _product(terms[term], term)))
    total = struct(total.name, (total.args[0], partial) if is_result else (partial, 0))
    body = (*before, *chain, total, *clause.body[place + 1 :])
    return clause._replace(body=body, variables=(*clause.variables, *"_" * len(chain)))


def _product(factor: int, term: Term) -> Term:
    return term if factor == 1 else struct("*", (factor, term))


def _added(left: _Linear, right: _Linear, factor: int) -> _Linear:
    total = Counter(left)
    total.update({term: factor * own for term, own in right.items()})
    return dict(total)


def _linear(term: Term, bound: Bound) -> _Linear | None:
    """Return an expression as a linear one over integers, in which any order gives one sum."""
    total: _Linear = {}
    pending = [(term, 1)]
    for term, factor in pending:
        if type(term) is int:
            total[1] = total.get(1, 0) + factor * term
        elif type(term) is Var and bound.get(term) == INTEGER:
            total[term] = total.get(term, 0) + factor
        elif is_a(term, "+", 2) or is_a(term, "-", 2):
            pending += (
                (term.args[0], factor),
                (term.args[1], factor if term.name == "+" else -factor),
            )
        elif is_a(term, "*", 2) and type(scale := term.args[0]) is int:
            pending.append((term.args[1], factor * scale))
        elif is_a(term, "*", 2) and type(scale := term.args[1]) is int:
            pending.append((term.args[0], factor * scale))
        else:
            return None
    return total


def _unrolled(graph: CallGraph, clause: Clause) -> Clause:
    """Write out the calls that walk down a short list, if the list picks one clause each time."""
    done: list[Term] = []
    pending, size = list(clause.body)[::-1], len(clause.variables)
    for _ in range(4 * _MOST_GOALS):
        if not pending:
            return clause._replace(
                body=tuple(done), variables=(*clause.variables, *"_" * size)[:size]
            )
        goal = pending.pop()
        if (unfolded := _unfolded(graph, goal, clause, size)) is None:
            done.append(goal)
        else:
            pending += unfolded[0][::-1]
            size = unfolded[1]
        if len(done) > _MOST_GOALS:
            break
    return clause


def _unfolded(graph: CallGraph, goal: Term, caller: Clause, size: int) -> tuple[Terms, int] | None:
    """Return the goals that a call stands for, and the number of variables with theirs."""
    procedure, args = graph.procedure(goal, caller), arguments(goal)
    lists = [i for i, x in enumerate(args) if x == NIL or (is_a(x, CONS, 2) and is_ground(x))]
    if not lists or not procedure or procedure.dynamic or procedure.module != caller.module:
        return None
    if not graph.cycle(procedure):
        return None
    matches = []
    for _, head, clause, _ in procedure.entries:
        env: Env = [None] * len(clause.variables)
        if match([arguments(head)[i] for i in lists], [args[i] for i in lists], env, []):
            matches.append((arguments(head), clause, env))
    if len(matches) != 1 or matches[0][1].labels:
        return None
    params, clause, env = matches[0]
    equal = []
    for i, (param, arg) in enumerate(zip(params, args, strict=True)):
        if type(param) is Var and env[param.index] is None:
            env[param.index] = arg
        elif i not in lists:
            equal.append((arg, param))
    fresh = count(size)
    values = [variable(next(fresh)) if value is None else value for value in env]

    def renamed(terms: Sequence[Term]) -> Terms:
        return substitute_all(terms, lambda var: values[var.index])

    equations = (struct("=", (arg, *renamed([param]))) for arg, param in equal)
    return (*equations, *renamed(clause.body)), next(fresh)
