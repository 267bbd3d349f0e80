"""The quick ways through listed and dense products agree with plain loops."""

from math import prod
from random import Random

import numpy as np
import pytest

import plp
from plp.circuit.circuit import CircuitBuilder, View
from plp.circuit.marginals import Evaluator
from plp.circuit.semiring import LOG, REAL
from plp.circuit.tape import forward_tape
from plp.circuit.wiring import Block, Dense, Sparse
from plp.compile.router import Router
from plp.costs import Costs


@pytest.fixture(params=[False, True], ids=["whole", "in pieces"])
def pieces(request, monkeypatch):
    """Small work is cut up and shared among threads, as large work is."""
    limits = {
        "circuit.tape.TERMS_IN_CACHE": 8,
        "circuit.tape._TERMS_WORTH_THREADS": 0,
        "circuit.tape._NARROWEST_TILE": 2,
        "circuit.semiring.TERMS_IN_CACHE": 8,
        "circuit.semiring._TERMS_WORTH_A_THREAD": 2,
        "circuit.semiring._FEWEST_TERMS_IN_GRID": 0,
        "circuit.dense._ENTRIES_IN_CACHE": 8,
        "circuit.dense._ENTRIES_WORTH_THREADS": 16,
        "circuit.dense._SMALLEST_MATRIX_PRODUCT": 4,
        "circuit.dense._PRODUCTS_OF_A_LARGE_CASE": 4,
        "circuit.dense._PRODUCTS_WORTH_TRANSPOSING": 0.5,
        "compile.tables.rows._ROWS_IN_CACHE": 16,
        "compile.tables.rows._MASKS_IN_CACHE": 64,
    }
    for name, value in limits.items() if request.param else ():
        monkeypatch.setattr(f"plp.{name}", value)


def random_layer(rng, lefts, rights):
    """Its rows are in order as a diagram's are, or in any order with any number of products."""
    size, depth = rng.integers(1, 8), rng.integers(1, 4)
    spread = [np.repeat, np.tile][:: rng.choice([1, -1])]
    out, left = spread[0](np.arange(size), depth), spread[1](rng.integers(lefts, size=depth), size)
    if rng.random() < 0.3:
        left = rng.integers(lefts, size=len(out))
    elif rng.random() < 0.5:
        out = rng.integers(size, size=rng.integers(30))
        left = rng.integers(lefts, size=len(out))
    right = rng.integers(rights, size=len(out))
    return Sparse(int(size), *(rows.astype(np.int32) for rows in (left, right, out)))


def by_loops(block, operands, above):
    """The outputs, and the gradient at the operands' rows."""
    nodes = np.zeros((block.starts[-1], *above.shape[1:]))
    nodes[1] = 1
    for node, row in enumerate((row for values in operands for row in values), 2):
        nodes[node] = row
    listed = block.sparse
    products = list(zip(listed.left, listed.right, listed.out, strict=True))
    for left, right, out in products:
        nodes[out] += nodes[left] * nodes[right]
    found = np.zeros_like(nodes)
    np.add.at(found, block.outputs, above)
    for left, right, out in reversed(products):
        found[left] += found[out] * nodes[right]
        found[right] += found[out] * nodes[left]
    return nodes[block.outputs], found[2 : block.sources]


@pytest.mark.parametrize("batches", [(), (1, 1), (2, 1), (1, 9), (9, 9)])
@pytest.mark.parametrize("semiring", [REAL, LOG])
@pytest.mark.parametrize("kind", [Block, Sparse, Dense])
def test_both_passes_of_a_wiring(kind, semiring, batches, pieces):
    for seed in range(20):
        rng, sizes, layers = np.random.default_rng(seed), [3, 4], []
        if kind is Block:
            count = 9
            for _ in range(rng.integers(6)):
                layers.append(random_layer(rng, count, count))
                count += layers[-1].size
            wiring = block = Block(9, layers, rng.integers(count, size=4))
        else:
            wiring = random_layer(rng, *sizes)
            if kind is Dense:
                lengths = tuple(rng.integers(1, 4, 5).tolist())
                tables = [tuple(rng.permutation(x).tolist()) for x in ([0, 1, 2, 4], [0, 2, 3])]
                wiring = Dense(lengths, *tables, tuple(rng.permutation([0, 1, 3, 4]).tolist()))
                sizes = [prod(lengths[axis] for axis in axes) for axes in tables]
            listed, first = wiring.sparse, 2 + sum(sizes)
            layer = Sparse(wiring.size, listed.left + 2, listed.right + 2 + sizes[0], listed.out)
            block = Block(first, [layer], first + np.arange(wiring.size))
        operands = [rng.random((size, *batches[i : i + 1])) for i, size in enumerate(sizes)]
        above = rng.random((wiring.size, *sorted(batches)[1:]))
        table, gradient = by_loops(block, operands, above)
        lifted = [np.asarray(semiring.lift(x), order=rng.choice(["C", "F"])) for x in operands]
        found = semiring.gradients(
            wiring, lifted.__getitem__, sizes, semiring.lift(above), [True, True]
        )
        np.testing.assert_allclose(
            semiring.ratio(semiring.join(wiring, lifted), semiring.one), table
        )
        np.testing.assert_allclose(semiring.ratio(np.concatenate(found), semiring.one), gradient)


