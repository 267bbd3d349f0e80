"""A weighted CNF is a model whose evidence has the CNF's weighted model count."""

from itertools import product
from math import log, prod
from random import Random

import pytest
from random_programs import draw

import plp


@pytest.mark.parametrize("seed", range(35))
def test_an_export_reads_back_to_the_same_answers(seed, file):
    program = draw(seed, most_worlds=100)
    if program.evidence_probability:
        path = file("m.cnf", plp.parse(str(program)).export_cnf())
        answers = plp.load(path).query(compiler=("auto", "sdd", "tables")[seed % 3])
        assert answers == pytest.approx(program.answers()), str(program)
        assert answers.log_evidence == pytest.approx(log(program.evidence_probability), abs=1e-9)


@pytest.mark.filterwarnings("ignore:.*no query")
@pytest.mark.parametrize("seed", range(20))
def test_the_count_is_the_sum_over_models(seed, file):
    rng = Random(seed)
    literals = [sign * variable for variable in range(1, 8) for sign in (1, -1)]
    clauses = [rng.sample(literals, rng.randint(2, 4)) for _ in range(8)]
    weights = {x: rng.choice([1, 1, 0.3, 7.5]) for x in literals}
    lines = ["c a title", "p cnf 7 8", *(f"c p weight {x} {w} 0" for x, w in weights.items())]
    lines += (" ".join(map(str, [*clause, 0])) for clause in clauses)
    worlds = product(*((x, -x) for x in range(1, 8)))
    models = [world for world in worlds if all({*world} & {*clause} for clause in clauses)]
    total = sum(prod(map(weights.get, world)) for world in models)
    first = sum(prod(map(weights.get, world)) for world in models if 1 in world)
    answers = plp.load(file("m.cnf", "\ufeff" + "\r\n".join(lines))).query("variable(1)")
    assert answers.log_evidence == pytest.approx(log(total))
    assert answers["variable(1)"] == pytest.approx(first / total)


def test_the_scale_of_virtual_evidence_is_kept(file):
    model = plp.parse("0.3::a. virtual_evidence(a, 8, 2). query(a).")
    answers = plp.load(file("m.cnf", model.export_cnf())).query()
    assert answers == pytest.approx({"a": 2.4 / 3.8})
    assert answers.log_evidence == pytest.approx(log(3.8))


def test_a_count_beyond_the_doubles(file):
    answers = plp.load(file("m.cnf", "p cnf 3000 1\n1 2 0\n")).query("variable(1)")
    assert answers.log_evidence == pytest.approx(3000 * log(2) + log(0.75))
    heavy = file("m.cnf", "p cnf 1 0\nc p weight 1 1e308 0\nc p weight -1 1e308 0\n")
    answers = plp.load(heavy).query("variable(1)")
    assert answers.log_evidence == pytest.approx(log(2) + log(1e308))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("c nothing\n1 2 0\n", 2, "header"),
        ("p cnf 2 1\n1 3 0\n", 2, "`3` is not a literal"),
        ("p cnf 2 1\n\n1 x 0\n", 3, "`x` is not a literal"),
        ("p cnf 2 2\n1 0\n2\n", 3, "does not end in 0"),
        ("c a\np cnf 2 2\n1 0\n", 2, "promises 2"),
        ("p cnf 2 0\nc p weight 1 -0.5 0\n", 2, "no weight"),
        ("p cnf 2 0\nc p weight 1\n", 2, "LITERAL WEIGHT"),
        ("p cnf 2 0\nc p show 1 0\n", 2, "would change the count"),
        ("p cnf 2 0\nw 1 0.3\n", 2, "would change the count"),
        ("p cnf 99999999999 0\n", 1, "may have"),
    ],
)
def test_a_malformed_file_is_an_error_with_its_line(text, line, words, file):
    with pytest.raises(plp.PlpError, match=words) as raised:
        plp.load(file("m.cnf", text))
    assert raised.value.span.line == line
