"""The reader and the writer."""

import pickle
import random

import pytest

from plp.errors import LimitError, ParseError, PlpError, Source
from plp.limits import Monitor
from plp.syntax.plain import PlainReader
from plp.syntax.reader import read_program, read_source, read_term
from plp.syntax.terms import Real, String, make_list, struct, variable
from plp.syntax.values import from_term, to_term
from plp.syntax.writer import write_term


def term(text):
    return read_term(Source("t", text))


def program(text):
    return read_program([Source("t.pl", text)], Monitor())


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("a:-\\+b,c;d->e", "':-'(a, ;(','(\\+(b), c), ->(d, e)))"),
        ("0.4::\\+a", "::(0.4, \\+(a))"),
        ("?::a", "::(?, a)"),
        ("X=-1", "=(X, -1)"),
        ("1--1", "-(1, -1)"),
        ("- 3", "-3"),
        ("-2**2", "-(**(2, 2))"),
        ("2** -1", "**(2, -1)"),
        ("2^3*2", "*(^(2, 3), 2)"),
        ("a-b-c", "-(-(a, b), c)"),
        ("a-(b,c)", "-(a, ','(b, c))"),
        ("X = \\+a, b", "','(=(X, \\+(a)), b)"),
        ("\\+(a, b)", "\\+((a, b))"),
        ("not a, b", "','(not(a), b)"),
        ("p(a:-b)", "p((a:-b))"),
        ("f(-, +)", "f('-', '+')"),
        ("X = table", "=(X, table)"),
        ("[a,b|[c]]", "'.'(a, '.'(b, '.'(c, [])))"),
        ("[ a , -1 , 2.5 ]", "[a|[-1|[2.5]]]"),
        ("f('a\nb', \"c\nd\")", "f('a\\nb', \"c\\nd\")"),
        ("{a}", "'{}'(a)"),
        ("'it''s'", "'it\\'s'"),
        ("'\\x41\\\\101\\\\u0041'", "'AAA'"),
        ("'C:\\data'", "'C:\\\\data'"),
        ("f(0'a, 0xff, 0b11, 1_000, .5, 1e3, 1.5E2)", "f(97, 255, 3, 1000, 0.5, 1000.0, 150.0)"),
        ("a /* c */ + % d\n b.", "a+b"),
    ],
)
def test_two_spellings_of_one_term(text, same):
    assert term(text) == term(same)


def test_kinds_of_constant_stay_apart():
    assert len({term(text) for text in ["1", "1.0", "'1'", '"1"', "-(1)", "-1"]}) == 6


@pytest.mark.parametrize(
    "text",
    ["f(x,[1, 2],(a, b))", "[a | b]", "a+b*c", "a mod b", "1--1", "\\+a", "p((a; b))", "1e-20"],
)
def test_terms_are_written_as_problog_does(text):
    assert write_term(term(text)) == text


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("a :- b\nc.", 2, 1, "missing at the end of the line"),
        ("a.b.", 1, 2, "space"),
        ("p (a).", 1, 3, "no space"),
        ("p().", 1, 2, "empty brackets"),
        ("p(a.\nq.", 1, 4, "column 2 is still open"),
        ("p(a)).", 1, 5, "closes nothing"),
        ("a.\np('x).", 2, 3, "never closed"),
        ("p('x).\nq('y').", 1, 3, "never closed"),
        ("a. /* b.", 1, 4, "never closed"),
        ("a. b", 1, 5, "no final period"),
        ("a :- b,, c.", 1, 8, "before `,`"),
        ("a :- X <-1.", 1, 8, "< -1"),
        ("a :- X = Y = Z.", 1, 12, "brackets"),
        ("a; 0.5::b.", 1, 1, "has no probability"),
        ("p(\u2018a\u2019).", 1, 3, "straight"),
        ("p(1e999).", 1, 3, "too large"),
    ],
)
def test_a_syntax_error_says_where_and_what(text, line, column, words):
    with pytest.raises(ParseError) as raised:
        program(text)
    assert (raised.value.span.line, raised.value.span.column) == (line, column)
    assert words in str(raised.value)


ATOMS = ["a", "B", "", "[]", "{}", "-", "+", "\\+", "mod", "not", ",", "|", ";", "!", ".", ":-"]
ATOMS += ["::", "**", "^", "=", "&", "?", "<", ">", "<-", "é", "a b", "it's", "\n", "\x00", "table"]


