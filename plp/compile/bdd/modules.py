"""Rewrite a part as conjunctions, and find its modules: gates that share nothing with the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Node, Theory, literals_of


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
    """Return the modules, after making one of each gate's inputs that nothing else reads."""
    modules, fresh = _modules(gates), count(unused_atom(gates))
    uses = Counter(gates.nodes(gates.literals()))
    bodies: dict[Atom, Sequence[Body]] = {}
    for atom, own in gates.bodies.items():
        if atom not in gates.cycle_of:
            private = {
                literal: None
                for literal, node in zip(own[0], gates.nodes(own[0]), strict=True)
                if uses[node] == 1 and (node in modules or node not in gates.bodies)
            }
            if 1 < len(private) < len(own[0]):
                modules.add(group := next(fresh))
                bodies[group] = [tuple(private)]
                own = [(group, *(x for x in own[0] if x not in private))]
        bodies[atom] = own
    return replace(gates, bodies=bodies), modules


def _modules(gates: Theory) -> set[Atom]:
    """Return the gates whose inputs are all met between entering and leaving them.

    This is the linear test of Dutuit and Rauzy (1996).
    """
    first: dict[Node, int] = {}
    last: dict[Node, int] = {}
    left: dict[Node, int] = {}
    roots = gates.nodes([*gates.evidence, *gates.kept])
    for date, (node, is_leaving) in enumerate(depth_first(roots, gates.reads)):
        first.setdefault(node, date)
        (left if is_leaving else last)[node] = date
    spans: dict[Node, tuple[float, float]] = {node: (first[node], last[node]) for node in first}
    modules = set()
    for atoms in gates.components():
        if not (below := [spans[node] for atom in atoms for node in gates.reads(atom)]):
            continue
        start, end = min(x for x, _ in below), max(x for _, x in below)
        for atom in atoms:
            if atom not in gates.cycle_of and first[atom] < start and end < left[atom]:
                modules.add(atom)
            spans[atom] = min(start, first[atom]), max(end, last[atom])
    return modules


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
