"""The ground dependency graph, drawn."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from plp.graphical.drawing import Drawing, Edge, Vertex
from plp.ir.names import atom_names
from plp.ir.program import TRUE, Atom, GroundProgram, Literal
from plp.limits import Monitor
from plp.theory.theory import as_written, literals_of

Marginals = Callable[[Sequence[Literal]], Mapping[Literal, float]]
"""Gives the probabilities of some literals."""

_LABELS_PER_EDGE = 2


def asked_literals(ground: GroundProgram) -> dict[str, Literal]:
    """Return the literal of each atom of a query or an observation, by the atom's text."""
    observed = ((seen.text, seen.literal) for seen in ground.evidence)
    return {
        text.removeprefix("\\+"): -literal if text.startswith("\\+") else literal
        for text, literal in chain(ground.observable.items(), ground.queries.items(), observed)
    }


def atom_vertices(
    ground: GroundProgram, atoms: Iterable[Atom], marginals: Mapping[Atom, float] | None = None
) -> list[Vertex]:
    """Return for each atom a vertex that says whether it is a fact, asked about or observed."""
    names, chance = atom_names(ground), ground.probabilities
    queried = set(map(abs, ground.queries.values()))
    observed = {abs(seen.literal): str(seen.literal > 0).lower() for seen in ground.evidence}
    return [
        Vertex(
            names[atom],
            "fact" if atom in chance else "auxiliary" if ground.names[atom] is None else "derived",
            atom in queried,
            observed.get(atom),
            [("", marginals[atom])] if marginals and atom in marginals else (),
        )
        for atom in atoms
    ]


def dependency_graph(
    ground: GroundProgram, monitor: Monitor, marginals: Marginals | None
) -> Drawing:
    """Draw an edge from each atom of a body to its head, and frame the atoms of each cycle.

    A choice has no vertex: it makes its head a fact, or puts its probability on the rule's edges.
    """
    chance = ground.probabilities
    theory = as_written(ground, monitor)
    ordered, cycles = {x: own for x, own in theory.bodies.items() if x != TRUE}, theory.cycles
    mentioned = chain(ordered, asked_literals(ground).values(), *map(literals_of, ordered.values()))
    atoms = [
        atom
        for atom in dict.fromkeys(map(abs, mentioned))
        if atom != TRUE and (atom not in chance or ground.names[atom] is not None)
    ]
    position = {atom: index for index, atom in enumerate(atoms)}
    vertices = atom_vertices(ground, atoms, marginals(atoms) if marginals else None)
    labels: defaultdict[Edge, dict[str, None]] = defaultdict(dict)
    for head, its_bodies in ordered.items():
        for body in its_bodies:
            premises = [literal for literal in body if abs(literal) in position]
            drawn = [chance[x] for x in body if x in chance and x not in position]
            if drawn == [0]:
                continue
            if drawn and not premises:
                vertices[position[head]] = vertices[position[head]]._replace(kind="fact")
            for literal in premises:
                ends = position[abs(literal)], position[head]
                edge = Edge(*ends, "positive" if literal > 0 else "negative")
                labels[edge].update(dict.fromkeys(f"{p:.3g}" for p in drawn))
    edges = [
        edge._replace(label=", ".join(texts)) if len(texts) <= _LABELS_PER_EDGE else edge
        for edge, texts in labels.items()
    ]
    for text, literal in asked_literals(ground).items():
        if abs(literal) == TRUE:
            bars = [("", float(literal == TRUE))] if marginals else []
            vertices.append(Vertex(text, queried=text in ground.queries, bars=bars))
    return Drawing(vertices, edges, [[position[atom] for atom in cycle] for cycle in cycles])
