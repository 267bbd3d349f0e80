"""Grounds the rules for nobody, for one individual of each kind, and for one pair of each two.

"Some Y makes the body true" is replaced by a coin with three sides, as in the Skolemization of
Van den Broeck, Meert and Darwiche (2014): true with weight 1, true but no Y may do so with weight
-1, and false and no Y may do so with weight 1. What is left are constraints on pairs.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from itertools import product
from typing import NamedTuple, TypeAlias

from plp.lifted.formulas import Formula, Is, Variable, conjunction, disjunction, negation
from plp.lifted.population import CERTAIN, EQUAL, Atom, Population, Predicate, Weights
from plp.syntax.terms import Term, Var

_SKOLEM = (Fraction(1), Fraction(-1), Fraction(1))

Person: TypeAlias = tuple[int, int]
"""The number of a kind, and the side that its representative takes in a pair."""
Binding: TypeAlias = Mapping[Term, Person]
Evidence: TypeAlias = Iterable[tuple[Atom, bool]]


def kinds_of(population: Population, evidence: Evidence) -> list[list[Term]]:
    """Group the individuals that no rule, fact or observation tells apart."""
    marks: dict[Term, list[Hashable]] = {x: [] for x in population.individuals}
    facts = ((atom, tuple(weights)) for atom, weights in population.facts.items())
    for (predicate, args), said in (*facts, *evidence):
        for individual in args:
            marks[individual].append((predicate, said) if len(set(args)) == 1 else (individual,))
    for name in (x for rule in population.rules for x in rule.slots if type(x) is not Var):
        marks[name].append((name,))
    kinds = defaultdict(list)
    for individual, found in marks.items():
        kinds[frozenset(found)].append(individual)
    return list(kinds.values())


class Scope(NamedTuple):
    """What holds of nobody or of one individual, and the bits of it that wider scopes read."""

    constraints: list[Formula]
    bits: dict[Hashable, Formula]


class Representatives:
    def __init__(
        self, population: Population, kinds: list[list[Term]], spend: Callable[[int], None]
    ) -> None:
        self._population, self.kinds, self._spend = population, kinds, spend
        self.kind_of = {x: kind for kind, members in enumerate(kinds) for x in members}
        self.scopes = {kind: Scope([], {}) for kind in (None, *range(len(kinds)))}
        self.pairs: defaultdict[tuple[int, int], list[Formula]] = defaultdict(list)
        """The constraints on two individuals, with the lower kind on side 0."""
        self.instances = 0
        """How many ground rules the quantified rules stand for."""
        self._formulas: dict[tuple[Predicate, tuple[Person, ...]], Formula] = {}

    def observe(self, atom: Atom, value: bool) -> None:
        formula, people = self.formula(atom), self._people(atom)
        self._constrain(people, formula if value else negation(formula))

    def formula(self, atom: Atom) -> Formula:
        return self._defined(atom[0], self._people(atom))

    def _people(self, atom: Atom) -> tuple[Person, ...]:
        order = sorted(dict.fromkeys(atom[1]), key=self.kind_of.__getitem__)
        return tuple((self.kind_of[x], order.index(x)) for x in atom[1])

    def _constrain(self, people: Iterable[Person], formula: Formula) -> None:
        kinds = [kind for kind, _ in sorted(set(people))]
        if len(kinds) == 2:
            self.pairs[kinds[0], kinds[1]].append(formula)
        else:
            self.scopes[kinds[0] if kinds else None].constraints.append(formula)

    def _bit(self, owner: Person | None, name: Hashable, formula: Formula) -> Formula:
        if isinstance(formula, bool):
            return formula
        self.scopes[owner[0] if owner else None].bits[name] = formula
        return Is(Variable(name, side=owner[1] if owner else None), True)

    def _read(self, predicate: Predicate, people: tuple[Person, ...], present: int) -> Formula:
        """Return an atom as a rule about so many individuals sees it."""
        if predicate == EQUAL:
            return people[0] == people[1]
        if len(set(people)) == present:
            return self._defined(predicate, people)
        alone = self._defined(predicate, tuple((kind, 0) for kind, _ in people))
        return self._bit(people[0] if people else None, predicate, alone)

    def _defined(self, predicate: Predicate, people: tuple[Person, ...]) -> Formula:
        if (key := (predicate, people)) in self._formulas:
            return self._formulas[key]
        names = tuple(self.kinds[kind][0] for kind, _ in people)
        facts = self._population.facts.get((predicate, names), ())
        facts = facts if len(set(names)) == len(set(people)) else ()
        causes = [_outcome((key, n), weights, 0) for n, weights in enumerate(facts)]
        inhibitors: list[Formula] = []
        for number, position in self._population.heads.get(predicate, ()):
            rule = self._population.rules[number]
            (_, args), is_cause = rule.heads[position]
            binding = dict(zip(args, people, strict=True))
            if tuple(map(binding.get, args)) == people and self._fits(binding):
                derive = self._fires if len(binding) == len(rule.slots) else self._exists
                (causes if is_cause else inhibitors).append(derive(number, position, binding))
        self._formulas[key] = conjunction([disjunction(causes), *map(negation, inhibitors)])
        return self._formulas[key]

    def _fits(self, binding: Binding) -> bool:
        return all(type(x) is Var or self.kind_of[x] == kind for x, (kind, _) in binding.items())

    def _fires(self, number: int, position: int, binding: Binding) -> Formula:
        self._spend(1)
        rule, present = self._population.rules[number], len(set(binding.values()))

        def literal(atom: Atom, holds: bool) -> Formula:
            formula = self._read(atom[0], tuple(binding[x] for x in atom[1]), present)
            return formula if holds else negation(formula)

        coin = _outcome((number, *(binding[x] for x in rule.slots)), rule.weights, position)
        return conjunction([conjunction(literal(*x) for x in rule.body), coin])

    def _exists(self, number: int, position: int, bound: Binding) -> Formula:
        """Return whether a rule fires for some individuals in the slots that its head lacks."""
        slots, every = self._population.rules[number].slots, range(len(self.kinds))
        coin = Variable(("some", number, position), _SKOLEM)
        possible = False
        seatings: list[tuple[tuple[int, ...], int]]
        for kinds in product(*([bound[x][0]] if x in bound else every for x in slots)):
            sizes = [len(self.kinds[kind]) for kind in kinds]
            if len(slots) == 1:
                seatings = [((0,), sizes[0])]
            elif kinds[0] != kinds[1]:
                seatings = [((0, 1) if kinds[0] < kinds[1] else (1, 0), sizes[0] * sizes[1])]
            else:
                half = sizes[0] * (sizes[0] - 1) // 2
                seatings = [((0, 0), sizes[0]), ((0, 1), half), ((1, 0), half)]
            for sides, instances in seatings:
                binding = dict(zip(slots, zip(kinds, sides, strict=True), strict=True))
                fires = self._fits(binding) and self._fires(number, position, binding)
                if fires is False:
                    continue
                possible, self.instances = True, self.instances + instances
                forbidden = negation(Is(coin, 0))
                if not bound or 1 in sides:
                    owner = next((binding[x] for x in bound), None)
                    forbidden = self._bit(owner, coin.name, forbidden)
                self._constrain(binding.values(), negation(conjunction([forbidden, fires])))
        return possible and negation(Is(coin, 2))


def _outcome(name: Hashable, weights: Weights, position: int) -> Formula:
    return weights == CERTAIN or Is(Variable(name, weights), position)
