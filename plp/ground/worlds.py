"""Splits the worlds by which of some uncertain solutions hold in them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import groupby
from math import prod
from operator import itemgetter
from typing import Any, TypeAlias

from plp.ground.arithmetic import Number, as_term, evaluate
from plp.ground.budget import Budget
from plp.ground.formula import Formula
from plp.ground.goals import MAYBE
from plp.ir.program import FALSE, TRUE, Body, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import Term, arguments, struct

Solution: TypeAlias = tuple[Term, Literal]
Case: TypeAlias = tuple[list[Term], Body]
"""The solutions that hold, in the worlds where the literals do."""
_Chain: TypeAlias = "tuple[Term, _Chain] | None"
"""A list, last item first."""

_MOST_LITERALS = 16
_FEW_STATES, _FEW_STATES_PER_SOLUTION = 10_000, 8


def _extreme(pick: Callable[..., Any], best: Any, item: Term) -> Hashable:
    return as_term(evaluate(item) if best is None else pick(evaluate(best), evaluate(item)))


def score(pair: Term) -> Number:
    """Return the `X` of `max(X, Witness)`."""
    return evaluate((*arguments(pair), pair)[0])


def _sum(total: Any, item: Term) -> Hashable:
    return as_term((0 if total is None else evaluate(total)) + evaluate(item))


SUMMARIES: dict[str, Callable[[Any, Term], Hashable]] = {
    "any": lambda _, item: True,
    "count": lambda count, item: (count or 0) + 1,
    "sum": _sum,
    "max": partial(_extreme, max),
    "min": partial(_extreme, min),
    "max_pair": lambda best, pair: max(best or pair, pair, key=score),
    "min_pair": lambda best, pair: min(best or pair, pair, key=score),
}
"""How a summary of a list changes with one more item. That of the empty list is None."""
_RANKS: dict[str, Callable[[Term], Number]] = {
    "max": lambda item: -evaluate(item),
    "min": evaluate,
    "max_pair": lambda pair: -score(pair),
    "min_pair": score,
}
"""The summaries that one item decides, each with a key that sorts that item first."""


def summarised_cases(
    solutions: Sequence[Solution],
    kinds: Sequence[str],
    formula: Formula,
    budget: Budget,
    clause: Clause,
) -> Iterator[Case]:
    """Yield one list for each value of the summaries, standing for all lists of that value.

    An atom for each partial result makes this polynomial where the lists are exponentially many.
    """
    steps, first_own = [SUMMARIES[kind] for kind in kinds], len(formula.names)
    states: dict[tuple[Hashable, ...], tuple[_Chain, Literal]] = {
        (None,) * len(steps): (None, TRUE)
    }
    if all(type(term) is int for term, _ in solutions) or set(kinds) <= {"any", "count"}:
        solutions = _alternatives_together(solutions, formula)  # floats are added in their order
    runs = list(_exclusive_runs(solutions, formula))
    deciding, *others = sorted(set(kinds) - {"any"}) or ["any"]
    if deciding in _RANKS and not others:
        # Sorting parts solutions that depend on each other, so it is for where the states are many.
        most_states = len(runs) * len({term for term, _ in solutions})
        if most_states > max(_FEW_STATES, _FEW_STATES_PER_SOLUTION * len(solutions)):
            yield from _best_first(solutions, _RANKS[deciding], formula, clause)
            return
    for run in runs:
        run = list(equal_together(run, formula, clause))
        none = [-literal for _, literal in run]  # a gate would hide that these exclude the others
        chains: dict[tuple[Hashable, ...], _Chain] = {}
        bodies: defaultdict[tuple[Hashable, ...], list[Body]] = defaultdict(list)
        for summary, (chain, before) in states.items():
            grown = [
                tuple([f(v, term) for f, v in zip(steps, summary, strict=True)]) for term, _ in run
            ]
            is_unmoved = grown.count(summary) == len(run)
            if is_unmoved or FALSE not in none:
                bodies[summary].append(body_of(before) if is_unmoved else body_of(before, *none))
                chains.setdefault(summary, chain)
            for after, (term, literal) in () if is_unmoved else zip(grown, run, strict=True):
                # The first states all get rules, and so have one depth, as a variable's values do.
                rivals = [x for x in none if x != -literal] if before == TRUE else []
                bodies[after].append(body_of(before, literal, *rivals[:_MOST_LITERALS]))
                chains.setdefault(after, (term, chain))
        states = {key: (chains[key], formula.either(bodies[key], clause)) for key in bodies}
        budget.spend(len(states))
    own = [literal for _, literal in states.values() if literal >= first_own]
    formula.families.update(dict.fromkeys(own, min(own, default=0)))
    for chain, literal in states.values():
        terms = []
        while chain:
            term, chain = chain
            terms.append(term)
        yield terms[::-1], body_of(literal)


def _best_first(
    solutions: Sequence[Solution], rank: Callable[[Term], Number], formula: Formula, clause: Clause
) -> Iterator[Case]:
    """Yield each solution alone, in the worlds where it holds and no better one does."""
    none_better = TRUE
    ranked = sorted(solutions, key=lambda solution: rank(solution[0]))
    for term, holds in equal_together(ranked, formula, clause):
        yield [term], body_of(none_better, holds)
        if holds == TRUE:
            return
        none_better = formula.either([body_of(none_better, -holds)], clause)
    yield [], body_of(none_better)


def equal_together(
    solutions: Sequence[Solution], formula: Formula, clause: Clause
) -> Iterator[Solution]:
    """Make one solution of each row of equal ones, which holds where any of them does."""
    for term, equal in groupby(solutions, itemgetter(0)):
        yield term, formula.any_of((literal for _, literal in equal), clause)


def _alternatives_together(solutions: Sequence[Solution], formula: Formula) -> list[Solution]:
    families = [_families(literal, formula) for _, literal in solutions]
    sizes = Counter(family for family, _ in {pair for own in families for pair in own.items()})
    groups: defaultdict[int, list[Solution]] = defaultdict(list)
    for position, own in enumerate(families):
        key = max((family for family in own if sizes[family] > 1), default=-1 - position)
        groups[key].append(solutions[position])
    return [solution for group in groups.values() for solution in group]


def _families(literal: Literal, formula: Formula) -> dict[int, Literal]:
    """Return the member of each family that a literal is known to imply."""
    members = {_family(atom, formula): atom for atom in _conjuncts(literal, formula)}
    members.pop(0, None)
    return members


def exclude_each_other(first: Literal, second: Literal, formula: Formula) -> bool:
    """Return whether two literals are known to imply different members of one family."""
    own, other = _families(first, formula), _families(second, formula)
    return any(other.get(family, member) != member for family, member in own.items())


def _exclusive_runs(solutions: Sequence[Solution], formula: Formula) -> Iterator[list[Solution]]:
    """Split the solutions into runs, in each of which at most one can hold."""
    run: list[Solution] = []
    taken: dict[int, set[Literal]] = {}  # each family that tells all of the run apart
    for solution in solutions:
        own = _families(solution[1], formula)
        taken = {key: atoms for key, atoms in taken.items() if key in own and own[key] not in atoms}
        if run and not (taken and _is_alternative(solution, run, formula)):
            taken = {}
            yield run
            run = []
        for key in taken if run else own:
            taken.setdefault(key, set()).add(own[key])
        run.append(solution)
    if run:
        yield run


def _is_alternative(new: Solution, run: list[Solution], formula: Formula) -> bool:
    """Return whether a compiler will see a run as one variable: one item, or one draw's values."""
    differences = _conjuncts(new[1], formula) ^ _conjuncts(run[-1][1], formula)
    return new[0] == run[0][0] == run[-1][0] or len(differences) == 2


