"""Random first-order programs go through every task, short cut and change, against enumeration."""

import os
import re
from dataclasses import replace
from functools import cache, partial
from inspect import signature
from itertools import product
from math import exp, inf
from random import Random

import pytest
import routes
from oracle import Clause, Literal, Program
from random_programs import CONSTANTS, label, labels, lit, negate
from routes import ROUTES

import plp
from plp.compile.router import Router
from plp.costs import Costs
from plp.errors import InconsistentEvidenceError
from plp.syntax import plain
from plp.theory.rewrites import REWRITES

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")

SEEDS = range(*map(int, os.environ.get("PLP_CROSSED_SEEDS", "12").split(":")))
PAIRS = list(product(CONSTANTS, repeat=2))
WHOLE = Costs(steps_before_tables=0, many_queries=0, trial_joins=5000)
LIFTED = Costs(few_values=0, least_lifted_variables=0, lifted_start=-inf)
EAGER = routes.EAGER._replace(many_constraints=1)
EAGER_REWRITES = [
    x._replace(apply=partial(x.apply, costs=EAGER))
    if "costs" in signature(x.apply).parameters
    else x
    for x in REWRITES
]
SHORT_CUTS = {
    "auto": "auto",
    "rewritten": Router(costs=EAGER, rewrites=EAGER_REWRITES),
    "whole tables": Router(costs=WHOLE),
    "shared tables": Router(costs=WHOLE._replace(sampled_trees=0, deepest_tree=0)),
    "lifted": Router(costs=LIFTED),
    "lifted with values": Router(costs=LIFTED._replace(few_values=2)),
}

# The oracle has these goals as predicates, and plp gets the text.
TESTS = {
    "less": ("{0} < {1}", [Clause((lit("less", x, y),)) for x, y in PAIRS if x < y]),
    "other": ("{0} \\= {1}", [Clause((lit("other", x, y),)) for x, y in PAIRS if x != y]),
    "next": ("{1} is {0} + 1", [Clause((lit("next", x, x + 1),)) for x in CONSTANTS[:-1]]),
    "leaves": ("e({0},_)", [Clause((lit("leaves", "X", "X2"),), (lit("e", "X", "Y"),))]),
    "either": (
        "e({0},{1}) ; f({1},{0})",
        [
            Clause((lit("either", "X", "Y"),), (x,))
            for x in (lit("e", "X", "Y"), lit("f", "Y", "X"))
        ],
    ),
    "forks": (
        "at_least(2, e({0},_)), d({1})",
        [
            Clause((lit("forks", "X", "W"),), (lit("e", "X", y), lit("e", "X", z)))
            for y, z in PAIRS
            if y < z
        ],
    ),
    "both": (
        "s({0}), f({0},{1})",
        [Clause((lit("both", "X", "Y"),), (lit("s", "X"), lit("f", "X", "Y")))],
    ),
}
HIDDEN = tuple(clause for _, clauses in TESTS.values() for clause in clauses)


def facts(rng):
    yield from (Clause((lit("d", x),)) for x in CONSTANTS)
    yield from (Clause((lit("f", *pair),)) for pair in rng.sample(PAIRS, rng.randint(1, 5)))
    for atom in [*(lit("e", *x) for x in rng.sample(PAIRS, 4)), lit("s", 1), lit("s", 3)]:
        yield Clause((atom,), (), (label(rng),) if rng.random() < 0.7 else None)


def rule(rng, name, known, guarded, is_recursive):
    """A predicate in `guarded` needs all its arguments, which its own rules then count on."""
    head = tuple(rng.choices(["X", "X", "Y", "Y", 2], k=known[name]))
    head = ("X", "Y")[: len(head)] if rng.random() < 0.7 else head
    bound, body = [x for x in head if name in guarded and x != 2], []
    lower = [x for x in known if x != name]
    goals = rng.choices(lower, k=rng.randint(1, 2 if is_recursive else 3)) + [name] * is_recursive
    for goal in rng.sample(goals, len(goals)):
        is_negated = goal != name and rng.random() < 0.25
        pool = [*bound * 3, 1] if is_negated or goal in guarded else [*"XXYYZZ", 3]
        body.append(lit(goal, *rng.choices(pool, k=known[goal]), positive=not is_negated))
        bound += sorted(body[-1].atom.variables.difference(bound))
        if bound and rng.random() < 0.25:
            test = rng.choice(list(TESTS))
            positive = test != "leaves" and rng.random() < 0.7
            body.append(lit(test, *rng.choices(bound, k=2), positive=positive))
    body += (lit("d", x) for x in dict.fromkeys(head) if x != 2 and x not in bound)
    kind, heads = rng.random(), (lit(name, *head),)
    if kind < 0.06 and head:
        heads += (lit(name, *head[:-1], 1),)
        return (
            Clause(heads, tuple(body), labels(rng, 2, kind < 0.03)) if name not in guarded else None
        )
    return Clause(heads, tuple(body), (label(rng),) if kind < 0.2 else None)


