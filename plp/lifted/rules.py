"""Reads the clauses that a question reaches as function-free rules without recursion."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from plp.errors import Span
from plp.ground.grounder import Grounder
from plp.ground.predicates import atom_of, calls
from plp.syntax.program import USER, Clause, Program
from plp.syntax.terms import (
    Signature,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_a,
    is_ground,
    is_negation,
    operands,
    signature,
    variable,
    variables,
)

SAME, DIFFERENT = ("=", "==", "=:="), ("\\=", "\\==", "=\\=")
_TESTS = {(name, 2) for name in (*SAME, *DIFFERENT, "<", ">", "=<", ">=", "@<", "@>")}
_TESTS |= {("true", 0), ("fail", 0), ("false", 0)}
_GENERATORS = {("between", 3): 2, ("member", 2): 0, ("is", 2): 0}
"""The argument that each binds, once the others are ground."""
_DEEPEST = 40


class NotLiftable(Exception):
    """The question is outside the class, or counting it would cost more than grounding it."""


class Goal(NamedTuple):
    """A query or an observation."""

    atom: Term
    holds: bool
    span: Span
    negation: str = "\\+"
    """As it was written."""


class Rule(NamedTuple):
    heads: Terms
    labels: Terms
    body: tuple[tuple[Term, bool], ...]
    """Atoms and tests, each with the truth value that it must have."""
    clause: Clause


def key_of(atom: Term) -> Signature:
    if (key := signature(atom)) is None:
        raise NotLiftable
    return key


def is_test(goal: Term) -> bool:
    return signature(goal) in _TESTS


class Rules:
    """The rules that some goals reach, checked to mean in logic what they mean left to right."""

    def __init__(self, program: Program, most_kinds: int) -> None:
        _check_variety(program, most_kinds)
        self.clauses: defaultdict[Signature, list[Clause]] = defaultdict(list)
        for clause in program.clauses:
            if clause.module != USER:
                raise NotLiftable
            for key in {key_of(atom_of(head)) for head in clause.heads}:
                self.clauses[key].append(clause)
        self.rules: list[Rule] = []
        self.facts: list[Clause] = []
        self.domains: dict[Term, Term] = {}
        """Certain goals whose solutions the grounder lists, by the atom that stands for them."""
        self._read: set[int] = set()
        self._reached: set[Signature] = set()
        self._certain: dict[Signature, bool] = {}
        self._checked: set[tuple[Signature, tuple[bool, ...]]] = set()
        self._callers: list[Signature] = []
        self._inhibitors: list[Clause] = []
        """Those that stand for interventions."""

    def intervene(self, setting: Goal) -> None:
        """Add a fact or an inhibitor, where that is all that an intervention comes to."""
        atom, key = setting.atom, key_of(setting.atom)
        if key not in self.clauses or not is_ground(atom):
            raise NotLiftable
        if setting.holds and any(
            x.heads[1:] or (is_negation(x.heads[0]) and x not in self._inhibitors)
            for x in self.clauses[key]
        ):
            raise NotLiftable
        clause = Clause(setting.span, (atom if setting.holds else compound("\\+", atom),))
        self.clauses[key].append(clause)
        self._inhibitors += () if setting.holds else (clause,)

    def reaches(self, key: Signature) -> bool:
        return key in self._reached

    def reach(self, atom: Term, bound: Iterable[Var] = ()) -> None:
        """Take in all that an atom of the question depends on."""
        if key_of(atom) not in self.clauses:
            raise NotLiftable
        self._call(_flat(atom), set(bound))
        self._include(key_of(atom))

    def require_certain(self, clause: Clause) -> set[Var]:
        """Check that the body of a question can be solved outright, and return what it binds."""
        bound = self._run(clause.body, set(), clause.heads)
        if clause.labels or not self._are_certain(clause.body):
            raise NotLiftable
        return bound

    def domain_facts(self, grounder: Grounder) -> list[Term]:
        """Return the atoms of all domains."""
        facts = []
        for atom, goal in self.domains.items():
            places = [i for i, arg in enumerate(arguments(goal)) if type(arg) is Var]
            for found in map(arguments, grounder.instances(goal)):
                facts.append(compound(key_of(atom)[0], *(found[i] for i in places)))
        return facts

    def _call(self, atom: Term, bound: set[Var]) -> None:
        """Check that a call ends, and that it leaves no variable without a value."""
        key = key_of(atom)
        given = tuple(bound.issuperset(variables([arg])) for arg in arguments(atom))
        if (key, given) in self._checked:
            return
        if key in self._callers or key not in self.clauses or len(self._callers) > _DEEPEST:
            raise NotLiftable
        self._callers.append(key)
        for clause in self.clauses[key]:
            for head in map(atom_of, clause.heads) if clause.body or clause.variables else ():
                if signature(head) == key:
                    passed = (x for x, known in zip(arguments(head), given, strict=True) if known)
                    known = self._run(clause.body, set(variables(passed)), clause.heads)
                    if not known.issuperset(variables([*clause.heads, *clause.labels])):
                        raise NotLiftable
        self._callers.pop()
        self._checked.add((key, given))

    def _run(self, goals: Terms, bound: set[Var], around: Terms) -> set[Var]:
        """Return the variables that have a value after goals that stand among other terms."""
        for place, goal in enumerate(goals):
            key, args = key_of(goal), arguments(goal)
            others = (*around, *goals[:place], *goals[place + 1 :])
            shared = set(variables(args)).intersection(variables(others))
            if is_a(goal, ",", 2):
                bound = self._run(args, bound, others)
            elif is_a(goal, ";", 2):
                bound = self._run(args[:1], bound, others) & self._run(args[1:], bound, others)
                if shared - bound:
                    raise NotLiftable
            elif is_negation(goal):
                if shared - bound:
                    raise NotLiftable
                self._run(args, bound, others)
            else:
                if key in self.clauses or not (key in _TESTS or key in _GENERATORS):
                    self._call(goal, bound)
                else:
                    inputs = (x for i, x in enumerate(args) if i != _GENERATORS.get(key))
                    if not bound.issuperset(variables(inputs)):
                        raise NotLiftable
                bound = bound.union(variables(args))
        return bound

    def _are_certain(self, goals: Terms) -> bool:
        return all(self._is_certain(key_of(goal)) for goal, _ in calls(goals))

    def _is_certain(self, key: Signature) -> bool:
        if key not in self._certain:
            self._certain[key] = all(
                not clause.labels and (not clause.body or self._are_certain(clause.body))
                for clause in self.clauses.get(key, ())
            )
        return self._certain[key]

    def _include(self, key: Signature) -> None:
        if key in self._reached or key not in self.clauses:
            return
        self._reached.add(key)
        if key[1] < 2 and self._is_certain(key):
            self._call(general := compound(key[0], *map(variable, range(key[1]))), set())
            self.domains[general] = general
            return
        for clause in self.clauses[key]:
            head, *others = clause.heads
            if not (clause.body or clause.variables or others or is_negation(head)):
                self.facts.append(clause)
            elif id(clause) not in self._read:
                self._read.add(id(clause))
                self._add(clause.heads, *_computed_labels(clause), clause)

    def _add(self, heads: Terms, labels: Terms, goals: Terms, clause: Clause) -> None:
        for head in heads:
            _flat(atom_of(head))
        body = []
        for place, goal in enumerate(goals):
            outside = variables([*heads, *labels, *goals[:place], *goals[place + 1 :]])
            holds = not is_negation(goal)
            atom = goal if holds else arguments(goal)[0]
            shared = [x for x in variables([atom]) if x in outside]
            hides = len(shared) < len(variables([atom]))
            if is_negation(atom) or key_of(atom) in ((",", 2), (";", 2)) or (hides and not holds):
                if holds and hides and labels:  # the hidden variables would multiply the choices
                    raise NotLiftable
                branches, atom = operands(";", atom), compound(self._fresh_name(), *shared)
                for branch in branches:
                    self._add((atom,), (), tuple(operands(",", branch)), clause)
            elif key_of(atom) in _GENERATORS and key_of(atom) not in self.clauses:
                atom = self._generated(atom)
            elif not is_test(atom):
                self._include(key_of(_flat(atom)))
            body.append((atom, holds))
        self.rules.append(Rule(heads, labels, tuple(body), clause))

    def _generated(self, goal: Term) -> Term:
        """Return the atom of a new domain, for a goal such as `between(1,100,X)`."""
        args, place = list(arguments(goal)), _GENERATORS[key_of(goal)]
        result, args[place] = args[place], variable(0)
        if not all(is_ground(x) for i, x in enumerate(args) if i != place):
            raise NotLiftable
        name = self._fresh_name()
        self.domains[compound(name, variable(0))] = compound(key_of(goal)[0], *args)
        return _flat(compound(name, result))

    def _fresh_name(self) -> str:
        self._reached.add((name := f"$part {len(self._reached)}", -1))
        return name


def _check_variety(program: Program, most: int) -> None:
    """Give up at the first facts that tell too many individuals apart, as a database's do."""
    labels: set[Terms] = set()
    columns: defaultdict[tuple[Signature, int], set[Term]] = defaultdict(set)
    for fact in (clause for clause in program.clauses if not clause.body):
        labels.add(fact.labels)
        key, varied = key_of(fact.heads[0]), 0
        for place, arg in enumerate(arguments(fact.heads[0]) if key[1] > 1 else ()):
            columns[key, place].add(arg)
            varied += len(columns[key, place]) > most
        if varied > 1 or len(labels) > most:
            raise NotLiftable


def _computed_labels(clause: Clause) -> tuple[Terms, Terms]:
    """Return the labels and the body, with `P::h :- P is E` read as `E::h`."""
    labels, body = clause.labels, clause.body
    for goal in reversed(clause.body):
        if is_a(goal, "is", 2) and type(result := goal.args[0]) is Var:
            others = tuple(x for x in body if x is not goal)
            if result in labels and result not in variables([*clause.heads, *others, goal.args[1]]):
                labels, body = tuple(goal.args[1] if x is result else x for x in labels), others
    return labels, body


def _flat(atom: Term) -> Term:
    if not all(type(arg) is Var or is_ground(arg) for arg in arguments(atom)):
        raise NotLiftable
    return atom
