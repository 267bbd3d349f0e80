"""Weigh sets of triggers, as numbers or as the gates of a circuit."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import chain
from math import inf
from typing import TypeAlias

import numpy as np

from plp.circuit.circuit import UNIT, View
from plp.circuit.gates import Gates
from plp.circuit.semiring import Semiring, without_underflow
from plp.circuit.wiring import ONE_NODE, ZERO_NODE, Indices, Sparse, Values
from plp.compile.offers import Job, Result, Work
from plp.compile.quickscore.triggers import Triggers
from plp.ir.program import Literal

_Pair: TypeAlias = tuple[Values, Values]
"""For some sets of triggers, the weights with which none fires and with which one does."""

_QUERIES_AT_ONCE = 256
_NODES_PER_STEP = 5
"""A step of a walk in Python costs as much as so many triggers do in numpy."""


class _Scorer:
    """Works in any semiring, given the values of zero, one and the rows of the facts' leaves."""

    def __init__(self, triggers: Triggers, silent: Indices, semiring: Semiring, values: Values):
        self._triggers, self._semiring, self._values = triggers, semiring, values
        self.rows = values[ONE_NODE + 1 :].copy()
        """The weight of each row together with the silence of the evidence's triggers."""
        rows, (off, _) = self._by_cause(np.zeros_like(silent), silent)
        self.rows[rows] = semiring.times(self.rows[rows], off)

    def totals(self, facts: Indices) -> Values:
        rows = _both_rows(facts)
        return self._semiring.sums(self.rows[rows], np.arange(len(rows)) // 2, len(facts))

    def score(self, count: int, sets: Indices, triggers: Indices) -> _Pair:
        keys, (off, on) = self._by_cause(sets, triggers)
        facts, places = np.unique(keys // 2, return_inverse=True)
        offs, ons = self._constants(2 * len(facts))
        offs[2 * places + keys % 2], ons[2 * places + keys % 2] = off, on
        rows = self.rows[_both_rows(facts) % len(self.rows)]
        out = np.arange(len(rows)) // 2
        off, on = (self._semiring.sums_of_products(len(facts), out, rows, x) for x in (offs, ons))
        sets, (off, on) = self._any(2 * facts // len(self.rows), off, on)
        offs, ons = self._constants(count)
        offs[sets], ons[sets] = off, on
        return offs, ons

    def _constants(self, count: int) -> _Pair:
        return self._values[ONE_NODE].repeat(count), self._values[ZERO_NODE].repeat(count)

    def _by_cause(self, sets: Indices, triggers: Indices) -> tuple[Indices, _Pair]:
        """Combine the coins of one set and one value of one cause, which make up the key."""
        keys = sets * len(self.rows) + self._triggers.causes[triggers]
        order = np.argsort(keys, kind="stable")
        coins = self._triggers.coins[triggers[order]]
        off = self._values[np.where(coins < 0, ZERO_NODE, ONE_NODE + 1 + (coins ^ 1))]
        on = self._values[np.where(coins < 0, ONE_NODE, ONE_NODE + 1 + coins)]
        return self._any(keys[order], off, on)

    def _any(self, keys: Indices, off: Values, on: Values) -> tuple[Indices, _Pair]:
        """Combine the independent events of each of the sorted keys, two neighbours at a time."""
        while True:
            places = np.arange(len(keys))
            firsts = np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, places, 0))
            is_left = (places - firsts) % 2 == 0
            if not len(right := np.flatnonzero(~is_left)):
                return keys, (off, on)
            left, out = right - 1, np.tile(np.arange(len(right)), 3)
            ones, others = (on[left], off[left], on[left]), (off[right], on[right], on[right])
            products = np.concatenate(ones), np.concatenate(others)
            on[left] = self._semiring.sums_of_products(len(right), out, *products)
            off[left] = self._semiring.times(off[left], off[right])
            keys, off, on = keys[is_left], off[is_left], on[is_left]


def _both_rows(facts: Indices) -> Indices:
    return np.stack([2 * facts, 2 * facts + 1], axis=1).ravel()


def scored(
    job: Job,
    triggers: Triggers,
    asked: Sequence[Literal],
    sides: Sequence[Literal],
    findings: Sequence[Literal],
) -> Work:
    """Each side is a query or its negation, whichever is a disjunction of triggers."""
    context, outcomes = job.context, list(chain(*triggers.facts))
    silent = triggers.pairs([findings])[1]
    joint = [triggers.row[literal] for literal in job.joint]
    observed = np.unique(np.append(triggers.causes[silent], joint).astype(np.intp) // 2)
    gates, nodes = Gates(2 + len(outcomes), context.monitor), np.arange(2 + len(outcomes))

    @cache
    def scorer(semiring: Semiring) -> _Scorer:
        if semiring is gates:
            return _Scorer(triggers, silent, gates, nodes.astype(np.int32))
        weights = np.array([0, 1, *map(job.part.ground.probabilities.__getitem__, outcomes)])
        return _Scorer(triggers, silent, semiring, semiring.lift(weights))

    def shares(count: int, sets: Indices, own: Indices, semiring: Semiring) -> Values:
        off, on = scorer(semiring).score(count, sets, own)
        return semiring.ratio(np.stack([off, on]), semiring.add(off, on))

    if context.needs.once:
        with np.errstate(divide="ignore"):
            log_weight = without_underflow(lambda s: s.log(scorer(s).totals(observed)).sum())
        if not log_weight > -inf:
            return Result(log_weight=-inf, marginals=dict.fromkeys(asked, 1.0))
    is_silent, found, pairs = np.isin(np.arange(len(triggers.causes)), silent), [], 0
    for start in range(0, len(sides), _QUERIES_AT_ONCE):
        some = [[literal] for literal in sides[start : start + _QUERIES_AT_ONCE]]
        sets, own, walked = triggers.pairs(some)
        yield context.costs.per_trigger * (len(own) + _NODES_PER_STEP * walked)
        arguments = len(some), sets[~is_silent[own]], own[~is_silent[own]]
        if context.needs.once:
            found.append(without_underflow(partial(shares, *arguments)))
        else:
            gates.expect(pairs := pairs + 8 * len(own))
            found.append(np.stack(scorer(gates).score(*arguments)))
    rows = [2 * i + (x == side) for i, (x, side) in enumerate(zip(asked, sides, strict=True))]
    outputs = np.hstack(found).T.ravel()
    if context.needs.once:
        marginals = dict(zip(asked, outputs[rows].tolist(), strict=True))
        return Result(log_weight=float(log_weight), marginals=marginals)
    builder = context.builder
    weight = gates.products([[ONE_NODE, *scorer(gates).totals(observed).tolist()]])
    leaves = tuple(map(builder.leaf, triggers.facts))
    block = builder.block(leaves, gates.block(np.append(outputs, weight)))
    root = builder.join(block, UNIT, Sparse(1, *np.array([[len(outputs)], [0], [0]])))
    views = {x: View(block, (row,), (row, row ^ 1)) for x, row in zip(asked, rows, strict=True)}
    views |= {
        x: View(leaves[row // 2], (row % 2,)) for x, row in zip(job.joint, joint, strict=True)
    }
    return Result([root], [block], views)
