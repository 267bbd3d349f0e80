"""The layer against all worlds and against the numpy evaluator, on both engines."""

import copy
import io
import math
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from random_programs import draw

import plp
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError, UnknownPredicateError

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("seeded_torch")

BACKENDS = pytest.mark.parametrize("backend", ["auto", "torch"])
COMPILERS = pytest.mark.parametrize("compiler", ["tables", "bdd", "sdd", "states"])
ALARM = """
0.1::burglary. 0.2::earthquake. 0.2::size(small); 0.3::size(large).
0.9::alarm :- burglary. alarm :- earthquake, size(large). 0.8::calls :- alarm. 0.1::calls.
query(burglary). query(alarm).
"""


def chain(length):
    """Its evidence has a probability far below the smallest double."""
    return plp.parse(f"""
        0.5::s(0). 0.1::flip(T) :- between(1, {length}, T).
        0.001::noise(T) :- between(1, {length}, T).
        s(T) :- T > 0, U is T - 1, (s(U), \\+flip(T) ; \\+s(U), flip(T)).
        seen(T) :- noise(T), (s(T) ; flip(T)).
        evidence(seen(T)) :- between(1, {length}, T).
        query(s(0)). query(s(7)).
    """)


@cache
def possible_programs(seeds):
    return [p for p in map(draw, seeds) if p.evidence_probability > 0]


def random_inputs(layer, cases):
    """Near the program's own, with the sums of disjunctions kept."""
    choice = torch.tensor(layer.columns.choice_of)
    raw = torch.rand(cases, len(choice), dtype=torch.float64) + 0.1
    sums = raw.new_zeros(cases, len(layer.columns.choices)).index_add(1, choice, raw)
    return raw / (sums + torch.tensor(~layer.columns.closed) * 0.7)[:, choice]


@BACKENDS
@COMPILERS
def test_answers_match_all_worlds(backend, compiler):
    for program in possible_programs(range(25)):
        layer = (
            plp.parse(str(program)).compile(compiler=compiler).to_torch(backend=backend).double()
        )
        answers = dict(zip(layer.outputs, layer().tolist(), strict=True))
        assert answers == pytest.approx(program.answers()), str(program)
        assert layer.log_evidence().exp().item() == pytest.approx(program.evidence_probability)


@BACKENDS
@COMPILERS
def test_batches_match_the_numpy_evaluator(backend, compiler):
    for program in possible_programs(range(100, 115)):
        atoms = [str(literal.atom) for literal in program.evidence]
        model = plp.parse(str(replace(program, evidence=())))
        compiled = model.compile(observable=atoms, compiler=compiler)
        layer = compiled.to_torch(backend=backend, log=True).double()
        inputs = random_inputs(layer, 11)
        evidence = torch.rand(11, len(layer.observable), dtype=torch.float64)
        logs, log_evidence = layer(inputs, evidence), layer.log_evidence(inputs, evidence)
        for case in (0, 10):
            expected = compiled.query(
                probabilities=dict(zip(layer.inputs, inputs[case].tolist(), strict=True)),
                virtual_evidence={
                    atom: (e, 1 - e)
                    for atom, e in zip(layer.observable, evidence[case].tolist(), strict=True)
                },
            )
            assert logs[case].exp().tolist() == pytest.approx(list(expected.values()))
            assert log_evidence[case].item() == pytest.approx(expected.log_evidence)


@BACKENDS
@COMPILERS
def test_gradcheck_on_random_programs(backend, compiler):
    checked = 0
    for program in possible_programs(range(200, 212)):
        compiled = plp.parse(str(program)).compile(compiler=compiler)
        layer = compiled.to_torch(backend=backend).double()
        inputs = random_inputs(layer, 3).requires_grad_()
        if layer.inputs and inputs.max() < 1:
            assert torch.autograd.gradcheck(layer, inputs, fast_mode=True)
            assert torch.autograd.gradcheck(layer.log_evidence, inputs, fast_mode=True)
            checked += 1
    assert checked >= 5


@BACKENDS
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("queries", [(), "calls"])
def test_gradcheck_with_noisy_evidence(backend, log, queries):
    compiled = plp.parse(ALARM).compile(queries, ["calls", "size(_)"], own_queries=not queries)
    layer = compiled.to_torch(backend=backend, log=log).double()
    evidence = torch.rand(3, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(layer, (random_inputs(layer, 3).requires_grad_(), evidence))


@BACKENDS
def test_gradients_are_exact_at_zero_and_one(backend):
    compiled = plp.parse("0.5::a. 0.5::b. 0.5::c. q :- a, b. q :- \\+a, c. query(q).").compile()
    corners = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 3).requires_grad_()
    a, b, c = corners.T
    (expected,) = torch.autograd.grad((a * b + (1 - a) * c).sum(), corners)
    layer = compiled.to_torch(["a", "b", "c"], backend=backend)
    assert torch.equal(torch.autograd.grad(layer(corners).sum(), corners)[0], expected)
    logs = compiled.to_torch(["a", "b", "c"], backend=backend, log=True)(corners)
    assert torch.equal(logs.exp(), layer(corners))
    assert torch.equal(torch.autograd.grad(logs.sum(), corners)[0], expected * layer(corners))


