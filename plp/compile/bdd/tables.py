"""The tables of a circuit that are made of a part's diagrams, a block for each module."""

import numpy as np

from plp.circuit.circuit import ONE, UNIT, Table, View
from plp.circuit.wiring import Sparse
from plp.compile.bdd.blocks import Blocks, Variable
from plp.compile.bdd.diagram import Diagram
from plp.compile.bdd.questions import Questions
from plp.compile.bdd.tournament import Order, Tournament
from plp.compile.offers import Context, Result
from plp.theory.theory import Node


def as_tables(
    questions: Questions,
    tournament: Tournament,
    diagram: Diagram,
    by_scope: Order,
    context: Context,
) -> Result:
    gates = tournament.gates
    builder, blocks = context.builder, Blocks(diagram, context.monitor)
    unskippable = set(gates.nodes(questions.viewed.values()))
    tables: dict[Node, Table] = {}
    for choice in gates.choices:
        is_indicator = choice[0] in questions.indicators
        tables[choice[0]] = builder.leaf((ONE, ONE) if is_indicator else choice)
    first = 0
    for place, (module, order) in enumerate(zip([*tournament.modules, 0], by_scope, strict=True)):
        edge = diagram.roots[place]
        roots = [edge, edge ^ 1] if module else diagram.roots[place:]
        operands = tuple(tables[node] for node in order)
        variables = [
            Variable(builder.sizes[tables[node]], node not in unskippable) for node in order
        ]
        tables[module] = builder.block(operands, blocks.block(first, variables, roots))
        first += tournament.levels(order)
        if not unskippable.isdisjoint(order):
            unskippable.add(module)
    top = tables[0]
    views = {
        literal: View(top, (2 * i + 1,), (2 * i + 1, 2 * i + 2))
        for i, literal in enumerate(questions.asked)
    }
    for literal, outcome in questions.viewed.items():
        choice = gates.choice_of[abs(outcome)]
        rows = (i for i, x in enumerate(choice) if (x == abs(outcome)) == (outcome > 0))
        views[literal] = View(tables[choice[0]], tuple(rows))
    root = builder.join(top, UNIT, Sparse(1, *np.zeros((3, 1), np.intp)))
    return Result([root], [top] if questions.asked else [], views)
