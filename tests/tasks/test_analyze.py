"""What `plp analyze` says of a program."""

import pytest

import plp

NOISY_OR = "noisy-or with only negative findings"
ONE_RULE = "one rule per atom with only positive findings"


def analyze(text, **options):
    return plp.parse(text).analyze(**options)


@pytest.mark.parametrize(
    ("text", "definite", "acyclic", "stratified", "two_valued"),
    [
        ("0.5::a. b :- a.", True, True, True, True),
        ("0.5::a. b :- \\+a.", False, True, True, True),
        ("0.5::a. 0.5::\\+a.", False, True, True, True),
        ("0.5::a. b :- a. b :- c. c :- b.", True, False, True, True),
        ("e(1,2). e(2,1). r(1). r(Y) :- r(X), e(X,Y). query(r(2)).", True, False, True, True),
        ("0.5::e(1,2). 0.5::e(2,3). w(X) :- e(X,Y), \\+w(Y).", False, True, True, True),
        ("0.5::c. a :- c, \\+b. b :- \\+c, \\+a.", False, False, False, True),
        ("a :- \\+b. b :- \\+a.", False, False, False, False),
    ],
)
def test_kinds(text, definite, acyclic, stratified, two_valued):
    found = analyze(text)
    kinds = found.definite, found.acyclic, found.stratified, found.two_valued
    assert kinds == (definite, acyclic, stratified, two_valued)


@pytest.mark.parametrize(
    ("text", "arity", "inferential"),
    [
        ("0.5::a. b :- a. evidence(b, true).", 0, "#P-equivalent"),
        ("0.5::e(1,2,3). b(X) :- e(X,_,_).", 3, "(Theorem 1)"),
        ("0.5::e(1,2). e(X,Y) :- e(Y,X).", 2, "(Theorem 5b)"),
        ("0.5::n(0). n(s(X)) :- n(X). query(n(s(0))).", 1, "function symbols"),
    ],
)
def test_complexity(text, arity, inferential):
    found = analyze(text)
    assert (found.largest_arity, found.propositional) == (arity, arity == 0)
    assert inferential in found.complexity["inferential"]


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("0.5::d. 0.5::e. 0.5::f :- d. 0.5::f :- e. evidence(\\+f).", [NOISY_OR]),
        ("0.5::d. 0.5::e. 0.5::f :- d. 0.5::f :- e. evidence(f).", []),
        ("0.5::d. 0.5::e. 0.5::f. g :- d, e, f. evidence(g).", [ONE_RULE]),
        ("0.5::d. 0.5::e. 0.5::f. g :- d, e, f. evidence(\\+g).", []),
        ("0.5::d. 0.5::e. 0.5::f. g :- d, e, \\+f. evidence(g).", []),
    ],
)
def test_polynomial_classes(text, classes):
    assert analyze(text).polynomial_classes == classes


def test_strata_loops_and_formulas():
    found = analyze("0.5::x. a :- x. a :- b. b :- a. c :- \\+b. d :- c, a.", formulas=True)
    assert found.strata == [["a", "b", "x"], ["c", "d"]]
    assert found.loops == [["a", "b"]]
    assert {"c <=> ~b", "d <=> c & a", "~x => ~a & ~b"} < set(found.formulas)


def test_the_command(cli, file):
    path = file("m.pl", "0.5::a. 0.5::b. c :- a, b. d :- a, c. query(d).")
    text = cli("analyze", path, "--formulas").out
    assert "definite, acyclic, stratified, propositional" in text
    assert "c <=> a & b" in text
    report = cli("analyze", path, "--format", "json").json
    assert report["width"] <= 3
    assert report["memory"] > 0
    assert report["compilers"]
