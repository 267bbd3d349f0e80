"""Turn a part into the factors that a person would write: few variables, and small tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, count

from plp.ir.program import TRUE, Atom, Body, Literal
from plp.limits import Monitor, TooWideError
from plp.theory.factors.choice_groups import Case, Unit, levels, untie
from plp.theory.factors.graph import CONSTANT, Factor, FactorGraph, Mask, Variable, WideGate
from plp.theory.factors.tabulate import Tabulated, footprint, implication, tabulate
from plp.theory.factors.variables import (
    FEW_PARENTS,
    SMALL_TABLE,
    Condition,
    Family,
    Grouping,
    Guarded,
)
from plp.theory.rewrites.simplify import Contradiction
from plp.theory.theory import Part

_MOST_PREMISES = 10
_FIRST_AUXILIARY_ATOM = 1 << 40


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
        self.grouping = Grouping(self.sizes, part.names, shapes.footprint)
        self.auxiliary = count(_FIRST_AUXILIARY_ATOM)

    def place(self, units: Iterable[Unit]) -> None:
        """Give variables to units whose parents have theirs."""
        for family in self.grouping.families(list(map(self._guarded, units))):
            self.monitor.check()
            if self.grouping.fits(family) and (factor := self._define(family)):
                self.families.append([factor])
            elif len(family.units) == 1:
                self._divide(family.units[0])
            else:
                for unit in family.units:
                    self.place([Unit(unit.atoms, unit.cases)])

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

    def _guarded(self, unit: Unit) -> Guarded:
        cases, conditions = [], []
        for case in unit.cases:
            condition: Condition = {}
            for variable, mask in map(self.meaning.__getitem__, case.guard):
                condition[variable] = condition.get(variable, -1) & mask
            if all(condition.values()):
                condition.pop(CONSTANT, None)
                cases.append(case)
                conditions.append(condition)
        return Guarded(unit.atoms, cases, conditions, tuple(sorted(set(chain(*conditions)))))

    def _tabulate(
        self, family: Family, atoms: Sequence[Atom], boolean: bool
    ) -> tuple[Tabulated, tuple[Atom, ...]] | None:
        observed = true = 0
        for position, atom in enumerate(atoms):
            if atom in self.observed:
                observed |= 1 << position
                true |= self.observed[atom] << position
        lengths, patterns = self.grouping.lengths(family.parents), family.patterns()
        table = self.shapes.tabulate(lengths, patterns, observed, true, boolean)
        if table is None:
            return None
        if not table.picks:
            raise Contradiction
        outcomes = [TRUE, *chain(*[case.outcomes for unit in family.units for case in unit.cases])]
        return table, tuple(map(outcomes.__getitem__, table.picks))

    def _tabulate_boolean(self, piece: Guarded) -> tuple[Tabulated, tuple[Atom, ...]]:
        found = self._tabulate(Family(piece.parents, [piece]), (), boolean=True)
        assert found, "a piece draws one choice at a time"
        return found

    def _define(self, family: Family) -> Factor | None:
        """One variable for the atoms of these units, unless they draw two choices at once."""
        parents, atoms = family.parents, [atom for unit in family.units for atom in unit.atoms]
        found = self._tabulate(family, atoms, boolean=False)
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

    def _divide(self, unit: Guarded) -> None:
        """Place a unit that is too large for one table, or that draws several choices at once."""
        cases = [case._replace(guard=self._shorten(case.guard)) for case in unit.cases]
        if cases != unit.cases:
            self.place([Unit(unit.atoms, cases)])
        elif len(cases) == 1:
            self.families.append([self._define_piece(unit)])
        elif len(unit.atoms) > 1:
            for untied in untie(Unit(unit.atoms, cases)):
                self.place([untied])
        else:
            self._disjoin(unit)

    def _shorten(self, guard: Body) -> Body:
        """A long conjunction becomes one literal: not (one of its literals fails)."""
        whole = self._guarded(Unit((), [Case(guard, (), 1)]))
        if self.grouping.fits(Family(whole.parents, [whole])):
            return guard
        fails = next(self.auxiliary)
        self._disjoin(self._guarded(Unit([fails], [Case((-literal,), (), 1) for literal in guard])))
        return (-fails,)

    def _disjoin(self, unit: Guarded) -> None:
        """An atom with many causes is the disjunction of pieces that each fit a table."""
        (atom,) = unit.atoms
        pieces = list(self._pieces(unit))
        if self.observed.get(atom) is False:
            self.families += ([self._define_piece(piece)] for piece in pieces)
        elif len(pieces) <= FEW_PARENTS or self.grouping.combinations(unit.parents) <= SMALL_TABLE:
            family, so_far = [], list[Case]()
            for piece in pieces:
                partial = atom if piece is pieces[-1] else next(self.auxiliary)
                step = self._guarded(Unit([partial], [*piece.cases, *so_far]))
                family.append(self._define_piece(step))
                so_far = [Case((partial,), (), 1)]
            together = self.grouping.combinations(unit.parents) <= SMALL_TABLE
            self.families += [family] if together else ([factor] for factor in family)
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

    def _pieces(self, unit: Guarded) -> Iterator[Guarded]:
        """Cases with the same parents stay together if they draw one choice at a time."""
        by_parents = defaultdict(list)
        for case, condition in zip(unit.cases, unit.conditions, strict=True):
            by_parents[frozenset(condition)].append(case)
        for cases in by_parents.values():
            piece = self._guarded(Unit(unit.atoms, cases))
            if len(cases) == 1 or self._tabulate(Family(piece.parents, [piece]), (), boolean=True):
                yield piece
            else:
                yield from (self._guarded(Unit(unit.atoms, [case])) for case in cases)

    def _define_piece(self, piece: Guarded) -> Factor:
        factor = self._define(Family(piece.parents, [piece]))
        assert factor, "a piece draws one choice at a time"
        return factor
