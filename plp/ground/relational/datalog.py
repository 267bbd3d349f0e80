"""The part of a program that some goals reach, if that is stratified Datalog."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from plp.graphs import strongly_connected
from plp.ground.builtins import Builtin
from plp.ground.database import Database
from plp.ground.goals import choice_variables
from plp.ground.procedures import Entry, Procedure
from plp.ground.relational.bindings import BUILTINS, GENERATORS, Unsuited
from plp.ground.stored import has_labels, parts_of
from plp.syntax.columns import FactTable
from plp.syntax.program import USER, Clause
from plp.syntax.terms import (
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_ground,
    is_negation,
    signature,
    variables,
)

_MOST_RULES, _MOST_GOALS = 200, 32


class Goal(NamedTuple):
    term: Term
    predicate: "Predicate | None"
    """None for a built-in."""
    is_negated: bool = False

    @property
    def args(self) -> Terms:
        return arguments(self.term)

    @property
    def is_join(self) -> bool:
        return self.predicate is not None and not self.is_negated

    @property
    def may_be_passed(self) -> bool:
        """Tell whether its solutions stay the same if a later goal runs before it."""
        return self.is_join and not (self.predicate and self.predicate.tests_arguments)


class Rule(NamedTuple):
    head: Terms
    body: Sequence[Goal]
    clause: Clause
    position: int
    """Of the head among the clause's."""


class Predicate:
    def __init__(self, procedure: Procedure) -> None:
        self.procedure, self.arity = procedure, procedure.arity
        self.tables: list[FactTable] = []
        self.facts: list[Entry] = []
        self.rules: list[Rule] = []
        self.cycle: Sequence[Predicate] = ()
        """The predicates that it is defined with by recursion, itself among them."""
        self.tests_arguments = False
        """Whether a test may read what only the caller binds, as in `safe(X) :- \\+ bad(X)`."""

    @cached_property
    def is_certain(self) -> bool:
        """Tell whether it is made of facts alone, and none has a label."""
        return not self.rules and not has_labels(self.procedure)


class Datalog:
    """Raises `Unsuited` for any other program."""

    def __init__(self, database: Database, goals: Iterable[Term]) -> None:
        self._database, self._rules = database, 0
        self._known: dict[Procedure, Predicate] = {}
        self.predicates: list[Predicate] = []
        self._needs_a_table = False
        """Whether a rule branches or generates, which only a large table makes worth while here."""
        self.goals = [self._goal(goal) for goal in goals]
        if not all(x.is_join or (x.is_negated and is_ground(x.term)) for x in self.goals):
            raise Unsuited
        for predicate in self.predicates:
            self._read(predicate)
        if self._needs_a_table and not any(predicate.tables for predicate in self.predicates):
            raise Unsuited
        self._stratify()

    def _goal(self, term: Term) -> Goal:
        atom = term.args[0] if is_negation(term) else term
        key = signature(atom)
        target = key and self._database.user[key]
        if type(target) is Builtin and key in BUILTINS and atom is term:
            self._needs_a_table |= key in GENERATORS
            return Goal(term, None)
        if not isinstance(target, Procedure) or target.module != USER or target.dynamic:
            raise Unsuited
        if target not in self._known:
            self._known[target] = Predicate(target)
            self.predicates.append(self._known[target])
        _check_flat(atom)
        return Goal(atom, self._known[target], atom is not term)

    def _read(self, predicate: Predicate) -> None:
        for part in parts_of(predicate.procedure):
            if isinstance(part, FactTable):
                predicate.tables.append(part)
                continue
            _, head, clause, position = part
            if not clause.body and not clause.variables:
                predicate.facts.append(part)
                continue
            _check_flat(head)
            for branch, terms in enumerate(_branches(clause.body)):
                if clause.labels and not _binds_all(terms, clause):
                    raise Unsuited
                self._rules += 1
                if self._rules > _MOST_RULES or len(terms) > _MOST_GOALS:
                    raise Unsuited
                self._needs_a_table |= branch > 0
                body = list(map(self._goal, terms))
                _check_negations(body, clause)
                predicate.rules.append(Rule(arguments(head), body, clause, position))

    def _stratify(self) -> None:
        number = {predicate: place for place, predicate in enumerate(self.predicates)}

        def called(place: int) -> list[int]:
            goals = (goal for rule in self.predicates[place].rules for goal in rule.body)
            return [number[goal.predicate] for goal in goals if goal.predicate]

        for places in strongly_connected(range(len(number)), called):
            cycle = [self.predicates[place] for place in places]
            tests = any(_tests_arguments(rule) for x in cycle for rule in x.rules)
            for predicate in cycle:
                predicate.tests_arguments = tests
            if len(places) > 1 or places[0] in called(places[0]):
                for predicate in cycle:
                    predicate.cycle = cycle
                    for rule in predicate.rules:
                        if any(x.is_negated and x.predicate in cycle for x in rule.body):
                            raise Unsuited


