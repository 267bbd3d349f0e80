"""Each task with each feature of the language, against a joint table that is worked out by hand."""

import re
from math import log

import numpy as np
import pytest

import plp
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError, NegativeCycleError

pytestmark = pytest.mark.filterwarnings("error")

PAIR = r"0.3::a. 0.6::b :- a. 0.2::b :- \+a."
READINGS = r"""
    0.3::a. 0.5::b. evidence(o(X)) :- between(1,400,X).
    0.01::o(X) :- between(1,400,X), a. 0.0101::o(X) :- between(1,400,X), \+a.
"""
# A program, the weights of (a, b) = 00, 01, 10, 11, and the logarithm of a factor that all share.
FEATURES = {
    "virtual evidence": (f"{PAIR} virtual_evidence(b,40,10).", (5.6, 5.6, 1.2, 7.2), 0),
    "virtual evidence on a negation": (
        rf"{PAIR} virtual_evidence(\+b,0,0.5).",
        (0, 0.07, 0, 0.09),
        0,
    ),
    "a cycle": ("0.3::a. 0.4::b. 0.5::a :- b. 0.6::b :- a. evidence(b).", (0, 0.14, 0, 0.368), 0),
    "findall": (
        r"0.3::f(1). 0.6::f(2). a :- findall(X,f(X),[_]). b :- f(1). evidence(\+ (a,b)).",
        (0.28, 0.18, 0.42, 0),
        0,
    ),
    "a negated head": (r"0.3::a. 0.8::b. 0.5::\+b :- a.", (0.14, 0.56, 0.18, 0.12), 0),
    "a harmless cycle through negation": (
        r"0.3::g. 0.4::h. a :- g, \+b. b :- \+g, \+a. b :- h.",
        (0, 0.82, 0.18, 0),
        0,
    ),
    "a disjunction": ("0.3::a; 0.5::b.", (0.2, 0.5, 0.3, 0), 0),
    "subquery": ("0.3::x. 0.4::b. P::a :- subquery(x,P).", (0.42, 0.28, 0.18, 0.12), 0),
    "no chance": ("a. b :- fail.", (0, 0, 1, 0), 0),
    "tiny probabilities": (
        "3e-200::a. 1e-200::b. 1e-200::c. e :- a, c. e :- b, c. evidence(e).",
        (0, 1, 3, 3e-200),
        -400 * log(10),
    ),
    "long evidence": (READINGS, (0.35 * 1.01**400, 0.35 * 1.01**400, 0.15, 0.15), 400 * log(0.01)),
}
REFUSALS = {
    "impossible evidence": (rf"{PAIR} c :- a, \+a. evidence(c).", InconsistentEvidenceError, "`c`"),
    "impossible virtual evidence": (
        f"{PAIR} virtual_evidence(a,0,0).",
        InconsistentEvidenceError,
        r"`virtual_evidence\(a,0,0\)`",
    ),
    "a cycle through negation": (
        r"0.3::g. a :- g, \+b. b :- \+a.",
        NegativeCycleError,
        "chooses g",
    ),
}
ATOMS = ["a", "b"]
A, B = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])


def close(expected, tolerance=1e-9):
    return pytest.approx(expected, abs=tolerance)


def entropy(*chances):
    return -sum(p * log(p) for p in chances if p)


def query(text, p, log_evidence):
    answers = plp.parse(text).query(ATOMS)
    assert [*answers.values(), answers.log_evidence] == close([p @ A, p @ B, log_evidence])


def batch(text, p, log_evidence):
    model, q = plp.parse(text), p * (1 + 2 * B)
    for asked in (model, model.compile(observable=ATOMS)):
        answers = asked.batch([{"virtual_evidence": {"b": (3, 1)}}], "a")[0]
        assert answers["a"] == close(q @ A / q.sum())
        assert answers.log_evidence == close(log_evidence + log(q.sum()))


def approximate(text, p, _):
    estimates = plp.parse(text).approximate(ATOMS, tolerance=0.02)
    assert list(estimates.values()) == close([p @ A, p @ B], 0.04)


def mpe(text, p, _):
    found = np.zeros(4)
    for world in plp.parse(text).mpe(ATOMS, k=50):
        found[2 * world.assignment["a"] + world.assignment["b"]] += world.probability
    assert found == close(p)


def best_values(text, p, _):
    best = plp.parse(text).map(ATOMS)
    assert [best.probability, p[2 * best.assignment["a"] + best.assignment["b"]]] == close(
        [p.max()] * 2
    )


def sample(text, p, _):
    samples = plp.parse(text).sample(ATOMS, n=5000, seed=1, full=True)
    assert {atom.split("(")[0] for atom in samples.atoms} <= set(re.findall(r"\w+", text))
    a, b = (samples.values[:, samples.atoms.index(atom)] for atom in ATOMS)
    assert np.bincount(2 * a + b, minlength=4) / 5000 == close(p, 0.03)


def explain(text, p, _):
    explanation = plp.parse(text).explain("a")["a"]
    assert explanation.probability == close(p @ A)
    proofs = [proof.probability for proof in explanation.proofs]
    assert max(proofs) - 1e-9 <= p @ A <= sum(proofs) + 1e-9
    shown = " ".join(step.atom for proof in explanation.proofs for step in proof.steps)
    assert set(re.findall(r"[a-z]\w*", shown)) <= set(re.findall(r"\w+", text))


