"""Turn a part into the factors that a person would write: few variables, and small tables."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, count
from math import prod
from typing import NamedTuple

from plp.graphical.factors import CONSTANT, Factor, FactorGraph, Mask, Variable, WideGate
from plp.graphical.tabulate import Pattern, Tabulated, footprint, implication, tabulate
from plp.graphical.units import Case, Effects, Unit, levels, untie
from plp.ground.program import TRUE, Atom, Body, Literal
from plp.limits import Monitor, TooWideError
from plp.logic.part import Part
from plp.logic.simplify import Contradiction

_SMALL_TABLE = 32
_COMBINATIONS_PER_CASE = 8
_LARGE_TABLE = 4096
_FEW_PARENTS = 4
_FAMILIES_TRIED = 4
_MOST_PREMISES = 10
_FIRST_AUXILIARY_ATOM = 1 << 40

Condition = dict[Variable, Mask]
Parents = tuple[Variable, ...]


class _Guarded(NamedTuple):
    """A unit without the cases that never apply, and the others' guards in terms of variables."""

    atoms: Sequence[Atom]
    cases: Sequence[Case]
    conditions: Sequence[Condition]
    parents: Parents


class Shapes:
    """Remembers tables by their shape, for all the parts of one program."""

    def __init__(self) -> None:
        self.tabulate = cache(tabulate)
        self.footprint = cache(footprint)
        self.implication = cache(implication)


def factorize(part: Part, monitor: Monitor, shapes: Shapes | None = None) -> FactorGraph:
    """Raises `Contradiction` where the evidence leaves some variable no value."""
    builder = _Builder(part, shapes or Shapes(), monitor)
    for level in levels(part):
        builder.place(level.units)
        for cycle in level.cycles:
            builder.place_cycle(cycle)
    return FactorGraph(builder.sizes, builder.families, builder.gates, builder.meaning)