def test_a_tape_forgets_dead_nodes():
    rows = np.arange(10).repeat(2)
    layers = [Sparse(10, np.tile([2, 3], 10), rows + 4 + 10 * i, rows) for i in range(100)]
    assert forward_tape(Block(14, layers, np.array([1013])), [12]).slots <= 34


@pytest.mark.parametrize("batch", [(), (70,)])
@pytest.mark.parametrize("weight", [1e-30, 1e-100, 1e-200])
def test_dense_joins_notice_an_underflow(weight, batch):
    """Only the second row survives the last join, and by then it is far below the first."""
    builder, pointwise = CircuitBuilder(), Dense((2,), (0,), (0,), (0,))
    first = table = builder.leaf((1, 2))
    for _ in range(19):
        table = builder.join(table, builder.leaf((1, 2)), pointwise)
    root = builder.join(table, builder.leaf((0, 1)), Dense((2,), (0,), (0,), ()))
    circuit = builder.build([root], [], {2: View(first, (1,))})
    weights = np.multiply.outer([0, 1, weight], np.ones(batch))
    found = Evaluator(circuit, [2], Costs(folded_products=0))(weights)
    np.testing.assert_allclose(found.log_evidence, 20 * np.log(weight))
    np.testing.assert_allclose(found.marginals, 1)


def test_a_cycle_in_pieces_has_the_answers_of_another_compiler(pieces):
    for seed in range(4):
        rng = Random(seed)
        edges = rng.sample([(a, b) for a in range(6) for b in range(6) if a != b], 14)
        text = "".join(f"{rng.random():.2f}::e({a},{b}).\n" for a, b in edges)
        model = plp.parse(text + "r(0). r(Y) :- r(X), e(X,Y). query(r(_)).")
        found = model.query(compiler=Router(("choice", "tables")))
        assert dict(found) == pytest.approx(dict(model.query(compiler="sdd")))


def test_blocks_of_cases_on_threads_keep_their_order_and_their_errors(monkeypatch):
    monkeypatch.setattr(Evaluator, "is_worth_threads", lambda self, cases: True)
    monkeypatch.setattr(Evaluator, "cases_per_block", lambda self, values: 8)
    model = plp.parse("0.5::a. 0.5::b. c :- a. c :- b. query(a).")
    chances = np.linspace(0.1, 0.9, 50)
    rows = [{"c": True, "P(a)": chance} for chance in chances]
    rows[20] = {"c": False, "b": True}
    with pytest.warns(Warning, match="1 of 50"):
        results = model.batch(rows)
    expected = 2 * chances / (1 + chances)
    expected[20] = np.nan
    np.testing.assert_allclose(results["a"], expected)


def test_a_block_of_cases_allows_for_the_small_tables_that_are_never_freed():
    builder = CircuitBuilder()
    step, table = Dense((2, 2), (0,), (0, 1), (1,)), builder.leaf((2, 3))
    for _ in range(2000):
        table = builder.join(table, builder.leaf((2, 3, 3, 2)), step)
    circuit = builder.build([], [table], {5: View(table, (0,))})
    costs = Costs(block_values=(1 << 20, 1 << 20))
    assert Evaluator(circuit, [5], costs).cases_per_block() * sum(circuit.sizes) <= 1 << 21
