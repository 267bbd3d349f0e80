"""A ground program that grows by auxiliary atoms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from plp.ir.program import FALSE, TRUE, Atom, Body, GroundProgram, Literal
from plp.syntax.program import Clause


class ProgramBuilder:
    def __init__(self, ground: GroundProgram) -> None:
        self._ground = ground
        self._names = list(ground.names)
        self.bodies: defaultdict[Atom, list[Body]] = defaultdict(list)
        self.clauses: defaultdict[Atom, list[Clause]] = defaultdict(list)
        """Beside each body, the clause that it comes from."""
        self.choice_of = ground.choice_of
        for head, body, clause in ground.rules:
            self.bodies[head].append(body)
            self.clauses[head].append(clause)

    def atom(self) -> Atom:
        self._names.append(None)
        return len(self._names) - 1

    def add(self, head: Atom, literals: Iterable[Literal], clause: Clause) -> None:
        """Add a rule, less its constants."""
        body = tuple(literal for literal in literals if literal != TRUE)
        if FALSE not in body:
            self.bodies[head].append(body)
            self.clauses[head].append(clause)

    def define(self, bodies: Iterable[Iterable[Literal]], clause: Clause) -> Atom:
        head = self.atom()
        for body in bodies:
            self.add(head, body, clause)
        return head

    def copy(self, atoms: Sequence[Atom], renamed: dict[Literal, Literal]) -> None:
        """Define a copy of each atom that reads `renamed` literals, and add it to those."""
        for atom in atoms:
            renamed[atom] = self.atom()
            renamed[-atom] = -renamed[atom]
        for atom in atoms:
            for body, clause in self.rules(atom):
                self.add(renamed[atom], map(renamed.get, body, body), clause)

    def rules(self, head: Atom) -> list[tuple[Body, Clause]]:
        return list(zip(self.bodies[head], self.clauses[head], strict=True))

    def build(self) -> GroundProgram:
        rules = [(head, *rule) for head in self.bodies for rule in self.rules(head)]
        return replace(self._ground, names=self._names, rules=rules)
