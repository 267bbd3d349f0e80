"""A circuit and its backward pass, unrolled into one list of gates that add up products.

The marginals are then outputs of a plain forward circuit, so learning needs first derivatives only.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import UNIT, Circuit, Table
from plp.circuit.fold import Store
from plp.circuit.gates import Gates, Layers, Nodes
from plp.circuit.marginals import Evaluator
from plp.circuit.wiring import ONE_NODE, Values
from plp.ir.program import Atom, Literal
from plp.limits import Monitor


class Sources(NamedTuple):
    """The nodes that are given: zero, one, the inputs, and then the constants."""

    inputs: int
    constants: Values
    weights: Nodes
    """The node of each of `Circuit.outcomes`."""
    likelihoods: Sequence[tuple[Literal, int, int]]
    """A literal, and the nodes that weigh the worlds where it is false and where it is true."""
    exhaustive: Collection[frozenset[Atom]]
    """Sets of outcomes whose weights always add up to one."""


@dataclass(frozen=True, eq=False)
class Flat:
    """Output `j` is node `numerators[j]` over node `denominators[j]`. The last is the evidence."""

    inputs: int
    constants: Values
    layers: Layers
    numerators: Nodes
    denominators: Nodes
    origin: tuple[Circuit, Sources, Sequence[Literal]] | None = None
    """What was flattened, if that was one circuit."""

    @property
    def first_gate(self) -> int:
        return 2 + self.inputs + len(self.constants)

    @property
    def nodes(self) -> int:
        return self.first_gate + len(self.layers.starts) - 1

    def __repr__(self) -> str:
        depth, products = len(self.layers.bounds) - 1, len(self.layers.left)
        return f"<Flat: {self.nodes} nodes, {products} products, {depth} layers>"


def flatten(
    circuit: Circuit, sources: Sources, literals: Sequence[Literal], monitor: Monitor
) -> Flat:
    """Output the probability of each literal given the evidence, and then that of the evidence."""
    with monitor.stage("flatten") as stage:
        count = 2 + sources.inputs + len(sources.constants)
        gates = Gates(count, monitor, _exhaustive_nodes(circuit, sources))
        gates.expect(sum(wiring.pairs for _, wiring in circuit.joins.values()))
        evaluator = Evaluator(circuit, literals)
        fold = evaluator.fold(gates, sources.weights, _factors(circuit, sources, gates), monitor)
        roots, true, totals = evaluator.sums(fold, Store(fold.schedule, gates, ()))
        # The leaves that only one root reads share its sum, which saves a gate for each.
        aside = circuit.below(circuit.side_roots) | {UNIT}
        below = (circuit.below([root]) - aside for root in circuit.roots)
        sums = {x: total for tables, total in zip(below, roots, strict=True) for x in tables}
        for place, literal in enumerate(literals):
            totals[place] = sums.get(circuit.view(literal).table, totals[place])
        outputs = np.concatenate((true, gates.products([roots.tolist()]), totals, [ONE_NODE]))
        layers, outputs = gates.layers(outputs.astype(np.int32))
        stage.figures["products"] = len(layers.left)
    numerators, denominators = outputs.reshape(2, -1)
    origin = circuit, sources, literals
    return Flat(sources.inputs, sources.constants, layers, numerators, denominators, origin)


def _exhaustive_nodes(circuit: Circuit, sources: Sources) -> Iterator[set[int]]:
    node_of = dict(zip(circuit.outcomes.tolist(), sources.weights.tolist(), strict=True))
    for outcomes in sources.exhaustive:
        nodes = {node_of.get(outcome, ONE_NODE) for outcome in outcomes}
        if len(nodes) == len(outcomes) and min(nodes) > ONE_NODE:
            yield nodes


def _factors(circuit: Circuit, sources: Sources, gates: Gates) -> dict[Table, Nodes]:
    """Multiply the likelihoods of each leaf's rows, all at once and in balanced trees."""
    factors: dict[Table, list[Nodes]] = {}
    for literal, *pair in sources.likelihoods:
        own = np.array(pair, np.int32)[circuit.truth(literal)]
        factors.setdefault(circuit.view(literal).table, []).append(own)
    rows = [row for lists in factors.values() for row in np.stack(lists, 1).tolist()]
    ends = np.cumsum([circuit.sizes[leaf] for leaf in factors], dtype=int)
    return dict(zip(factors, np.split(gates.products(rows), ends), strict=False))
