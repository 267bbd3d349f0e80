import json
import zipfile
from math import exp

import pytest

import plp
from plp.errors import EvaluationError, InvalidProbabilityError, TermTypeError
from plp.errors import UnknownPredicateError as Unknown

PUMPS = """parameter(rate, 0.0001). parameter(hours, 1000). parameter(load, rate*hours).
1-exp(-load)::fails(_). down :- fails(a), fails(b). query(down)."""
BETA = "parameter(p, beta(2,8)). p::fails(_). both :- fails(a), fails(b). query(both)."


def down(rate=0.0001, hours=1000):
    return pytest.approx((1 - exp(-rate * hours)) ** 2)


@pytest.fixture(params=["program", "compiled", "stored"])
def make(request, tmp_path):
    def made(text, **compiling):
        model = plp.parse(text)
        if request.param == "stored":
            model.compile(**compiling).save(tmp_path / "m.plpc")
            return plp.load(tmp_path / "m.plpc")
        return model if request.param == "program" else model.compile(**compiling)

    return made


def test_a_parameter_is_changed(make, file):
    model = make(PUMPS)
    assert model.query()["down"] == down()
    assert model.query(parameters={"hours": 2000})["down"] == down(hours=2000)
    assert model.with_changes(parameters={"rate": "1e-3"}).query()["down"] == down(rate=0.001)
    assert model.query(parameters={"load": 0.5})["down"] == down(0.5, 1)
    results = model.batch(file("c.csv", "Hours;set(rate);P(fails(a))\n10;;\n;0,002;\n5;1;0\n"))
    assert list(results["down"]) == [down(hours=10), down(rate=0.002), 0]
    assert model.batch([{"parameters": {"hours": 7}}])["down"][0] == down(hours=7)
    with pytest.raises(Unknown, match="did you mean `hours`"):
        model.query(parameters={"huors": 1})
    with pytest.raises(Unknown, match="did you mean `hours`"):
        model.batch([{"huors": 1}])
    with pytest.raises(InvalidProbabilityError):
        model.query(parameters={"hours": -1})


def test_labels_may_leave_zero_and_one(make):
    text = """parameter(p(a), 0). parameter(q, 1). kind(a).
    p(K)::x(K); (1-p(K))*q::y(K) :- kind(K). abs(log(q))::z :- x(a). query(y(a)). query(z)."""
    found = make(text).query(parameters={"p(a)": 0.25, "q": 0.5})
    assert found == pytest.approx({"y(a)": 0.375, "z": 0.25 * 0.6931471805599453})


def test_draws_give_the_mean_and_the_quantiles(make):
    model = make(BETA, observable="fails(c)")
    found = model.uncertainty(draws=40_000)
    assert found["both"] == pytest.approx(6 / 110, rel=0.03)
    expected = {0.05: 0.04102**2, 0.5: 0.17962**2, 0.95: 0.42914**2}  # of beta(2,8), squared
    assert found.quantiles["both"] == pytest.approx(expected, rel=0.08)
    seen = model.uncertainty(evidence="fails(c)", draws=40_000)  # the posterior is beta(3,8)
    assert seen["both"] == pytest.approx(12 / 132, rel=0.03)
    assert exp(seen.log_evidence) == pytest.approx(0.2, rel=0.03)
    with pytest.raises(EvaluationError, match="`p` is uncertain"):
        model.query()
    assert model.query(parameters={"p": 0.5})["both"] == pytest.approx(0.25)
    assert model.batch([{"p": 0.1}])["both"] == pytest.approx([0.01])
    assert model.with_changes(parameters={"p": 0.5}).query()["both"] == pytest.approx(0.25)


def test_a_tail_beyond_one_is_reported():
    model = plp.parse("parameter(m, uniform(-1,1)). parameter(p, lognormal(m,1)). p::a. query(a).")
    with pytest.warns(plp.PlpWarning, match="outside 0 to 1"):
        assert model.uncertainty(draws=500).quantiles["a"][0.95] == 1


