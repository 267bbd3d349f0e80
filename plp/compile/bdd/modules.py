"""Rewrite a part as conjunctions, and find its modules: gates that share nothing with the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, pairwise
from sys import maxsize
from typing import TypeAlias

from plp.graphs import Partition
from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Node, Theory, literals_of

_Span: TypeAlias = tuple[int, int]


def as_conjunctions(part: Theory) -> Theory:
    """Give each atom outside a cycle one body, into which the gates that only it reads are merged.

    A disjunction becomes a negated conjunction. Evidence and kept literals keep their places.
    """
    uses, fresh = part.uses, count(unused_atom(part))
    bodies: dict[Atom, Sequence[Body]] = {}
    meaning: dict[Literal, Literal] = {}
    private: set[Atom] = set()

    def now(literals: Sequence[Literal]) -> Body:
        return tuple(map(meaning.get, literals, literals))

    def conjunction(literals: Sequence[Literal]) -> Literal:
        if len(literals) == 1:
            return literals[0]
        merged = (bodies.pop(x)[0] if x in private else (x,) for x in literals)
        bodies[gate := next(fresh)] = [tuple(dict.fromkeys(literals_of(merged)))]
        private.add(gate)
        return gate

    for atom, own in part.bodies.items():
        if atom in part.cycle_of:
            bodies[atom] = list(map(now, own))
        else:
            found = -conjunction([-conjunction(now(body)) for body in own])
            meaning[atom], meaning[-atom] = found, -found
            if uses[atom] > 1:
                private.discard(abs(found))
    return replace(part, bodies=bodies, evidence=now(part.evidence), kept=now(part.kept))


def with_modules(gates: Theory) -> tuple[Theory, set[Atom]]:
    """Return the modules, after making one of each group of a gate's inputs that shares nothing.

    This is the linear test of Dutuit and Rauzy (1996): in a walk, all that lies below a module is
    met between entering and leaving it.
    """
    spans, visits = _dates(gates)
    uses = Counter(gates.nodes(gates.literals()))
    modules, fresh = set[Atom](), count(unused_atom(gates))
    bodies: dict[Atom, Sequence[Body]] = {}

    def module(literals: Sequence[Literal]) -> Literal:
        if len(literals) == 1:
            return literals[0]
        bodies[group := next(fresh)] = [tuple(literals)]
        modules.add(group)
        return group

    for atom, own in gates.bodies.items():
        if atom not in gates.cycle_of and own[0]:
            alone, linked = [], []
            for literal, node in zip(own[0], gates.nodes(own[0]), strict=True):
                if uses[node] == 1 and (node in modules or node not in gates.bodies):
                    alone.append([literal])
                else:
                    linked.append((spans[node], literal))
            groups, shared = _apart(sorted(linked), visits[atom])
            groups += alone
            if not shared:
                modules.add(atom)
            if groups and (shared or len(groups) > 1):
                private = list(map(module, groups))
                rest = filter(shared.__contains__, own[0])
                own = [(module(private), *rest) if shared else tuple(private)]
        bodies[atom] = own
    return replace(gates, bodies=bodies), modules


def _apart(
    inputs: Sequence[tuple[_Span, Literal]], visit: _Span
) -> tuple[list[list[Literal]], set[Literal]]:
    """Group sorted inputs that overlap. Return the groups inside the visit, and all the rest."""
    groups, shared, start, end = list[list[Literal]](), set[Literal](), 0, -1
    group: list[Literal] = []
    for (first, last), literal in (*inputs, ((maxsize, maxsize), 0)):
        if first > end:
            if visit[0] < start and end < visit[1]:
                groups.append(group)
            else:
                shared.update(group)
            group, start = [], first
        group.append(literal)
        end = max(end, last)
    return groups, shared


def _dates(gates: Theory) -> tuple[dict[Node, _Span], dict[Node, _Span]]:
    """Return when a walk first and last meets anything of each cone, and when it is inside it."""
    first: dict[Node, int] = {}
    last: dict[Node, int] = {}
    left: dict[Node, int] = {}
    roots = gates.nodes([*gates.evidence, *gates.kept])
    for date, (node, is_leaving) in enumerate(depth_first(roots, gates.reads)):
        first.setdefault(node, date)
        (left if is_leaving else last)[node] = date
    spans = {node: (first[node], last[node]) for node in first}
    for atoms in gates.components():
        below = [spans[node] for atom in atoms for node in (atom, *gates.reads(atom))]
        spans |= dict.fromkeys(atoms, (min(below)[0], max(end for _, end in below)))
    return spans, {node: (first[node], left[node]) for node in first}


def inseparable(part: Theory) -> int:
    """Return the most choices that rules tie into one diagram. This is far quicker than modules.

    What a rule reads is in that rule's diagram if anything else reads it too.
    """
    uses, tied = Counter(part.nodes(part.literals())), Partition[int]()
    for body in chain(*part.bodies.values()):
        for one, other in pairwise(node for node in part.nodes(body) if uses[node] > 1):
            tied.unite(one, other)
    return max(Counter(tied.find(choice[0]) for choice in part.choices).values(), default=0)


def depth_first(
    roots: Iterable[Node], inputs: Callable[[Node], Iterable[Node]]
) -> Iterator[tuple[Node, bool]]:
    """Yield each meeting of a node with False, and with True once all its inputs have been met."""
    seen: set[Node] = set()
    path = [(0, iter(roots))]
    while path:
        for node in path[-1][1]:
            yield node, False
            if node not in seen:
                seen.add(node)
                path.append((node, iter(inputs(node))))
                break
        else:
            if node := path.pop()[0]:
                yield node, True


def unused_atom(part: Theory) -> Atom:
    return max(len(part.ground.names), max(chain(part.bodies, *part.choices)) + 1)
