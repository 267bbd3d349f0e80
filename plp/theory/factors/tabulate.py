"""The table of some atoms given their parents. It depends on shapes alone, so it can be cached."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from plp.theory.factors.choice_groups import Effects
from plp.theory.factors.graph import Derivation, Layout, Mask, members

Pattern = tuple[tuple[Mask, ...], Effects]
"""A case, with its guard as the values that it allows each parent (-1 for all)."""


class Tabulated(NamedTuple):
    layout: Layout
    picks: Sequence[int]
    """Each row's weight: 0 is one, and the outcomes of the cases count on from 1."""
    values: Sequence[Mask]
    """For each value of the new variable, the atoms that are true. One value makes no column."""
    masks: dict[int, Mask]
    """For each atom that can be true, the values for which it is."""


def covered(lengths: Sequence[int], masks: Sequence[Mask]) -> list[int]:
    """Return the combinations of parent values that a guard allows, in row-major order."""
    found = [0]
    for length, mask in zip(lengths, masks, strict=True):
        values = range(length) if mask < 0 else members(mask)
        found = [before * length + value for before in found for value in values]
    return found


def footprint(lengths: tuple[int, ...], patterns: tuple[Pattern, ...]) -> frozenset[int]:
    """Return the combinations of parent values in which some case applies."""
    return frozenset().union(*(covered(lengths, masks) for masks, _ in patterns))


def tabulate(
    lengths: tuple[int, ...],
    patterns: tuple[Pattern, ...],
    observed: Mask,
    observed_true: Mask,
    boolean: bool,
) -> Tabulated | None:
    """Return the table, or None if two choices are drawn at once. `boolean` keeps both values."""
    certain: defaultdict[int, Mask] = defaultdict(int)
    drawn: dict[int, Sequence[tuple[int, Mask]]] = {}
    pick = 1
    for masks, effects in patterns:
        combinations = covered(lengths, masks)
        if isinstance(effects, int):
            for combination in combinations:
                certain[combination] |= effects
        elif drawn.keys().isdisjoint(combinations):
            drawn.update(dict.fromkeys(combinations, tuple(enumerate(effects, pick))))
            pick += len(effects)
        else:
            return None
    rows = [
        (combination, true, pick)
        for combination in range(prod(lengths))
        for pick, heads in drawn.get(combination, [(0, 0)])
        if (true := heads | certain.get(combination, 0)) & observed == observed_true
    ]
    values = [0, 1] if boolean else sorted({true for _, true, _ in rows})
    number = {true: value for value, true in enumerate(values)}
    cells = [combination * len(values) + number[true] for combination, true, _ in rows]
    layout = Layout((*lengths, len(values)) if len(values) > 1 else lengths, cells)
    masks_by_atom: defaultdict[int, Mask] = defaultdict(int)
    for value, true in enumerate(values):
        for atom in members(true):
            masks_by_atom[atom] |= 1 << value
    return Tabulated(layout, [pick for *_, pick in rows], values, dict(masks_by_atom))


def implication(
    body: Layout, premises: tuple[int, ...], observed: tuple[int, ...]
) -> tuple[Layout, list[int]]:
    """Turn the table of whether a body holds into that of "if it does, so does the head".

    The head takes the last column, and the `observed` columns must be true. Also returns the row
    of `body` that each row came from.
    """
    lengths, cells = body.lengths, body.cells
    strides = [prod(lengths[column + 1 :]) for column in observed]
    heads_false = [(row, cell) for row, cell in enumerate(cells) if not cell & 1]
    rows = [
        (row, cell)
        for row, cell in (*heads_false, *enumerate(cell | 1 for cell in cells))
        if all(cell // stride & 1 for stride in strides)
    ]
    derivation = Derivation((len(lengths) - 1, *premises), [cells[row] & 1 > 0 for row, _ in rows])
    return Layout(lengths, [cell for _, cell in rows], derivation), [row for row, _ in rows]


class Shapes:
    """Remembers tables by their shape, for all the parts of one program."""

    def __init__(self) -> None:
        self.tabulate = cache(tabulate)
        self.footprint = cache(footprint)
        self.implication = cache(implication)
