"""Samples with their own queries and facts, and the forms of `nn`."""

import copy
import math
import pickle
import random
from itertools import product

import oracle
import pytest
import random_programs

import plp
from plp.errors import (
    InconsistentEvidenceError,
    InvalidProbabilityError,
    NonGroundError,
    ParseError,
    TermTypeError,
    UnknownPredicateError,
)

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.usefixtures("seeded_torch")
close = torch.testing.assert_close

SUMS = """
nn(net, [X], Y, [0,1,2]) :: digit(X, Y).
sum([], 0).
sum([X|Xs], S) :- digit(X, D), sum(Xs, R), S is D + R.
"""


class Recorded(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, []

    def forward(self, *inputs):
        self.calls.append(inputs)
        return self.function(*inputs)


def random_neural_program(seed):
    """Return a random program, and the part of it that samples share, with neural labels."""
    rng = random.Random(seed)
    clauses = random_programs.strata(rng)
    lines, neural, optional = [], {}, []
    for place, clause in enumerate(clauses):
        if clause.labels and not clause.body and rng.random() < 0.7:
            heads = [str(head) for head in clause.heads]
            if len(heads) == 1:
                lines.append(f"nn(fact,[x{place}])::{heads[0]}.")
            else:
                classes = list(range(len(heads)))
                head = f"{clause.heads[0].atom.predicate}(Y)"
                lines.append(f"nn(kind{len(heads)},[x{place}],Y,{classes})::{head}.")
            neural[place] = len(heads)
        elif rng.random() < 0.25:
            optional.append(place)
        else:
            lines.append(str(clause))
    atoms = sorted({head.atom for clause in clauses for head in clause.heads})
    lines += {f":- dynamic {atom.predicate}/{len(atom.arguments)}." for atom in atoms}
    return rng, clauses, "\n".join(lines), neural, optional, atoms


def enumerated(clauses, scores, query, evidence):
    """Return the query's probability given the evidence, as a sum over worlds under autograd."""
    program, joint, total = oracle.Program(tuple(clauses.values())), 0, 0
    places = list(clauses)
    for world in program.worlds:
        weight = torch.ones((), dtype=torch.float64)
        for choice, outcome in zip(program.choices, world.outcomes, strict=True):
            if (own := scores.get(places[choice.clause])) is None:
                weight = weight * choice.probabilities[outcome]
            else:
                own = torch.cat((own, own * 0)) if len(own) == 1 else own
                weight = weight * own.softmax(0)[outcome]
        weight = weight * all(literal.holds(world.true) for literal in evidence)
        joint, total = joint + weight * query.holds(world.true), total + weight
    return joint / total


@pytest.mark.parametrize("seed", range(16))
def test_values_and_gradients_agree_with_enumeration(seed):
    rng, clauses, text, neural, optional, atoms = random_neural_program(seed)
    logits, backend = seed % 2 == 1, "torch" if seed % 4 > 1 else "auto"
    networks = {"fact": nn.Sigmoid(), "kind2": nn.Softmax(1), "kind3": nn.Softmax(1)}
    networks = dict.fromkeys(networks, nn.Identity()) if logits else networks
    module = plp.parse(text).to_torch(networks=networks, logits=logits, backend=backend)
    samples, expected, leaves = [], [], [torch.zeros(1, dtype=torch.float64, requires_grad=True)]
    for _ in range(4):
        facts = [place for place in optional if rng.random() < 0.7]
        own = {at: x for at, x in enumerate(clauses) if at in facts or at not in optional}
        for place, size in neural.items():
            own[place] = own[place]._replace(labels=(1 / max(size, 2),) * size)
        scores = {
            at: torch.randn(n, dtype=torch.float64).requires_grad_() for at, n in neural.items()
        }
        query, *evidence = (
            oracle.Literal(rng.choice(atoms), rng.random() < 0.6) for _ in range(rng.randint(1, 2))
        )
        if (probability := enumerated(own, scores, query, evidence)) > 0:
            samples.append(
                {
                    "query": str(query),
                    "tensors": {f"x{place}": x for place, x in scores.items()},
                    "facts": [str(clauses[place]) for place in facts],
                    "evidence": list(map(str, evidence)),
                }
            )
            expected.append(probability.log())
            leaves += scores.values()
    assert samples
    expected, seeds = torch.stack(expected), torch.rand(len(samples))

    def gradients(logs):
        loss = (logs * seeds).sum() + leaves[0].sum()
        return torch.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True)

    module.double()
    for rows in (None, 1000):
        close(found := module.log_probability(samples, rows=rows), expected)
        close(gradients(found), gradients(expected))
    assert (module.log_probability(samples, rows=1) <= expected + 1e-9).all()
    assert [x.probability for x in module.predict(samples)] == pytest.approx(
        expected.exp().tolist()
    )


