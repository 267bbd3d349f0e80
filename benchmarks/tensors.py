"""Time the PyTorch layer beside KLay and DeepProbLog: python benchmarks/tensors.py

Needs the extra `torch`. A peer that is not installed (`klaycircuits`, `deepproblog`) is left out.
Every figure is a forward and a backward pass in float32, on the same threads, the best of several.
Run it on a quiet machine: beside one busy process, torch operations on all cores can take 100x.
"""

import argparse
import random
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import torch
from timing import machine

import plp
from plp.batch.compiled_circuit import CompiledCircuit
from plp.compile.offers import Job, Needs
from plp.compile.router import Router
from plp.compile.sdd.offers import Sdd
from plp.scenarios.facts import Facts
from plp.theory.stratify import stratify

DIGIT = "nn(net, [X], Y, [0,1,2,3,4,5,6,7,8,9]) :: digit(X, Y).\n"
ADDITION = """
carry(0, 0).
carry(I, C) :- I > 0, J is I - 1, column(J, T), C is T // 10.
column(I, T) :- carry(I, C), digit(x(I), A), digit(y(I), B), T is A + B + C.
sum(I, D) :- digits(N), M is N - 1, between(0, M, I), column(I, T), D is T mod 10.
sum(N, C) :- digits(N), carry(N, C).
"""
ADDITION_BY_LABEL = """
add([], [], [], 0).
add([X|Xs], [Y|Ys], [S|Ss], Out) :-
    add(Xs, Ys, Ss, In), digit(X, A), digit(Y, B), T is A + B + In, S is T mod 10, Out is T // 10.
"""
SUMS = """
sum([], 0).
sum([X|Xs], S) :- digit(X, D), sum(Xs, Rest), S is D + Rest.
"""


def best_of(step, seconds):
    """Return the time of the fastest call after a first one, among as many as fit into the time."""
    start = perf_counter()
    step()
    times = [perf_counter() - start]
    start = perf_counter()
    while times[0] < 4 * seconds and perf_counter() - start < seconds:
        before = perf_counter()
        step()
        times.append(perf_counter() - before)
    return min(times)


def random_constraint(variables, seed):
    """Ground random clauses of three literals, twice as many as variables."""
    rng = random.Random(seed)
    lines = [f"0.5::x{i}." for i in range(variables)]
    for number in range(2 * variables):
        body = (rng.choice(["", "\\+"]) + f"x{i}" for i in rng.sample(range(variables), 3))
        lines += [f"broken{number} :- {', '.join(body)}.", f"evidence(\\+broken{number})."]
    return plp.parse("\n".join(lines)).ground()


def as_layers(ground):
    """Return the program's SDD, and a layer of each backend for that very SDD."""
    router = Router()
    context = router.context(Needs())
    sdd = Sdd(Job(stratify(ground, router.monitor), context))
    with router.monitor.stage("sdd"):
        circuit, (_, text) = context.builder.build(sdd.compile().roots, [], {}), sdd.build()
    facts = Facts.of(ground)
    weights = circuit.weights(ground.choices)
    model = plp.CompiledModel(CompiledCircuit(circuit, weights, {}, {}, facts, facts.choices))
    return sdd.cnf, text, [model.to_torch(backend=name) for name in ("auto", "torch")]


def as_klay(cnf, text, ground):
    """Return KLay's size, and its log of the count in each semiring. Other variables drop out."""
    import klay

    signed = torch.tensor([cnf.atoms[choice.first] for choice in ground.choices])
    others = set(range(1, cnf.size + 1)) - set(signed.abs().tolist())
    circuit = klay.Circuit()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "circuit.sdd")).write_text(text)
        circuit.add_sdd_from_file(str(path), [*others, *(-bit for bit in others)], [])
    circuit.remove_unused_nodes()
    real, log = (circuit.to_torch_module(name, compile=False) for name in ("real", "log"))

    def literals(p):
        ones = p.new_ones(len(p), cnf.size)
        return ones.index_copy(1, signed.abs() - 1, torch.where(signed > 0, p, 1 - p))

    return circuit.nb_nodes(), {
        "real": lambda p: real(literals(p)).log().flatten(),
        "log": lambda p: log(literals(p).log()).flatten(),
    }


