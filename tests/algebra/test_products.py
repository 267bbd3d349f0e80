"""Circuits over atoms and their products, against tables of all assignments."""

from dataclasses import replace
from functools import cache
from itertools import product
from math import comb, log
from random import Random

import numpy as np
import pytest
from random_programs import draw, labels

import plp
from plp.algebra import (
    ArithmeticCircuit,
    PropertyError,
    Regions,
    cauchy_schwarz,
    expectation,
    integrate,
    multiply,
    restructure,
    squared_distance,
    variables,
)

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")


def assignments(atoms):
    return [dict(zip(atoms, x, strict=True)) for x in product((False, True), repeat=len(atoms))]


def values(circuit, atoms):
    return np.array([integrate(circuit, given) for given in assignments(atoms)])


def random_tree(atoms, rng):
    if len(atoms) == 1:
        return atoms[0]
    cut = rng.randrange(1, len(atoms))
    halves = random_tree(atoms[:cut], rng), random_tree(atoms[cut:], rng)
    return halves[:: rng.choice((1, -1))]


def two_programs(seed):
    rng, program = Random(seed), draw(seed, most_worlds=150)
    program = program if program.evidence_probability else replace(program, evidence=())
    clauses = [
        c._replace(labels=labels(rng, len(c.labels), False)) if c.labels and i % 3 == 0 else c
        for i, c in enumerate(program.clauses)
    ]
    heads = sorted({head for _, c in program.ground for head in c.heads if head.positive}, key=str)
    literals = rng.sample(heads, min(4, len(heads)))
    pair = program, replace(program, clauses=tuple(clauses), evidence=())
    tables = [
        np.array(
            [
                one.probability(*(x._replace(positive=given[x]) for x in literals))
                for given in assignments(literals)
            ]
        )
        for one in pair
    ]
    return [plp.parse(str(one)) for one in pair], list(map(str, literals)), tables


@pytest.mark.parametrize("seed", range(21))
def test_two_programs_on_one_vtree(seed):
    (first, second), atoms, (p, q) = two_programs(seed)
    rng = Random(seed)
    vtree = [None, random_tree(rng.sample(atoms, len(atoms)), rng), "balanced"][seed % 3]
    one = first.circuit(atoms, vtree=vtree)
    other = second.circuit(atoms, vtree=one.regions)
    both = multiply(one, other)
    assert values(one, atoms) == pytest.approx(p)
    assert values(both, atoms) == pytest.approx(p * q)
    assert both.size <= one.size * other.size
    assert expectation(one, other) == pytest.approx(p @ q)
    assert squared_distance(one, other) == pytest.approx((p - q) @ (p - q), abs=1e-12)
    cosine = p @ q / np.sqrt((p @ p) * (q @ q))
    assert cauchy_schwarz(one, other) == pytest.approx(
        -log(cosine) if cosine else np.inf, abs=1e-12
    )
    truths = np.array([list(given.values()) for given in assignments(atoms)])
    assert one.marginals() == pytest.approx(dict(zip(atoms, p @ truths, strict=True)))
    assert one.properties() == one.arithmetic().properties()


def hidden_markov_model(length, states, seed=0):
    rng = Random(seed)

    def step(time):
        weights = [rng.randint(1, 9) for _ in range(states)]
        return "; ".join(f"{w}/{sum(weights)}::state({time},{s})" for s, w in enumerate(weights))

    lines = [f"{step(1)}."]
    for s in range(states):
        lines.append(f"{step('T')} :- between(2, {length}, T), S is T - 1, state(S,{s}).")
        lines.append(f"{rng.randint(1, 9) / 10}::open(T) :- between(1, {length}, T), state(T,{s}).")
    return plp.parse("\n".join(lines))


