"""Derivations and fronts agree with the enumeration of worlds, and take what no plan can."""

from collections import Counter
from itertools import combinations, permutations
from math import comb, exp, log
from random import Random

import pytest
from oracle import Clause, Program
from random_programs import draw as draw_program
from random_programs import facts, label, lit, negate, tangle
from routes import ROUTES, counting_routes

import plp
from plp.compile.router import Router
from plp.compile.states.partitions import Partitions
from plp.costs import Costs
from plp.errors import InconsistentEvidenceError, LimitError

WAYS = ["derivation", "front", "shared front"]
SUBSETS = Router(("choice", "early states", "sdd"), Costs(dense_cycle=(1, 20), dense_rules=0))
PATHS = "reach(1). reach(Y) :- reach(X), edge(X,Y)."


def links(rng):
    """Links of one way and of two, in series and in parallel, with guards that others share."""
    clauses, shared = facts(rng, rng.randint(1, 2))
    nodes = [lit("r", i) for i in range(rng.randint(3, 6))]
    clauses.append(Clause((nodes[0],), tuple(rng.sample(shared, rng.randint(0, 1)))))
    pairs = [(rng.choice(nodes[:i]), nodes[i]) for i in range(1, len(nodes))]
    for i, (one, other) in enumerate(pairs + [rng.sample(nodes, 2) for _ in range(2)]):
        guards = [lit("e", i)]
        clauses.append(Clause(tuple(guards), (), (label(rng),)))
        if rng.random() < 0.2:
            guards.append(rng.choice([*shared, *map(negate, shared)]))
        clauses.append(Clause((other,), (one, *guards)))
        if rng.random() < 0.7:
            clauses.append(Clause((one,), (other, *guards[: rng.randint(1, 2)])))
    body = (rng.choice(nodes), negate(rng.choice(nodes)), rng.choice(shared))
    return [*clauses, Clause((lit("above"),), body)]


@pytest.fixture(scope="module")
def programs():
    drawn = [draw_program(seed, (links, links, tangle), most_worlds=200) for seed in range(30)]
    return [(program, plp.parse(str(program))) for program in drawn]


@pytest.mark.parametrize("way", WAYS)
def test_networks_match_the_sum_over_worlds(programs, way):
    router = ROUTES[way][1]
    for program, model in programs:
        if not program.evidence_probability:
            with pytest.raises(InconsistentEvidenceError):
                model.query(compiler=router)
            continue
        for answers in (model.query(compiler=router), model.compile(compiler=router).query()):
            assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)
            assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability)


@pytest.mark.parametrize("way", WAYS)
def test_evidence_may_come_after_compiling(programs, way):
    for program, _ in programs:
        if program.evidence and program.evidence_probability:
            bare = Program(program.clauses, program.queries, constants=program.constants)
            seen = {str(literal.atom): literal.positive for literal in program.evidence}
            stored = plp.parse(str(bare)).compile(observable=list(seen), compiler=ROUTES[way][1])
            assert stored.query(evidence=seen) == pytest.approx(program.answers()), str(program)


def one_way(rng):
    """Only linear rules, so that all queries can share a front. Some coins serve two links."""
    clauses, coins = facts(rng, 7)
    nodes = [lit("r", i) for i in range(rng.randint(3, 6))]
    clauses.append(Clause((nodes[0],), tuple(rng.sample(coins, rng.randint(0, 1)))))
    for coin in coins + rng.sample(coins, 3):
        one, other = rng.sample(nodes, 2)
        clauses.append(Clause((other,), (one, coin)))
    return clauses, nodes


@pytest.mark.parametrize("seed", range(30))
def test_queries_that_share_a_front_match_the_sum_over_worlds(seed):
    clauses, nodes = one_way(rng := Random(seed))
    nodes = [node for node in nodes if any(node in clause.heads for clause in clauses)]
    seen = [rng.choice([x, negate(x)]) for x in rng.sample(nodes, seed % 3)]
    program = Program(clauses, nodes, seen)
    model, router = plp.parse(str(program)), ROUTES["shared front"][1]
    if not program.evidence_probability:
        with pytest.raises(InconsistentEvidenceError):
            model.query(compiler=router)
        return
    for answers in (model.query(compiler=router), model.compile(compiler=router).query()):
        assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)
        assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability)


def two_way(rng):
    """Links that work both ways, some side by side or with a second guard, and several sources."""
    clauses, coins = facts(rng, 8)
    nodes = [lit("r", i) for i in range(rng.randint(4, 6))]
    clauses.append(Clause((nodes[0],), tuple(coins[: rng.randint(0, 1)])))
    clauses += [Clause((nodes[1],), (coins[1],))] * rng.randint(0, 1)
    pairs = [(rng.choice(nodes[:i]), nodes[i]) for i in range(1, len(nodes))]
    pairs += (rng.sample(nodes, 2) for _ in range(8))
    for coin, (one, other) in zip(coins[2:], pairs, strict=False):
        clauses += [Clause((other,), (one, coin)), Clause((one,), (other, coin))]
    return clauses, nodes


