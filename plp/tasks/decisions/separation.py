"""Keeps the decisions behind different utilities out of each other's tables.

Summing out a chance event ties together all the decisions around it. But expectations add up
whatever their dependence, so utilities may each have a copy of the chance that they share.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from plp.ir.builder import ProgramBuilder
from plp.ir.program import TRUE, Atom, Choice, GroundProgram, Literal
from plp.theory.theory import Theory, literals_of


@dataclass(slots=True)
class _Group:
    """Atoms of chance, with all the evidence that bears on them."""

    atoms: set[Atom]
    inputs: set[Atom]
    """The decisions and determined atoms that they read."""
    paying: list[Literal]


def separated(
    program: Theory,
    settled: Collection[Atom],
    paying: Collection[Literal],
) -> tuple[GroundProgram, dict[Literal, Literal]]:
    """Return a program with the copies, and the literal that stands for each of `paying` there.

    The atoms that the decisions have `settled` are not copied.
    """
    fixed = {TRUE, *settled}
    groups = _Grouping(program, fixed).groups([x for x in paying if abs(x) not in fixed])
    ground = program.ground
    names, rules = list(ground.names), list(ground.rules)
    choices, evidence = list(ground.choices), list(ground.evidence)
    choice_from, original = {choice.first: choice for choice in choices}, ProgramBuilder(ground)
    moved = {literal: literal for literal in paying}
    taken: set[Atom] = set()
    for group in groups:
        if taken.isdisjoint(group.atoms):
            taken |= group.atoms
            continue
        atoms = sorted(group.atoms)
        copy = {atom: new for new, atom in enumerate(atoms, len(names))}
        copy |= {-atom: -new for atom, new in copy.items()}
        names += [names[atom] for atom in atoms]
        choices += [choice_from[x]._replace(first=copy[x]) for x in atoms if x in choice_from]
        for atom in atoms:
            rules += [(copy[atom], tuple(map(copy.get, x, x)), y) for x, y in original.rules(atom)]
        evidence += [
            o._replace(literal=copy[o.literal]) for o in ground.evidence if o.literal in copy
        ]
        moved |= {literal: copy[literal] for literal in group.paying}
    return replace(ground, names=names, rules=rules, choices=choices, evidence=evidence), moved


def reach_of(program: Theory, decisions: Sequence[Choice]) -> tuple[list[Atom], set[Atom]]:
    """Return the derived atoms that follow from the decisions alone, and all that depend on one."""
    dependent = {outcome for choice in decisions for outcome in choice.outcomes}
    given, determined = {TRUE, *dependent}, list[Atom]()
    for atoms in program.components():
        read = {abs(x) for atom in atoms for x in literals_of(program.bodies[atom])}
        if not dependent.isdisjoint(read):
            dependent.update(atoms)
        if given.issuperset(read.difference(atoms)) and atoms[0] not in program.ground.choice_of:
            given.update(atoms)
            determined += atoms
    return determined, dependent


class _Grouping:
    def __init__(self, program: Theory, fixed: set[Atom]) -> None:
        self._bodies, self._fixed = program.bodies, fixed
        self._siblings = {x: c.outcomes for c in program.ground.choices for x in c.outcomes}
        self._observed_by: dict[Atom, list[Atom]] = {}
        """An atom that the evidence depends on is read by these on the way to that evidence."""
        observed = [abs(observation.literal) for observation in program.ground.evidence]
        for atom in self._closure(observed).atoms:
            for read in self._reads(atom):
                self._observed_by.setdefault(read, []).append(atom)

    def groups(self, paying: Iterable[Literal]) -> list[_Group]:
        """Group the literals. One joins a group that it overlaps, if that adds no decisions."""
        position = {atom: index for index, atom in enumerate(self._bodies)}
        groups: list[_Group] = []
        owner: dict[Atom, int] = {}
        for literal in sorted(set(paying), key=lambda x: (-position.get(abs(x), -1), x)):
            if abs(literal) not in owner:
                own = self._closure([abs(literal)])
                near = sorted({owner[atom] for atom in own.atoms if atom in owner})
                index = next((i for i in near if own.inputs <= groups[i].inputs), len(groups))
                if index == len(groups):
                    groups.append(own)
                groups[index].atoms |= own.atoms
                owner |= dict.fromkeys(own.atoms, index)
            groups[owner[abs(literal)]].paying.append(literal)
        return groups

    def _reads(self, atom: Atom) -> Iterable[Atom]:
        return self._siblings.get(atom) or map(abs, literals_of(self._bodies.get(atom, ())))

    def _closure(self, atoms: Iterable[Atom]) -> _Group:
        group, queue = _Group(set(), set(), []), list(atoms)
        for atom in queue:
            if atom in self._fixed:
                group.inputs.add(atom)
            elif atom not in group.atoms:
                group.atoms.add(atom)
                queue += (*self._reads(atom), *self._observed_by.get(atom, ()))
        return group
