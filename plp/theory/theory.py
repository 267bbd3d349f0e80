"""What a compiler is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from plp.ir.program import Atom, Body, Literal
from plp.syntax.terms import Term


@dataclass(frozen=True, slots=True)
class Part:
    """A stratified piece of a ground program that mentions nothing outside itself.

    Its atoms keep the numbers of the ground program. Each is a key of `bodies` or an outcome in
    `choices`; `TRUE` does not occur.
    """

    bodies: Mapping[Atom, Sequence[Body]]
    """An atom comes after those that it depends on; the atoms of one cycle stand together."""
    cycles: Sequence[Sequence[Atom]]
    """The strongly connected components that hold a cycle. No edge within one is negative."""
    choices: Sequence[Sequence[Atom]]
    """For each choice, the outcomes that can occur. Exactly one is true."""
    evidence: Sequence[Literal]
    """Worlds in which one of these fails get no weight."""
    kept: Sequence[Literal]
    """The literals that the circuit must have a view of."""
    names: Sequence[Term | None] = ()
    """Those of the ground program: a hint at which atoms are the states of one variable."""
