"""Conjunctive normal form, and gates that add variables to it without adding models."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, TypeAlias

from plp.ir.program import Atom, Body, Literal

CnfLiteral: TypeAlias = int
"""A variable of the CNF, counted from 1, or its negation. It is not an atom."""
Clause: TypeAlias = tuple[CnfLiteral, ...]

_LARGEST_PAIRWISE = 5


class Cnf(NamedTuple):
    """Clauses over a theory's atoms, and over further variables that are functions of those."""

    size: int
    clauses: Sequence[Clause]
    atoms: Mapping[Atom, CnfLiteral]
    """The two outcomes of a yes-or-no choice share one variable."""
    exactly_one: Sequence[Clause] = ()
    """Constraints that `plain` has yet to write as clauses: those of the wider choices."""
    cycles: Sequence[Mapping[CnfLiteral, Sequence[Clause]]] = ()
    """The rules of the cycles with too many loops, which `plain` has yet to write as well."""

    def literal(self, literal: Literal) -> CnfLiteral:
        return self.atoms[literal] if literal > 0 else -self.atoms[-literal]


class CnfBuilder:
    def __init__(self) -> None:
        self.size = 0
        self.clauses: list[Clause] = []
        self.atoms: dict[Atom, CnfLiteral] = {}
        self._gates: dict[Clause, CnfLiteral] = {}

    def variable(self) -> CnfLiteral:
        self.size += 1
        return self.size

    @cached_property
    def true(self) -> CnfLiteral:
        constant = self.variable()
        self.add(constant)
        return constant

    def add(self, *clause: CnfLiteral) -> None:
        self.clauses.append(clause)

    def literal(self, literal: Literal) -> CnfLiteral:
        """An atom gets its variable when it is first mentioned."""
        atom = abs(literal)
        if atom not in self.atoms:
            self.atoms[atom] = self.variable()
        return self.atoms[atom] if literal > 0 else -self.atoms[atom]

    def body(self, body: Body) -> CnfLiteral:
        return self.all_of(map(self.literal, body))

    def all_of(self, operands: Iterable[CnfLiteral]) -> CnfLiteral:
        key = tuple(sorted(set(operands)))
        if len(key) < 2:
            return key[0] if key else self.true
        if key not in self._gates:
            self._gates[key] = self.variable()
            self.define_as_any(-self._gates[key], [-operand for operand in key])
        return self._gates[key]

    def any_of(self, operands: Iterable[CnfLiteral]) -> CnfLiteral:
        return -self.all_of(-operand for operand in operands)

    def define_as_any(self, head: CnfLiteral, operands: Sequence[CnfLiteral]) -> None:
        self.add(-head, *operands)
        self.clauses.extend((head, -operand) for operand in operands)

    def exactly_one(self, operands: Sequence[CnfLiteral]) -> None:
        self.add(*operands)
        if len(operands) <= _LARGEST_PAIRWISE:
            self.clauses.extend((-one, -other) for one, other in combinations(operands, 2))
            return
        earlier = operands[0]
        for operand in operands[1:-1]:
            self.add(-earlier, -operand)
            earlier = self.any_of((earlier, operand))
        self.add(-earlier, -operands[-1])