def test_a_parameter_that_a_rule_reads_is_set_only_before_grounding():
    model = plp.parse("parameter(n, 2). 0.5::f(_). a :- parameter(n,N), between(1,N,I), f(I).")
    assert model.query("a", parameters={"n": 3}) == {"a": 0.875}
    model = plp.parse("parameter(q, 0.2). q::b. P::a :- parameter(q, P). c :- a, b. query(c).")
    assert model.query(parameters={"q": 0.5}) == {"c": 0.25}
    with pytest.raises(TermTypeError, match="a rule reads"):
        model.compile().query(parameters={"q": 0.5})
    model = plp.parse("parameter(q, 0.2). q::b. P::a :- subquery(b, P). query(a).")
    with pytest.raises(TermTypeError, match="a rule reads"):
        model.batch([{"q": 0.5}])


def test_parameters_may_come_from_data():
    model = plp.parse("d(a,0.1). d(b,0.2). parameter(r(C),R) :- d(C,R). r(C)::f(C) :- d(C,_).")
    assert model.query("f(_)", parameters={"r(a)": 0.5}) == {"f(a)": 0.5, "f(b)": 0.2}


def test_a_program_may_have_its_own_parameter():
    text = """parameter(colour, red). parameter(colour, blue). parameter(n, normal(a)).
    0.5::parameter(x, 1). parameter(f(X), X) :- parameter(f(s(X)), _). 1/2::a. query(a)."""
    assert plp.parse(text).query() == plp.parse(text).compile().query() == {"a": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameter(rate, 0.1). rat::a.", "did you mean `rate`"),
        ("parameter(p, q). parameter(q, p). p::a.", "by itself"),
        ("parameter(p, 0.1). parameter(p, 0.2). p::a.", "two values"),
        ("parameter(p, 2). p::a.", "not between 0 and 1"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(plp.PlpError, match=message):
        plp.parse(text).query("a")


def test_single_worlds_read_parameters():
    text = """parameter(mu, 5). parameter(p, 0.5). p::on. normal(mu,1)::x.
    high :- on, value(x, X), X > 0. query(high)."""
    found = plp.parse(text).with_changes(parameters={"mu": 0}).approximate(tolerance=0.03)
    assert found["high"] == pytest.approx(0.25, abs=0.06)


def test_the_command_line(cli, file, tmp_path):
    file("beta.pl", BETA), file("pumps.pl", PUMPS)
    assert "--draws" in cli("query", "beta.pl").err
    report = cli("query", "beta.pl", "--draws", 100, "--seed", 1, "--format", "json").json
    assert list(report["quantiles"]["both"]) == ["0.05", "0.5", "0.95"]
    for name, version in (("beta", 3), ("pumps", 2)):  # an older reader must not use a stand-in
        cli("compile", f"{name}.pl", "-o", f"{name}.plpc")
        with zipfile.ZipFile(tmp_path / f"{name}.plpc") as archive:
            assert json.loads(archive.read("manifest.json"))["version"] == version
    found = cli("query", "pumps.plpc", "--set", "hours=5", "--format", "json").json
    assert found["answers"]["down"] == down(hours=5)


def test_a_sweep_is_drawn(cli, file, tmp_path):
    pytest.importorskip("matplotlib")
    file("pumps.pl", PUMPS), file("one.csv", "hours\n1\n")
    file("sweep.csv", "hours,rate\n" + "".join(f"{h},{r}\n" for h in (1, 9, 99) for r in (0.1, 1)))
    assert cli("batch", "pumps.pl", "sweep.csv", "--plot", "s.svg").status == 0
    assert "down, rate=0.1" in (tmp_path / "s.svg").read_text()
    assert "no swept parameter" in cli("batch", "pumps.pl", "one.csv", "--plot", "s.svg").err
