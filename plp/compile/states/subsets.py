"""The derivation of a dense network, in arrays that have a place for every state.

Nothing is sorted or merged, so a state costs a few multiplications. A layer has a row for each
set of nodes that have been taken, and a column for each subset of the others that waits. The first
of those others is the highest bit of the column, so the states that take it next lie together.
"""

from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.semiring import Semiring
from plp.circuit.wiring import Indices, Values
from plp.compile.offers import Job, Offer, Result, Work
from plp.compile.states.ledger import Ledger, Numbers, in_range
from plp.compile.states.network import (
    Guard,
    Rule,
    Variables,
    by_head,
    rules_of,
    uses,
    with_single_guards,
)
from plp.compile.states.reduction import pruned, reduced
from plp.ir.program import Atom, Literal
from plp.theory.theory import Contradiction

_SOURCE = -1
_BYTES_PER_STATE = 28
"""For each state of the largest layer: two layers, and the states of one step."""


class _Network(NamedTuple):
    """No variable is read twice in one derivation, so each arc is as good as independent."""

    node_of: dict[Atom, int]
    arcs: list[tuple[int, int, Guard | None]]
    gates: dict[int, Guard]
    """A node that has been reached leads further only if its gate holds."""


def offer(job: Job) -> Offer | None:
    part, costs, variables = job.part, job.context.costs, Variables(job.part)
    rules, named = rules_of(part, variables, part.kept)
    targets = list(dict.fromkeys(map(abs, named.values())))
    network = _network(pruned(rules, targets), targets, variables)
    if not (network := network or _network(reduced(rules, targets, variables), targets, variables)):
        return None
    nodes = len(set(network.node_of.values()))
    widest = max(comb(nodes, k) << k for k in range(nodes + 1))
    if nodes > costs.dense_cycle[1] or not job.context.monitor.allows(_BYTES_PER_STATE * widest):
        return None

    def run(semiring: Semiring) -> Work:
        ledger = Numbers(job, variables, (), semiring)
        weights = yield from _reached(nodes, network, ledger, costs.per_subset)

        def holds(literal: Literal) -> NDArray[np.bool_]:
            node = network.node_of[abs(named[literal])]
            bits = np.arange(len(weights)) >> node & 1
            return (bits if named[literal] > 0 else 1 - bits).astype(bool)

        for literal in part.evidence:
            weights[~holds(literal)] = semiring.zero
        if (total := semiring.plus.reduce(weights)) == semiring.zero:
            raise Contradiction
        shares = np.array([semiring.plus.reduce(weights[holds(x)]) for x in part.kept])
        marginals = np.minimum(semiring.ratio(shares, total), 1).tolist()
        log_weight = semiring.log(np.array(total)).item() if part.evidence else 0.0
        return Result(log_weight=log_weight, marginals=dict(zip(part.kept, marginals, strict=True)))

    seconds, rows = costs.per_subset * nodes * 3 ** (nodes - 1), _BYTES_PER_STATE * widest / 8
    return Offer("subsets", partial(in_range, run), seconds, rows=rows, width=widest.bit_length())


def _network(
    rules: Sequence[Rule], targets: Sequence[Atom], variables: Variables
) -> _Network | None:
    """Return the rules as a network, if they are linear and only opposite arcs share a variable."""
    if any(rule.premises[1:] or min(rule.premises, default=1) < 0 for rule in rules):
        return None
    rules = with_single_guards(rules, variables)
    own, used = by_head(rules), uses(rules)
    read = Counter(premise for rule in rules for premise in rule.premises)
    gates = {
        rule.head: rule
        for rule in rules
        if rule.premises and rule.guards and used[rule.guards[0].variable] == 1
        if len(own[rule.head]) == read[rule.premises[0]] == 1 < len(own[rule.premises[0]])
        if rule.premises[0] not in targets and rule.head not in targets
    }
    atoms = [atom for atom in dict.fromkeys([*targets, *own, *read]) if atom not in gates]
    node_of = {atom: node for node, atom in enumerate(atoms)}
    node_of |= {atom: node_of[rule.premises[0]] for atom, rule in gates.items()}
    arcs, sharing = [], defaultdict(list)
    for head, premises, guards in (rule for rule in rules if rule.head not in gates):
        ends = node_of[premises[0]] if premises else _SOURCE, node_of[head]
        arcs.append((*ends, guards[0] if guards else None))
        for guard in guards:
            sharing[guard.variable].append(ends)
    if any(others not in ([], [first[::-1]]) for first, *others in sharing.values()):
        return None
    return _Network(node_of, arcs, {node_of[x]: rule.guards[0] for x, rule in gates.items()})


