"""Tasks that keep the choices as written give the same answers with their recursions turned."""

from functools import partial
from itertools import permutations
from math import log, prod
from random import Random

import pytest
from oracle import Clause, Program
from random_programs import lit, negate

import plp
from plp.costs import Costs
from plp.ground.builtins import files
from plp.inference import turning
from plp.syntax import plain, table_facts

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")
NODES = ("a", "b", "c", "d")
PATHS = [
    Clause((lit("path", "X", "Y"),), (lit("edge", "X", "Y"),)),
    Clause((lit("path", "X", "Y"),), (lit("edge", "X", "Z"), lit("path", "Z", "Y"))),
]
TARGETS = [lit("path", "a", node) for node in NODES[1:]]


def network(seed, certain=0.0):
    """A ring with chords, so that a path may use any edge. A guard reads a path, and one a coin."""
    rng = Random(seed)
    ring = list(zip(NODES, (*NODES[1:], NODES[0]), strict=True))
    chords = rng.sample([x for x in permutations(NODES, 2) if x not in ring], 2)
    clauses = [Clause((lit("dry"),), (), (0.7,))] * (seed % 2)
    for place, pair in enumerate(ring + chords):
        labels = () if rng.random() < certain else (rng.randrange(5, 96) / 100,)
        guard = (lit("dry"),) * (seed % 2 and place == 5)
        clauses.append(Clause((lit("edge", *pair),), guard, labels))
    seen = [rng.choice([x, x, negate(x)]) for x in rng.sample(TARGETS, 2)]
    queries = TARGETS
    if seed % 3 == 0:
        clauses.append(Clause((lit("alarm"),), (TARGETS[0], negate(TARGETS[2])), (0.4,)))
        queries = [*TARGETS, lit("alarm")]
    return Program([*clauses, *PATHS], queries, seen, NODES)


@pytest.fixture
def turns(monkeypatch):
    """Count the groundings in which a recursion has been turned."""
    found, with_twins = [], turning._with_twins

    def spy(*args):
        ground, twins = with_twins(*args)
        found.extend([twins] * bool(twins))
        return ground, twins

    monkeypatch.setattr(turning, "_with_twins", spy)
    return found


def as_written(task):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(turning, "_recursions", lambda _: [])
        return task()


@pytest.mark.parametrize("compiler", ["auto", "states"])
def test_the_best_worlds_match_enumeration(compiler, turns):
    for seed in range(8):
        program, worlds = network(seed), {}
        for world in program.worlds_with_evidence:
            fired = tuple(program.fired(world))
            weight = prod(choice.probabilities[outcome] for choice, outcome in fired)
            worlds[fired] = weight / program.evidence_probability, world.true
        if worlds:
            best = sorted(worlds.values(), key=lambda pair: -pair[0])[:4]
            found = plp.parse(str(program)).mpe(k=4, full=True, compiler=compiler)
            assert [x.probability for x in found] == pytest.approx([p for p, _ in best])
            for world in found:
                true = {atom for atom, holds in world.assignment.items() if holds}
                alike = (x for p, x in worlds.values() if p == pytest.approx(world.probability))
                assert any(true == x & world.assignment.keys() for x in alike), str(program)
    assert len(turns) > 5


@pytest.mark.parametrize("has_queries", [True, False])
def test_certain_edges_leave_a_world_the_choices_as_written(has_queries, turns):
    for seed in range(16):
        program = network(seed, certain=0.25)
        if program.evidence_probability:
            lines = str(program).splitlines()
            model = plp.parse("\n".join(x for x in lines if has_queries or "query" not in x))
            found, expected = model.mpe(k=3), as_written(partial(model.mpe, k=3))
            assert [x.probability for x in found] == pytest.approx(
                [x.probability for x in expected]
            ), str(program)
            assert list(found.assignment) == list(expected.assignment)
    assert len(turns) > 5


@pytest.mark.parametrize("full", [True, False])
def test_samples_of_all_atoms_match_enumeration(full, turns):
    program = network(1)
    text = "\n".join(x for x in str(program).splitlines() if "query" not in x)
    atoms, values = plp.parse(text).sample(n=4000, seed=0, full=full)
    for atom, share in zip(atoms, values.mean(axis=0), strict=True):
        weight = sum(x.probability for x in program.worlds_with_evidence if atom in x.true)
        assert share == pytest.approx(weight / program.evidence_probability, abs=0.035)
    assert turns or not full  # otherwise the planner has turned the recursion itself


