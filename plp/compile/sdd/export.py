"""The SDD of a whole program, for other tools and for the eye."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from plp.compile.sdd.diagram import Diagram, SddPlan
from plp.ir.names import atom_names
from plp.ir.program import Atom, GroundProgram
from plp.limits import Monitor
from plp.theory.cnf.dimacs import describe_variables
from plp.theory.stratify import stratify


@dataclass(frozen=True, slots=True)
class SddExport:
    """An SDD whose weighted model count is the probability of the evidence."""

    _ground: GroundProgram
    _diagram: Diagram
    _bits: Mapping[Atom, int]
    """Of the program's atoms. The compiler may have added others."""

    @property
    def sdd(self) -> str:
        """In the SDD library's format. Comments name and weigh the variables, as in DIMACS."""
        bits = self._diagram.layout.vtree.bits
        comments = describe_variables(self._ground, self._bits, bits)
        return "".join(f"{line}\n" for line in comments) + self._diagram.text

    @property
    def vtree(self) -> str:
        return str(self._diagram.layout.vtree)

    @property
    def dot(self) -> str:
        """A circle is a disjunction, and a pair of boxes a prime and its sub."""
        names = atom_names(self._ground)
        labels = {bit: f"bit {bit}" for bit in range(1, self._diagram.layout.vtree.bits + 1)}
        labels |= {bit: names[atom] for atom, bit in self._bits.items() if bit > 0}
        labels |= {-bit: f"¬{name}" for bit, name in labels.items()}
        return "\n".join(["digraph sdd {", *_draw(self._diagram.text, labels), "}\n"])


def export_sdd(ground: GroundProgram, monitor: Monitor) -> SddExport:
    part = stratify(ground, monitor).whole()
    with monitor.stage("plan"):
        plan = SddPlan(part, monitor)
    with monitor.stage("sdd") as stage:
        stage.figures["width"] = plan.width
        diagram = plan.build()
    own = set(part.bodies).union(*part.choices)
    return SddExport(ground, diagram, {a: bit for a, bit in diagram.bits().items() if a in own})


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
