"""The one reader of tables, through `csv_load` and through a batch."""

import datetime
import sqlite3
import warnings
from contextlib import closing
from random import Random

import openpyxl
import pandas as pd
import pytest

import plp

MODEL = "0.2::flu. 0.9::fever :- flu. 0.1::fever. query(flu)."
PATIENTS = "id,fever,P(flu)\nZoë,yes,0.15\nbob,no,0.2\n"
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16"]


@pytest.fixture
def facts(file):
    """The rows that `csv_load` makes of a table, and the text of its warnings."""

    def load(content, arity, name="t.csv"):
        if content is not None:
            file(name, content)
        model = plp.load(file("main.pl", f":- csv_load('{name}', t)."))
        with warnings.catch_warnings(record=True, action="always") as seen:
            found = model.query(f"t({','.join('_' * arity)})")
        return {atom[2:-1] for atom in found}, " ".join(str(warning.message) for warning in seen)

    return load


@pytest.fixture
def batch(cli, file):
    return lambda path: cli("batch", file("m.pl", MODEL), path)


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("table", "arity", "rows"),
    [
        ("part,p\n007,0.1\n7,0.2\n", 2, {"'007',0.1", "'7',0.2"}),
        ("zip\n01234\n98765\n", 1, {"'01234'", "'98765'"}),
        ("part\n12E400\n3\n", 1, {"'12E400'", "'3'"}),
        ("w\n2\n2.0\n2.5\n", 1, {"2.0", "2.5"}),
        ("from,to,\na,b,0.5\nb,c,0.25\n", 3, {"a,b,0.5", "b,c,0.25"}),
        ("from,to,\na,b,x\nb,c,y\n", 3, {"a,b,x", "b,c,y"}),
        ("from,to,\na,b,\nc,d,\ne,f,x\n", 3, {"a,b,''", "c,d,''", "e,f,x"}),
        ("name,\nann,1\nbob,2\n", 2, {"ann,1", "bob,2"}),
        ("Staff,\n,\nname,note\nann,\nbob,\n", 2, {"ann,''", "bob,''"}),
        ("Made by,Ann,\nfrom,to,p\na,b,0.5\n", 3, {"a,b,0.5"}),
        (",,\n,x,p\n,a,1\n", 2, {"a,1"}),
        ("size (cm,n\na,1\n", 2, {"a,1"}),
        (",0,1\n0,5,6\n", 3, {"0,5,6"}),
        ("a;b\n0,5;1,234\n", 2, {"0.5,1.234"}),
        ("a,b\nx,1.070\ny,463\n", 2, {"x,1.07", "y,463.0"}),
        ('a,b\n"x\ny",1\n', 2, {"'x\\ny',1"}),
        ("op,n\nmin,1\nmax,2\nsum,7\n", 2, {"min,1", "max,2", "sum,7"}),
    ],
)
def test_every_cell_is_kept(facts, table, arity, rows):
    assert facts(table, arity) == (rows, "")


@pytest.mark.parametrize(
    ("table", "arity", "rows", "warning"),
    [
        ("version\n1.1\n1.10\n", 1, {"'1.1'", "'1.10'"}, "`1.1` and `1.10`"),
        ("x,p\na,0.5\nb,0.50\n", 2, {"a,0.5", "b,0.5"}, "`0.5` and `0.50`"),
        ("x,n\na,1\nb,2\nTotal,3\n", 2, {"a,1", "b,2"}, "totals"),
        ("tags\na;b\nc;d\n", 2, {"c,d"}, "taken for the header"),
        ("a,b\nb,c\n", 2, {"b,c"}, "taken for the header"),
        ("town,2023,2024\na,1,2\n", 3, {"a,1,2"}, "taken for the header"),
    ],
)
def test_a_doubtful_reading_is_warned_of(facts, table, arity, rows, warning):
    found, said = facts(table, arity)
    assert found == rows
    assert warning in said


