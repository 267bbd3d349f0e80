"""The program of a Bayesian network: an annotated disjunction for each row of a table."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, compress, product
from typing import TypeVar

from plp.graphical.network import Network, Node
from plp.ground.database import is_reserved
from plp.limits import Monitor, collector_paused
from plp.syntax.program import Clause, Program
from plp.syntax.states import States
from plp.syntax.terms import Real, Struct, Term, signature, struct
from plp.syntax.writer import write_atom, write_term

T = TypeVar("T")
Row = tuple[Sequence[float], tuple[T, ...], tuple[T, ...]]
"""Labels, heads and a body."""

_SPECIAL = ("query", "evidence", ":-", "?-", "[]", "{}")
_HEADER = """\
% A Bayesian network. The atom node(state) holds where the node is in that state.
% The first clause of a node, whose labels are all zero, only lists its states.
"""


def state_atoms(network: Network) -> list[list[Struct]]:
    """Return for each node the atoms of its states."""
    taken = {node.name for node in network.nodes}
    atoms = []
    for node in network.nodes:
        name = node.name
        while is_reserved((name, 1)) or name in _SPECIAL or (name != node.name and name in taken):
            name += "_"
        atoms.append([struct(name, (_constant(state),)) for state in node.states])
    return atoms


def network_clauses(network: Network) -> Iterator[Clause]:
    atoms: Sequence[Sequence[Term]] = state_atoms(network)
    for node, own in zip(network.nodes, atoms, strict=True):
        assert node.span, "the network was read from a file"
        for labels, heads, body in _rows(node, own, atoms):
            yield Clause(node.span, heads, tuple(map(Real, labels)), body)
        for fact in _evidence(node, own):
            yield Clause(node.span, (fact,))


def write_program(network: Network) -> Iterator[str]:
    """Yield the program's text in pieces. It ends with a query for every node."""
    atoms = state_atoms(network)
    texts = [list(map(write_term, own)) for own in atoms]
    yield _HEADER
    for node, own in zip(network.nodes, texts, strict=True):
        yield "\n" + "".join(_clause_text(*row) for row in _rows(node, own, texts))
    if facts := [
        fact for pair in zip(network.nodes, atoms, strict=True) for fact in _evidence(*pair)
    ]:
        yield "\n" + "".join(f"{write_term(fact)}.\n" for fact in facts)
    yield "\n" + "".join(f"query({write_atom(own[0].name)}(_)).\n" for own in _named(network))


def _named(network: Network) -> list[list[Struct]]:
    """Return the atoms of the nodes that the file names."""
    return list(compress(state_atoms(network), (not node.auxiliary for node in network.nodes)))


def _evidence(node: Node, own: Sequence[Term]) -> Iterator[Term]:
    for state, holds in node.evidence:
        yield struct("evidence", (own[state], "true" if holds else "false"))
    if node.scale != 1:
        yield struct("virtual_evidence", (own[0], Real(node.scale), Real(node.scale)))


def _rows(node: Node, own: Sequence[T], atoms: Sequence[Sequence[T]]) -> Iterator[Row[T]]:
    """Yield clauses. Each names all the parents and no root is a plain fact, so no arc is lost."""
    listed = tuple(own) if len(own) > 1 else (own[0], own[0])
    yield [0] * len(listed), listed, ()
    bodies = product(*(atoms[parent] for parent in node.parents))
    for row, body in zip(node.table.tolist(), bodies, strict=True):
        heads = tuple(compress(own, row))
        yield [] if body and len(heads) == 1 else list(filter(None, row)), heads, body


def _clause_text(labels: Sequence[float], heads: Sequence[str], body: Sequence[str]) -> str:
    text = "; ".join(map("{!r}::{}".format, labels, heads)) if labels else heads[0]
    return f"{text} :- {', '.join(body)}.\n" if body else f"{text}.\n"


def _constant(state: str) -> Term:
    """Return the state as a term, which is a number if plp would spell that number just so."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", state):
        return int(state)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", state) and repr(float(state)) == state != "-0.0":
        return Real(state)
    return state


def network_states(program: Program, networks: Sequence[Network]) -> States:
    others = {key[0] for clause in program.clauses for key in map(signature, clause.heads) if key}
    return States(chain.from_iterable(chain(*map(_named, networks))), others)


def with_networks(program: Program, networks: Sequence[Network], monitor: Monitor) -> Program:
    clauses: list[Clause] = []
    with monitor.stage("parse"), collector_paused():
        for clause in chain(*map(network_clauses, networks)):
            clauses.append(clause)
            if not len(clauses) % 4096:
                monitor.check()
    return program.extended(clauses)
