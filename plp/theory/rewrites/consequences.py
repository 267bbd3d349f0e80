"""Find what the evidence entails: literals that always hold with it, and atoms that are equal.

Both hold in every world that satisfies the evidence, so stating them removes no such world.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from plp.costs import COSTS, Costs
from plp.ir.program import TRUE, Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.rewrites.gates import Gates
from plp.theory.rewrites.simplify import implied, simplify
from plp.theory.theory import Theory, literals_of


def propagate_evidence(theory: Theory, monitor: Monitor, costs: Costs = COSTS) -> Theory:
    """Observe what the evidence entails. The theory must be simplified, and so is the result."""
    # Units go down the rules and constants up, in turns, while a turn settles enough.
    while theory.evidence:
        settled = len(implied(theory)) - len(theory.evidence)
        if settled <= costs.settled_share * len(theory.bodies):
            break
        before, theory = theory, simplify(theory, monitor)
        if (theory.rules, len(before.evidence)) >= (before.rules, len(theory.evidence)):
            break
    if not theory.evidence or not _is_constrained(theory, costs):
        return theory
    from plp.theory.cnf.backbone import equivalences

    given = theory.restricted(theory.given, theory.evidence, ())
    equal = equivalences(given, _candidates(theory, given), monitor, costs)
    if not equal:
        return theory
    backbone = [literal for literal, other in equal.items() if other == TRUE]
    drawn = {x for literal in backbone for x in theory.choice_of.get(literal, ())}
    backbone = [literal for literal in backbone if -literal not in drawn]
    merged = _merged(theory, {x: other for x, other in equal.items() if other != TRUE})
    return simplify(merged.asking([*merged.evidence, *backbone], merged.kept), monitor)


def _is_constrained(theory: Theory, costs: Costs) -> bool:
    """Tell whether hard constraints overlap, or are nearly as many as the choices."""
    if theory.rules < costs.rules_worth_solving:
        return False
    observed = {x: theory.bodies[abs(x)] for x in theory.evidence if abs(x) in theory.bodies}
    uses = Counter(map(abs, chain.from_iterable(map(literals_of, observed.values()))))
    # A body with an outcome that no other reads is soft: that outcome can make it fail.
    own = {atom for atom, readers in uses.items() if readers == 1} - theory.bodies.keys()
    hard: list[Sequence[Body]] = []
    for literal, bodies in observed.items():
        if firm := list(filter(own.isdisjoint, bodies)):
            hard += [bodies] if literal > 0 else ([body] for body in firm)
    reads = [x for bodies in hard for x in set(theory.nodes(literals_of(bodies)))]
    overlap = len(reads) > costs.constraints_per_atom * len(set(reads))
    return overlap or len(hard) > costs.constraints_per_choice * len(theory.choices)


def _candidates(theory: Theory, given: Theory) -> list[Atom]:
    """Return the atoms that are worth asking about, each after those that it depends on."""
    uses = theory.uses
    shared = (choice for choice in given.choices if max(map(uses.__getitem__, choice)) > 1)
    outcomes = (x for choice in sorted(shared) for x in (choice if choice[2:] else choice[:1]))
    excluded = {*map(abs, theory.evidence), *theory.cycle_of}
    return [atom for atom in chain(outcomes, given.bodies) if atom not in excluded]


def _merged(theory: Theory, equal: Mapping[Literal, Literal]) -> Theory:
    """Read the earliest of equal literals, and observe that each of the others agrees with it."""
    if not equal:
        return theory
    moved = {**equal, **{-literal: -other for literal, other in equal.items()}}
    for literal in {*equal, *equal.values()}:
        # Of two outcomes, the second is the negation of the first.
        if len(choice := theory.choice_of.get(abs(literal), ())) == 2:
            first = moved.get(choice[0], choice[0])
            moved[choice[1]], moved[-choice[1]] = -first, first
    gates, observed = Gates(theory), set(theory.evidence)
    constraints: dict[object, Literal] = {}
    twins: dict[Literal, Literal] = {}
    for atom, bodies in theory.bodies.items():
        if not moved.keys().isdisjoint(literals_of(bodies)):
            bodies = _consistent(bodies, moved)
        if atom not in theory.cycle_of and (seen := observed & {atom, -atom}):
            key = frozenset(bodies), atom in seen
            twins[min(seen)] = twin = constraints.setdefault(key, min(seen))
            if abs(twin) != atom:
                continue
        gates.bodies[atom] = bodies
    differences = [gates.gate([(x, -other), (-x, other)]) for x, other in equal.items()]
    evidence = dict.fromkeys(map(twins.get, theory.evidence, theory.evidence))
    kept = list(map(moved.get, theory.kept, theory.kept))
    return replace(gates.theory(), evidence=[*evidence, *(-x for x in differences)], kept=kept)


def _consistent(bodies: Sequence[Body], moved: Mapping[Literal, Literal]) -> list[Body]:
    """Substitute, and drop the bodies that then hold a literal and its negation."""
    substituted = {tuple(dict.fromkeys(map(moved.get, body, body))): None for body in bodies}
    return [body for body in substituted if len(set(map(abs, body))) == len(body)]
