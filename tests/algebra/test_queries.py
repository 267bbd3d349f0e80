"""Counts, information and polynomials of random programs, against all their worlds."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations, product
from math import comb, exp, fsum, inf, log, prod
from random import Random

import numpy as np
import pytest
from oracle import Literal
from random_programs import draw, labels

import plp

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")
COMPILERS = ("tables", "bdd", "sdd")


def cases(count):
    return pytest.mark.parametrize("seed", range(count))


def setting(seed):
    """A program with possible evidence, its model, and a compiler."""
    program = draw(seed, most_worlds=200)
    if not program.evidence_probability:
        program = replace(program, evidence=())
    return program, plp.parse(str(program)), COMPILERS[seed % 2], Random(seed)


def posterior(program):
    total = program.evidence_probability
    return [(world, world.probability / total) for world in program.worlds_with_evidence]


def texts(literals):
    return list(map(str, literals))


@cases(28)
def test_counts_and_marginals_given_each(seed, monkeypatch):
    program, model, compiler, rng = setting(seed)
    if seed % 3 == 0:  # in logarithms
        monkeypatch.setattr("plp.algebra.counting._WIDEST_SPREAD", 0.5)
    counted = rng.sample(program.queries, rng.randint(1, len(program.queries)))
    by_count = [[] for _ in range(len(counted) + 1)]
    for world, p in posterior(program):
        by_count[sum(x.holds(world.true) for x in counted)].append((world, p))
    expected = [sum(p for _, p in worlds) for worlds in by_count]
    counts = model.count(texts(counted), compiler=compiler).counts
    assert counts == pytest.approx(expected, rel=1e-9, abs=0)
    k = rng.randrange(len(expected))
    if not expected[k]:
        with pytest.raises(plp.PlpError, match=f"exactly {k} of"):
            model.given_count(texts(counted), k, compiler=compiler)
        k = expected.index(max(expected))
    answers = model.given_count(texts(counted), k, compiler=compiler)
    assert answers == pytest.approx(
        {
            str(x): sum(p for world, p in by_count[k] if x.holds(world.true)) / expected[k]
            for x in program.queries
        }
    )
    assert exp(answers.log_evidence) == pytest.approx(expected[k] * program.evidence_probability)


def facts(count, probability, rest=""):
    return plp.parse(f"{probability}::f(X) :- between(1, {count}, X). {rest}")


def test_tails_keep_their_digits_down_to_the_smallest_doubles():
    counts = facts(400, 0.01).count("f(_)")
    logs = [log(comb(400, k)) + k * log(0.01) + (400 - k) * log(0.99) for k in range(401)]
    last = max(k for k in range(401) if logs[k] > -690)
    assert counts.counts[:last] == pytest.approx(list(map(exp, logs[:last])), rel=1e-10, abs=0)
    assert counts.at_least[150] == pytest.approx(fsum(map(exp, logs[150:])), rel=1e-10, abs=0)
    assert (counts.mean, counts.variance) == pytest.approx((4, 3.96))


def test_a_count_whose_probability_no_double_holds():
    answers = facts(400, 0.01).given_count("f(_)", 399)
    assert list(answers.values()) == pytest.approx([399 / 400] * 400)
    assert answers.log_evidence == pytest.approx(log(400 * 0.99) + 399 * log(0.01))


def test_evidence_that_only_a_far_tail_explains():
    rules = "run(0). run(X) :- between(1, 200, X), Y is X - 1, run(Y), f(X). 0.25::g."
    counts = facts(200, 0.001, rules).count(["f(_)", "g"], "run(200)")
    assert counts.counts == pytest.approx([0] * 200 + [0.75, 0.25])
    rules += " 1e-300::seen. seen :- run(200)."
    counts = facts(200, 0.01, rules).count("f(_)", "seen")
    assert counts.counts[200] == pytest.approx(1e-100, rel=1e-9, abs=0)


@cases(14)
def test_moments_of_the_total_utility(seed):
    program, _, compiler, rng = setting(seed)
    paid = [(x, rng.choice((-3.5, 1, 20, 1e9))) for x in rng.choices(program.queries, k=5)]
    model = plp.parse(str(program) + "".join(f"utility({x}, {u}).\n" for x, u in paid))
    totals = [(sum(u for x, u in paid if x.holds(w.true)), p) for w, p in posterior(program)]
    mean = sum(total * p for total, p in totals)
    variance = sum((total - mean) ** 2 * p for total, p in totals)
    assert model.utility(compiler=compiler) == pytest.approx((mean, variance), rel=1e-9, abs=1e-6)


def table(worlds, literals):
    found = defaultdict(float)
    for world, p in worlds:
        found[tuple(x.holds(world.true) for x in literals)] += p
    return found


def entropy(probabilities):
    return -sum(p * log(p) for p in probabilities if p)


@cases(14)
def test_suggestions_are_ranked_by_mutual_information(seed):
    program, model, compiler, rng = setting(7 * seed + seed % 7)
    asked, worlds = rng.sample(program.queries, min(2, len(program.queries))), posterior(program)
    others = {Literal(head.atom) for _, c in program.ground for head in c.heads} - set(asked)
    expected = {
        str(x): sum(sign * entropy(table(worlds, xs).values()) for sign, xs in terms)
        for x in others
        for terms in [((1, asked), (1, [x]), (-1, [*asked, x]))]
    }
    ranked = model.suggest(texts(asked), among=texts(others), compiler=compiler)
    assert {row.atom: row.information for row in ranked} == pytest.approx(expected, abs=1e-12)
    assert ranked == sorted(ranked, key=lambda row: -row.information)


def fired_worlds(program):
    """The posterior over the outcomes of the choices whose bodies hold."""
    found = defaultdict(float)
    for world, p in posterior(program):
        fired = program.fired(world)
        found[tuple((c.clause, c.instance.heads, c.instance.body, o) for c, o in fired)] += p
    return found


def asking_everything(program):
    """So that every choice counts, no atom is inhibited without a cause, or certain anyway."""
    clauses = [c for c in program.clauses if not (c.body and c.heads[0].atom.predicate == "e")]
    ground = replace(program, clauses=tuple(clauses)).ground
    atoms = {head.atom for _, c in ground for head in c.heads if head.positive}
    clauses = [c for c in clauses if c.heads[0].positive or c.heads[0].atom in atoms]
    queries = tuple(map(Literal, sorted(atoms, key=str)))
    return replace(program, clauses=tuple(clauses), queries=queries)


@cases(42)
def test_entropy_and_divergence(seed):
    program, _, compiler, rng = setting(seed)
    program = asking_everything(program)
    program = program if program.evidence_probability else replace(program, evidence=())
    clauses = [
        c._replace(labels=labels(rng, len(c.labels), False))
        if c.labels and rng.random() < 0.3
        else c
        for c in program.clauses
    ]
    other = replace(program, clauses=tuple(clauses), evidence=program.evidence[: rng.randint(0, 2)])
    other = other if other.evidence_probability else replace(other, evidence=())
    if seed % 5 == 0:
        program, other = other, program
    ours, theirs = fired_worlds(program), fired_worlds(other)
    cross = sum(-p * log(theirs[world]) if theirs[world] else inf for world, p in ours.items())
    model, own = plp.parse(str(program)), entropy(ours.values())
    assert model.entropy(compiler=compiler) == pytest.approx(own, abs=1e-12)
    found = model.divergence(plp.parse(str(other)), compiler=compiler)
    assert found == pytest.approx((cross - own, cross, own), abs=1e-12)


def test_information_under_virtual_evidence():
    prior = plp.parse("0.5::a. 0.3::b :- a.")
    tilted = prior.with_virtual_evidence({"a": (8, 2)})
    assert tilted.entropy() == pytest.approx(entropy([0.2, 0.24, 0.56]))
    assert tilted.divergence(prior).kl == pytest.approx(0.8 * log(1.6) + 0.2 * log(0.4))
    assert prior.divergence(tilted).kl == pytest.approx(0.5 * log(0.625) + 0.5 * log(2.5))
    assert prior.divergence(prior.with_virtual_evidence({"a": (1, 0)})).kl == inf


def test_programs_that_differ_in_their_rules_have_no_divergence():
    with pytest.raises(plp.PlpError, match="differ in more"):
        plp.parse("0.5::a. 0.5::b. c :- a, b.").divergence(plp.parse("0.5::a. 0.5::b. c :- a."))


FACTORS = {
    "likelihood": lambda x, _: (1 - x, x),
    "generating": lambda x, _: (1, x),
    "fourier": lambda x, _: (0.5, (1 - 2 * x) / 2),
    "network": lambda x, bar: (bar, x),
}


@cases(28)
def test_polynomials_at_any_point(seed):
    program, model, compiler, rng = setting(seed)
    literals, kind = program.queries[:5], list(FACTORS)[seed // 7 % 4]
    xs, bars = ([rng.choice((0, 1, rng.uniform(-3, 3))) for _ in literals] for _ in "xb")
    pairs = list(map(FACTORS[kind], xs, bars))
    expected = sum(
        p * prod(pair[value] for pair, value in zip(pairs, values, strict=True))
        for values, p in table(posterior(program), literals).items()
    )
    polynomial = model.polynomial(texts(literals), kind=kind, compiler=compiler)
    point = xs + bars if kind == "network" else xs
    named = {
        f"{'~' * bar}x{i + 1}": (xs, bars)[bar][i] for i, bar in product(range(len(xs)), (0, 1))
    }
    written = sum(c * prod(map(named.get, names)) for c, names in polynomial.terms().listed())
    found = polynomial(*point), written, polynomial.arithmetic()(*point)
    assert found == pytest.approx([expected] * 3, abs=1e-11)


def test_a_value_beyond_doubles_keeps_its_digits():
    value = facts(1500, 0.25).polynomial("f(_)", kind="fourier")(*[1] * 1500)
    assert value.log == pytest.approx(1500 * log(0.25))
    assert repr(value).startswith("8.1285486255")
    assert repr(value).endswith("e-904")


def tangled_facts():
    """A program so wide that its joins are dense matrix products, and all its worlds."""
    pairs = list(combinations(range(12), 2))
    lines = ["0.4::f(X) :- between(0, 11, X)."]
    lines += (f"virtual_evidence((f({i}), f({j})), {1 + (i + j) % 3}, 2)." for i, j in pairs)
    worlds = np.array(list(product((0, 1), repeat=12)))
    weights = np.where(worlds, 0.4, 0.6).prod(axis=1)
    for i, j in pairs:
        weights *= np.where(worlds[:, i] & worlds[:, j], 1 + (i + j) % 3, 2)
    return "\n".join(lines), worlds, weights / weights.sum()


@pytest.mark.parametrize("large", [1, 1e12])
def test_dense_joins(large):
    text, worlds, weights = tangled_facts()
    payoffs = np.array([large, *range(-5, 6)])
    text += "\n" + "".join(f"utility(f({i}), {u}).\n" for i, u in enumerate(payoffs))
    model, tables = plp.parse(text), {"compiler": "tables"}
    assert model.count("f(_)", **tables).counts == pytest.approx(
        np.bincount(worlds.sum(1), weights)
    )
    given = weights * (worlds.sum(1) == 5)
    answers = model.given_count("f(_)", 5, **tables)
    assert list(answers.values()) == pytest.approx(given @ worlds / given.sum())
    point = np.linspace(-3, 2, 12)
    value = weights @ np.where(worlds, point, 1).prod(axis=1)
    assert model.polynomial("f(_)", **tables)(*point) == pytest.approx(value)
    # The large payoff is all but ruled out, and must not drown the variance of the others.
    model = plp.parse(text + "virtual_evidence(f(0), 1e-40, 1).")
    weights = weights * (1 - worlds[:, 0]) / (weights @ (1 - worlds[:, 0]))
    mean = weights @ worlds @ payoffs
    expected = mean, weights @ (worlds @ payoffs - mean) ** 2
    assert model.utility(**tables) == pytest.approx(expected)


def test_a_count_may_be_any_whole_number():
    model = plp.parse("1e-150::a. 1e-150::b.")
    assert model.given_count(["a", "b"], 2.0) == {"a": 1, "b": 1}
    with pytest.raises(ValueError, match="whole number"):
        model.given_count("a", float("inf"))
