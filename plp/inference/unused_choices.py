"""Lets the choice of a rule whose body is false stay unmade.

Marginals are the same whether such a choice is made or not, and compilers do either. The best
world and expected counts are not, so the choice gets one more outcome, *idle*, which is ruled out
where the body holds. A compiler that never makes the choice elsewhere never uses that outcome.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from plp.ir.program import Atom, Body, Choice, GroundProgram, Literal, Observation, Rule
from plp.tasks.cones import asked_literals


class Guard(NamedTuple):
    """A choice is made where one of `bodies` holds. `head` is one of the atoms that it causes."""

    head: Atom
    bodies: Collection[Body]


def guards_of(ground: GroundProgram, reached: Collection[Atom]) -> dict[Atom, Guard]:
    """By first outcome, for the choices behind these atoms that are not made in every world."""
    choice_of = {outcome: choice for choice in ground.choices for outcome in choice.outcomes}
    bodies: defaultdict[Atom, dict[Body, None]] = defaultdict(dict)
    heads: dict[Atom, Atom] = {}
    read = asked_literals(ground)
    for head, body, clause in ground.rules:
        if head in reached:
            choice = choice_of.get(body[-1]) if len(body) > 1 else None
            if choice and choice.clause.span == clause.span and ground.names[body[-1]] is None:
                body = body[:-1]
                bodies[choice.first][body] = None
                heads.setdefault(choice.first, head)
            read += body
    for outcome in choice_of.keys() & map(abs, read):
        bodies.pop(choice_of[outcome].first, None)
    return {first: Guard(heads[first], found) for first, found in bodies.items()}


def with_idle_outcomes(
    ground: GroundProgram, guards: Mapping[Atom, Guard], strict: Collection[Atom] = ()
) -> tuple[GroundProgram, dict[Atom, Choice]]:
    """The program, and what each guarded choice has become. Its last outcome is idle, at weight 1.

    Where its body is false, a `strict` choice must be idle, and any other one may be.
    """
    names, changed = list(ground.names), {}
    renamed: dict[Literal, Literal] = {}
    added: list[Rule] = []
    broken: dict[Atom, Atom] = {}  # one for each head, which keeps the rows of a table together

    def new_atom() -> Atom:
        names.append(None)
        return len(names) - 1

    for choice in ground.choices:
        if guard := guards.get(choice.first):
            first, clause = len(names), choice.clause
            names += [None] * len(choice.probabilities)
            idle = new_atom()
            renamed.update(zip(choice.outcomes, range(first, idle), strict=True))
            probabilities, heads = (*choice.probabilities, 1.0), (*choice.heads, "none")
            changed[choice.first] = Choice(first, probabilities, heads, clause)
            if guard.head not in broken:
                broken[guard.head] = new_atom()
            added += [(broken[guard.head], (*body, idle), clause) for body in guard.bodies]
            if choice.first in strict:
                holds, wasted = new_atom(), new_atom()
                added += [(holds, body, clause) for body in guard.bodies]
                added.append((wasted, (-holds, -idle), clause))
                broken[wasted] = wasted
    renamed |= {-old: -new for old, new in renamed.items()}
    rules = [(h, tuple(map(renamed.get, body, body)), clause) for h, body, clause in ground.rules]
    kept = (choice for choice in ground.choices if choice.first not in changed)
    evidence = [*ground.evidence, *(Observation(-atom, "", None) for atom in broken.values())]
    choices = list(chain(kept, changed.values()))
    return replace(
        ground, names=names, rules=rules + added, choices=choices, evidence=evidence
    ), changed
