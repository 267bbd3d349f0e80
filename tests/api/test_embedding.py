"""What software that embeds plp needs: terms, solutions, more clauses and its own semiring."""

import operator
import pickle
from math import exp, prod

import pytest
from random_programs import draw
from routes import ROUTES

import plp
from plp import Term, Var

ROADS = """0.5::road(a, 'Den Haag'). 0.4::road('Den Haag', 3). 0.0::road(a, nowhere).
path(X, Y) :- road(X, Y).  path(X, Z) :- road(X, Y), path(Y, Z).  query(road(_, _))."""


class TestTerms:
    def test_a_term_is_built_and_taken_apart(self):
        term = Term("f", "Den Haag", 2, 0.5, [True, Term("g", "x")], Term("a b"))
        assert term == "f('Den Haag',2,0.5,[true, g(x)],'a b')"
        assert (term.functor, term.arity) == ("f", 5)
        assert term.args == ("Den Haag", 2, 0.5, ["true", "g(x)"], "a b")
        assert term.args[3][1].args == ("x",)
        assert Term.parse(term).args == pickle.loads(pickle.dumps(term)).args == term.args
        match Term.parse("edge(a, 1 + 2)"):
            case Term("edge", (start, Term("+", numbers))):
                assert (start, numbers) == ("a", (1, 2))
            case _:
                pytest.fail("no match")

    def test_variables_go_by_their_names(self):
        term = Term("f", Var("Y"), Term.parse("g(X, Y, _)"), Var(), [Var("X")])
        assert term == "f(Y,g(X,Y,_),_,[X])"
        assert isinstance(term.args[0], Var)
        assert Term("p", "X")(Var("X"), Term("q r")) == "p('X',X,'q r')"
        with pytest.raises(ValueError, match="capital"):
            Var("x")
        with pytest.raises(plp.PlpError, match="variable `X`"):
            plp.parse("").with_facts("p", [Term("f", Var("X"))])

    def test_a_term_serves_wherever_a_text_does(self):
        model, first = plp.parse(ROADS), Term("road", "a", "Den Haag")
        goal = Term("path", "a", 3)
        assert model.query(goal, {first: True})[goal] == pytest.approx(0.4)
        assert model.query([goal], [~first])[goal] == 0
        compiled = model.compile(goal, observable=first)
        assert compiled.query(probabilities={first: 1})[goal] == pytest.approx(0.4)
        assert compiled.batch([{first: True}])[goal][0] == 0.4
        assert model.with_facts("p", [goal]).solve("p(X)")[0].bindings["X"].args == ("a", 3)

    def test_a_python_predicate_takes_and_gives_terms(self):
        @plp.predicate
        def swapped(term: object) -> object:
            return Term(term.functor, *reversed(term.args))

        (found,) = plp.parse("", predicates=[swapped]).solve("swapped(f(a, 1), X)")
        assert found.bindings == {"X": "f(1,a)"}


class TestSolve:
    def test_solutions_have_python_values_and_the_likeliest_is_first(self):
        found = plp.parse(ROADS).solve("path(a, X)")
        assert [x.bindings for x in found] == [{"X": "Den Haag"}, {"X": 3}]
        assert [x.probability for x in found] == pytest.approx([0.5, 0.2])
        assert found[1].term == Term("path", "a", 3)

    @pytest.mark.parametrize(
        ("goal", "expected"),
        [
            ("path(a, 3)", [{}]),
            ("path(3, X)", []),
            ("path(_, 3)", [{}, {}]),
            ("road(a, Y), road(Y, Z), W is Z / 2", [{"Y": "Den Haag", "Z": 3, "W": 1.5}]),
            ('X = [1, "s", f(-1), []]', [{"X": [1, "s", "f(-1)", []]}]),
            ("X = f(Y)", [{"X": "f(X1)", "Y": "X1"}]),
            ("X = (a ~~ b)", [{"X": "'~~'(a,b)"}]),
        ],
    )
    def test_any_goal(self, goal, expected):
        model = plp.parse(":- op(700, xfx, ~~). " + ROADS)
        assert [x.bindings for x in model.solve(goal)] == expected

    def test_evidence(self):
        (found,) = plp.parse(ROADS).solve(Term("road", "a", Var("X")), "path(a, 3)")
        assert found[:2] == ({"X": "Den Haag"}, pytest.approx(1))


