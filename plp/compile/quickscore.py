"""Marginals in the polynomial classes of Cozman and Mauá (2016), however wide the program's graph.

In a noisy-or network with negative findings, and with one rule per atom and positive findings, each
finding says that none of some *triggers* fires. A trigger is a value of a probabilistic fact,
perhaps with a coin of its own. So the facts stay independent given the findings, and each query is
a product over facts (Heckerman's Quickscore).
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.ir.program import FALSE, Body, Literal
from plp.limits import Monitor
from plp.theory.stratify import StratifiedProgram

_Set: TypeAlias = int
"""Of triggers, a bit for each."""
_Floats: TypeAlias = NDArray[np.float64]

_LEAST_CHOICES = 25
"""With fewer, the compilers are quick whatever the graph."""
_MOST_BITS = 2e9
"""Of all sets together. A larger program is left to the compilers."""


def quickscore(
    program: StratifiedProgram, monitor: Monitor, least_choices: int = _LEAST_CHOICES
) -> tuple[dict[str, float], float] | None:
    """The answers and the logarithm of P(evidence); None outside the classes or if it is 0."""
    ground = program.ground
    choices = len(ground.choices)
    if program.cycles or choices < least_choices or len(program.bodies) * choices > _MOST_BITS:
        return None
    triggers = _Triggers(program)
    if not all(map(triggers.define, program.bodies, program.bodies.values())):
        return None
    against = [triggers.of(-observation.literal) for observation in ground.evidence]
    asked = {text: x if triggers.of(-x) is None else -x for text, x in ground.queries.items()}
    sets = list(map(triggers.of, asked.values()))
    if None in against or None in sets:
        return None
    with monitor.stage("quickscore"), np.errstate(divide="ignore"):
        silent = reduce(or_, filter(None, against), 0)
        facts = triggers.facts(reduce(or_, filter(None, sets), silent))
        if facts is None or (log_evidence := facts.observe(silent)) == -np.inf:
            return None
        answers = {}
        for (text, literal), own in zip(asked.items(), sets, strict=True):
            monitor.check()
            log_none = facts.log_silence((own or 0) & ~silent)
            same = literal == ground.queries[text]
            answers[text] = float(0.0 - np.expm1(log_none) if same else np.exp(log_none))
        return answers, log_evidence + ground.log_scale


class _Triggers:
    def __init__(self, program: StratifiedProgram) -> None:
        choices = [choice for choice in program.ground.choices if len(choice.heads) == 1]
        self._chance = {choice.first: choice.probabilities for choice in choices}
        self._plain = {x: x for choice in choices for x in (choice.first, -choice.first)}
        """The literals that only repeat an outcome or its negation."""
        self._numbers: dict[Body, int] = {}
        self._sets: dict[Literal, _Set] = {FALSE: 0}

    def of(self, literal: Literal) -> _Set | None:
        """Triggers such that the literal holds just where one of them fires, if there are any."""
        return self._any([(literal,)])

    def define(self, atom: Literal, bodies: Sequence[Body]) -> bool:
        """False if neither the atom nor its negation is of that kind."""
        if len(bodies) == 1 and len(bodies[0]) == 1 and bodies[0][0] in self._plain:
            self._plain[atom] = self._plain[bodies[0][0]]
            self._plain[-atom] = -self._plain[atom]
        if (causes := self._any(bodies)) is not None:
            self._sets[atom] = causes
        if len(bodies) == 1 and (failures := self._any([(-x,) for x in bodies[0]])) is not None:
            self._sets[-atom] = failures
        return atom in self._sets or -atom in self._sets

    def facts(self, used: _Set) -> "_Facts | None":
        """None if some trigger with two parts has no coin of its own."""
        listed = list(self._numbers)
        members = _members(used).tolist()
        readers = Counter(abs(x) for member in members for x in listed[member])
        number = {outcome: place for place, outcome in enumerate(self._chance)}
        cells, misses = np.zeros(len(listed), np.intp), np.zeros(len(listed))
        for member in members:
            cause, *coins = sorted(listed[member], key=lambda x: -readers[abs(x)])
            cells[member] = 2 * number[abs(cause)] + (cause < 0)
            for coin in coins:
                if readers[abs(coin)] > 1:
                    return None
                fires, fails = self._chance[abs(coin)][:: 1 if coin > 0 else -1]
                misses[member] = np.log1p(-fires) if fires < 0.5 else np.log(fails)
            if not coins:
                misses[member] = -np.inf
        return _Facts(np.log(list(self._chance.values())).reshape(-1, 2), cells, misses)

    def _any(self, bodies: Sequence[Body]) -> _Set | None:
        found = 0
        for body in bodies:
            if len(body) == 1 and body[0] in self._sets:
                found |= self._sets[body[0]]
            elif 1 <= len(body) <= 2 and all(x in self._plain for x in body):
                trigger = tuple(sorted({self._plain[x] for x in body}))
                found |= 1 << self._numbers.setdefault(trigger, len(self._numbers))
            else:
                return None
        return found


class _Facts:
    """Independent facts, with a row of two logarithms each: for true, and for false."""

    def __init__(self, logs: _Floats, cells: NDArray[np.intp], misses: _Floats) -> None:
        self._logs = logs
        self._cells, self._misses = cells, misses
        """For each trigger, its cell of `logs`, and the logarithm of its chance to miss there."""

    def log_silence(self, triggers: _Set) -> float:
        """That none of them fires."""
        return float(self._silence(triggers)[2].sum())

    def observe(self, triggers: _Set) -> float:
        """Condition on the silence of these, and give its logarithm."""
        facts, joint, totals = self._silence(triggers)
        if totals.min(initial=0) > -np.inf:
            self._logs[facts] = joint - totals[:, None]
        return float(totals.sum())

    def _silence(self, triggers: _Set) -> tuple[NDArray[np.intp], _Floats, _Floats]:
        members = _members(triggers)
        cells = self._cells[members]
        facts, rows = np.unique(cells // 2, return_inverse=True)
        misses = np.bincount(2 * rows + cells % 2, self._misses[members], 2 * len(facts))
        logs, by_value = self._logs[facts], misses.reshape(-1, 2)
        joint = logs + by_value
        fires = np.minimum(-(np.exp(logs) * np.expm1(by_value)).sum(axis=1), 1)
        # Each form keeps the digits of a probability near zero that the other would lose.
        return facts, joint, np.where(fires < 0.5, np.log1p(-fires), np.logaddexp(*joint.T))


def _members(triggers: _Set) -> NDArray[np.intp]:
    packed = np.frombuffer(triggers.to_bytes(triggers.bit_length() // 8 + 1, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little").view(np.bool_))