def rules(rng, known, guarded):
    for name in "pqr":
        known[name] = rng.choice((0, 1, 1, 2, 2))
        guarded.update(name if rng.random() < 0.3 else "")
        for number in range(rng.randint(1, 3)):
            yield rule(rng, name, known, guarded, bool(number) and rng.random() < 0.5)
        if rng.random() < 0.1:
            head = lit(name, *"XX"[: known[name]], positive=False)
            yield Clause((head,), (lit("s", "X"),))


def written(program):
    own = replace(program, clauses=tuple(x for x in program.clauses if x not in HIDDEN))
    return re.sub(
        rf"({'|'.join(TESTS)})\((\w),(\w)\)",
        lambda found: f" ({TESTS[found[1]][0].format(found[2], found[3])})",
        str(own),
    )


@cache
def drawn(seed):
    """A program whose evidence is possible, and the goals that may be asked with variables."""
    rng = Random(seed)
    while True:
        known, guarded = {"e": 2, "f": 2, "s": 1}, set()
        clauses = (*facts(rng), *filter(None, rules(rng, known, guarded)), *HIDDEN)
        program = Program(clauses, constants=CONSTANTS)
        defined = {head.atom.predicate for x in clauses for head in x.heads if head.positive}
        if defined >= set(known) and len(program.choices) < 12 and program.world_count <= 128:
            break
    atoms = [lit(x, *args) for x in "pqrs" for args in product(CONSTANTS, repeat=known[x])]
    true = rng.choice(program.worlds).true
    seen = [x if x.holds(true) else negate(x) for x in rng.sample(atoms, rng.choice((0, 1, 2, 4)))]
    asked = rng.sample(atoms, rng.choice((2, 4, len(atoms))))
    patterns = [str(lit(x, *"_" * known[x])) for x in "pqr" if known[x] and x not in guarded]
    return with_questions(program, queries=tuple(asked), evidence=tuple(seen)), patterns


def with_questions(program, **questions):
    changed = replace(program, **questions)
    vars(changed)["worlds"] = program.worlds
    return changed


def agrees(found, expected, *report):
    assert dict(found) == pytest.approx(expected, abs=1e-9), "\n".join(map(str, report))


def chance(program, *texts):
    worlds = (w for w in program.worlds_with_evidence if w.true.issuperset(texts))
    return sum(world.probability for world in worlds) / program.evidence_probability


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_to_a_query(seed, monkeypatch):
    (program, patterns), rng = drawn(seed), Random(seed)
    text, expected = written(program), program.answers()
    if seed % 2 == 0:
        monkeypatch.setattr(plain, "COSTS", Costs(bytes_of_a_table=50))
    model = plp.parse(text)
    routes = {name: ROUTES[name][1] for name in rng.sample(list(ROUTES), 3)}
    for name, compiler in (SHORT_CUTS | routes | {"bdd": "bdd", "states": "states"}).items():
        answers = model.query(compiler=compiler)
        agrees(answers, expected, name, text)
        assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability), text
    possible = {atom for world in program.worlds_with_evidence for atom in world.true}
    for name, compiler in SHORT_CUTS.items() if patterns else ():
        answers = model.query(patterns, compiler=compiler, own_queries=False)
        atoms = {*answers, *(x for x in possible if x[:2] in [p[:2] for p in patterns])}
        agrees(answers, {x: chance(program, x) for x in atoms}, name, patterns, text)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_task(seed):
    program, _ = drawn(seed)
    program = with_questions(program, queries=program.queries[:4])
    text, expected, worlds = written(program), program.answers(), program.worlds_with_evidence
    model, atoms = plp.parse(text), list(expected)
    *_, last = model.anytime(tolerance=1e-10)
    for bounds, end in product((last, model.bounds()), (0, 1)):
        agrees({x: pair[end] for x, pair in bounds.items()}, expected, text)
    assert model.approximate() == pytest.approx(expected, abs=0.02), text
    agrees({x: found.probability for x, found in model.explain().items()}, expected, text)
    joint = {}
    for world in worlds:
        values = tuple(atom in world.true for atom in atoms)
        joint[values] = joint.get(values, 0) + world.probability / program.evidence_probability
    assert model.map()[0].probability == pytest.approx(max(joint.values())), text
    counts = [sum(p for x, p in joint.items() if sum(x) == n) for n in range(len(atoms) + 1)]
    assert [*model.count(atoms).counts, *[0] * 4][: len(counts)] == pytest.approx(
        counts, abs=1e-9
    ), text
    for world in (*model.sample(n=20, seed=seed).dicts(), model.mpe().assignment):
        assert tuple(world[atom] for atom in atoms) in joint, text


def after(program, done, is_counterfactual):
    """The answers once the rules for the atoms in `done` give way to their values."""
    total, sums = 0.0, dict.fromkeys(program.queries, 0.0)
    for world in program.worlds:
        kept = [x for x in program.rules(world.outcomes) if x[0].atom not in done]
        kept += [(Literal(atom), ()) for atom, value in done.items() if value]
        vars(changed := replace(program))["rules"] = lambda _, kept=kept: kept
        true, _ = changed.well_founded(world)
        if all(x.holds(world.true if is_counterfactual else true) for x in program.evidence):
            total += world.probability
            sums = {x: p + world.probability * x.holds(true) for x, p in sums.items()}
    return {str(x): p / total for x, p in sums.items()} if total else None


