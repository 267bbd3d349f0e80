"""Under each of PyTorch's transforms, a layer is right or raises."""

import math

import pytest

import plp
from plp.errors import InvalidProbabilityError

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.usefixtures("seeded_torch"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning"),
]


@pytest.fixture(params=["auto", "torch"])
def layers(request):
    model = plp.parse("0.5::a. 0.5::b. c :- a, b.")
    return [
        model.compile(queries).to_torch(["a", "b"], backend=request.param)
        for queries in ("c", ["c", "a"])
    ]


def test_higher_derivatives_are_never_zero_in_silence(layers):
    from torch.autograd import forward_ad
    from torch.autograd.functional import hessian, jvp

    p, v = torch.tensor([0.3, 0.6]), torch.tensor([1.0, 0.0])
    assert jvp(layers[0], p, v)[1].item() == pytest.approx(0.6)
    with pytest.raises(NotImplementedError):
        jvp(layers[1], p, v)
    for layer in layers:
        with pytest.raises(NotImplementedError):
            hessian(lambda x, layer=layer: layer(x.sigmoid()).sum(), p)
        with pytest.raises(NotImplementedError), forward_ad.dual_level():
            layer(forward_ad.make_dual(p, v))
        with pytest.raises(NotImplementedError):
            torch.func.jvp(layer, (p,), (v,))


def test_a_trace_follows_its_inputs_and_checks_them(layers, request):
    if request.node.callspec.params["layers"] == "torch":
        with pytest.raises(NotImplementedError):
            torch.jit.trace(layers[0], torch.rand(2, 2))
        return
    for layer in layers:
        traced = torch.jit.trace(layer, torch.rand(2, 2))
        p = torch.rand(5, 2, requires_grad=True)
        torch.testing.assert_close(traced(p), layer(p))
        torch.testing.assert_close(*(torch.autograd.grad(f(p).sum(), p) for f in (traced, layer)))
        with pytest.raises((RuntimeError, InvalidProbabilityError), match="between 0 and 1"):
            traced(p + 1)


def test_a_layer_compiles_before_its_first_call():
    layer = plp.parse("0.5::a. 0.5::b. c :- a, b.").compile("c").to_torch(["a", "b"])
    compiled = torch.compile(layer, backend="aot_eager")
    assert compiled(torch.tensor([0.3, 0.6])).item() == pytest.approx(0.18)


def test_a_softmax_in_half_precision_is_a_distribution():
    net = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Softmax(-1))
    model = plp.parse("nn(n,[I],Y,[0,1,2])::d(I,Y).")
    for backend in ("auto", "torch"):
        program = model.to_torch("d(x,_)", networks={"n": net}, backend=backend)
        with torch.autocast("cpu"):
            answers = program({"x": torch.rand(32, 4)})
        torch.testing.assert_close(answers.sum(1), torch.ones(32))


def test_the_transforms_of_torch_func_are_refused_by_name(layers):
    for transform in (torch.vmap, torch.func.jacrev):
        with pytest.raises(NotImplementedError, match="`vmap`"):
            transform(layers[0])(torch.rand(3, 2))


@pytest.mark.parametrize("logits", [False, True])
def test_samples_run_under_autocast_and_compile(logits):
    net = torch.nn.Sequential(torch.nn.Linear(4, 3), *[torch.nn.Softmax(-1)] * (not logits))
    program = plp.parse("nn(n,[I],Y,[0,1,2])::d(I,Y).").to_torch(networks={"n": net}, logits=logits)
    x = torch.rand(4)
    samples = [{"query": f"d(x,{y})", "tensors": {"x": x}} for y in range(3)]
    with torch.autocast("cpu"):
        logs = torch.compile(program.log_probability, backend="aot_eager")(samples)
    assert logs.exp().sum().item() == pytest.approx(1)
    logs[0].backward()
    assert net[0].weight.grad.any()


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("score", [20.0, 5000.0, 1e9])
def test_saturated_logits_keep_their_gradient(backend, score):
    model = plp.parse(r"0.5::a. 0.5::b. both :- a, b. evidence(\+both).")
    layer = model.compile().to_torch(logits=True, backend=backend)
    program = plp.parse("nn(n,[X])::on(X).").to_torch(
        networks={"n": torch.nn.Identity()}, logits=True, backend=backend
    )
    z = torch.full((2,), score, requires_grad=True)
    sample = {"query": r"\+ (on(a), on(b))", "tensors": {"a": z[0], "b": z[1]}}
    for loss in (layer.semantic_loss(z), -program.log_probability([sample])):
        assert loss.item() == pytest.approx(score - math.log(2))
        assert torch.autograd.grad(loss, z)[0].tolist() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_logits_are_normalised_within_each_choice(backend):
    model = plp.parse("0.2::a. 0.1::b; 0.3::c. 0.4::d; 0.6::e. q :- a, b ; c, d.").compile("q", "e")
    names = list("abcde")
    plain, layer = (model.to_torch(names, logits=x, backend=backend) for x in (False, True))
    z, seen = torch.randn(4, 5, requires_grad=True), torch.tensor([0.0], requires_grad=True)
    opened = torch.nn.functional.pad(z[:, 1:3], (0, 1)).softmax(1)[:, :2]
    p = torch.cat((z[:, :1].sigmoid(), opened, z[:, 3:].softmax(1)), 1)
    pair = layer(z, seen), plain(p, seen)
    torch.testing.assert_close(*pair)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), (z, seen)) for y in pair))
    torch.testing.assert_close((layer(), layer(layer.defaults)), (plain(), plain()))
    assert layer(torch.tensor([math.inf, math.inf, 0, -math.inf, 0])).item() == 1
    with pytest.raises(InvalidProbabilityError, match="logits of `d`"):
        layer(torch.tensor([0, 0, 0, math.nan, 0]))