@pytest.mark.parametrize(
    ("table", "line", "message"),
    [
        ('p,name\n0.1,"Big Joe\n0.2,ann\n', 2, "cannot read the row"),
        ('"p,name\n0.1,joe\n', 1, "cannot read the row"),
        ("a,b,0.5\nb,c,0.25\n", 1, "no header"),
        ("1,2\n2,3\n", 1, "no header"),
        ("from,to\na,b,x\nc,d,y\n", 2, "3 cells"),
        ("x;open;km\na;0,8;463\nb;0,5;1.070\n", 3, "`1.070`"),
        ("x;km\na;463\nb;1.070\n", 3, "`1.070`"),
        ("x;km\na;0,5\nb;1.070\n", 3, "`1.070`"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(facts, table, line, message):
    with pytest.raises(plp.PlpError, match=message) as raised:
        facts(table, 1)
    assert raised.value.span.line == line


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_is_read_in_each_encoding(facts, encoding):
    rng = Random(encoding)
    for _ in range(20):
        names = {"A" + "".join(rng.choices("abë€ñ½ßÜ°µ", k=rng.randint(1, 4))) for _ in range(3)}
        found, _ = facts("\r\n".join(["name", *names]).encode(encoding), 1)
        assert found == {f"'{name}'" for name in names}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_only_accent_may_come_late(file, encoding):
    table = file("s.csv", ("id,fever\n" + "someone,yes\n" * 20_000 + "Zoë,no\n").encode(encoding))
    assert plp.parse(MODEL).batch(table).ids[-1] == "Zoë"


def test_a_workbook_gives_facts(facts, tmp_path):
    rows = [["Parts"], [], ["part", "n", "p", "on"], ["007", 1, 0.5, datetime.date(2024, 5, 1)]]
    workbook(tmp_path / "t.xlsx", [*rows, ['a "b",\nc', 2, 1, "#DIV/0!"]], [["more"]])
    found, said = facts(None, 4, "t.xlsx")
    assert found == {"'007',1,0.5,'2024-05-01'", "'a \"b\",\\nc',2,1.0,'#DIV/0!'"}
    assert "only the sheet" in said
    with pytest.raises(plp.PlpError, match="cannot read the workbook"):
        facts("a,b\n", 2, "t.xlsx")


def test_scenarios_as_other_programs_save_them(batch, file, tmp_path):
    clean = batch(file("s.csv", PATIENTS))
    assert clean.out.count("\n") == 3
    pd.read_csv(tmp_path / "s.csv").to_csv(tmp_path / "pandas.csv")
    rows = [["id", "fever", "P(flu)"], ["Zoë", True, 0.15], ["bob", 0, 0.2]]
    assert batch("pandas.csv") == clean
    assert batch(workbook(tmp_path / "s.xlsx", rows)) == clean
    assert batch(file("s.csv", PATIENTS.encode("cp1252"))) == clean
    assert batch(file("s.txt", PATIENTS.replace(",", "\t").encode("utf-16"))) == clean


def test_a_row_of_totals_is_no_scenario(batch, file):
    outcome = batch(file("s.csv", PATIENTS + "Total,,0.35\n"))
    assert outcome[:2] == batch(file("s.csv", PATIENTS))[:2]
    assert "s.csv:4:1: warning" in outcome.err
    assert "\ntotal," in batch(file("s.csv", PATIENTS + "total,yes,\n")).out


def test_the_output_never_replaces_a_table_that_the_program_loads(cli, file, tmp_path):
    file("t.csv", "name\na\n")
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection, connection:
        connection.execute("create table u (x)")
    (tmp_path / "link.txt").symlink_to("t.csv")
    model = file("m.pl", ":- csv_load('t.csv', t). :- sqlite_load('t.db'). query(t(_)).")
    for name in ("t.csv", "t.db", "link.txt"):
        before = (tmp_path / name).read_bytes()
        outcome = cli("query", model, "-o", name)
        assert (outcome.status, (tmp_path / name).read_bytes()) == (1, before)
        assert "would replace the input" in outcome.err
    assert plp.load(model).query() == {"t(a)": 1}


def test_the_output_never_replaces_a_consulted_file(cli, file):
    part = file("part.pl", "0.5::a.")
    outcome = cli("query", file("m.pl", ":- consult(part). query(a)."), "-o", "part.pl")
    assert (outcome.status, part.read_text()) == (1, "0.5::a.")