class TestWithClauses:
    def test_the_files_are_not_read_again(self, file):
        path = file("m.pl", ":- op(700, xfx, likes). 0.5::(ann likes bob).")
        model = plp.load(path)
        path.write_text("broken (")
        more = model.with_clauses(f":- consult('{path}').", "glad(X) :- X likes _.")
        assert more.query("glad(_)") == {"glad(ann)": 0.5}
        assert len(model.program.clauses) == 1

    def test_a_clause_that_is_added_twice_makes_two_choices(self):
        twice = plp.parse("").with_clauses("0.5::a.").with_clauses(Term("::", 0.5, "a"), "0.5::a.")
        assert twice.query("a") == {"a": 0.875}


def test_arguments_are_terms_where_they_can_be():
    words = ["3", "-0.5", "f(x,[1])", "Ann", "data/a.csv", "two words", "50%", "", 7]
    (found,) = plp.parse("", arguments=words).solve("cmd_args(L)")
    assert found.bindings["L"] == [3, -0.5, "f(x,[1])", *words[3:]]
    assert found.bindings["L"][2].args == ("x", [1])


KINDS = ["tables", "dense", "forward", "derivation", "front", "cones", "read-once", "quickscore"]
KINDS += ["bdd", "sdd by fixpoint"]
PROBABILITY = plp.Semiring(0.0, 1.0, operator.add, operator.mul, lambda atom, p: p)
SQUARES = plp.Semiring(0.0, 1.0, operator.add, operator.mul, lambda atom, p: p * p)
BEST = plp.Semiring(0.0, 1.0, max, operator.mul, lambda atom, p: p)


class TestSemirings:
    def test_the_worlds_themselves(self):
        worlds = plp.Semiring(
            zero=set(),
            one={frozenset()},
            plus=operator.or_,
            times=lambda xs, ys: {x | y for x in xs for y in ys},
            weight=lambda atom, p: {frozenset([atom])},
        )
        model = plp.parse("0.5::a. 0.2::b; 0.3::c. q :- a. q :- b. query(q).")
        found = model.compile(observable="a").evaluate(worlds, {"a": False})
        assert found == {"q": {frozenset(["\\+a", "b"])}}
        assert found.evidence == {frozenset(["\\+a", x]) for x in ("b", "c", "\\+((b; c))")}

    def test_queries_that_the_evidence_does_not_touch(self):
        facts = "".join(f"0.5::e({i}). 0.3::f({i}). " for i in range(100))
        compiled = plp.parse(facts + "q(X) :- e(X), f(X).").compile("q(_)", observable="e(1)")
        counting = plp.Semiring(0, 1, operator.add, operator.mul, lambda atom, p: 1)
        found = compiled.evaluate(counting, "e(1)")
        assert (found["q(5)"], found["q(1)"], found.evidence) == (2**197, 2**198, 2**199)

    def test_virtual_evidence_keeps_its_scale(self):
        model = plp.parse("0.5::a. query(a).").with_virtual_evidence({"a": (6, 2)})
        found = model.compile().evaluate(PROBABILITY)
        assert (found["a"], found.evidence) == pytest.approx((3, 4))
        assert exp(model.query().log_evidence) == pytest.approx(4)

    def test_what_cannot_be_evaluated(self, tmp_path):
        compiled = plp.parse("0.5::a. 0.5::b. query(a).").compile()
        with pytest.raises(plp.PlpError, match="`b`"):
            compiled.evaluate(BEST, {"b": True})
        compiled.save(tmp_path / "m.plpc")
        with pytest.raises(plp.PlpError, match="stored circuit"):
            plp.load(tmp_path / "m.plpc").evaluate(BEST)

    @pytest.mark.parametrize("route", KINDS)
    def test_against_enumeration(self, route):
        """Choices that nothing reaches multiply every sum by one factor, which the ratio drops."""
        start = list(ROUTES).index(route) * 1000
        for seed in range(start, start + 10):
            program = draw(seed, most_worlds=300)
            later = {str(x.atom): x.positive for x in program.evidence[seed % 3 :]}
            text = str(
                type(program)(program.clauses, program.queries, program.evidence[: seed % 3])
            )
            compiled = plp.parse(text).compile(observable=list(later), compiler=ROUTES[route][1])
            for semiring, total, power in (SQUARES, sum, 2), (BEST, max, 1):

                def expected(worlds, total=total, power=power):
                    return total([0, *(world.probability**power for world in worlds)])

                ground = compiled._problem.ground
                own = prod(total(p**power for p in x.probabilities) for x in ground.choices)
                scale, seen = own / expected(program.worlds), program.worlds_with_evidence
                found = compiled.evaluate(semiring, later)
                assert found.evidence == pytest.approx(scale * expected(seen), abs=0, rel=1e-6), (
                    seed
                )
                for query in program.queries:
                    right = scale * expected(x for x in seen if query.holds(x.true))
                    assert found[str(query)] == pytest.approx(right, abs=0, rel=1e-6), seed
