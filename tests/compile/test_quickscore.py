"""The polynomial classes: answered at 10,000 atoms."""

from math import prod
from random import Random

import pytest
from routes import ROUTES, counting_routes

import plp


def test_tiny_probabilities_keep_their_digits():
    model = plp.parse("1e-30::a. 1e-20::b :- a. 1e-40::c. d :- a, c. query(b). query(d).")
    with counting_routes() as taken:
        answers = model.query(compiler=ROUTES["quickscore"][1])
    assert taken == {"quickscore": 1}
    assert answers == pytest.approx({"b": 1e-50, "d": 1e-70}, rel=1e-12, abs=0)


def test_noisy_or_with_negative_findings():
    rng, spared = Random(0), [1.0] * 5000
    causes = [rng.sample(range(5000), 4) for _ in range(5000)]
    lines = [f"0.1::d({i})." for i in range(5000)]
    lines += (f"0.25::f({f}) :- d({d})." for f, listed in enumerate(causes) for d in listed)
    for finding in range(2500):
        lines.append(f"evidence(\\+f({finding})).")
        for cause in causes[finding]:
            spared[cause] *= 0.75
    ill = [s / (s + 9) for s in spared]
    expected = {f"d({i})": p for i, p in enumerate(ill)}
    expected |= {f"f({f})": 1 - prod(1 - ill[d] / 4 for d in causes[f]) for f in range(2500, 5000)}
    lines += (f"query({atom})." for atom in expected)
    assert plp.parse("\n".join(lines)).query() == pytest.approx(expected)


def test_one_rule_per_atom_with_positive_findings():
    rng, given = Random(0), 0
    lines, needs = [f"0.999::a({i})." for i in range(5000)], [1 << i for i in range(5000)]
    for atom in range(5000, 10_000):
        a, b, c = atom - 1, *rng.sample(range(atom), 2)
        lines.append(f"a({atom}) :- a({a}), a({b}), a({c}).")
        needs.append(needs[a] | needs[b] | needs[c])
    for atom in (5100, 5200):
        lines.append(f"evidence(a({atom})).")
        given |= needs[atom]
    expected = {f"a({i})": 0.999 ** (needs[i] & ~given).bit_count() for i in range(0, 10_000, 9)}
    assert plp.parse("\n".join(lines)).query(list(expected)) == pytest.approx(expected)
