"""Distributions times constraints, against enumeration of the labels."""

import itertools
import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from random_programs import draw

import plp
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError, TermTypeError

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("seeded_torch")

EXAMPLES = Path(__file__).parents[2] / "examples"
LABELS = ["a", "b", "c", "d", "e"]
RULES = """
0.5::a. 0.5::b. 0.5::c. 0.5::d. 0.5::e.
fine :- a, \\+d, (b ; e).  fine :- \\+a, c, \\+e.  fine :- b, c, d.
evidence(fine).
"""
EVERY = torch.tensor(list(itertools.product([0.0, 1.0], repeat=5)))
A, B, C, D, E = EVERY.bool().T
FINE = A & ~D & (B | E) | ~A & C & ~E | B & C & D


@pytest.fixture(params=["tables", "sdd"])
def compiled(request):
    return plp.parse(RULES).compile(observable=LABELS, compiler=request.param)


def by_enumeration(layer, features):
    """A row of probabilities for each case."""
    scores = layer.gate(features).view(len(features), 1, layer.rank, -1)
    chance = scores[..., 1:].sigmoid()
    each = torch.where(EVERY[:, None].bool(), chance, 1 - chance).prod(-1)
    weights = (each * scores[..., 0].softmax(-1)).sum(-1) * FINE
    return weights / weights.sum(1, keepdim=True)


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("rank", [1, 3])
def test_the_semantic_layer_is_normalised_exactly(compiled, rank, backend):
    layer, features = compiled.semantic_layer(4, rank, backend=backend), 3 * torch.randn(6, 4)
    ours, expected = layer.log_prob(features[:, None], EVERY).exp(), by_enumeration(layer, features)
    torch.testing.assert_close(ours, expected)
    slopes = [
        torch.autograd.grad(p[:, -1].log().sum(), layer.gate.weight) for p in (ours, expected)
    ]
    torch.testing.assert_close(*slopes, atol=1e-4, rtol=1e-3)


def test_samples_follow_the_distribution(compiled):
    layer, features = compiled.semantic_layer(4, 3), 3 * torch.randn(2, 4)
    samples = layer.sample(features, 20_000, torch.Generator().manual_seed(1))
    shares = (samples[:, :, None] == EVERY).all(-1).float().mean(0)
    assert shares[:, ~FINE].sum() == 0
    torch.testing.assert_close(shares, by_enumeration(layer, features), atol=0.012, rtol=0)
    assert torch.equal(samples, layer.sample(features, 20_000, torch.Generator().manual_seed(1)))
    assert layer.sample(features).shape == (2, 5)


def test_predictions_obey_the_constraint_and_at_rank_one_are_the_mode(compiled):
    layer, features = compiled.semantic_layer(4), 3 * torch.randn(50, 4)
    assert torch.equal(layer.predict(features), EVERY[by_enumeration(layer, features).argmax(1)])
    layer, extreme = compiled.semantic_layer(4, 3), 1e4 * features
    for labels in (layer.predict(extreme), layer.sample(extreme)):
        assert (labels[:, None] == EVERY[FINE]).all(-1).any(-1).all()
        assert layer.log_prob(extreme, labels).isfinite().all()


def test_a_semantic_layer_says_what_it_lacks():
    with pytest.raises(TermTypeError, match="no labels"):
        plp.parse(RULES).compile().semantic_layer(4)
    with pytest.raises(InconsistentEvidenceError):
        plp.parse(RULES + "evidence(\\+a). evidence(e). evidence(\\+b).").compile(
            observable=LABELS
        ).semantic_layer(4)
    layer = plp.parse(RULES).compile(observable=LABELS).semantic_layer(4)
    with pytest.raises(InvalidProbabilityError, match="neither 0 nor 1"):
        layer.log_prob(torch.ones(4), torch.full((5,), 0.5))


def test_the_grid_example_predicts_only_paths():
    results = runpy.run_path(EXAMPLES / "grid_paths.py")["main"](side=3, steps=30)
    assert results["sigmoids"][0] < results["mixture"][0] == results["deep"][0] == 1


def test_the_digit_example_learns_digits_from_sums():
    pytest.importorskip("sklearn")
    assert runpy.run_path(EXAMPLES / "digit_sums.py")["main"](steps=500) > 0.9


