"""The rules and choices that some literals depend on, in the order of their dependencies."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse
from typing import TypeAlias

from plp.graphs import reachable, strongly_connected
from plp.ir.program import TRUE, Atom, Body, GroundProgram, Literal
from plp.limits import Monitor

Bodies: TypeAlias = Mapping[Atom, Sequence[Body]]
Outcomes: TypeAlias = tuple[Atom, ...]
Node: TypeAlias = Atom
"""An atom that has rules, or the first outcome of a choice, which stands for the whole choice."""


class Contradiction(Exception):
    """No world satisfies the evidence."""


@dataclass(frozen=True, eq=False)
class Theory:
    """A piece of a ground program that mentions nothing outside itself.

    Its atoms keep their numbers, and each is a key of `bodies` or an outcome in `choices`.
    """

    ground: GroundProgram
    """It supplies the names and the probabilities."""
    bodies: Bodies
    """An atom comes after those that it depends on, and the atoms of one cycle stand together."""
    cycles: Sequence[Sequence[Atom]]
    """The strongly connected components that hold a cycle."""
    choices: Sequence[Outcomes]
    """For each choice, the outcomes that can occur. Exactly one of them is true."""
    evidence: Sequence[Literal]
    """Worlds in which one of these fails get no weight."""
    kept: Sequence[Literal]
    """The literals that a task wants to know about."""

    @cached_property
    def rules(self) -> int:
        return sum(map(len, self.bodies.values()))

    @cached_property
    def choice_of(self) -> dict[Atom, Outcomes]:
        return {outcome: choice for choice in self.choices for outcome in choice}

    @cached_property
    def cycle_of(self) -> dict[Atom, Sequence[Atom]]:
        return {atom: cycle for cycle in self.cycles for atom in cycle}

    @cached_property
    def atoms(self) -> set[Atom]:
        """The atoms that are mentioned, which need not be all the outcomes of a choice."""
        return set(map(abs, self.literals()))

    @cached_property
    def uses(self) -> Counter[Atom]:
        """How often each atom is mentioned."""
        return Counter(map(abs, self.literals()))

    @cached_property
    def coins(self) -> set[Atom]:
        """The first outcomes of the two-way choices that one literal alone reads."""
        uses = self.uses
        pairs = (choice.first for choice in self.ground.choices if len(choice.probabilities) == 2)
        return {first for first in pairs if uses[first] == 1 and first + 1 not in uses}

    @cached_property
    def states(self) -> frozenset[Atom]:
        """The outcomes of the choices with several heads, which are the states of one variable."""
        return frozenset(x for own in self.ground.choices if own.heads[1:] for x in own.outcomes)

    def literals(self) -> Iterator[Literal]:
        """Yield every use of a literal: as evidence, as kept, or in a body."""
        return chain(self.evidence, self.kept, *map(literals_of, self.bodies.values()))

    def components(self) -> list[Sequence[Atom]]:
        """Return each cycle, and each other derived atom alone, after all that it depends on."""
        cycle_of = self.cycle_of
        return [atoms for atom in self.bodies if (atoms := cycle_of.get(atom, [atom]))[0] == atom]

    def negates(self, cycle: Sequence[Atom]) -> bool:
        """Tell whether a cycle runs through negation, as none does after `stratify`."""
        negations = {-atom for atom in cycle}
        return any(not negations.isdisjoint(literals_of(self.bodies[atom])) for atom in cycle)

    def nodes(self, literals: Iterable[Literal]) -> list[Node]:
        atoms = list(map(abs, literals))
        return list(map(self.first_outcome.get, atoms, atoms))

    def reads(self, node: Node) -> Collection[Node]:
        """Return the nodes that the rules of this one mention."""
        if node not in self.bodies:
            return ()
        if node not in self._reads:
            self._reads[node] = set(self.nodes(literals_of(self.bodies[node])))
        return self._reads[node]

    def cone(self, literals: Iterable[Literal]) -> set[Node]:
        """Return the nodes of these literals, and all that they depend on."""
        return reachable(self.nodes(literals), self.reads)

    @cached_property
    def given(self) -> set[Node]:
        """The cone of the evidence."""
        return self.cone(self.evidence)

    def restricted(
        self, nodes: Collection[Node], evidence: Sequence[Literal], kept: Sequence[Literal]
    ) -> "Theory":
        """Return the part that is made of `nodes`, which must hold all that they depend on."""
        position, cycle_of = self._position, self.cycle_of
        atoms = sorted(filter(position.__contains__, nodes), key=position.__getitem__)
        cycles = [cycle_of[a] for a in atoms if a in cycle_of and cycle_of[a][0] == a]
        choices = [self.choice_of[node] for node in nodes if node not in position]
        bodies = {atom: self.bodies[atom] for atom in atoms}
        part = Theory(self.ground, bodies, cycles, choices, evidence, kept)
        vars(part)["_reads"] = self._reads
        return part

    def asking(self, evidence: Sequence[Literal], kept: Sequence[Literal]) -> "Theory":
        """Return the same rules and choices, with their indices, for other questions."""
        other = copy(self)
        vars(other).update(evidence=evidence, kept=kept)
        for name in "atoms", "uses", "coins":
            vars(other).pop(name, None)
        if evidence is not self.evidence:
            vars(other).pop("given", None)
        return other

    @cached_property
    def first_outcome(self) -> dict[Atom, Atom]:
        return {outcome: choice[0] for choice in self.choices for outcome in choice}

    @cached_property
    def _position(self) -> dict[Atom, int]:
        return {atom: index for index, atom in enumerate(self.bodies)}

    @cached_property
    def _reads(self) -> dict[Node, Collection[Node]]:
        return {}


def literals_of(bodies: Iterable[Body]) -> Iterator[Literal]:
    return chain.from_iterable(bodies)


def as_written(
    ground: GroundProgram, monitor: Monitor, kept: Sequence[Literal] | None = None
) -> Theory:
    """Return all that the evidence and `kept` depend on, by default the program's own questions.

    An atom without a rule has no bodies there, and `TRUE` has one empty body.
    """
    evidence = [observation.literal for observation in ground.evidence]
    kept = [*ground.queries.values(), *ground.observable.values()] if kept is None else kept
    bodies, cycles = order_atoms(map(abs, chain(kept, evidence)), ground.bodies, monitor)
    mentioned = set(map(abs, chain(evidence, kept, *map(literals_of, bodies.values()))))
    outcomes = [
        (first, first + 1) if len(chances) == 2 else tuple(range(first, first + len(chances)))
        for first, chances, _, _ in ground.choices
    ]
    choices = list(filterfalse(mentioned.isdisjoint, outcomes))
    undefined = sorted(mentioned.difference(bodies, chain.from_iterable(choices)))
    constants: dict[Atom, Sequence[Body]] = {a: [()] if a == TRUE else [] for a in undefined}
    theory = Theory(ground, constants | bodies, cycles, choices, evidence, kept)
    vars(theory)["atoms"] = mentioned
    return theory


def order_atoms(
    roots: Iterable[Atom], bodies: Bodies, monitor: Monitor
) -> tuple[dict[Atom, Sequence[Body]], list[list[Atom]]]:
    """Return the definitions that `roots` depend on, dependencies first, and their cycles."""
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
