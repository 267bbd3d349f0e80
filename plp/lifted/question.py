"""Poses a question about interchangeable individuals, and gives up early on any other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from plp.costs import Costs
from plp.errors import PlpError, Source, Span
from plp.ground.changes import DO, PARAMETER, SET
from plp.ground.grounder import Grounder
from plp.lifted.rules import Goal, NotLiftable, Rules
from plp.limits import Monitor, current_monitor, grounding_held_to
from plp.syntax.operators import Operators
from plp.syntax.program import Program
from plp.syntax.reader import read_goal
from plp.syntax.terms import Signature, Term, arguments, is_a, is_negation, signature

if TYPE_CHECKING:
    from plp.lifted.plan import Plan

_EVIDENCE, _QUERY = (("evidence", 1), ("evidence", 2)), ("query", 1)
_CHANGES = (DO, 1), (SET, 2)


def lifted_plan(
    program: Program,
    new_grounder: Callable[[Monitor], Grounder],
    queries: Sequence[Source],
    evidence: Sequence[tuple[Source, bool]],
    own_queries: bool,
    costs: Costs,
) -> "Plan | None":
    """Return None where grounding is the only or the better way, or will explain a mistake."""
    goals = [goal for directive in program.directives for goal in directive.body]
    if not all(_loads_lists(x) or signature(x) in _CHANGES for x in goals):
        return None
    # Domains are listed in full here, which a goal-directed grounder may never need to do.
    monitor = current_monitor()
    steps = min(monitor.limits.max_grounding, costs.lifted_grounding)
    with suppress(NotLiftable, PlpError), grounding_held_to(steps):
        rules, operators = Rules(program, costs.most_kinds), Operators(program.operators)
        for directive in (x for x in program.directives if is_a(x.body[0], DO, 1)):
            rules.intervene(_goal(arguments(directive.body[0])[0], True, directive.span))
        if ("virtual_evidence", 3) in rules.clauses:
            return None

        def read(source: Source, holds: bool) -> Goal:
            clause = read_goal(source, operators)
            return _goal(clause.body[0], holds, clause.span)

        asked, seen = [read(x, True) for x in queries], [read(*x) for x in evidence]
        own = [*_EVIDENCE, *([_QUERY] if own_queries else [])]
        for goal in (*asked, *seen):
            rules.reach(goal.atom)
        for clause in (clause for key in own for clause in rules.clauses.get(key, ())):
            bound = rules.require_certain(clause)
            atom = _goal(arguments(clause.heads[0])[0], True, clause.span).atom
            if signature(atom):
                rules.reach(atom, bound)
        grounder = new_grounder(current_monitor())
        asked[:0] = _own(grounder, _QUERY) if own_queries else ()
        seen[:0] = (goal for key in _EVIDENCE for goal in _own(grounder, key))
        for goal in (*asked, *seen):
            rules.reach(goal.atom)
        if rules.reaches(PARAMETER) and any(is_a(goal, SET, 2) for goal in goals):
            return None  # only labels are given the new values here
        widest = max((len(rule.clause.variables) for rule in rules.rules), default=0)
        if widest < costs.least_lifted_variables:
            return None
        domains = rules.domain_facts(grounder)
        if not asked or len(domains) + len(rules.facts) <= costs.few_values:
            return None
        from plp.lifted.plan import Plan

        with grounder.monitor.stage("plan"):
            return Plan(rules, domains, asked, seen, grounder, costs)
    monitor.check()  # a timeout is no reason to try another way
    return None


def _loads_lists(goal: Term) -> bool:
    library = arguments(goal)[0] if is_a(goal, "use_module", 2) else None
    return is_a(library, "library", 1) and (*library.args, arguments(goal)[1]) == ("lists", "all")


def _own(grounder: Grounder, key: Signature) -> Iterator[Goal]:
    for args, _, clause in grounder.facts(*key):
        literal, value = (*args, "true")[:2]
        if value not in ("true", "false"):
            raise NotLiftable
        yield _goal(literal, value == "true", clause.span)


def _goal(literal: Term, holds: bool, span: Span) -> Goal:
    if not is_negation(literal):
        return Goal(literal, holds, span)
    return Goal(literal.args[0], not holds, span, literal.name)
