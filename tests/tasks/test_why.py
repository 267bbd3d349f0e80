"""Cut sets, importance and findings against the enumeration of worlds."""

from collections import Counter
from dataclasses import replace
from math import comb, inf, prod
from random import Random

import pytest
from oracle import Atom, Clause, Literal, Program
from random_programs import draw

import plp

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")


def tree(rng, negation):
    """Gates over facts and a disjunction, some of them modules, and some on cycles."""
    facts = [Literal(Atom(f"f{i}")) for i in range(7)]
    clauses = [Clause((fact,), (), (round(rng.uniform(0.01, 0.9), 3),)) for fact in facts[:5]]
    clauses.append(Clause(tuple(facts[5:]), (), (0.21, 0.37)))
    below = list(facts)
    for number in range(6):
        gate = Literal(Atom(f"g{number}"))
        inputs = rng.sample(below, min(len(below), rng.randint(2, 3)))
        below = [x for x in below if x not in inputs or rng.random() < 0.6] + [gate]
        inputs = [Literal(x.atom, rng.random() >= negation) for x in inputs]
        bodies = [(x,) for x in inputs] if rng.random() < 0.6 else [tuple(inputs)]
        clauses += [Clause((gate,), body) for body in bodies]
        if not negation and number and rng.random() < 0.2:
            clauses.append(Clause((Literal(Atom(f"g{number - 1}")),), (gate, rng.choice(facts))))
    return Program(tuple(clauses), (gate,))


def minimal_cut_sets(program):
    """Each as the set of its facts, with the product of their labels."""
    solutions = {
        frozenset(x for x in world.true if x[0] == "f"): prod(
            choice.probabilities[i]
            for choice, i in zip(program.choices, world.outcomes, strict=True)
            if i < len(choice.instance.heads)
        )
        for world in program.worlds
        if program.queries[0].holds(world.true)
    }
    return {s: p for s, p in solutions.items() if not any(other < s for other in solutions)}


@pytest.mark.parametrize("negation", [0, 0.12])
def test_cut_sets_match_enumeration(negation):
    several = 0
    for seed in range(30):
        program, k = tree(Random(seed), negation), (1, 3, 100)[seed % 3]
        expected = minimal_cut_sets(program)
        found = plp.parse(str(program)).explain(k=k, cut_sets=True)["g5"]
        sizes = Counter(map(len, expected))
        by_order = [sizes[size] for size in range(1, max(sizes, default=0) + 1)]
        assert found.cut_sets[:2] == (len(expected), by_order), str(program)
        best = sorted(expected.values(), reverse=True)[:k]
        assert [proof.probability for proof in found.proofs] == pytest.approx(best), str(program)
        for probability, steps in found.proofs:
            facts = frozenset(step.atom for step in steps if step.atom[0] == "f")
            assert probability == pytest.approx(expected.pop(facts)), str(program)
        several += len(best) > 1
    assert several > 6


def test_more_cut_sets_than_a_machine_word_holds_are_counted_exactly():
    text = """0.1::e(G,I) :- between(1,45,G), between(1,3,I).
        all(0). all(G) :- G > 0, e(G,_), H is G - 1, all(H)."""
    found = plp.parse(text).explain("all(45)", cut_sets=True)["all(45)"]
    assert found.cut_sets == (3**45, [0] * 44 + [3**45], True)


def test_the_report_says_what_a_cut_set_is_under_negation(cli, file):
    path = file("m.pl", r"0.1::a. 0.2::b. top :- a, \+b. top :- b, a. up :- \+a. sure.")
    found = cli("explain", path, "-q", "top", "--cut-sets", "--format", "json").json["explanations"]
    assert found["top"]["cut_sets"] == {"count": 1, "by_order": [1], "monotone": False}
    assert found["top"]["influences"][0]["rrw"] is None
    shown = cli("explain", path, "-q", "up", "-q", "sure", "--cut-sets").out
    assert shown.count("of order 0: 1") == 2
    assert shown.count("if nothing else is chosen") == 1


def test_a_long_search_for_proofs_turns_to_the_diagram():
    text = """0.1::e(I) :- between(1,18,I). n(0,_).
        n(K,I) :- K > 0, I > 0, J is I - 1, (e(I), L is K - 1, n(L,J) ; n(K,J))."""
    with plp.limited() as monitor:
        (found,) = plp.parse(text).explain("n(9,18)", k=400).values()
    assert [proof.probability for proof in found.proofs] == pytest.approx([1e-9] * 400)
    assert "cut sets" in monitor.stages
    (found,) = plp.parse(text).explain("n(9,18)", cut_sets=True).values()
    assert found.cut_sets.total == comb(18, 9)


def with_label(program, line, head, value):
    clause = program.clauses[line - 1]
    labels = [
        float(value) if str(x) == head else 0.0 if value else label
        for x, label in zip(clause.heads, clause.labels, strict=True)
    ]
    clauses = list(program.clauses)
    clauses[line - 1] = clause._replace(labels=tuple(labels))
    changed = replace(program, clauses=tuple(clauses))
    return changed.probability(program.queries[0]) if changed.evidence_probability else None


def test_importance_matches_enumeration():
    tested = 0
    for seed in range(60):
        program, compiler = draw(seed, most_worlds=24), ("tables", "bdd")[seed % 2]
        query = program.queries[0]
        if not program.evidence_probability or not (p := program.probability(query)):
            continue
        found = plp.parse(str(program)).explain(str(query), compiler=compiler)[str(query)]
        for x in found.influences:
            if [str(head) for head in program.clauses[x.line - 1].heads].count(x.head) == 1:
                always, never = (with_label(program, x.line, x.head, value) for value in (1, 0))
                raw = None if always is None else always / p
                rrw = None if never is None else p / never if never else inf
                expected = raw, rrw, x.derivative * x.label / p
                assert (x.raw, x.rrw, x.criticality) == pytest.approx(expected), str(program)
                tested += 1
    assert tested > 50


def test_a_huge_reduction_worth_keeps_its_digits_and_a_rule_shows_its_body():
    text = "0.5::a. 1e-20::b. 0.5::top :- a, (b ; a). 0.5::top :- b."
    found = {(x.head, x.body): x.rrw for x in plp.parse(text).explain("top")["top"].influences}
    expected = {("a", ""): 5e19, ("top", "a, (b; a)"): 5e19, ("top", "b"): 1, ("b", ""): 1}
    assert found == pytest.approx(expected)


def test_findings_match_enumeration(monkeypatch):
    tested = 0
    for seed in range(40):
        monkeypatch.setattr("plp.tasks.explain.findings._FEW", seed % 2 * 100)
        rng = Random(seed)
        program = tree(rng, 0.2)
        world = rng.choice(program.worlds).true
        atoms = rng.sample(sorted({c.heads[0].atom for c in program.clauses} | {Atom("f6")}), 4)
        program = replace(program, evidence=tuple(Literal(x, str(x) in world) for x in atoms))
        query = program.queries[0]
        expected = {}
        for seen in program.evidence:
            others = [x for x in program.evidence if x != seen]
            worlds = [w for w in program.worlds if all(x.holds(w.true) for x in others)]
            both = sum(w.probability for w in worlds if query.holds(w.true))
            expected[str(seen)] = both / sum(w.probability for w in worlds)
        found = plp.parse(str(program)).explain(k=1)["g5"]
        assert dict(found.findings) == pytest.approx(expected), str(program)
        changes = [abs(x.without - found.probability) for x in found.findings]
        assert changes == sorted(changes, reverse=True)
        tested += changes[0] > 0.01
    assert tested > 15
