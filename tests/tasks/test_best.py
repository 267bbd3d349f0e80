"""MPE and MAP against the enumeration of worlds."""

from collections import Counter
from dataclasses import replace
from math import log, prod

import pytest
from oracle import Literal
from random_programs import STRATIFIED, draw, unstratified

import plp
from plp.errors import InconsistentEvidenceError, NegativeCycleError

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")
COMPILERS = ["tables", "bdd", "sdd"]


def seeds(compiler, is_second):
    """Each compiler and variant of a test gets programs of its own."""
    start = 40 * (2 * COMPILERS.index(compiler) + is_second)
    return range(start, start + 40)


def with_every_atom_queried(program):
    atoms = {head.atom for _, clause in program.ground for head in clause.heads}
    changed = replace(program, queries=tuple(map(Literal, sorted(atoms, key=str))))
    vars(changed)["worlds"] = program.worlds
    return changed


def can_matter(program):
    """Whether each choice has a head that is not true in every world, and none is inhibited."""
    always = frozenset.intersection(*(world.true for world in program.worlds))
    heads = [head for choice in program.choices for head in choice.instance.heads]
    inhibited = {x.atom for _, clause in program.ground for x in clause.heads if not x.positive}
    return all(head.atom not in inhibited and str(head.atom) not in always for head in heads)


def distinct_worlds(program):
    """The probability and the queries' values of each way to settle the rules that fire."""
    found = {}
    for world in program.worlds_with_evidence:
        fired = program.fired(world)
        weight = prod(choice.probabilities[outcome] for choice, outcome in fired)
        values = {str(query): query.holds(world.true) for query in program.queries}
        found[tuple(fired)] = weight / program.evidence_probability, values
    return sorted(found.values(), key=lambda pair: -pair[0])


def check_ranking(found, expected, k):
    assert [w.probability for w in found] == pytest.approx([p for p, _ in expected[:k]])
    for world in found:
        expected.remove((pytest.approx(world.probability), world.assignment))


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("k", [1, 7])
def test_the_best_worlds_match_enumeration(compiler, k):
    drawn = [
        with_every_atom_queried(draw(seed, most_worlds=100)) for seed in seeds(compiler, k > 1)
    ]
    programs = list(filter(can_matter, drawn))
    assert len(programs) > 15
    for program in programs:
        model = plp.parse(str(program))
        if program.evidence_probability:
            check_ranking(model.mpe(k=k, compiler=compiler), distinct_worlds(program), k)
        else:
            with pytest.raises(InconsistentEvidenceError):
                model.mpe(k=k, compiler=compiler)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("planned_up_to", [16, -1])
def test_the_best_joint_values_match_enumeration(compiler, planned_up_to, monkeypatch):
    monkeypatch.setattr("plp.tasks.map._ALWAYS_NARROW", planned_up_to)
    for seed in seeds(compiler, planned_up_to < 0):
        program = draw(seed, (*STRATIFIED, unstratified), most_worlds=100)
        try:
            found = plp.parse(str(program)).map(k=5, compiler=compiler)
        except NegativeCycleError:
            assert any(program.well_founded(world)[1] for world in program.worlds)
            continue
        except InconsistentEvidenceError:
            assert (
                any(len(w.models) != 1 for w in program.worlds) or not program.worlds_with_evidence
            )
            continue
        if all(len(world.models) == 1 for world in program.worlds):
            joint = Counter()
            for world in program.worlds_with_evidence:
                values = tuple((str(query), query.holds(world.true)) for query in program.queries)
                joint[values] += world.probability / program.evidence_probability
            check_ranking(found, [(p, dict(values)) for values, p in joint.most_common()], 5)


