"""The SDD compiler. It takes every stratified part."""

from collections.abc import Sequence

from plp.circuit.circuit import ONE, CircuitBuilder, Compiled, Leaf, View
from plp.compile.sdd.diagram import Diagram, SddPlan
from plp.compile.sdd.shapes import Shape
from plp.compile.sdd.tables import add_tables, read_nodes
from plp.ground.program import Atom
from plp.limits import Monitor
from plp.logic.part import Part

__all__ = ["SddPlan", "Shape", "compile_sdd"]


def compile_sdd(
    part: Part,
    builder: CircuitBuilder,
    monitor: Monitor,
    *,
    top: Sequence[Atom] = (),
    shape: Shape = (),
) -> Compiled:
    """Add the part's tables to `builder`, with a view of a leaf for each kept literal.

    `top` or `shape` constrain the vtree as `SddPlan` says. Their atoms get views too.
    """
    with monitor.stage("plan"):
        plan = SddPlan(part, monitor, top, shape)
    with monitor.stage("sdd") as stage:
        stage.figures["width"] = max(int(stage.figures.get("width", 0)), plan.width)
        diagram = plan.build()
        bits = diagram.bits()
        leaves = [builder.leaf(weights) for weights in _weights(part, diagram, bits)]
        root = add_tables(read_nodes(diagram.text), diagram.layout.vtree, leaves, builder, monitor)
    views = {}
    for literal in (*part.kept, *diagram.copies, *(-atom for atom in diagram.copies)):
        bit = bits[diagram.copies.get(abs(literal), abs(literal))]
        views[literal] = View(leaves[abs(bit) - 1], (int((bit > 0) == (literal > 0)),))
    return Compiled(root, views)


def _weights(part: Part, diagram: Diagram, bits: dict[Atom, int]) -> list[Leaf]:
    rows = [[ONE, ONE] for _ in range(diagram.layout.vtree.bits)]
    for outcomes in part.choices:
        for outcome in outcomes:
            rows[abs(bits[outcome]) - 1][bits[outcome] > 0] = outcome
    return [tuple(pair) for pair in rows]
