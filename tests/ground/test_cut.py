"""The cut after uncertain goals, against a small Prolog that runs each world."""

import random
from itertools import product
from math import prod

import pytest

import plp

FACTS = {
    (name, x): p for name, x, p in [("a", 1, 0.3), ("a", 2, 0.6), ("b", 2, 0.5), ("b", 1, 0.8)]
}
LEVELS = "abpqr"


class Cut(Exception):
    pass


def solve(goals, env, rules, world):
    """Yield bindings. Backtracking into a cut raises, up to the predicate that has it."""
    if not goals:
        yield env
        return
    (kind, *args), rest = goals[0], goals[1:]
    if kind == "!":
        yield from solve(rest, env, rules, world)
        raise Cut
    if kind == ";":
        for branch in args:
            yield from solve([*branch, *rest], env, rules, world)
    elif kind == "not":
        if not any(True for _ in solve(args, env, rules, world)):
            yield from solve(rest, env, rules, world)
    else:
        for value in answers(kind, env.get(args[0]), rules, world):
            yield from solve(rest, {**env, args[0]: value}, rules, world)


def answers(name, given, rules, world):
    if name not in rules:
        return [x for fact, x in world if fact == name and given in (None, x)]
    found = []
    try:
        for head, body in rules[name]:
            if head == "X" or given in (None, head):
                for env in solve(
                    body, {1: 1, 2: 2, "X": given if head == "X" else None}, rules, world
                ):
                    found.append(env[head])
    except Cut:
        pass
    return found


def random_body(rng, callees, depth=0):
    goals = []
    for _ in range(rng.randint(1, 3)):
        call, roll = (rng.choice(callees), rng.choice(["X", "Y", 1, 2])), rng.random()
        if roll < 0.15 and not depth:
            call = ";", random_body(rng, callees, 1), random_body(rng, callees, 1)
        goals.append(("!",) if roll > 0.7 else ("not", call) if roll > 0.6 else call)
    return goals


def text(goals):
    def one(kind, *args):
        if kind == ";":
            return f"({text(args[0])} ; {text(args[1])})"
        return "!" if kind == "!" else f"\\+{text(args)}" if kind == "not" else f"{kind}({args[0]})"

    return ", ".join(one(*goal) for goal in goals)


@pytest.mark.parametrize("seed", range(60))
def test_a_cut_is_decided_in_each_world(seed):
    rng, rules = random.Random(seed), {}
    for level, name in enumerate(LEVELS[2:], 2):
        rules[name] = []
        for head in rng.choices(["X", "X", 1, 2], k=rng.randint(1, 3)):
            binding = [(rng.choice("ab"), "X")] * (head == "X")
            rules[name].append((head, random_body(rng, LEVELS[:level]) + binding))
    # Through `call`, a predicate shows no choice, and its clauses are tried without a table.
    shown = "{0}(X) :- G = {0}0(X), call(G)." if seed % 2 else "{0}(X) :- {0}0(X)."
    lines = [f"{p}::{name}0({x})." for (name, x), p in FACTS.items()] + [*map(shown.format, "ab")]
    lines += (f"{name}({head}) :- {text(body)}." for name in rules for head, body in rules[name])
    lines.append("any(X) :- r(Y), X = Y. first(X) :- r(Y), !, X = Y.")
    expected = dict.fromkeys((f"{name}({x})" for name in ("r", "any", "first") for x in (1, 2)), 0)
    for values in product((True, False), repeat=len(FACTS)):
        world = [fact for fact, value in zip(FACTS, values, strict=True) if value]
        weight = prod(p if fact in world else 1 - p for fact, p in FACTS.items())
        found = answers("r", None, rules, world)
        for x in 1, 2:
            expected[f"r({x})"] += weight * bool(answers("r", x, rules, world))
            expected[f"any({x})"] += weight * (x in found)
            expected[f"first({x})"] += weight * (found[:1] == [x])
    assert plp.parse("\n".join(lines)).query(list(expected)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("q :- c(1), between(1, inf, X), X > 3, !.", 0.5),
        ("n(N) :- c(N), !, fail. n(0) :- !. n(N) :- M is N - 1, n(M). q :- n(2).", 0.125),
        ("0.4::q :- c(1), !. 0.2::q.", 0.3),
        ("q :- call((member(X, [1,2]), c(X), !)), X = 2.", 0.25),
        ("f(X) :- between(1, 300, X), c(X), !. q :- f(X), X > 2.", 0.25),
        ("f(X) :- member(X, [1,2]), c(X), !. f(0). q :- findall(X, f(X), [2]).", 0.25),
    ],
)
def test_a_cut_prunes_and_guards(program, expected):
    assert plp.parse("0.5::c(_). " + program).query("q")["q"] == pytest.approx(expected)