@BACKENDS
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_deep_circuit_does_not_underflow(backend, dtype):
    compiled = chain(120).compile()
    expected, layer = compiled.query(), compiled.to_torch(backend=backend).to(dtype)
    assert expected.log_evidence < -800
    easy = torch.full_like(layer.defaults, 0.99)
    inputs = torch.stack([easy] * 17 + [layer.defaults]).requires_grad_()
    answers, logs = layer(inputs), layer.log_evidence(inputs)
    assert answers.dtype == logs.dtype == dtype
    assert answers[-1].tolist() == pytest.approx(list(expected.values()), rel=1e-4)
    assert logs[-1].item() == pytest.approx(expected.log_evidence, rel=1e-6)
    noise = layer.inputs.index("noise(5)")
    (slopes,) = torch.autograd.grad(logs.sum(), inputs)
    assert slopes[:, noise].tolist() == pytest.approx([1 / 0.99] * 17 + [1000], rel=1e-4)
    column, step = layer.inputs.index("flip(7)"), 1e-6
    moved = compiled.query(probabilities={"flip(7)": 0.1 + step})["s(7)"]
    (slopes,) = torch.autograd.grad(answers[-1, 1], inputs)
    assert slopes[-1, column].item() == pytest.approx((moved - expected["s(7)"]) / step, rel=1e-3)