def maybe_items(solutions: Sequence[Solution], formula: Formula, clause: Clause) -> list[Term]:
    """Return the items of a lazy list, each of which is there where its literal holds."""
    runs = _exclusive_runs(solutions, formula)
    return [struct(MAYBE, item) for run in runs for item in equal_together(run, formula, clause)]


def body_of(*literals: Literal) -> Body:
    return tuple([literal for literal in literals if literal != TRUE])


def most_cases(solutions: Sequence[Solution], formula: Formula) -> int:
    """Return a bound on the number of cases, from the values of the atoms that they depend on."""
    atoms = {abs(atom) for _, literal in solutions for atom in _conjuncts(literal, formula)}
    sizes = Counter(_family(atom, formula) or -atom for atom in atoms)
    return prod(size + 1 for size in sizes.values())


def seeming_cases(solutions: Sequence[Solution], formula: Formula) -> int:
    """Return how many cases there seem to be if only neighbours are seen to exclude each other."""
    uncertain = [solution for solution in solutions if solution[1] != TRUE]
    return prod(len(run) + 1 for run in _exclusive_runs(uncertain, formula))


def every_case(solutions: Sequence[Solution], formula: Formula, budget: Budget) -> Iterator[Case]:
    """Yield each list of solutions that may be those that hold, less the plainly impossible."""
    parts = {literal: _conjuncts(literal, formula) for _, literal in solutions}
    family = {atom: _family(atom, formula) for part in parts.values() for atom in part}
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
                chosen = [family[atom] for atom in more if family[atom]]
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
    """Return literals whose conjunction is this one, by opening atoms with a single rule."""
    found, pending = set(), [literal]
    for steps, literal in enumerate(pending):
        bodies = formula.definition(literal) if literal > TRUE and steps < _MOST_LITERALS else ()
        closed = formula.certain, formula.deferred, formula.families
        if len(bodies) == 1 and not any(literal in atoms for atoms in closed):
            pending += bodies[0]
        else:
            found.add(literal)
    return frozenset(found - {TRUE})


def _family(literal: Literal, formula: Formula) -> int:
    """Return a number that literals share if they exclude each other, or 0."""
    choice = formula.choice_of(literal)
    return choice.first if choice else formula.families.get(literal, 0)
