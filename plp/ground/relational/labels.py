"""Makes the choices of many facts, or of many instances of a clause, at once."""

from collections.abc import Sequence

import numpy as np

from plp.errors import PlpError
from plp.ground.formula import Resolver, outcome_probabilities
from plp.ground.goals import called_by
from plp.ground.procedures import Entry
from plp.ground.relational import codes
from plp.ground.relational.bindings import Bindings, Unsuited
from plp.ir.lineage import LineageBuilder
from plp.ir.program import TRUE
from plp.ir.rows import RowSet
from plp.syntax.columns import Array
from plp.syntax.program import Clause
from plp.syntax.terms import Real, Var, variables


class Choices:
    def __init__(self, lineage: LineageBuilder, resolved: Resolver) -> None:
        self._lineage, self._resolved = lineage, resolved
        self._ground: dict[int, int] = {}
        self._instances: dict[int, tuple[RowSet, Array]] = {}

    def of_facts(self, facts: Sequence[Entry]) -> Array:
        """Return the literal of each fact's head."""
        literals = np.full(len(facts), TRUE, np.int32)
        places, chances = [], []
        for place, (_, _, clause, position) in enumerate(facts):
            labels = clause.labels
            if len(labels) == 1 and type(labels[0]) is Real and 0 <= labels[0] <= 1:
                places.append(place)
                chances.append(labels[0])
            elif labels:
                literals[place] = self._first_outcome(clause) + position
        literals[places] = self._coins(np.array(chances, float))
        return literals

    def of_instances(self, clause: Clause, solutions: Bindings) -> Array:
        """Return the first outcome for each solution of a body.

        All heads share a choice, and so do all branches.
        """
        if len(clause.heads) == 1 and (";", 2) not in called_by(clause.body):
            return self.choose(clause, solutions)
        if not all(map(solutions.knows, variables(clause.heads))):
            raise Unsuited
        rows = solutions.rows(
            [x for x in variables((*clause.heads, *clause.body)) if solutions.knows(x)]
        )
        known, firsts = self._instances.get(id(clause)) or (
            RowSet(len(rows)),
            np.empty(0, np.int32),
        )
        if len(known.rows) != len(rows):
            raise Unsuited
        numbers = known.add(rows)
        new = solutions.where(numbers >= len(firsts))
        firsts = np.concatenate([firsts, np.empty(new.size, np.int32)])
        if new.size:
            firsts[numbers[numbers >= len(firsts) - new.size]] = self.choose(clause, new)
        self._instances[id(clause)] = known, firsts
        return firsts[numbers]

    def choose(self, clause: Clause, solutions: Bindings) -> Array:
        """Make a new choice for each solution, and return its first outcome."""
        label, *others = clause.labels
        if not others:
            is_plain = type(label) is Var
            chances = codes.as_numbers(solutions.column(label)) if is_plain else None
            chances = chances if is_plain else solutions.numbers(label)
            if chances is not None and ((chances >= 0) & (chances <= 1)).all():
                return self._coins(chances)
        found, positions = solutions.one_by_one(
            lambda *x: outcome_probabilities(self._resolved(x, clause), clause),
            clause.labels,
        )
        return self._lineage.choose(np.array(found)[positions])

    def _coins(self, chances: Array) -> Array:
        return self._lineage.choose(np.stack([chances, 1.0 - chances], axis=1))

    def _first_outcome(self, clause: Clause) -> int:
        if id(clause) not in self._ground:
            try:
                chances = outcome_probabilities(self._resolved(clause.labels, clause), clause)
            except PlpError:  # which matters only if a call reaches the fact
                raise Unsuited from None
            self._ground[id(clause)] = int(self._lineage.choose(np.array([chances]))[0])
        return self._ground[id(clause)]
