"""Give each atom a table, and cut the gates that are too wide for one into partial results."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from plp.ir.program import Atom, Body
from plp.theory.factors.choice_groups import Case, Unit, untie
from plp.theory.factors.variables import Family, Guarded, Variables

_FIRST_AUXILIARY_ATOM = 1 << 40


class Splitter(ABC):
    """A subclass says what a table is: a factor for the compiler, or a node of a network."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.partials: dict[Atom, tuple[Atom, bool]] = {}
        """For each partial result, the atom that it serves, and whether it negates a guard."""
        self._auxiliary = count(_FIRST_AUXILIARY_ATOM)

    @abstractmethod
    def define(self, family: Family) -> bool:
        """Make one variable of the family's atoms, or return False if no table can hold them."""

    @abstractmethod
    def can_define(self, piece: Guarded) -> bool:
        """Tell whether one table can hold these causes of one atom."""

    def families(self, units: Sequence[Guarded]) -> Iterable[Family]:
        return self.variables.families(units)

    def place(self, units: Iterable[Unit]) -> None:
        """Give variables to units whose parents have theirs."""
        for family in self.families(list(map(self.variables.guarded, units))):
            if self.variables.fits(family) and self.define(family):
                continue
            if len(family.units) == 1:
                self._divide(family.units[0])
            else:
                for unit in family.units:
                    self.place([Unit(unit.atoms, unit.cases)])

    def partial(self, atom: Atom, negates: bool = False) -> Atom:
        """Return a new atom for a partial result on the way to this one."""
        owner, negated = self.partials.get(atom, (atom, False))
        self.partials[new := next(self._auxiliary)] = owner, negates or negated
        return new

    def shorten(self, guard: Body, atom: Atom) -> Body:
        """Turn a long conjunction into one literal: not (one of its literals fails)."""
        whole = self.variables.guarded(Unit((), [Case(guard, (), 1)]))
        if self.variables.fits(Family(whole.parents, [whole])):
            return guard
        fails = self.partial(atom, negates=True)
        self.disjoin(self.variables.guarded(Unit([fails], [Case((-x,), (), 1) for x in guard])))
        return (-fails,)

    def disjoin(self, unit: Guarded) -> None:
        """Define an atom that has many causes."""
        self.chain(unit.atoms[0], list(self.pieces(unit)))

    def pieces(self, unit: Guarded) -> Iterator[Guarded]:
        """Cases with the same parents stay together if one table can hold them."""
        by_parents = defaultdict(list)
        for case, condition in zip(unit.cases, unit.conditions, strict=True):
            by_parents[frozenset(condition)].append(case)
        for cases in by_parents.values():
            piece = self.variables.guarded(Unit(unit.atoms, cases))
            if len(cases) == 1 or self.can_define(piece):
                yield piece
            else:
                yield from (self.variables.guarded(Unit(unit.atoms, [case])) for case in cases)

    def chain(self, atom: Atom, pieces: Sequence[Guarded]) -> None:
        """Define the atom as the last of a row of partial disjunctions, one for each piece."""
        so_far: list[Case] = []
        for piece in pieces:
            partial = atom if piece is pieces[-1] else self.partial(atom)
            step = self.variables.guarded(Unit([partial], [*piece.cases, *so_far]))
            self.define(Family(step.parents, [step]))
            so_far = [Case((partial,), (), 1)]

    def _divide(self, unit: Guarded) -> None:
        """Place a unit that is too large for one table, or that no table can hold."""
        cases = [c._replace(guard=self.shorten(c.guard, unit.atoms[0])) for c in unit.cases]
        if cases != unit.cases:
            self.place([Unit(unit.atoms, cases)])
        elif len(cases) == 1 and self.define(Family(unit.parents, [unit])):
            return
        elif len(unit.atoms) > 1:
            for untied in untie(Unit(unit.atoms, cases)):
                self.place([untied])
        else:
            self.disjoin(unit)
