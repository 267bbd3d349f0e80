"""The ground dependency graph, drawn."""

from collections.abc import Iterable, Mapping

from plp.graphical.drawing import Drawing, Edge, Vertex
from plp.ground.program import TRUE, Atom, Body, GroundProgram
from plp.logic.names import atom_names, outcome_probabilities
from plp.logic.strata import strongly_connected


def atom_vertices(
    ground: GroundProgram, atoms: Iterable[Atom], marginals: Mapping[Atom, float] | None = None
) -> list[Vertex]:
    """A vertex for each atom, which says whether it is a fact, is asked about or is observed."""
    names, chance = atom_names(ground), outcome_probabilities(ground)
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
