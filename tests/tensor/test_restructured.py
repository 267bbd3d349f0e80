"""Balanced chains give the answers and the gradients of the circuit as it was compiled."""

import numpy as np
import pytest
from random_programs import draw

import plp
from plp.circuit.marginals import Evaluator
from plp.circuit.shallow import shallow
from plp.costs import COSTS

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.usefixtures("seeded_torch"),
    pytest.mark.filterwarnings("ignore::plp.PlpWarning"),
]

CHAIN = r"""
0.3::on(0).
0.8::on(T) :- between(1, 150, T), S is T - 1, on(S).
0.1::on(T) :- between(1, 150, T), S is T - 1, \+on(S).
0.02::beep(T) :- between(1, 150, T), on(T).
0.001::beep(T) :- between(1, 150, T), \+on(T).
"""


@pytest.mark.parametrize("compiler", ["auto", "tables", "sdd"])
def test_random_programs_keep_their_marginals_with_every_chain_balanced(compiler):
    changed = 0
    for program in map(draw, range(15)):
        if not program.evidence_probability:
            continue
        compiled = plp.parse(str(program)).compile(compiler=compiler).compiled
        balanced = shallow(compiled.circuit, COSTS._replace(long_chain=2, narrow_chain=6))
        changed += balanced is not compiled.circuit
        literals = list(compiled.queries.values())
        ours, expected = (
            Evaluator(x, literals)(compiled.weights) for x in (balanced, compiled.circuit)
        )
        assert np.append(*ours[:2]) == pytest.approx(np.append(*expected[:2]))
    assert changed


def test_a_long_chain_is_balanced_for_small_batches_only():
    compiled = plp.parse(CHAIN).compile("on(_)", "beep(_)")
    ours, kernel = (compiled.to_torch(["on(0)"], backend=name) for name in ("torch", "auto"))
    evidence = torch.rand(2, 150).round().requires_grad_()
    for method in ("forward", "log_evidence"):
        found, expected = (getattr(x, method)(None, evidence) for x in (ours, kernel))
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
        mix = torch.rand_like(found)
        gradients = (torch.autograd.grad(x, evidence, mix) for x in (found, expected))
        torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-2)
    engines = ours.evidence_function._folded
    few, many = (len(engines.engine(torch.empty(n, 0)).flat.layers.bounds) for n in (1, 10**5))
    assert few < 25 and many > 75
