"""Derivatives and proofs against the enumeration of worlds."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product
from math import prod
from random import Random

import pytest
from oracle import Atom, Clause, Literal, Program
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


@pytest.mark.parametrize(("start", "compiler"), [(0, "tables"), (45, "bdd"), (90, "sdd")])
def test_derivatives_match_enumeration(start, compiler):
    tested = 0
    for seed in range(start, start + 45):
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
    assert tested > 25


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


def test_a_long_pick_is_explained_in_proportion_to_its_length():
    text = """:- use_module(library(lists)).
        pick(N,X) :- numlist(1,N,L), select_weighted(id,L,L,X,_)."""
    found = plp.parse(text).explain(["pick(400,7)", "pick(2,1)"], k=1.0)
    own, *others = found["pick(400,7)"].influences
    assert own.head == "selected(id,[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ...],7)"
    assert (own.derivative, own.raw) == pytest.approx((1, 80200 / 7))
    assert [(x.derivative, x.raw, x.rrw) for x in others] == [pytest.approx((0, 0, 1))] * 399
    assert found["pick(2,1)"].proofs[0].steps[-1].atom == "selected(id,[1, 2],1)"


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
    text = r"""0.5::a; 0.5::b. 0.3::c. d :- c, a. evidence(o(X)) :- between(1,200,X).
        0.01::o(X) :- between(1,200,X). 0.9::o(X) :- between(1,200,X), \+a, \+b."""
    with pytest.warns(plp.PlpWarning, match="`a` is left out"):
        influences = plp.parse(text).explain("d")["d"].influences
    assert {x.head: x.derivative for x in influences} == pytest.approx({"c": 0.5, "o(X)": 0})


def tangle(rng):
    """Disjunctions, shared choices, cycles within a layer, and negation of the layer below."""
    facts = [Literal(Atom(f"f{i}")) for i in range(6)]
    labels = [rng.choice([0.5, 0.1, round(rng.uniform(0.01, 0.99), 2)]) for _ in range(3)]
    clauses = [Clause((fact,), (), (label,)) for fact, label in zip(facts, labels, strict=False)]
    clauses.append(Clause(tuple(facts[3:]), (), rng.choice([(0.2, 0.3, 0.4), (0.5, 0.25, 0.25)])))
    below, negation = facts, rng.choice([0, 0.3])
    for name in "gh":
        layer = [Literal(Atom(f"{name}{i}")) for i in range(3)]
        # The grounder would leave out the negation of an atom that nothing can derive.
        clauses += [Clause((head,), (rng.choice(below),)) for head in layer]
        for head in layer * 2:
            body = [
                Literal(x.atom, x in layer or rng.random() >= negation)
                for x in rng.sample(below + layer, rng.randint(1, 3))
            ]
            clauses.append(Clause((head,), tuple(body)))
        below = below + layer
    evidence = [Literal(x.atom, rng.random() < 0.6) for x in rng.sample(below, rng.randint(0, 2))]
    return Program(tuple(clauses), (below[-1],), tuple(evidence))


def minimal_proofs(program):
    """Each as a set of facts and negated atoms, by trying all sets from the smallest up."""
    rules = [(clause.heads[0], set(clause.body)) for clause in program.clauses if not clause.labels]
    leaves = {head for clause in program.clauses if clause.labels for head in clause.heads}
    leaves |= {x for _, body in rules for x in body if not x.positive}
    possible = {
        frozenset(x for x in leaves if x.holds(w.true)) for w in program.worlds_with_evidence
    }
    sets = {frozenset(c) for s in possible for n in range(len(s) + 1) for c in combinations(s, n)}
    found = []
    for chosen in sorted(sets, key=len):
        if not any(proof <= chosen for proof in found):
            true = set(chosen)
            while new := {head for head, body in rules if body <= true} - true:
                true |= new
            if program.queries[0] in true:
                found.append(chosen)
    return {frozenset(map(str, proof)): program.probability(*proof) for proof in found}


def test_proofs_are_the_most_probable_minimal_ones():
    tested = 0
    for seed in range(100):
        program, k = tangle(Random(seed)), (1, 2, 4, 100)[seed % 4]
        if not program.evidence_probability:
            continue
        expected, found = minimal_proofs(program), plp.parse(str(program)).explain(k=k)["h2"]
        best = sorted(expected.values(), reverse=True)[:k]
        assert [proof.probability for proof in found.proofs] == pytest.approx(best), str(program)
        assert found.exhaustive
        for probability, steps in found.proofs:
            leaves = frozenset(step.atom for step in steps if step.atom[0] in "f\\")
            assert probability == pytest.approx(expected.pop(leaves)), str(program)
        tested += len(best) > 1
    assert tested > 20


def test_a_choice_that_branches_share_counts_once():
    text = """0.01::power. 0.02::own(T,C) :- between(1,4,T), between(1,4,C).
        train(_) :- power. train(T) :- own(T,_). top :- train(1), train(2), train(3), train(4)."""
    proofs = plp.parse(text).explain("top")["top"].proofs
    assert [proof.probability for proof in proofs] == pytest.approx([0.01, 0.02**4, 0.02**4])


def test_the_best_of_very_many_paths_are_found():
    rng = Random(0)
    pairs = [(rng.uniform(0.5, 0.9), rng.uniform(0.1, 0.5)) for _ in range(60)]
    links = (f"{p}::link({i},{i + 1})." for i, pair in enumerate(pairs) for p in pair)
    rules = "at(0). at(Y) :- at(X), link(X,Y). at(Y) :- at(X), link(Y,X)."
    proofs = plp.parse(" ".join([*links, rules])).explain("at(60)", k=2)["at(60)"].proofs
    best, loss = prod(map(max, pairs)), max(low / high for high, low in pairs)
    assert [proof.probability / best for proof in proofs] == pytest.approx([1, loss])


def test_a_ranking_that_is_cut_short_says_so(cli, file, monkeypatch):
    monkeypatch.setattr("plp.tasks.explain.proofs._MOST_WORK", 0)
    text = r"""0.5::a(X) :- between(1,14,X). 0.5::b(X) :- between(1,14,X).
        one(X) :- a(X), b(X). other(X) :- a(X), \+b(X). ok(X) :- \+one(X). ok(X) :- \+other(X).
        all(0). all(X) :- X > 0, ok(X), Y is X - 1, all(Y)."""
    shown = cli("explain", file("m.pl", text), "-q", "all(14)").out
    assert "best proofs that were found" in shown
    assert f"proof 3, with probability {0.75**14:.8g}" in shown


@pytest.mark.parametrize(("start", "compiler"), [(0, "tables"), (12, "bdd"), (24, "sdd")])
def test_tiny_derivatives_keep_their_digits(start, compiler):
    for seed in range(start, start + 12):
        rng = Random(seed)
        labels = [f"{rng.randint(1, 9)}e-{rng.choice([1, 2, 5, 17, 40])}" for _ in range(5)]
        top, seen = ([rng.sample(range(5), rng.randint(1, 3)) for _ in range(3)] for _ in range(2))
        seen = seen if seed % 2 else [[]]
        text = "".join(f"{label}::e{i}. " for i, label in enumerate(labels)) + "evidence(seen). "
        for head, bodies in ("top", top), ("seen", seen):
            text += "".join(f"{head} :- true{''.join(f', e{i}' for i in b)}. " for b in bodies)

        def mass(chances, *events):
            return sum(
                prod(p if true else 1 - p for p, true in zip(chances, world, strict=True))
                for world in product([0, 1], repeat=5)
                if all(any(all(world[i] for i in body) for body in event) for event in events)
            )

        chances = list(map(Fraction, labels))
        both, evidence = mass(chances, top, seen), mass(chances, seen)
        for found in plp.parse(text).explain("top", compiler=compiler)["top"].influences:
            moved = [p + (found.head == f"e{i}") for i, p in enumerate(chances)]
            slope = (mass(moved, top, seen) - both / evidence * mass(moved, seen)) / evidence
            assert found.derivative == pytest.approx(float(slope), rel=1e-7, abs=0), text
