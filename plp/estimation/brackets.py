"""From a program with unknown atoms to one without, whose literals bracket its questions."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from plp.errors import Source, Span
from plp.ir.program import FALSE, TRUE, Atom, GroundProgram, Literal
from plp.syntax.program import Clause
from plp.theory.theory import Theory, literals_of

_CLAUSE = Clause(Span(Source("<bounds>", ""), 0))


class Sides(NamedTuple):
    """Where a query surely or possibly holds or fails, together with the evidence."""

    surely_holds: Literal
    possibly_holds: Literal
    surely_fails: Literal
    possibly_fails: Literal


def bracketed(
    theory: Theory, unknown: Collection[Atom], opened: Literal, is_monotone: bool
) -> tuple[GroundProgram, dict[str, Sides]]:
    """Give each atom that rests on unknown ones a twin: one surely holds, and the other possibly.

    The result observes that the evidence possibly holds, and asks for all the sides. Where `opened`
    holds, so may every question, and unless they are monotone each may also fail.
    """
    ground = theory.ground
    names, rules = list(ground.names), list(ground.rules)
    surely: dict[Literal, Literal] = {}

    def atom() -> Atom:
        names.append(None)
        return len(names) - 1

    def sure(literals: Iterable[Literal]) -> tuple[Literal, ...]:
        return tuple(surely.get(x, x) for x in literals)

    def both(literals: Iterable[Literal]) -> Literal:
        body = tuple(dict.fromkeys(x for x in literals if x != TRUE))
        if FALSE in body or len(body) < 2:
            return FALSE if FALSE in body else (*body, TRUE)[0]
        rules.append((head := atom(), body, _CLAUSE))
        return head

    def least(literal: Literal) -> Literal:
        return both(sure([literal] if is_monotone else [literal, -opened]))

    def most(literal: Literal) -> Literal:
        return -both(sure([-literal, -opened]))

    for x in unknown:
        surely[x] = surely[-x] = FALSE
    for atoms in theory.components():
        if surely.keys().isdisjoint(x for head in atoms for x in literals_of(theory.bodies[head])):
            continue
        heads = [head for head in atoms if head not in surely]
        for head in heads:
            surely[head], surely[-head] = atom(), -atom()
        for head in heads:
            for body in theory.bodies[head]:
                possibly = tuple(-x for x in sure(-x for x in body))
                rules += ((surely[head], sure(body), _CLAUSE), (-surely[-head], possibly, _CLAUSE))
    evidence = [x._replace(literal=most(x.literal)) for x in ground.evidence]
    given = {x.literal for x in evidence}
    seen = both([x for observed in ground.evidence if (x := least(observed.literal)) not in given])
    sides = {
        text: Sides(both([least(x), seen]), most(x), both([-most(x), seen]), -least(x))
        for text, x in ground.queries.items()
    }
    queries = {str(x): x for four in sides.values() for x in four}
    return replace(ground, names=names, rules=rules, queries=queries, evidence=evidence), sides


def beyond(theory: Theory, literals: int) -> list[Atom]:
    """Return the atoms at which to cut a theory, for the nearest rules to have so many literals."""
    nearest = list(dict.fromkeys(map(abs, [*theory.kept, *theory.evidence])))
    seen = set(nearest)
    for place, atom in enumerate(nearest):
        read = list(map(abs, literals_of(theory.bodies.get(atom, ()))))
        if (literals := literals - len(read)) < 0:
            return [x for x in nearest[place:] if x in theory.bodies and x != TRUE]
        nearest += (new := [x for x in dict.fromkeys(read) if x not in seen])
        seen.update(new)
    return []
