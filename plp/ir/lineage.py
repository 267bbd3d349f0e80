"""A stratified ground program as arrays, where it has too many rules for an object each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from plp.ir.program import TRUE, Atom, Body, Choice, GroundProgram, Rule
from plp.ir.rows import owners, ranges
from plp.syntax.columns import Array
from plp.syntax.program import Clause


@dataclass(frozen=True, eq=False)
class Lineage:
    """Atoms and literals are as in a `GroundProgram`, and so are a choice's outcomes."""

    probabilities: Array
    """Of each atom that is an outcome."""
    choices: Array
    """For each atom, the first outcome of its choice, or 0 if it is derived."""
    heads: Array
    """Of each rule."""
    bodies: Array
    """A column for each rule, filled up with `TRUE`."""
    batches: Sequence[int] = ()
    """Where the batches of rules start and end. One reads only atoms that have an earlier rule."""
    may_cycle: bool = False

    @classmethod
    def of(
        cls,
        ground: GroundProgram,
        choices: Sequence[Sequence[Atom]],
        rules: Sequence[tuple[Atom, Body]],
    ) -> "Lineage":
        """Return some rules over these outcomes of a program's choices, with their own numbers."""
        heads, bodies = zip(*rules, strict=True)
        size = max(len(ground.names), max(heads) + 1)
        probabilities, firsts = np.zeros(size), np.zeros(size, np.int32)
        for choice in (ground.choice_of[outcomes[0]] for outcomes in choices):
            own = slice(choice.first, choice.outcomes.stop)
            probabilities[own], firsts[own] = choice.probabilities, choice.first
        columns = np.array([*zip_longest(*bodies, fillvalue=TRUE)], np.int32)
        return cls(probabilities, firsts, np.array(heads, np.int32), columns, may_cycle=True)

    @cached_property
    def rule_counts(self) -> Array:
        return _counts(self.heads, len(self.choices))

    @cached_property
    def outcome_counts(self) -> Array:
        """Return the number of each choice's outcomes, by the first."""
        return _counts(self.choices, len(self.choices))

    @cached_property
    def _by_head(self) -> tuple[Array, Array]:
        counts = self.rule_counts
        return np.argsort(self.heads, kind="stable"), np.cumsum(counts, dtype=np.int32) - counts

    def rules_of(self, atoms: Array) -> tuple[Array, Array]:
        """Return the rules of some atoms: the position of each one's atom, and its number."""
        order, starts = self._by_head
        counts = self.rule_counts[atoms]
        return owners(counts), order[ranges(starts[atoms], counts)]

    def cone(self, literals: Array) -> Array:
        """Mark these literals' atoms, and all that they depend on."""
        is_reached = np.zeros(len(self.choices), bool)
        new = np.unique(np.abs(literals))
        while len(new):
            is_reached[new] = True
            read = np.abs(self.bodies[:, self.rules_of(new)[1]]).ravel()
            new = np.unique(read[~is_reached[read]])
        return is_reached

    def with_rules(self, rules: Array) -> "Lineage":
        return replace(self, heads=self.heads[rules], bodies=self.bodies[:, rules], batches=())

    def program(self, literals: Array, clause: Clause) -> tuple[GroundProgram, list[int]]:
        """Return what these literals depend on, without names or questions, and them there."""
        is_kept = self.cone(literals)
        is_read = np.zeros_like(is_kept)
        is_read[self.choices[is_kept]] = True
        is_kept |= is_read[self.choices] & (self.choices > 0)
        is_kept[: TRUE + 1] = True
        numbers = np.cumsum(is_kept) - 1

        def renumbered(some: Array) -> list:  # type: ignore[type-arg]
            return (np.sign(some) * numbers[np.abs(some)]).tolist()  # type: ignore[no-any-return]

        chances, firsts = self.probabilities[is_kept].tolist(), np.flatnonzero(is_read)
        firsts = firsts[firsts > 0]
        choices = [
            Choice(first, tuple(chances[first : first + count]), ("fact",) * (count - 1), clause)
            for first, count in zip(
                renumbered(firsts), self.outcome_counts[firsts].tolist(), strict=True
            )
        ]
        own = self.with_rules(np.flatnonzero(is_kept[self.heads]))
        rules: list[Rule] = [
            (head, tuple([x for x in body if x != TRUE]), clause)
            for head, body in zip(renumbered(own.heads), renumbered(own.bodies.T), strict=True)
        ]
        ground = GroundProgram([None] * len(chances), rules, choices, {}, (), {})
        return ground, renumbered(literals)


class LineageBuilder:
    def __init__(self) -> None:
        self.size, self.may_cycle = TRUE + 1, False
        self._outcomes: list[tuple[int, Array]] = []
        self._rules: list[tuple[Array, Array]] = []

    def atoms(self, count: int) -> Array:
        self.size += count
        return np.arange(self.size - count, self.size, dtype=np.int32)

    def choose(self, probabilities: Array) -> Array:
        """Make a choice for each row of its outcomes' probabilities, and return their first."""
        self._outcomes.append((self.size, probabilities))
        return self.atoms(probabilities.size)[:: probabilities.shape[1]]

    def add(self, heads: Array, bodies: Array) -> None:
        if len(heads):
            self._rules.append((heads, bodies))

    def build(self) -> Lineage:
        probabilities, choices = np.zeros(self.size), np.zeros(self.size, np.int32)
        for first, chances in self._outcomes:
            end, width = first + chances.size, chances.shape[1]
            probabilities[first:end] = chances.ravel()
            choices[first:end] = np.repeat(np.arange(first, end, width, dtype=np.int32), width)
        heads = np.concatenate([np.empty(0, np.int32), *(heads for heads, _ in self._rules)])
        bodies = side_by_side([bodies for _, bodies in self._rules])
        batches = np.cumsum([0, *(len(heads) for heads, _ in self._rules)]).tolist()
        return Lineage(probabilities, choices, heads, bodies, batches, self.may_cycle)


def _counts(values: Array, size: int) -> Array:
    """Count as `bincount` does, in half its memory."""
    counts = np.zeros(size, np.int32)
    np.add.at(counts, values, np.int32(1))
    return counts


def side_by_side(bodies: Sequence[Array]) -> Array:
    """Return the bodies of several sets of rules as one array."""
    shape = max([1, *map(len, bodies)]), sum(some.shape[1] for some in bodies)
    result, start = np.full(shape, TRUE, np.int32), 0
    for some in bodies:
        result[: len(some), start : start + some.shape[1]] = some
        start += some.shape[1]
    return result
