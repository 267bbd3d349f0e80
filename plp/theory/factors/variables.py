"""Which atoms are the values of one variable, and whether one table can hold their rules."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from math import prod
from typing import NamedTuple

from plp.costs import TableSize
from plp.ir.program import FALSE, TRUE, Atom, Literal
from plp.syntax.terms import Struct, Term
from plp.theory.factors.choice_groups import Case, Effects, Unit
from plp.theory.factors.graph import CONSTANT, Mask, Variable
from plp.theory.factors.tabulate import Pattern, Shapes

Condition = dict[Variable, Mask]
Parents = tuple[Variable, ...]


class Guarded(NamedTuple):
    """A unit without the cases that never apply, and the others' guards in terms of variables."""

    atoms: Sequence[Atom]
    cases: Sequence[Case]
    conditions: Sequence[Condition]
    parents: Parents


class Family(NamedTuple):
    parents: Parents
    units: list[Guarded]

    def patterns(self) -> tuple[Pattern, ...]:
        """Return the cases, with the atoms numbered one unit after the other."""
        anything, shift = [-1] * len(self.parents), 0
        found = []
        for unit in self.units:
            for case, condition in zip(unit.cases, unit.conditions, strict=True):
                effects = _shifted(case.effects, shift) if shift else case.effects
                found.append((tuple(map(condition.get, self.parents, anything)), effects))
            shift += len(unit.atoms)
        return tuple(found)

    @property
    def is_deterministic(self) -> bool:
        return not any(case.outcomes for unit in self.units for case in unit.cases)


def _shifted(effects: Effects, shift: int) -> Effects:
    return effects << shift if isinstance(effects, int) else tuple(e << shift for e in effects)


class Variables:
    """The variables that have been found so far, and what the next ones are."""

    def __init__(self, names: Sequence[Term | None], size: TableSize, shapes: Shapes) -> None:
        self.sizes: list[int] = []
        self.meaning: dict[Literal, tuple[Variable, Mask]] = {}
        self.meaning[TRUE], self.meaning[FALSE] = (CONSTANT, -1), (CONSTANT, 0)
        self._names, self._size, self._footprint = names, size, shapes.footprint

    def add(self, size: int) -> Variable:
        self.sizes.append(size)
        return len(self.sizes) - 1

    def record(self, atom: Atom, variable: Variable, mask: Mask) -> None:
        """Note the values for which an atom holds."""
        everything = -1 if variable == CONSTANT else (1 << self.sizes[variable]) - 1
        self.meaning[atom], self.meaning[-atom] = (variable, mask), (variable, everything ^ mask)

    def guarded(self, unit: Unit) -> Guarded:
        cases, conditions, meaning = [], [], self.meaning
        for case in unit.cases:
            condition: Condition = {}
            for literal in case.guard:
                variable, mask = meaning[literal]
                if variable in condition:
                    mask &= condition[variable]
                if not mask:
                    break
                if variable != CONSTANT:
                    condition[variable] = mask
            else:
                cases.append(case)
                conditions.append(condition)
        return Guarded(unit.atoms, cases, conditions, tuple(sorted(set(chain(*conditions)))))

    def lengths(self, parents: Parents) -> tuple[int, ...]:
        return tuple(map(self.sizes.__getitem__, parents))

    def combinations(self, parents: Parents) -> int:
        return prod(self.lengths(parents[:64]))

    def fits(self, family: Family) -> bool:
        """Tell whether one table is no worse than the pieces that it could be cut into."""
        (parents, units), size = family, self._size
        combinations = self.combinations(parents)
        if combinations <= size.small:
            return True
        cases = sum(len(unit.cases) for unit in units)
        if combinations <= size.per_case * cases:
            return True
        if len(parents) > size.few_parents:
            return combinations <= size.large and cases > 1 and len(units[0].atoms) > 1
        if any(len(condition) < len(parents) for condition in units[0].conditions):
            return combinations <= size.large
        return combinations <= max(size.large, cases**2) or len(parents) == 1

    def families(self, units: Sequence[Guarded]) -> Iterator[Family]:
        """Units of which at most one applies at a time are the values of one variable."""
        by_parents: defaultdict[Parents, list[Family]] = defaultdict(list)
        for family in self.named_alike(units):
            by_parents[family.parents].append(family)
        for parents, siblings in by_parents.items():
            everyone = (unit for family in siblings for unit in family.units)
            if len(siblings) > 1 and parents and self.fits(Family(parents, list(everyone))):
                yield from self._merged(parents, siblings)
            else:
                yield from siblings

    def named_alike(self, units: Sequence[Guarded]) -> Iterator[Family]:
        """`state(3,a)` and `state(3,b)` are tried together first, even if their parents differ."""
        alike: defaultdict[Hashable, list[Guarded]] = defaultdict(list)
        for unit in units:
            atom = unit.atoms[0] if unit.atoms else 0
            name = self._names[atom] if atom < len(self._names) else None
            alike[(name.name, name.args[:-1]) if isinstance(name, Struct) else atom].append(unit)
        for group in alike.values():
            if len(group) > 1:
                family = Family(tuple(sorted(set(chain(*[u.parents for u in group])))), group)
                if self.fits(family) and self._are_exclusive(family):
                    yield family
                    continue
            yield from (Family(unit.parents, [unit]) for unit in group)

    def _are_exclusive(self, family: Family) -> bool:
        taken: set[int] = set()
        for unit in family.units:
            applies = self._applies(Family(family.parents, [unit]))
            if not taken.isdisjoint(applies):
                return False
            taken |= applies
        return True

    def _merged(self, parents: Parents, siblings: Iterable[Family]) -> list[Family]:
        merged: list[tuple[Family, set[int]]] = []
        grown: dict[int, Family] = {}
        for sibling in siblings:
            applies = self._applies(sibling)
            for family, taken in merged[-self._size.families_tried :]:
                if taken.isdisjoint(applies):
                    family.units.extend(sibling.units)
                    taken |= applies
                    grown[id(family)] = family
                    break
            else:
                merged.append((sibling, set(applies)))
        families = [family for family, _ in merged]
        guessed = any(family.is_deterministic for family in grown.values())
        if guessed and max(self.lengths(parents)) > 2:
            # The guesses may have torn the states of one variable apart. Together they are safe.
            fixed = [unit for f in families if f.is_deterministic for unit in f.units]
            return [*(f for f in families if not f.is_deterministic), Family(parents, fixed)]
        return families

    def _applies(self, family: Family) -> frozenset[int]:
        return self._footprint(self.lengths(family.parents), family.patterns())
