"""Equations modulo two: distributions that answer marginals, though no small circuit need exist."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from plp.algebra.layered import check_given
from plp.algebra.scaled import Number
from plp.errors import InconsistentEvidenceError, TermTypeError
from plp.limits import current_monitor

_Echelon: TypeAlias = dict[int, int]
"""Equations by their `bit_length`. Bit 0 is the right-hand side, and bit i + 1 is atom i."""


class ParitySystem:
    """The uniform distribution on the solutions of some equations. `parity_system` makes it."""

    def __init__(self, atoms: tuple[str, ...], echelon: _Echelon) -> None:
        self.atoms, self._echelon = atoms, _reduced(echelon)
        self._bit = {atom: bit for bit, atom in enumerate(atoms, 1)}

    @property
    def rank(self) -> int:
        """Return the number of independent equations, each of which halves the solutions."""
        return len(self._echelon)

    def integrate(self, given: Mapping[str, bool] | None = None) -> Number:
        """Return the share of the solutions that agree with `given`."""
        echelon = self._with(given or {})
        return Number(0.0) if echelon is None else Number(1.0, self.rank - len(echelon))

    def marginals(self, given: Mapping[str, bool] | None = None) -> dict[str, float]:
        """Return each atom's probability: 0 or 1 if the equations settle it, and else a half."""
        if (echelon := self._with(given or {})) is None:
            raise InconsistentEvidenceError("no solution of the equations agrees with the evidence")
        reduced = _reduced(echelon)
        return {
            atom: float(row & 1) if (row := reduced.get(bit + 1, 0)) | 1 == 1 << bit | 1 else 0.5
            for atom, bit in self._bit.items()
        }

    def _with(self, given: Mapping[str, bool]) -> _Echelon | None:
        check_given(self.atoms, given)
        echelon = dict(self._echelon)
        rows = (1 << self._bit[atom] | int(value) for atom, value in given.items())
        return echelon if all(_add(echelon, row) for row in rows) else None

    def __repr__(self) -> str:
        return f"<ParitySystem: {len(self.atoms)} atoms, 2^{len(self.atoms) - self.rank} solutions>"


def parity_system(equations: Iterable[tuple[Iterable[str], int]]) -> ParitySystem:
    """Return the uniform distribution on the solutions of equations such as `(["a", "b"], 1)`.

    That one says that an odd number of its atoms is true. An atom that stands twice cancels.
    """
    bits: dict[str, int] = {}
    echelon: _Echelon = {}
    for number, equation in enumerate(equations, 1):
        match equation:
            case (Iterable() as atoms, parity) if not isinstance(atoms, str) and parity in (0, 1):
                row = int(parity)
            case _:
                message = f"equation {number} is not a list of atoms with the parity 0 or 1"
                raise TermTypeError(message, hint='write it as `(["a", "b", "c"], 1)`')
        for atom in atoms:
            row ^= 1 << bits.setdefault(atom, len(bits) + 1)
        if not _add(echelon, row):
            cause = "contradicts those before it" if row > 1 else "says that 0 = 1"
            message = f"the parity system has no solution: equation {number} {cause}"
            raise InconsistentEvidenceError(message)
    return ParitySystem(tuple(bits), echelon)


def _add(echelon: _Echelon, row: int) -> bool:
    """Add an equation by Gaussian elimination, and tell whether a solution remains."""
    while pivot := echelon.get(row.bit_length()):
        row ^= pivot
    if row > 1:
        echelon[row.bit_length()] = row
    return row != 1


def _reduced(echelon: _Echelon) -> _Echelon:
    """Substitute back, so that the leading atom of each equation stands in no other."""
    reduced: _Echelon = {}
    leading, monitor = 0, current_monitor()
    for length, row in sorted(echelon.items()):
        monitor.check()
        while others := row & leading:
            row ^= reduced[others.bit_length()]
        reduced[length] = row
        leading |= 1 << length - 1
    return reduced
