"""The conditional table of some atoms, from the rules and choices that make them true."""

from collections.abc import Mapping, Sequence
from math import fsum, prod
from typing import NamedTuple

import numpy as np

from plp.graphical.network import Table
from plp.ir.program import Atom
from plp.theory.factors.choice_groups import Case
from plp.theory.factors.graph import Mask, Variable
from plp.theory.factors.tabulate import covered

Sizes = Mapping[Variable, int]
"""How many states each parent has, in the order of the table."""


class Cause(NamedTuple):
    """A case, and the states that its guard allows each of its parents."""

    case: Case
    condition: Mapping[Variable, Mask]

    def rows(self, parents: Sizes) -> list[int]:
        masks = [self.condition.get(parent, -1) for parent in parents]
        return covered(list(parents.values()), masks)

    def chances(self, chance: Mapping[Atom, float]) -> list[tuple[Mask, float]]:
        """Return which atoms the cause makes true, with what probability."""
        _, outcomes, effects = self.case
        if isinstance(effects, int):
            return [(effects, 1.0)]
        return [(heads, chance[o]) for heads, o in zip(effects, outcomes, strict=True) if chance[o]]


def boolean_table(parents: Sizes, causes: Sequence[Cause], chance: Mapping[Atom, float]) -> Table:
    """Tabulate an atom with independent causes. Nothing is subtracted, so small chances survive."""
    false = np.ones(prod(parents.values()))
    true = np.zeros_like(false)
    for cause in causes:
        rows, chances = np.array(cause.rows(parents), np.intp), cause.chances(chance)
        true[rows] += false[rows] * fsum(p for heads, p in chances if heads)
        false[rows] *= fsum(p for heads, p in chances if not heads)
    return _tidied(np.column_stack([false, np.minimum(true, 1)]))


def exclusive_table(
    parents: Sizes, causes: Sequence[Cause], chance: Mapping[Atom, float], atoms: int
) -> Table | None:
    """Return a column for each atom and one for none, unless two causes can act at once."""
    acting: dict[int, list[tuple[Mask, float]]] = {}
    for cause in causes:
        chances = cause.chances(chance)
        if any(heads.bit_count() > 1 for heads, _ in chances):
            return None
        if any(heads for heads, _ in chances):
            for row in cause.rows(parents):
                earlier = acting.setdefault(row, chances)
                if earlier is not chances and (earlier != chances or len(chances) > 1):
                    return None
    table = np.zeros((prod(parents.values()), atoms + 1))
    table[:, -1] = 1
    for row, chances in acting.items():
        table[row, -1] = 0
        for heads, probability in chances:
            table[row, heads.bit_length() - 1] += probability
    table[:, -1] = _tidied(table[:, -1])
    return table


def _tidied(numbers: Table) -> Table:
    """Put 0.3 in place of the 0.30000000000000004 that 1 - 0.7 is."""
    rounded = numbers.round(10)
    return np.where(np.abs(rounded - numbers) <= 1e-14 * numbers, rounded, numbers)
