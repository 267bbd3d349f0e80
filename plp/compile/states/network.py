"""Rules with their premises, which are derived, kept apart from their guards, which are drawn."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count
from typing import NamedTuple

from plp.graphs import reachable
from plp.ir.program import Atom, Literal
from plp.theory.theory import Theory


class Guard(NamedTuple):
    """It holds if the variable takes one of the values whose bits are in `mask`."""

    variable: int
    mask: int


class Rule(NamedTuple):
    head: Atom
    premises: tuple[Literal, ...]
    guards: tuple[Guard, ...]


class Variables:
    """The part's choices in their order, and then variables that each stand for several."""

    def __init__(self, part: Theory) -> None:
        self.sizes = list(map(len, part.choices))
        self.conjunctions: dict[int, tuple[Guard, Guard]] = {}
        """Such a variable is 1 if both guards hold, and otherwise 0."""
        self.parts: dict[int, Sequence[int]] = {}
        """The variables that each later one stands for."""
        self.new_atoms = count(max([len(part.ground.names), *part.bodies]) + 1)

    def new(self, size: int, parts: Sequence[int]) -> int:
        self.parts[len(self.sizes)] = parts
        self.sizes.append(size)
        return len(self.sizes) - 1

    def below(self, variables: Iterable[int]) -> set[int]:
        return reachable(variables, lambda variable: self.parts.get(variable, ()))

    def negation(self, guard: Guard) -> Guard:
        return Guard(guard.variable, guard.mask ^ (1 << self.sizes[guard.variable]) - 1)

    def both(self, one: Guard, other: Guard) -> Guard:
        variable = self.new(2, (one.variable, other.variable))
        self.conjunctions[variable] = one, other
        return Guard(variable, 0b10)

    def either(self, one: Guard, other: Guard) -> Guard:
        return self.negation(self.both(self.negation(one), self.negation(other)))


def rule_of(head: Atom, premises: Iterable[Literal], guards: Iterable[Guard]) -> list[Rule]:
    """Return the rule in its normal form, or nothing if it never derives its head."""
    masks: dict[int, int] = {}
    for variable, mask in guards:
        masks[variable] = masks.get(variable, mask) & mask
    body = tuple(sorted(set(premises)))
    if head in body or not all(masks.values()):
        return []
    return [Rule(head, body, tuple(map(Guard._make, sorted(masks.items()))))]


def rules_of(
    part: Theory, variables: Variables, kept: Sequence[Literal]
) -> tuple[list[Rule], dict[Literal, Literal]]:
    """Return the part's rules, and a derived literal for each that is kept or observed."""
    guards: dict[Literal, Guard] = {}
    for variable, choice in enumerate(part.choices):
        for value, outcome in enumerate(choice):
            guards[outcome] = Guard(variable, 1 << value)
            guards[-outcome] = variables.negation(guards[outcome])
    rules = []
    for head, bodies in part.bodies.items():
        for body in bodies:
            premises = (literal for literal in body if literal not in guards)
            rules += rule_of(head, premises, (guards[x] for x in body if x in guards))
    named = {literal: literal for literal in (*part.evidence, *kept)}
    for outcome in dict.fromkeys(abs(literal) for literal in named if literal in guards):
        rules.append(Rule(copy := next(variables.new_atoms), (), (guards[outcome],)))
        named[outcome], named[-outcome] = copy, -copy
    return rules, named


def by_head(rules: Iterable[Rule]) -> defaultdict[Atom, list[Rule]]:
    found = defaultdict(list)
    for rule in rules:
        found[rule.head].append(rule)
    return found


def cone(rules: Sequence[Rule], targets: Collection[Atom]) -> list[Rule]:
    """Return the rules that the targets depend on."""
    own = by_head(rules)
    needed = reachable(targets, lambda atom: {abs(x) for r in own[atom] for x in r.premises})
    return [rule for rule in rules if rule.head in needed]


def uses(rules: Iterable[Rule]) -> Counter[int]:
    """Count the rules that read each variable."""
    return Counter(guard.variable for rule in rules for guard in rule.guards)


def with_single_guards(rules: Sequence[Rule], variables: Variables) -> list[Rule]:
    """Chain a rule's guards, the most shared last, so that rules for one head share the chain."""
    used, found = uses(rules), []
    links: dict[tuple[Atom, Guard], Atom] = {}
    for head, premises, guards in rules:
        ordered = sorted(guards, key=lambda guard: used[guard.variable])
        while len(ordered) > 1:
            if (key := (head, ordered.pop())) not in links:
                links[key] = next(variables.new_atoms)
                found.append(Rule(head, (links[key],), key[1:]))
            head = links[key]
        found.append(Rule(head, premises, tuple(ordered)))
    return found
