"""The structures of a semantic layer, against sums over all labels and all latent units."""

import copy
import itertools
import math
import pickle

import pytest

import plp
from plp.algebra import PropertyError
from plp.compile.router import Router
from plp.errors import InconsistentEvidenceError

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("seeded_torch")

RULES = r"""
0.2::hue(r); 0.3::hue(g); 0.5::hue(b).  0.4::big.  0.3::night.  0.6::luck.
seen :- big, luck.  seen :- \+night, \+hue(b).
bad :- night, hue(g).  bad :- hue(r), \+big, luck.
evidence(\+bad).
"""
LABELS = ["hue(r)", "hue(g)", "hue(b)", "big", "seen"]
ATOMS = ["night", *LABELS]
EVERY = torch.tensor(list(itertools.product([0.0, 1.0], repeat=5))).double()
STRUCTURES = pytest.mark.parametrize(
    ("structure", "rank"), [("mixture", 3), ("deep", 3), ("monarch", 6)]
)
NAN = math.nan


def prior():
    """The weights of the labels by day and by night, with `luck` summed out."""
    weights = torch.zeros(2, 32).double()
    for hue, big, night, luck in itertools.product(range(3), *[(0, 1)] * 3):
        if not ((night and hue == 1) or (hue == 0 and not big and luck)):
            seen = bool((big and luck) or (not night and hue != 2))
            chances = (0.6, 0.4)[big] * (0.7, 0.3)[night] * (0.4, 0.6)[luck]
            weights[night, (16 >> hue) + 2 * big + seen] += (0.2, 0.3, 0.5)[hue] * chances
    return weights


def make(structure, rank, compiler="tables", atoms=ATOMS, labels=LABELS, **options):
    compiled = plp.parse(RULES).compile(observable=atoms, compiler=compiler)
    return compiled.semantic_layer(4, rank, structure=structure, labels=labels, **options).double()


def matrices(layer, scores):
    rank = layer.rank
    if not hasattr(layer.sums, "left"):
        return (scores.view(4, rank, rank) + 3 * torch.eye(rank)).softmax(-1)
    left, right = (x.clamp(-4, 4).softmax(-1) for x in (layer.sums.left, layer.sums.right))
    whole = torch.einsum("ndca,nadb->ncdab", left, right).reshape(4, rank, rank)
    return whole * scores.view(4, 1, rank).clamp(-4, 4).exp()


def unconstrained(layer, features):
    """The circuit's own value at each of `EVERY`, for one case."""
    scores, rank = layer.gate(features), layer.rank
    if not hasattr(layer, "sums"):
        scores = scores.view(rank, -1)
        each = ((2 * EVERY[:, None] - 1) * scores[:, 1:]).sigmoid()
        return each.prod(-1) @ scores[:, 0].exp()
    leaves = iter(scores[: 5 * (1 + rank)].view(5, -1))
    sums, stack = iter(matrices(layer, scores[5 * (1 + rank) :])), []
    for name in layer.names:
        if name in LABELS:
            own, signs = next(leaves), 2 * EVERY[:, LABELS.index(name), None] - 1
            stack.append((signs * (own[0] + own[1:])).sigmoid())
        elif name:
            stack.append(None)
        else:
            halves = [x for x in (stack.pop(), stack.pop()) if x is not None] or [None]
            stack.append(math.prod(halves) @ next(sums).T if len(halves) == 2 else halves[0])
    return stack[0].sum(-1)


def cases():
    """Features; and evidence of nothing, of the night, and of a noisy night and one label."""
    evidence = torch.full((3, 6), NAN).double()
    evidence[1, 0], evidence[2, 0], evidence[2, 4] = 1, 0.25, 1
    day, night = prior()
    weights = torch.stack([day + night, night, (0.75 * day + 0.25 * night) * EVERY[:, 3]])
    return 2 * torch.randn(3, 4).double(), evidence, weights


def distribution(layer, features, weights):
    weights = weights * torch.stack([unconstrained(layer, x) for x in features])
    return weights / weights.sum(1, keepdim=True)