def time_step(function, probabilities, seconds):
    return best_of(
        lambda: torch.autograd.grad(function(probabilities).sum(), probabilities), seconds
    )


def race_klay(variables, seed, seconds):
    ground = random_constraint(variables, seed)
    cnf, text, (kernel, operations) = as_layers(ground)
    nodes, peers = as_klay(cnf, text, ground) if find_spec("klay") else (0, {})
    elements = sum(int(line.split()[3]) for line in text.splitlines() if line[:1] == "D")
    print(f"\nSDD of {elements:,} elements; KLay {nodes:,} nodes; {kernel.evidence_function.flat}")
    for batch in (1, 128, 1024):
        p = (torch.rand(batch, len(kernel.inputs)) * 0.6 + 0.2).requires_grad_()
        for function in (operations.log_evidence, *peers.values()):
            torch.testing.assert_close(function(p[:4]), kernel.log_evidence(p[:4]))
        ours = [time_step(layer.log_evidence, p, seconds) for layer in (kernel, operations)]
        theirs = {name: time_step(peer, p, seconds) for name, peer in peers.items()}
        cells = [f"KLay {name} {time * 1e3:8.2f} ms" for name, time in theirs.items()]
        for name, time in zip(("kernel", "torch operations"), ours, strict=True):
            ratios = "/".join(f"{peer / time:.1f}x" for peer in theirs.values())
            cells.append(f"{name} {time * 1e3:7.2f} ms {ratios}")
        print(f"  batch {batch:4}:", "   ".join(cells), flush=True)


def time_addition(digits, seconds, batch=128):
    """Return the seconds a sample for the symbolic part: the network is only a softmax."""
    start = perf_counter()
    model = plp.parse(f"{DIGIT}{ADDITION}digits({digits}).")
    program = model.to_torch(observable="sum(_, _)", networks={"net": torch.nn.Softmax(1)})
    flat, built = program.layer.evidence_function.flat, perf_counter() - start
    scores = torch.randn(len(program.inputs), batch, 10, requires_grad=True)
    sums = (random.randrange(10**digits) + random.randrange(10**digits) for _ in range(batch))
    labels = [[f"sum({i},{n // 10**i % 10})" for i in range(digits + 1)] for n in sums]
    evidence = program.observe(labels)

    def likelihood(scores):
        return program.log_evidence(dict(zip(program.inputs, scores, strict=True)), evidence)

    likelihood(scores)  # numba compiles the kernel once for each installation
    each = time_step(likelihood, scores, seconds) / batch
    print(f"\n{digits} digits: built in {built:.2f} s, {each * 1e6:.1f} us a sample; {flat}")
    return each, program


def time_deepproblog(digits, program, samples=3):
    """Return the seconds a sample: with a new label each, and with its circuit in the cache."""
    from deepproblog.engines import ExactEngine
    from deepproblog.model import Model
    from deepproblog.network import Network
    from deepproblog.query import Query
    from problog.logic import Constant, Term

    network = Network(torch.nn.Softmax(-1), "net", batching=True)
    model = Model(DIGIT + ADDITION_BY_LABEL, [network], load=False)
    model.set_engine(ExactEngine(model), cache=True)
    scores = torch.randn(2 * digits, 10, requires_grad=True)
    model.add_tensor_source("scores", {(Constant(i),): row for i, row in enumerate(scores)})
    xs, ys = ([f"{name}{i}" for i in range(digits)] for name in "xy")
    tensors = {Term(x): Term("tensor", Term("scores", Constant(i))) for i, x in enumerate(xs + ys)}

    def step(label):
        goal = f"add([{','.join(xs)}], [{','.join(ys)}], [{','.join(label)}], 0)"
        (answer,) = model.solve([Query(Term.from_string(goal), tensors)])[0].result.values()
        answer.log().backward(retain_graph=True)
        return answer.log().detach()

    labels = [str(random.randrange(10 ** (digits - 1), 10**digits)) for _ in range(samples)]
    times = []
    for _ in ("new", "cached"):
        start = perf_counter()
        for label in labels:
            step(label)
        times.append((perf_counter() - start) / samples)
    names = [f"{name}({i})" for name in "xy" for i in reversed(range(digits))]
    evidence = program.observe([[f"sum({i},{d})" for i, d in enumerate(f"0{labels[0]}"[::-1])]])
    ours = program.log_evidence(dict(zip(names, scores[:, None], strict=True)), evidence)
    torch.testing.assert_close(step(labels[0]), ours[0], atol=1e-3, rtol=0)
    return times


