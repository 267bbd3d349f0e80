"""Derivatives and proofs against the enumeration of worlds."""

from dataclasses import replace

import pytest
from oracle import Clause
from random_programs import draw

import plp

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")


def derivatives(program, query):
    """By line and head, from the worlds of a program in which every outcome is possible."""
    even = [
        Clause(c.heads, c.body, c.labels and (1 / (len(c.labels) + 1),) * len(c.labels))
        for c in program.clauses
    ]
    worlds = replace(program, clauses=tuple(even)).worlds_with_evidence
    found = {}
    for line, clause in enumerate(program.clauses, 1):
        for place in range(len(clause.labels or ())):
            tables = [list(choice.probabilities) for choice in program.choices]
            for table, choice in zip(tables, program.choices, strict=True):
                if choice.clause == line - 1:  # a complex step is exact to the last digit
                    table[place] += 1e-30j
                    table[-1] -= 1e-30j
            both = evidence = 0
            for world in worlds:
                weight = 1
                for table, outcome in zip(tables, world.outcomes, strict=True):
                    weight *= table[outcome]
                both, evidence = both + weight * query.holds(world.true), evidence + weight
            key = line, str(clause.heads[place]), clause.labels[place]
            found[key] = [*found.get(key, ()), (both / evidence).imag * 1e30]
    return sorted((key, x) for key, each in found.items() for x in each if abs(x) > 1e-9)


@pytest.mark.parametrize("compiler", ["tables", "sdd"])
def test_derivatives_match_enumeration(compiler):
    tested = 0
    for seed in range(100):
        program = draw(seed, most_worlds=40)
        if not program.evidence_probability or len(program.choices) > 6:
            continue
        query, tested = program.queries[0], tested + 1
        found = plp.parse(str(program)).explain(str(query), compiler=compiler)[str(query)]
        assert found.probability == pytest.approx(program.probability(query))
        got = sorted(((x.line, x.head, x.label), x.derivative) for x in found.influences)
        expected = [(key, pytest.approx(x)) for key, x in derivatives(program, query)]
        assert [pair for pair in got if abs(pair[1]) > 1e-9] == expected, str(program)
        chances = [proof.probability for proof in found.proofs]
        assert chances == sorted(chances, reverse=True)
        assert max(chances, default=0) <= found.probability + 1e-12
        assert bool(chances) == (found.probability > 0), str(program)
    assert tested > 60


PATHS = """0.9::edge(a,b).
0.8::edge(b,c).
0.5::edge(a,c).
0.4::edge(c,a).
path(X,Y) :- edge(X,Y).
0.5::path(X,Y) :- edge(X,Z), path(Z,Y), \\+ (edge(c,a), edge(a,b)).
"""


def test_proofs_are_trees_with_lines_ranked_given_the_evidence():
    model = plp.parse(PATHS)
    found = model.explain("path(a,c)")["path(a,c)"]
    assert found.exhaustive
    assert [proof.probability for proof in found.proofs] == pytest.approx([0.5, 0.72 * 0.3])
    assert [(s.depth, s.atom, s.label, s.line) for s in found.proofs[1].steps] == [
        (0, "path(a,c)", 0.5, 6),
        (1, "edge(a,b)", 0.9, 1),
        (1, "path(b,c)", None, 5),
        (2, "edge(b,c)", 0.8, 2),
        (1, "\\+(edge(c,a), edge(a,b))", None, None),
    ]
    (only,) = model.explain("path(a,c)", {"edge(a,c)": False})["path(a,c)"].proofs
    assert only.probability == pytest.approx(0.72 * 0.3)


def test_a_deep_proof_meets_no_stack(cli, file):
    path = file("m.pl", "n(0). 0.999::n(X) :- X > 0, Y is X - 1, n(Y).")
    report = cli("explain", path, "-q", "n(1500)", "--format", "json").json["explanations"]
    (proof,), (influence,) = report["n(1500)"]["proofs"], report["n(1500)"]["influences"]
    assert proof["steps"][-1]["depth"] == 1499
    assert influence["derivative"] == pytest.approx(1500 * 0.999**1499)
    assert "[1499] 0.999::n(1)" in cli("explain", path, "-q", "n(1500)").out


def test_an_inhibitor_has_no_internal_name():
    (proof,) = plp.parse("0.5::b. 0.2::\\+b.").explain("b")["b"].proofs
    assert [step.atom for step in proof.steps] == ["b", "b", "(not inhibited)"]
    assert proof.probability == pytest.approx(0.4)


def test_the_weakest_links_of_a_very_reliable_system_keep_their_digits():
    text = r"1e-9::x. 2e-9::y. 0.5::z. down :- x, y. up :- \+down. up :- z, \+x."
    found = {x.head: x.derivative for x in plp.parse(text).explain("up")["up"].influences}
    assert found == pytest.approx({"x": -2e-9, "y": -1e-9, "z": 0}, rel=1e-9, abs=0)
    text = r"1e-9::x. 2e-9::y. 0.5::z. up :- \+ (x, y, z)."
    found = {x.head: x.derivative for x in plp.parse(text).explain("up")["up"].influences}
    assert found["z"] == pytest.approx(-2e-18, rel=1e-9, abs=0)


def test_a_label_without_influence_has_none_however_tiny_it_is():
    text = "1e-200::a. 1e-200::b. 1e-200::c. e :- a, c. e :- b, c. evidence(e)."
    assert plp.parse(text).explain("a")["a"].influences[-1][:3] == ("c", 1e-200, 0)


def test_a_derivative_that_no_double_holds_is_left_out_with_a_warning():
    text = r"""0.5::a; 0.5::b. 0.3::c. evidence(o(X)) :- between(1,200,X).
        0.01::o(X) :- between(1,200,X). 0.9::o(X) :- between(1,200,X), \+a, \+b."""
    with pytest.warns(plp.PlpWarning, match="`a` is left out"):
        influences = plp.parse(text).explain("c")["c"].influences
    assert {x.head: x.derivative for x in influences} == pytest.approx({"c": 1, "o(X)": 0})
