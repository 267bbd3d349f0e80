"""The offer of a decision diagram, and the tables that are made of it."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from plp.circuit.circuit import ONE, UNIT, Table, View
from plp.circuit.wiring import Sparse
from plp.compile.bdd.modules import unused_atom
from plp.compile.bdd.tournament import Order, Tournament
from plp.compile.offers import Job, Offer, Result, Work
from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Node, Theory

if TYPE_CHECKING:
    from plp.compile.bdd.build import Diagram


def offers(job: Job) -> Iterator[Offer]:
    part, needs, costs = job.part, job.context.needs, job.context.costs
    if needs.structured or needs.vtree or job.maximised:
        return
    is_logical = _is_logical(part)
    patience = job.seconds() * (costs.trial_share if is_logical else costs.unpromising_share)
    if (least := costs.per_diagram_rule * part.rules) < patience:
        promise = costs.diagram_promise if is_logical else 1 / costs.diagram_promise
        run = _Compilation(job, patience).run
        yield Offer("bdd", run, least, is_guess=True, patience=patience, promise=promise)


def _is_logical(part: Theory) -> bool:
    """Tell whether it is mostly gates over facts. Cycles and noisy rules suit other compilers."""
    uses = Counter(part.nodes(part.literals()))
    coins = sum(uses[choice[0]] == 1 for choice in part.choices)
    is_boolean = 2 * sum(len(choice) > 2 for choice in part.choices) < len(part.choices)
    return not part.cycles and is_boolean and 2 * coins < part.rules


class _Compilation:
    def __init__(self, job: Job, patience: float) -> None:
        self._job, self._costs, self._patience = job, job.context.costs, patience
        self._viewed: dict[Literal, Literal] = {}
        """The outcome that stands for each literal which gets the view of a leaf."""
        self._indicators: set[Node] = set()
        self._asked: list[Literal] = []

    def run(self) -> Work:
        yield self._costs.per_diagram_rule * self._job.part.rules
        from plp.compile.bdd.build import read_diagram

        tournament = Tournament(self._questions(), self._costs, self._job.context.monitor)
        diagram, order = yield from tournament.run(read_diagram, self._patience)
        return self._result(tournament, diagram, order)

    def _questions(self) -> Theory:
        """Return gates that keep all worlds, and then those with and without each asked literal.

        A joint atom gets an indicator, a choice without weights that must agree with it.
        """
        part, joint = self._job.part, set(self._job.joint)
        bodies, choices, evidence = dict(part.bodies), list(part.choices), list(part.evidence)
        fresh = count(unused_atom(part))

        def gate(*own: Body) -> Atom:
            bodies[atom := next(fresh)] = own
            return atom

        for literal in part.kept:
            if abs(literal) not in part.bodies:
                self._viewed[literal] = literal
            elif literal in joint:
                choices.append((true := next(fresh), next(fresh)))
                evidence.append(gate((true, literal), (-true, -literal)))
                self._indicators.add(true)
                self._viewed[literal] = true
            else:
                self._asked.append(literal)
        given = (worlds := gate(tuple(evidence)),) if evidence else ()
        halves = [gate((*given, half)) for literal in self._asked for half in (literal, -literal)]
        kept = [worlds if evidence else gate(()), *halves]
        return Theory(part.ground, bodies, part.cycles, choices, (), kept)

    def _result(self, tournament: Tournament, diagram: "Diagram", by_scope: Order) -> Result:
        from plp.compile.bdd.blocks import Blocks, Variable

        gates, context = tournament.gates, self._job.context
        builder, blocks = context.builder, Blocks(diagram, context.monitor)
        unskippable = set(gates.nodes(self._viewed.values()))
        tables: dict[Node, Table] = {}
        for choice in gates.choices:
            is_indicator = choice[0] in self._indicators
            tables[choice[0]] = builder.leaf((ONE, ONE) if is_indicator else choice)
        first = 0
        for place, (module, order) in enumerate(
            zip([*tournament.modules, 0], by_scope, strict=True)
        ):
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
            for i, literal in enumerate(self._asked)
        }
        for literal, outcome in self._viewed.items():
            choice = gates.choice_of[abs(outcome)]
            rows = (i for i, x in enumerate(choice) if (x == abs(outcome)) == (outcome > 0))
            views[literal] = View(tables[choice[0]], tuple(rows))
        root = builder.join(top, UNIT, Sparse(1, *np.zeros((3, 1), np.intp)))
        return Result([root], [top] if self._asked else [], views)
