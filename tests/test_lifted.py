"""Counting interchangeable individuals gives what enumeration and closed forms give."""

import random
from fractions import Fraction
from math import comb, inf, log

import pytest

import plp
from plp.compile.router import Router
from plp.costs import COSTS
from plp.errors import InconsistentEvidenceError
from tests.oracle import Atom, Clause, Literal, Program

FORCED = Router(
    costs=COSTS._replace(
        few_values=0, least_lifted_variables=0, lifted_start=-inf, lifted_steps=(10**6, 10**6)
    )
)
PEOPLE = "person(X) :- between(1,{n},X).\n"


def counted(text, compiler="auto"):
    with plp.limited() as monitor:
        answers = plp.parse(text).query(compiler=compiler)
    assert monitor.stages["count"].figures["route"] == "lifted"
    return answers


def random_program(rng, size):
    names = tuple("abc"[:size])
    clauses = [Clause((Literal(Atom("d", (x,))),)) for x in names]
    clauses += [Clause((Literal(Atom("e", (x,))),)) for x in names[1:]]
    known = []
    for level in range(rng.randint(3, 5)):
        arity = rng.choice([0, 1, 1, 2] if level else [1, 2])
        for again in range(rng.choice([1, 1, 2])):
            head = Atom(f"p{level}", tuple(rng.sample("XY", arity)))
            body = [
                Literal(Atom(p, tuple(rng.choices("XY", k=n))), rng.random() < 0.7)
                for p, n in rng.sample(known, min(len(known), rng.randint(1, 3)))
            ]
            used = sorted({x for atom in (head, *(x.atom for x in body)) for x in atom.arguments})
            body[:0] = [Literal(Atom(rng.choice("ddde"), (x,))) for x in used]
            heads = (Literal(head, not again or rng.random() < 0.7),)
            labels = (rng.choice([0.2, 0.35]),) if not level or rng.random() < 0.4 else None
            if labels and not again and rng.random() < 0.3:
                heads += (Literal(Atom(f"q{level}", head.arguments)),)
                labels += (0.4,)
                known_too = [(f"q{level}", arity)]
            elif not again:
                known_too = []
            clauses.append(Clause(heads, tuple(body), labels))
        known += [(f"p{level}", arity), *known_too]

    def literal():
        name, arity = rng.choice(known[-3:] + known)
        return Literal(Atom(name, tuple(rng.choices(names, k=arity))), rng.random() < 0.6)

    if rng.random() < 0.3:
        clauses.append(Clause((Literal(literal().atom),), (), (0.6,)))
    evidence = tuple(literal() for _ in range(rng.randint(0, 3)))
    return Program(tuple(clauses), (literal(), literal()), evidence, names)


@pytest.mark.filterwarnings("ignore::plp.errors.PlpWarning")
@pytest.mark.parametrize("seed", range(40))
def test_counts_match_enumeration(seed):
    rng = random.Random(seed)
    while (program := random_program(rng, 2 + seed % 2)).world_count > 1100:
        pass
    if program.evidence_probability == 0:
        with pytest.raises(InconsistentEvidenceError):
            counted(str(program), FORCED)
        return
    answers = counted(str(program), FORCED)
    assert answers == pytest.approx(program.answers(), abs=1e-12)
    assert answers.log_evidence == pytest.approx(log(program.evidence_probability), abs=1e-12)


PHRASINGS = [
    r"""0.3::c(X). 0.2::m(X,Y). 0.4::f(X).
    o :- person(X), person(Y), X \= Y, c(X), m(X,Y), f(Y). evidence(\+o). query(c(1)).
    query(not(f(2))).""",
    r"""0.2::w(X,Y) :- person(X), between(1,{n},Y). quiet(X) :- person(X), \+ w(X,_).
    evidence(quiet(X), false) :- person(X), X < 3. query(quiet(X)). query(w(1,_)).""",
    r"""0.3::s(X) :- person(X). 0.1::f(X,Y) :- person(X), person(Y), X \== Y.
    k(X,Y) :- f(X,Y) ; f(Y,X). 0.5::ill(X) :- k(X,Y), s(Y), X > 1.
    evidence(ill(2)). evidence(f(1,3)). query(s(1)). query(ill(3)).""",
    r"""0.3::c(X,red); 0.7::c(X,blue) :- person(X). 0.2::e(X,Y) :- person(X), person(Y).
    clash :- e(X,Y), c(X,C), c(Y,C). evidence(clash, false). evidence(c(1,red)). query(c(2,_)).""",
    r"""shop(a). shop(b). 0.5::open(S) :- shop(S). 0.2::goes(X,S) :- person(X), shop(S).
    0.9::rich(1). fed(X) :- goes(X,S), open(S). fed(X) :- rich(X).
    all :- \+ (person(X), \+ fed(X)). evidence(all). query(open(a)). query(rich(1)).""",
    r"""size({n}). P::w(X,Y) :- size(N), person(X), person(Y), P is 1/N. w(1,2). 0.5::w(3,1).
    s(X) :- w(X,_). r(X) :- w(_,X). evidence(s(X)) :- between(1,3,X). evidence(r(2)).
    evidence(r(1)). query(w(3,2)).""",
]


@pytest.mark.parametrize("text", PHRASINGS)
def test_phrasings_are_counted_as_they_are_grounded(text):
    small = (PEOPLE + text).format(n=4)
    router = Router(costs=FORCED.costs._replace(few_values=3))
    assert counted(small, router) == pytest.approx(plp.parse(small).query(compiler="tables"))
    assert all(0 <= p <= 1 for p in counted((PEOPLE + text).format(n=100), router).values())


