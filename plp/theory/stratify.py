"""The strongly connected components of a ground program, and the check that it is stratified."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from plp.ir.program import TRUE, Atom, Body, Choice, GroundProgram, Literal
from plp.limits import Monitor, collector_paused
from plp.theory.theory import Part

Bodies = Mapping[Atom, Sequence[Body]]


@dataclass(frozen=True, slots=True)
class StratifiedProgram:
    """What the questions of a ground program depend on, with no cycle through negation."""

    ground: GroundProgram
    bodies: Bodies
    """Of the atoms that have rules, each after those it depends on, a cycle's atoms together."""
    cycles: Sequence[Sequence[Atom]]

    def whole(self) -> Part:
        """All of it, unsimplified. `TRUE` is an atom with one empty body here."""
        ground = self.ground
        evidence = [observation.literal for observation in ground.evidence]
        kept = [*ground.queries.values(), *ground.observable.values()]
        mentioned = set(map(abs, chain(evidence, kept, *map(literals_of, self.bodies.values()))))
        choices = [c.outcomes for c in ground.choices if not mentioned.isdisjoint(c.outcomes)]
        undefined = mentioned.difference(self.bodies, *choices)
        bodies: dict[Atom, Sequence[Body]] = {
            atom: [()] if atom == TRUE else [] for atom in sorted(undefined)
        }
        return Part(bodies | dict(self.bodies), self.cycles, choices, evidence, kept, ground.names)


def literals_of(bodies: Iterable[Body]) -> Iterator[Literal]:
    return chain.from_iterable(bodies)


@collector_paused()
def stratify(
    ground: GroundProgram, monitor: Monitor, adjustable: Collection[Choice] = ()
) -> StratifiedProgram:
    """Order the atoms so that each is settled before a rule negates it.

    A cycle through negation is rewritten if every world has a two-valued model, and is an error
    otherwise. Outcomes of probability zero count as possible only for `adjustable` choices.
    """
    with monitor.stage("stratify") as stage:
        bodies: defaultdict[Atom, list[Body]] = defaultdict(list)
        for head, body, _ in ground.rules:
            bodies[head].append(body)
        observed = (observation.literal for observation in ground.evidence)
        asked = chain(ground.queries.values(), ground.observable.values(), observed)
        ordered, cycles = order_atoms(map(abs, asked), bodies, monitor)
        if tangled := [cycle for cycle in cycles if _negates_itself(cycle, bodies)]:
            from plp.theory.negation.wellfounded import unroll_negation

            return stratify(unroll_negation(ground, tangled, monitor, adjustable), monitor)
        stage.figures |= {"atoms": len(ordered), "cycles": len(cycles)}
        return StratifiedProgram(ground, ordered, cycles)


def _negates_itself(cycle: Sequence[Atom], bodies: Bodies) -> bool:
    negations = {-atom for atom in cycle}
    return any(not negations.isdisjoint(literals_of(bodies[atom])) for atom in cycle)


def order_atoms(
    roots: Iterable[Atom], bodies: Bodies, monitor: Monitor
) -> tuple[dict[Atom, Sequence[Body]], list[list[Atom]]]:
    """The definitions that `roots` depend on, dependencies first, and the cycles among them."""
    defined = set(bodies)
    looping = set()

    def dependencies(atom: Atom) -> set[Atom]:
        if not atom % 1024:
            monitor.check()
        found = defined.intersection(map(abs, literals_of(bodies[atom])))
        if atom in found:
            looping.add(atom)
        return found

    components = strongly_connected(filter(defined.__contains__, roots), dependencies)
    ordered = {atom: bodies[atom] for component in components for atom in component}
    return ordered, [atoms for atoms in components if len(atoms) > 1 or atoms[0] in looping]


def strongly_connected(
    roots: Iterable[int], successors: Callable[[int], Iterable[int]]
) -> list[list[int]]:
    """The components that `roots` reach, each after those that it reaches (Gabow's algorithm)."""
    components: list[list[int]] = []
    unfinished: list[int] = []
    boundaries: list[int] = []
    place: dict[int, int] = {}  # in `unfinished`, or -1 once the node's component is complete
    path = [(-1, iter(roots))]
    while True:
        start, rest = path[-1]
        for node in rest:
            seen = place.get(node)
            if seen is None:
                place[node] = seen = len(unfinished)
                unfinished.append(node)
                boundaries.append(seen)
                path.append((seen, iter(successors(node))))
                break
            while 0 <= seen < boundaries[-1]:
                boundaries.pop()
        else:
            path.pop()
            if not path:
                return components
            if boundaries[-1] == start:
                components.append(unfinished[boundaries.pop() :])
                del unfinished[start:]
                for node in components[-1]:
                    place[node] = -1
