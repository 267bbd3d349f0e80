"""The two passes agree with a sum over all ways to pick a row of each table."""

from fractions import Fraction
from math import log, prod
from random import Random

import numpy as np
import pytest

from plp.algebra.counting import count_distribution, marginals_given_count
from plp.circuit.best import best_worlds
from plp.circuit.circuit import Circuit, CircuitBuilder, View
from plp.circuit.gates import Gates
from plp.circuit.marginals import Evaluator
from plp.circuit.sampling import Sampler
from plp.circuit.semiring import LOG, REAL
from plp.circuit.storage import circuit_from_arrays, circuit_to_arrays
from plp.circuit.wiring import Dense, Sparse
from plp.limits import Monitor


def random_dense(rng):
    lengths = tuple(rng.randint(1, 6) for _ in range(rng.randint(0, 6)))
    tables = [[], [], []]
    for axis in rng.sample(range(len(lengths)), len(lengths)):
        for table in rng.sample(tables, rng.randint(2, 3)):
            table.insert(rng.randint(0, len(table)), axis)
    return Dense(lengths, *map(tuple, tables))


@pytest.mark.parametrize("batches", [(), (1, 1), (1, 7), (7, 1), (7, 7)])
@pytest.mark.parametrize("semiring", [REAL, LOG])
def test_a_dense_join_equals_its_listed_products(semiring, batches, monkeypatch):
    monkeypatch.setattr("plp.circuit.dense._ENTRIES_WORTH_THREADS", 200)
    for seed in range(60):
        wiring, numbers = random_dense(Random(seed)), np.random.default_rng(seed)
        left, right = (
            numbers.random((prod(wiring.lengths[a] for a in axes), *batches[i : i + 1]))
            for i, axes in enumerate((wiring.left, wiring.right))
        )
        listed = wiring.sparse
        terms = left[listed.left] * right[listed.right]
        expected = np.zeros((wiring.size, *terms.shape[1:]))
        np.add.at(expected, listed.out, terms)
        result = semiring.contract(wiring, semiring.lift(left), semiring.lift(right))
        assert result == pytest.approx(semiring.lift(expected))


def random_circuit(rng):
    """A circuit, and for its root every world as the leaf rows that it uses."""
    builder, open_tables, views, outcome = CircuitBuilder(), [], {}, 2
    for _ in range(rng.randint(2, 7)):
        size = rng.randint(1, 3)
        leaf = builder.leaf(tuple(range(outcome, outcome + size)))
        views[outcome] = View(leaf, (0,))
        open_tables.append((leaf, [[(outcome + row,)] for row in range(size)]))
        outcome += size
    while len(open_tables) > 1:
        (left, ones), (right, others) = open_tables.pop(), open_tables.pop()
        pairs = [(a, b) for a in range(len(ones)) for b in range(len(others))]
        size = rng.randint(1, 3)
        listed = [(a, b, rng.randrange(size)) for a, b in pairs if rng.random() < 0.9 or not a + b]
        worlds = [[] for _ in range(size)]
        for a, b, out in listed:
            worlds[out] += [one + other for one in ones[a] for other in others[b]]
        table = builder.join(left, right, Sparse(size, *np.array(listed).T))
        open_tables.insert(rng.randint(0, len(open_tables)), (table, worlds))
    ((root, worlds),) = open_tables
    circuit = Circuit(builder.leaves, builder.joins, builder.sizes, [root], [], views)
    return circuit, [world for row in worlds for world in row]


def as_block(circuit):
    """The same circuit with all its joins in one block, after a round trip through storage."""
    builder, leaves = CircuitBuilder(), [leaf for leaf in circuit.leaves if leaf]
    ends = np.cumsum([2, *(circuit.sizes[leaf] for leaf in leaves)])
    gates = Gates(ends[-1], Monitor())
    nodes = {leaf: np.arange(ends[i], ends[i + 1]) for i, leaf in enumerate(leaves)}
    for table, (operands, wiring) in circuit.joins.items():
        nodes[table] = gates.join(wiring, [nodes[x] for x in operands])
    operands = tuple(builder.leaf(circuit.leaves[leaf]) for leaf in leaves)
    root = builder.block(operands, gates.block(nodes[circuit.roots[0]]))
    block = circuit_from_arrays(
        circuit_to_arrays(builder.build([root], [], circuit.views)), Monitor()
    )
    assert circuit.is_structured and not block.is_structured
    return block


