"""The twin program of a counterfactual: two worlds that share every choice (Balke and Pearl)."""

from collections import defaultdict
from dataclasses import replace

from plp.graphs import reachable
from plp.ir.builder import ProgramBuilder
from plp.ir.program import FALSE, TRUE, Atom, GroundProgram, Literal
from plp.syntax.terms import struct


def twinned(ground: GroundProgram, supposed: Atom) -> tuple[GroundProgram, dict[Literal, Literal]]:
    """Copy what depends on `supposed`, which is true in the copy and false in the original.

    Return the program, with its questions as they were, and the twin of each literal that has one.
    """
    readers = defaultdict[Atom, list[Atom]](list)
    for head, body, _ in ground.rules:
        for literal in body:
            readers[abs(literal)].append(head)
    affected = sorted(reachable(readers[supposed], readers.__getitem__))
    builder, twins = ProgramBuilder(ground), {supposed: TRUE, -supposed: FALSE}
    builder.copy(affected, twins)
    real = {supposed: FALSE, -supposed: TRUE}
    for atom in dict.fromkeys(readers[supposed]):
        rules = builder.rules(atom)
        builder.bodies[atom], builder.clauses[atom] = [], []
        for body, clause in rules:
            builder.add(atom, map(real.get, body, body), clause)
    program = builder.build()
    names = list(program.names)
    for atom in affected:
        if (name := names[atom]) is not None:
            names[twins[atom]] = struct("what_if", (name,))
    copies = (tuple(map(twins.get, body, body)) for body in ground.draws)
    return replace(program, names=names, draws=list(dict.fromkeys([*ground.draws, *copies]))), twins