NETWORK = """
0.2::x(1); 0.5::x(2); 0.3::x(3).
0.9::y :- x(1). 0.1::y :- x(2). 0.3::y :- x(3).
evidence(y).
"""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_on_a_network_it_is_the_networks_mpe(compiler):
    best = plp.parse(NETWORK).mpe(compiler=compiler)
    assert best.assignment == {"x(1)": True, "x(2)": False, "x(3)": False, "y": True}
    assert best.probability == pytest.approx(0.18 / 0.32)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_choice_that_the_evidence_leaves_without_effect_still_counts(compiler):
    model = plp.parse("0.5::a. 0.7::b. q :- a. 0.6::q :- b. evidence(a). query(q).")
    assert [w.probability for w in model.mpe(k=9, compiler=compiler)] == pytest.approx(
        [0.42, 0.3, 0.28]
    )


@pytest.mark.parametrize("compiler", COMPILERS)
def test_mpe_through_findall_negative_cycles_and_virtual_evidence(compiler):
    text = "0.6::r. 0.8::u(1) :- r. 0.3::u(2) :- \\+r. v(X) :- u(X). l(L) :- findall(X,v(X),L)."
    found = plp.parse(text).mpe("l(_)", k=9, compiler=compiler)
    assert [w.probability for w in found] == pytest.approx([0.48, 0.28, 0.12, 0.12])
    text = "0.6::c. 0.9::a :- c, \\+b. 0.7::b :- \\+c, \\+a."
    found = plp.parse(text).mpe(k=9, compiler=compiler)
    assert [w.probability for w in found] == pytest.approx([0.54, 0.28, 0.12, 0.06])
    best = plp.parse("0.4::a. virtual_evidence(a, 3, 1).").mpe(compiler=compiler)
    assert (best.assignment, best.probability) == ({"a": True}, pytest.approx(2 / 3))


def test_what_only_follows_from_the_best_world_is_never_compiled():
    text = """0.6::e(X,Y) :- between(1,12,X), between(1,12,Y).
    path(X,Y) :- e(X,Y). path(X,Z) :- path(X,Y), e(Y,Z). evidence(\\+e(1,2))."""
    best = plp.parse(text).mpe()
    assert best.assignment["path(1,2)"]
    assert best.log_probability == pytest.approx(143 * log(0.6))


def test_map_is_not_the_best_of_each_marginal():
    text = "0.35::w(0); 0.05::w(1); 0.29::w(2); 0.31::w(3). a :- w(2); w(3). b :- w(1); w(3)."
    best = plp.parse(text).map(["a", "b"], k=1.0)
    assert (best.assignment, best.probability) == ({"a": False, "b": False}, pytest.approx(0.35))


def test_a_probability_too_small_for_a_double_keeps_its_logarithm(cli, file):
    path = file("m.pl", "0.6::f(X) :- between(1,1500,X). query(f(_)).")
    for command in ("mpe", "map"):
        assert cli(command, path, "--format", "json").json["log_probability"] == pytest.approx(
            1500 * log(0.6)
        )
    assert cli("mpe", path).out.endswith("% Probability: 1.68607e-333\n")


def test_the_commands_write_every_format(cli, file):
    path = file("m.pl", NETWORK)
    assert cli("mpe", path, "-q", "x(1)").out == "x(1)\n% Probability: 0.5625\n"
    assert set(cli("map", path, "-q", "y", "--format", "json").json) == {
        "assignment",
        "probability",
        "log_probability",
    }
    worlds = cli("mpe", path, "-k", 9, "--format", "json").json["worlds"]
    assert [w["probability"] * 0.32 for w in worlds] == pytest.approx([0.18, 0.09, 0.05])
    rows = cli("mpe", path, "-q", "y", "--full", "-k", 2, "--format", "csv").out.splitlines()
    assert rows[0] == "x(1),x(2),x(3),y,probability,log_probability"
    assert rows[2].startswith("false,false,true,true,0.281")


def test_map_finds_a_peak_among_queries_that_no_table_could_hold():
    text = r"""
        0.4::h. q(X) :- between(1,60,X), h, \+flips(X). q(X) :- between(1,60,X), \+h, flips(X).
        0.01::flips(X) :- between(1,60,X). query(q(_)).
    """
    first, second = plp.parse(text).map(k=2)
    assert not any(first.assignment.values()) and all(second.assignment.values())
    assert [first.probability, second.probability] == pytest.approx(
        [0.6 * 0.99**60, 0.4 * 0.99**60]
    )
