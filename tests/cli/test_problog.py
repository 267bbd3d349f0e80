"""ProbLog's command lines, unchanged but for the program's name. The layouts are its own."""

import re
import shlex
import subprocess
import sys
from math import log

import pytest

import plp
from plp.cli.commands import COMMANDS, GROUPS

WET = "rain:\t0.3       \n wet:\t0.65      \n"
COIN = "heads:\t0.25      \n"
FILES = {
    "wet.pl": "0.3::rain. 0.5::hose. wet :- rain. wet :- hose. query(rain). query(wet).",
    "seen.pl": "evidence(hose, false).",
    "coin.pl": "0.25::heads. query(heads).",
    "sure.pl": "a. b :- fail. 1.0::c. query(a). query(b). query(c).",
    "args.pl": "P::p(X) :- cmd_args([P, f(X)]). query(p(_)).",
    "uses.pl": ":- use_module(library(mine)). :- use_module(library(lists)). query(mine(_)).",
    "lib/mine.pl": "0.5::mine(X) :- member(X, [1]).",
    "lib/lists.pl": "this one is hidden by the library of the same name",
    "learn.pl": "t(0.5)::a. t(_)::b.",
    "first.ev": "evidence(a). evidence(b).\n---\nevidence(a, false). evidence(b).\n",
    "second.pl": "evidence(a, false). evidence(b).\n---\nevidence(a, false). evidence(b).\n",
    "dt.pl": "?::u. 0.3::r. w :- r, \\+u. utility(w, -10). utility(u, -1).",
}


@pytest.fixture
def problog(cli, file, tmp_path):
    (tmp_path / "lib").mkdir()
    for name, text in FILES.items():
        file(name, text)
    return lambda line: cli(*shlex.split(line)[1:])


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("problog wet.pl", WET),
        ("problog wet.pl -k sdd -t 60", WET),
        ("problog --knowledge=ddnnf -t0 wet.pl", WET),
        ("problog -k bdd wet.pl", WET),
        ("problog --combine wet.pl seen.pl", "rain:\t0.3       \n wet:\t0.3       \n"),
        ("problog wet.pl coin.pl", f"Results for wet.pl:\n{WET}Results for coin.pl:\n{COIN}"),
        ("problog coin.pl --format prolog", "problog_result(heads, 0.25).\n"),
        ("problog args.pl -a 0.5 --arg 'f(2)'", "p(2):\t0.5       \n"),
        ("problog -L lib uses.pl", "mine(1):\t0.5       \n"),
        ("problog dt dt.pl", "u:\t1 \nSCORE: -1.0\n"),
        ("problog sample sure.pl -N 2", "a.\nc.\n----------------\na.\nc.\n"),
        ("problog sample sure.pl -n 2 --oneline", "a. c.\na. c.\n"),
        ("problog sample sure.pl --as-evidence", "evidence(a).\nevidence(\\+b).\nevidence(c).\n"),
        ("problog map coin.pl -k sdd", "\\+heads\n% Probability: 0.75\n"),
    ],
)  # fmt: skip
def test_what_is_printed(problog, line, printed):
    assert problog(line) == (0, printed, "")


def test_lfi(problog):
    outcome = problog("problog lfi learn.pl first.ev second.pl -O fitted.pl -n 100 -d 1e-9 -s 4")
    score, rest = outcome.out.split(" ", 1)
    assert float(score) == pytest.approx(log(0.25 * 0.75**3))
    assert re.fullmatch(r"\[0.25, 1.0\] \[t\(0.5\)::a, t\(_\)::b\] \d+\n", rest)
    assert plp.load("fitted.pl").query("a") == {"a": pytest.approx(0.25)}


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("problog ground wet.pl -o out.pl", "out.pl"),
        ("problog ground wet.pl -o out.cnf", "out.cnf"),
        ("problog ground wet.pl --format cnf -o out.dimacs", "out.dimacs"),
        ("problog bn wet.pl --format hugin -o out.net", "out.net"),
        ("problog bn wet.pl --format xdsl -o out.xdsl", "out.xdsl"),
    ],
)
def test_what_is_exported_has_the_same_answers(problog, line, written):
    assert problog(line) == (0, "", "")
    assert plp.load(written).query()["wet(true)" if "bn" in line else "wet"] == pytest.approx(0.65)


def test_pictures(problog):
    assert "digraph" in problog("problog ground wet.pl --format dot").out
    assert "digraph" in problog("problog bn wet.pl --format dot").out


def test_an_estimate(problog):
    heading, *rows = problog("problog sample wet.pl -N 4000 --estimate -s 0.5").out.splitlines()
    assert heading.startswith("% Probability estimate after 4000 samples (")
    found = {atom.strip(): float(value) for atom, value in (row.split(":") for row in rows)}
    assert found == pytest.approx({"rain": 0.3, "wet": 0.65}, abs=0.03)


def test_samples_with_facts(problog):
    lines = problog("problog sample wet.pl -N 200 --with-facts --oneline -s 1").out.splitlines()
    worlds = "rain. hose. wet.", r"rain. \+hose. wet.", r"\+rain. hose. wet.", r"\+rain. \+hose."
    assert {frozenset(x.split()) for x in lines} == {frozenset(x.split()) for x in worlds}


def test_plp_keeps_its_own_layout_without_an_option_of_problog(problog):
    assert problog("plp sample sure.pl -n 1").out == "a,b,c\ntrue,false,true\n"
    assert len(problog("plp map coin.pl -k 2 --format json").json["worlds"]) == 2


def test_a_file_that_fails_does_not_stop_the_others(problog, tmp_path):
    outcome = problog("problog none.pl wet.pl -o out.txt")
    assert (outcome.status, (tmp_path / "out.txt").read_text()) == (1, WET)
    assert "cannot read `none.pl`" in outcome.err


def test_an_option_without_a_meaning_names_the_nearest(problog):
    ignored = problog("problog wet.pl --recursion-limit 99999")
    assert ignored[:2] == (0, WET)
    assert "--max-grounding" in ignored.err
    refused = problog("problog wet.pl --symbolic")
    assert refused[:2] == (2, "")
    assert "plp polynomial" in refused.err
    assert "sddx" in problog("problog wet.pl -k dnf").err


@pytest.mark.parametrize("words", [[], ["-k", "sdd", "-a", "3"]])
def test_a_piped_program(words):
    command = [sys.executable, "-m", "plp", *words]
    assert subprocess.check_output(command, input=FILES["wet.pl"], text=True) == WET


def test_help_has_every_command_in_one_group(cli):
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(COMMANDS)
    assert re.search(r"learn from data, and decide:\n  learn +Fit", cli("--help").out)
