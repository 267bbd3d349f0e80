"""Converts between a network polynomial's circuit of single nodes and its layers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from heapq import heappop, heappush

import numpy as np

from plp.algebra.expressions import ONE, ZERO, Constant, Expression, Operation, Variable, variables
from plp.algebra.expressions import nodes as nodes_of
from plp.algebra.layered import Layer, Layers
from plp.algebra.properties import PropertyError, Structure
from plp.algebra.regions import Regions, Scope, Split
from plp.algebra.scaled import from_fraction
from plp.circuit.wiring import Sparse
from plp.errors import EvaluationError
from plp.limits import current_monitor

_Product = tuple[int, int, int, float, int]
"""A product is its left, right and output rows, and then its scaled weight."""


def to_expression(regions: Regions, every_layer: Layers) -> Expression:
    count = len(regions.atoms)
    inputs = variables(2 * count)
    pairs = {atom: [inputs[count + i], inputs[i]] for i, atom in enumerate(regions.atoms)}
    tables: list[list[Expression]] = []
    for node, layers in zip(regions.nodes, every_layer, strict=True):
        current_monitor().check()
        rows: list[Expression] = [ZERO] * layers[0].wiring.size
        for split, (wiring, weights) in enumerate(layers):
            if isinstance(node, str):
                lefts, rights = pairs[node], list[Expression]([ONE])
            else:
                lefts, rights = tables[node[split][0]], tables[node[split][1]]
            lists = (x.tolist() for x in (wiring.left, wiring.right, wiring.out, weights))
            for left, right, out, (mantissa, exponent) in zip(*lists, strict=True):
                weight = Fraction(mantissa) * Fraction(2) ** int(exponent)
                rows[out] += lefts[left] * rights[right] * weight
        tables.append(rows)
    return tables[-1][0]


def to_layers(root: Expression, atoms: Sequence[str]) -> tuple[Regions, Layers]:
    """Make a row for the root and for each factor of a product; the sums between are flattened."""
    count, structure = len(atoms), Structure(order := nodes_of(root), len(atoms))
    for name, holds in (
        ("decomposable", structure.is_decomposable),
        ("smooth", structure.is_smooth),
    ):
        if not holds():
            message = f"products need a smooth and decomposable circuit, and this is not {name}"
            raise PropertyError(name, message)
    scopes = structure.scopes
    if not scopes[root]:
        raise EvaluationError("the circuit is a constant, and has no layers")
    place = {node: index for index, node in enumerate(order)}
    rows: defaultdict[Scope, dict[Expression, int]] = defaultdict(dict)
    products: defaultdict[Scope, dict[Scope, list[_Product]]] = defaultdict(dict)
    queue = [root]
    rows[scopes[root]][root] = 0
    for node in queue:
        current_monitor().check()
        scope = scopes[node]
        for term, weight in _terms(node, place).items():
            if type(term) is Operation:
                halves = sorted((term.left, term.right), key=scopes.__getitem__)
                queue += (half for half in halves if half not in rows[scopes[half]])
                left, right = (rows[scopes[x]].setdefault(x, len(rows[scopes[x]])) for x in halves)
                split = scopes[halves[0]]
            else:
                left, right, split = int(type(term) is Variable and term.index < count), 0, 0
            product = left, right, rows[scope][node], *from_fraction(weight)
            products[scope].setdefault(split, []).append(product)
    region = {scope: index for index, scope in enumerate(sorted(products))}
    nodes: list[str | tuple[Split, ...]] = [
        tuple((region[left], region[scope ^ left]) for left in products[scope])
        if scope.bit_count() > 1
        else atoms[scope.bit_length() - 1]
        for scope in region
    ]
    layers = [[_layer(len(rows[x]), listed) for listed in products[x].values()] for x in region]
    return Regions(tuple(nodes), tuple(atoms)), layers


def _terms(root: Expression, place: Mapping[Expression, int]) -> dict[Expression, Fraction]:
    """Return a node as a weighted sum of variables and of products that have no constant factor."""
    weights, heap, terms = {root: Fraction(1)}, [(0, root)], {}
    while heap:  # a node's weight is complete once all above it have passed theirs on
        node = heappop(heap)[1]
        operands = [node.left, node.right] if type(node) is Operation else []
        factors = [x.value for x in operands if type(x) is Constant]
        if type(node) is not Operation or (node.symbol == "*" and not factors):
            terms[node] = weights[node]
            continue
        for operand in operands:
            if type(operand) is not Constant:
                if operand not in weights:
                    heappush(heap, (-place[operand], operand))
                share = weights[node] * (factors[0] if factors else 1)
                weights[operand] = weights.get(operand, 0) + share
    return terms


def _layer(size: int, products: list[_Product]) -> Layer:
    table = np.array(products)
    return Layer(Sparse(size, *table[:, :3].T.astype(np.intp)), table[:, 3:]).merged()
