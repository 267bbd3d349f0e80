"""The strongly connected components of a ground program, and the check that it is stratified."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from plp.errors import NegativeCycleError
from plp.ground.program import TRUE, Atom, Body, GroundProgram, Literal
from plp.limits import Monitor
from plp.logic.part import Part
from plp.syntax.writer import write_term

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
        return Part(bodies | dict(self.bodies), self.cycles, choices, evidence, kept)


def literals_of(bodies: Iterable[Body]) -> Iterator[Literal]:
    return chain.from_iterable(bodies)


def stratify(ground: GroundProgram, monitor: Monitor) -> StratifiedProgram:
    """Order the atoms so that each is settled before a rule negates it."""
    with monitor.stage("stratify") as stage:
        bodies: defaultdict[Atom, list[Body]] = defaultdict(list)
        for head, body, _ in ground.rules:
            bodies[head].append(body)
        observed = (observation.literal for observation in ground.evidence)
        asked = chain(ground.queries.values(), ground.observable.values(), observed)
        ordered, cycles = order_atoms(map(abs, asked), bodies, monitor)
        for cycle in cycles:
            _refuse_negation(ground, bodies, set(cycle))
        stage.figures |= {"atoms": len(ordered), "cycles": len(cycles)}
        return StratifiedProgram(ground, ordered, cycles)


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


def _refuse_negation(ground: GroundProgram, bodies: Bodies, component: set[Atom]) -> None:
    negations = {-atom for atom in component}
    if all(negations.isdisjoint(literals_of(bodies[atom])) for atom in component):
        return
    head, literal, clause = next(
        (head, literal, clause)
        for head, body, clause in ground.rules
        if head in component
        for literal in body
        if literal in negations
    )
    cycle = [literal, *_shortest_path(bodies, component, -literal, head)]
    raise NegativeCycleError(
        f"a cycle runs through negation: {describe_cycle(ground, cycle)}",
        clause.span,
        hint="to choose between atoms, write a disjunction: `0.5::a; 0.5::b.`",
    )


def _shortest_path(bodies: Bodies, within: set[Atom], start: Atom, goal: Atom) -> list[Literal]:
    """The literals through which `start` depends on `goal`."""
    came_by: dict[Atom, tuple[Atom, Literal]] = {start: (start, start)}
    queue = [start]
    for atom in queue:
        for literal in literals_of(bodies[atom]):
            if abs(literal) in within and abs(literal) not in came_by:
                came_by[abs(literal)] = atom, literal
                queue.append(abs(literal))
    path = []
    while goal != start:
        goal, literal = came_by[goal]
        path.append(literal)
    return path[::-1]


def describe_cycle(ground: GroundProgram, cycle: Sequence[Literal]) -> str:
    """As `a -> \\+b -> a`. An auxiliary atom hands its sign on to the next named one."""
    steps: list[tuple[str, str]] = []
    last_named = max(i for i, step in enumerate(cycle) if ground.names[abs(step)] is not None)
    negated = False
    for literal in [*cycle[last_named + 1 :], *cycle[: last_named + 1]]:
        negated |= literal < 0
        if (name := ground.names[abs(literal)]) is not None:
            steps.append(("\\+" if negated else "", write_term(name)))
            negated = False
    return " -> ".join([steps[-1][1], *(sign + name for sign, name in steps)])
