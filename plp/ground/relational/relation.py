"""The answers of a predicate as columns, and the atoms that all its calls share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plp.ir.lineage import LineageBuilder, side_by_side
from plp.ir.program import TRUE
from plp.ir.rows import Groups, RowSet, grown
from plp.syntax.columns import Array


class Relation:
    """Distinct rows of arguments, each with its literal."""

    def __init__(self, rows: Array, literals: Array) -> None:
        self.rows, self.literals, self.size = rows, literals, len(literals)
        self.groups: dict[tuple[int, ...], Groups] = {}
        """By the places of the arguments that are given."""


class Proofs(NamedTuple):
    """Instances of a rule: the number of each one's answer, and its body."""

    answers: Array
    bodies: Array


class Answers:
    """All the answers of a predicate that have been found so far."""

    def __init__(self, arity: int, lineage: LineageBuilder) -> None:
        self.known, self._lineage = RowSet(arity), lineage
        self._literals = np.empty(0, np.int32)
        self.defined = 0
        """How many of the answers have their literals."""

    def relation(self, numbers: Array | slice) -> Relation:
        return Relation(self.known.rows[:, numbers], self._literals[: self.defined][numbers])

    def define(self, proofs: Sequence[Proofs], *, is_final: bool) -> None:
        """Give the new answers literals, and record the rules. If `is_final`, no more follow."""
        first, count = self.defined, self.known.size - self.defined
        self._literals, self.defined = grown(self._literals, self.known.size), self.known.size
        if not proofs:
            return
        new = self._literals[first : self.defined]
        if not any(len(x.bodies) for x in proofs) and not (first and self._lineage.size > TRUE + 1):
            new[:] = TRUE
            return
        answers = np.concatenate([x.answers for x in proofs])
        bodies = side_by_side([x.bodies for x in proofs])
        lengths, is_new = (bodies != TRUE).sum(axis=0, dtype=np.int8), answers >= first
        new[:] = 0
        self._literals[answers[is_new & (lengths == 0)]] = TRUE
        if is_final:  # an answer with a single literal for all its proofs is that literal
            is_alone = (np.bincount(answers - first, minlength=count) == 1)[answers - first]
            is_alone &= lengths == 1
            own = bodies.compress(is_alone, axis=1)
            self._literals[answers[is_alone]] = own.sum(axis=0, dtype=np.int32) - TRUE * (
                len(own) - 1
            )
            answers, bodies = answers[~is_alone], bodies.compress(~is_alone, axis=1)
        is_derived = new == 0
        new[is_derived] = self._lineage.atoms(int(is_derived.sum()))
        heads = self._literals[answers]
        is_needed = heads != TRUE
        self._lineage.may_cycle |= not is_final and bool((is_needed & ~is_new).any())
        self._lineage.add(heads[is_needed], bodies.compress(is_needed, axis=1))
