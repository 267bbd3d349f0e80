"""Sums out, once for all utilities, the chance that no decision has a bearing on.

Each utility would otherwise take along its own copy of all that the evidence links it to. What the
decisions affect often reads only a few atoms of this background, and needs just their joint table.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from plp.graphs import Partition
from plp.inference.problem import Problem
from plp.ir.builder import ProgramBuilder
from plp.ir.program import TRUE, Atom, Body, Choice, GroundProgram, Literal
from plp.limits import TooWideError
from plp.syntax.program import Clause
from plp.theory.stratify import stratify
from plp.theory.theory import Theory, literals_of

_MOST_ATOMS_IN_A_TABLE = 4


def with_background_summed(
    problem: Problem, dependent: set[Atom], affected: set[Atom], clause: Clause
) -> Theory:
    """Return a theory in which each atom has the same probability under every strategy.

    The `dependent` atoms depend on a decision. Those `affected` depend on chance too, and none of
    them may be observed.
    """
    program, ground = problem.theory, problem.theory.ground
    evidence = [seen for seen in ground.evidence if abs(seen.literal) not in dependent]
    nodes = program.cone(
        [*(program.bodies.keys() - dependent), *(seen.literal for seen in evidence)]
    )
    background = nodes.union(*(choice for choice in program.choices if choice[0] in nodes))
    readers = _readers(program, affected, background - {TRUE})
    if len(readers) < 2:
        return program
    extension = ProgramBuilder(ground)
    cases = {
        case: extension.define([case], clause)
        for border in dict.fromkeys(border for _, border in readers)
        for case in _cases(border)
    }
    asked = replace(extension.build(), evidence=evidence)
    try:
        answers = problem.about(asked).marginals(cases.values()).of
    except TooWideError:
        return program
    chances = {case: answers[atom] for case, atom in cases.items()}
    return stratify(_reading_tables(ground, readers, chances, clause), problem.monitor)


def _readers(
    program: Theory, affected: set[Atom], background: set[Atom]
) -> list[tuple[list[Atom], Body]]:
    """Return the connected sets of affected atoms that read a few of the background, and those."""
    reads = {atom: set(map(abs, literals_of(program.bodies[atom]))) for atom in sorted(affected)}
    linked, members = Partition[int](), defaultdict(list)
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
    """Give each set of readers one choice among the joint values of what it read."""
    extension, tables = ProgramBuilder(ground), []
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
