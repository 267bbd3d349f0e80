"""One front for many queries, each of which is wanted apart from the others.

A forward pass weighs the states that have no query for a goal. Just before a query's atom leaves
the front, these states are copied with a link from that atom to the goal. What becomes of a copy
does not depend on which query it was made for, so the copies of all queries merge, and one backward
pass finds for each the chance of founding the goal.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from plp.circuit.wiring import Indices, Values
from plp.compile.states.front import Branches
from plp.compile.states.front_order import Order
from plp.compile.states.layer import Progress, Search
from plp.compile.states.ledger import Ledger
from plp.compile.states.network import Rule
from plp.compile.states.partitions import front_of
from plp.costs import Costs
from plp.ir.program import Atom, Literal

_BYTES_PER_STATE = 9
"""What the backward pass needs of each state."""


def separate_weights(
    order: Order,
    queries: Sequence[Literal],
    evidence: Sequence[Literal],
    ledger: Ledger,
    costs: Costs,
) -> Search:
    """Return for each query in turn the weight of the evidence without it, and then with it."""
    goals = [goal := next(ledger.variables.new_atoms), *dict.fromkeys(map(abs, evidence))]
    front, due = front_of(order, goals, ledger, costs), _due(order, list(map(abs, queries)))
    plain, weights = np.zeros((1, 1), np.uint8), ledger.one
    copies, ends = plain[:, :0], 1 << len(goals)
    steps: list[tuple[Values, Branches, Indices]] = []
    for step, link in enumerate(order.links):
        front.enter(link, rules := [Rule(goal, (atom,), ()) for atom in due[step]])
        if rules:
            made = [front.linked(front.widened(plain), [rule]) for rule in rules]
            copies = np.concatenate([*made, front.widened(copies)], axis=1)
        copies, branches = front.branched(copies)
        gone, values = front.decided(copies)
        copies, numbers = front.merged(copies, gone)
        numbers = np.add(numbers, ends, dtype=np.int32, casting="same_kind")
        numbers[gone] = values
        steps.append((weights if rules else ledger.one, branches, numbers))
        plain, branches = front.branched(plain)
        plain *= ~front.is_barren(plain)
        plain, numbers = front.merged(plain, gone[:0])
        factors = branches.factors(ledger)
        weights = ledger.merged(plain.shape[1], numbers, branches.spread(weights), factors)
        states = len(weights) + copies.shape[1]
        yield front.progress(states, plain.nbytes + copies.nbytes + 8 * states, _BYTES_PER_STATE)

    def holds(literal: Literal, values: int) -> bool:
        return bool(values >> goals.index(abs(literal)) & 1) == (literal > 0)

    found: dict[Literal, Values] = {}
    final, chances = {}, {}
    for sign in (-1, 1):
        agrees = [all(holds(x, end) for x in (sign * goal, *evidence)) for end in range(ends)]
        final[sign] = ledger.semiring.zeros((ends, *ledger.one.shape[1:]))
        final[sign][agrees], chances[sign] = ledger.one, ledger.one[:0]
    while steps:
        weights, branches, numbers = steps.pop()
        size, factors = len(branches.is_drawn), branches.factors(ledger)
        sources = branches.spread(np.arange(size))
        for sign in (-1, 1):
            after = np.concatenate([final[sign], chances[sign]]).take(numbers, 0)
            chances[sign] = ledger.merged(size, sources, after, factors)
            for atom in due[len(steps)]:
                own, chances[sign] = np.split(chances[sign], [len(weights)])
                found[sign * atom] = ledger.merged(1, np.zeros(len(own), np.intp), weights, own)
        yield Progress(0.0)
    return np.concatenate([found[sign * query] for query in queries for sign in (-1, 1)])


def _due(order: Order, atoms: Sequence[Atom]) -> defaultdict[int, list[Atom]]:
    """Place each atom before the last link from it or, without one, before the first into it."""
    rules = [(step, rule) for step, link in enumerate(order.links) for rule in link]
    place = {rule.head: step for step, rule in reversed(rules)}
    place |= {premise: step for step, rule in rules for premise in rule.premises}
    due = defaultdict(list)
    for atom in dict.fromkeys(atoms):
        due[place.get(atom, 0)].append(atom)
    return due