def failing_nodes(rng):
    """Links of one way or of two, each with its own coin, between nodes that may be down."""
    nodes = [lit("r", i) for i in range(4)]
    ups = [(lit("up", i),) * (rng.random() < 0.6) for i in range(4)]
    clauses = [*(Clause(up, (), (label(rng),)) for up in ups if up), Clause((nodes[0],), ups[0])]
    for number, (i, j) in enumerate([*combinations(range(4), 2), rng.sample(range(4), 2)]):
        clauses.append(Clause((coin := lit("e", number),), (), (label(rng),)))
        for start, end in [(i, j), (j, i)][: rng.choice((1, 2, 2))]:
            clauses.append(Clause((nodes[end],), (nodes[start], coin, *ups[end])))
    return clauses, nodes


def asked_about(family, seed):
    clauses, nodes = family(rng := Random(seed))
    seen = [rng.choice([x, negate(x)]) for x in rng.sample(nodes[1:], seed % 3)]
    asked = [rng.choice([x, x, negate(x)]) for x in rng.sample(nodes[1:], rng.choice((1, 1, 3)))]
    return Program(clauses, asked, seen)


@pytest.fixture(scope="module")
def networks():
    drawn = [asked_about(x, seed) for x in (two_way, failing_nodes) for seed in range(18)]
    return [(x, plp.parse(str(x))) for x in drawn if x.evidence_probability]


@pytest.mark.parametrize("way", ["front", "shared front"])
def test_partitions_match_the_sum_over_worlds(networks, way, monkeypatch):
    fronts, start = [], Partitions.__init__
    monkeypatch.setattr(Partitions, "__init__", lambda *args: fronts.append(start(*args)))
    for program, model in networks:
        router = ROUTES[way][1]
        for answers in (model.query(compiler=router), model.compile(compiler=router).query()):
            assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)
            assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability)
    assert len(fronts) > 15


def test_subsets_match_the_sum_over_worlds(networks, programs):
    with counting_routes() as taken:
        for program, model in networks + programs:
            if program.evidence_probability:
                answers = model.query(compiler=SUBSETS)
                assert answers == pytest.approx(program.answers(), rel=1e-9, abs=0), str(program)
                assert exp(answers.log_evidence) == pytest.approx(program.evidence_probability)
    assert taken["subsets"] > 12


def test_subsets_keep_rare_events_and_refuse_impossible_evidence():
    model = complete(4, "1.0e-200")
    # Cayley: three nodes have 3 spanning trees, and four have 16.
    answers = model.query(evidence={"reach(2)": True, "reach(3)": True}, compiler=SUBSETS)
    assert answers["reach(4)"] == pytest.approx(16e-200 / 3, rel=1e-9, abs=0)
    assert answers.log_evidence == pytest.approx(log(3) + 2 * log(1e-200))
    ring = " ".join(f"0.5::edge({a},{b})." for a, b in [(1, 2), (2, 3), (3, 4), (4, 2), (2, 4)])
    with pytest.raises(InconsistentEvidenceError):
        plp.parse(f"{ring} {PATHS}").query(
            "reach(3)", {"reach(4)": True, "reach(2)": False}, compiler=SUBSETS
        )


@pytest.mark.parametrize("way", WAYS[:2])
def test_the_best_joint_values_match_enumeration(networks, programs, way):
    with counting_routes() as taken:
        for program, model in networks[::2] + programs:
            joint = Counter()
            for world in program.worlds_with_evidence:
                values = frozenset((str(x), x.holds(world.true)) for x in program.queries)
                joint[values] += world.probability / program.evidence_probability
            found = model.map(k=3, compiler=ROUTES[way][1]) if joint else []
            best = [chance for _, chance in joint.most_common(3)]
            assert [x.probability for x in found] == pytest.approx(best), str(program)
            assert [joint[frozenset(x.assignment.items())] for x in found] == pytest.approx(best)
    assert taken["states"] > 20


def test_large_layers_are_merged_in_pieces(monkeypatch):
    monkeypatch.setattr("plp.compile.tables.packing._BUCKET", 4)
    for module in ("front", "preorders"):
        monkeypatch.setattr(f"plp.compile.states.{module}.STATES_AT_ONCE", 64)
    answers = complete(6, 0.2).query("reach(_)", compiler=ROUTES["shared front"][1])
    assert [answers["reach(2)"], answers["reach(6)"]] == pytest.approx(
        [reliability_of_complete(6, 0.2)] * 2
    )


