"""Adds Bayesian networks to a program."""

from collections.abc import Sequence
from itertools import chain

from plp.graphical.bayesian.to_program import network_clauses, state_atoms
from plp.graphical.network import Network
from plp.limits import Monitor, collector_paused
from plp.syntax.program import Clause, Program
from plp.syntax.states import States
from plp.syntax.terms import signature


def network_states(program: Program, networks: Sequence[Network]) -> States:
    others = {key[0] for clause in program.clauses for key in map(signature, clause.heads) if key}
    return States(chain.from_iterable(chain(*map(state_atoms, networks))), others)


def with_networks(program: Program, networks: Sequence[Network], monitor: Monitor) -> Program:
    clauses: list[Clause] = []
    with monitor.stage("parse"), collector_paused():
        for clause in chain(*map(network_clauses, networks)):
            clauses.append(clause)
            if not len(clauses) % 4096:
                monitor.check()
    return program.extended(clauses)
