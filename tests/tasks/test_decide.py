"""Decisions against trying every strategy."""

from collections import defaultdict
from dataclasses import replace
from random import Random

import pytest
from oracle import Clause
from random_programs import draw, negate

import plp
from plp.errors import InconsistentEvidenceError

pytestmark = pytest.mark.filterwarnings("ignore::plp.PlpWarning")


def decision_problem(seed):
    """Some clauses of a random program as decisions: the program, its text, and its utilities."""
    rng, program = Random(seed), draw(seed, most_worlds=60)
    heads = [head for _, clause in program.ground for head in clause.heads]
    decided = {
        position
        for position, clause in enumerate(program.clauses)
        if clause.labels and all(heads.count(h) == 1 for h in clause.heads) and rng.random() < 0.6
    }
    clauses, lines = list(program.clauses), list(map(str, program.clauses))
    for position in decided:
        own, body, _ = clauses[position]
        clauses[position] = Clause(own, body, (1 / max(len(own), 2),) * len(own))
        lines[position] = str(Clause(own, body, (0,) * len(own))).replace("0::", "?::")
    positive = [head for head in heads if head.positive]
    paid = [x if rng.random() < 0.7 else negate(x) for x in rng.choices(positive, k=6)]
    utilities = [(literal, rng.randint(-9, 9)) for literal in paid]
    lines += [f"utility({literal},{amount})." for literal, amount in utilities]
    lines += [f"evidence({literal})." for literal in program.evidence]
    return replace(program, clauses=tuple(clauses)), decided, "\n".join(lines), utilities


def expected_utilities(program, decided, utilities):
    """For each possible strategy, by the heads that it picks."""
    sums = defaultdict(lambda: [0.0, 0.0])
    for world in program.worlds_with_evidence:
        picked = frozenset(
            str(head)
            for choice, outcome in zip(program.choices, world.outcomes, strict=True)
            if choice.clause in decided
            for head in choice.instance.heads[outcome : outcome + 1]
        )
        sums[picked][0] += world.probability
        sums[picked][1] += world.probability * sum(u for x, u in utilities if x.holds(world.true))
    return {picked: total / mass for picked, (mass, total) in sums.items()}


@pytest.mark.parametrize(
    ("start", "compiler"), list(enumerate(["tables", "bdd", "sdd", "envelopes"]))
)
def test_the_best_strategy_matches_enumeration(start, compiler, monkeypatch):
    if compiler == "envelopes":
        monkeypatch.setattr("plp.tasks.decisions.strategy._QUICK_ROWS", -1)
        compiler = "tables"
    for seed in range(50 * start, 50 * start + 50):
        program, decided, text, utilities = decision_problem(seed)
        strategies = expected_utilities(program, decided, utilities)
        if not strategies:
            with pytest.raises(InconsistentEvidenceError):
                plp.parse(text).decide(compiler=compiler)
            continue
        decisions, utility = plp.parse(text).decide(compiler=compiler)
        assert utility == pytest.approx(max(strategies.values()), abs=1e-9), text
        agreeing = [
            value
            for picked, value in strategies.items()
            if all((atom in picked) == yes for atom, yes in decisions.items())
        ]
        assert max(agreeing) == pytest.approx(utility, abs=1e-9), text


def test_decisions_on_a_tree_that_share_chance_stay_in_small_tables():
    text = """
    node(X) :- between(1,200,X). link(X,Y) :- between(2,200,Y), X is Y // 2.
    ?::guard(X) :- node(X). 0.8::awake(X) :- node(X).
    safe(X,Y) :- link(X,Y), (guard(X), awake(X) ; guard(Y), awake(Y)).
    utility(guard(X), -3) :- node(X). utility(safe(X,Y), 5) :- link(X,Y).
    """

    def best(node, guarded):
        children = [child for child in (2 * node, 2 * node + 1) if child <= 200]
        return -3 * guarded + sum(
            max(best(child, own) + 5 * (1 - 0.2 ** (guarded + own)) for own in (0, 1))
            for child in children
        )

    with plp.limited() as monitor:
        assert plp.parse(text).decide().utility == pytest.approx(max(best(1, 0), best(1, 1)))
    assert monitor.stages["tables"].figures["width"] < 8


