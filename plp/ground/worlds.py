"""Splits the worlds by which of some uncertain solutions hold in them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias

from plp.ground.arithmetic import as_term, evaluate
from plp.ground.budget import Budget
from plp.ground.formula import Formula
from plp.ground.program import TRUE, Body, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import Term

Solution: TypeAlias = tuple[Term, Literal]
Case: TypeAlias = tuple[list[Term], Body]
"""The solutions that hold, in the worlds where the literals do."""
_Chain: TypeAlias = "tuple[Term, _Chain] | None"
"""A list, last item first."""

_MOST_LITERALS = 16


def _extreme(pick: Callable[..., Any]) -> Callable[[Any, Term], Hashable]:
    def step(best: Any, item: Term) -> Hashable:
        return as_term(evaluate(item) if best is None else pick(evaluate(best), evaluate(item)))

    return step


def _sum(total: Any, item: Term) -> Hashable:
    return as_term((0 if total is None else evaluate(total)) + evaluate(item))


SUMMARIES: dict[str, Callable[[Any, Term], Hashable]] = {
    "any": lambda _, item: True,
    "count": lambda count, item: (count or 0) + 1,
    "sum": _sum,
    "max": _extreme(max),
    "min": _extreme(min),
}
"""How a summary of a list changes with one more item. That of the empty list is None."""


def summarised_cases(
    solutions: Sequence[Solution],
    kinds: Sequence[str],
    formula: Formula,
    budget: Budget,
    clause: Clause,
) -> Iterator[Case]:
    """One list for each value of the summaries, standing for all lists that have that value.

    An atom for each partial result makes this polynomial where the lists are exponentially many.
    """
    steps = [SUMMARIES[kind] for kind in kinds]
    states: dict[Hashable, tuple[_Chain, Literal]] = {(None,) * len(steps): (None, TRUE)}
    for term, literal in solutions:
        chains: dict[Hashable, _Chain] = {}
        bodies: dict[Hashable, list[Body]] = {}
        for summary, (chain, before) in states.items():
            assert isinstance(summary, tuple)
            grown = tuple([step(value, term) for step, value in zip(steps, summary, strict=True)])
            if literal != TRUE and grown != summary:
                bodies.setdefault(summary, []).append(_body(before, -literal))
                chains.setdefault(summary, chain)
            bodies.setdefault(grown, []).append(
                _body(before, TRUE if grown == summary else literal)
            )
            chains.setdefault(grown, (term, chain))
        states = {key: (chains[key], formula.either(bodies[key], clause)) for key in bodies}
        budget.spend(len(states))
    for chain, literal in states.values():
        terms = []
        while chain:
            term, chain = chain
            terms.append(term)
        yield terms[::-1], _body(literal)


def _body(*literals: Literal) -> Body:
    return tuple([literal for literal in literals if literal != TRUE])


def every_case(solutions: Sequence[Solution], formula: Formula, budget: Budget) -> Iterator[Case]:
    """Each list of the solutions that may be those that hold, less the plainly impossible."""
    parts = {literal: _conjuncts(literal, formula) for _, literal in solutions}
    choice_of = {atom: _choice_of(atom, formula) for part in parts.values() for atom in part}
    nothing: frozenset[Literal] = frozenset()
    pending: list[tuple[int, list[Term], Body, frozenset[Literal], list[frozenset[Literal]]]]
    pending = [(0, [], (), nothing, [])]
    while pending:
        start, terms, body, true, refuted = pending.pop()
        for position in range(start, len(solutions)):
            term, literal = solutions[position]
            needed = parts[literal]
            if not needed <= true:
                more = true | needed
                chosen = [choice_of[atom] for atom in more if choice_of[atom]]
                if len(set(chosen)) < len(chosen) or any(-atom in more for atom in needed):
                    continue
                if any(conjunction <= more for conjunction in refuted):
                    continue
                pending.append(
                    (position + 1, terms[:], (*body, -literal), true, [*refuted, needed])
                )
                body, true = (*body, literal), more
            terms.append(term)
        budget.spend(len(solutions) - start + 2 * len(body) + len(terms))
        yield terms, body


def _conjuncts(literal: Literal, formula: Formula) -> frozenset[Literal]:
    """Literals whose conjunction is this one, found by opening atoms that have a single rule."""
    found, pending = set(), [literal]
    for steps, literal in enumerate(pending):
        bodies = formula.definition(literal) if literal > TRUE and steps < _MOST_LITERALS else ()
        if len(bodies) == 1 and literal not in formula.certain and literal not in formula.deferred:
            pending += bodies[0]
        else:
            found.add(literal)
    return frozenset(found - {TRUE})


def _choice_of(literal: Literal, formula: Formula) -> int:
    choice = formula.choice_of(literal)
    return choice.first if choice else 0