def count(text, p, log_evidence):
    model, one = plp.parse(text), p[1] + p[2]
    assert model.count(ATOMS).counts == close([p[0], one, p[3]])
    given = model.given_count(ATOMS, 1)
    assert [given["a"], given.log_evidence] == close([p[2] / one, log_evidence + log(one)])


def suggest(text, p, _):
    apart = entropy(p @ A, 1 - p @ A) + entropy(p @ B, 1 - p @ B)
    assert plp.parse(text).suggest("a", among="b")[0].information == close(apart - entropy(*p))


def information(text, p, _):
    model = plp.parse(text)
    worlds = model.mpe(ATOMS, k=50)
    assert model.entropy(ATOMS) == close(entropy(*(world.probability for world in worlds)))
    assert model.divergence(queries=ATOMS, evidence="a").kl == close(-log(p @ A))


def utility(text, p, _):
    paid = A + 2 * (1 - B)
    moments = plp.parse(rf"{text} utility(a,1). utility(\+b,2).").utility()
    assert list(moments) == close([p @ paid, p @ paid**2 - (p @ paid) ** 2])


def decide(text, p, _):
    more = r"?::d. won :- \+d, a. utility(won,1). utility(\+d,-0.35). utility(\+b,2)."
    strategy = plp.parse(f"{text} {more}").decide()
    assert strategy.decisions == {"d": p @ A < 0.35}
    assert strategy.utility == close(max(p @ A - 0.35, 0) + 2 * (1 - p @ B))


def learn(text, p, log_evidence):
    """One example in a thousand has `rare`, which only `a` can cause."""
    fit = plp.parse(f"{text}\nt(_)::rare :- a.").learn([{"rare": True}] + [{"rare": False}] * 999)
    assert float(fit.program.split("\n")[-2].split("::")[0]) == close(0.001 / (p @ A), 1e-5)
    assert fit.log_likelihood / 1000 == close(log_evidence - entropy(0.001, 0.999))


def polynomial(text, p, _):
    model = plp.parse(text)
    assert model.polynomial(ATOMS)(2, -3) == close(p @ [1, -3, 2, -6])
    for vtree in (None, "linear"):
        assert model.circuit(ATOMS, vtree=vtree).marginals() == close({"a": p @ A, "b": p @ B})


TASKS = [
    query, approximate, mpe, best_values, sample, explain, count, suggest, information,
    utility, decide, learn, polynomial,
]  # fmt: skip


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("task", [*TASKS, batch])
def test_a_task_works_with_a_feature(task, feature):
    text, weights, log_factor = FEATURES[feature]
    task(text, np.array(weights) / sum(weights), log(sum(weights)) + log_factor)


@pytest.mark.parametrize("feature", REFUSALS)
@pytest.mark.parametrize("task", TASKS)
def test_a_task_refuses_with_the_reason(task, feature):
    text, error, reason = REFUSALS[feature]
    with pytest.raises(error, match=reason):
        task(text, np.full(4, 0.25), 0)


@pytest.mark.parametrize(("label", "command"), [("?", decide), ("t(_)", learn)])
@pytest.mark.parametrize("task", TASKS)
def test_another_tasks_label_points_to_that_task(task, label, command):
    if task is not command:
        with pytest.raises(InvalidProbabilityError, match=f"plp {command.__name__}"):
            task(f"{label}::a. 0.5::b.", np.full(4, 0.25), 0)


NETWORK = """network pair {}
variable x { type discrete [ 2 ] { on, off }; }
variable y { type discrete [ 2 ] { on, off }; }
probability ( x ) { table 0.3, 0.7; }
probability ( y | x ) { (on) 0.6, 0.4; (off) 0.2, 0.8; }
"""


@pytest.mark.parametrize("task", [*TASKS, batch])
def test_a_task_works_with_a_network_file(task, tmp_path, monkeypatch):
    (tmp_path / "pair.bif").write_text(NETWORK)

    def beside_the_network(text):
        (tmp_path / "more.pl").write_text(text)
        return plp.load(tmp_path / "pair.bif", tmp_path / "more.pl")

    monkeypatch.setattr(plp, "parse", beside_the_network)
    task("a :- x(on). b :- y(on).", np.array([0.56, 0.14, 0.12, 0.18]), 0)


def test_entropy_refuses_a_probability_whose_inverse_is_no_double():
    with pytest.raises(plp.PlpError, match="below 1e-308"):
        plp.parse("1e-320::a. evidence(a).").entropy()


@pytest.mark.parametrize("feature", ["virtual evidence", "a cycle", "findall", "long evidence"])
def test_a_stored_circuit_answers_in_torch(feature, tmp_path):
    torch = pytest.importorskip("torch")
    text, weights, _ = FEATURES[feature]
    plp.parse(f"{text} 0.5::x. c :- x, a.").compile("c").save(tmp_path / "c.plpc")
    layer = plp.load(tmp_path / "c.plpc").to_torch("x", backend="torch")
    assert layer(torch.tensor([[0.25]])).item() == close(0.25 * (weights @ A) / sum(weights), 1e-5)