@pytest.mark.parametrize("p", ["0.01", "1.0e-30"])
def test_sums_that_cancel_keep_their_digits(p):
    n, k, q = 30, 6, 1 - Fraction(p)
    text = f"""{p}::w(X,Y) :- person(X), person(Y). s(X) :- w(X,_). r(Y) :- w(_,Y).
    evidence(s(X)) :- between(1,{k},X). evidence(r(X)) :- between(1,{k},X). query(w(1,20))."""

    def covered(rows):
        return sum(
            (-1) ** (i + j) * comb(rows, i) * comb(k, j) * q ** (n * i + n * j - i * j)
            for i in range(rows + 1)
            for j in range(k + 1)
        )

    expected = float((1 - q) * covered(k - 1) / covered(k))
    assert counted(PEOPLE.format(n=n) + text, FORCED)["w(1,20)"] == pytest.approx(
        expected, 1e-14, 0
    )


@pytest.mark.parametrize(
    "rules",
    [
        "a(X) :- r(X,Y), r(Y,Z), u(Z).",
        "a(X) :- u(X). a(X) :- r(X,Y), a(Y).",
        "a(X) :- r(X,Y), X < Y.",
        r"a(X) :- person(X), \+ u(Y), r(X,Y).",
    ],
)
def test_other_programs_are_grounded(rules):
    text = "0.3::u(X) :- person(X). 0.2::r(X,Y) :- person(X), person(Y). query(a(1)). " + rules
    assert plp.parse(PEOPLE.format(n=3) + text)._subject.lifted_plan((), (), FORCED) is None


CONTACTS = PEOPLE.format(n=60) + (
    "0.2::c(X) :- person(X). 0.3::f(X) :- person(X). 0.01::m(X,Y) :- person(X), person(Y)."
    " o :- c(X), m(X,Y), f(Y). query(c(1))."
)


@pytest.mark.parametrize(
    ("changes", "is_counted"),
    [
        ({"parameters": {"rate": 0.4}}, True),
        ({"do": {"c(2)": False, "c(3)": True, "m(1,2)": True}}, True),
        ({"do": {"person(2)": False}, "parameters": {"rate": 0.4}}, True),
        ({"do": {"mood(1,low)": False}}, True),
        ({"do": {"mood(1,low)": True}}, False),
        ({"parameters": {"rate": 0.4}, "queries": "high"}, False),
    ],
)
def test_changed_programs_are_counted_as_they_are_grounded(changes, is_counted):
    model = plp.parse(
        PEOPLE.format(n=4) + "parameter(rate,0.1). 0.2::c(X) :- person(X)."
        " 0.3::mood(X,low); 0.5::mood(X,high) :- person(X). rate::m(X,Y) :- person(X), person(Y)."
        " high :- parameter(rate,R), R > 0.3, c(1). o :- c(X), m(X,Y), mood(Y,high)."
        " evidence(o). query(c(_)). query(mood(1,_))."
    )
    with plp.limited() as monitor:
        answers = model.query(compiler=Router(costs=FORCED.costs._replace(few_values=2)), **changes)
    assert ("count" in monitor.stages) == is_counted
    assert answers == pytest.approx(model.query(compiler="tables", **changes))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_batch_counts_each_scenario(jobs):
    model = plp.parse(CONTACTS)
    rows = [{"o": False}, {"o": False, "f(2)": True}, {"c(1)": True}]
    impossible = {"o": False, "c(1)": True, "m(1,2)": True, "f(2)": True}
    with pytest.warns(plp.errors.PlpWarning, match="1 of 4"):
        results = model.batch([*rows, impossible], jobs=jobs)
    for found, row in zip(map(results.__getitem__, range(3)), rows, strict=True):
        assert found == pytest.approx(model.query(evidence=row))
    assert isinstance(results.errors[3], InconsistentEvidenceError)


def test_a_counted_batch_changes_parameters_and_says_why_not_facts():
    text = PEOPLE.format(n=60) + "parameter(p, 0.01). p::f(X) :- person(X). 0.2::c(X) :- person(X)."
    text += " 0.01::m(X,Y) :- person(X), person(Y). o :- c(X), m(X,Y), f(Y). query(o)."
    model = plp.parse(text)
    results = model.batch([{"p": 0.05}, {"f(1)": True}])
    assert results[0] == pytest.approx(plp.parse(text.replace("p, 0.01", "p, 0.05")).query())
    assert results[1] == pytest.approx(model.query(evidence={"f(1)": True}))
    with pytest.raises(plp.PlpError, match="counted as interchangeable"):
        model.batch([{"P(f(1))": 0.5}])


def test_evidence_on_a_pattern_without_instances_is_impossible():
    with pytest.raises(InconsistentEvidenceError):
        plp.parse(CONTACTS + " evidence(m(_,0)).").query(compiler=FORCED)


def test_an_endless_domain_is_left_to_the_grounder():
    text = PEOPLE.format(n=10**12) + "0.3::r(X,Y) :- person(X), person(Y). query(r(1,2))."
    router = Router(costs=COSTS._replace(lifted_grounding=1000))
    assert plp.parse(text).query(compiler=router) == {"r(1,2)": pytest.approx(0.3)}


def test_analyze_names_the_class_without_grounding():
    analysis = plp.parse(CONTACTS + " evidence(o).").analyze()
    assert (analysis.compilers, analysis.individuals) == (["lifted"], 60)
    assert "Proposition 2" in str(analysis)


def test_a_program_from_a_file_is_counted(file):
    text = """person(X) :- between(1,1000,X). 0.001::writes(X,Y) :- person(X), person(Y).
        sender(X) :- writes(X,_). evidence(sender(X)) :- between(1,100,X). query(writes(1,1))."""
    with plp.limited(max_grounding=50_000):
        answers = plp.load(file("m.pl", text)).query()
    assert answers["writes(1,1)"] == pytest.approx(0.001 / (1 - 0.999**1000))
