"""Exact samples and estimates against the enumeration of worlds. All are seeded."""

import json
from collections import Counter
from math import exp, log, sqrt

import pytest
from random_programs import draw
from routes import ROUTES

import plp
from plp.compile.router import Router
from plp.costs import COSTS
from plp.errors import InconsistentEvidenceError, LimitError
from plp.estimation.tally import Tally

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")
SAMPLES = 4000
DENSE = {
    "circuit.sampling._LONGEST_SCAN": 1,
    "circuit.sampling._PRODUCTS_AT_ONCE": 4,
}


@pytest.fixture(scope="module")
def programs():
    return [draw(seed, most_worlds=100) for seed in range(200, 320)]


@pytest.fixture
def sampled(monkeypatch):
    """Let estimates compile no answer. The function that it returns sets further costs."""

    def with_costs(**costs):
        changed = COSTS._replace(cheap=0, **costs)
        monkeypatch.setattr(Router, "named", lambda _: Router(costs=changed))

    with_costs()
    return with_costs


@pytest.mark.parametrize(
    ("start", "compiler", "settings"),
    [(0, "tables", {}), (25, ROUTES["dense"][1], DENSE), (50, "bdd", {}), (70, "sdd", {})],
)
def test_samples_fit_the_joint_distribution(programs, start, compiler, settings, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setattr(f"plp.{name}", value)
    statistic = freedom = 0
    for seed, program in enumerate(programs[start : start + 50]):
        model = plp.parse(str(program))
        if not program.evidence_probability:
            with pytest.raises(InconsistentEvidenceError):
                model.sample(compiler=compiler)
            continue
        samples = model.sample(n=SAMPLES, seed=seed, compiler=compiler)
        queries = {str(query): query for query in program.queries}
        expected = Counter()
        for world in program.worlds_with_evidence:
            values = bytes(queries[atom].holds(world.true) for atom in samples.atoms)
            expected[values] += SAMPLES * world.probability / program.evidence_probability
        seen = Counter(map(bytes, samples.values.tolist()))
        assert seen.keys() <= expected.keys(), str(program)
        cells = [(seen[values], count) for values, count in expected.items() if count >= 5]
        own = sum((got - count) ** 2 / count for got, count in cells)
        assert own < len(cells) + 6 * sqrt(2 * len(cells)) + 6, str(program)
        statistic, freedom = statistic + own, freedom + len(cells) - 1
    assert abs(statistic - freedom) < 4 * sqrt(2 * freedom)  # Pearson's test, of all together


@pytest.mark.parametrize("costs", [{}, {"least_efficiency": 2, "rows_for_exact_samples": -1}])
def test_intervals_hold_the_answers(programs, sampled, costs):
    sampled(**costs)
    inside = total = 0
    for seed, program in enumerate(programs[: 50 if costs else None]):
        model = plp.parse(str(program))
        if not program.evidence_probability:
            with pytest.raises(InconsistentEvidenceError):
                model.approximate(samples=1000)
            continue
        found = model.approximate(tolerance=0.01, relative_tolerance=1, seed=seed)
        assert found == pytest.approx(program.answers(), abs=0.025), str(program)
        assert exp(found.log_evidence) == pytest.approx(program.evidence_probability, rel=0.2)
        for atom, p in program.answers().items():
            low, high = found.intervals[atom]
            assert found[atom] - 0.01 <= low <= found[atom] <= high <= found[atom] + 0.01
            if 1e-9 < p < 1 - 1e-9:
                inside, total = inside + (low <= p <= high), total + 1
    assert inside / total > 0.9
    assert costs or inside / total < 0.99  # only learnt proposals get wider intervals


RARE = """
0.5::cause. 1e-9::sign(X) :- between(1,50,X), cause. 1e-9::sign(X) :- between(1,50,X), \\+cause.
evidence(sign(_)). query(cause).
"""


def test_rare_evidence_costs_nothing(sampled):
    assert plp.parse(RARE).sample(n=2000, seed=0).values.mean() == pytest.approx(0.5, abs=0.05)
    found = plp.parse(RARE).approximate()
    assert found["cause"] == pytest.approx(0.5, abs=0.01)
    assert found.effective_samples == pytest.approx(found.samples)
    assert found.log_evidence == pytest.approx(plp.parse(RARE).query().log_evidence)


def test_what_the_evidence_does_not_depend_on_is_never_compiled():
    text = "0.1::e(X,Y) :- between(1,40,X), between(1,40,Y). r(1). r(Y) :- r(X), e(X,Y)."
    with plp.limited() as monitor:
        samples = plp.parse(text).sample("r(40)", "e(1,40)", n=100)
    assert samples.values.all()
    assert monitor.stages["simplify"].figures["atoms"] < 5


def test_estimates_say_when_they_fall_short(sampled):
    model = plp.parse("1e-9::a. 0.5::b. c :- a, b. c :- d. d :- c, b. d :- a. query(b).")
    with pytest.warns(plp.PlpWarning, match="tolerance 0.005 is not reached"):
        assert model.approximate(samples=50).intervals == {"b": (0, 1)}
    rare = "1e-9::a. 1e-9::b. 1e-9::f. c :- a ; f. e :- b ; f. d :- c, b. d :- e, a. query(a)."
    sampled(rows_for_exact_samples=0)
    with pytest.raises(LimitError, match="none of 1,000 samples"):
        plp.parse(rare).approximate(evidence="d", samples=1000)


@pytest.mark.parametrize("name", ["s.csv", "s.jsonl", "s.ev"])
def test_samples_read_back_as_scenarios(cli, file, name):
    path = file("m.pl", "0.3::p(a,'B c'). 0.6::q :- p(_,_). 0.5::'=r'.")
    assert cli("sample", path, "-n", 30, "--seed", 1, "-o", name).status == 0
    drawn = cli("sample", path, "-n", 30, "--seed", 1, "--format", "json").json["samples"]
    assert drawn == plp.load(path).sample(n=30, seed=1).dicts()
    rows = cli("batch", path, name, "-q", "q", "--format", "jsonl").out.splitlines()
    assert [json.loads(row)["answers"]["q"] for row in rows] == [row["q"] for row in drawn]


def test_the_command_reports_intervals(cli, file, sampled):
    path = file("m.pl", "0.3::a. query(a).")
    report = cli("query", path, "--approximate", "--tolerance", 0.02, "--format", "json").json
    low, high = report["intervals"]["a"]
    assert low < report["answers"]["a"] < high < low + 0.04
    assert report["samples"] == report["effective_samples"]
    assert "95% confidence" in cli("query", path, "--approximate").out
    assert cli("query", path, "--tolerance", 0.1).status == 2


def test_much_evidence_on_a_narrow_part_costs_no_precision(sampled):
    chain = r"""
        0.5::s(0). 0.9::s(T) :- step(S,T), s(S). 0.2::s(T) :- step(S,T), \+s(S).
        0.8::o(T) :- s(T). 0.1::o(T) :- step(_,T), \+s(T).
        step(S,T) :- between(1,200,T), S is T - 1.
        evidence(o(T)) :- step(_,T), T mod 3 =:= 0. evidence(\+o(T)) :- step(_,T), T mod 3 > 0.
        query(s(100)). query(o(3)). query(\+step(0,1)).
    """
    wide = "0.1::e(X,Y) :- between(1,30,X), between(1,30,Y). r(1) :- s(9). r(Y) :- r(X), e(X,Y)."
    estimates = plp.parse(chain + wide).approximate("r(30)", tolerance=0.01)
    exact = plp.parse(chain).query()
    assert estimates.effective_samples == pytest.approx(estimates.samples - 4096)  # the first try
    assert estimates.log_evidence == pytest.approx(exact.log_evidence)
    assert {atom: estimates[atom] for atom in exact} == pytest.approx(dict(exact), abs=0.02)


RARE_CAUSES = [
    r"1e-4::d. 0.99::e :- d. 1e-4::e :- \+d.",
    r"1e-9::d. e :- d. 1e-9::e.",
    r"1e-3::a. 1e-3::b. d :- a, b. 0.9::e :- d. 1e-6::e.",
    r"1e-6::d; 0.5::c. 0.9::s(X) :- between(1,6,X), d. 0.1::s(X) :- between(1,6,X), \+d."
    " e :- s(1), s(2), s(3), s(4), s(5), s(6).",
    r"1e-5::d. 0.99999::f :- \+d. e :- \+f.",
]


@pytest.mark.parametrize("text", RARE_CAUSES)
def test_a_rare_cause_of_the_evidence_is_not_missed(text, sampled):
    model = plp.parse(text + " evidence(e). query(d).")
    exact = model.query()["d"]
    assert 0.3 < exact < 0.7
    for seed in range(3):
        assert model.approximate(seed=seed)["d"] == pytest.approx(exact, abs=0.015)
    sampled(rows_for_exact_samples=-1)
    intervals = [model.approximate(seed=s, tolerance=0.02).intervals["d"] for s in range(10)]
    assert sum(low <= exact <= high < low + 0.04 for low, high in intervals) >= 9


def test_no_world_weighs_more_than_its_limit(programs, monkeypatch, sampled):
    add, excesses = Tally.add, []

    def watched(tally, truths, log_weights):
        if tally._log_weight_limit is not None:
            excesses.append(log_weights.max() - tally._log_weight_limit)
        add(tally, truths, log_weights)

    monkeypatch.setattr(Tally, "add", watched)
    for program in programs:
        if program.evidence_probability:
            plp.parse(str(program)).approximate(samples=2000)
    assert max(excesses) == pytest.approx(0)


def test_what_compiles_cheaply_is_exact():
    wide = "0.1::e(X,Y) :- between(1,30,X), between(1,30,Y). r(1) :- a. r(Y) :- r(X), e(X,Y)."
    model = plp.parse(wide + " 0.3::a. 0.2::b. 0.5::c. d :- b. d :- c. evidence(d).")
    found = model.approximate(["a", "b", "r(30)"], tolerance=0.02)
    assert found.intervals["a"] == pytest.approx((0.3, 0.3))
    assert found.intervals["b"] == pytest.approx((1 / 3, 1 / 3))
    assert found.intervals["r(30)"][0] < found.intervals["r(30)"][1]
    assert exp(found.log_evidence) == pytest.approx(0.6)
    assert model.approximate("b").samples == 0


RARE_EVENTS = [
    r"0.995::e(X,Y) :- between(1,5,X), between(1,5,Y). r(1). r(Y) :- r(X), e(X,Y). q :- \+r(5).",
    r"1e-5::e(X,Y) :- between(1,4,X), between(1,4,Y), X+Y =\= 5. r(1). r(Y) :- r(X), e(X,Y)."
    " q :- r(4).",
    r"1e-5::a(X); 1e-4::b(X) :- between(1,6,X). q :- a(X), b(Y), \+a(Y).",
    r"1e-4::a. 1e-3::b. 0.5::s :- a. 0.1::s :- b. 1e-8::c. q :- a, c. evidence(s).",
]


@pytest.mark.parametrize("text", RARE_EVENTS)
def test_rare_events_get_the_relative_tolerance(text, sampled):
    model = plp.parse(text)
    exact, found = model.query("q")["q"], model.approximate("q", relative_tolerance=0.05)
    assert exact < 1e-7
    assert found["q"] == pytest.approx(exact, rel=0.1, abs=0)
    assert found.intervals["q"] == pytest.approx((found["q"],) * 2, rel=0.05, abs=0)


SIGNS = "1e-4::ill(D) :- between(1,5,D). 0.001::sign(_). 0.3::sign(F) :- ill(D). "
CUT = "0.9::e(X,Y) :- between(1,5,X), between(1,5,Y). r(1). r(Y) :- r(X), e(X,Y). "
TRIANGLES = (
    "1e-3::t(X,Y) :- between(1,6,X), between(X,6,Y), X < Y. three :- t(X,Y), t(Y,Z), t(X,Z). "
)
FOUR = "four :- sign(1), sign(2), sign(3), sign(4). "
SEVERAL_CAUSES = [
    SIGNS + FOUR + "q :- four.",
    SIGNS + FOUR + "1e-3::bad(_). q :- four. q :- between(1,4,F), sign(F), bad(F).",
    CUT.replace("0.9", "0.99") + TRIANGLES + r"q :- three ; \+r(5).",
    CUT + r"q :- \+r(2), r(3). evidence(\+r(5)).",
    "1e-9::a; 0.01::b. 1e-7::c. 1e-7::d. q :- a. q :- b, c. q :- b, d. q :- a, c, d.",
    CUT.replace("0.9", "0.2") + "1e-6::q. 0.9::alarm :- q, r(5). 1e-6::alarm. evidence(alarm).",
]


@pytest.mark.parametrize("text", SEVERAL_CAUSES)
def test_no_rare_cause_hides_another(text, sampled):
    model = plp.parse(text)
    exact = model.query("q")["q"]
    sampled(rows_for_exact_samples=-1)
    for seed in range(2):
        low, high = model.approximate("q", tolerance=0.02, seed=seed).intervals["q"]
        assert 0.8 * exact < low < high < 1.2 * exact
        assert (low + high) / 2 == pytest.approx(exact, abs=0.75 * (high - low))  # 3 deviations


def test_reasons_that_a_proposal_lacks_widen_the_interval(sampled, monkeypatch):
    monkeypatch.setattr("plp.estimation.importance._MOST_FORCED", 12)
    monkeypatch.setattr("plp.estimation.importance._ROUNDS", (2, 3))
    padding = "1e-5::x(_). q :- between(1,60,I), x(I), x(I+1), x(I+2), x(I+3)."
    text = TRIANGLES.replace("1e-3", "1e-5").replace("6", "12") + "q :- three. " + padding
    with pytest.warns(plp.PlpWarning, match="is not reached"):
        low, high = plp.parse(text).approximate("q", samples=55_000).intervals["q"]
    assert low < 220e-15 < high


def test_noise_is_summed_out_however_small(sampled):
    text = """0.5::a. 0.5::b. 0.1::s(N) :- a. 0.1::s(N) :- b.
    all(0). all(N) :- N > 0, s(N), M is N - 1, all(M). 1e-300::x. 1e-300::y.
    e :- all(450). e :- x, y, a. evidence(e). query(a)."""
    sampled(rows_for_exact_samples=-1)
    found, exact = plp.parse(text).approximate(), log(0.19) * 450 - log(4)
    assert found["a"] == pytest.approx(1)
    assert found.log_evidence == pytest.approx(exact, abs=0.05)


def test_an_impossible_query_is_exactly_zero(sampled):
    model = plp.parse(r"0.5::a. 0.5::b. c :- a. c :- b. q :- a, \+c. query(q).")
    assert model.approximate().intervals == {"q": (0, 0)}
