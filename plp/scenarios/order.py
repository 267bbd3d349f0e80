"""Sort the instances of each pattern among themselves, as the columns of tensors are."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from plp.scenarios.atoms import AtomIndex, Pattern
from plp.syntax.order import natural_key

T = TypeVar("T")


def sorted_in_groups(atoms: Sequence[str], groups: Sequence[Hashable]) -> list[int]:
    """Return the positions of the atoms, with each group sorted among the places that it has."""
    members = defaultdict(list)
    for place in sorted(range(len(atoms)), key=lambda x: natural_key(atoms[x]), reverse=True):
        members[groups[place]].append(place)
    return [members[group].pop() for group in groups]


def in_natural_order(by_atom: Mapping[str, T], patterns: Iterable[Pattern]) -> dict[str, T]:
    """Sort the instances of each pattern. An atom belongs to the first that matches it."""
    atoms, index = list(by_atom), AtomIndex(by_atom)
    owner: dict[str, str] = {}
    for pattern in patterns:
        found = [pattern] if pattern.is_ground else (x for x, _ in index.instances(pattern))
        for instance in found:
            owner.setdefault(instance.literal, pattern.text)
    order = sorted_in_groups(atoms, [owner.get(atom, atom) for atom in atoms])
    return {atoms[place]: by_atom[atoms[place]] for place in order}
