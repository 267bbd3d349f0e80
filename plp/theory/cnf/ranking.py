"""A polynomial stand-in for the loop formulas of a component (after Janhunen, 2004).

Each atom gets a number in binary: the round of the immediate-consequence operator in which it is
first derived, or zero if it is false. The numbers are unique, so no model is counted twice.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from plp.ir.program import Atom, Body
from plp.limits import Monitor
from plp.theory.cnf.clauses import CnfBuilder, CnfLiteral

_Number: TypeAlias = list[CnfLiteral]
"""The bits of a number, the lowest first."""


def add_ranking(
    cnf: CnfBuilder,
    bodies: Mapping[Atom, Sequence[Body]],
    component: Sequence[Atom],
    monitor: Monitor,
) -> None:
    bits = (len(component) - 1).bit_length()
    rank = {atom: [cnf.variable() for _ in range(bits)] for atom in component}
    successor = {atom: _increment(cnf, rank[atom]) for atom in component}
    for head in component:
        monitor.check()
        true = cnf.literal(head)
        cnf.clauses.extend((true, -bit) for bit in rank[head])
        reasons = []
        for body in bodies[head]:
            fires, inside = cnf.body(body), [atom for atom in body if atom in rank]
            earlier = [_less(cnf, rank[atom], rank[head]) for atom in inside]
            reasons.append(cnf.all_of([fires, *earlier]))
            # The head comes no later than the round after the last atom of any true body.
            if inside:
                padded = [*rank[head], -cnf.true]
                cnf.add(-fires, *(-_less(cnf, successor[atom], padded) for atom in inside))
            else:
                cnf.clauses.extend((-fires, -bit) for bit in rank[head])
        cnf.add(-true, *reasons)


def _increment(cnf: CnfBuilder, number: _Number) -> _Number:
    """Return the number plus one, which is one bit longer."""
    result, carry = [], cnf.true
    for bit in number:
        both = cnf.all_of((bit, carry))
        result.append(cnf.all_of((cnf.any_of((bit, carry)), -both)))
        carry = both
    return [*result, carry]


def _less(cnf: CnfBuilder, left: _Number, right: _Number) -> CnfLiteral:
    less = -cnf.true
    for one, other in zip(left, right, strict=True):
        tied_or_less = cnf.any_of((-one, other))
        less = cnf.any_of((cnf.all_of((-one, other)), cnf.all_of((tied_or_less, less))))
    return less
