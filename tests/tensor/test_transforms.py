"""Under each of PyTorch's transforms, a layer is right or raises."""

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
