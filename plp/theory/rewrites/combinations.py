"""Write once what a rule with several free variables has spelt out for every combination.

"Any k of these" becomes a running count, and "any of these with any of those" a gate for each side.
Either way, literals that were all tied to each other are left in a chain.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations
from typing import TypeAlias

from plp.costs import COSTS, Costs
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.rewrites.gates import Gates
from plp.theory.theory import Theory, literals_of

Conjunction: TypeAlias = frozenset[Literal]


def factor_combinations(theory: Theory, monitor: Monitor, costs: Costs = COSTS) -> Theory:
    dense = {
        atom
        for atom, bodies in theory.bodies.items()
        if len(bodies) >= costs.many_bodies
        and atom not in theory.cycle_of
        and len(bodies) >= costs.bodies_per_literal * len(set(literals_of(bodies)))
    }
    if not dense:
        return theory
    gates, states = Gates(theory), _states(theory)
    place = {x: i for i, x in enumerate(chain(sorted(theory.choice_of), theory.bodies))}
    for atom, bodies in theory.bodies.items():
        if atom in dense:
            bodies = _counted(bodies, gates, place, monitor, costs)
            if atom not in states:
                bodies = _products_factored(bodies, gates, monitor, costs)
        gates.bodies[atom] = bodies
    return gates.theory() if len(gates.bodies) > len(theory.bodies) else theory


def _states(theory: Theory) -> set[Literal]:
    """Return the atoms that rest on an annotated disjunction, as their rules may be one table."""
    states = set(theory.states)
    for atom, bodies in theory.bodies.items() if states else ():
        if not states.isdisjoint(literals_of(bodies)):
            states.add(atom)
    return states


def _counted(
    bodies: Sequence[Body], gates: Gates, place: Mapping[Atom, int], monitor: Monitor, costs: Costs
) -> Sequence[Body]:
    """Replace the bodies that hold every k of some literals, beside a context that they share."""
    written = {frozenset(body): body for body in bodies}
    holding = defaultdict(list)
    for body in written:
        for literal in body:
            holding[literal].append(body)
    left, chains, patience = dict(written), list[Body](), costs.fruitless_seeds
    for seed in filter(left.__contains__, written):
        monitor.check()
        context, members = _clique(seed, written, holding)
        k = len(seed) - len(context)
        covered = list(map(context.union, combinations(members, k)))
        is_new = 2 * sum(map(left.__contains__, covered)) > len(covered)
        if k > 1 and len(members) >= k + costs.spare_members and is_new:
            members.sort(key=lambda literal: place[abs(literal)])
            chains += ((*context, *body) for body in _at_least(k, members, gates))
            patience += costs.fruitless_seeds
            for body in covered:
                left.pop(body, None)
        elif not (patience := patience - 1):
            break
    return [*left.values(), *chains] if chains else bodies


def _clique(
    seed: Conjunction,
    bodies: Mapping[Conjunction, Body],
    holding: Mapping[Literal, Sequence[Conjunction]],
) -> tuple[Conjunction, list[Literal]]:
    """Grow a body into a context and members, any k of which make a body with that context."""
    replaces = defaultdict(set)
    for literal in seed if len(seed) > 1 else ():
        rest = seed - {literal}
        for body in min(map(holding.__getitem__, rest), key=len):
            if len(body) == len(seed) and rest < body and literal not in body:
                replaces[min(body - rest)].add(literal)
    kinds = Counter(frozenset(some) for some in replaces.values() if len(some) > 1)
    if not kinds:
        return seed, []
    ((varying, _),) = kinds.most_common(1)
    context, members = seed - varying, list(varying)
    candidates = [literal for literal, some in replaces.items() if some >= varying]
    # Two links that meet also close a triangle, whose third side goes with no other candidate.
    base, sample = context.union(members[2:]), candidates[:8]
    candidates.sort(key=lambda x: -sum(base | {x, other} in bodies for other in sample))
    for literal in candidates:
        others = combinations(members, len(varying) - 1)
        if all(map(bodies.__contains__, map((context | {literal}).union, others))):
            members.append(literal)
    return context, members


def _at_least(k: int, members: Sequence[Literal], gates: Gates) -> Iterator[Body]:
    """Yield for each member the body "it holds, and so do k - 1 before it"."""
    so_far: dict[int, Body] = {0: ()}
    for index, member in enumerate(members):
        if k - 1 in so_far:
            yield (*so_far[k - 1], member)
        least = k - (len(members) - 1 - index)  # a smaller count can no longer reach k
        for count in range(min(k - 1, index + 1), max(least, 1) - 1, -1):
            ways = [(*so_far[count - 1], member), *([so_far[count]] if count in so_far else ())]
            so_far[count] = (gates.gate(ways),) if index else (member,)


def _products_factored(
    bodies: Sequence[Body], gates: Gates, monitor: Monitor, costs: Costs
) -> Sequence[Body]:
    """Where many bodies go on with the same alternatives at one place, make those one gate."""
    for place in range(min(max(map(len, bodies)), costs.long_body)):
        monitor.check()
        alternatives = defaultdict(set)
        for body in bodies:
            if len(body) > place:
                alternatives[body[:place], body[place + 1 :]].add(body[place])
        sharing = defaultdict(list)
        for rest, literals in alternatives.items():
            if len(literals) >= costs.shortest_side:
                sharing[frozenset(literals)].append(rest)
        factored = {}
        for side, rests in sharing.items():
            if len(rests) >= costs.shortest_side:
                gate = gates.gate([(literal,) for literal in sorted(side)])
                factored.update({rest: (*rest[0], gate, *rest[1]) for rest in rests})
        if factored:
            rows = (
                factored.get((x[:place], x[place + 1 :]), x) if x[place:] else x for x in bodies
            )
            bodies = list(dict.fromkeys(rows))
    return bodies
