import pickle
from dataclasses import replace
from random import Random

import pytest
from oracle import Literal
from random_programs import draw

import plp
from plp.errors import InconsistentEvidenceError, NonGroundError, TermTypeError
from plp.errors import UnknownPredicateError as Unknown

PILL = """0.5::old. 0.75::pill :- \\+old. 0.25::pill :- old.
0.6::heals :- pill, \\+old. 0.7::heals :- \\+pill, \\+old.
0.2::heals :- pill, old. 0.3::heals :- \\+pill, old. query(heals)."""
WEATHER = """0.6::weather(sun); 0.3::weather(rain); 0.1::weather(snow).
0.1::late :- weather(sun). 0.3::late :- weather(rain). 0.8::late :- weather(snow). query(late)."""


def model_after(program, world, done):
    """The true atoms of a world whose rules for the atoms in `done` give way to their values."""
    rules = [
        (head, body)
        for head, body in program.rules(world.outcomes)
        if head and head.atom not in done
    ]
    rules += [(Literal(atom), ()) for atom, value in done.items() if value]
    changed = replace(program)
    vars(changed)["rules"] = lambda _: rules
    true, undefined = changed.well_founded(world)
    assert not undefined
    return true


def enumerated(program, done, counterfactual):
    total, answers = 0.0, dict.fromkeys(map(str, program.queries), 0.0)
    for world in program.worlds:
        after = model_after(program, world, done)
        if all(x.holds(world.true if counterfactual else after) for x in program.evidence):
            total += world.probability
            for query in set(program.queries):
                answers[str(query)] += world.probability * query.holds(after)
    return {text: p / total for text, p in answers.items()} if total else None


def drawn(seed):
    """A program, and interventions. None makes a head of a disjunction true, which has rivals."""
    program, rng = draw(seed, most_worlds=64), Random(seed)
    clauses = [instance for _, instance in program.ground]
    atoms = sorted({head.atom for x in clauses for head in x.heads if head.positive}, key=str)
    shared = {h.atom.predicate for x in program.clauses if len(x.heads) > 1 for h in x.heads}
    chosen = rng.sample(atoms, min(len(atoms), rng.choice((1, 1, 2, 3))))
    return program, {x: x.predicate not in shared and rng.random() < 0.5 for x in chosen}


def check(ask, expected):
    if expected is None:
        with pytest.raises(InconsistentEvidenceError):
            ask()
    else:
        assert ask() == pytest.approx(expected, abs=1e-9)


@pytest.mark.filterwarnings("ignore::plp.PlpWarning")
@pytest.mark.parametrize("seed", range(70))
def test_interventions_and_counterfactuals_agree_with_enumeration(seed):
    program, done = drawn(seed)
    model, literals = plp.parse(str(program)), {str(x): value for x, value in done.items()}
    expected = enumerated(program, done, counterfactual=False)
    check(lambda: model.query(do=literals), expected)
    check(lambda: model.query(what_if=literals), enumerated(program, done, counterfactual=True))
    compiled = model.compile(intervenable=list(literals))
    check(lambda: compiled.query(do=literals), expected)
    check(compiled.query, enumerated(program, {}, counterfactual=False))


def test_a_stored_model_takes_interventions(cli, file):
    file("pill.pl", PILL)
    cli("compile", "pill.pl", "--intervenable", "pill", "--observable", "pill", "-o", "pill.plpc")
    for words, expected in (
        (["--do", "pill"], 0.4),
        (["--do", "\\+pill"], 0.5),
        (["-e", "pill"], 0.5),
        (["--do", "old", "--do", "pill"], 0.2),
    ):
        answers = cli("query", "pill.plpc", *words, "--format", "json").json["answers"]
        assert answers == {"heals": pytest.approx(expected)}
    assert "--intervenable 'heals'" in cli("query", "pill.plpc", "--do", "heals").err
    for model in ("pill.pl", "pill.plpc"):
        assert "makes `pill` true" in cli("query", model, "--do", "pill", "-e", "\\+pill").err


def test_a_fact_with_other_causes_needs_a_switch():
    model = plp.parse("0.1::fever. 0.5::flu. fever :- flu. query(fever).")
    with pytest.raises(Unknown, match="intervenable"):
        model.compile().query(do="\\+fever")


@pytest.mark.parametrize("compiled", [False, True])
def test_a_column_intervenes(file, compiled):
    model = plp.parse(":- action pill/0.\n" + PILL)
    model = pickle.loads(pickle.dumps(model.compile(observable="pill"))) if compiled else model
    cases = file("cases.csv", "id,Do(pill),pill\na,yes,\nb,no,\nc,,yes\nd,yes,no\n")
    with pytest.warns(plp.PlpWarning):
        results = model.batch(cases)
    assert results["heals"][:3] == pytest.approx([0.4, 0.5, 0.5])
    assert "makes `pill` true" in results.errors[3].message
    assert model.batch([{"do": {"pill": True}}])["heals"] == pytest.approx([0.4])


