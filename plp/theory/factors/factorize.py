"""Turn a theory into the factors that a person would write: few variables, and small tables."""

from collections.abc import Sequence
from itertools import chain

from plp.costs import TableSize
from plp.ir.program import TRUE, Atom
from plp.limits import Monitor, TooWideError
from plp.theory.factors.choice_groups import Case, Unit, levels
from plp.theory.factors.graph import CONSTANT, Factor, FactorGraph, Variable, WideGate
from plp.theory.factors.splitting import Splitter
from plp.theory.factors.tabulate import Shapes, Tabulated
from plp.theory.factors.variables import Family, Guarded, Variables
from plp.theory.theory import Contradiction, Theory


def factorize(theory: Theory, size: TableSize, shapes: Shapes, monitor: Monitor) -> FactorGraph:
    """Raise `Contradiction` where the evidence leaves some variable no value."""
    builder = _Builder(theory, size, shapes, monitor)
    for level in levels(theory):
        builder.place(level.units)
        for cycle in level.cycles:
            builder.place_cycle(cycle)
    variables = builder.variables
    return FactorGraph(variables.sizes, builder.factors, builder.gates, variables.meaning)


class _Builder(Splitter):
    def __init__(self, theory: Theory, size: TableSize, shapes: Shapes, monitor: Monitor) -> None:
        super().__init__(Variables(theory.ground.names, size, shapes))
        self.size, self.shapes, self.monitor = size, shapes, monitor
        self.observed = {abs(literal): literal > 0 for literal in theory.evidence}
        self.factors: list[Sequence[Factor]] = []
        self.gates: list[WideGate] = []

    def define(self, family: Family) -> bool:
        self.monitor.check()
        parents, atoms = family.parents, [atom for unit in family.units for atom in unit.atoms]
        if self._denies_apart(family, atoms):
            return False
        if not (found := self._tabulate(family, atoms, boolean=False)):
            return False
        (table, weights), variable = found, CONSTANT
        if len(table.values) > 1:
            variable = self.variables.add(len(table.values))
            parents = (*parents, variable)
        everything = (1 << len(table.values)) - 1
        for position, atom in enumerate(atoms):
            if 0 < (mask := table.masks.get(position, 0)) < everything:
                self.variables.record(atom, variable, mask)
            else:
                self.variables.record(atom, CONSTANT, -1 if mask else 0)
        self.factors.append([Factor(parents, table.layout, weights)])
        return True

    def _denies_apart(self, family: Family, atoms: Sequence[Atom]) -> bool:
        """Tell whether one atom is observed false, and no two of its rules share a parent.

        Each rule is then a constraint of its own, and one table would tie their parents in vain.
        """
        if len(atoms) != 1 or self.observed.get(atoms[0]) is not False:
            return False
        sizes = [len(condition) for unit in family.units for condition in unit.conditions]
        return len(sizes) > 1 and all(sizes) and sum(sizes) == len(family.parents)

    def can_define(self, piece: Guarded) -> bool:
        return bool(self._tabulate(Family(piece.parents, [piece]), (), boolean=True))

    def disjoin(self, unit: Guarded) -> None:
        """Chain a few pieces at once, and leave many as a wide gate for the plan to chain."""
        (atom,), pieces = unit.atoms, list(self.pieces(unit))
        is_small = self.variables.combinations(unit.parents) <= self.size.small
        if self.observed.get(atom) is False:
            for piece in pieces:
                self.define(Family(piece.parents, [piece]))
        elif is_small or len(pieces) <= self.size.few_parents:
            first = len(self.factors)
            self.chain(atom, pieces)
            if is_small:
                self.factors[first:] = [list(chain(*self.factors[first:]))]
        else:
            inputs = []
            for piece in pieces:
                table, weights = self._tabulate_boolean(piece)
                inputs.append(self.variables.add(2))
                self.factors.append([Factor((*piece.parents, inputs[-1]), table.layout, weights)])
            copy = self.partial(atom) if atom in self.observed else atom
            self.gates.append(WideGate(self._boolean(copy), inputs))
            if copy != atom:
                self.place([Unit([atom], [Case((copy,), (), 1)])])

    def place_cycle(self, units: Sequence[Unit]) -> None:
        """Make a factor for each rule, which says that its head follows and records the support."""
        atoms = {unit.atoms[0]: self._boolean(unit.atoms[0]) for unit in units}
        observed = {variable for atom, variable in atoms.items() if atom in self.observed}
        for (head,), cases in units:
            self.monitor.check()
            for case in cases:
                inner = tuple(dict.fromkeys(filter(atoms.__contains__, case.guard)))
                if len(inner) > self.size.most_premises:
                    raise TooWideError(f"a rule has {len(inner)} premises on its own cycle")
                outer = self.shorten(tuple(x for x in case.guard if x not in atoms), head)
                rule = self.variables.guarded(Unit([head], [case._replace(guard=inner + outer)]))
                body, weights = self._tabulate_boolean(rule)
                scope = (*rule.parents, atoms[head])
                layout, rows = self.shapes.implication(
                    body.layout,
                    tuple(scope.index(atoms[atom]) for atom in inner if rule.cases),
                    tuple(i for i, variable in enumerate(scope) if variable in observed),
                )
                self.factors.append([Factor(scope, layout, tuple(map(weights.__getitem__, rows)))])

    def _tabulate(
        self, family: Family, atoms: Sequence[Atom], boolean: bool
    ) -> tuple[Tabulated, tuple[Atom, ...]] | None:
        observed = true = 0
        for position, atom in enumerate(atoms):
            if atom in self.observed:
                observed |= 1 << position
                true |= self.observed[atom] << position
        lengths, patterns = self.variables.lengths(family.parents), family.patterns()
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

    def _boolean(self, atom: Atom) -> Variable:
        self.variables.record(atom, variable := self.variables.add(2), 0b10)
        return variable
