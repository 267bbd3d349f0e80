"""Reads an uncertain list while it is made, so that the lists that it may be are never built.

A collecting goal gives one list of items that may be absent, and a recursion gives a cell whose
tail it makes on demand (`builtins/lazy.py`). The procedures that read such a list are copied to
open each cell first. They then have a table for each place in it, and not for each list.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeAlias, TypeGuard

from plp.ground.analysis import CHANCE, EFFECT
from plp.ground.database import LIBRARY
from plp.ground.goals import COLLECTORS, LATER, MAYBE, SKIP, last_cut, unequal_terms
from plp.ground.planning.calls import Draft, add_rule, call_to, mapped
from plp.ground.planning.modes import FREE, GROUND, Bound, Modes, type_of
from plp.ground.procedures import Procedure
from plp.syntax.program import USER, Clause
from plp.syntax.terms import (
    CONS,
    NIL,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_a,
    is_negation,
    join,
    make_list,
    open_subterms,
    signature,
    split_list,
    struct,
    substitute_all,
    variables,
)

PLAIN, SHARED, ONCE, SPENT = range(4)
"""A list is an ordinary one; or lazy, and one list in each world; or it may be several, on which
two readers would not agree; or it is such a one, and cannot be read here."""

_Kinds: TypeAlias = dict[Var, int]
_AGGREGATES = ("bag", 1), ("set", 1)
_SORTS = frozenset((name, 2) for name in ("sort", "msort", "keysort", "reverse"))


class _Unsuited(Exception):
    """Something needs the list itself."""


class LazyLists:
    """`readers` gets each copy that takes a lazy list."""

    def __init__(self, modes: Modes, readers: set[Procedure]) -> None:
        self.modes, self.graph, self._readers = modes, modes.graph, readers
        self._copies: dict[tuple[Procedure, str, object], Procedure] = {}
        self._kinds: dict[Procedure, int] = {}
        """The kind of list that each copy of a producer gives."""

    def rewritten(
        self, clause: Clause, given: Bound, read: Collection[Var], owner: Procedure
    ) -> Clause | None:
        """Return the clause with one list made lazy, if all that it does with it allows that."""
        body = tuple(self._specialised(goal, clause) for goal in clause.body)
        for place, goal in enumerate(body):
            seen = {*read, *variables(body[:place])}
            for at in self._outputs(goal, seen, body[place + 1 :], clause):
                copies, draft, args = dict(self._copies), Draft(clause), arguments(goal)
                with suppress(_Unsuited, RecursionError):
                    bound, whole = self.modes.grounded(body[:place], given, clause), draft.fresh()
                    source, kind = self._source(_with(goal, at, whole), at, bound, draft)
                    if kind != PLAIN:
                        known = {*seen, *variables(_without(args, at))}
                        rest = (compound("=", whole, args[at]), *body[place + 1 :])
                        call = self._either_way(rest, {whole: kind}, known, draft, owner)
                        return draft.clause(*body[:place], source, call)
                self._copies = copies
        return None if body == clause.body else clause._replace(body=body)

    def _either_way(
        self, goals: Terms, kinds: _Kinds, seen: set[Var], draft: Draft, owner: Procedure
    ) -> Term:
        """Return a call that runs the goals on a list, as written where it turns out plain."""
        is_lazy = compound("$lazy", *kinds)
        shared = tuple(var for var in variables(goals) if var in seen or var in kinds)
        reading = _Reading(self, draft, seen, draft.source.module)
        opening = [reading.goal(goal, kinds) for goal in goals]
        procedure = self.graph.define(owner, len(shared))
        for body in ((is_lazy, *opening), (compound("$plain", *arguments(is_lazy)), *goals)):
            rule = draft.clause(*body)
            add_rule(procedure, shared, rule.body, rule)
        return call_to(procedure, shared)

    def _specialised(self, goal: Term, clause: Clause) -> Term:
        """Return for `maplist` and its kin a call to a copy that names their uncertain goal."""
        like, args = self.graph.procedure(goal, clause), arguments(goal)
        if like is None or like.module != LIBRARY + "apply" or clause.module != USER:
            return goal
        key, traits = signature(args[0]), self._traits(goal, clause)
        if not key or key[0] == ":" or traits & EFFECT or not traits & CHANCE:
            return goal

        def fill(copy: Procedure) -> None:
            for _, head, own, _ in like.entries:
                draft = Draft(own._replace(module=USER))
                closure = compound(key[0], *(draft.fresh() for _ in range(key[1])))
                head, *body = _substituted((head, *own.body), arguments(head)[0], closure)
                goals = [mapped(partial(direct, copy), goal) for goal in body]
                add_rule(copy, arguments(head), goals, draft.clause())

        def direct(copy: Procedure, goal: Term) -> Term:
            name, own = signature(goal), arguments(goal)
            if name and name[0] == "call":
                return compound(key[0], *arguments(own[0]), *own[1:])
            return call_to(copy, own) if name == (like.name, like.arity) else goal

        if self.graph.callees(like) != [like]:
            return goal
        return call_to(self._copy(like, USER, key, fill), args)

    def _traits(self, goal: Term, clause: Clause) -> int:
        return self.graph.engine.goal_traits(goal, self.graph.namespace(clause))

    def _outputs(self, goal: Term, seen: set[Var], later: Terms, clause: Clause) -> list[int]:
        """Return the places of the arguments that may be lists which an uncertain goal makes."""
        procedure, places = self.graph.procedure(goal, clause), []
        if _gives_a_list(goal):
            places = [2]
        elif procedure and not procedure.is_relation and procedure not in self._kinds:
            new = set(variables(later)) - seen
            places = [place for place, arg in enumerate(arguments(goal)) if arg in new]
        return places if places and self._traits(goal, clause) & CHANCE else []

    def _source(self, goal: Term, at: int, bound: Bound, draft: Draft) -> tuple[Term, int]:
        """Return a goal that gives a free argument as a lazy list, if it can, and its kind."""
        clause, whole, others = draft.source, arguments(goal)[at], _without(arguments(goal), at)
        procedure = self.graph.procedure(goal, clause)
        if whole in variables(others) or not self._traits(goal, clause) & CHANCE:
            return goal, PLAIN
        if at == 2 and _gives_a_list(goal) and self.graph.builtin(goal, clause):
            may_be_empty = goal.name not in ("all", "bagof", "setof")
            kinds = make_list([MAYBE] if may_be_empty else [MAYBE, "any"])
            return compound("$summarised", goal, kinds), SHARED
        if not procedure or procedure.module != clause.module or not self._may_copy(procedure):
            return goal, PLAIN
        given = tuple(type_of(arg, bound) != FREE for arg in others)
        copy = self._producer(procedure, at, given)
        if copy in self._kinds:
            lazy = call_to(copy, (*others, whole)), self._kinds[copy]
            return (goal, PLAIN) if lazy[1] == PLAIN else lazy
        if not all(given):
            return goal, PLAIN
        # The copy is still being made, so this is a recursion. It only checks that a tail exists.
        tail = compound("=", whole, compound(LATER, call_to(copy, others)))
        return compound(",", _with(goal, at, draft.fresh()), tail), ONCE

    def _producer(self, procedure: Procedure, at: int, given: tuple[bool, ...]) -> Procedure:
        """Return a copy that gives a lazy list for an argument, which it has last."""

        def fill(copy: Procedure) -> None:
            kinds = [PLAIN]
            for _, head, clause, place in procedure.entries:
                whole, others = arguments(head)[at], _without(arguments(head), at)
                inputs = variables(x for x, known in zip(others, given, strict=True) if known)
                tail = split_list(whole)[1]
                if type(tail) is Var and tail not in variables([*inputs, *clause.body]):
                    raise _Unsuited  # the built-ins have their own ways with an open end
                if not clause.labels and last_cut(clause.body) < 0:
                    with suppress(_Unsuited):
                        clause, kind = self._building(whole, others, inputs, clause)
                        kinds.append(kind)
                copy.add(call_to(copy, (*others, whole)), clause, place)
            self._kinds[copy] = max(kinds)

        return self._copy(procedure, procedure.module, (at, given), fill)

    def _building(
        self, whole: Term, others: Terms, inputs: list[Var], clause: Clause
    ) -> tuple[Clause, int]:
        """Follow a list from a head, through equations that add cells, to where it comes from."""
        draft, kinds, parts = Draft(clause), [PLAIN], list(_parts(clause.body))
        tails, elsewhere = list[Var](), list(others)
        for cells in (pending := [whole]):
            items, tail = split_list(cells)
            elsewhere += items if type(tail) is Var else [cells]
            if type(tail) is Var and tail not in tails:
                tails.append(tail)
                pending += (x.args[1] for x in parts if is_a(x, "=", 2) and x.args[0] is tail)
        if not set(tails).isdisjoint(variables(elsewhere)):
            raise _Unsuited

        def built(goal: Term, bound: Bound, defined: set[Var]) -> Term:
            own, args = [x for x in variables([goal]) if x in tails], arguments(goal)
            if is_a(goal, ",", 2) or (
                is_a(goal, "->", 2) and set(own).isdisjoint(variables(args[:1]))
            ):
                first = built(args[0], bound, defined)
                after = self.modes.grounded(args[:1], bound, clause)
                return struct(goal.name, (first, built(args[1], after, defined)))
            if is_a(goal, ";", 2):
                branches = [(arg, set(defined)) for arg in args]
                goal = struct(";", tuple(built(arg, bound, x) for arg, x in branches))
                defined.update(*(x for _, x in branches))
            elif own:
                is_cells = is_a(goal, "=", 2) and args[0] is own[0]
                if own[0] in defined or own[0] not in args or (own[1:] and not is_cells):
                    raise _Unsuited
                defined.add(own[0])
                goal, kind = self._source(goal, args.index(own[0]), bound, draft)
                kinds.append(kind)
            return goal

        body = built(join(",", clause.body or ["true"]), dict.fromkeys(inputs, GROUND), set())
        return draft.clause(body), max(kinds)

    def reader(self, procedure: Procedure, at: int, kind: int, module: str) -> Procedure:
        """Return a copy that takes a lazy list for an argument."""

        def fill(copy: Procedure) -> None:
            opens = any(type(arguments(entry[1])[at]) is not Var for entry in procedure.entries)
            if opens:
                self._add_skip(copy, at, procedure.entries[0][2])
            for _, head, clause, _ in procedure.entries:
                if clause.labels or (kind == ONCE and last_cut(clause.body) >= 0):
                    raise _Unsuited  # the list tells choices apart; a cut would drop other lists
                args, draft = arguments(head), Draft(clause)
                reading = _Reading(self, draft, set(variables(_without(args, at))), module)
                kinds = {(whole := draft.fresh()): kind}
                goals = [reading.matched(whole, args[at], kinds, skips=False)]
                if opens and kind == SHARED and type(args[at]) is Var:  # it waits for the others
                    step = whole, compound(SKIP, draft.fresh())
                    goals.append(compound("\\+", call_to(self.opener(clause, module, False), step)))
                goals += (reading.goal(goal, kinds) for goal in clause.body)
                rule = draft.clause(*goals)._replace(module=module)
                builds = _builds_a_list([*_without(args, at), *clause.body], kinds)
                if builds and kind == SHARED and self.graph.cycle(procedure):
                    raise _Unsuited  # it would also make the lists that no world has
                add_rule(copy, arguments(_with(head, at, whole)), rule.body, rule)
            self._readers.add(copy)

        if not self._may_copy(procedure):
            raise _Unsuited
        return self._copy(procedure, module, (at, kind), fill)

    def opener(self, clause: Clause, module: str, skips: bool) -> Procedure:
        """Return a procedure that takes one step down a lazy list, or all up to `[]` or a cell."""

        def fill(copy: Procedure) -> None:
            if skips:
                self._add_skip(copy, 0, clause)
            draft = Draft(clause._replace(variables=(), module=module))
            args = draft.fresh(), draft.fresh()
            add_rule(copy, args, [struct("$open", args)], draft.clause())

        like = self.graph.engine.database.library("control").own["$member", 2]
        return self._copy(like, module, skips, fill)

    def _add_skip(self, reader: Procedure, at: int, source: Clause) -> None:
        """Give a reader the clause that passes over an absent item."""
        draft = Draft(source._replace(variables=(), module=reader.module))
        args, rest = tuple(draft.fresh() for _ in range(reader.arity)), draft.fresh()
        step = call_to(self.opener(source, reader.module, False), (args[at], compound(SKIP, rest)))
        add_rule(reader, args, (step, _with(call_to(reader, args), at, rest)), draft.clause())

    def _may_copy(self, procedure: Procedure) -> bool:
        is_fixed = not procedure.dynamic and not procedure.is_relation
        return is_fixed and not self.graph.engine.traits(procedure) & EFFECT

    def _copy(
        self, like: Procedure, module: str, role: object, fill: Callable[[Procedure], None]
    ) -> Procedure:
        if (key := (like, module, role)) not in self._copies:
            self._copies[key] = self.graph.define(like, like.arity, module=module)
            fill(self._copies[key])
        return self._copies[key]


class _Reading:
    """Rewrites the goals of a clause that read lazy lists. `seen` may have values by then."""

    def __init__(self, lists: LazyLists, draft: Draft, seen: set[Var], module: str) -> None:
        self.lists, self.draft, self.seen, self.module = lists, draft, seen, module

    def goal(self, goal: Term, kinds: _Kinds) -> Term:
        args = arguments(goal)
        if is_a(goal, ",", 2):
            return struct(",", tuple([self.goal(arg, kinds) for arg in args]))
        if is_a(goal, ";", 2):
            branches = [(arg, dict(kinds)) for arg in args]
            goal = struct(";", tuple([self.goal(arg, own) for arg, own in branches]))
            for _, own in branches:
                kinds |= {var: SPENT for var in own if own[var] != kinds.get(var)}
            return goal
        if is_a(goal, "->", 2):
            return struct("->", (self._test(args[0], kinds), self.goal(args[1], kinds)))
        lazy = [var for var in variables([goal]) if var in kinds]
        if lazy and unequal_terms(goal) == (lazy[0], NIL) and kinds[lazy[0]] == SHARED:
            return compound("\\+", self.matched(lazy[0], NIL, kinds))
        is_forall = is_a(goal, "forall", 2) and self.lists.graph.builtin(goal, self.draft.source)
        if type(goal) is Struct and (is_negation(goal) or is_forall):
            inner = dict(kinds)
            return struct(goal.name, tuple([self._test(arg, inner) for arg in args]))
        if not lazy:
            self.seen.update(variables([goal]))
            return goal
        places = [i for i, arg in enumerate(args) if split_list(arg)[1] is lazy[0]]
        if len(lazy) > 1 or len(places) != 1:
            raise _Unsuited
        return self._call(goal, places[0], lazy[0], kinds)

    def _test(self, goal: Term, kinds: _Kinds) -> Term:
        if any(kinds.get(var, PLAIN) >= ONCE for var in variables([goal])):
            raise _Unsuited
        return self.goal(goal, kinds)

    def _call(self, goal: Term, at: int, whole: Var, kinds: _Kinds) -> Term:
        graph, clause, args = self.lists.graph, self.draft.source, arguments(goal)
        name, arity = signature(goal) or ("", 0)
        others = variables([*_without(args, at), *split_list(args[at])[0]])
        if whole in others:
            raise _Unsuited
        if args[at] is whole and (is_a(goal, "=", 2) or (name, *args) == ("==", whole, NIL)):
            return self.matched(whole, args[1 - at], kinds)
        procedure, kind = graph.procedure(goal, clause), _used(whole, kinds)
        if graph.builtin(goal, clause):
            if (name, arity) in _SORTS and at == 0 and kind == SHARED:
                kinds[result := self.draft.fresh()] = SHARED
                sort = compound("$sorted", name, args[0], result)
                return compound(",", sort, self.matched(result, args[1], kinds))
            procedure = graph.engine.database.library("control").own.get((f"${name}", arity))
        elif procedure and procedure.module != clause.module:
            raise _Unsuited
        if procedure is None:
            raise _Unsuited
        self.seen.update(others)
        return call_to(self.lists.reader(procedure, at, kind, self.module), args)

    def matched(self, whole: Var, pattern: Term, kinds: _Kinds, skips: bool = True) -> Term:
        """Return a goal that unifies a lazy list with a pattern, whose tail is then lazy too."""
        kind = _used(whole, kinds)
        if type(pattern) is Var:
            if pattern in self.seen or pattern in kinds:
                raise _Unsuited
            kinds[pattern] = kind
            return compound("=", pattern, whole)
        first, rest = pattern, []
        if is_a(pattern, CONS, 2):
            kinds[tail := self.draft.fresh()] = kind
            first = make_list(pattern.args[:1], tail)
            self.seen.update(variables(pattern.args[:1]))
            rest = [self.matched(tail, pattern.args[1], kinds)]
        if not kinds.keys().isdisjoint(variables(arguments(first)[:1] if rest else [first])):
            raise _Unsuited
        opener = self.lists.opener(self.draft.source, self.module, skips)
        return join(",", [call_to(opener, (whole, first)), *rest])


def _gives_a_list(goal: Term) -> TypeGuard[Struct]:
    is_aggregate = is_a(goal, "aggregate_all", 3) and signature(goal.args[0]) in _AGGREGATES
    return is_aggregate or signature(goal) in COLLECTORS


def _builds_a_list(terms: list[Term], kinds: _Kinds) -> bool:
    """Return whether the terms put a cell in front of some list that is not a lazy one."""
    tails = (split_list(term)[1] for term in open_subterms(terms) if is_a(term, CONS, 2))
    return any(type(tail) is Var and tail not in kinds for tail in tails)


def _used(whole: Var, kinds: _Kinds) -> int:
    kind = kinds[whole]
    if kind == SPENT:
        raise _Unsuited
    kinds[whole] = SPENT if kind == ONCE else kind
    return kind


def _parts(goals: Terms) -> Iterator[Term]:
    for goal in goals:
        is_joined = signature(goal) in ((",", 2), (";", 2), ("->", 2))
        yield from _parts(arguments(goal)) if is_joined else [goal]


def _substituted(terms: Terms, old: Term, new: Term) -> Terms:
    return substitute_all(terms, lambda var: new if var is old else var)


def _with(goal: Term, at: int, arg: Term) -> Term:
    assert type(goal) is Struct
    return struct(goal.name, (*goal.args[:at], arg, *goal.args[at + 1 :]))


def _without(args: Terms, at: int) -> Terms:
    return args[:at] + args[at + 1 :]
