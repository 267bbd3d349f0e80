"""Control and collecting goals over uncertain facts, held to SWI-Prolog run in every world."""

import random
import shutil
import subprocess
from collections import Counter
from itertools import product
from math import prod

import pytest

import plp

FACTS = {"f(1)": 0.3, "f(2)": 0.6, "f(3)": 0.5, "g(1,2)": 0.2, "g(2,2)": 0.9}
DISJUNCTION = {"g(2,1)": 0.25, "g(3,1)": 0.35}
CERTAIN = "d(2). d(1). d(3). d(2).\n"
SEEDS = range(150)


class Drawer:
    """Draws rules for p0/1, p1/1 and so on, each of which calls only earlier ones."""

    def __init__(self, seed):
        self.random, self.level, self.count = random.Random(seed), 0, 0

    def fresh(self):
        self.count += 1
        return f"V{self.count}"

    def source(self, x, depth):
        """A goal that gives x a value, or tests the one that it has."""
        pick, y, z = self.random.choice, self.fresh(), self.fresh()
        simple = [f"f({x})", f"g({x},{y})", f"g({y},{x})", f"d({x})", f"member({x},[3,1])"]
        simple += [f"p{i}({x})" for i in range(self.level)] * 2
        if not depth:
            return pick(simple)

        def source(v):
            return self.source(v, depth - 1)

        def test(v):
            return self.test(v, depth - 1)

        return pick(
            [
                lambda: pick(simple),
                lambda: f"({source(x)}, {test(x)})",
                lambda: f"({source(x)} ; {source(x)})",
                lambda: f"({source(y)} -> {x} = {y} ; {source(x)})",
                lambda: f"({source(y)} *-> {x} = {y} ; {source(x)})",
                lambda: f"(d({y}), ({test(y)} -> {x} = {y} ; {x} = 0))",
                lambda: f"once({source(x)})",
                lambda: f"call({source(x)})",
                lambda: f"(findall({y}, {source(y)}, {z}), length({z}, {x}))",
                lambda: f"(findall({y}, {source(y)}, {z}), sum_list({z}, {x}))",
                lambda: f"(findall({y}, {self.source(y, 0)}, {z}), last({z}, {x}))",
                lambda: f"(findall({y}, {source(y)}, {z}), {z} \\= [], max_list({z}, {x}))",
                lambda: f"(findall({y}, {source(y)}, {z}), sort({z}, S{z}), length(S{z}, {x}))",
                lambda: f"(setof({y}, {z}^g({z},{y}), L{z}), nth1(1, L{z}, {x}))",
                lambda: f"(bagof({y}, g({y},{z}), L{z}), sum_list(L{z}, {x}))",
                lambda: f"aggregate_all(count, {source(y)}, {x})",
                lambda: f"(aggregate_all(min({y}), {source(y)}, M{z}), {x} = M{z})",
                lambda: f"(include(f, [1,2,3], {z}), length({z}, {x}))",
            ]
        )()

    def test(self, x, depth):
        y = self.fresh()
        return self.random.choice(
            [
                lambda: f"{x} > 1",
                lambda: self.source(x, depth),
                lambda: f"\\+ {self.source(x, depth)}",
                lambda: f"\\+ ({self.source(y, depth)}, {y} > {x})",
                lambda: f"forall({self.source(y, depth)}, {y} =< {x})",
            ]
        )()

    def rules(self):
        text = ""
        for self.level in range(3):
            for _ in range(self.random.randint(1, 2)):
                cut = "d(C), C > 2, !, " if self.random.random() < 0.1 else ""
                text += f"p{self.level}(X) :- {cut}{self.source('Y', 2 - self.level % 2)}, X = Y.\n"
        return text


def worlds():
    """The true facts and the probability of each."""
    options = [[([fact], p), ([], 1 - p)] for fact, p in FACTS.items()]
    options.append(
        [*(([a], p) for a, p in DISJUNCTION.items()), ([], 1 - sum(DISJUNCTION.values()))]
    )
    for picks in product(*options):
        yield [fact for facts, _ in picks for fact in facts], prod(p for _, p in picks)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """For each seed, the probability of each value of p2/1."""
    if not shutil.which("swipl"):
        pytest.skip("needs SWI-Prolog")
    text = ":- style_check(-singleton). :- dynamic f/1, g/2.\n" + CERTAIN
    for seed in SEEDS:
        rules = Drawer(seed).rules()
        for level in range(3):
            rules = rules.replace(f"p{level}(", f"p{level}_{seed}(")
        text += f"{rules}:- assertz((answer({seed}, X) :- p2_{seed}(X))).\n"
    for facts, probability in worlds():
        text += f":- retractall(f(_)), retractall(g(_,_)), maplist(assertz, [{','.join(facts)}]),"
        text += f" forall(distinct(S-X, answer(S, X)), format('~w ~w {probability}~n', [S, X])).\n"
    path = tmp_path_factory.mktemp("worlds") / "worlds.pl"
    path.write_text(text)
    run = subprocess.run(["swipl", "-q", "-t", "halt", path], capture_output=True, text=True)
    totals = {seed: Counter() for seed in SEEDS}
    for seed, value, probability in map(str.split, run.stdout.splitlines()):
        totals[int(seed)][f"p2({value})"] += float(probability)
    assert "ERROR" not in run.stderr
    return totals


@pytest.mark.parametrize("seed", SEEDS)
def test_each_world_behaves_as_prolog(seed, expected):
    facts = "".join(f"{p}::{fact}.\n" for fact, p in FACTS.items())
    facts += "; ".join(f"{p}::{atom}" for atom, p in DISJUNCTION.items()) + ".\n"
    answers = plp.parse(facts + CERTAIN + Drawer(seed).rules()).query("p2(_)")
    assert {atom: p for atom, p in answers.items() if p > 1e-14} == pytest.approx(expected[seed])
