"""Whether the edges of a cycle work one way or both ways, which decides what its tables cost."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Literal, TypeAlias

from plp.ir.program import TRUE
from plp.theory.factors.graph import Factor, Variable

Edges: TypeAlias = Literal["one way", "both ways", "several premises"]


def usual_edges(factors: Sequence[Factor], most_uses: int) -> Edges:
    """Tell what most rules on cycles are. Two make an edge both ways if they are converses,
    and their guards rest on a variable that little else does."""
    rules = [(f, f.layout.derivation.atoms) for f in factors if f.layout.derivation]
    if not rules:
        return "both ways"
    uses = Counter(chain.from_iterable(factor.scope for factor in factors))
    inputs = {
        f.scope[-1]: f.scope
        for f in reversed(factors)
        if f.scope and not f.layout.derivation and _is_certain(f)
    }
    linear = [(factor, atoms) for factor, atoms in rules if len(atoms) == 2]
    guards: defaultdict[tuple[Variable, ...], set[Variable]] = defaultdict(set)
    for factor, atoms in linear:
        ends = tuple(factor.scope[place] for place in atoms)
        for guard in set(factor.scope).difference(ends) if _is_certain(factor) else ():
            guards[ends].update(inputs.get(guard, [guard]))
    two_way = sum(
        any(uses[edge] <= most_uses for edge in own & guards.get(ends[::-1], set()))
        for ends, own in guards.items()
    )
    recursive = sum(len(atoms) > 1 for _, atoms in rules)
    if 2 * (len(linear) - two_way) > recursive:
        return "one way"
    return "both ways" if 2 * len(linear) > recursive else "several premises"


def _is_certain(factor: Factor) -> bool:
    return set(factor.weights) == {TRUE}
