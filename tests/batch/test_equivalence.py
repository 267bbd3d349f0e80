"""Every row of a batch equals the one-off query, through each format and each way to compile."""

import csv
import io
import json
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np
import pytest
from random_programs import draw

import plp
from plp.batch import planning
from plp.errors import InconsistentEvidenceError
from plp.scenarios import chunk, vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::plp.errors.PlpWarning")


class Case(NamedTuple):
    model: plp.Model
    atoms: list
    scenarios: list
    """Each as a record of JSON Lines."""
    expected: list
    """The one-off answers, or None where the evidence is impossible."""


def draw_case(seed, ask):
    rng, program = Random(seed), draw(seed)
    program = replace(program, queries=program.queries[:3], evidence=program.evidence[:1])
    atoms = sorted(set().union(*(world.true for world in program.worlds)))
    observed = rng.sample(atoms, min(len(atoms), 4))
    heads = [str(head) for clause in program.clauses for head in clause.heads]
    facts = {
        str(clause.heads[0]): position
        for position, clause in enumerate(program.clauses)
        if clause.labels and not clause.body and heads.count(str(clause.heads[0])) == 1
    }
    scenarios, expected = [], []
    for name in range(6):
        evidence = {atom: rng.random() < 0.5 for atom in observed if rng.random() < 0.5}
        queries = [rng.choice(["", "\\+"]) + atom for atom in atoms if ask and rng.random() < 0.2]
        clauses, probabilities = list(program.clauses), {}
        for fact, position in facts.items():
            if rng.random() < 0.3:
                _, *others = clauses[position].labels
                probabilities[fact] = round(rng.choice([0, 0.3, 1]) * (1 - sum(others)), 9) + 0
                clauses[position] = clauses[position]._replace(
                    labels=(probabilities[fact], *others)
                )
        record = {"id": name, "evidence": evidence, "probabilities": probabilities}
        scenarios.append(record | {"queries": queries})
        edited = plp.parse(str(replace(program, clauses=tuple(clauses))))
        try:
            expected.append(edited.query(queries, evidence))
        except InconsistentEvidenceError:
            expected.append(None)
    return Case(plp.parse(str(program)), atoms, scenarios, expected)


def as_dicts(scenarios):
    return [
        {"id": s["id"], **s["evidence"], **{f"P({f})": p for f, p in s["probabilities"].items()}}
        for s in scenarios
    ]


def as_table(scenarios, delimiter):
    rows, text = as_dicts(scenarios), io.StringIO()
    writer = csv.DictWriter(text, {key: None for row in rows for key in row}, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_query_file(scenarios):
    lines = []
    for s in scenarios:
        lines += (f"evidence({atom}, {str(seen).lower()})." for atom, seen in s["evidence"].items())
        lines += (f"query({atom})." for atom in s["queries"])
        lines += (f"{p}::{fact}." for fact, p in s["probabilities"].items())
        lines.append("---")
    return "---\n" + "\n".join(lines)


def check(results, case):
    assert len(results) == len(case.expected)
    for row, expected in enumerate(case.expected):
        if expected is None:
            assert results.errors[row].kind == "inconsistent-evidence"
        else:
            assert results[row] == pytest.approx(expected, rel=1e-9, abs=1e-15)
            assert results[row].log_evidence == pytest.approx(expected.log_evidence, abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_tables(seed, file):
    case = draw_case(seed, ask=False)
    rows = as_dicts(case.scenarios)
    check(case.model.batch(rows), case)
    check(case.model.batch(file("s.csv", as_table(case.scenarios, ","))), case)
    check(case.model.batch(file("s.tsv", as_table(case.scenarios, "\t")), compiler="sdd"), case)
    columns = list({key: None for row in rows for key in row})
    array = np.array([[row.get(key, np.nan) for key in columns] for row in rows], float)
    check(case.model.batch(array, columns=columns), case)
    check(case.model.batch(pytest.importorskip("pandas").DataFrame(rows)), case)


@pytest.mark.parametrize("seed", range(25, 37))
def test_scenarios_with_their_own_queries(seed, file, monkeypatch):
    case = draw_case(seed, ask=True)
    check(case.model.batch(case.scenarios), case)
    check(case.model.batch(file("s.ev", as_query_file(case.scenarios))), case)
    monkeypatch.setattr(chunk, "_ROWS_PER_CHUNK", 2)  # later chunks name new atoms,
    monkeypatch.setattr(vocabulary, "_NAMES_KEPT", 0)  # and earlier ones are forgotten
    check(case.model.batch(file("s.jsonl", "\n".join(map(json.dumps, case.scenarios)))), case)


@pytest.mark.parametrize("seed", range(50, 60))
def test_scenarios_in_groups(seed, monkeypatch):
    case = draw_case(seed, ask=True)
    twice = case._replace(scenarios=case.scenarios * 2, expected=case.expected * 2)
    monkeypatch.setattr(planning.Groups, "best_answerer", lambda groups, *_: groups)
    check(case.model.batch(twice.scenarios), twice)
    check(case.model.batch(case.scenarios), case)


@pytest.mark.parametrize(
    ("seed", "compiler"), list(enumerate(["tables", "bdd", "sdd", "states"] * 7, 70))
)
def test_stored_circuits(seed, compiler, tmp_path):
    case = draw_case(seed, ask=True)
    facts = {fact for scenario in case.scenarios for fact in scenario["probabilities"]}
    compiled = case.model.compile(
        observable=[*case.atoms, *facts], adjustable=facts, compiler=compiler
    )
    compiled.save(tmp_path / "m.plpc")
    compiled = plp.load(tmp_path / "m.plpc")
    check(compiled.batch(case.scenarios), case)
    for scenario, expected in zip(case.scenarios, case.expected, strict=True):
        arguments = scenario["queries"], scenario["evidence"], scenario["probabilities"]
        if expected is None:
            with pytest.raises(InconsistentEvidenceError):
                compiled.query(*arguments)
        else:
            assert compiled.query(*arguments) == pytest.approx(expected, rel=1e-9, abs=1e-15)


def test_scenarios_that_are_narrow_alone_but_hopeless_together():
    pairs = [(a, b) for a in range(45) for b in range(a)]
    model = plp.parse("0.2::d(D) :- between(0, 44, D).  0.9::f(A, B) :- d(A) ; d(B).")
    rows = [{f"f({a},{b})": True} for a, b in pairs]
    with plp.limited(max_memory=8 << 30, timeout=120):
        results = model.batch(rows[::3], "d(0)")
    expected = [0.2 / 0.36 if b == 0 else 0.2 for _, b in pairs[::3]]
    assert results["d(0)"] == pytest.approx(expected)
