"""Circuits that users build, and the conversions among the four polynomials."""

import copy
import pickle
from itertools import combinations, permutations, product
from math import prod
from random import Random

import numpy as np
import pytest

import plp
from plp.algebra import ArithmeticCircuit, PropertyError, point_process, spanning_trees, variables
from plp.algebra.kinds import KINDS


def test_the_table_of_the_slides_in_every_form():
    x1, x2 = variables(2)
    likelihood = ArithmeticCircuit(0.2 * x1 + 0.1 * x2 + 0.1, "likelihood", 2)
    assert str(likelihood.to("generating").terms()) == "0.1 + 0.2 x2 + 0.3 x1 + 0.4 x1 x2"
    network = likelihood.to("network")
    assert str(network.terms()) == "0.1 ~x1 ~x2 + 0.2 ~x1 x2 + 0.3 x1 ~x2 + 0.4 x1 x2"
    assert network(1, 1, 0, 1) == 0.7


def factors(kind, point, n):
    if kind == "network":
        return list(zip(point[n:], point[:n], strict=True))
    line = {"likelihood": lambda x: (1 - x, x), "generating": lambda x: (1, x)}
    return [line.get(kind, lambda x: (0.5, 0.5 - x))(x) for x in point]


def polynomial(kind, table, point):
    pairs = factors(kind, point, len(next(iter(table))))
    return sum(w * prod(map(tuple.__getitem__, pairs, values)) for values, w in table.items())


@pytest.mark.parametrize(("source", "target"), list(permutations(KINDS, 2)))
@pytest.mark.parametrize("n", [1, 3, 4])
def test_every_conversion_of_a_signed_circuit(source, target, n):
    rng = Random(f"{source} {target} {n}")
    table = {values: rng.randint(-9, 9) / 8 for values in product((0, 1), repeat=n)}
    xs = variables(2 * n if source == "network" else n)
    square = (xs[0] + 2) * (xs[0] - xs[-1])  # cancels, but is not multilinear on the way
    circuit = ArithmeticCircuit(polynomial(source, table, xs) + square - square, source, n)
    converted = circuit.to(target)
    for _ in range(3):
        point = [
            rng.choice((0, 1, -1, rng.random())) for _ in range(2 * n if target == "network" else n)
        ]
        assert converted(*point) == pytest.approx(polynomial(target, table, point))
    assert converted.to(source).terms() == circuit.terms()
    assert converted.size <= 2 * (n + 1) ** 2 * (circuit.size + 8 * n)
    if source == "network":
        assert converted.size <= circuit.size + 3 * n
    given = {f"x{i + 1}": rng.random() < 0.6 for i in rng.sample(range(n), rng.randint(0, n))}
    kept = {x: w for x, w in table.items() if all(x[int(a[1]) - 1] == given[a] for a in given)}
    total = sum(kept.values())
    assert circuit.integrate(given) == converted.integrate(given) == total
    if total:
        expected = np.array(list(kept.values())) @ list(kept) / total
        assert list(converted.marginals(given).values()) == pytest.approx(expected)


def test_a_determinantal_point_process():
    vectors = np.random.default_rng(1).normal(size=(6, 6))
    kernel = vectors @ vectors.T
    process, norm = point_process(kernel), np.linalg.det(kernel + np.eye(6))
    marginal = kernel @ np.linalg.inv(kernel + np.eye(6))
    assert list(process.marginals().values()) == pytest.approx(np.diag(marginal))
    both = process.integrate({"x1": True, "x2": True})
    assert both == pytest.approx(np.linalg.det(marginal[:2, :2]))
    chosen = [1, 0, 1, 1, 0, 0]
    expected = np.linalg.det(kernel[np.ix_([0, 2, 3], [0, 2, 3])]) / norm
    assert process.to("likelihood")(*chosen) == pytest.approx(expected)
    assert process.to("network")(*chosen, *(1 - x for x in chosen)) == pytest.approx(expected)


def test_spanning_trees():
    edges, weights = [*combinations("abcd", 2), ("d", "e")], [1, 2, 3, 4, 5, 6, 7]
    incidence = np.array([[(u == x) - (v == x) for x in "abcd"] for u, v in edges])
    trees = {
        chosen: prod(weights[i] for i in chosen)
        for chosen in combinations(range(7), 4)
        if np.linalg.matrix_rank(incidence[list(chosen)]) == 4 and 0 not in chosen
    }
    expected = [sum(w for tree, w in trees.items() if i in tree) for i in range(7)]
    found = spanning_trees(edges, weights).marginals({"edge(a,b)": False})
    assert list(found.values()) == pytest.approx(np.array(expected) / sum(trees.values()))


def test_a_circuit_may_divide_where_the_result_is_a_polynomial():
    x, y = variables(2)
    assert (
        str(ArithmeticCircuit((x * x - y * y) / (x - y), "generating", 2).terms()) == "1 x2 + 1 x1"
    )
    for root, kind, n in [
        (1 / x, "generating", 1),
        (x * x, "likelihood", 2),
        (x * y, "network", 1),
    ]:
        with pytest.raises(PropertyError, match="not multilinear"):
            ArithmeticCircuit(root, kind, n)
    with pytest.raises(plp.PlpError, match="divides by zero"):
        ArithmeticCircuit(x / (y - y), "generating", 2)


def test_each_property_on_its_own():
    a, b, c, not_a, not_b, not_c = variables(6)
    for root, lacking in [
        (a * (b * c) + not_a * (not_b * c + b * not_c), ""),
        (a * (b * c) + (not_a * b) * c, "structured"),
        (a * (b * c) + (a + not_a) * (b * c), "deterministic"),
    ]:
        found = ArithmeticCircuit(root, "network", 3).properties()._asdict()
        assert found == {name: name != lacking for name in found}
    assert tuple(ArithmeticCircuit(a * b + c, "generating", 3).properties()) == (0, 1, 0, 1)
    assert (
        not ArithmeticCircuit(a * b + b * c + a * c - (a * b) * c - (b * c) * a, "generating", 3)
        .properties()
        .structured
    )
    assert (
        not ArithmeticCircuit((a + 1) * (a - 1) - a * a, "generating", 3).properties().decomposable
    )


def test_a_deep_circuit_needs_no_stack():
    (x,) = variables(1)
    deep = sum((x * 0.5 for _ in range(20_000)), 1 - x)
    assert ArithmeticCircuit(deep, "likelihood", 1).to("generating")(2) == 20_001


def test_a_deep_circuit_can_be_pickled_and_copied():
    deep = ArithmeticCircuit(sum([*variables(2), *[1] * 2001]), "generating", 2)
    for twin in (pickle.loads(pickle.dumps(deep)), copy.deepcopy(deep)):
        assert twin(1, 2) == 2004
