"""The offers for a network that are made before the tables are planned, which may then be spared.

This module loads nothing heavy, as it is asked about every part.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from plp.compile.offers import Job, Offer
from plp.ir.program import Atom
from plp.theory.theory import literals_of

_MOSTLY = 0.8


def offers(job: Job) -> Iterator[Offer]:
    part, costs = job.part, job.context.costs
    if len(part.cycles) != 1:
        return
    cycle = set(part.cycles[0])
    arcs = {(x, atom) for atom in cycle for x in literals_of(part.bodies[atom]) if x in cycle}
    least, most = costs.dense_cycle
    is_dense = least <= len(cycle) <= most and len(arcs) >= costs.dense_rules * len(cycle)
    if is_dense and job.context.needs.once and not job.joint:
        from plp.compile.states import subsets

        if offer := subsets.offer(job):
            yield offer
            return
    least, most = costs.early_network
    is_two_way = sum(arc[::-1] in arcs for arc in arcs) >= _MOSTLY * len(arcs)
    goals = {abs(x) for x in (*part.kept, *part.evidence)}.intersection(part.bodies)
    is_network = is_two_way and least <= len(arcs) <= most and len(goals) <= costs.most_goals
    if is_network and not _is_narrow(arcs, costs.narrow_network):
        from plp.compile.states import offers as states

        yield from states.offers(job)


def _is_narrow(arcs: Iterable[tuple[Atom, Atom]], width: int) -> bool:
    """Tell whether each atom in turn can be eliminated with so few neighbours."""
    near: defaultdict[Atom, set[Atom]] = defaultdict(set)
    for one, other in arcs:
        near[one].add(other)
        near[other].add(one)
    while near:
        if len(bag := near.pop(atom := min(near, key=lambda x: len(near[x]))) - {atom}) > width:
            return False
        for other in bag:
            near[other] = (near[other] | bag) - {atom, other}
    return True
