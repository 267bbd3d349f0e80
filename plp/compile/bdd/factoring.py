"""Pull shared inputs out of disjunctions: `x & a | x & b` becomes `x & (a | b)`.

A conjunction of two diagrams may be as large as their product, so `x` should enter just one.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

from plp.compile.bdd.modules import unused_atom
from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Theory

_DEEPEST = 8
"""Levels of factors in one gate, each of which reads all that is left of its terms."""


def factored(gates: Theory, modules: Collection[Atom]) -> Theory:
    """Rewrite conjunctions. A gate's terms are the negated gates that nothing else reads."""
    uses, fresh = gates.uses, count(unused_atom(gates))
    bodies: dict[Atom, Sequence[Body]] = {}

    def conjunction(body: Body) -> Literal:
        if len(body) == 1:
            return body[0]
        bodies[gate := next(fresh)] = [body]
        return gate

    def none_of(terms: Sequence[Body], depth: int) -> Body:
        holders = defaultdict[Literal, list[int]](list)
        for place, term in enumerate(terms if depth < _DEEPEST else ()):
            for literal in dict.fromkeys(term):
                holders[literal].append(place)
        left, found = dict(enumerate(terms)), []
        for places in sorted(holders.values(), key=len, reverse=True):
            if len(places := [place for place in places if place in left]) > 1:
                group = list(map(left.pop, places))
                common = set(group[0]).intersection(*group)
                rests = [tuple(x for x in term if x not in common) for term in group]
                some = [-conjunction(none_of(rests, depth + 1))] if all(rests) else []
                found.append(-conjunction((*sorted(common), *some)))
        return (*found, *(-conjunction(term) for term in left.values()))

    plain = gates.bodies.keys() - gates.cycle_of.keys()
    private = {atom for atom in plain if uses[atom] == 1 and atom not in modules}
    for atom, own in gates.bodies.items():
        if atom in plain and len(terms := [-x for x in own[0] if -x in private]) > 1:
            others = (x for x in own[0] if -x not in private)
            own = [(*others, *none_of([bodies.pop(term)[0] for term in terms], 0))]
        bodies[atom] = own
    return replace(gates, bodies=bodies)
