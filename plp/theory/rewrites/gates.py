"""A theory that is being written anew, with gates that the program does not have."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from plp.ir.program import Atom, Body
from plp.syntax.terms import Term
from plp.theory.theory import Theory


class Gates:
    """Atoms are defined in the order of their dependencies, each gate before its first reader."""

    def __init__(self, theory: Theory) -> None:
        self.bodies: dict[Atom, Sequence[Body]] = {}
        self._theory = theory
        self._names: list[Term | None] = []
        self._made: dict[Hashable, Atom] = {}

    def gate(self, bodies: Sequence[Body], name: Term | None = None) -> Atom:
        """Return an atom that holds where one of the bodies does. Equal gates are one atom."""
        key = frozenset(bodies)
        if key not in self._made:
            self._made[key] = atom = len(self._theory.ground.names) + len(self._names)
            self._names.append(name)
            self.bodies[atom] = bodies
        return self._made[key]

    def theory(self) -> Theory:
        ground = self._theory.ground
        if self._names:
            ground = replace(ground, names=[*ground.names, *self._names])
        return replace(self._theory, ground=ground, bodies=self.bodies)
