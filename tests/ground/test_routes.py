"""An answer depends neither on how a clause is run nor on what else is asked."""

import random

import pytest

import plp
from plp.ground.codegen import generator

FACTS = "0.3::f(1). 0.6::f(2). 0.5::e(1,2). 0.4::e(2,1). 0.7::e(2,2).\n"
HEADS = ["p(#)", "r(#,#)", "s(#)"]
ATOMS = [*HEADS, "e(#,#)", "f(#)", "f(#)"]
GOALS = [*"@@@@", "\\+ f(#)", "# = #", "# == #", "# \\= #", "(@ ; @)", "call(@)", "nonvar(#)"]
GOALS += ["call(f,#)", "(f(#) -> @ ; true)", "member(#,[1,2])"]
QUERIES = ["q0", "q1", "q2", "q3"]


def random_program(rng):
    """With cycles, answers that have variables, and tests that notice them."""
    text = FACTS
    for head in [*HEADS, *rng.choices(HEADS, k=3)]:
        text += f"{head} :- {', '.join(rng.choices(GOALS, k=rng.randint(1, 2)))}.\n"
    text += "".join(f"{query} :- @, {rng.choice(GOALS)}.\n" for query in QUERIES)
    for mark, options in ("@", ATOMS), ("#", "XXYYZ12"):
        text = "".join(rng.choice(options) if letter == mark else letter for letter in text)
    return text


@pytest.mark.parametrize("seed", range(60))
def test_generated_code_and_the_machine_agree(seed, monkeypatch):
    text = random_program(random.Random(seed))
    together = dict(plp.parse(text + "".join(f"query({q}). " for q in QUERIES)).query())
    monkeypatch.setattr(generator, "compiled_runner", lambda *_: None)
    alone = {query: plp.parse(text).query(query)[query] for query in QUERIES}
    assert together == pytest.approx(alone)