@pytest.mark.parametrize("count", [3, 40])
def test_learning_matches_enumeration(count, turns):
    for seed in range(4):
        program, rng = network(seed), Random(seed)
        drawn = rng.choices(program.worlds, [x.probability for x in program.worlds], k=count)
        seen = [[x if x.holds(world.true) else negate(x) for x in TARGETS] for world in drawn]
        examples = [{str(x.atom): x.positive for x in own} for own in seen]
        clauses = [x for x in program.clauses if x.heads != (lit("alarm"),)]
        lines = [f"t(0.5)::{x._replace(labels=())}" if x.labels else str(x) for x in clauses]
        model = plp.parse("\n".join(lines))
        fit = model.learn(examples, tolerance=1e-6)
        expected = as_written(partial(model.learn, examples, tolerance=1e-6))
        assert fit.log_likelihood == pytest.approx(expected.log_likelihood, abs=0.01)
        chances = iter(x.probability for x in fit.estimates)
        clauses = [x._replace(labels=(next(chances),)) if x.labels else x for x in clauses]
        fitted = Program(clauses, constants=NODES)
        logs = (log(fitted.probability(*own)) for own in seen)
        assert fit.log_likelihood == pytest.approx(sum(logs), abs=1e-9)
    assert len(turns) == 4


@pytest.mark.parametrize("is_csv", [True, False])
def test_the_rows_of_a_table_are_the_same_choices_both_times(is_csv, tmp_path, monkeypatch, turns):
    for module in (files, plain, table_facts):
        monkeypatch.setattr(module, "COSTS", Costs(bytes_of_a_table=100, rows_of_a_table=0))
    rows = [(a, b, f"0.{i % 8 + 1}") for i, (a, b) in enumerate(permutations(NODES, 2))]
    (tmp_path / "roads.csv").write_text("\n".join(["a,b,c", *map(",".join, rows)]), "utf-8")
    loaded = [":- csv_load('roads.csv', road).", "0.4::edge(X,Y) :- road(X,Y,_)."]
    lines = loaded if is_csv else [f"{p}::edge({a},{b})." for a, b, p in rows]
    lines += [*map(str, PATHS), "evidence(path(a,b)). evidence(path(a,c)). query(path(a,d))."]
    (tmp_path / "m.pl").write_text("\n".join(lines), "utf-8")
    model = plp.load(tmp_path / "m.pl")
    assert model.mpe().probability == pytest.approx(as_written(model.mpe).probability)
    assert turns


@pytest.mark.parametrize(
    ("rule", "is_turned"),
    [
        ("P::edge(X,Y) :- road(X,Y,P).", True),
        ("P/2::edge(X,Y) :- road(X,Y,P).", True),
        ("P::edge(X,Y) :- road(X,Y,W), P is 1 - W/2.", True),
        ("P::edge(X,Y) :- road(X,Y,W), P is W*W.", False),
        ("P::edge(X,Y) :- road(X,Y,P). road(far,away,7).", False),
    ],
)
@pytest.mark.parametrize("is_csv", [True, False])
def test_labels_may_come_from_a_column(rule, is_turned, is_csv, tmp_path, monkeypatch, turns):
    monkeypatch.setattr(files, "COSTS", Costs(bytes_of_a_table=100, rows_of_a_table=0))
    rows = [f"{a},{b},0.{i % 8 + 1}" for i, (a, b) in enumerate(permutations(NODES, 2))]
    (tmp_path / "roads.csv").write_text("\n".join(["a,b,c", *rows]), "utf-8")
    lines = [":- csv_load('roads.csv', road)."] if is_csv else [f"road({row})." for row in rows]
    lines += [rule, *map(str, PATHS), "evidence(path(a,b)). evidence(path(a,c)). query(path(a,d))."]
    (tmp_path / "m.pl").write_text("\n".join(lines), "utf-8")
    model = plp.load(tmp_path / "m.pl")
    assert model.mpe().probability == pytest.approx(as_written(model.mpe).probability)
    assert bool(turns) == is_turned


def test_a_recursion_with_an_effect_runs_once(capsys):
    text = str(network(2)).replace("path(X,Y) :- edge(X,Y).", "path(X,Y) :- edge(X,Y), write(x).")
    as_written(plp.parse(text).mpe)
    once = capsys.readouterr().out
    plp.parse(text).mpe()
    assert capsys.readouterr().out == once != ""


def test_a_dense_network_with_evidence_on_several_paths(turns):
    edges = [f"0.1::edge({a},{b})." for a, b in permutations(range(8), 2)]
    seen = "evidence(path(0,1)). evidence(path(0,2)). evidence(path(0,3), false)."
    model = plp.parse("\n".join([*edges, *map(str, PATHS), seen, "query(path(0,_))."]))
    best, evidence = model.mpe(), model.query().log_evidence
    assert best.log_probability == pytest.approx(2 * log(0.1) + 54 * log(0.9) - evidence)
    assert turns
