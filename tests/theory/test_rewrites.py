"""Each rewrite, on and off, leaves the answers that the enumeration of worlds gives."""

import os
from dataclasses import replace
from functools import partial
from itertools import combinations, permutations, product
from math import comb, exp
from random import Random

import pytest
import routes
from oracle import Clause
from random_programs import STRATIFIED, draw, facts, label, lit, negate

import plp
from plp.compile.router import Router
from plp.costs import TableSize
from plp.errors import InconsistentEvidenceError
from plp.theory.rewrites import REWRITES
from plp.theory.rewrites.combinations import factor_combinations
from plp.theory.rewrites.consequences import propagate_evidence
from plp.theory.rewrites.prefixes import share_prefixes

SEEDS = int(os.environ.get("PLP_TEST_SEEDS", "24"))
EAGER = routes.EAGER._replace(table_size=TableSize(per_case=0))


def signed(rng, literals):
    return [x if rng.random() < 0.7 else negate(x) for x in literals]


def first_that_holds(rng):
    clauses, pool = facts(rng, rng.randint(4, 6))
    for i in range(rng.randint(1, 3)):
        for j in range(len(pool)):
            body = [*map(negate, pool[:j]), pool[j]][:: rng.choice((1, 1, -1))]
            if rng.random() < 0.8 or not j:
                chance = (label(rng),) if rng.random() < 0.15 else None
                clauses.append(Clause((lit("p", i),), tuple(body), chance))
        pool.insert(rng.choice((0, len(pool))), lit("p", i))
    return clauses


def combined(rng):
    clauses, pool = facts(rng, rng.randint(5, 7))
    for i in range(rng.randint(1, 2)):
        for _ in range(rng.randint(1, 2)):
            context, *some = signed(rng, rng.sample(pool, rng.randint(5, min(7, len(pool)))))
            k = rng.randint(2, 3)
            bodies = rng.choice(
                (combinations(some, k), permutations(some, 2), product(some[:2], some[2:]))
            )
            beside = (context,) * rng.randint(0, 1)
            kept = [body for body in bodies if rng.random() < 0.97]
            clauses += (Clause((lit("p", i),), (*beside, *body)) for body in kept)
        pool.append(lit("p", i))
    return clauses


