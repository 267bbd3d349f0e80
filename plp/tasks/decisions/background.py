"""Sums out, once for all utilities, the chance that no decision has a bearing on.

Each utility would otherwise take along its own copy of all that the evidence links it to. What the
decisions affect often reads only a few atoms of this background, and needs just their joint table.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product

from plp.inference.arguments import Compiler
from plp.ir.builder import Extension
from plp.ir.program import TRUE, Atom, Body, Choice, GroundProgram, Literal
from plp.limits import Monitor, TooWideError
from plp.syntax.program import Clause
from plp.tasks.cones import components, cone, numbered
from plp.tasks.query import answer
from plp.theory.split import Partition
from plp.theory.stratify import StratifiedProgram, literals_of, stratify

_MOST_ATOMS_IN_A_TABLE = 4


def with_background_summed(
    program: StratifiedProgram,
    decisions: Sequence[Choice],
    determined: Collection[Atom],
    monitor: Monitor,
    compiler: Compiler,
) -> StratifiedProgram:
    """A program in which each atom has the same probability under every strategy."""
    swayed = _swayed(program, decisions)
    affected = swayed.intersection(program.bodies).difference(determined)
    ground = program.ground
    if any(abs(seen.literal) in affected for seen in ground.evidence):
        return program  # then the strategy changes what is believed of the background
    evidence = [seen for seen in ground.evidence if abs(seen.literal) not in swayed]
    background = cone(
        program.bodies, [*(program.bodies.keys() - swayed), *(seen.literal for seen in evidence)]
    )
    background.update(
        *(x.outcomes for x in ground.choices if not background.isdisjoint(x.outcomes))
    )
    readers = _readers(program, affected, background - {TRUE})
    if len(readers) < 2:
        return program
    extension, clause = Extension(ground), decisions[0].clause
    cases = {
        case: extension.define([case], clause)
        for border in dict.fromkeys(border for _, border in readers)
        for case in _cases(border)
    }
    asked = replace(extension.build(), queries=numbered(cases.values()), evidence=evidence)
    try:
        answers = answer(asked, monitor, compiler).answers
    except TooWideError:
        return program
    chances = {case: answers[str(atom)] for case, atom in cases.items()}
    return stratify(_reading_tables(ground, readers, chances, clause), monitor)


def _swayed(program: StratifiedProgram, decisions: Sequence[Choice]) -> set[Atom]:
    """The outcomes of the decisions, and all that depends on one."""
    found = {outcome for choice in decisions for outcome in choice.outcomes}
    for atoms in components(program.bodies, program.cycles):
        if any(abs(x) in found for atom in atoms for x in literals_of(program.bodies[atom])):
            found.update(atoms)
    return found


def _readers(
    program: StratifiedProgram, affected: set[Atom], background: set[Atom]
) -> list[tuple[list[Atom], Body]]:
    """The connected sets of affected atoms that read a few atoms of the background, with those."""
    reads = {atom: set(map(abs, literals_of(program.bodies[atom]))) for atom in sorted(affected)}
    linked, members = Partition(), defaultdict(list)
    for atom, read in reads.items():
        for other in read & affected:
            linked.unite(other, atom)
    for atom in reads:
        members[linked.find(atom)].append(atom)
    return [
        (atoms, tuple(sorted(border)))
        for atoms in members.values()
        if (border := set().union(*(reads[atom] & background for atom in atoms)))
        and len(border) <= _MOST_ATOMS_IN_A_TABLE
    ]


def _cases(atoms: Body) -> list[Body]:
    return list(product(*((atom, -atom) for atom in atoms)))


def _reading_tables(
    ground: GroundProgram,
    readers: Sequence[tuple[list[Atom], Body]],
    chances: Mapping[Body, float],
    clause: Clause,
) -> GroundProgram:
    """Each set of readers gets one choice among the joint values of what it read."""
    extension, tables = Extension(ground), []
    for atoms, border in readers:
        cases = {extension.atom(): case for case in _cases(border) if chances[case]}
        extension.atom()  # "no head"
        probabilities = (*map(chances.__getitem__, cases.values()), 0.0)
        tables.append(Choice(min(cases), probabilities, ("case",) * len(cases), clause))
        renamed: dict[Literal, Literal] = {}
        for old in border:
            holds = ([outcome] for outcome, case in cases.items() if old in case)
            renamed[old] = extension.define(holds, clause)
            renamed[-old] = -renamed[old]
        for atom in atoms:
            bodies = extension.bodies[atom]
            bodies[:] = [tuple(map(renamed.get, body, body)) for body in bodies]
    return replace(extension.build(), choices=[*ground.choices, *tables])
