"""Groundings that reach further than the questions do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from plp.errors import EvaluationError, NonGroundError, PlpError, TermTypeError
from plp.ground.predicates import PredicateGraph, atom_of
from plp.ir.program import GroundProgram
from plp.syntax.program import USER, Clause, Program
from plp.syntax.terms import Real, Signature, compound, is_ground, signature, variable
from plp.syntax.writer import write_term

Ground: TypeAlias = Callable[[Program, Sequence[str]], GroundProgram]
"""Grounds a variant of the user's program for the user's questions, and these observable goals."""

_STAND_INS = _ALWAYS, _NEVER = "$always", "$never"
_NEEDS_BOUND_ARGUMENTS = (NonGroundError, EvaluationError, TermTypeError)


def ground_predicates(
    ground: Ground, program: Program, predicates: Sequence[Signature]
) -> GroundProgram:
    """Ground all atoms of those of the predicates that can be called with variables."""
    goals = [write_term(compound(name, *map(variable, range(n)))) for name, n in predicates]

    def can_ground(goal: str) -> bool:
        try:
            ground(program, [goal])
        except _NEEDS_BOUND_ARGUMENTS:
            return False
        return True

    try:
        return ground(program, goals)
    except _NEEDS_BOUND_ARGUMENTS:
        ground(program, [])  # raises if the questions themselves are at fault
        return ground(program, list(filter(can_ground, goals)))


def with_cycles_kept(
    ground: Callable[[Program], GroundProgram], program: Program, *, certain_too: bool
) -> GroundProgram | None:
    """Ground, keeping the rules of recursive atoms that never hold, and perhaps that must.

    The grounder would drop them, so they are hung on facts that it takes to be uncertain. None if
    there are none, or if the program cannot run with them uncertain.
    """
    recursive = set(PredicateGraph(program).recursive())
    clauses, added = [], {}
    for clause in program.clauses:
        heads = [atom_of(head) for head in clause.heads if signature(atom_of(head)) in recursive]
        if heads and clause.module == USER:
            for head in filter(is_ground, heads if clause.body else ()):
                added[head] = Clause(clause.span, (head,), body=(_NEVER,))
                added[_NEVER] = Clause(clause.span, (_NEVER,), (Real(0.5),))
            if certain_too and not clause.labels:
                clause = clause._replace(body=(*clause.body, _ALWAYS))
                added[_ALWAYS] = Clause(clause.span, (_ALWAYS,), (Real(0.5),))
        clauses.append(clause)
    try:
        variant = program._replace(clauses=(*clauses, *added.values()))
        return _without_stand_ins(ground(variant)) if added else None
    except PlpError:
        return None


def _without_stand_ins(ground: GroundProgram) -> GroundProgram:
    names = ground.names
    return replace(
        ground,
        rules=[
            (head, tuple(x for x in body if names[abs(x)] != _ALWAYS), clause)
            for head, body, clause in ground.rules
            if names[head] not in _STAND_INS and all(names[abs(x)] != _NEVER for x in body)
        ],
        choices=[choice for choice in ground.choices if choice.heads[0] not in _STAND_INS],
        observable={t: x for t, x in ground.observable.items() if names[abs(x)] not in _STAND_INS},
    )
