"""Random signed circuits on random vtrees, against the tensors that they stand for."""

from itertools import product
from math import log2
from random import Random

import numpy as np
import pytest

from plp.algebra import LayeredCircuit, Regions, integrate, multiply, restructure
from plp.algebra.layered import Layer
from plp.algebra.scaled import SCALED, to_floats
from plp.circuit.wiring import Sparse
from plp.errors import LimitError
from plp.limits import limited


def names(count):
    return [f"x{i}" for i in range(count)]


def tree(atoms, rng, lopsided=0.0):
    if len(atoms) == 1:
        return atoms[0]
    at_an_end = rng.random() < lopsided
    cut = rng.choice((1, len(atoms) - 1)) if at_an_end else rng.randrange(1, len(atoms))
    halves = tree(atoms[:cut], rng, lopsided), tree(atoms[cut:], rng, lopsided)
    return halves[:: rng.choice((1, -1))]


def circuit_on(regions, seed, rows=2, density=1.0, least=-1):
    rng, layers = np.random.default_rng(seed), []
    for node in regions.nodes:
        size = 1 if node is regions.nodes[-1] else rows
        shape = (size, 2, 1) if isinstance(node, str) else (size, rows, rows)
        out, left, right = np.nonzero(rng.random(shape) < density)
        weights = SCALED.lift(rng.uniform(least, 1, len(out)))
        layers.append([Layer(Sparse(size, left, right, out), weights)])
    return LayeredCircuit(regions, layers)


def table(circuit, atoms):
    """The value at each assignment, by a plain walk."""
    every, values = np.array(list(product((0, 1), repeat=len(atoms)))), []
    for node, ((wiring, weights),) in zip(circuit.regions.nodes, circuit.layers, strict=True):
        if isinstance(node, str):
            terms = 1.0 * (wiring.left[:, None] == every[:, atoms.index(node)])
        else:
            terms = values[node[0][0]][wiring.left] * values[node[0][1]][wiring.right]
        values.append(np.zeros((wiring.size, len(every))))
        np.add.at(values[-1], wiring.out, terms * to_floats(weights)[:, None])
    return values[-1].sum(0)


@pytest.mark.parametrize("seed", range(30))
def test_moves_and_products_keep_the_function(seed):
    rng, atoms = Random(seed), names(1 + seed % 9)
    order = atoms if seed % 4 else rng.sample(atoms, len(atoms))
    density = rng.choice((0.4, 0.8, 1))
    one = circuit_on(Regions.nested(tree(atoms, rng, 0.6)), seed, 2, density)
    other = circuit_on(Regions.nested(tree(order, rng)), seed + 1, 2)
    p, q = table(one, atoms), table(other, atoms)
    for regions in ("shallow", other.regions):
        assert table(restructure(one, regions), atoms) == pytest.approx(p)
    assert table(multiply(one, other), atoms) == pytest.approx(p * q)
    assert integrate(multiply(other, one)) == pytest.approx(p @ q)


@pytest.mark.parametrize("lopsided", [0.8, 0.97, 1])
def test_any_vtree_becomes_shallow_at_a_cubic_cost(lopsided):
    atoms, rows = names(200), 3
    deep = circuit_on(Regions.nested(tree(atoms, Random(1), lopsided)), 0, rows, least=0)
    shallow = restructure(deep, "shallow")
    assert shallow.depth <= 2 * log2(len(atoms)) < deep.depth
    assert shallow.size <= 2 * len(atoms) * (rows**2) ** 3
    assert shallow.atoms == deep.atoms
    given = {"x7": True, "x150": False}
    assert shallow.integrate(given).log == pytest.approx(deep.integrate(given).log)
    assert shallow.marginals(given) == pytest.approx(deep.marginals(given))


def test_depth_counts_the_longest_way():
    chain = circuit_on(Regions.linear(names(8)), 0, 1)
    assert (chain.depth, restructure(chain, "shallow").depth) == (7, 3)
    assert 7 < chain.arithmetic().depth <= chain.arithmetic().size


def test_a_shallow_circuit_multiplies_a_deep_contiguous_one():
    atoms = names(32)
    one = circuit_on(Regions.balanced(atoms), 0, least=0)
    other = circuit_on(Regions.nested(tree(atoms, Random(0), 0.8)), 1, least=0)
    both, given = multiply(one, other), {atom: i % 3 == 0 for i, atom in enumerate(atoms)}
    expected = one.integrate(given).log + other.integrate(given).log
    assert both.integrate(given).log == pytest.approx(expected)


def test_a_product_past_the_memory_limit_is_refused_before_it_is_built():
    atoms = names(128)
    one, other = (circuit_on(Regions.nested(tree(atoms, Random(i))), i, 8) for i in range(2))
    with limited(max_memory=1 << 33), pytest.raises(LimitError, match="would need about"):
        multiply(one, other)
    chain = circuit_on(Regions.linear(atoms), 0, 24)
    with limited(max_memory=1 << 26), pytest.raises(LimitError, match="would need about"):
        restructure(chain, "shallow")
