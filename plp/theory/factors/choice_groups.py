"""Group the rules of a theory by the atoms that one choice decides together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from operator import itemgetter
from typing import NamedTuple

from plp.graphs import Partition, strongly_connected
from plp.ir.program import Atom, Body, Literal
from plp.theory.factors.graph import Mask, members
from plp.theory.theory import Theory, literals_of

Effects = Mask | tuple[Mask, ...]
"""The atoms of a unit that a plain rule makes true, or that each outcome of a choice does."""


class Case(NamedTuple):
    """Where `guard` holds, one of `outcomes` is drawn (a plain rule has none) and takes effect."""

    guard: Body
    outcomes: Sequence[Atom]
    effects: Effects


class Unit(NamedTuple):
    """Atoms that are tied by choices which nothing else reads, with all their rules."""

    atoms: Sequence[Atom]
    cases: Sequence[Case]


class Level(NamedTuple):
    """Units and cycles that depend only on earlier levels. A cycle has a unit for each atom."""

    units: list[Unit]
    cycles: list[list[Unit]]


def levels(part: Theory) -> list[Level]:
    units = _units(part)
    while True:
        found, closing = _sort(units, part.cycles)
        if not closing:
            return found
        units = [
            new for i, old in enumerate(units) for new in (untie(old) if i in closing else [old])
        ]


def untie(unit: Unit) -> Iterator[Unit]:
    """Yield a unit for each choice, whose atoms are its outcomes, and then one for each atom."""
    rules: list[list[Case]] = [[] for _ in unit.atoms]
    for guard, outcomes, effects in unit.cases:
        causes = [(guard, effects)] if isinstance(effects, int) else []
        if not isinstance(effects, int):
            read = {o: heads for o, heads in zip(outcomes, effects, strict=True) if heads}
            yield _drawing(guard, outcomes, list(read))
            causes = [((outcome,), heads) for outcome, heads in read.items()]
        for body, heads in causes:
            for head in members(heads):
                rules[head].append(Case(body, (), 1))
    yield from (Unit([atom], cases) for atom, cases in zip(unit.atoms, rules, strict=True))


def _drawing(guard: Body, outcomes: Sequence[Atom], read: Sequence[Atom]) -> Unit:
    bit = {outcome: 1 << index for index, outcome in enumerate(read)}
    return Unit(read, [Case(guard, outcomes, tuple([bit.get(outcome, 0) for outcome in outcomes]))])


def _units(part: Theory) -> list[Unit]:
    choice_of = part.first_outcome
    part = _draws_last(part)
    guards, readers, read = private_choices(part)
    tied = Partition[int]()
    for heads in {tuple(heads) for heads in readers.values() if len(heads) > 1}:
        for head in heads:
            tied.unite(heads[0], head)
    groups = defaultdict(list)
    for atom in sorted(part.bodies):
        groups[tied.find(atom)].append(atom)

    units = [
        _drawing((), choice, [outcome for outcome in choice if outcome in read])
        for choice in part.choices
        if choice[0] not in guards
    ]
    none = repeat(0)
    for atoms in groups.values():
        cases = []
        effects: dict[Atom, Mask] = {}
        for position, atom in enumerate(atoms):
            bit = 1 << position
            for body in part.bodies[atom]:
                if body and choice_of.get(body[-1]) in guards:
                    effects[body[-1]] = effects.get(body[-1], 0) | bit
                else:
                    cases.append(Case(body, (), bit))
        for first in dict.fromkeys(map(choice_of.__getitem__, effects)):
            outcomes = part.choice_of[first]
            cases.append(Case(guards[first], outcomes, tuple(map(effects.get, outcomes, none))))
        units.append(Unit(atoms, cases))
    return units


def _draws_last(part: Theory) -> Theory:
    """Move a fact that is read under one guard alone to the end, as if it were the rules' label.

    So `a :- g, f.` and `b :- g, \\+f.` become the two heads of one disjunction.
    """
    choice_of, rules = part.first_outcome, list(chain.from_iterable(part.bodies.values()))
    early = choice_of.keys() & literals_of(map(itemgetter(slice(-1)), rules))
    negated = choice_of.keys() & [-x for x in literals_of(rules) if x < 0]
    if not (odd := {*part.nodes(early | negated)} - {*part.nodes([*part.evidence, *part.kept])}):
        return part
    pairs = (choice for first in odd if len(choice := part.choice_of[first]) == 2)
    positive = {-x: y for choice in pairs for x, y in (choice, choice[::-1])}
    readers: dict[Atom, tuple[Body, Literal, int]] = {}
    readings = {s * x: first for first in odd for x in part.choice_of[first] for s in (1, -1)}
    for body in rules:
        total = sum(body)  # tells most guards apart, without reading a long body for each literal
        for literal in filter(readings.__contains__, body):
            if (first := readings[literal]) in odd:
                other, its, guard = readers.setdefault(first, (body, literal, total - literal))
                is_same = guard == total - literal and (
                    other is body or {*body} - {literal} == {*other} - {its}
                )
                if not is_same or positive.get(literal, literal) < 0:
                    odd.remove(first)

    def moved(body: Body) -> Body:
        if body and body[-1] not in readings and part.uses[body[-1]] == 1 and body[-1] in choice_of:
            return body
        for x in reversed(body):
            if readings.get(x) in odd:
                first, its, _ = readers[readings[x]]
                return (*(y for y in first if y != its), positive.get(x, x))
        return body

    if not odd:
        return part
    return replace(part, bodies={atom: list(map(moved, own)) for atom, own in part.bodies.items()})


def private_choices(part: Theory) -> tuple[dict[Atom, Body], dict[Atom, list[Atom]], set[Atom]]:
    """Find the choices that are read only as the last literal of rules whose other literals agree.

    After rewriting, these are not the guards that the grounder saw. Return those literals and the
    rules' heads by first outcome, and the outcomes that are read of the other choices.
    """
    guards: dict[Atom, Body] = {}
    readers: dict[Atom, list[Atom]] = {}
    public, choice_of = set(), part.first_outcome
    elsewhere = [*part.evidence, *part.kept]
    for head, bodies in part.bodies.items():
        for body in bodies:
            first = choice_of.get(body[-1]) if body else None
            if first is None:
                elsewhere += body
            elif first not in guards:
                guards[first], readers[first] = body[:-1], [head]
            else:
                readers[first].append(head)
                if guards[first] != body[:-1]:
                    public.add(first)
                    elsewhere += body
    read = choice_of.keys() & map(abs, chain(elsewhere, literals_of(guards.values())))
    public.update(map(choice_of.__getitem__, read))
    if cyclic := set(chain.from_iterable(part.cycles)):
        public.update(i for i, heads in readers.items() if heads[1:] and cyclic.intersection(heads))
    if not public.isdisjoint(guards):
        ends = {body[-1] for bodies in part.bodies.values() for body in bodies if body}
        read.update(
            outcome for first in public for outcome in part.choice_of[first] if outcome in ends
        )
    for first in public.intersection(guards):
        del guards[first], readers[first]
    return guards, readers, read


def _sort(units: Sequence[Unit], cycles: Sequence[Sequence[Atom]]) -> tuple[list[Level], set[int]]:
    """Return the levels, or else the units whose ties close a cycle that the atoms do not have."""
    unit_of = {atom: index for index, unit in enumerate(units) for atom in unit.atoms}
    cyclic = {unit_of[atom] for cycle in cycles for atom in cycle}
    parents = [
        {unit_of[abs(literal)] for case in unit.cases for literal in case.guard} for unit in units
    ]
    found: list[Level] = []
    closing: set[int] = set()
    depth = [-1] * len(units)
    for component in strongly_connected(range(len(units)), parents.__getitem__):
        first = component[0]
        if len(component) > 1 or first in parents[first]:
            closing.update(index for index in component if len(units[index].atoms) > 1)
        level = 1 + max([depth[other] for i in component for other in parents[i]], default=-1)
        for index in component:
            depth[index] = level
        if level == len(found):
            found.append(Level([], []))
        if first in cyclic:
            found[level].cycles.append([units[index] for index in sorted(component)])
        else:
            found[level].units.append(units[first])
    return found, closing