def assert_same_with_gradients(ours, expected, module):
    torch.testing.assert_close(ours, expected)
    mix, parameters = torch.rand_like(ours), [x for x in module.parameters() if x.requires_grad]
    torch.testing.assert_close(
        *(torch.autograd.grad(x, parameters, mix, retain_graph=True) for x in (ours, expected))
    )


@STRUCTURES
@pytest.mark.parametrize("compiler", ["tables", "sdd"])
def test_probabilities_and_marginals_with_their_gradients(structure, rank, compiler):
    layer, (features, evidence, weights) = make(structure, rank, compiler), cases()
    expected = distribution(layer, features, weights)
    ours = layer.log_prob(features[:, None], EVERY, evidence[:, None]).exp()
    assert_same_with_gradients(ours, expected, layer)
    assert_same_with_gradients(layer.marginals(features, evidence), expected @ EVERY, layer)
    some = layer.encode([{"hue(g)": True}, {"hue(r)": False, "seen": True}, {}]).double()
    agrees = ((some[:, None] == EVERY) | some[:, None].isnan()).all(-1).double()
    ours = layer.log_prob(features[:, None], some, evidence[:, None]).exp()
    assert_same_with_gradients(ours, expected @ agrees.T, layer)
    with torch.inference_mode():
        torch.testing.assert_close(layer.marginals(features, evidence), expected @ EVERY)


@STRUCTURES
def test_samples_follow_the_distribution(structure, rank):
    layer, (features, evidence, weights) = make(structure, rank), cases()
    draw = lambda n: layer.sample(features, n, torch.Generator().manual_seed(1), evidence=evidence)  # noqa: E731
    shares = (draw(10_000)[:, :, None] == EVERY).all(-1).double().mean(0)
    assert shares[weights == 0].sum() == 0
    torch.testing.assert_close(shares, distribution(layer, features, weights), atol=0.02, rtol=0)
    assert torch.equal(draw(9), draw(9))
    assert layer.sample(features[0]).shape == (5,)
    assert layer.sample(features[:0], 2).shape == (2, 0, 5)


@STRUCTURES
def test_extreme_features_give_valid_labels_and_finite_gradients(structure, rank):
    layer, (_, evidence, weights) = make(structure, rank).float(), cases()
    features = 1e4 * torch.randn(20, 1, 4)
    for labels in (layer.predict(features, evidence), layer.sample(features, evidence=evidence)):
        assert ((labels[..., None, :] == EVERY).all(-1) * weights).sum(-1).all()
    logs = layer.log_prob(features[:, None], EVERY, evidence[:, None])
    assert torch.equal(logs.isfinite(), (weights > 0).expand_as(logs))
    torch.testing.assert_close(logs.exp().sum(-1), torch.ones(20, 3), atol=0.02, rtol=0)
    logs[logs.isfinite()].sum().backward()
    assert all(x.grad.isfinite().all() for x in layer.parameters())


@pytest.mark.parametrize("structure", ["deep", "monarch"])
def test_at_rank_one_the_prediction_is_the_mode(structure):
    compiled = plp.parse(r"0.3::a. 0.6::b. 0.5::c. x :- a, \+b. x :- b, c. evidence(\+x).").compile(
        observable=["a", "b", "c"]
    )
    layer, features = compiled.semantic_layer(4, structure=structure), 3 * torch.randn(40, 4)
    every = EVERY[:8, 2:].float()
    assert torch.equal(layer.predict(features), every[layer(features[:, None], every).argmax(1)])


@STRUCTURES
def test_impossible_evidence_names_its_case(structure, rank):
    layer, features = make(structure, rank), torch.randn(4).double()
    evidence = layer.observe([{}, {"night": True, "hue(g)": True}])
    for call in (layer.marginals, layer.predict, layer.sample):
        with pytest.raises(InconsistentEvidenceError, match="case 1"):
            call(features, evidence=evidence)
    with pytest.raises(InconsistentEvidenceError, match="case 1"):
        layer(features, EVERY[0], evidence)