def test_a_budget_as_evidence_is_a_knapsack():
    text = """
    ?::take(X) :- between(1,40,X). 0.5::pays(X) :- take(X). utility(pays(X), X).
    held(0,0).
    held(X,N) :- between(1,40,X), W is X - 1, held(W,N), \\+take(X).
    held(X,N) :- between(1,40,X), W is X - 1, held(W,M), M < 3, take(X), N is M + 1.
    within :- held(40,_). evidence(within).
    """
    decisions, utility = plp.parse(text).decide()
    assert {atom for atom in decisions if decisions[atom]} == {"take(38)", "take(39)", "take(40)"}
    assert utility == pytest.approx(58.5)


@pytest.mark.parametrize(
    ("text", "decisions", "utility"),
    [
        ("?::d. 0.5::w :- d. utility(w,10). utility(\\+w,2).", {"d": True}, 6),
        ("?::u. x :- u. utility(x,1). utility(x,1).", {"u": True}, 2),
        ("0.25::a. utility(a,8).", {}, 2),
        ("decision(u). utility(u,1).", {"u": True}, 1),
        ("?::a. ?::b. c :- a. c :- b. utility(c,0).", {"a": False, "b": False}, 0),
        ("?::a. ?::b. utility(a,-1e15). utility(b,0.5).", {"a": False, "b": True}, 0.5),
    ],
)
def test_small_cases(text, decisions, utility):
    assert plp.parse(text).decide() == (decisions, pytest.approx(utility))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("?::a; 0.5::b. utility(a,1).", "invalid-probability"),
        ("?::a.\nutility(a,much).", "arithmetic"),
        ("utility(b,1). b :- subquery(a,P), P > 0.4.\n?::a.", "type"),
        ("?::a.\nutility(b,1).", "unknown-predicate"),
        ("?::a.\n0.5::utility(a,1).", "type"),
    ],
)
def test_mistakes_have_a_kind_and_a_line(cli, file, text, kind):
    error = cli("decide", file("m.pl", text), "--format", "json").json["error"]
    assert (error["kind"], error["file"][-4:], error["line"]) == (
        kind,
        "m.pl",
        text.count("\n") + 1,
    )


def test_a_tiny_gain_is_no_tie():
    text = r"?::guard. 1e-12::fails :- \+guard. 1e-15::fails :- guard. utility(fails,-1)."
    strategy = plp.parse(text).decide()
    assert strategy.decisions == {"guard": True}
    assert strategy.utility == pytest.approx(-1e-15, abs=0)


@pytest.mark.parametrize("compiler", ["tables", "sdd"])
def test_utilities_share_the_chance_that_no_decision_bears_on(compiler):
    text = r"""
        m(M) :- between(1,60,M).
        0.2::worn(M) :- m(M). 0.5::worn(M) :- m(M), D is M - 1, worn(D).
        0.8::noisy(M) :- worn(M). 0.1::noisy(M) :- m(M).
        evidence(noisy(M)) :- m(M), M mod 7 =:= 0. evidence(\+noisy(M)) :- m(M), M mod 7 =:= 3.
        risk(M) :- worn(M), D is M - 1, \+noisy(D).
    """
    more = r"""
        ?::service(M) :- m(M). 0.7::stops(M) :- worn(M), D is M - 1, \+noisy(D), \+service(M).
        utility(stops(M),-20) :- m(M). utility(service(M),-2) :- m(M).
    """
    risks = plp.parse(text).query("risk(_)")
    with plp.limited() as monitor:
        strategy = plp.parse(text + more).decide(compiler=compiler)
    assert strategy.decisions == {
        x.replace("risk", "service"): 14 * p > 2 for x, p in risks.items()
    }
    assert strategy.utility == pytest.approx(-sum(min(14 * p, 2) for p in risks.values()))
    assert monitor.stages["simplify"].figures["atoms"] < 1000


def test_utilities_whose_sum_might_overflow_are_refused():
    with pytest.raises(plp.PlpError, match="is not between"):
        plp.parse("?::a. ?::b. utility(a,1e308). utility(b,1e308).").decide()