class TestCirkit:
    @pytest.fixture(autouse=True)
    def doubles(self):
        pytest.importorskip("cirkit")
        torch.set_default_dtype(torch.float64)
        yield
        torch.set_default_dtype(torch.float32)

    @staticmethod
    def context():
        from cirkit.pipeline import PipelineContext

        return PipelineContext(backend="torch", semiring="sum-product", fold=False, optimize=False)

    @pytest.mark.parametrize("compiler", ["tables", "sdd"])
    def test_the_circuit_is_the_distribution_of_random_programs(self, compiler):
        for program in map(draw, range(20)):
            atoms = list(dict.fromkeys(str(literal.atom) for literal in program.queries))[:5]
            if not program.evidence_probability or any(q.atom.variables for q in program.queries):
                continue
            model = plp.parse(str(replace(program, queries=())))
            constraint = model.compile(observable=atoms, compiler=compiler).to_cirkit()
            circuit = constraint.circuit
            assert circuit.is_smooth and circuit.is_structured_decomposable
            assert constraint.region_graph.is_structured_decomposable
            every = list(itertools.product([0, 1], repeat=len(atoms)))
            expected = dict.fromkeys(every, 0.0)
            for world in program.worlds_with_evidence:
                labels = tuple(int(atom in world.true) for atom in constraint.labels)
                expected[labels] += world.probability / program.evidence_probability
            values = self.context().compile(circuit)(torch.tensor(every)).flatten()
            assert values.tolist() == pytest.approx(list(expected.values()))
            product = constraint.constrain(constraint.factorization("tensor-train", 2))
            assert product.log_prob(torch.tensor(every)).exp().sum().item() == pytest.approx(1)

    @pytest.mark.parametrize("squares", [0, 1, 2])
    @pytest.mark.parametrize(
        "kind", ["cp", "tucker", "tensor-train", "flat cp", "flat tucker", "other tree", "complex"]
    )
    def test_products_match_enumeration(self, compiled, kind, squares):
        from cirkit.symbolic.layers import EmbeddingLayer
        from cirkit.templates import tensor_factorizations as templates
        from cirkit.templates.region_graph import RandomBinaryTree
        from cirkit.templates.utils import Parameterization, parameterization_to_factory

        constraint = compiled.to_cirkit()
        dtype = "complex" if kind == "complex" and squares else "real"
        chosen = Parameterization(activation="none" if squares else "softplus", dtype=dtype)
        factory = parameterization_to_factory(chosen)

        def build():
            if kind == "flat cp":
                return templates.cp((2,) * 5, 3, input_params={"weight": chosen})
            if kind == "flat tucker":
                inputs = {"weight": chosen}
                return templates.tucker((2,) * 5, 2, input_params=inputs, core_param=chosen)
            if kind in ("other tree", "complex"):
                return RandomBinaryTree(5).build_circuit(
                    input_factory=lambda s, k: EmbeddingLayer(s, k, weight_factory=factory),
                    sum_product="cp",
                    sum_weight_factory=factory,
                    num_input_units=2,
                    num_sum_units=3,
                )
            return constraint.factorization(kind, 3, signed=bool(squares))

        circuits = [build() for _ in range(max(squares, 1))]
        product = constraint.constrain(*circuits, squared=bool(squares))
        values = torch.cat(
            [circuit(EVERY.long()).exp().flatten(1) for circuit in product.circuits], 1
        )
        weights = (values.abs() ** (2 if squares else 1)).sum(1) * FINE
        ours, expected = product.log_prob(EVERY).exp(), weights / weights.sum()
        torch.testing.assert_close(ours, expected)
        learnable = [p for p in product.parameters() if p.requires_grad]
        torch.testing.assert_close(
            *(torch.autograd.grad(p[-1], learnable) for p in (ours, expected))
        )

    @pytest.mark.parametrize("squared", [False, True])
    def test_cirkit_itself_multiplies_and_integrates_matching_circuits(self, compiled, squared):
        from cirkit.symbolic.functional import integrate, multiply

        constraint, context = compiled.to_cirkit(), self.context()
        base = constraint.factorization("cp", 2, signed=squared)
        product = constraint.multiply(multiply(base, base) if squared else base)
        weights = context.compile(base)(EVERY.long()).flatten() ** (1 + squared) * FINE / FINE.sum()
        torch.testing.assert_close(context.compile(product)(EVERY.long()).flatten(), weights)
        torch.testing.assert_close(context.compile(integrate(product))().sum(), weights.sum())

    def test_a_folded_product_with_categorical_inputs_can_be_trained(self, compiled):
        from cirkit.pipeline import PipelineContext
        from cirkit.symbolic.functional import integrate
        from cirkit.symbolic.layers import CategoricalLayer
        from cirkit.templates.utils import Parameterization, parameterization_to_factory

        constraint = compiled.to_cirkit()
        base = constraint.region_graph.build_circuit(
            input_factory=lambda scope, units: CategoricalLayer(scope, units, num_categories=2),
            sum_product="cp-t",
            sum_weight_factory=parameterization_to_factory(Parameterization(activation="softmax")),
            num_input_units=3,
            num_sum_units=3,
        )
        context = PipelineContext(backend="torch", semiring="lse-sum", fold=True, optimize=True)
        total, base = map(context.compile, (integrate(constraint.multiply(base)), base))
        ours, expected = total().sum(), base(EVERY[FINE].long()).exp().mean().log()
        torch.testing.assert_close(ours, expected)
        learnable = [p for p in base.parameters() if p.requires_grad]
        torch.testing.assert_close(*(torch.autograd.grad(x, learnable) for x in (ours, expected)))

    def test_what_would_be_wrong_is_refused(self, compiled):
        from cirkit.templates.tensor_factorizations import cp

        constraint = compiled.to_cirkit()
        for kind in ("tucker", "tensor-train"):
            with pytest.raises(TermTypeError, match="layer by layer"):
                constraint.multiply(constraint.factorization(kind, 2))
        with pytest.raises(InvalidProbabilityError, match="negative"):
            constraint.constrain(constraint.factorization("cp", 3, signed=True))
        for shape, message in [((2,) * 4, "variables 0 to 4"), ((3,) * 5, "two states")]:
            with pytest.raises(TermTypeError, match=message):
                constraint.constrain(cp(shape, 2), squared=True)