def test_each_network_runs_once_and_equal_shapes_share_a_circuit():
    net = Recorded(nn.Softmax(1))
    module = plp.parse(f"{SUMS} :- dynamic ok/0.").to_torch(networks={"net": net})
    x = torch.randn(3, 3)
    samples = [
        {"query": "sum([a,b],3), ok", "tensors": {"a": x[0], "b": x[1]}, "facts": "0.5::ok."},
        {"query": "sum([p,q],3), ok", "tensors": {"p": x[1], "q": x[0]}, "facts": "0.1::ok."},
        {"query": "sum([a],1)", "tensors": {"a": x[2]}},
    ]
    p = x.softmax(1)
    three = p[0, 1] * p[1, 2] + p[0, 2] * p[1, 1]
    close(module.log_probability(samples).exp(), torch.stack([three / 2, three / 10, p[2, 1]]))
    assert len(net.calls) == 1
    assert len(module._circuits.shapes) == 2
    for other in (copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        close(other.log_probability(samples), module.log_probability(samples))
    assert module.log_probability([]).shape == (0,)


@pytest.mark.parametrize("rows", [None, 3])
def test_the_best_answer_is_the_likeliest_over_all_proofs(rows):
    module = plp.parse(SUMS).to_torch(networks={"net": nn.Identity()}, rows=rows)
    tensors = dict.fromkeys("ab", torch.tensor([0.5, 0.4, 0.1]))
    queries = "sum([a,b],Total)", "sum([a],_)", "(sum([a],S), S > 5)"
    assert module.predict([{"query": query, "tensors": tensors} for query in queries]) == [
        ("sum([a, b],1)", pytest.approx(0.4), {"Total": 1}),
        ("sum([a],0)", pytest.approx(0.5), {}),
        (None, 0, {}),
    ]


def test_rows_keeps_the_heaviest_proofs():
    module = plp.parse(SUMS).to_torch(networks={"net": nn.Identity()}, logits=True)
    x = torch.randn(4, 3, requires_grad=True)
    sample = {"query": "sum([a,b,c,d],4)", "tensors": dict(zip("abcd", x, strict=True))}
    proofs = [digits for digits in product(range(3), repeat=4) if sum(digits) == 4]
    weights = torch.stack([x.log_softmax(1)[range(4), digits].sum() for digits in proofs])
    for rows in (1, 5):
        pair = module.log_probability([sample], rows=rows)[0], weights.topk(rows)[0].logsumexp(0)
        close(*pair)
        close(*(torch.autograd.grad(y, x, retain_graph=True) for y in pair))
    with pytest.raises(ValueError, match="1 at least"):
        module.log_probability([sample], rows=0)


@pytest.mark.parametrize("logits", [False, True])
def test_parameters_are_shared_by_all_samples(logits):
    model = plp.parse("""
        t(_)::heads(C) :- coin(C).
        t(_)::side(l); t(_)::side(r).
        t(0.5,X)::likes(X) :- (X = tea ; X = rum).
        t(0.5,X)::owns(X) :- thing(X).
    """)
    samples = [{"query": f"heads({x})", "facts": f"coin({x})."} for x in "abc"]
    samples += [{"query": "\\+heads(d)", "facts": "coin(d)."}, {"query": "\\+heads(e)"}]
    samples += [{"query": x} for x in ("likes(tea)", "side(l)", "\\+side(l), \\+side(r)")]
    owner = {"query": "owns(car)", "facts": "thing(car)."}
    module = model.to_torch(logits=logits)
    optimiser = torch.optim.Adam(module.parameters(), 0.3, betas=(0.7, 0.9))
    for _ in range(60):
        optimiser.zero_grad()
        (-module.log_probability(samples).sum()).backward()
        optimiser.step()
    expected = {"heads(C)": 0.75, "side(l)": 0.5, "side(r)": 0, "likes(tea)": 1, "likes(rum)": 0.5}
    assert dict(module.learnt()) == pytest.approx(expected, abs=0.04)
    with pytest.raises(TermTypeError, match=r"sample 0 .* no parameter for `owns\(car\)`"):
        module.log_probability([owner])
    assert model.to_torch(samples=[owner]).log_probability([owner]).exp().item() == pytest.approx(
        0.5
    )


def test_a_state_of_only_the_reached_parameters_is_whole():
    for own in ("", "evidence(b).", "query(b)."):
        module = plp.parse(f"t(0.3)::a. t(0.4)::b. {own}").to_torch()
        state = plp.parse("t(0.9)::b.").to_torch("b").state_dict() if own else {}
        for names in (True, False):
            module.load_state_dict({k: v for k, v in state.items() if names or "logits" in k})
            assert dict(module.learnt()) == pytest.approx({"a": 0.3, "b": 0.9 if own else 0.4})


def test_an_embedding_feeds_other_networks():
    encoder, head = Recorded(nn.Linear(8, 4)), nn.Sequential(nn.Linear(4, 2), nn.Softmax(-1))
    model = plp.parse("""
        nn(encoder,[T],E)::coded(T,E).
        nn(head,[E],M,[glad,sad])::mood(E,M).
        says(T,M) :- coded(T,E), mood(E,M).
    """)
    module = model.to_torch("says(note,_)", networks={"encoder": encoder, "head": head})
    x = torch.randn(5, 8)
    samples = [{"query": "says(a,sad)", "tensors": {"a": row}} for row in x]
    found = module({"note": x}), module.log_probability(samples).exp()
    assert module.inputs == ("note",)
    assert len(encoder.calls) == 2
    close(found, (expected := head(encoder(x)), expected[:, 1]))
    assert module({"note": x[:0]}).shape == (0, 2)
    weight = encoder.function.weight
    close(*(torch.autograd.grad(y.sum(), weight) for y in (found[1], expected[:, 1])))


def test_a_network_without_inputs_serves_several_clauses():
    model = plp.parse("nn(coin,[])::a. nn(coin,[])::b. nn(same,[X])::c(X). q :- a, b, c(x).")
    networks = {"coin": Recorded(lambda: torch.tensor(0.3)), "same": nn.Identity()}
    x = torch.rand(4, 1)
    close(model.to_torch("q", networks=networks)({"x": x}), 0.09 * x)


def test_constants_are_passed_as_values():
    net = Recorded(lambda x, number, word, items: (x.sum(1) * number + items.sum(1)).sigmoid())
    model = plp.parse('nn(net,[X,N,"red",L])::on(X,N,L).')
    module = model.to_torch("on(a,2,[1,0.5])", networks={"net": net})
    x = torch.randn(2, 3)
    close(module({"a": x})[:, 0], (2 * x.sum(1) + 1.5).sigmoid())
    assert net.calls[0][1].dtype == torch.int64
    assert net.calls[0][2] == ["red", "red"]
    close(module({"a": x, "2": torch.zeros(2)})[:, 0], torch.tensor([1.5, 1.5]).sigmoid())


def test_inputs_may_differ_in_length():
    net = Recorded(lambda x: x.sum(1).softmax(1))
    module = plp.parse(SUMS).to_torch("digit(a,1)", networks={"net": net})
    xs = [torch.randn(length, 3) for length in (2, 4, 2)]
    expected = torch.stack([x.sum(0).softmax(0)[1] for x in xs])
    samples = [{"query": "digit(a,1)", "tensors": {"a": x}} for x in xs[:2]]
    samples.append({"query": "digit([p,q],1)", "tensors": dict(zip("pq", xs[2], strict=True))})
    close(module({"a": xs})[:, 0], expected)
    close(module.log_probability(samples).exp(), expected)
    net.calls, net.collate = [], lambda xs: nn.utils.rnn.pad_sequence(xs, batch_first=True)
    close(module.log_probability(samples).exp(), expected)
    assert len(net.calls) == 1


@pytest.mark.parametrize(
    "text",
    [
        "nn(net,[X],Y,hues)::hue(X,Y). hues([red,green,blue]).",
        "nn(net,[X],Y,hues)::hue(X,Y). hues(red). hues(green). hues(blue).",
        "nn(net,[X],Y,D)::hue(X,Y) :- domain(hue,D). domain(hue,[red,green,blue]).",
    ],
)
def test_a_domain_may_be_named(text):
    module = plp.parse(text).to_torch(networks={"net": nn.Identity()})
    sample = {"query": "hue(a,H)", "tensors": {"a": torch.tensor([0.2, 0.1, 0.7])}}
    assert module.predict([sample]) == [("hue(a,blue)", pytest.approx(0.7), {"H": "blue"})]


@pytest.mark.parametrize(
    ("wrong", "error", "message"),
    [
        ({"tensors": {"b": torch.ones(4)}}, ValueError, "no tensor for 'a'"),
        ({"tensors": {"a": torch.ones(5)}}, ValueError, r"shape \(5,\)"),
        ({"tensors": {"a": torch.ones(2, 4)}}, ValueError, "must give 3 probabilities"),
        ({"tensors": {"a": torch.full((4,), math.nan)}}, InvalidProbabilityError, "add up to 1"),
        ({"query": "sum([a],7)"}, InconsistentEvidenceError, "query has probability zero"),
        ({"evidence": "sum([a],7)"}, InconsistentEvidenceError, "evidence has probability zero"),
        ({"query": "sum([a],S)"}, NonGroundError, "has a variable"),
        ({"query": "summ([a],1)"}, UnknownPredicateError, "summ"),
        ({"facts": "road(p,"}, ParseError, ""),
        ({"tensor": {}}, ValueError, "key 'tensor'"),
        ({"query": None}, TypeError, "query"),
    ],
)
def test_an_error_names_its_sample(wrong, error, message):
    net = nn.Sequential(nn.Linear(4, 3), nn.Softmax(-1))
    module = plp.parse(SUMS).to_torch(networks={"net": net})
    right = {"query": "sum([a],1)", "tensors": {"a": torch.ones(4)}}
    with pytest.raises(error, match=f"sample 1 .*{message}"):
        module.log_probability([right, right | wrong, right])
