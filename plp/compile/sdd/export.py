"""The SDD of a whole program, for other tools and for the eye."""

from collections.abc import Mapping
from dataclasses import dataclass

from plp.compile.offers import Job, Needs
from plp.compile.router import Router
from plp.compile.sdd.offers import Sdd
from plp.graphical.drawing import Drawing, Edge, Vertex
from plp.ir.names import atom_names
from plp.ir.program import GroundProgram
from plp.theory.cnf.dimacs import comments, weighted
from plp.theory.stratify import stratify


@dataclass(frozen=True, slots=True)
class SddExport:
    """An SDD whose weighted model count is the probability of the evidence."""

    sdd: str
    """In the SDD library's format. Comments name and weigh the variables, as in DIMACS."""
    vtree: str
    _labels: Mapping[int, str]

    @property
    def dot(self) -> str:
        """Return a picture in which each decision leads to its elements, a prime beside its sub."""
        return _drawing(self.sdd, self._labels).dot()


def whole_sdd(ground: GroundProgram) -> SddExport:
    router = Router()
    theory = stratify(ground, router.monitor)
    with router.monitor.stage("plan"):
        sdd = Sdd(Job(theory, router.context(Needs())))
    with router.monitor.stage("sdd"):
        schedule, text = sdd.build()
    names, labels = atom_names(ground), {x: f"bit {x}" for x in range(1, sdd.cnf.size + 1)}
    labels |= {x: names[atom] for atom, x in sdd.cnf.atoms.items() if x > 0 and atom in names}
    labels |= {-variable: f"¬{name}" for variable, name in labels.items()}
    header = "".join(f"{line}\n" for line in comments(weighted(sdd.cnf, theory.ground)))
    return SddExport(header + text, str(schedule.vtree), labels)


def _drawing(sdd: str, labels: Mapping[int, str]) -> Drawing:
    terminals: dict[str, str] = {}
    decisions: dict[str, int] = {}
    vertices: list[Vertex] = []
    edges = []
    for kind, node, *rest in (line.split() for line in sdd.splitlines() if line[:1].isupper()):
        if kind != "D":
            terminals[node] = labels[int(rest[1])] if kind == "L" else str(kind == "T").lower()
            continue
        decisions[node] = len(vertices)
        vertices.append(Vertex(f"or, at vtree node {rest[0]}", "auxiliary"))
        for element in zip(rest[2::2], rest[3::2], strict=True):
            edges.append(Edge(decisions[node], len(vertices)))
            for side, child in zip(("prime", "sub"), element, strict=True):
                if child in decisions:
                    edges.append(Edge(len(vertices), decisions[child], label=side))
            vertices.append(Vertex(" │ ".join(terminals.get(child, "•") for child in element)))
    return Drawing(vertices or [Vertex(terminals[node])], edges)