def test_one_value_of_a_variable_excludes_the_others():
    model = plp.parse(WEATHER)
    assert model.query(do="weather(snow)")["late"] == pytest.approx(0.8)
    assert model.query(do="\\+weather(snow)")["late"] == pytest.approx(0.15)
    rows = [{"do(weather)": "snow"}, {"do(weather)": "Sun"}, {"do(weather)": ""}]
    assert model.batch(rows)["late"] == pytest.approx([0.8, 0.1, 0.23])
    with pytest.raises(InconsistentEvidenceError):
        model.query(do=["weather(snow)", "weather(sun)"])
    with pytest.raises(InconsistentEvidenceError):
        model.compile(intervenable="weather(_)").query(do=["weather(snow)", "weather(sun)"])
    effects = plp.parse("0.5::flu. 0.3::cough; 0.2::fever :- flu. 0.1::fever.")
    assert effects.query("fever", do="cough")["fever"] == pytest.approx(0.19)


def test_a_node_of_a_network_is_set(file):
    text = """network n {} variable a { type discrete [2] { y, n }; }
    variable b { type discrete [2] { y, n }; }
    probability (a) { table 0.3, 0.7; } probability (b | a) { (y) 1, 0; (n) 0, 1; }"""
    model = plp.load(file("n.bif", text))
    expected = {"a(y)": 0.3, "a(n)": 0.7, "b(y)": 1}
    assert model.query(do="b=y") == model.query(do="\\+b(n)") == pytest.approx(expected)


def test_certain_and_absent_atoms_can_be_set():
    model = plp.parse(
        "edge(a,b). edge(c,d). path(X,Y) :- edge(X,Y). path(X,Z) :- path(X,Y), path(Y,Z)."
    )
    assert model.query("path(a,d)", do="edge(b,c)") == {"path(a,d)": 1}
    assert model.query("path(a,d)", what_if="path(b,c)") == {"path(a,d)": 1}
    assert model.query("path(a,b)", do="\\+edge(a,_)") == {"path(a,b)": 0}


def test_an_atom_that_is_not_in_the_model_is_refused():
    model = plp.parse(WEATHER)
    for atom, hint in (("weather(snwo)", "snow"), ("\\+weather(snwo)", "snow"), ("lat", "late")):
        for way in ("do", "what_if"):
            with pytest.raises(Unknown, match=f"did you mean `{hint}"):
                model.query(**{way: atom})
    with pytest.raises(TermTypeError):
        model.query(do="(late, late)")
    with pytest.raises(NonGroundError):
        plp.parse("0.5::f(_).").query("f(1)", do="f(_)")


def test_a_program_may_have_its_own_do_and_action():
    model = plp.parse("0.5::do(x). action(1). :- action(1). a :- do(x). evidence(do(x)).")
    assert model.query("a") == {"a": 1}
    model = plp.parse("0.5::do(x). a :- do(x). query(a).")
    assert model.batch([{"do(x)": False}])["a"] == pytest.approx([0])


def test_every_task_gets_the_changed_program():
    model = plp.parse(PILL + " d(pill). evidence(do(X)) :- d(X).")
    assert model.query()["heals"] == pytest.approx(0.4)
    assert model.approximate(tolerance=0.02)["heals"] == pytest.approx(0.4, abs=0.05)
    assert plp.parse(model.export_ground()).query()["heals"] == pytest.approx(0.4)
    lawn = plp.parse("0.3::rain. 0.5::hose. 0.9::wet :- rain. 0.8::wet :- hose. query(wet).")
    supposed, dry = lawn.with_changes(what_if="\\+hose"), 0.27 / (1 - 0.73 * 0.6)
    assert supposed.batch([{"wet": True}, {"wet": False}])["wet"] == pytest.approx([dry, 0])
    assert supposed.compile(observable="wet").query(evidence="wet")["wet"] == pytest.approx(dry)
    assert supposed.approximate(evidence="wet")["wet"] == pytest.approx(dry, abs=0.02)
    exported = plp.parse(supposed.export_ground(evidence="wet")).query()
    assert list(exported.values()) == pytest.approx([dry])


def test_an_error_that_only_the_intervention_reaches_is_raised():
    model = plp.parse("0::a. b :- a, X is 1/0, X > 0. query(b).")
    with pytest.raises(plp.PlpError, match="division by zero"):
        model.query(what_if="a")


def test_large_tables_get_interventions_and_parameters():
    model = plp.parse("parameter(p, 0.5). p/1000::bad(X) :- item(X), used(X). any :- bad(_).")
    rows = pytest.importorskip("pyarrow").table({"item": range(3000)})
    model = model.with_facts("item", rows).with_facts("used", rows, [0.5] * 3000)
    for changes, exposed, p in (
        ({"parameters": {"p": 0.25}}, 3000, 0.25),
        ({"do": "\\+item(7)"}, 2999, 0.5),
        ({"what_if": "\\+used(7)"}, 2999, 0.5),
    ):
        assert model.query("any", **changes)["any"] == pytest.approx(1 - (1 - p / 2000) ** exposed)