class _Builder:
    def __init__(self, part: Part, shapes: Shapes, monitor: Monitor) -> None:
        self.shapes, self.monitor = shapes, monitor
        self.observed = {abs(literal): literal > 0 for literal in part.evidence}
        self.sizes: list[int] = []
        self.families: list[Sequence[Factor]] = []
        self.gates: list[WideGate] = []
        self.meaning: dict[Literal, tuple[Variable, Mask]] = {}
        self.auxiliary = count(_FIRST_AUXILIARY_ATOM)

    def place(self, units: Iterable[Unit]) -> None:
        """Give variables to units whose parents have theirs."""
        by_parents: defaultdict[Parents, list[_Guarded]] = defaultdict(list)
        for unit in map(self._guarded, units):
            by_parents[unit.parents].append(unit)
        if len(by_parents) > 1:
            self._adopt_narrower(by_parents)
        for parents, siblings in by_parents.items():
            self.monitor.check()
            if not self._fits(parents, siblings):
                for unit in siblings:
                    self._divide(unit)
                continue
            for family in self._exclusive_families(parents, siblings):
                if factor := self._define(parents, family):
                    self.families.append([factor])
                else:
                    for unit in family:
                        self._divide(unit)

    def place_cycle(self, units: Sequence[Unit]) -> None:
        """A factor for each rule, which says that its head follows and records the support."""
        atoms = {unit.atoms[0]: self._boolean(unit.atoms[0]) for unit in units}
        observed = {variable for atom, variable in atoms.items() if atom in self.observed}
        for (head,), cases in units:
            self.monitor.check()
            for case in cases:
                inner = tuple(dict.fromkeys(filter(atoms.__contains__, case.guard)))
                if len(inner) > _MOST_PREMISES:
                    raise TooWideError(f"a rule has {len(inner)} premises on its own cycle")
                outer = self._shorten(tuple(x for x in case.guard if x not in atoms))
                rule = self._guarded(Unit([head], [case._replace(guard=inner + outer)]))
                body, weights = self._tabulate_boolean(rule)
                scope = (*rule.parents, atoms[head])
                layout, rows = self.shapes.implication(
                    body.layout,
                    tuple(scope.index(atoms[atom]) for atom in inner if rule.cases),
                    tuple(i for i, variable in enumerate(scope) if variable in observed),
                )
                self.families.append([Factor(scope, layout, tuple(map(weights.__getitem__, rows)))])

    def _guarded(self, unit: Unit) -> _Guarded:
        cases, conditions = [], []
        for case in unit.cases:
            condition: Condition = {}
            for variable, mask in map(self.meaning.__getitem__, case.guard):
                condition[variable] = condition.get(variable, -1) & mask
            if all(condition.values()):
                condition.pop(CONSTANT, None)
                cases.append(case)
                conditions.append(condition)
        return _Guarded(unit.atoms, cases, conditions, tuple(sorted(set(chain(*conditions)))))

    def _lengths(self, parents: Iterable[Variable]) -> tuple[int, ...]:
        return tuple(map(self.sizes.__getitem__, parents))

    def _combinations(self, parents: Collection[Variable]) -> int:
        return prod(self._lengths(parents)) if len(parents) < 64 else 1 << 64

    def _fits(self, parents: Collection[Variable], units: Sequence[_Guarded]) -> bool:
        """Whether one table over these parents is no worse than the pieces it could be cut into."""
        combinations = self._combinations(parents)
        if combinations <= _SMALL_TABLE:
            return True
        cases = sum(len(unit.cases) for unit in units)
        if combinations <= _COMBINATIONS_PER_CASE * cases:
            return True
        if len(parents) > _FEW_PARENTS:
            return combinations <= _LARGE_TABLE and cases > 1 and len(units[0].atoms) > 1
        if any(len(condition) < len(parents) for condition in units[0].conditions):
            return combinations <= _LARGE_TABLE
        return combinations <= max(_LARGE_TABLE, cases**2) or len(parents) == 1

    def _adopt_narrower(self, by_parents: dict[Parents, list[_Guarded]]) -> None:
        """One state of a many-valued variable may ignore a parent that the other states read."""
        widest: dict[Variable, Parents] = {}
        for parents in sorted(by_parents, key=len, reverse=True):
            many_valued = [variable for variable in parents if self.sizes[variable] > 2]
            host = widest.get(many_valued[0], ()) if many_valued else ()
            if set(parents) < set(host) and self._fits(host, by_parents[host]):
                taken = self._footprint(host, by_parents[host][0])
                for unit in by_parents.pop(parents):
                    exclusive = taken.isdisjoint(self._footprint(host, unit))
                    by_parents[host if exclusive else parents].append(unit)
            else:
                for variable in many_valued:
                    widest.setdefault(variable, parents)

    def _exclusive_families(
        self, parents: Parents, siblings: Sequence[_Guarded]
    ) -> list[list[_Guarded]]:
        """Units of which at most one applies at a time are the values of one variable."""
        alone = [unit for unit in siblings if unit.atoms and unit.atoms[0] in self.observed]
        if len(siblings) - len(alone) < 2 or not parents:
            return [[unit] for unit in siblings]
        families: list[tuple[list[_Guarded], set[int]]] = []
        for unit in siblings:
            applies = self._footprint(parents, unit)
            for family, taken in families[-_FAMILIES_TRIED:]:
                if taken.isdisjoint(applies):
                    family.append(unit)
                    taken |= applies
                    break
            else:
                families.append(([unit], set(applies)))
        return [family for family, _ in families]

    def _footprint(self, parents: Parents, unit: _Guarded) -> frozenset[int]:
        return self.shapes.footprint(self._lengths(parents), tuple(_patterns(parents, [unit])))

    def _tabulate(
        self, parents: Parents, units: Sequence[_Guarded], atoms: Sequence[Atom], boolean: bool
    ) -> tuple[Tabulated, tuple[Atom, ...]] | None:
        observed = true = 0
        for position, atom in enumerate(atoms):
            if atom in self.observed:
                observed |= 1 << position
                true |= self.observed[atom] << position
        patterns = tuple(_patterns(parents, units))
        table = self.shapes.tabulate(self._lengths(parents), patterns, observed, true, boolean)
        if table is None:
            return None
        if not table.picks:
            raise Contradiction
        outcomes = [TRUE, *chain(*[case.outcomes for unit in units for case in unit.cases])]
        return table, tuple(map(outcomes.__getitem__, table.picks))

    def _tabulate_boolean(self, piece: _Guarded) -> tuple[Tabulated, tuple[Atom, ...]]:
        found = self._tabulate(piece.parents, [piece], (), boolean=True)
        assert found, "a piece draws one choice at a time"
        return found

    def _define(self, parents: Parents, units: Sequence[_Guarded]) -> Factor | None:
        """One variable for the atoms of these units, unless they draw two choices at once."""
        atoms = [atom for unit in units for atom in unit.atoms]
        found = self._tabulate(parents, units, atoms, boolean=False)
        if not found:
            return None
        table, weights = found
        variable, everything = len(self.sizes), (1 << len(table.values)) - 1
        if len(table.values) > 1:
            self.sizes.append(len(table.values))
            parents = (*parents, variable)
        for position, atom in enumerate(atoms):
            mask = table.masks.get(position, 0)
            if 0 < mask < everything:
                self.meaning[atom] = variable, mask
                self.meaning[-atom] = variable, everything ^ mask
            else:
                self.meaning[atom] = CONSTANT, -1 if mask else 0
                self.meaning[-atom] = CONSTANT, 0 if mask else -1
        return Factor(parents, table.layout, weights)

    def _boolean(self, atom: Atom) -> Variable:
        variable = len(self.sizes)
        self.sizes.append(2)
        self.meaning[atom], self.meaning[-atom] = (variable, 0b10), (variable, 0b01)
        return variable

    def _divide(self, unit: _Guarded) -> None:
        """Place a unit that is too large for one table, or that draws several choices at once."""
        cases = [case._replace(guard=self._shorten(case.guard)) for case in unit.cases]
        if cases != unit.cases:
            self.place([Unit(unit.atoms, cases)])
        elif len(cases) == 1:
            self.families.append([self._define_piece(unit)])
        elif len(unit.atoms) > 1:
            untied = list(untie(Unit(unit.atoms, cases)))
            self.place(untied[: -len(unit.atoms)])
            self.place(untied[-len(unit.atoms) :])
        else:
            self._disjoin(unit)

    def _shorten(self, guard: Body) -> Body:
        """A long conjunction becomes one literal: not (one of its literals fails)."""
        whole = self._guarded(Unit((), [Case(guard, (), 1)]))
        if self._fits(whole.parents, [whole]):
            return guard
        fails = next(self.auxiliary)
        self._disjoin(self._guarded(Unit([fails], [Case((-literal,), (), 1) for literal in guard])))
        return (-fails,)

    def _disjoin(self, unit: _Guarded) -> None:
        """An atom with many causes is the disjunction of pieces that each fit a table."""
        (atom,) = unit.atoms
        pieces = list(self._pieces(unit))
        if self.observed.get(atom) is False:
            self.families += ([self._define_piece(piece)] for piece in pieces)
        elif len(pieces) == 1 or self._combinations(unit.parents) <= _SMALL_TABLE:
            family, so_far = [], list[Case]()
            for piece in pieces:
                partial = atom if piece is pieces[-1] else next(self.auxiliary)
                step = self._guarded(Unit([partial], [*piece.cases, *so_far]))
                family.append(self._define_piece(step))
                so_far = [Case((partial,), (), 1)]
            self.families.append(family)
        else:
            inputs = []
            for piece in pieces:
                table, weights = self._tabulate_boolean(piece)
                inputs.append(self._boolean(next(self.auxiliary)))
                self.families.append([Factor((*piece.parents, inputs[-1]), table.layout, weights)])
            copy = next(self.auxiliary) if atom in self.observed else atom
            self.gates.append(WideGate(self._boolean(copy), inputs))
            if copy != atom:
                self.place([Unit([atom], [Case((copy,), (), 1)])])

    def _pieces(self, unit: _Guarded) -> Iterator[_Guarded]:
        """Cases with the same parents stay together if they draw one choice at a time."""
        by_parents = defaultdict(list)
        for case, condition in zip(unit.cases, unit.conditions, strict=True):
            by_parents[frozenset(condition)].append(case)
        for cases in by_parents.values():
            piece = self._guarded(Unit(unit.atoms, cases))
            if len(cases) == 1 or self._tabulate(piece.parents, [piece], (), boolean=True):
                yield piece
            else:
                yield from (self._guarded(Unit(unit.atoms, [case])) for case in cases)

    def _define_piece(self, piece: _Guarded) -> Factor:
        factor = self._define(piece.parents, [piece])
        assert factor, "a piece draws one choice at a time"
        return factor


def _patterns(parents: Parents, units: Sequence[_Guarded]) -> Iterator[Pattern]:
    """The units' cases, with their atoms numbered one unit after the other."""
    anything = [-1] * len(parents)
    shift = 0
    for unit in units:
        for case, condition in zip(unit.cases, unit.conditions, strict=True):
            effects = _shifted(case.effects, shift) if shift else case.effects
            yield tuple(map(condition.get, parents, anything)), effects
        shift += len(unit.atoms)


def _shifted(effects: Effects, shift: int) -> Effects:
    return effects << shift if isinstance(effects, int) else tuple(e << shift for e in effects)
