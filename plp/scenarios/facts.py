"""The probabilistic facts of a ground program, whose probabilities a scenario may change."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from plp.errors import TermTypeError
from plp.ground.goals import PICKED
from plp.ir.program import Atom, GroundProgram
from plp.syntax.terms import Terms, is_a
from plp.syntax.writer import write_term


class Facts(NamedTuple):
    """A fact is a head of a choice that has no body, or a body that is certain.

    What a `subquery` has read is none: its result is part of the ground program.
    """

    outcomes: Mapping[str, Sequence[tuple[Atom, int]]]
    """For each clause that has the fact as a head: its choice's first outcome, and which head."""
    choices: Mapping[Atom, tuple[float, ...]]
    """The probabilities of the outcomes of each choice, by its first."""

    @classmethod
    def of(cls, ground: GroundProgram) -> "Facts":
        guarded = ground.conditional
        outcomes: defaultdict[str, list[tuple[Atom, int]]] = defaultdict(list)
        choices = {}
        for choice in ground.choices:
            if guarded.isdisjoint(choice.outcomes) and ground.subqueried.isdisjoint(choice.heads):
                choices[choice.first] = choice.probabilities
                for index, text in enumerate(_written(choice.heads)):
                    outcomes[text].append((choice.first, index))
        return cls(dict(outcomes), choices)

    def check_single(self, fact: str) -> None:
        if len(self.outcomes[fact]) > 1:
            raise TermTypeError(
                f"`{fact}` has {len(self.outcomes[fact])} probabilities, and not one to change",
                hint=f"give the one that is meant a name: `0.5::cause. {fact} :- cause.`",
            )

    def choices_of(self, facts: Iterable[str]) -> frozenset[Atom]:
        return frozenset(first for fact in facts for first, _ in self.outcomes[fact])


def _written(heads: Terms) -> Iterable[str]:
    """Return the heads' texts. Those of a random pick share a list, which is written just once."""
    picked = [x.args for x in heads if is_a(x, PICKED, 3) and type(x.args[2]) is int]
    if len(picked) < len(heads) or len({args[:2] for args in picked}) != 1:
        return map(write_term, heads)
    stem = write_term(heads[0]).rpartition(",")[0]
    return (f"{stem},{position})" for _, _, position in picked)
