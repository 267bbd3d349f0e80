"""Finds, for all cases at once, the observations whose direct causes are observed as well.

Such an atom is a noisy-or of the coins of those rules whose bodies are seen to hold.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from plp.circuit.sampling import Truths
from plp.circuit.wiring import Indices
from plp.ir.program import Atom, Body
from plp.ir.rows import ranges
from plp.limits import Monitor
from plp.tasks.learning.cases import Cases
from plp.tasks.learning.pieces import ClosedForm
from plp.tasks.learning.weights import CERTAIN, IMPOSSIBLE
from plp.theory.theory import Theory

_RULES_PER_BLOCK = 1 << 17


class Draws(NamedTuple):
    """The coins that bear on some observations, in the order of these."""

    observations: Indices
    slots: Indices


class _Causes:
    """The rules of the observed atoms, each as a guard and a coin that nothing else reads."""

    def __init__(self, theory: Theory, cases: Cases, slots: Mapping[Atom, int]) -> None:
        atoms = np.flatnonzero(np.bincount(np.abs(cases.literals)))
        uses = theory.uses
        facts = {c[0] for c in theory.choices if len(c) == 2 and c[1] not in uses}
        facts &= {c.first for c in theory.ground.choices if len(c.probabilities) == 2}
        guards: list[Body] = []
        drawn, counts = [], []
        for atom in atoms.tolist():
            bodies = theory.bodies.get(atom)
            if bodies is None:  # an outcome: only that of a plain fact stands for itself alone
                guards.append(() if atom in facts else (0,))
                drawn.append(slots.get(atom, CERTAIN))
            for body in bodies or ():
                has_coin = body and body[-1] in theory.coins
                guards.append(body[:-1] if has_coin else body)
                drawn.append(slots[body[-1]] if has_coin else CERTAIN)
            counts.append(1 if bodies is None else len(bodies))
        self.column = np.zeros(len(theory.ground.names), np.intp)
        """The number of each observed atom, from 1. The others have 0."""
        self.column[atoms] = np.arange(1, len(atoms) + 1)
        self.width = 2 * len(atoms) + 2
        self.is_cyclic = np.append(False, np.isin(atoms, list(theory.cycle_of)))
        self.rules, self.slots = np.array([0, *counts], np.intp), np.array(drawn, np.intp)
        self.lengths = np.fromiter(map(len, guards), np.intp, len(guards))
        self.guards = self.codes(np.fromiter(chain.from_iterable(guards), np.intp))
        self.first_rule = np.cumsum(self.rules) - self.rules
        self.first_guard = np.cumsum(self.lengths) - self.lengths

    def codes(self, literals: Indices) -> Indices:
        """Return small numbers, in which a literal and its negation differ by the last bit."""
        return 2 * self.column[np.abs(literals)] + (literals < 0)

    def draws(self, owners: Indices, literals: Indices) -> tuple[Truths, Draws]:
        """Tell which observations of some whole cases are closed, and return their coins."""
        codes, offsets = self.codes(literals), (owners - owners[0]) * self.width
        seen, columns = offsets + codes, codes >> 1
        counts = self.rules[columns]
        rules = ranges(self.first_rule[columns], counts)
        observations, lengths = np.arange(len(codes)).repeat(counts), self.lengths[rules]
        asked = self.guards[ranges(self.first_guard[rules], lengths)]
        askers = np.arange(len(rules)).repeat(lengths)
        asked += offsets[observations[askers]]
        is_live = np.ones(len(rules), bool)
        is_live[askers[np.isin(asked, seen ^ 1)]] = False
        kept = np.flatnonzero(is_live[askers])
        is_closed = ~(self.is_cyclic[columns] & (literals > 0)) & ~np.isin(seen, seen ^ 1)
        is_closed[observations[askers[kept[~np.isin(asked[kept], seen)]]]] = False
        live = np.flatnonzero(is_live)
        live = live[is_closed[observations[live]]]
        return is_closed, Draws(observations[live], self.slots[rules[live]])


def closed_observations(
    theory: Theory, cases: Cases, slots: Mapping[Atom, int], monitor: Monitor
) -> tuple[Truths, Draws]:
    """Tell which of `cases.literals` need no circuit, and return the coins of those."""
    causes, owners = _Causes(theory, cases, slots), cases.owners
    work = np.append(0, np.cumsum(causes.rules[causes.column[np.abs(cases.literals)]] + 1))
    blocks = work[cases.starts] // _RULES_PER_BLOCK
    cuts = cases.starts[np.flatnonzero(np.diff(blocks, prepend=-1))].tolist()
    parts = []
    for start, end in pairwise(sorted({*cuts, len(owners)})):
        monitor.check()
        is_closed, draws = causes.draws(owners[start:end], cases.literals[start:end])
        parts.append((is_closed, draws.observations + start, draws.slots))
    is_closed, observations, drawn = map(np.concatenate, zip(*parts, strict=True))
    return is_closed, Draws(observations, drawn)


def closed_forms(
    cases: Cases, wanted: Truths, draws: Draws
) -> Iterator[tuple[ClosedForm, Indices, Indices]]:
    """Yield the pieces of the wanted closed observations: their shape, cases and slots."""
    owners, holds = cases.owners, wanted & (cases.literals > 0)
    failed = (wanted & ~holds)[draws.observations]
    yield ClosedForm.ONE_OF, owners[draws.observations[failed]], draws.slots[None, failed] + 1
    counts = np.bincount(draws.observations, minlength=len(owners))
    true = np.flatnonzero(holds)
    firsts, counts = (np.cumsum(counts) - counts)[true], counts[true]
    for count in np.flatnonzero(np.bincount(counts)).tolist():
        own = counts == count
        slots = np.sort(draws.slots[firsts[own] + np.arange(count)[:, None]], axis=0)
        shape = ClosedForm.ANY_OF if count > 1 else ClosedForm.ONE_OF
        yield shape, owners[true[own]], slots if count else np.full((1, own.sum()), IMPOSSIBLE)
