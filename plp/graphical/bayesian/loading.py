"""Adds network files to a program."""

from collections.abc import Sequence
from itertools import chain

from plp.files import FilePath
from plp.graphical.bayesian.converse import network_clauses, state_atoms
from plp.graphical.formats.reading import read_network
from plp.limits import Monitor
from plp.syntax.program import Program
from plp.syntax.reader import collector_paused
from plp.syntax.states import States
from plp.syntax.terms import Struct, signature


def with_networks(
    program: Program, paths: Sequence[FilePath], monitor: Monitor
) -> tuple[Program, States]:
    others = {key[0] for c in program.clauses for key in map(signature, c.heads) if key}
    states: list[Struct] = []
    with collector_paused():
        for path in paths:
            network = read_network(path, monitor)
            atoms = state_atoms(network)
            states += chain(*atoms)
            program = program.extended(network_clauses(network, atoms))
    return program, States(states, others)