def random_term(rng, depth):
    if not depth or rng.random() < 0.2:
        numbers = [1, -1, 10**700, Real(0.5), Real(-2.0), Real(1e-20)]
        return rng.choice([*ATOMS, *numbers, String('a"\\'), variable(0)])
    args = tuple(random_term(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 2, 2, 3])))
    name = rng.choice(ATOMS)
    return make_list(args) if name == "\\+" and len(args) > 1 else struct(name, args)


def test_every_term_reads_back():
    rng = random.Random(0)
    for _ in range(4000):
        original = random_term(rng, 3)
        assert term(f"({write_term(original)})") == original


CLAUSE = "0.5 :: p( a , X ) ; 0.2 :: b :- q(X) , \\+ r( _ , _ ) , X + 1 > 2"
PIECES = "a p( q(X) q(a,1) X _ 0.5 1 -1 1e-3 :: :- ; , , ( ) ) [ ] | . \\+ not - = < =< \\= is / "
PIECES += "'x' 'a,b' 'A'( 'a;b)' ':-' '. ' \"s\" ' % /*"


def random_text(rng):
    if rng.random() < 0.4:
        words = rng.choices(PIECES.split(), k=rng.randint(1, 8))
    else:
        words = CLAUSE.split()
        for _ in range(rng.randint(0, 3)):
            at = rng.randrange(len(words))
            words[at : at + rng.randint(0, 5)] = rng.choices(PIECES.split(), k=rng.randint(0, 1))
            words = words or ["a"]
    return "".join(word + rng.choice(["", "", " ", "\n"]) for word in words) + ".\n"


def outcome(text):
    try:
        return program(text)
    except PlpError as error:
        assert error.span is not None
        return str(error)


def test_any_text_is_a_program_or_an_error_and_the_short_cut_changes_neither(monkeypatch):
    rng = random.Random(0)
    texts = [random_text(rng) for _ in range(4000)]
    quick = [outcome(text) for text in texts]
    monkeypatch.setattr(PlainReader, "read", lambda self, offset, module, clauses: offset)
    for text, expected in zip(texts, quick, strict=True):
        assert outcome(text) == expected, text
    assert sum(not isinstance(result, str) for result in quick) > 400


def test_depth_and_length_take_no_stack():
    for text in ["f(" * 5000 + "a" + ")" * 5000, "[" * 5000 + "a" + "]" * 5000, "a+" * 5000 + "a"]:
        assert write_term(term(text)) == text
    assert make_list(range(50_000)) is make_list(range(50_000))


def test_long_integers_are_read_and_written_up_to_the_limit():
    for text, value in [("9" * 50_000, 10**50_000 - 1), ("-1" + "0" * 7000, -(10**7000))]:
        assert term(text) == value
        assert write_term(value) == text
    for text in ["9" * 1_300_000, "0x" + "f" * 1_100_000]:
        with pytest.raises(ParseError, match="bits"):
            program(f"p({text}).")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "big.pl", "wb") as file:
        file.truncate((4 << 30) + 1)
    with pytest.raises(LimitError, match="4 GB"):
        read_source(tmp_path / "big.pl")


def test_declared_operators_hold_from_their_declaration_on():
    (clause,) = program(":- op(700, xfx, [likes, hates]). ann likes bob.").clauses
    assert clause.heads == (term("likes(ann, bob)"),)
    with pytest.raises(ParseError):
        program("ann likes bob. :- op(700, xfx, likes).")


def test_lpad_labels_follow_their_heads_only_inside_the_block():
    inside, outside = program(":- begin_lpad. h:0.3; g:1/2 :- b. :- end_lpad. h:0.3.").clauses
    assert (inside.heads, inside.labels) == (("h", "g"), (Real(0.3), term("1/2")))
    assert (outside.heads, outside.labels) == ((term("h:0.3"),), ())


def test_python_values_become_terms_and_come_back():
    value = ["a b", 1, 1.0, [[], [2]]]
    assert to_term(value) == term("['a b', 1, 1.0, [[], [2]]]")
    assert from_term(to_term(value)) == value
    assert pickle.loads(pickle.dumps(to_term(value))) is to_term(value)