@pytest.mark.parametrize("structure", ["deep", "monarch"])
def test_a_state_brings_its_vtree(structure):
    one, other = make(structure, 4), make(structure, 4, "sdd", ATOMS[::-1], LABELS[::-1])
    assert one.names != other.names
    other.load_state_dict(one.state_dict())
    features = torch.randn(4).double()
    torch.testing.assert_close(other(features, EVERY.flip(-1)), one(features, EVERY))
    for twin in (copy.deepcopy(one), pickle.loads(pickle.dumps(one))):
        torch.testing.assert_close(twin(features, EVERY), one(features, EVERY))
    for stranger in (make("mixture", 4), make(structure, 4, labels=ATOMS[:5])):
        with pytest.raises(RuntimeError, match="the gate was saved"):
            one.load_state_dict(stranger.state_dict())


def test_a_circuit_without_a_vtree_is_compiled_again(tmp_path):
    compiled = plp.parse(RULES).compile(["luck"], ATOMS, compiler=Router(["bdd"]))
    assert not compiled.compiled.circuit.is_structured
    layer = compiled.semantic_layer(4, 2, structure="deep", labels=LABELS).double()
    features, evidence, weights = cases()
    expected = distribution(layer, features, weights)
    torch.testing.assert_close(layer(features[:, None], EVERY, evidence[:, None]).exp(), expected)
    compiled.save(tmp_path / "m.plpc")
    with pytest.raises(PropertyError, match="vtree"):
        plp.CompiledModel.load(tmp_path / "m.plpc").semantic_layer(4, structure="deep")


@pytest.mark.parametrize("structure", ["mixture", "deep", "monarch"])
def test_one_label_and_another_device(structure):
    layer = make(structure, 2, labels="big")
    features, labels = torch.randn(4).double(), torch.tensor([[0.0], [1.0]])
    assert layer(features, labels).exp().sum().item() == pytest.approx(1)
    assert make(structure, 2).to("meta")(features.to("meta"), EVERY.to("meta")).shape == (32,)


def test_a_monarch_layer_of_rank_1024_is_small():
    layer = make("monarch", 1024).float()
    assert sum(x.numel() for x in layer.parameters()) < 1024**2 / 3
    with torch.autocast("cpu"):
        assert layer(torch.randn(4), EVERY).exp().sum().item() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("kind", "squares"), [("cp", 0), ("tucker", 1), ("tensor-train", 2)])
def test_constrained_cirkit_circuits_answer_the_same_questions(kind, squares):
    pytest.importorskip("cirkit")
    constraint = plp.parse(RULES).compile(observable=LABELS).to_cirkit()
    circuits = [constraint.factorization(kind, 2, signed=squares > 0) for _ in range(squares or 1)]
    product = constraint.constrain(*circuits, squared=squares > 0).double()
    values = torch.cat([x(EVERY.long()).exp().flatten(1) for x in product.circuits], 1)
    weights = (values.abs() ** (1 + bool(squares))).sum(1) * prior().sum(0)
    weights = torch.stack([weights, weights * EVERY[:, 3]])
    expected, evidence = weights / weights.sum(1, keepdim=True), product.observe([{}, ["big"]])
    assert_same_with_gradients(product(EVERY, evidence[:, None]).exp(), expected, product)
    assert_same_with_gradients(product.marginals(evidence), expected @ EVERY, product)
    missing = product(product.observe([["seen"]]), evidence).exp()
    assert_same_with_gradients(missing, expected @ EVERY[:, 4], product)
    assert torch.equal(product.predict(evidence), EVERY[expected.argmax(1)])
    shares = (product.sample(3000, evidence=evidence)[:, :, None] == EVERY).all(-1).double().mean(0)
    assert shares[weights == 0].sum() == 0
    torch.testing.assert_close(shares, expected, atol=0.035, rtol=0)
    assert product.sample().shape == product.predict().shape == product.marginals().shape == (5,)
    assert product.marginals(evidence[:0]).shape == (0, 5)
    with pytest.raises(InconsistentEvidenceError):
        product.predict(product.observe([["hue(r)", "hue(g)"]]))
