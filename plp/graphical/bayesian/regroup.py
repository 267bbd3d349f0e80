"""Regroups the atoms and cases of units into those of a network's nodes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from plp.graphical.bayesian.naming import Names
from plp.ir.program import Atom
from plp.theory.factors.choice_groups import Case, Unit, untie
from plp.theory.factors.graph import members
from plp.theory.factors.variables import Guarded


def merged(units: Sequence[Guarded]) -> Unit:
    atoms: list[Atom] = []
    cases = []
    for unit in units:
        for guard, outcomes, effects in unit.cases:
            if isinstance(effects, int):
                cases.append(Case(guard, outcomes, effects << len(atoms)))
            else:
                cases.append(Case(guard, outcomes, tuple(e << len(atoms) for e in effects)))
        atoms += unit.atoms
    return Unit(atoms, cases)


def declaration(unit: Unit, chance: Mapping[Atom, float]) -> Case | None:
    """Find a disjunction with no body whose labels are all zero, which only lists states."""
    for case in unit.cases:
        heads = case.outcomes[:-1]
        if len(heads) > 1 and not case.guard and not any(map(chance.__getitem__, heads)):
            return case
    return None


def in_state_order(unit: Unit, declared: Case | None, names: Names) -> Sequence[Atom]:
    """Order the atoms as declared, or else by number, or else as the longest disjunction does."""
    cases = [declared] if declared else sorted(unit.cases, key=lambda case: -len(case.outcomes))
    effects = (e for case in cases if not isinstance(case.effects, int) for e in case.effects)
    listed = (unit.atoms[position] for heads in effects for position in members(heads))
    atoms = list(dict.fromkeys(chain(listed, sorted(unit.atoms, key=names.text.__getitem__))))
    return atoms if declared else names.sorted_if_numbered(atoms)


def with_choices_as_roots(unit: Unit) -> Iterator[Unit]:
    """Split the choices off a unit. Only a probabilistic fact stays one node with its choice."""
    if len(unit.atoms) == len(unit.cases) == 1 and not unit.cases[0].guard:
        yield unit
        return
    guards = {outcome: case.guard for case in unit.cases for outcome in case.outcomes}
    unguarded = [case._replace(guard=()) if case.outcomes else case for case in unit.cases]
    for atoms, cases in untie(Unit(unit.atoms, unguarded)):
        yield Unit(
            atoms,
            [
                c._replace(guard=guards.get(c.guard[0], ()) + c.guard) if c.guard else c
                for c in cases
            ],
        )
