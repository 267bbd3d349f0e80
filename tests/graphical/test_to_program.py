"""A network as a program: the way there and back, and the names of its atoms."""

import json
import random
from itertools import product
from pathlib import Path

import pytest

import plp

LAWN = Path(__file__).with_name("networks") / "rows.bif"
STATES = [
    "yes",
    "No",
    "TRUE",
    "0",
    "007",
    "1.5",
    "-2",
    "<5",
    "12+",
    "Asy/Patch",
    "0-3_days",
    "none",
]


def random_bif(seed):
    """With certain rows, impossible states, single states, and parents that do not matter."""
    rng = random.Random(seed)
    names = rng.sample(["a", "A", "Big_Name", "x1", "write", "number", "is", "mod", "b_"], 6)
    states = {name: rng.sample(STATES, rng.randint(1, 4)) for name in names}
    tables = {}
    for index, name in enumerate(names):
        parents = rng.sample(names[:index], rng.randint(0, min(index, 3)))
        size, rows = len(states[name]), []
        for _ in range(rng.choice((1, 5))):
            eighths = rng.choices(range(rng.randint(1, size)), k=rng.choice((1, 8)))
            rows.append(", ".join(str(eighths.count(i) / len(eighths)) for i in range(size)))
        starts = [f"({', '.join(given)})" for given in product(*map(states.get, parents))]
        lines = [f"  {start if parents else 'table'} {rng.choice(rows)};\n" for start in starts]
        family = f"{name} | {', '.join(parents)}" if parents else name
        tables[name] = f"probability ( {family} ) {{\n{''.join(lines)}}}\n"
    rng.shuffle(names)
    variables = (
        f"variable {n} {{\n  type discrete [ {len(states[n])} ] {{ {', '.join(states[n])} }};\n}}\n"
        for n in names
    )
    return "".join(["network program {\n}\n", *variables, *map(tables.get, names)])


def without_notes(content):
    return "".join(line for line in content.decode().splitlines(True) if "property" not in line)


@pytest.mark.parametrize("seed", range(40))
def test_bif_to_program_to_bif_changes_nothing(file, seed):
    original = random_bif(seed)
    model = plp.parse(plp.import_network(file("n.bif", original)))
    assert without_notes(model.export_bn().render("bif")) == original


@pytest.mark.parametrize("seed", range(60))
def test_a_network_answers_as_its_program_does(file, seed):
    path, rng = file("n.bif", random_bif(seed)), random.Random(seed)
    network, program = plp.load(path), plp.parse(plp.import_network(path))
    prior = program.query()
    assert list(network.query()) == list(prior)
    queries = rng.sample(sorted(prior), rng.choice((1, 3, len(prior))))
    evidence = {
        atom: rng.random() < prior[atom] + 0.1 for atom in rng.sample(sorted(prior), seed % 4)
    }
    try:
        expected = program.query(queries, evidence, own_queries=False)
    except plp.PlpError as error:
        with pytest.raises(type(error)):
            network.query(queries, evidence)
    else:
        found = network.query(queries, evidence)
        assert found == pytest.approx(expected)
        assert found.log_evidence == pytest.approx(expected.log_evidence)


@pytest.mark.parametrize("format", ["xmlbif", "net", "xdsl", "uai", "xdsl-agrum", "uai-agrum"])
@pytest.mark.parametrize("seed", range(4))
def test_each_format_reads_back_to_the_same_marginals(file, seed, format):
    model = plp.load(file("n.bif", random_bif(seed)))
    again = plp.load(file(f"n.{format.removesuffix('-agrum')}", model.export_bn().render(format)))
    assert sorted(again.query().values()) == pytest.approx(sorted(model.query().values()))


@pytest.mark.parametrize(
    "seen", ["'Grass'('Wet')", "Grass(Wet)", "grass(wet)", "Grass = Wet", "\\+Grass(dry)"]
)
def test_states_are_found_as_people_spell_them(cli, seen):
    outcome = cli("query", LAWN, "-e", seen, "-q", "Sky(Storm)", "-q", "hose", "--format", "json")
    assert outcome.json["answers"] == pytest.approx(
        {"'Sky'('Storm')": 0.2 / 0.53, "hose(0)": 0.174 / 0.53, "hose(1)": 0.356 / 0.53}
    )


@pytest.mark.parametrize(
    ("option", "atom", "hint"),
    [
        ("-e", "Grass(Damp)", "its states are dry, Wet"),
        ("-q", "Sky(Strom)", "its states are Clear, Cloudy, Storm"),
        ("-e", "Grass", "needs a state"),
        ("-q", "hose(2)", "its states are 0, 1"),
        ("-e", "Gras(Wet)", "did you mean `Grass`?"),
    ],
)
def test_a_misspelt_state_or_node_is_an_error(cli, option, atom, hint):
    outcome = cli("query", LAWN, option, atom)
    assert outcome.status == 1 and hint in outcome.err


def test_nodes_named_like_built_ins_get_a_suffix(file):
    text = LAWN.read_text().replace("Sky", "evidence").replace("hose", "var")
    answers = plp.load(file("n.bif", text)).query(["evidence_(Storm)", "var_(1)"])
    assert list(answers.values()) == pytest.approx([0.2, 0.4])


def test_a_program_can_build_on_a_network(file):
    rules = file("m.pl", "0.5::slip :- 'Grass'('Wet'). query(slip).")
    assert plp.load(LAWN, rules).query() == pytest.approx({"slip": 0.265})


def test_a_batch_takes_nodes_as_columns(cli, file):
    rows = file("rows.csv", "id,Sky,hose\nfirst,Clear,1\nsecond,,0\n")
    outcome = cli("batch", LAWN, rows, "-q", "Grass(Wet)", "--format", "jsonl")
    first = json.loads(outcome.out.splitlines()[0])
    assert first["answers"] == pytest.approx({"'Grass'('Wet')": 0.9})
    results = plp.load(LAWN).batch(rows)
    assert len(results[1]) == 7 and results[1]["'Grass'('Wet')"] == pytest.approx(0.29)


def test_a_capitalised_state_in_a_scenario_is_no_variable():
    model = plp.load(LAWN)
    scenario = {"evidence": {"Sky(Clear)": True, "hose(1)": True}}
    assert model.batch([scenario], "Grass(Wet)")[0] == pytest.approx({"'Grass'('Wet')": 0.9})
    compiled = model.compile("Grass(Wet)", ["Sky", "hose"])
    assert compiled.query(**scenario) == pytest.approx({"'Grass'('Wet')": 0.9})
