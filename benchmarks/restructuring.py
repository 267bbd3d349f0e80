"""Time a long chain through the torch operations: python benchmarks/restructuring.py [STEPS]

Each figure is a forward and a backward pass of the hidden Markov model at batch 1, in float32 on
one thread, with and without log-depth restructuring. It is the least processor time of several.
"""

import sys
from time import process_time
from unittest.mock import patch

import torch
from workloads import program

import plp


def timed(function, probabilities, repeats):
    times = []
    for _ in range(1 + repeats):
        start = process_time()
        outputs = function(probabilities)
        (gradient,) = torch.autograd.grad(outputs.sum(), probabilities)
        times.append(process_time() - start)
    return min(times[1:]), (outputs, gradient)


def main(steps=2000):
    torch.set_num_threads(1)
    compiled = plp.parse(program("hmm", steps)).compile()
    for name, method in (("log-likelihood", "log_evidence"), ("all marginals", "forward")):
        plain, balanced = (compiled.to_torch(backend="torch") for _ in range(2))
        probabilities = plain.defaults[None].requires_grad_()
        with patch("plp.tensor.restructured.shallow", lambda circuit, _: circuit):
            slow, expected = timed(getattr(plain, method), probabilities, 2)
        quick, found = timed(getattr(balanced, method), probabilities, 8)
        torch.testing.assert_close(found, expected, atol=1e-2, rtol=1e-3)
        figures = f"{slow * 1e3:.0f} ms as compiled, {quick * 1e3:.1f} ms restructured"
        print(f"hmm-{steps}, {name}: {figures}, {slow / quick:.1f}x", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
