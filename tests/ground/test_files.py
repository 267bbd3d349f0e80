"""Programs that reach outside their own text: other files, modules, tables and Python."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

import pytest

import plp
from plp.extern import Term, problog_export


def holding(path, query=(), **options):
    return {atom: p for atom, p in plp.load(path, **options).query(query).items() if p}


def test_a_file_is_loaded_once_and_relative_to_the_one_that_names_it(file, tmp_path):
    (tmp_path / "sub").mkdir()
    file("sub/a.pl", ":- consult(b). :- ['b.pl', '../main'].")
    file("sub/b.pl", "0.5::b. query(b).")
    assert holding(file("main.pl", ":- consult(sub/a).")) == {"b": 0.5}


MODULE = """:- module(shapes, [areas/2, twice/1, side/1, op(700, xfx, is_about)]).
    0.5::side(2).
    helper(X, Y) :- Y is X * X.
    areas(Xs, Ys) :- maplist(helper, Xs, Ys).
    twice(G) :- call(G), call(G)."""


def test_a_module_keeps_its_helpers_apart_from_the_users(file):
    file("shapes.pl", MODULE)
    text = ":- use_module(shapes). helper(_, mine). a is_about b. own. "
    text += "q(A, H) :- side(S), areas([S], A), helper(S, H), twice(own), shapes:helper(1, 1)."
    assert holding(file("main.pl", text), "q(_,_)") == {"q([4],mine)": 0.5}


@pytest.mark.parametrize(
    ("imports", "hidden"),
    [("", "helper(1,_)"), (", [areas/2]", "side(_)"), (", except([side/1])", "side(_)")],
)
def test_what_is_not_imported_is_unknown(file, imports, hidden):
    file("shapes.pl", MODULE)
    main = file("main.pl", f":- use_module(shapes{imports}).")
    assert holding(main, "areas([3],_)") == {"areas([3],[9])": 1}
    with pytest.raises(plp.PlpError, match="has no clauses"):
        holding(main, hidden)


@pytest.mark.parametrize(
    "table",
    [
        "from,to,p\nann,1,0.25\nBob B,2,1\n",
        '"from","to","p"\n"ann"  ,1 ,0.25\n"Bob B", 2, 1\n\n',
        "\ufefffrom;to;p\r\nann;1;0,25\r\n;;\r\nBob B;2;1\r\n",
        "Links, 2024\t\t\n\t\t\nfrom\tto\tp\nann\t1\t0.25\nBob B\t2\t1\n",
        "sep=;\nfrom;to;p;\nann;1;0.25;\nBob B;2;1;",
    ],
)
def test_a_csv_file_is_read_as_spreadsheets_save_it(file, table):
    file("links.csv", table)
    main = file("main.pl", ":- csv_load('links.csv', link). P::e(X,Y,P) :- link(X,Y,P).")
    assert holding(main, "e(_,_,_)") == {"e(ann,1,0.25)": 0.25, "e('Bob B',2,1.0)": 1}


@pytest.mark.parametrize(
    ("table", "line"),
    [("a,b\n1,2\n3\n4,5\n", 3), ("a;b\nx;1,234\n", 2), ("p\n0,5\n0,7\n", 2), ("", 1)],
)
def test_a_csv_file_that_could_be_misread_is_refused(file, table, line):
    file("t.csv", table)
    with pytest.raises(plp.PlpError) as raised:
        holding(file("main.pl", ":- csv_load('t.csv', t)."), "true")
    assert (raised.value.span.source.name[-5:], raised.value.span.line) == ("t.csv", line)


@pytest.mark.parametrize("table", ["ann,bob\ncarl,dan\n", "Oslo;p1\nVoss;p2\n", "red\nblue\n"])
def test_a_first_row_of_words_that_could_be_data_is_warned_of(file, table):
    file("t.csv", table)
    with pytest.warns(plp.PlpWarning, match="could be data"):
        holding(file("main.pl", ":- csv_load('t.csv', t)."), "true")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("header", ["from,to", "Lover,Loved", "lover,first_name"])
def test_a_header_of_words_that_stands_out_is_no_fact(file, header):
    file("t.csv", f"{header}\nann,bob\n")
    assert holding(file("main.pl", ":- csv_load('t.csv', t)."), "t(_,_)") == {"t(ann,bob)": 1}


def test_a_word_among_numbers_is_warned_of(file):
    file("t.csv", "a\n1\nn/a\n2\n")
    with pytest.warns(plp.PlpWarning, match="`n/a` is not a number"):
        holding(file("main.pl", ":- csv_load('t.csv', t)."), "t(1)")


def test_sqlite_tables_are_predicates_whatever_their_names(file, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a?b.db")) as connection, connection:
        connection.execute('create table "odd ""name" (x, y, z)')
        connection.execute('insert into "odd ""name" values (?, ?, ?)', ("ann", 0.5, None))
    main = file("main.pl", ":- sqlite_load('a?b.db'). q(Y, Z) :- 'odd \"name'(ann, Y, Z).")
    assert holding(main, "q(_,_)") == {"q(0.5,null)": 1}
    with pytest.raises(plp.PlpError, match="cannot read the database"):
        holding(file("main.pl", ":- sqlite_load('missing.db')."), "true")
    assert not (tmp_path / "missing.db").exists()


EXTERNS = """
from plp.extern import Constant, Term, problog_export, problog_export_nondet, problog_export_raw

