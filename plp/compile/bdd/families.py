"""Families of sets as diagrams in which no edge skips a level, so that numpy can fold them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.wiring import Indices
from plp.ir.program import Atom

Scopes: TypeAlias = Mapping[Atom, Sequence[Atom]]
"""The member that each level of a module stands for. The last key, 0, is the literal itself."""


class Level(NamedTuple):
    """Families of sets that differ in one member. Row 0 of every level is the empty family.

    Below a module's last level, row 1 is the family of the empty set.
    """

    member: Atom
    """An outcome or, if it is a key of `Families`, a module: it stands for any of its own sets."""
    children: Indices
    """For each row, the next level's rows for the sets with the member and for those without."""


class Family(NamedTuple):
    levels: Sequence[Level]
    root: int


Families = dict[Atom, Family]
"""Those of the modules, each after the ones that it reads, and last that of the literal itself."""


def levelled(
    scopes: Scopes, roots: Sequence[int], empty: int, split: Callable[[Indices, int], Indices]
) -> Families:
    """Read a diagram from the top. `split` gives the two children of some edges at a level."""
    families, first = {}, 0
    for (module, members), root in zip(scopes.items(), roots, strict=True):
        edges, levels = np.array([root] * (root != empty), np.intp), []
        for level, member in enumerate(members, first):
            children = split(edges, level)
            edges = np.unique(children[children != empty])
            rows = np.where(children == empty, 0, edges.searchsorted(children) + 1)
            levels.append(Level(member, np.vstack([[0, 0], rows]).astype(np.int32)))
        families[module] = Family(levels, int(root != empty))
        first += len(members)
    return families
