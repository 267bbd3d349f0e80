"""Ways to cut a theory into parts that can be dealt with one by one."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from plp.graphs import Partition, reachable
from plp.ir.program import Atom, Body, Literal
from plp.theory.rewrites.nested_gates import nested_disjunctions
from plp.theory.theory import Node, Theory, literals_of


def independent_parts(theory: Theory) -> list[Theory]:
    """Return the connected pieces of what the evidence and the kept literals depend on."""
    evidence, kept = theory.evidence, theory.kept
    pieces, bodies, reads = Partition[int](), theory.bodies, theory.reads
    reached_from: dict[Node, Node] = {}
    for root in theory.nodes([*evidence, *kept]):
        queue, met = [root], set()
        for node in queue:
            if node in reached_from:
                met.add(reached_from[node])
            else:
                reached_from[node] = root
                if node in bodies:
                    queue += reads(node)
        for other in met:
            pieces.unite(other, root)
    piece_of = {root: pieces.find(root) for root in set(reached_from.values())}
    if len(set(piece_of.values())) == 1 and len(reached_from) == _size(theory):
        return [theory]
    members: defaultdict[Node, tuple[list[int], ...]] = defaultdict(lambda: ([], [], []))
    for node, root in reached_from.items():
        members[piece_of[root]][0].append(node)
    for index, literals in ((1, evidence), (2, kept)):
        for literal, node in zip(literals, theory.nodes(literals), strict=True):
            members[piece_of[reached_from[node]]][index].append(literal)
    return [theory.restricted(*piece) for piece in members.values()]


def _size(theory: Theory) -> int:
    return len(theory.bodies) + len(theory.choices)


def cones(theory: Theory) -> Iterator[tuple[Collection[Node], list[Literal]]]:
    """Yield cones that each hold all the evidence, each with the kept literals first met in it."""
    given = theory.given
    waiting: dict[Node, list[Literal]] = {}
    for literal, node in zip(theory.kept, theory.nodes(theory.kept), strict=True):
        waiting.setdefault(node, []).append(literal)

    def reads_beyond(node: Node) -> Collection[Node]:
        return () if node in given else theory.reads(node)

    for top in [*reversed(list(theory.bodies)), *waiting]:
        if top in waiting:
            nodes = given | reachable([top], reads_beyond)
            yield nodes, [literal for x in waiting.keys() & nodes for literal in waiting.pop(x)]


def beyond(theory: Theory, literals: Sequence[Literal]) -> tuple[Theory, list[Atom]]:
    """Return the part that can be run forward from these literals' cone, and the atoms it reads."""
    inner, names = theory.cone(literals), theory.ground.names
    # The other heads of a disjunction go along, so that its table stays in one piece.
    labels = {x for choice in theory.choices if choice[0] in inner for x in choice}
    labels = {outcome for outcome in labels if names[outcome] is None}
    heads = [a for a, bodies in theory.bodies.items() if not labels.isdisjoint(literals_of(bodies))]
    if not inner.issuperset(heads):
        inner |= theory.cone(heads)
    outer = [x for x in chain(theory.bodies, (c[0] for c in theory.choices)) if x not in inner]
    rest = theory.restricted(outer, (), theory.kept)
    # A noisy-or that the rest read could not be merged into its reader. So the rest derives it.
    nested = nested_disjunctions(theory.restricted(inner, literals, ())) & rest.atoms
    if noisy := [x for x in nested if all(_has_label(theory, own) for own in theory.bodies[x])]:
        inner.difference_update(noisy)
        rest = theory.restricted([*outer, *noisy], (), theory.kept)
    read = sorted(rest.atoms)
    return rest, [x for x, node in zip(read, theory.nodes(read), strict=True) if node in inner]


def _has_label(theory: Theory, body: Body) -> bool:
    return bool(body) and body[-1] in theory.choice_of