@pytest.mark.parametrize("seed", range(8))
def test_restructuring_keeps_the_function_within_the_size_bound(seed):
    rng, length, states = Random(seed), 5, 2 + seed % 3
    model, atoms = hidden_markov_model(length, states, seed), [f"open({t})" for t in range(1, 6)]
    left_linear = (((((atoms[0]), atoms[1]), atoms[2]), atoms[3]), atoms[4])
    chain = model.circuit("open(_)", vtree="linear" if seed % 2 else left_linear)
    expected = values(model.circuit("open(_)"), atoms)
    tree = random_tree(atoms, rng)
    moved = restructure(chain, Regions.nested(tree))
    assert values(moved, atoms) == pytest.approx(expected)
    rows = max(layer.wiring.size for (layer,) in chain.layers)
    assert moved.size <= (length - 1) * rows**3 + 2 * length * rows**2
    other = hidden_markov_model(length, 2, seed + 1).circuit(atoms, vtree=tree)
    for both in (multiply(chain, other), multiply(other, chain)):
        assert values(both, atoms) == pytest.approx(expected * values(other, atoms))
        assert both.size <= chain.size**2 * other.size


def brackets(atoms):
    """One where the true atoms open brackets that the false ones close."""
    n, x = len(atoms), variables(2 * len(atoms))

    @cache
    def balanced(i, j):
        pairs = range(i + 1, j, 2)
        return sum(x[i] * balanced(i + 1, k) * x[n + k] * balanced(k + 1, j) for k in pairs) or 1

    return ArithmeticCircuit(balanced(0, n), "network", atoms)


def test_a_hidden_markov_model_times_a_grammar():
    chain = hidden_markov_model(8, 3).circuit("open(_)", vtree="linear")
    atoms = [f"open({t})" for t in range(1, 9)]
    grammar = brackets(atoms)
    assert tuple(grammar.properties()) == (True, True, True, False)
    both = multiply(chain, grammar.layered())
    weights = {
        tuple(given.values()): integrate(chain, given)
        for given in assignments(atoms)
        for depths in [np.cumsum([1 if value else -1 for value in given.values()])]
        if depths.min() == depths[-1] == 0
    }
    assert len(weights) == 14
    assert integrate(both) == pytest.approx(sum(weights.values()))
    expected = np.array(list(weights.values())) @ list(weights) / sum(weights.values())
    assert both.marginals() == pytest.approx(dict(zip(atoms, expected, strict=True)))
    assert both.size <= chain.size**2 * grammar.layered().size


def test_a_long_grammar_counts_its_sentences():
    atoms = [f"open({t})" for t in range(1, 31)]
    fair = plp.parse("0.5::open(T) :- between(1, 30, T).").circuit(atoms, vtree="linear")
    assert expectation(fair, brackets(atoms).layered()) == pytest.approx(comb(30, 15) / 16 / 2**30)


def test_products_too_small_for_doubles():
    one, other = (plp.parse(f"{p}::f(T) :- between(1, 40, T).").circuit("f(_)") for p in (1e-20, 1))
    assert integrate(multiply(one, other)).log == pytest.approx(40 * log(1e-20))
    assert cauchy_schwarz(one, other) == pytest.approx(-40 * log(1e-20))


def test_a_refusal_names_the_missing_property():
    model = plp.parse("0.5::a. 0.5::b. 0.5::c. 0.5::d.")
    halves = model.circuit(list("abcd"), vtree=(("a", "b"), ("c", "d")))
    grammar = brackets(list("abcd")).layered()
    x, y, not_x, not_y = variables(4)
    for missing, attempt in [
        ("compatible", lambda: multiply(halves, model.circuit("a"))),
        ("structured", lambda: multiply(grammar, grammar)),
        ("structured", lambda: multiply(halves, halves.arithmetic())),
        ("structured", lambda: restructure(grammar, "shallow")),
        ("smooth", ArithmeticCircuit((x + 1) * y - y, "network", 2).layered),
        ("decomposable", ArithmeticCircuit(not_y * (x * x + not_x - x * x), "network", 2).layered),
    ]:
        with pytest.raises(PropertyError, match=missing) as caught:
            attempt()
        assert caught.value.missing == missing