def test_threads_share_a_large_batch(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    compiled = chain(30).compile()
    kernel, operations = compiled.to_torch(), compiled.to_torch(backend="torch")
    inputs = (torch.rand(5003, len(kernel.inputs)) * 0.9 + 0.05).requires_grad_()
    ours, theirs = kernel(inputs), operations(inputs)
    torch.testing.assert_close(ours, theirs)
    slopes = [torch.autograd.grad(answers.sum(), inputs)[0] for answers in (ours, theirs)]
    torch.testing.assert_close(*slopes, atol=1e-4, rtol=1e-3)


@BACKENDS
def test_evidence_by_name_and_batches_of_any_shape(backend):
    compiled = plp.parse(ALARM).compile(observable=["calls", "size(_)"])
    layer = compiled.to_torch(backend=backend)
    cases = [{"calls": True}, {"calls": False, "size( large )": True}, {}]
    answers = layer(layer.defaults.expand(2, 1, -1), layer.observe(cases))
    assert answers.shape == (2, 3, 2)
    for row, case in zip(answers[1].tolist(), cases, strict=True):
        assert row == pytest.approx(list(compiled.query(evidence=case).values()), rel=1e-5)
    assert layer.observe([["\\+calls"]])[0, 0] == 0
    assert layer.observe([["\\+size(_)"]])[0, 1:].tolist() == [0, 0]
    assert layer(torch.empty(0, len(layer.inputs))).shape == (0, 2)
    with pytest.raises(TypeError, match="a list"):
        layer.observe({"calls": False})


def test_the_semantic_loss_is_minus_the_log_probability_of_the_constraint():
    program = "0.5::a. 0.5::b. one :- a, \\+b ; b, \\+a. evidence(one)."
    layer = plp.parse(program).compile().to_torch(["a", "b"])
    loss = layer.semantic_loss(torch.tensor([[0.9, 0.2], [1, 0], [1, 0]]))
    assert loss.item() == pytest.approx(-math.log(0.9 * 0.8 + 0.1 * 0.2) / 3)


def test_virtual_evidence_above_one_counts_in_the_likelihood():
    compiled = plp.parse("0.5::a. virtual_evidence(a, 30, 10). query(a).").compile()
    layer = compiled.to_torch("a").double()
    assert layer().tolist() == pytest.approx([0.75])
    assert layer.log_evidence().item() == pytest.approx(math.log(20))


def test_a_device_other_than_the_cpu_gets_torch_operations():
    layer = plp.parse(ALARM).compile(observable="calls").to_torch().to("meta")
    inputs = layer.defaults.expand(5, -1).clone().requires_grad_()
    answers = layer(inputs, layer.observe([["calls"]]))
    answers.sum().backward()
    assert (answers.device.type, answers.shape) == ("meta", (5, 2))
    assert (inputs.grad.device.type, inputs.grad.shape) == ("meta", inputs.shape)


def test_stored_circuits_and_copies_give_the_same_layer(tmp_path):
    compiled = plp.parse(ALARM).compile(observable="calls")
    compiled.save(tmp_path / "alarm.plpc")
    layer = compiled.to_torch()
    expected = layer()
    stored = plp.load(tmp_path / "alarm.plpc").to_torch()
    for other in (stored, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert other.inputs == layer.inputs
        assert torch.equal(other(), expected)


def test_parameters_are_learnt_and_saved():
    model = plp.parse("""
        t(_)::coin(N) :- member(N, [1, 2]).
        0.2::die(a); t(0.1)::die(b); t(_)::die(c).
        t(0.5, X)::likes(X) :- member(X, [tea, rum]).
        :- use_module(library(lists)).
    """)
    program = model.to_torch(observable=["coin(_)", "die(_)", "likes(_)"])
    cases = [["coin(1)", "coin(2)", "die(b)", "likes(tea)", "likes(rum)"]] * 2
    cases += [["coin(1)", "\\+coin(2)", "die(c)", "likes(tea)", "\\+likes(rum)"]]
    cases += [["\\+coin(1)", "coin(2)", "\\+die(a)", "\\+die(b)", "\\+die(c)", "\\+likes(tea)"]]
    evidence, optimiser = program.observe(cases), torch.optim.Adam(program.parameters(), lr=0.1)
    for _ in range(150):
        optimiser.zero_grad()
        (-program.log_evidence(evidence=evidence).sum()).backward()
        optimiser.step()
    expected = {"coin(N)": 0.75, "die(b)": 0.4, "die(c)": 0.2, "likes(tea)": 0.75}
    assert dict(program.learnt()) == pytest.approx(expected | {"likes(rum)": 2 / 3}, abs=2e-3)
    torch.save(program.state_dict(), file := io.BytesIO())
    fresh = model.to_torch(observable=["coin(_)", "die(_)", "likes(_)"])
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert fresh.learnt() == program.learnt()


@COMPILERS
def test_networks_give_the_probabilities_of_their_labels(compiler):
    model = plp.parse("""
        nn(reader, [X], Y, [0, 1, 2]) :: digit(X, Y).
        nn(alike, [X, Y]) :: same(X, Y).
        0.5::noise.
        sum(S) :- digit(a, A), digit(b, B), S is A + B.
        both :- same(a, b), sum(0), noise.
    """)
    reader = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Softmax(-1))

    class Alike(torch.nn.Module):
        def forward(self, one, other):
            return (one - 2 * other).sum(1).sigmoid()

    networks = {"reader": reader, "alike": Alike()}
    program = model.to_torch(["sum(_)", "both"], "sum(_)", networks=networks, compiler=compiler)
    data = {"a": torch.randn(5, 4), "b": torch.randn(5, 4)}
    a, b = (reader(data[name]).tolist() for name in "ab")
    sums = torch.tensor(np.array(list(map(np.convolve, a, b))), dtype=torch.float32)
    answers = dict(zip(program.outputs, program(data).T, strict=True))
    torch.testing.assert_close(torch.stack([answers[f"sum({s})"] for s in range(5)], 1), sums)
    torch.testing.assert_close(answers["both"], Alike()(data["a"], data["b"]) * sums[:, 0] / 2)
    labels = program.observe(f"sum({s})" for s in range(5))
    torch.testing.assert_close(program.log_evidence(data, labels), sums.diag().log())
    assert list(program.parameters()) == list(reader.parameters())


def test_mistakes_with_networks_are_named():
    model = plp.parse("nn(net, [X], Y, [a, b]) :: kind(X, Y). query(kind(x, a)).")
    with pytest.raises(UnknownPredicateError, match="network `net`"):
        model.to_torch()
    program = model.to_torch(networks={"net": torch.nn.Identity()})
    with pytest.raises(ValueError, match="no tensor for 'x'"):
        program({"y": torch.ones(1, 2)})
    with pytest.raises(TypeError, match="a dict of tensors"):
        program(torch.ones(2, 2))
    with pytest.raises(ValueError, match="gave a value of type tuple"):
        model.to_torch(networks={"net": torch.nn.GRU(2, 2)})({"x": torch.ones(1, 2)})
    with pytest.raises(ValueError, match="must give 2 probabilities"):
        program({"x": torch.ones(1, 3)})
    with pytest.raises(InvalidProbabilityError, match=r"`kind\(x,a\)` add up to 0.4"):
        program({"x": torch.full((1, 2), 0.2)})


def test_wrong_inputs_are_refused_by_name():
    layer = (
        plp.parse(ALARM).compile(observable=["alarm", "calls"]).to_torch(["burglary", "size(_)"])
    )
    for inputs, message in [
        ([1.5, 0, 0], "`burglary` is 1.5"),
        ([math.nan, 0, 0], "`burglary` is nan"),
        ([0, 0.7, 0.7], "add up to 1.4"),
    ]:
        with pytest.raises(InvalidProbabilityError, match=message):
            layer(torch.tensor(inputs))
    with pytest.raises(InvalidProbabilityError, match="`calls` is -1"):
        layer(evidence=torch.tensor([1, -1]))
    with pytest.raises(ValueError, match="which are 3"):
        layer(torch.ones(4, 2))
    with pytest.raises(UnknownPredicateError, match="cals"):
        layer.observe([["cals"]])
    with pytest.raises(InconsistentEvidenceError, match="true and false"):
        layer.observe([["calls", "\\+calls"]])
    evidence = layer.observe([[], ["alarm"], []])
    with pytest.raises(InconsistentEvidenceError, match="case 1"):
        layer(torch.zeros(3), evidence)
    assert layer.log_evidence(torch.zeros(3), evidence)[1] == -math.inf


def test_learnt_heads_use_all_of_their_disjunction():
    model = plp.parse("t(_)::side(l); t(_)::side(r). 0.9::hit :- side(l). 0.6::hit :- side(r).")
    program = model.to_torch(observable="hit")
    seen = program.observe(["hit"] * 3 + ["\\+hit"] * 7)
    optimiser = torch.optim.Adam(program.parameters(), 0.5)
    for _ in range(100):
        optimiser.zero_grad()
        (loss := -program.log_evidence(None, seen).sum()).backward()
        optimiser.step()
    assert sum(p for _, p in program.learnt()) == pytest.approx(1)
    assert -loss.item() == pytest.approx(3 * math.log(0.6) + 7 * math.log(0.4), abs=0.01)


@BACKENDS
@pytest.mark.parametrize(
    "text",
    [
        r"0.99999999::ok. 1e-8::b. c :- \+ok ; b. evidence(c). query(b).",
        r"0.49999999::x; 0.5::y. 1e-8::b. c :- \+x, \+y ; b. evidence(c). query(b).",
        "1e-50::a. 0.5::b. c :- a. c :- a, b. evidence(c). query(b).",
        "1e-50::a. 1e-50::b. c :- a ; b. evidence(c). query(b).",
    ],
)
def test_the_programs_own_labels_are_not_rounded(backend, text):
    model = plp.parse(text)
    for layer in (model.compile().to_torch(backend=backend), model.to_torch(backend=backend)):
        assert layer().dtype == torch.float32
        assert layer().item() == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize("logits", [False, True])
def test_a_tiny_learnt_probability_keeps_its_logarithm_and_gradient(logits):
    program = plp.parse("t(1e-60)::a.").to_torch(observable="a", logits=logits)
    for log in (
        program.log_evidence(None, torch.ones(1)),
        program.log_probability([{"query": "a"}]),
    ):
        assert log.dtype == torch.float32
        assert log.item() == pytest.approx(math.log(1e-60))
        (gradient,) = torch.autograd.grad(log, list(program.parameters()))
        assert gradient.tolist() == pytest.approx([1, -1])


def test_no_head_is_trained_once_an_example_needs_it():
    program = plp.parse("t(_)::a; t(_)::b. t(_)::c; t(_)::d.").to_torch(observable=list("abcd"))
    seen = program.observe([["\\+a", "\\+b", "c"], ["a"]])
    assert program.eval().log_evidence(None, seen)[0] == -math.inf
    assert program.train().log_evidence(None, seen).isfinite().all()
    assert program.layer.learnt.closed.tolist() == [False] * 5 + [True]


def test_the_instances_of_a_pattern_come_in_natural_order():
    model = plp.parse("0.5::y(n10). 0.5::y(10). 0.5::y(-1). 0.5::y(n9). 0.5::y(2). 0.5::y(-2).")
    natural = ("y(-2)", "y(-1)", "y(2)", "y(10)", "y(n9)", "y(n10)")
    layer, program = model.compile("y(_)", "y(_)").to_torch(), model.to_torch("y(_)", "y(_)")
    assert layer.inputs == layer.observable == layer.outputs == natural
    assert program.observable == program.outputs == natural
    assert model.compile("y(_)").to_torch("y(_)").inputs == natural
    assert model.compile(observable=["y(10)", "y(2)"]).observable == ("y(10)", "y(2)")


def test_a_kernel_runs_where_it_cannot_be_cached(monkeypatch):
    from numba.core.caching import CacheImpl

    from plp.tensor.simd import cached_njit

    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert cached_njit()(lambda x: x + 1)(1) == 2