@problog_export('+int', '+float', '-float', '-str')
def both(a, b):
    return a + b, 'Sum'

@problog_export_nondet('+list', '-int')
def each(items):
    return items

@problog_export_nondet('+str')
def short(word):
    return [()] if len(word) < 3 else []

@problog_export('+term', '-term')
def swap(pair):
    return Term(pair.functor, pair.args[1], Constant(int(pair.args[0]) + 1))

@problog_export_raw('+term', '+term')
def same(a, b, **kwargs):
    return [(b, b) if a.is_var() else (a, a)]

@problog_export('+int', '-int')
def broken(a):
    return 1 // a
"""


def test_python_files_written_for_problog_run_when_allowed(file):
    file("externs.py", EXTERNS)
    text = ":- use_module('externs.py'). q(S, W, T) :- each([1,2], N), both(N, 2, S, W), "
    main = file("main.pl", text + "short(ab), \\+ short(abc), swap(f(N, x), P), same(T, P).")
    expected = {"q(3.0,'Sum',f(x,2))": 1, "q(4.0,'Sum',f(x,3))": 1}
    assert holding(main, "q(_,_,_)", allow_python=True) == expected
    with pytest.raises(plp.PlpError, match=r"`broken` raised ZeroDivisionError.*externs.py:\d+"):
        holding(main, "broken(0,_)", allow_python=True)


def test_quotes_in_what_a_problog_function_returns_mark_its_kind():
    @problog_export("+list", "-list")
    def extended(items):
        return [*items, "'A b'", Term("'F'", '"t"')]

    model = plp.parse("""q :- extended(["s"], ["s", 'A b', 'F'("t")]).""", predicates=[extended])
    assert model.query("q") == {"q": 1}


def test_typed_functions_are_predicates():
    @plp.predicate
    def is_even(n: int) -> bool:
        return n % 2 == 0

    @plp.predicate
    def splits(word: str) -> Iterator[tuple[str, str]]:
        return ((word[:i], word[i:]) for i in range(1, len(word)))

    @plp.predicate
    def mean(numbers: list[float]) -> float | None:
        return sum(numbers) / len(numbers) if numbers else None

    text = "P::q(A) :- splits(abc, A, _), atom_length(A, N), is_even(N), "
    text += "mean([0,1], P), \\+ mean([], _)."
    model = plp.parse(text, predicates=[is_even, splits, mean])
    assert model.query("q(_)") == {"q(ab)": 0.5}
    with pytest.raises(plp.PlpError, match="expected an integer, but got `a`"):
        model.query("is_even(a)")


def test_output_and_arguments(cli, file):
    text = ':- cmd_args(A), writeln(A, "b"), write(x), tab(2), print(\'Y\'), format("~w~n", [1]). '
    main = file("main.pl", text + "q :- say, say. say :- writenl(hi), debugprint(oh). query(q).")
    assert cli("query", main, "-a", "one", "-a", "2").out.startswith(
        "[one,2] b\nx  'Y'1\nhi\nhi\nq:"
    )
    assert cli("query", main).err == "oh\noh\n"
    assert cli("query", main, "--format", "json").json["answers"] == {"q": 1}
