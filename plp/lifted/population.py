"""Tells individuals from values, and writes the values out, so rules speak of two individuals."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

from plp.costs import Costs
from plp.graphs import Partition
from plp.ground.grounder import Grounder
from plp.ground.predicates import atom_of
from plp.ir.program import TRUE
from plp.lifted.rules import DIFFERENT, SAME, NotLiftable, Rule, Rules, is_test, key_of
from plp.syntax.program import Clause
from plp.syntax.terms import (
    Term,
    Terms,
    Var,
    arguments,
    is_negation,
    struct,
    substitute,
    variables,
)

Predicate: TypeAlias = tuple[Term, tuple[Term | None, ...]]
"""A name with its values. None marks the place of an individual."""
Atom: TypeAlias = tuple[Predicate, Terms]
Weights: TypeAlias = tuple[Fraction, ...]

EQUAL: Predicate = (0, (None, None))
CERTAIN: Weights = (Fraction(1),)


class PairRule(NamedTuple):
    """A rule about at most two individuals, its `slots`, each a variable or a name."""

    slots: Terms
    heads: tuple[tuple[Atom, bool], ...]
    weights: Weights
    """Of each head, and then of none."""
    body: tuple[tuple[Atom, bool], ...]


class Population:
    """The arguments that variables link form a sort. A large sort holds individuals."""

    def __init__(
        self,
        read: Rules,
        domains: list[Term],
        asked: Sequence[Term],
        grounder: Grounder,
        costs: Costs,
    ):
        self._grounder, self._costs = grounder, costs
        self._sorts = Partition[Hashable]()
        self._known_weights: dict[Terms, Weights] = {(): CERTAIN}
        facts = [(fact.heads[0], self._weights(fact.labels, fact)) for fact in read.facts]
        facts += ((atom, CERTAIN) for atom in domains)
        for number, rule in enumerate(read.rules):
            self._link(number, rule)
        self._members: defaultdict[Hashable, dict[Term, None]] = defaultdict(dict)
        self._enrol(atom for atom, _ in facts)
        self._large = {sort for sort, all_ in self._members.items() if len(all_) > costs.few_values}
        if not self._large:
            raise NotLiftable
        self._enrol([*(atom for rule in read.rules for atom in _atoms(rule)), *asked])
        self.individuals = list(
            {x: 0 for s, xs in self._members.items() if s in self._large for x in xs}
        )
        self.facts: defaultdict[Atom, list[Weights]] = defaultdict(list)
        for atom, weights in facts:
            self.facts[self.atom(atom)].append(weights)
        self.rules = [x for n, rule in enumerate(read.rules) for x in self._written_out(n, rule)]
        self.heads: defaultdict[Predicate, list[tuple[int, int]]] = defaultdict(list)
        """The numbers of the rules for a predicate, each with the position of the head."""
        for number, written in enumerate(self.rules):
            for position, ((predicate, _), _) in enumerate(written.heads):
                self.heads[predicate].append((number, position))

    def atom(self, term: Term) -> Atom:
        key, args = key_of(term), arguments(term)
        values = tuple(
            None if self._sorts.find((key, i)) in self._large else x for i, x in enumerate(args)
        )
        individuals = tuple(x for x, value in zip(args, values, strict=True) if value is None)
        if len(set(individuals)) > 2:
            raise NotLiftable
        return (key[0], values), individuals

    def candidates(self, pattern: Term) -> Iterator[Term]:
        """Yield the instances of an atom that its sorts allow."""
        key, args = key_of(pattern), arguments(pattern)
        sorts = [self._members[self._sorts.find((key, place))] for place in range(len(args))]
        ranges = {x: sorts[args.index(x)] for x in variables(args)}
        if prod(map(len, ranges.values())) > self._grounder.monitor.limits.max_grounding:
            raise NotLiftable
        for values in product(*ranges.values()):
            instance = substitute(pattern, dict(zip(ranges, values, strict=True)).__getitem__)
            if all(x in members for x, members in zip(arguments(instance), sorts, strict=True)):
                yield instance

    def _link(self, number: int, rule: Rule) -> None:
        for atom in _atoms(rule):
            for place, arg in enumerate(arguments(atom)):
                if type(arg) is Var:
                    self._sorts.unite((number, arg), (key_of(atom), place))

    def _enrol(self, atoms: Iterable[Term]) -> None:
        for atom in atoms:
            for place, arg in enumerate(arguments(atom)):
                if type(arg) is not Var:
                    self._members[self._sorts.find((key_of(atom), place))][arg] = None

    def _weights(self, labels: Terms, clause: Clause) -> Weights:
        """Return the probabilities as fractions that add up to exactly 1."""
        if labels not in self._known_weights:
            formula = self._grounder.engine.formula
            *heads, rest = formula.weights(clause, formula.resolved(labels, clause))
            exact = [Fraction(repr(probability)) for probability in heads]
            total = sum(exact, Fraction(0))
            weights = (*exact, 1 - total) if rest else (*(x / total for x in exact), Fraction(0))
            self._known_weights[labels] = weights
        return self._known_weights[labels]

    def _written_out(self, number: int, rule: Rule) -> Iterator[PairRule]:
        """Yield the rule for each combination of its values."""
        terms = [*rule.heads, *(atom for atom, _ in rule.body)]
        sorts = {x: self._sorts.find((number, x)) for x in variables(terms)}
        ranges = {x: self._members[sort] for x, sort in sorts.items() if sort not in self._large}
        if prod(map(len, ranges.values())) > self._costs.most_lifted_instances:
            raise NotLiftable
        for values in product(*ranges.values()):
            given = dict(zip(ranges, values, strict=True))

            def filled(term: Term, given: dict[Var, Term] = given) -> Term:
                return substitute(term, lambda var: given.get(var, var))

            heads = tuple((self.atom(filled(atom_of(x))), not is_negation(x)) for x in rule.heads)
            body = tuple(self._literal(filled(atom), holds, sorts) for atom, holds in rule.body)
            slots = tuple({x: 0 for (_, args), _ in (*heads, *body) for x in args})
            if len(slots) > 2:
                raise NotLiftable
            weights = self._weights(tuple(map(filled, rule.labels)), rule.clause)
            yield PairRule(slots, heads, weights, body)

    def _literal(self, goal: Term, holds: bool, sorts: dict[Var, Hashable]) -> tuple[Atom, bool]:
        """Return a body's literal. A test of one individual becomes a predicate with facts."""
        if not is_test(goal):
            return self.atom(goal), holds
        name, tested = key_of(goal)[0], variables([goal])
        ranges = [self._members[sorts[x]] for x in tested]
        if len(tested) > 1:
            by_value = name in ("=:=", "=\\=") and any(
                type(x) is not int for xs in ranges for x in xs
            )
            if by_value or name not in (*SAME, *DIFFERENT) or list(arguments(goal)) != tested:
                raise NotLiftable
            return (EQUAL, tuple(tested)), holds == (name in SAME)
        predicate = (struct("$test", (goal,)), (None,) * len(tested))
        for values in product(*ranges):
            instance = substitute(goal, dict(zip(tested, values, strict=True)).__getitem__)
            if TRUE in self._grounder.instances(instance).values():
                self.facts[predicate, values] = [CERTAIN]
        return (predicate, tuple(tested)), holds


def _atoms(rule: Rule) -> list[Term]:
    return [*map(atom_of, rule.heads), *(atom for atom, _ in rule.body if not is_test(atom))]
