"""The SDD of a whole program, for other tools and for the eye."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from plp.compile.offers import Job, Needs
from plp.compile.router import Router
from plp.compile.sdd.offers import Sdd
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
        """A circle is a disjunction, and a pair of boxes a prime and its sub."""
        return "\n".join(["digraph sdd {", *_draw(self.sdd, self._labels), "}\n"])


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


def _draw(sdd: str, labels: Mapping[int, str]) -> Iterator[str]:
    from html import escape

    terminals: dict[str, str] = {}
    lines = [line.split() for line in sdd.splitlines() if line[:1] in ("T", "F", "L", "D")]
    for kind, node, *rest in lines:
        if kind != "D":
            constant = "true" if kind == "T" else "false"
            text = labels[int(rest[1])] if kind == "L" else constant
            terminals[node] = escape(text).replace("\\", "\\\\")
            continue
        yield f'  n{node} [label="{rest[0]}" shape=circle style=filled fillcolor=gray95]'
        for nth, element in enumerate(zip(rest[2::2], rest[3::2], strict=True)):
            name, sides = f"n{node}e{nth}", dict(zip(("prime", "sub"), element, strict=True))
            yield _box(name, {side: terminals.get(child, " ") for side, child in sides.items()})
            yield f"  n{node} -> {name}"
            for side, child in sides.items():
                if child not in terminals:
                    yield f"  {name}:{side}:c -> n{child} [tailclip=false dir=both arrowtail=dot]"
    if (root := lines[-1][1]) in terminals:
        yield _box(f"n{root}", {"root": terminals[root]})


def _box(name: str, cells: Mapping[str, str]) -> str:
    row = "".join(f'<td port="{port}" width="24">{text}</td>' for port, text in cells.items())
    table = f'<table border="0" cellborder="1" cellspacing="0"><tr>{row}</tr></table>'
    return f"  {name} [shape=plain label=<{table}>]"