def _branches(goals: Terms) -> Iterator[Terms]:
    """Yield a body's goals for each way through its disjunctions."""
    for place, goal in enumerate(goals):
        if is_a(goal, ";", 2) or is_a(goal, ",", 2):
            both = arguments(goal)
            for inner in zip(both) if is_a(goal, ";", 2) else [both]:
                yield from _branches((*goals[:place], *inner, *goals[place + 1 :]))
            return
    yield goals


def _binds_all(branch: Terms, clause: Clause) -> bool:
    """Tell whether a branch has all the variables that tell the choices of its clause apart."""
    required, optional = choice_variables(clause)
    own = variables([*clause.heads, *(goal for goal in branch if not is_negation(goal))])
    return not optional and set(required) <= set(own)


def _check_flat(atom: Term) -> None:
    if not all(type(arg) is Var or is_ground(arg) for arg in arguments(atom)):
        raise Unsuited


def _check_negations(body: Sequence[Goal], clause: Clause) -> None:
    """A variable that a negation reads is bound by an earlier goal, or else is its own."""
    for place, goal in enumerate(body):
        if goal.is_negated:
            bound = variables(x.term for x in body[:place] if not x.is_negated)
            later = variables(x.term for x in body[place + 1 :] if not x.is_negated)
            if set(variables([goal.term])).difference(bound).intersection(later):
                raise Unsuited


def _tests_arguments(rule: Rule) -> bool:
    unbound = set(variables(rule.head))
    for goal in rule.body:
        read = goal.args[1:] if is_a(goal.term, "is", 2) else goal.args
        is_test = not goal.may_be_passed and not is_a(goal.term, "=", 2)
        if is_test and not unbound.isdisjoint(variables(read)):
            return True
        unbound.difference_update(variables(goal.args))
    return False


def next_goal(goals: Sequence[Goal], bound: Iterable[Term]) -> int:
    """Return which goal to run next: the first, unless a later one avoids a cross product.

    No goal moves past a negation or a built-in, which thus see just the solutions as written.
    """
    known = set(bound)
    for place, goal in enumerate(goals):
        if goal.is_join and (not known.isdisjoint(goal.args) or all(map(is_ground, goal.args))):
            return place
        if not goal.may_be_passed:
            break
    return 0


def unchecked_results(rule: Rule) -> list[int]:
    """Return the places in the head of what `is` computes, in a rule that tests none of that."""
    sums = [goal for goal in rule.body if is_a(goal.term, "is", 2)]
    others = [goal for goal in rule.body if goal not in sums]
    read = variables(goal.term for goal in others)
    results = {goal.args[0] for goal in sums}.difference(read)
    is_tested = not all(goal.is_join for goal in others)
    return [] if is_tested else [place for place, arg in enumerate(rule.head) if arg in results]


def may_need_few(predicate: Predicate, places: Sequence[int]) -> bool:
    """Tell whether calls that give these arguments may need only a small part of a recursion.

    A closure is such. A running total is not, unless a given argument is passed on as it is.
    """
    goals = [(rule, goal) for rule in predicate.rules for goal in rule.body]
    calls = [(rule, goal) for rule, goal in goals if goal.predicate in predicate.cycle]
    is_passed_on = any(rule.head[place] in goal.args for rule, goal in calls for place in places)
    computes = any(is_a(goal.term, "is", 2) for _, goal in goals)
    return is_passed_on or (bool(places) and not computes)
