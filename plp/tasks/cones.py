"""What some literals depend on, and what lies beyond that."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from plp.ir.program import Atom, Body, GroundProgram, Literal
from plp.theory.stratify import literals_of
from plp.theory.theory import Part


def asked_literals(ground: GroundProgram) -> list[Literal]:
    observed = (observation.literal for observation in ground.evidence)
    return [*ground.queries.values(), *ground.observable.values(), *observed]


def bodies_by_head(ground: GroundProgram) -> dict[Atom, list[Body]]:
    bodies = defaultdict(list)
    for head, body, _ in ground.rules:
        bodies[head].append(body)
    return dict(bodies)


def cone(bodies: Mapping[Atom, Sequence[Body]], literals: Iterable[Literal]) -> set[Atom]:
    """The atoms of these literals, and all that they depend on."""
    found = set(map(abs, literals))
    new = set(found)
    while new:
        defined = filter(None, map(bodies.get, new))
        new = set(map(abs, literals_of(chain.from_iterable(defined)))).difference(found)
        found |= new
    return found


def reached_atoms(ground: GroundProgram) -> set[Atom]:
    return cone(bodies_by_head(ground), asked_literals(ground))


def components(bodies: Iterable[Atom], cycles: Iterable[Sequence[Atom]]) -> list[Sequence[Atom]]:
    """Each cycle, and each other derived atom alone, after all that it depends on."""
    cycle_of = {atom: cycle for cycle in cycles for atom in cycle}
    return [atoms for atom in bodies if (atoms := cycle_of.get(atom, [atom]))[0] == atom]


def numbered(literals: Iterable[Literal]) -> dict[str, Literal]:
    """As the queries or the observable atoms of a program that no user sees."""
    return {str(literal): literal for literal in literals}


def beyond(whole: Part, literals: Iterable[Literal]) -> tuple[Part, list[Atom]]:
    """What these literals do not depend on, and the atoms that it reads of what they do."""

    def touched(atoms: set[Atom]) -> set[Atom]:
        return set(chain(*(choice for choice in whole.choices if not atoms.isdisjoint(choice))))

    inner = cone(whole.bodies, literals)
    # The other heads of a disjunction go along, so that its table stays in one piece.
    labels = {outcome for outcome in touched(inner) if whole.names[outcome] is None}
    heads = [a for a, bodies in whole.bodies.items() if not labels.isdisjoint(literals_of(bodies))]
    if not inner.issuperset(heads):
        inner |= cone(whole.bodies, heads)
    inner |= touched(inner)
    bodies = {atom: found for atom, found in whole.bodies.items() if atom not in inner}
    rest = Part(
        bodies,
        [cycle for cycle in whole.cycles if cycle[0] not in inner],
        [choice for choice in whole.choices if choice[0] not in inner],
        (),
        whole.kept,
    )
    read = chain(whole.kept, *map(literals_of, bodies.values()))
    return rest, sorted(inner.intersection(map(abs, read)))
