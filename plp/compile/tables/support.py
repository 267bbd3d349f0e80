"""How the true atoms of a cycle are supported by the rules that a table has seen.

Each row of such a table names a state. An atom may leave only if it is false, founded, or follows
from true atoms that stay: that is every loop formula at once. States are kept in a canonical
form, so that equal ones merge.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plp.circuit.wiring import Indices
from plp.compile.tables.packing import Columns
from plp.limits import TooWideError
from plp.theory.factors.graph import Derivation

Masks = NDArray[np.unsignedinteger]
Flags = NDArray[np.bool_]

_MOST_LINEAR_ATOMS = 63
_MOST_GENERAL_ATOMS = 12


@dataclass(frozen=True, eq=False)
class Linear:
    """For rules with one premise on the cycle. `masks[atom, state]` is 0 if the atom is false, 1 if
    it is founded, and otherwise has bit `i + 1` set for each atom `i` that it follows from."""

    atoms: int
    masks: Masks

    @staticmethod
    def masks_per_state(atoms: int) -> int:
        if atoms > _MOST_LINEAR_ATOMS:
            raise TooWideError(f"a cycle is too dense: {atoms} of its atoms meet in one table")
        return atoms

    def spread(self, places: Sequence[int], atoms: int) -> "Linear":
        """The same states over `atoms` atoms, of which these are at `places`."""
        masks = np.zeros((atoms, self.masks.shape[1]), _mask_type(atoms + 1))
        moves = [(0, 0), *((old + 1, new + 1) for old, new in enumerate(places))]
        masks[list(places)] = _move_bits(self.masks, moves, atoms + 1)
        return Linear(atoms, masks)

    def close(self, shared: Iterable[int]) -> None:
        """Each side was closed, so new paths change sides only at `shared` atoms."""
        masks = self.masks
        for atom in shared:
            masks |= (masks >> atom + 1 & 1) * masks[atom]
        masks &= (masks & 1) - 1 | 1

    def keep(self, atoms: Sequence[int]) -> tuple["Linear", Flags]:
        """The states over these atoms alone, and for each whether the others may leave."""
        leaving = np.delete(self.masks, list(atoms), axis=0)
        sources = sum(2 << atom for atom in atoms) | 1
        allowed = ((leaving == 0) | (leaving & sources != 0)).all(axis=0)
        moves = [(0, 0), *((old + 1, new + 1) for new, old in enumerate(atoms))]
        masks = _move_bits(self.masks[list(atoms)], moves, len(atoms) + 1)
        return Linear(len(atoms), masks), allowed

    def general(self) -> "General":
        given = _subsets(General.masks_per_state(self.atoms).bit_length() - 1).astype(np.uint64)
        masks = np.zeros((len(given), self.masks.shape[1]), _mask_type(self.atoms))
        for atom, sources in enumerate(self.masks):
            masks |= (sources & (given[:, None] << 1 | 1) != 0).astype(masks.dtype) << atom
        return General(self.atoms, masks)


@dataclass(frozen=True, eq=False)
class General:
    """For any rules. `masks[subset, state]` holds the true atoms that follow if the true ones of
    the subset are taken as founded."""

    atoms: int
    masks: Masks

    @staticmethod
    def masks_per_state(atoms: int) -> int:
        if atoms > _MOST_GENERAL_ATOMS:
            raise TooWideError(f"a cycle is too dense: {atoms} of its atoms meet in one table")
        return 1 << atoms

    def spread(self, places: Sequence[int], atoms: int) -> "General":
        own = _move_bits(_subsets(atoms), [(new, old) for old, new in enumerate(places)], atoms)
        return General(atoms, _move_bits(self.masks, enumerate(places), atoms)[own])

    def close(self, shared: Iterable[int]) -> None:
        masks, states = self.masks, np.arange(self.masks.shape[1])
        while True:
            further = masks.take(masks.astype(np.intp) * len(states) + states)
            if np.array_equal(further, masks):
                return
            masks[...] = further

    def keep(self, atoms: Sequence[int]) -> tuple["General", Flags]:
        masks = self.masks[_move_bits(_subsets(len(atoms)), enumerate(atoms), self.atoms)]
        moves = [(old, new) for new, old in enumerate(atoms)]
        return General(len(atoms), _move_bits(masks, moves, len(atoms))), masks[-1] == self.masks[
            -1
        ]

    def general(self) -> "General":
        return self


Support = Linear | General

NO_SUPPORT = Linear(0, np.zeros((0, 1), np.uint8))
"""The one state of a table that speaks of no cycle."""


def of_rule(columns: Columns, derivation: Derivation) -> Support:
    """A state for each row of a rule's factor."""
    truth, atoms = columns[list(derivation.atoms)].astype(np.intp), len(derivation.atoms)
    fires = np.array(derivation.fires, bool)
    own_bits = truth << np.arange(atoms)[:, None]
    if atoms <= 2:
        masks = own_bits << 1
        masks[0, fires] = 0b110 if atoms == 2 else 1
        return Linear(atoms, masks.astype(np.uint8))
    subsets = _subsets(atoms)[:, None]
    follows = (subsets | 1 == len(subsets) - 1) & fires
    return General(atoms, (subsets & own_bits.sum(axis=0) | follows).astype(_mask_type(atoms)))


def unite(
    left: Support, lefts: Indices, right: Support, rights: Indices, places: Sequence[int]
) -> Support:
    """The states of pairs of states. The left atoms keep their places, the right go to `places`."""
    atoms = max([left.atoms, *(place + 1 for place in places)])
    if type(left) is not type(right):
        left, right = left.general(), right.general()
    masks = left.spread(range(left.atoms), atoms).masks.take(lefts, axis=1)
    masks |= right.spread(places, atoms).masks.take(rights, axis=1)
    united = type(left)(atoms, masks)
    united.close(place for place in places if place < left.atoms)
    return united


def _mask_type(bits: int) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type((1 << bits) - 1)


def _subsets(atoms: int) -> Masks:
    return np.arange(1 << atoms, dtype=_mask_type(atoms + 1))


def _move_bits(masks: Masks, moves: Iterable[tuple[int, int]], bits: int) -> Masks:
    """Masks of `bits` bits, with bit `old` at `new` for each move, and nothing else."""
    by_distance: defaultdict[int, int] = defaultdict(int)
    for old, new in moves:
        by_distance[new - old] |= 1 << old
    masks = masks.astype(np.promote_types(masks.dtype, _mask_type(bits)), copy=False)
    moved = np.zeros_like(masks)
    for distance, group in by_distance.items():
        moved |= (masks & group) << distance if distance >= 0 else (masks & group) >> -distance
    return moved.astype(_mask_type(bits), copy=False)