def test_a_lone_query_that_forbids_much_is_observed(tmp_path):
    rules = "0.3::on(N) :- between(1,6,N). bad :- on(N), M is N + 1, on(M). good :- \\+bad."
    model = plp.parse(f"{rules} query(good).")
    costs = Costs(many_constraints=2, long_plan=0, worth_a_trial=0, per_part=1)
    router = Router(("choice", "tables", "observed"), costs)
    expected = sum(comb(7 - k, k) * 0.3**k * 0.7 ** (6 - k) for k in range(4))
    with counting_routes() as taken:
        assert model.query(compiler=router)["good"] == pytest.approx(expected)
        model.compile(compiler=router).save(tmp_path / "good.plpc")
    assert taken["observed"] == 2
    assert plp.load(tmp_path / "good.plpc").query()["good"] == pytest.approx(expected)
    negation = plp.load(tmp_path / "good.plpc").query("\\+good")["\\+good"]
    assert negation == pytest.approx(1 - expected)


def complete(size, chance):
    edges = (f"{chance}::edge({a},{b})." for a, b in permutations(range(1, size + 1), 2))
    return plp.parse("\n".join([*edges, PATHS, f"query(reach({size}))."]))


def reliability_of_complete(size, chance):
    """Gilbert's (1959) recurrence over the number of nodes that the source reaches."""
    spans = {}

    def reaches(k, n):
        return comb(n - 1, k - 1) * spans[k] * (1 - chance) ** (k * (n - k))

    for n in range(1, size + 1):
        spans[n] = 1 - sum(reaches(k, n) for k in range(1, n))
    return sum(reaches(k, size) * (k - 1) / (size - 1) for k in range(1, size + 1))


def test_a_dense_cycle_is_answered_by_default():
    with counting_routes() as taken:
        answers = complete(12, 0.15).query()
    assert answers["reach(12)"] == pytest.approx(reliability_of_complete(12, 0.15))
    assert taken == {"subsets": 1}


def test_a_hopeless_cycle_is_refused_on_a_forecast():
    with pytest.raises(LimitError, match="its states would take"):
        complete(26, 0.1).query(compiler=Router(("states",), Costs(states_trial=0.01)))


def test_a_dense_cycle_of_rules_with_two_premises():
    seeds = " ".join(f"0.1::link({a},{b})." for a, b in combinations(range(5), 2))
    rules = "link(X,Y) :- link(Y,X). 0.5::link(X,Y) :- link(X,Z), link(Y,Z). some :- link(_,_)."
    assert plp.parse(f"{seeds} {rules}").query("some")["some"] == pytest.approx(1 - 0.9**10)


@pytest.mark.parametrize("way", WAYS)
def test_evidence_too_unlikely_for_a_double(way):
    ring = " ".join(f"1.0e-90::edge({a},{a + 1}). 0.5::edge({a + 1},{a})." for a in range(1, 7))
    model = plp.parse(f"{ring} {PATHS} evidence(reach(6)). query(reach(7)).")
    answers = model.query(compiler=ROUTES[way][1])
    assert answers["reach(7)"] == pytest.approx(1e-90, rel=1e-9, abs=0)
    assert answers.log_evidence == pytest.approx(5 * log(1e-90))


@pytest.mark.parametrize("way", WAYS)
def test_every_task_reads_the_circuit(way):
    rng, router = Random(0), ROUTES[way][1]
    edges = [
        f"{rng.randint(20, 80) / 100}::edge({a},{b})." for a, b in permutations(range(1, 5), 2)
    ]
    text = "\n".join([*edges, PATHS, "query(reach(4))."])
    model = plp.parse(text + " evidence(reach(3)).")
    best, expected = (model.mpe(k=3, compiler=x) for x in (router, "tables"))
    assert [x.probability for x in best] == pytest.approx([x.probability for x in expected])
    counts, expected = (model.count("reach(_)", compiler=x).counts for x in (router, "tables"))
    assert counts == pytest.approx(expected)
    share = model.sample("reach(4)", n=4000, seed=1, compiler=router).values.mean()
    assert share == pytest.approx(model.query(compiler="tables")["reach(4)"], abs=0.03)
    learner = plp.parse(text.replace(edges[0], "t(0.5)::edge(1,2)."))
    examples = [{"reach(4)": True}] * 4 + [{"reach(4)": False, "reach(2)": True}]
    fit, expected = (learner.learn(examples, compiler=x) for x in (router, "tables"))
    assert fit.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-4)


@pytest.mark.parametrize("way", WAYS)
def test_the_best_worlds_make_every_choice(programs, way):
    for program, model in programs[::3]:
        if program.evidence_probability:
            best, expected = (model.mpe(k=3, compiler=x) for x in (ROUTES[way][1], "tables"))
            chances = [world.probability for world in expected]
            assert [world.probability for world in best] == pytest.approx(chances), str(program)
