"""A table gives the same facts, warnings and errors in columns as it does row by row."""

import sqlite3
import warnings
from contextlib import closing
from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import plp
from plp.compile.router import Router
from plp.costs import Costs
from plp.errors import FileError, InvalidProbabilityError, PlpError
from plp.ground.builtins import files
from plp.inference import arguments
from plp.syntax import bulk_csv, bulk_facts, plain, table_facts

TINY = Costs(bytes_of_a_table=0, rows_of_a_table=0, rows_to_ground_again=0)


def in_columns(patch):
    for module in (table_facts, files, arguments):
        patch.setattr(module, "COSTS", TINY)
    patch.setattr(plain, "COSTS", Costs(bytes_of_a_table=100))
    patch.setattr(bulk_csv, "_CHARACTERS_AT_ONCE", 20)
    patch.setattr(bulk_facts, "_CHARACTERS_AT_ONCE", 80)


def observed(folder, text):
    (folder / "m.pl").write_text(text, "utf-8")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = {atom: round(p, 12) for atom, p in plp.load(folder / "m.pl").query().items()}
        except PlpError as error:
            found = str(error)
    return found, [str(warning.message) for warning in caught]


ROWS = "name,n,p\nann,1,0.5\nbob,-20,0.25\nZoë,300,0.125\nann,1,0.5\ncy,0,1\n"
SEMICOLONS = ROWS.replace(",", ";")
TABLES = [
    *(ROWS, ROWS.rstrip(), ROWS.replace("\n", "\r\n"), ROWS.replace("\n", "\r"), "\ufeff" + ROWS),
    *(SEMICOLONS, SEMICOLONS.replace(".", ","), ROWS.replace(",", "\t"), ROWS.replace(",", "|")),
    *(
        "Report\n\n" + ROWS,
        ROWS.replace("\n", "\n\n"),
        ROWS + ",,\n , ,\n",
        ROWS.replace(",", ", "),
    ),
    *(ROWS.replace("\n", ",\n"), ROWS + "Total,282,2.375\n", ROWS + "Total,7,0.1\n", "a,b,c\n"),
    *(ROWS + f"{cell},5,0.75\n" * 2 for cell in ('"a,b"', '"a""b"', '"a\n\n\nb"', 'a"b', '"a"b')),
    *(ROWS + f"{cell},5,0.75\n" for cell in (' "a"', '"a" ', '"open', "", "e\u0308", "a,b")),
    *(ROWS + f"di,{cell},0.75\n" for cell in ("007", "+5", "", "n/a", "9" * 30, "1.0", "-", "0x1")),
    *(ROWS + f"di,5,{cell}\n" for cell in ("0.50", "1e-3", "1E5", ".5", "1.0", "inf", "")),
    "a,b,c\n" + "\ufeffx,1,2\n" * 6,
    *(ROWS + "di,5\n", "1,2,3\n4,5,6\n7,8,9\n1,1,1\n", "a;b;c\n1;1.070;x\n2;463;y\n3;5;z\n"),
    *(ROWS.encode("utf-16"), ROWS.encode("cp1252"), ROWS.encode() + b"\x81\x8d,\xff\xfe,1\n"),
]


@pytest.mark.parametrize("content", TABLES)
def test_a_csv_file_reads_the_same(content, tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    text = ":- csv_load('t.csv', t). query(t(_,_,_))."
    expected = observed(tmp_path, text)
    in_columns(monkeypatch)
    assert observed(tmp_path, text) == expected


def test_facts_read_the_same_whatever_stands_between_them(monkeypatch):
    run = "0.5::e(1,a). 1::e(-2, 'Zoë, (1).').\nn(1.5).\n2.5e-3 :: e(007,b). n(1e-3).\n" * 4
    odd = ["% note\n", "e(X,X).\n", "e(f(1),2).\n", "e(3,c).\n", 'n("s").\n']
    text = "".join(run + line for line in odd) + run + "query(e(1,a))."
    expected = list(plp.parse(text).program.clauses)
    in_columns(monkeypatch)
    clauses = plp.parse(text).program.clauses
    assert len(clauses.parts) < len(expected) / 2
    assert list(clauses) == expected


def test_every_task_and_built_in_sees_the_rows(monkeypatch):
    text = "".join(f"0.{i}::e({i},{i % 3}).\n" for i in range(1, 10)) + "0.5::e(1,1).\n"
    text += "a :- e(_,1). n(N) :- findall(X, e(X,0), L), length(L,N). c :- clause(e(2,2), _)."
    text += " m :- assertz(e(0,0)), e(0,0). evidence(a). query(e(1,_)). query(n(_))."

    def results():
        model = plp.parse(text)
        found = (model.query(), model.query("c"), model.query("m"), model.compile().query())
        return [{atom: round(p, 12) for atom, p in x.items()} for x in found], model.export_ground()

    expected = results()
    in_columns(monkeypatch)
    assert results() == expected


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (":- csv_load('t.csv', t).\nP::f(X) :- t(X,P).\nquery(f(_)).", "t.csv:43"),
        ("".join(f"{1.5 if i == 41 else 0.5}::f({i}).\n" for i in range(60)), "m.pl:42"),
    ],
)
def test_a_bad_probability_is_reported_with_its_line(text, place, tmp_path, monkeypatch):
    rows = (f"{i},{1.5 if i == 41 else 0.5}\n" for i in range(60))
    (tmp_path / "t.csv").write_text("id,p\n" + "".join(rows))
    (tmp_path / "m.pl").write_text(text)
    in_columns(monkeypatch)
    model = plp.load(tmp_path / "m.pl")
    with pytest.raises(InvalidProbabilityError, match=r"1\.5 is not between") as raised:
        model.query("f(_)", compiler=Router(costs=TINY))
    assert place in f"{raised.value.span} {raised.value.hint}"
    assert model.query("f(3)", own_queries=False, compiler=Router(costs=TINY)) == {"f(3)": 0.5}