def race_shapes(seconds, batch=32):
    """Time a training step on sums of two or three digits, where each label is a circuit."""
    net = torch.nn.Sequential(
        torch.nn.Linear(64, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10), torch.nn.Softmax(-1)
    )
    optimiser, images = torch.optim.SGD(net.parameters(), 1e-6), torch.rand(batch, 3, 64)
    every = [f"sum([{','.join('abc'[:n])}],{total})" for n in (2, 3) for total in range(9 * n + 1)]
    model, queries = plp.parse(DIGIT + SUMS), random.sample(every, batch)
    program = model.to_torch(networks={"net": net})

    def time_training(log_probabilities):
        def step():
            optimiser.zero_grad()
            (-log_probabilities().mean()).backward()
            optimiser.step()

        log_probabilities()  # fills the cache
        return best_of(step, seconds)

    def as_samples(queries):
        return [
            {"query": query, "tensors": dict(zip("abc", own, strict=True))}
            for query, own in zip(queries, images, strict=True)
        ]

    mixed, alike = as_samples(queries), as_samples(["sum([a,b,c],7)"] * batch)
    ours, one = (time_training(lambda x=x: program.log_probability(x)) for x in (mixed, alike))
    fixed = model.to_torch(evidence=alike[0]["query"], networks={"net": net})
    data = dict(zip("abc", images.unbind(1), strict=True))
    columns = time_training(lambda: fixed.log_evidence(data))
    print(f"\nA step on {batch} samples of {batch} cached shapes: {ours * 1e3:.2f} ms")
    print(f"  of one shape: {one * 1e3:.2f} ms, ratio {ours / one:.1f}")
    print(f"  in a module for that shape: {columns * 1e3:.2f} ms, ratio {ours / columns:.1f}")
    if find_spec("deepproblog"):
        peer = deepproblog_sums(net, images, queries)
        torch.testing.assert_close(peer(), program.log_probability(mixed), atol=1e-3, rtol=0)
        theirs = time_training(peer)
        print(f"  DeepProbLog, cached: {theirs * 1e3:.0f} ms, {theirs / ours:,.0f}x")


def deepproblog_sums(net, images, texts):
    """Return a function that gives DeepProbLog's log-probability of each query."""
    from deepproblog.engines import ExactEngine
    from deepproblog.model import Model
    from deepproblog.network import Network
    from deepproblog.query import Query
    from problog.logic import Constant, Term

    model = Model(DIGIT + SUMS, [Network(net, "net", batching=True)], load=False)
    model.set_engine(ExactEngine(model), cache=True)
    model.add_tensor_source("x", {(Constant(i),): x for i, x in enumerate(images.flatten(0, 1))})
    queries = [
        Query(
            Term.from_string(text),
            {Term(x): Term("tensor", Term("x", Constant(i))) for i, x in enumerate("abc", 3 * n)},
        )
        for n, text in enumerate(texts)
    ]
    return lambda: torch.stack([p for x in model.solve(queries) for p in x.result.values()]).log()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["klay", "addition", "shapes"])
    parser.add_argument("--variables", type=int, nargs="+", default=[29, 42])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.5, help="to spend on each figure")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    warnings.filterwarnings("ignore", module="deepproblog")
    random.seed(args.seed)
    torch.manual_seed(args.seed)
    print(f"{machine()}, torch {torch.__version__}, {torch.get_num_threads()} threads")
    for variables in args.variables if args.only in (None, "klay") else ():
        race_klay(variables, args.seed, args.seconds)
    if args.only in (None, "shapes"):
        race_shapes(args.seconds)
    if args.only in (None, "addition"):
        time_addition(15, args.seconds)
        ours, program = time_addition(4, args.seconds)
        if find_spec("deepproblog"):
            for label, theirs in zip(("new", "cached"), time_deepproblog(4, program), strict=True):
                print(f"  DeepProbLog, {label} label: {theirs * 1e3:.0f} ms, {theirs / ours:,.0f}x")


if __name__ == "__main__":
    main()