def answers_or_refuses(ask, arguments, expected, *report):
    if expected is None:
        with pytest.raises(InconsistentEvidenceError):
            ask(**arguments)
    else:
        agrees(ask(**arguments), expected, arguments | {"compiler": None}, *report)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_intervention(seed, monkeypatch):
    (program, _), rng = drawn(seed), Random(seed)
    if seed % 2 == 1:
        monkeypatch.setattr(plain, "COSTS", Costs(bytes_of_a_table=50))
    text = written(program)
    model = plp.parse(text)
    rivals = {x.heads[0].atom.predicate for x in program.clauses if x.heads[1:]}
    atoms = {x.heads[0].atom for _, x in program.ground}
    atoms = sorted(x for x in atoms if x.predicate in set("efspqr") - rivals)
    done = {atom: rng.random() < 0.5 for atom in rng.sample(atoms, 2)}
    do, expected = {str(x): value for x, value in done.items()}, after(program, done, False)
    for compiler in SHORT_CUTS.values():
        answers_or_refuses(model.query, {"do": do, "compiler": compiler}, expected, text)
    answers_or_refuses(
        model.compile(intervenable=list(do), compiler=SHORT_CUTS["rewritten"]).query,
        {"do": do},
        expected,
        text,
    )
    supposed = after(program, done, True)
    for compiler in ("auto", SHORT_CUTS["whole tables"]):
        agrees(model.query(what_if=do, compiler=compiler), supposed, do, text)
    *_, last = model.with_changes(what_if=do).anytime(tolerance=1e-10)
    agrees({x: pair.lower for x, pair in last.items()}, supposed, do, text)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_to_an_estimate(seed, monkeypatch):
    program, _ = drawn(seed)
    if program.evidence_probability < 0.05:
        program = with_questions(program, evidence=())
    fact = next(x.heads[0].atom for x in program.clauses if x.heads[0].atom.predicate == "e")
    done, model = {fact: seed % 2 == 0}, plp.parse(written(program))
    if expected := seed % 3 and after(program, done, False):
        model = model.with_changes(do={str(fact): done[fact]})
    expected = expected or program.answers()
    costs = Costs(cheap=0, first_grounding=1, first_compiling=0, longest_compiling=0)
    monkeypatch.setattr(Router, "named", lambda _: Router(costs=costs))
    monkeypatch.setattr("plp.tasks.anytime.Router", lambda: Router(costs=costs))
    monkeypatch.setattr("plp.estimation.deepening._FIRST_DEPTH", 1)
    for bounds in model.anytime():
        for atom, (low, high) in bounds.items():
            assert low - 1e-9 <= expected[atom] <= high + 1e-9, written(program)
    settings = {"tolerance": 0.02, "relative_tolerance": 1}
    assert model.approximate(**settings) == pytest.approx(expected, abs=0.06), written(program)
    monkeypatch.setattr("plp.inference.single_worlds._within", lambda *_: None)
    assert model.approximate(**settings) == pytest.approx(expected, abs=0.06), written(program)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_to_other_probabilities(seed):
    (program, _), rng = drawn(seed), Random(seed)
    possible = [x for x in program.evidence if any(str(x.atom) in w.true for w in program.worlds)]
    program = with_questions(program, evidence=tuple(possible))
    new = {x: rng.choice((0.0, 1.0, 0.3, 0.6)) for x in program.clauses if x.labels and not x.body}
    clauses = tuple(x._replace(labels=(new[x],)) if x in new else x for x in program.clauses)
    changed = replace(program, clauses=clauses)
    expected = changed.answers() if changed.evidence_probability else None
    text = written(program)
    seen = {str(atom): value for atom, value in program.evidence}
    open_model = plp.parse(written(replace(program, evidence=())))
    agrees(open_model.batch([seen])[0], program.answers(), text)
    ways = (
        (plp.parse(text).compile(compiler=SHORT_CUTS["rewritten"]), {}),
        (
            open_model.compile(
                observable=list(seen), compiler=rng.choice(("auto", "bdd", "states"))
            ),
            seen,
        ),
    )
    for compiled, evidence in ways:
        changeable = set(compiled.compiled.facts.outcomes)
        chances = {str(x.heads[0]): p for x, p in new.items() if str(x.heads[0]) in changeable}
        arguments = {"evidence": evidence, "probabilities": chances}
        answers_or_refuses(compiled.query, arguments, expected, text)
    values = {f"w{n}": p for n, p in enumerate(new.values())}
    for name, fact in zip(values, new, strict=True):
        text = text.replace(
            str(fact), f"parameter({name},{fact.labels[0]}). {name}::{fact.heads[0]}."
        )
    model = plp.parse(text)
    for compiler in ("auto", SHORT_CUTS["whole tables"]):
        answers_or_refuses(
            model.query, {"parameters": values, "compiler": compiler}, expected, text
        )
    answers_or_refuses(model.compile().query, {"parameters": values}, expected, text)
