import csv
import io
import math

import pytest

from plp.cli.commands import COMMANDS

WET = "0.3::rain. 0.5::sprinkler.\nwet :- rain.\nwet :- sprinkler.\n"


def test_text_has_problogs_layout(cli, file):
    model = file("m.pl", "1/3::n(9). 0.00001234::n(10). a. query(n(_)). query(a).")
    assert cli("query", model) == (
        0,
        "    a:\t1         \nn(10):\t1.234e-05 \n n(9):\t0.33333333\n",
        "",
    )


def test_options_add_queries_and_evidence(cli, file):
    model = file("m.pl", WET + "query(sprinkler).")
    report = cli("query", model, "-q", "rain", "-e", "wet", "--format", "json").json
    assert report["answers"] == pytest.approx({"rain": 0.3 / 0.65, "sprinkler": 0.5 / 0.65})
    assert report["log_evidence"] == pytest.approx(math.log(0.65))
    report = cli("query", model, "-e", "wet", "-e", r"\+rain", "--format", "json").json
    assert report["answers"] == {"sprinkler": 1}


def test_files_form_one_program_wherever_the_options_stand(cli, file):
    first, second = file("a.pl", WET), file("b.pl", "query(wet).")
    answers = cli("query", first, "--format", "json", second).json["answers"]
    assert answers == pytest.approx({"wet": 0.65})


def test_a_bom_and_crlf_change_nothing(cli, file):
    clean = cli("query", file("a.pl", WET), "-q", "wet")
    assert cli("query", file("b.pl", "\ufeff" + WET.replace("\n", "\r\n")), "-q", "wet") == clean


def test_csv_quotes_commas_and_disarms_formulas(cli, file):
    model = file("m.pl", "0.5::e(a,b). 0.25::(-f). query(e(_,_)). query(-f).")
    rows = list(csv.reader(io.StringIO(cli("query", model, "--format", "csv").out)))
    assert rows == [["atom", "probability"], ["'-f", "0.25"], ["e(a,b)", "0.5"]]


def test_prolog_output_reads_back(cli, file):
    model = file("m.pl", "0.5::a. 0.5::'b,c'. query((a,'b,c')). query('b,c').")
    results = file("results.pl", cli("query", model, "--format", "prolog").out)
    asked = ["-q", "problog_result((a,'b,c'),0.25)", "-q", "problog_result('b,c',0.5)"]
    assert list(cli("query", results, *asked, "--format", "json").json["answers"].values()) == [
        1,
        1,
    ]


def test_the_format_follows_the_extension(cli, file, tmp_path):
    assert cli("query", file("m.pl", WET), "-q", "rain", "-o", "out.CSV") == (0, "", "")
    assert (tmp_path / "out.CSV").read_text().startswith("atom,probability\nrain,0.")


def test_what_a_program_prints_stays_out_of_json(cli, file):
    outcome = cli("query", file("m.pl", "a :- writeln(hello). query(a)."), "--format", "json")
    assert (outcome.json["answers"], outcome.err) == ({"a": 1}, "hello\n")


def test_stats_go_to_standard_error(cli, file):
    outcome = cli("query", file("m.pl", WET), "-q", "wet", "--stats", "--format", "json")
    assert "wet" in outcome.json["answers"]
    assert "ground" in outcome.err


def test_warnings_name_the_likely_mistake(cli, file):
    outcome = cli("query", file("m.pl", "0.5::a.\nquerry(a)."))
    assert outcome.status == 0
    assert "m.pl:2:1: warning:" in outcome.err
    assert "no query" in outcome.err


def test_plot_draws_any_atom(cli, file, tmp_path):
    pytest.importorskip("matplotlib")
    model = file("m.pl", r"0.5::'$\\nonsense{$'. query('$\\nonsense{$').")
    assert cli("query", model, "--plot", "out.png").status == 0
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert ".png" in cli("query", model, "--plot", "out.doc").err


def test_the_ground_program_reads_back(cli, file):
    asked = ["-q", "rain", "-e", "wet"]
    assert cli("export", "ground", file("m.pl", WET), *asked, "-o", "g.pl").status == 0
    assert cli("query", "g.pl") == cli("query", "m.pl", *asked)


def test_export_cnf_is_weighted_dimacs(cli, file):
    text = cli("export", "cnf", file("m.pl", WET), "-q", "wet").out
    assert "p cnf " in text
    assert "c p weight " in text


def test_export_sdd_writes_the_vtree_beside_it(cli, file, tmp_path):
    from pysdd.sdd import SddManager, Vtree

    assert cli("export", "sdd", file("m.pl", WET), "-q", "wet", "-o", "m.sdd").status == 0
    manager = SddManager.from_vtree(Vtree.from_file(b"m.vtree"))
    assert manager.read_sdd_file(b"m.sdd").global_model_count() == 4
    assert "digraph" in cli("export", "sdd", "m.pl", "-q", "wet", "--format", "dot").out


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(cli, command):
    outcome = cli(*command.split(), "--help")
    assert outcome.status == 0
    assert f"  plp {command} " in outcome.out.partition("\nexample")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "usage: plp COMMAND"),
        (["quer"], "plp query"),
        (["export"], "export ground"),
        (["export", "cfn", "m.pl"], "plp export cnf"),
        (["query"], "FILE"),
        (["query", "m.pl", "--timeout", "nan"], "positive number"),
        (["query", "m.pl", "--max-memory", "500"], "500M"),
    ],
)
def test_wrong_usage_exits_with_2(cli, file, words, message):
    file("m.pl", WET)
    outcome = cli(*words)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize("goal", ["(a, b)", r"(\+a, b)", "(a ; b)", r"\+c"])
def test_a_false_goal_of_a_world_reads_back_as_its_negation(cli, file, goal):
    model = file("m.pl", f"0.1::a. 0.2::b. 0.9::c. query({goal}).")
    shown = cli("mpe", model).out.splitlines()[0]
    assert list(cli("query", model, "-e", shown, "--format", "json").json["answers"].values()) == [
        0
    ]
