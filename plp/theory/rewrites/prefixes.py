"""Give long bodies one gate for each prefix that they share, as the paths of a trie do.

"The first that holds" is written with ever longer bodies, each of which ties all its atoms
together. With shared prefixes, a body is an earlier gate and one more literal.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count, filterfalse

from plp.costs import COSTS, Costs
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.syntax.terms import struct
from plp.theory.rewrites.gates import Gates
from plp.theory.theory import Theory, literals_of

_ROOT = 0


class _Trie:
    """Its nodes are the prefixes of some bodies, with their literals put in one order."""

    def __init__(self, arrange: Callable[[Body], Iterable[Literal]]) -> None:
        self.arrange = arrange
        self.child: dict[tuple[int, Literal], int] = {}
        self.ends: dict[Body, int] = {}

    def add(self, body: Body) -> None:
        node, child = _ROOT, self.child
        for literal in self.arrange(body):
            node = child.get((node, literal)) or child.setdefault((node, literal), len(child) + 1)
        self.ends[body] = node

    def add_if_prefix(self, body: Body) -> None:
        node = _ROOT
        for literal in self.arrange(body):
            if not (node := self.child.get((node, literal), _ROOT)):
                return
        self.ends[body] = node


def share_prefixes(theory: Theory, monitor: Monitor, costs: Costs = COSTS) -> Theory:
    if max(map(len, chain.from_iterable(theory.bodies.values())), default=0) < costs.long_body:
        return theory
    acyclic = {a: own for a, own in theory.bodies.items() if a not in theory.cycle_of}
    long = [body for own in acyclic.values() for body in _long(own, costs)]
    uses = Counter(literals_of(long))
    if uses.total() <= costs.prefix_gain * len(uses):
        return theory
    # A rule's own label stays in the rule.
    private = {outcome for outcome in theory.choice_of if uses[outcome] + uses[-outcome] < 2}
    if not (trie := _small_trie(theory, long, private, monitor, costs)):
        return theory
    for body in filterfalse(trie.ends.__contains__, chain.from_iterable(acyclic.values())):
        if len(body) > 1:
            trie.add_if_prefix(body)
    return _with_gates(theory, acyclic, trie, private)


def _long(bodies: Sequence[Body], costs: Costs) -> list[Body]:
    """Return the long bodies, unless they are so many that one table would hold them."""
    long = [body for body in bodies if len(body) >= costs.long_body]
    rows = 1 << max(map(len, long), default=0)
    return long if costs.table_size.per_case * len(long) < rows else []


def _small_trie(
    theory: Theory, bodies: Sequence[Body], private: set[Literal], monitor: Monitor, costs: Costs
) -> _Trie | None:
    """Try causes first, then the written order, and then its reverse."""
    atoms = chain(sorted(theory.choice_of), theory.bodies)
    place = {literal: index for index, atom in enumerate(atoms) for literal in (atom, -atom)}
    is_private, most = private.__contains__, sum(map(len, bodies)) / costs.prefix_gain
    for trie in (
        _Trie(lambda body: sorted(filterfalse(is_private, body), key=place.__getitem__)),
        _Trie(lambda body: filterfalse(is_private, body)),
        _Trie(lambda body: filterfalse(is_private, reversed(body))),
    ):
        for body in bodies:
            monitor.check()
            trie.add(body)
            if len(trie.child) > most:
                break
        else:
            return trie
    return None


def _with_gates(
    theory: Theory, acyclic: Mapping[Atom, Sequence[Body]], trie: _Trie, private: set[Literal]
) -> Theory:
    """Cut all paths at the atoms where one forks. The plan orders the literals between cuts."""
    edges = [(_ROOT, 0), *trie.child]
    forks = Counter(chain((parent for parent, _ in trie.child), trie.ends.values()))
    cuts = {abs(edges[node][1]) for node, ways in forks.items() if ways > 1}
    gates, serial = Gates(theory), count()
    stands_for: dict[int, Body] = {_ROOT: ()}

    def shortened(end: int) -> Body:
        path, node = [], end
        while node not in stands_for:
            path.append(node)
            node = edges[node][0]
        body = stands_for[node]
        for node in reversed(path):
            body += (literal := edges[node][1],)
            if abs(literal) in cuts:
                # Named alike, the prefixes that end in one atom are tried as one variable's values.
                name = struct("prefix", (abs(literal), next(serial)))
                body = stands_for[node] = (gates.gate([body], name),)
        return body

    for atom, bodies in theory.bodies.items():
        if atom in acyclic and not trie.ends.keys().isdisjoint(bodies):
            bodies = [
                (*shortened(end), *filter(private.__contains__, body))
                if (end := trie.ends.get(body))
                else body
                for body in bodies
            ]
        gates.bodies[atom] = bodies
    return gates.theory()
