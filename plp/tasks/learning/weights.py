"""The probabilities of all outcomes in one array, where equal choices share their slots."""

from collections.abc import Sequence

import numpy as np

from plp.circuit.wiring import Indices, Values
from plp.ir.program import Atom, Choice
from plp.tasks.learning.parameters import Key, Parameters

CERTAIN, IMPOSSIBLE = 0, 1
"""The slots of a coin that always comes up."""


class Weights:
    """A choice has a slot for each outcome, in a row. It is known by the first of them."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self._keys = {id(choice): key for choice, key in parameters.instances}
        self._slots: dict[Key | tuple[float, ...], int] = {}
        self._fixed: list[float] = []
        self._shares: list[int] = []
        self.family_of: list[int] = []
        """For each slot, the number of its choice's family, or -1."""
        self._arrays: tuple[Values, Indices] = np.zeros(0), np.zeros(0, np.intp)
        self.fixed((1.0, 0.0))

    def fixed(self, probabilities: tuple[float, ...]) -> int:
        """Return the slot of a choice that has nothing to learn."""
        if probabilities not in self._slots:
            self._slots[probabilities] = len(self._fixed)
            self._fixed += probabilities
            self._shares += [-1] * len(probabilities)
            self.family_of += [-1] * len(probabilities)
        return self._slots[probabilities]

    def slots(self, choices: Sequence[Choice]) -> dict[Atom, int]:
        """Return the slot of each choice of a ground program, by its first outcome."""
        return {choice.first: self._slot(choice) for choice in choices}

    def _slot(self, choice: Choice) -> int:
        if (key := self._keys.get(id(choice))) is None:
            return self.fixed(choice.probabilities)
        if key not in self._slots:
            self._slots[key], shares = len(self._fixed), self.parameters.shares_of(choice, key)
            self._fixed += choice.probabilities
            self._shares += (shares.get(outcome, -1) for outcome in choice.outcomes)
            family = int(self.parameters.family_of[self._shares[-1]])
            self.family_of += [family] * len(choice.probabilities)
        return self._slots[key]

    def is_learnt(self, choice: Choice) -> bool:
        return id(choice) in self._keys

    @property
    def share_of(self) -> Indices:
        """For each slot, the place of its share, or -1 if it is fixed."""
        if len(self._arrays[0]) < len(self._fixed):
            self._arrays = np.array(self._fixed), np.array(self._shares, np.intp)
        return self._arrays[1]

    def at(self, shares: Values) -> Values:
        """Return the weight of each slot."""
        share_of, chances = self.share_of, np.append(shares * self.parameters.masses, 0)
        return np.where(share_of < 0, self._arrays[0], chances[share_of])

    def by_share(self, uses: Values) -> Values:
        """Turn a count for each slot into one for each share."""
        return np.bincount(self.share_of + 1, uses, len(self.parameters.masses) + 1)[1:].astype(
            float
        )