def test_a_row_is_one_choice_however_it_is_found(monkeypatch):
    in_columns(monkeypatch)
    facts = "".join(f"0.5::e({n},{n}).\n" for n in range(200))
    scan = "between(0,99,X), e(X,_), var(X)"  # so many searches make clauses of all the rows
    rules = f"query(e(0,0)). query(q). q :- {scan}. q :- e(150,_), \\+ e(150,150)."
    assert plp.parse(facts + rules).query(compiler="bdd") == {"e(0,0)": 0.5, "q": 0}


def test_a_database_reads_the_same(tmp_path, monkeypatch):
    rows = [(1, 0.5, "a", None), (2**62, 2.0, "'; drop table t; --", 1), (3, 0.1, "a", 1.0)]
    with closing(sqlite3.connect(tmp_path / "d.db")) as connection, connection:
        connection.execute("create table t (a, b, c, d)")
        connection.executemany("insert into t values (?,?,?,?)", [*rows, (1, 0.5, "", b"\x01")])
    text = ":- sqlite_load('d.db'). query(t(_,_,_,_))."
    expected = observed(tmp_path, text)
    in_columns(monkeypatch)
    assert len(expected[0]) == 4
    assert observed(tmp_path, text) == expected


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "id": pa.array([1, 2**63 + 1], pa.uint64()),
        "who": pa.array(["ann", None]).dictionary_encode(),
        "p": pa.array([0.5, 1.0], pa.float32()),
        "ok": [True, False],
        "day": [date(2020, 1, 2), None],
        "price": [Decimal("1.50"), Decimal("2.25")],
        "tags": [["a"], []],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=1)
    assert observed(tmp_path, ":- parquet_load('t.parquet', t). query(t(_,_,_,_,_,_,_)).")[0] == {
        "t(1,ann,0.5,true,'2020-01-02',1.5,[a])": 1,
        "t(9223372036854775809,null,1.0,false,null,2.25,[])": 1,
    }


def test_parquet_names_a_column_that_it_cannot_read(tmp_path):
    text = ":- parquet_load('t.parquet', t). query(t(_))."
    invalid = pa.array([b"\xff"]).view(pa.string())
    for cells in (pa.array([2**30], pa.date32()), invalid, pa.array([{"a": 1}])):
        pq.write_table(pa.table({"when": cells}), tmp_path / "t.parquet")
        assert "cannot read the column `when`" in observed(tmp_path, text)[0]
    pq.write_table(pa.table({"id": pa.array([bytes(16)], pa.uuid())}), tmp_path / "t.parquet")
    assert observed(tmp_path, text)[0] == {"t('00000000-0000-0000-0000-000000000000')": 1}


def test_parquet_without_rows_or_with_an_index_of_pandas(tmp_path):
    frame, text = pd.DataFrame({"a": [5, 6, 7, 9]}), ":- parquet_load('t.parquet', t). query(t(_))."
    frame[frame.a != 6].to_parquet(tmp_path / "t.parquet")
    assert observed(tmp_path, text)[0] == {"t(5)": 1, "t(7)": 1, "t(9)": 1}
    frame[:0].to_parquet(tmp_path / "t.parquet")
    assert list(observed(tmp_path, text)[0].values()) == [0]
    (tmp_path / "t.parquet").write_text("a,b\n")
    with pytest.raises(FileError, match="as Parquet"):
        plp.load(tmp_path / "m.pl").query()


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_a_frame_gives_the_facts_that_its_rows_do(convert, monkeypatch):
    cells = {"a": [1, 2, 2], "b": ["x", "y", "y"], "c": [1.0, 0.1, 0.1], "d": [True, False, False]}
    model, chances = plp.parse("q(A,B,C,D) :- t(A,B,C,D), A > 0. query(q(_,_,_,_))."), [1, 0.5, 0.2]
    expected = model.with_facts("t", list(zip(*cells.values(), strict=True)), chances).query()
    in_columns(monkeypatch)
    large = model.with_facts("t", convert(cells), chances)
    assert len(large.program.clauses.parts) == 3
    assert large.query() == pytest.approx(expected)
    with pytest.raises(PlpError, match="3 rows but 2 probabilities"):
        model.with_facts("t", convert(cells), chances[:2])


def test_questions_with_bodies_are_answered_from_the_columns(monkeypatch):
    text = "".join(f"0.5::e({i}).\n" for i in range(20)) + "p(X) :- e(X), \\+ e(0).\n"
    text += "query(p(X)) :- between(0,2,X). evidence(e(X)) :- X is 1 + 1. query(\\+p(7))."
    in_columns(monkeypatch)
    with plp.limited() as monitor:
        answers = plp.parse(text).query()
    assert answers == pytest.approx({"p(0)": 0, "p(1)": 0.25, "p(2)": 0.5, "\\+p(7)": 0.75})
    assert monitor.stages["arrays"].figures == {"answered": 3, "left": 1}
