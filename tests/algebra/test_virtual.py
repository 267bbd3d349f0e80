from math import log, prod
from random import Random

import pytest
from random_programs import draw

import plp


def noisy(seed):
    """A program, likelihoods for some of its queries, and each world's weight under them."""
    program, rng = draw(seed), Random(seed)
    literals = rng.sample(program.queries, min(2, len(program.queries)))
    pairs = {x: (rng.choice((0, 0.3, 1, 40)), rng.choice((0.1, 0.8, 7))) for x in literals}
    weights = [
        (w, w.probability * prod(pair[not x.holds(w.true)] for x, pair in pairs.items()))
        for w in program.worlds_with_evidence
    ]
    return program, {str(x): pair for x, pair in pairs.items()}, weights


@pytest.mark.filterwarnings("ignore::plp.PlpWarning")
@pytest.mark.parametrize("seed", range(30))
def test_every_route_weighs_the_worlds(seed, tmp_path):
    program, pairs, weights = noisy(seed)
    clauses = "".join(f"virtual_evidence({x}, {a}, {b}).\n" for x, (a, b) in pairs.items())
    model, total = plp.parse(str(program) + clauses), sum(weight for _, weight in weights)
    if not total:
        with pytest.raises(plp.PlpError, match="probability zero"):
            model.query()
        return
    expected = {
        str(x): sum(weight for w, weight in weights if x.holds(w.true)) / total
        for x in program.queries
    }
    model.compile().save(tmp_path / "m.plpc")
    for answers in (
        model.query(compiler="tables"),
        model.query(compiler="sdd"),
        model.batch([{}])[0],
        plp.load(tmp_path / "m.plpc").query(),
        plp.parse(model.export_ground()).query(),
        plp.parse(str(program)).query(virtual_evidence=pairs),
    ):
        assert answers == pytest.approx(expected)
        assert answers.log_evidence == pytest.approx(log(total))


def test_readings_multiply_and_may_come_from_rules():
    model = plp.parse("""
        0.5::ill(ann). 0.5::ill(bob). tested(ann, 3).
        virtual_evidence(ill(X), Odds / 10, 0.1) :- tested(X, Odds).
        virtual_evidence(ill(bob), 0.2, 0.1). virtual_evidence(ill(bob), 0.2, 0.1).
    """)
    assert model.query("ill(_)") == pytest.approx({"ill(ann)": 0.75, "ill(bob)": 0.8})


@pytest.mark.parametrize(
    ("clause", "kind"),
    [
        ("virtual_evidence(a(1), -1, 1).", "invalid-probability"),
        ("virtual_evidence(a(1), high, 1).", "invalid-probability"),
        ("virtual_evidence(a(1), X, 1).", "invalid-probability"),
        ("virtual_evidence(a(_), 1, 2).", "nonground"),
        ("virtual_evidence(a(1), 0, 0).", "inconsistent-evidence"),
        ("0.5::virtual_evidence(a(1), 1, 2).", "type"),
        ("virtual_evidence(b, 1, 2).", "unknown-predicate"),
    ],
)
def test_mistakes_are_located(clause, kind):
    with pytest.raises(plp.PlpError) as caught:
        plp.parse(f"0.5::a(1).\n{clause}").query("a(1)")
    assert (caught.value.kind, caught.value.span.line) == (kind, 2)


def test_a_missing_likelihood_is_noticed():
    with pytest.warns(plp.PlpWarning, match="virtual_evidence/2"):
        plp.parse("0.5::a. virtual_evidence(a, 0.9).").query("a")
    with pytest.raises(plp.PlpError, match="no virtual evidence"):
        plp.parse("0.5::a.").query("a", virtual_evidence={"a": 0.9})
