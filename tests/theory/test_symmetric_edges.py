"""Sharing the coins of atoms that cause each other changes no answer."""

from itertools import combinations
from math import comb, exp
from random import Random

import pytest
from oracle import Clause, Program
from random_programs import lit, negate

import plp


def influences(rng):
    """Converse rules that are mostly as likely; some coins are also read, asked or observed."""
    people, guard = [lit("p", i) for i in range(4)], lit("guard")
    clauses = [Clause((fact,), (), (0.4,)) for fact in (guard, *rng.sample(people, 2))]
    coins = []
    for pair in rng.sample(list(combinations(people, 2)), 3):
        for head, premise in (pair, pair[::-1]):
            coins.append(lit("coin", len(coins)))
            extra = rng.choice([()] * 4 + [(guard,), (negate(guard),), (rng.choice(people),)])
            clauses.append(Clause((coins[-1],), (), (rng.choice((0.3, 0.3, 0.3, 0.7)),)))
            coin = coins[-1] if rng.random() < 0.9 else negate(coins[-1])
            clauses.append(Clause((head,), (premise, coin, *extra)))
    clauses += [Clause((person,), (person,)) for person in people]
    clauses.append(Clause((lit("above"),), (rng.choice(people), rng.choice(people + coins))))
    queries = (*people, lit("above"), *rng.sample(coins, rng.randint(0, 1)))
    seen = rng.choice(people + coins)
    return Program(tuple(clauses), queries, (rng.choice((seen, negate(seen))),))


@pytest.mark.parametrize("seed", range(24))
def test_answers_match_the_sum_over_worlds(seed):
    program = influences(Random(seed))
    if program.evidence_probability > 0:
        for compiler in ("tables", "sdd"):
            answers = plp.parse(str(program)).query(compiler=compiler)
            assert answers == pytest.approx(program.answers()), str(program)
            assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability)


def test_a_rumour_among_ten_who_all_know_each_other():
    model = plp.parse(
        "0.2::tells(A,B). knows(1). knows(B) :- knows(A), between(1,10,B), A \\= B, tells(A,B)."
        " all :- \\+ (between(1,10,A), \\+knows(A)). query(all)."
    )
    reaches_all = [0]
    for n in range(1, 11):
        stops = (comb(n - 1, k - 1) * reaches_all[k] * 0.8 ** (k * (n - k)) for k in range(1, n))
        reaches_all.append(1 - sum(stops))
    assert model.query()["all"] == pytest.approx(reaches_all[10])