def _reached(
    nodes: int, network: _Network, ledger: Ledger, price: float
) -> Generator[float, None, Values]:
    """Return the weight of each set of nodes, as a mask, being just those that are reached."""
    semiring = ledger.semiring
    times, plus, one, zero = semiring.times, semiring.plus, semiring.one, semiring.zero

    def chances(guard: Guard | None) -> Values:
        if guard is None:
            return np.array([zero, one])
        return ledger.chances(guard.variable, (~guard.mask, guard.mask)).ravel()

    fails, holds = np.full((nodes + 1, nodes), one), np.full((nodes + 1, nodes), zero)
    for start, end, guard in network.arcs:
        no, yes = chances(guard)
        holds[start, end] = plus(holds[start, end], times(fails[start, end], yes))
        fails[start, end] = times(fails[start, end], no)
    gates = np.array([chances(network.gates.get(node)) for node in range(nodes)])

    def spread(waiting: Values, taken: Indices, others: Indices) -> Values:
        """Draw the arcs from the node that each column takes to its other nodes, the last first."""
        found, size = np.empty((1 << len(others), len(taken))), len(waiting)
        found[:size] = times(waiting, gates[taken, 1]) if taken[0] != _SOURCE else waiting
        pairs = zip(fails[taken, others[::-1]], holds[taken, others[::-1]], strict=True)
        for bit, (no, yes) in enumerate(pairs):
            halves = found[: max(size, 2 << bit)].reshape(-1, 2, 1 << bit, len(taken))
            before, after = halves[:, 0], halves[:, 1]
            if 1 << bit < size:
                plus(after, times(before, yes), out=after)
            else:  # it comes before the node that is taken, so it did not wait
                after[:] = times(before, yes)
            before[:] = times(before, no)
        if network.gates and taken[0] != _SOURCE:
            plus(found[:size], times(waiting, gates[taken, 0]), out=found[:size])
        return found

    every = np.arange(1 << nodes)
    sizes, column, weights = np.bitwise_count(every), every.copy(), np.empty(len(every))
    sets = every[:1]
    layer = spread(np.full((1, 1), one), np.array([_SOURCE]), np.arange(nodes)[:, None]).T
    for left in range(nodes, 0, -1):
        weights[sets] = layer[:, 0]
        others = (~sets[:, None] >> np.arange(nodes) & 1).nonzero()[1].reshape(-1, left)
        larger = every[sizes == nodes - left + 1]
        column[larger] = np.arange(len(larger))
        following = semiring.zeros((len(larger), 1 << left - 1))
        for place in range(left):
            first, order = 1 << left - 1 - place, others[:, place].argsort(kind="stable")
            taken, rest = others[order, place], np.delete(others[order], place, 1).T
            found = spread(layer[order, first : 2 * first].T, taken, rest).T
            ends = column[sets[order] | 1 << taken]
            # Sets that take the same node stay distinct.
            cuts = np.flatnonzero(np.diff(taken)) + 1
            for own, some in zip(np.split(ends, cuts), np.split(found, cuts), strict=True):
                following[own] = plus(following[own], some)
            yield price * found.size
        sets, layer = larger, following
    weights[sets] = layer[:, 0]
    return weights