@pytest.mark.parametrize("seed", range(30))
def test_worlds_samples_and_counts_of_a_block(seed):
    rng, monitor = Random(seed), Monitor()
    circuit, worlds = random_circuit(rng)
    if not worlds:
        return
    block, literals = as_block(circuit), list(circuit.views)
    weights = np.array([0, 1, *(rng.uniform(0.1, 1) for _ in circuit.outcomes[2:])])
    truths = np.array([[x in world for x in literals] for world in worlds])
    mass = np.array([weights[list(world)].prod() for world in worlds])
    best = best_worlds(block, weights, {}, literals, 5, monitor)
    assert [world.score for world in best] == pytest.approx(np.log(np.sort(mass)[::-1][:5]))
    assert best[0].truths == truths[mass.argmax()].tolist()
    drawn = Sampler(block, weights, literals, monitor).draw(20_000, np.random.default_rng(0))
    assert drawn.mean(axis=1) == pytest.approx(mass @ truths / mass.sum(), abs=0.02)
    counts = np.bincount(truths.sum(axis=1), mass, len(literals) + 1)
    assert count_distribution(block, weights, literals, monitor) == pytest.approx(
        counts / mass.sum()
    )
    own = mass * (truths.sum(axis=1) == counts.argmax())
    given = marginals_given_count(block, weights, literals, counts.argmax(), literals, monitor)
    assert given.marginals == pytest.approx(own @ truths / own.sum())


@pytest.mark.parametrize("form", [lambda circuit: circuit, as_block], ids=["joins", "block"])
@pytest.mark.parametrize("batch", [None, 1, 5, 100])
@pytest.mark.parametrize("least_exponent", [0, -200])
def test_marginals_evidence_and_gradient_match_exact_sums(batch, least_exponent, form):
    for seed in range(40):
        rng = Random(seed)
        circuit, worlds = random_circuit(rng)
        if not worlds:
            continue
        rest = [rng.random() * 10 ** rng.uniform(least_exponent, 0) for _ in circuit.outcomes[2:]]
        weights, likelihood = np.array([0, 1, *rest]), np.array([0.25, 0.5])
        mass = {
            world: prod(Fraction(weights[o]) for o in world) * Fraction(likelihood[int(2 in world)])
            for world in worlds
        }
        total = sum(mass.values())
        shares = [
            float(sum(m for world, m in mass.items() if outcome in world) / total)
            for outcome in range(len(weights))
        ]
        if batch:
            weights, likelihood = weights[:, None], np.tile(likelihood[:, None], batch)
        evaluate = Evaluator(form(circuit), list(circuit.views))
        for gradient in (False, True):
            posterior = evaluate(weights, {2: likelihood}, gradient=gradient)
            expected = log(total.numerator) - log(total.denominator)
            assert posterior.log_evidence == pytest.approx(expected, abs=1e-9)
            marginals = posterior.marginals.reshape(len(circuit.views), -1)[:, -1]
            assert marginals == pytest.approx(
                [shares[o] for o in circuit.views], abs=1e-300, rel=1e-9
            )
        used = (posterior.gradient * weights).reshape(len(weights), -1)[2:, -1]
        assert used == pytest.approx(shares[2:], abs=1e-12)


def test_an_overflow_in_a_dense_join_is_noticed():
    builder, rows = CircuitBuilder(), 2000
    left, right = builder.leaf((2,) * rows), builder.leaf((3,) * rows)
    root = builder.join(left, right, Dense((rows,), (0,), (0,), (0,)))
    views = {4: View(left, (0,))}
    circuit = Circuit(builder.leaves, builder.joins, builder.sizes, [root], [], views)
    posterior = Evaluator(circuit, [4])(np.array([0, 1, 1e200, 1e200]))
    assert posterior.marginals == pytest.approx([1 / rows])
    assert posterior.log_evidence == pytest.approx(log(rows) + 400 * log(10))
