"""The heaviest proofs of each atom, by a beam from the choices up (Huang et al., 2021).

A proof is a set of outcomes, one of a choice at most, that makes a literal hold whatever the other
choices are. So any set of proofs bounds the literal's probability from below.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

from plp.graphs import strongly_connected
from plp.ir.program import FALSE, TRUE, Atom, Body, GroundProgram, Literal, Rule
from plp.limits import Monitor
from plp.theory.theory import Theory


class _Proof(NamedTuple):
    """Sets of outcomes are bit masks."""

    cost: float
    size: int
    chosen: int
    excluded: int


_EMPTY = _Proof(0.0, 0, 0, 0)


def bounded_below(
    theory: Theory, costs: Mapping[Atom, float], count: int, monitor: Monitor
) -> GroundProgram:
    """Return the program in which each query holds just where one of `count` proofs does.

    An outcome's cost is minus its log-probability. The proofs agree with the evidence.
    """
    ground, width = theory.ground, count
    observed = [seen.literal for seen in ground.evidence]
    while True:
        beam = _Beam(theory, costs, width, monitor)
        beam.search([*ground.queries.values(), *observed])
        proofs = {text: beam.all_of([x, *observed])[:count] for text, x in ground.queries.items()}
        if any(proofs.values()) or beam.is_whole:
            break
        width *= 2  # what the beam kept was contradictory
    names, queries = list(ground.names), {}
    rules: list[Rule] = list(ground.rules) if observed else []
    for text, own in proofs.items():
        bodies = sorted(tuple(beam.outcomes(proof.chosen)) for proof in own)
        if not bodies or () in bodies:
            queries[text] = TRUE if bodies else FALSE
        else:
            queries[text] = len(names)
            rules += [(len(names), body, ground.choice_of[body[0]].clause) for body in bodies]
            names.append(None)
    return replace(ground, names=names, rules=rules, queries=queries, draws=())


class _Beam:
    def __init__(
        self, theory: Theory, costs: Mapping[Atom, float], width: int, monitor: Monitor
    ) -> None:
        self._bodies, self._width, self._monitor = theory.bodies, width, monitor
        self._outcomes = list(chain(*theory.choices))
        self._cost = cache(lambda mask: sum(map(costs.__getitem__, self.outcomes(mask))))
        self.is_whole = True
        """The beam is whole as long as it has dropped no proof."""
        self._proofs: dict[Literal, list[_Proof]] = {TRUE: [_EMPTY], FALSE: []}
        bits = {outcome: 1 << place for place, outcome in enumerate(self._outcomes)}
        for choice in theory.choices:
            every = sum(map(bits.__getitem__, choice))
            own = {x: _Proof(costs[x], 1, bits[x], every - bits[x]) for x in choice}
            ranked = sorted(own.values())
            for outcome, proof in own.items():
                self._proofs[outcome] = [proof]
                self._proofs[-outcome] = [other for other in ranked if other is not proof]

    def outcomes(self, mask: int) -> Iterator[Atom]:
        while mask:
            yield self._outcomes[(mask & -mask).bit_length() - 1]
            mask &= mask - 1

    def search(self, goals: Sequence[Literal]) -> None:
        """Find proofs of all that the goals need.

        A cycle takes a round for each of its atoms at most. It starts from "false", which for the
        negated atoms is the empty proof.
        """
        proofs = self._proofs
        for component in strongly_connected(goals, self._premises):
            literals = [literal for literal in component if literal not in proofs]
            proofs.update((literal, [_EMPTY] if literal < 0 else []) for literal in literals)
            for _ in literals:
                before = [proofs[literal] for literal in literals]
                for literal in literals:
                    proofs[literal] = self._step(literal)
                if before == [proofs[literal] for literal in literals]:
                    break

    def all_of(self, body: Iterable[Literal]) -> list[_Proof]:
        return self._product(map(self._proofs.__getitem__, body))

    def _rules(self, literal: Literal) -> Sequence[Body]:
        return self._bodies.get(abs(literal), ())

    def _premises(self, literal: Literal) -> list[Literal]:
        return [x if literal > 0 else -x for body in self._rules(literal) for x in body]

    def _step(self, literal: Literal) -> list[_Proof]:
        self._monitor.check()
        bodies, proofs = self._rules(literal), self._proofs
        if literal > 0:
            return self._best(chain(proofs[literal], *map(self.all_of, bodies)))
        return self._product(self._best(chain(*(proofs[-x] for x in body))) for body in bodies)

    def _product(self, factors: Iterable[list[_Proof]]) -> list[_Proof]:
        found = [_EMPTY]
        for others in factors:
            self._monitor.check()
            found = self._best(
                _Proof(
                    a.cost + b.cost - self._cost(a.chosen & b.chosen),
                    (a.chosen | b.chosen).bit_count(),
                    a.chosen | b.chosen,
                    a.excluded | b.excluded,
                )
                for a in found
                for b in others
                if not a.chosen & b.excluded
            )
        return found

    def _best(self, proofs: Iterable[_Proof]) -> list[_Proof]:
        """Return the cheapest proofs that hold no other."""
        kept: list[_Proof] = []
        for proof in sorted(proofs):
            if all(other.chosen & ~proof.chosen for other in kept):
                if len(kept) == self._width:
                    self.is_whole = False
                    break
                kept.append(proof)
        return kept
