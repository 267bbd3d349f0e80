"""Move a circuit from a linear vtree onto regions that are intervals of the same order."""

from collections.abc import Sequence

import numpy as np

from plp.algebra.circuits import LayeredCircuit
from plp.algebra.layered import ONE, Layer, matches, substituted, trimmed
from plp.algebra.properties import PropertyError
from plp.algebra.regions import Regions
from plp.circuit.wiring import Indices, Sparse


def is_linear(regions: Regions) -> bool:
    """Tell whether the regions are a vtree that splits off one atom at a time."""
    splits = (split for region in range(len(regions.nodes)) for split in regions.splits(region))
    return regions.is_vtree and not any(all(map(regions.splits, split)) for split in splits)


def restructure(circuit: LayeredCircuit, regions: Regions) -> LayeredCircuit:
    """Move a circuit onto regions. A row of an interval is a pair of states, before and after it.

    So with at most h rows in a region of `circuit`, a split gets at most h^3 products.
    """
    if set(circuit.atoms) != set(regions.atoms):
        odd = min(set(circuit.atoms) ^ set(regions.atoms))
        raise PropertyError("compatible", f"only one of the two has the atom `{odd}`")
    if not is_linear(circuit.regions):
        hint = 'compile it with `vtree="linear"`'
        raise PropertyError("linear", "only a circuit on a linear vtree can be restructured", hint)
    for last_two_swapped in (False, True):
        automaton = _automaton(circuit, last_two_swapped)
        steps, scopes = list(automaton.values()), regions.scopes(list(automaton))
        if not any(scope & (scope + (scope & -scope)) for scope in scopes):
            return LayeredCircuit(regions, trimmed(regions, _intervals(steps, regions, scopes)))
    message = "the regions are not contiguous in the order of the linear vtree"
    raise PropertyError("contiguous", message, "give the atoms of both in one order")


def _automaton(circuit: LayeredCircuit, last_two_swapped: bool) -> dict[str, Layer]:
    """Read a linear circuit as a weighted automaton, and return its transitions at each atom.

    One leads from the state `out`, on the truth value `left`, to the state `right`.
    """
    regions, automaton = circuit.regions, {}
    region = len(regions.nodes) - 1
    while splits := regions.splits(region):
        (leaf, rest), (layer,) = splits[0], circuit.layers[region]
        if regions.splits(leaf) or (last_two_swapped and not regions.splits(rest)):
            leaf, rest, layer = rest, leaf, layer.swapped()
        automaton[str(regions.nodes[leaf])] = substituted(layer, *circuit.layers[leaf])
        region = rest
    return {**automaton, str(regions.nodes[region]): circuit.layers[region][0]}


def _intervals(
    steps: Sequence[Layer], regions: Regions, scopes: Sequence[int]
) -> list[list[Layer]]:
    states = 1 + max(int(x.max(initial=0)) for s, _ in steps for x in (s.out, s.right))
    pairs: list[tuple[Indices, Indices]] = []
    layers = []
    for region, scope in enumerate(scopes):
        products = []
        for left, right in regions.splits(region):
            early, late = sorted((left, right), key=scopes.__getitem__)
            ones, others = matches(pairs[early][1], pairs[late][0])
            keys = pairs[early][0][ones] * states + pairs[late][1][others]
            rows = (ones, others) if early == left else (others, ones)
            products.append((*rows, keys, np.broadcast_to(ONE, (len(keys), 2))))
        if not products:
            step, weights = steps[scope.bit_length() - 1]
            keys = step.out.astype(np.intp) * states + step.right
            products.append((step.left, 0 * step.left, keys, weights))
        distinct = np.unique(np.concatenate([[0], *(keys for _, _, keys, _ in products)]))
        pairs.append(np.divmod(distinct, states))
        layers.append(
            [
                Layer(Sparse(len(distinct), ones, others, distinct.searchsorted(keys)), w).merged()
                for ones, others, keys, w in products
            ]
        )
    return layers
