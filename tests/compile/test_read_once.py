"""Trees over a wide choice, long chains and branching programs stay linear in size."""

from itertools import compress, product
from math import prod
from random import Random

import pytest
from routes import counting_routes

import plp
from plp.compile.router import Router
from plp.costs import Costs

PICK = "0.5::ok(_). p(X) :- findall((I,I), between(1,{},I), L), select_weighted(i,L,X,_), ok(X)."


@pytest.mark.parametrize("size", [3, 16, 17, 257, 300])
def test_each_outcome_of_a_wide_choice(size):
    expected = {f"p({i})": i / size / (size + 1) for i in range(1, size + 1)}
    assert plp.parse(PICK.format(size)).query("p(_)") == pytest.approx(expected)


def test_a_wide_choice_is_not_copied_for_each_outcome():
    joins = plp.parse(PICK.format(2000)).compile("p(_)").compiled.circuit.joins
    assert sum(wiring.pairs for _, wiring in joins.values()) < 50_000


@pytest.mark.parametrize("rereads", [False, True])
def test_a_long_chain(rereads):
    text = r"""0.001::o(I) :- between(1,2000,I). 0.5::a. 0.5::b.
        none(0) :- a ; b. none(I) :- I > 0, J is I-1, none(J), \+o(I).
        first(I) :- o(I), J is I-1, none(J). query(first(_))."""
    with plp.limited() as monitor:
        found = plp.parse(text + " both :- first(2000), a. query(both)." * rereads).query(
            compiler="tables"
        )
    assert monitor.stages["route"].figures["read-once"] == 1
    assert found["first(2000)"] == pytest.approx(0.75 * 0.001 * 0.999**1999)
    assert not rereads or found["both"] == pytest.approx(0.5 * 0.001 * 0.999**1999)


def test_cards_drawn_without_replacement():
    model = plp.parse(
        """deck(D) :- findall(c(R,S), (between(1,4,R), member(S,[h,s,d])), D).
        draw(0,_,[]). draw(N,D,[C|Cs]) :- N > 0, select_uniform(N,D,C,R), M is N-1, draw(M,R,Cs).
        pair :- deck(D), draw(3,D,H), select(c(R,_),H,T), member(c(R,_),T)."""
    )
    with counting_routes() as taken:
        assert model.query("pair")["pair"] == pytest.approx(1 - 9 / 11 * 6 / 10)
    assert taken == {"read-once": 1}


def branching_program(rng):
    """Rules that mostly branch on one choice, over atoms that may or may not rest on it too."""
    facts, rules = {f"f{i}": rng.randint(1, 9) / 10 for i in range(4)}, []
    atoms = [*facts, "x0"]
    for head in (f"a{i}" for i in range(7)):
        fact = rng.choice([*facts])
        guards = rng.choice([[fact, f"\\+{fact}"], ["x0", "x1", "x2"], ["x1", "\\+x2"], atoms[-3:]])
        for guard in rng.choices(guards, k=rng.randint(1, 3)):
            rest = [rng.choice(["", "", "\\+"]) + x for x in rng.sample(atoms, rng.randint(0, 2))]
            rules.append((head, [guard, *rest]))
        atoms.append(head)
    expected = dict.fromkeys(atoms[5:], 0)
    values = {"x0": 0.2, "x1": 0.3, "x2": 0.4, "": 0.1}
    for *truths, value in product(*[(False, True)] * 4, values):
        true = {value, *compress(facts, truths)}
        weight = values[value] * prod(p if x in true else 1 - p for x, p in facts.items())
        for head, body in rules:
            if all(x[2:] not in true if x[0] == "\\" else x in true for x in body):
                true.add(head)
        for atom in true.intersection(expected):
            expected[atom] += weight
    lines = [f"{p}::{x}." for x, p in facts.items()] + ["0.2::x0; 0.3::x1; 0.4::x2."]
    return "\n".join(lines + [f"{head} :- {', '.join(body)}." for head, body in rules]), expected


@pytest.mark.parametrize("sets", [40, 0], ids=["by sets", "by ranges"])
def test_branching_programs_against_all_worlds(sets):
    router = Router(("read-once", "choice", "tables"), Costs(shared_per_literal=sets))
    with counting_routes() as taken:
        for seed in range(100):
            text, expected = branching_program(Random(seed))
            model, atoms = plp.parse(text), list(expected)
            assert model.query(atoms, compiler=router) == pytest.approx(expected)
            if not seed % 3:
                assert model.compile(atoms, compiler=router).query() == pytest.approx(expected)
    assert taken["read-once"] > 100