def constrained(rng):
    """Gates over a few atoms, often their parity, which evidence turns into equivalences."""
    clauses, pool = facts(rng, rng.randint(3, 5))
    pool.append(lit("loop"))
    clauses += [Clause((lit("back"),), (pool[-1], pool[0])), Clause((pool[-1],), (lit("back"),))]
    clauses.append(Clause((pool[-1],), (pool[1],), (label(rng),)))
    for i in range(rng.randint(3, 7)):
        parents = rng.sample(pool, rng.randint(2, 3))
        rows = list(product(*((x, negate(x)) for x in parents)))
        rows = rng.choice(([rows[0], rows[-1]], rng.sample(rows, len(rows) // 2)))
        clauses += (Clause((lit("c", i),), row) for row in rows)
        pool.append(lit("c", i))
    return clauses


def observed_more(program, rng):
    world = rng.choice(program.worlds).true
    heads = {x for clause in program.clauses for x in clause.heads if x.atom.predicate == "c"}
    seen = [x if x.holds(world) else negate(x) for x in sorted(heads, key=str)]
    more = replace(program, evidence=(*program.evidence, *rng.sample(seen, len(seen) // 2)))
    vars(more)["worlds"] = program.worlds
    return more


@pytest.mark.parametrize(
    ("rewrite", "family"),
    [
        (share_prefixes, first_that_holds),
        (factor_combinations, combined),
        (propagate_evidence, constrained),
    ],
)
def test_a_rewrite_changes_no_answer(rewrite, family):
    changed = []

    def eager(theory, monitor):
        result = rewrite(theory, monitor, EAGER)
        changed.append(result is not theory)
        return result

    on = [x._replace(apply=eager) if x.apply is rewrite else x for x in REWRITES]
    off = [x for x in REWRITES if x.apply is not rewrite]
    routers = Router(rewrites=on), Router(("choice", "tables"), rewrites=on), Router(rewrites=off)
    for seed in range(SEEDS):
        program = draw(seed, (family,) if seed % 3 else STRATIFIED, most_worlds=300)
        if family is constrained and seed % 3:
            program = observed_more(program, Random(seed))
        model = plp.parse(str(program))
        for router in routers:
            if not program.evidence_probability:
                with pytest.raises(InconsistentEvidenceError):
                    model.query(compiler=router)
                continue
            answers = model.query(compiler=router)
            assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)
            assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability)
        if program.evidence_probability and seed % 2:
            compiled = model.compile(compiler=routers[0])
            assert compiled.query() == pytest.approx(program.answers()), str(program)
    assert sum(changed) > SEEDS / 4


def answers_and_width(text, rewrites=REWRITES):
    with plp.limited() as monitor:
        answers = plp.parse(text).query(compiler=Router(("choice", "tables"), rewrites=rewrites))
    return answers, monitor.stages["tables"].figures["width"]


@pytest.mark.parametrize(("k", "size"), [(2, 40), (3, 20), (4, 14)])
def test_any_k_is_a_chain(k, size):
    goals = ", ".join(f"f(X{i}), X{i} > X{i - 1}" for i in range(1, k + 1))
    text = f"0.1::f(X) :- between(1,{size},X). 0.5::on. some :- on, X0 = 0, {goals}. query(some)."
    answers, width = answers_and_width(str(plp.parse(text).export_ground()))
    fewer = sum(comb(size, i) * 0.1**i * 0.9 ** (size - i) for i in range(k))
    assert answers["some"] == pytest.approx(0.5 * (1 - fewer))
    assert width <= 2 * k + 3
    assert plp.parse(text).query() == pytest.approx(answers)


def test_a_product_of_alternatives_is_two_gates():
    text = "0.1::f(S,X) :- between(1,30,X). both :- f(a,_), f(b,_). query(both)."
    answers, width = answers_and_width(text)
    assert answers["both"] == pytest.approx((1 - 0.9**30) ** 2)
    assert width <= 4


def test_the_first_that_holds_is_one_variable():
    size, chance = 40, lambda i, j: (1 + (i + 3 * j) % 8) / 10
    rules = [
        f"{chance(i, j)}::a{i} :- " + "".join(f"\\+a{k}, " for k in range(i + 1, j)) + f"a{j}."
        for i, j in combinations(range(size), 2)
    ]
    first = {size - 1: 0.5}
    for i in reversed(range(size - 1)):
        holds = sum(p * chance(i, j) for j, p in first.items())
        first = {i: holds} | {j: p * (1 - chance(i, j)) for j, p in first.items()}
    answers, width = answers_and_width("\n".join([*rules, f"0.5::a{size - 1}. query(a0)."]))
    assert answers["a0"] == pytest.approx(first[0])
    assert width <= 12


def propagating(costs):
    apply = partial(propagate_evidence, costs=costs)
    return [x._replace(apply=apply) if x.apply is propagate_evidence else x for x in REWRITES]


ALL_AGREE = """
0.6::f(X) :- between(1,30,X).
agree(X,Y) :- f(X), f(Y) ; \\+f(X), \\+f(Y).
evidence(agree(X,Y)) :- between(1,30,X), between(1,30,Y), X < Y.
query(f(7)).
"""


def test_evidence_merges_the_facts_that_it_makes_equal():
    answers, width = answers_and_width(ALL_AGREE)
    assert answers["f(7)"] == pytest.approx(0.6**30 / (0.6**30 + 0.4**30))
    assert width <= 2


@pytest.mark.parametrize("budget", [{"backbone_conflicts": 0}, {"backbone_values": 0}])
def test_a_spent_budget_leaves_the_answer(budget):
    rewrites = propagating(EAGER._replace(**budget))
    answers, _ = answers_and_width(ALL_AGREE.replace("30", "8"), rewrites)
    assert answers["f(7)"] == pytest.approx(0.6**8 / (0.6**8 + 0.4**8))


def test_evidence_settles_a_sudoku_with_one_solution():
    solution = ["1234", "3412", "2143", "4321"]
    text = """
    cell(R,C) :- between(0,3,R), between(0,3,C).
    0.1::v(R,C,1); 0.2::v(R,C,2); 0.3::v(R,C,3); 0.4::v(R,C,4) :- cell(R,C).
    peer(R,C,S,D) :- cell(R,C), cell(S,D), R*4+C < S*4+D,
        (R = S ; C = D ; R//2 =:= S//2, C//2 =:= D//2).
    clash :- peer(R,C,S,D), v(R,C,V), v(S,D,V).
    evidence(\\+clash). query(v(_,_,_)).
    """
    clues = [(0, 0), (0, 1), (1, 0), (2, 1), (2, 2), (3, 2)]
    text += "".join(f"evidence(v({r},{c},{solution[r][c]})).\n" for r, c in clues)
    with plp.limited() as monitor:
        router = Router(("choice", "tables"), rewrites=propagating(EAGER))
        answers = plp.parse(text).query(compiler=router)
    certain = {f"v({r},{c},{solution[r][c]})" for r, c in product(range(4), repeat=2)}
    assert {atom for atom, p in answers.items() if p} == certain
    assert "tables" not in monitor.stages["route"].figures


def test_few_states_are_run_forward_before_a_long_search():
    rng, lines = Random(0), ["0.5::x(I,0); 0.3::x(I,1); 0.2::x(I,2) :- between(0,1,I)."]
    for i in range(2, 50):
        a, b = rng.sample(range(i), 2)
        lines.append(f"x({i},V) :- x({a},A), x({b},B), V is (A+2*B+{i}) mod 3.")
    for k in range(150):
        a, b = rng.sample(range(50), 2)
        lines.append(f"0.1::o({k}). 0.8::o({k}) :- x({a},V), x({b},V). evidence(o({k})).")
    with plp.limited() as monitor:
        router = Router(("choice", "tables", "forward"))
        answers = plp.parse("\n".join(lines)).query("x(0,_)", compiler=router)
    assert sum(answers.values()) == pytest.approx(1)
    assert "forward" in monitor.stages["route"].figures
