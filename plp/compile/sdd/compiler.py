"""A part's SDD, added to a circuit."""

from collections.abc import Sequence

from plp.circuit.circuit import ONE, UNIT, CircuitBuilder, Compiled, Leaf, View
from plp.compile.sdd.diagram import Diagram, SddPlan
from plp.compile.sdd.shapes import Shape
from plp.compile.sdd.tables import add_selected_tables, add_sums, add_tables, read_nodes
from plp.ir.program import Atom
from plp.limits import Monitor
from plp.theory.theory import Part


def compile_sdd(
    part: Part,
    builder: CircuitBuilder,
    monitor: Monitor,
    *,
    top: Sequence[Atom] = (),
    shape: Shape = (),
    apart: bool = False,
    trial: float | None = None,
    tried: float = 0,
) -> Compiled:
    """Add the part's tables to `builder`, with a view of a leaf for each kept literal.

    `top` or `shape` constrain the vtree as `SddPlan` says. Their atoms get views too.
    If `apart`, a view may instead be of a join, which is then to be a side root.
    A `trial` is given up after so many seconds; `tried` gives those of one that failed.
    """
    with monitor.stage("plan"):
        plan = SddPlan(part, monitor, top, shape, apart)
    with monitor.stage("sdd") as stage:
        stage.figures["width"] = max(int(stage.figures.get("width", 0)), plan.width)
        diagram = plan.build(trial, tried)
        bits = diagram.bits()
        vtree, selectors = diagram.layout.vtree, diagram.layout.selectors
        weights = _weights(part, diagram, bits)[selectors:]
        nodes, leaves = read_nodes(diagram.text), [*[UNIT] * selectors, *map(builder.leaf, weights)]
        if selectors:
            table, rows = add_selected_tables(nodes, vtree, selectors, leaves, builder, monitor)
            sides = {
                literal: View(add_sums(table, rows[2 * nth + 1 : 2 * nth + 3], builder), (1,))
                for nth, literal in enumerate(part.kept)
            }
            return Compiled(add_sums(table, rows[:1], builder), sides)
        root = add_tables(nodes, vtree, leaves, builder, monitor)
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
