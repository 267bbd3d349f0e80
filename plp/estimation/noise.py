"""Sums out the evidence's noise: the choices and atoms from which just one path leads to it.

Given all else they are independent, so their part of a world's weight is a formula. Drawn instead,
each way for the noise to explain the evidence would be a rare event of its own.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, log
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Indices, Values
from plp.estimation.reasons import SLICES, Preference
from plp.inference.simulation import Batch, Simulator, Worlds, exclusive_runs, pack, unpack
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.theory import Node, Theory, literals_of

_CELLS_PER_BATCH = 1 << 23
_SMALL = -18.0
"""The logarithm of a probability p below which that of 1 - p is taken to be -p."""
_TINY = -600.0
"""The logarithm below which probabilities are added, as their complements are all 1."""
_NEVER = -1e30
"""The logarithm of zero, in a form that a product with zero can bear."""


class _Rule(NamedTuple):
    guard: Body
    """The literals that are drawn."""
    log_chance: float
    """Of the literals that no drawn one bears on."""
    noisy: Body


class Weigher(Simulator):
    """Its `part` is what is left to draw of the `whole`."""

    def __init__(self, whole: Theory, monitor: Monitor) -> None:
        self.whole = whole = _grouped(whole, noise := _noise(whole))
        self._findings = {abs(x): x for x in whole.evidence if abs(x) in noise}
        self._constants = _log_chances(whole, noise)
        self._rules: dict[Atom, list[_Rule]] = {}
        for atom in filter(noise.__contains__, whole.bodies):
            rules = self._rules[atom] = [self._rule(body) for body in whole.bodies[atom]]
            if not any(rule.guard or rule.noisy for rule in rules):
                holds, fails = _any(np.array([[rule.log_chance] for rule in self._rules.pop(atom)]))
                self._constants |= {atom: float(holds[0]), -atom: float(fails[0])}
        guards = (rule.guard for rules in self._rules.values() for rule in rules)
        kept = list(dict.fromkeys([*whole.kept, *literals_of(guards)]))
        evidence = [x for x in whole.evidence if abs(x) not in noise]
        self._log_constant = sum(self._constants.get(x, 0.0) for x in self._findings.values())
        super().__init__(whole.restricted(whole.cone([*evidence, *kept]), evidence, kept), monitor)
        inner = len(self._rules.keys() - self._findings.keys())
        rows = 2 * inner + max(map(len, self._rules.values()), default=1)
        self.batch = min(self.batch, _CELLS_PER_BATCH // rows + 1)

    def _rule(self, body: Body) -> _Rule:
        varying = [x for x in body if x not in self._constants]
        return _Rule(
            tuple(x for x in varying if abs(x) not in self._rules),
            sum(self._constants.get(x, 0.0) for x in body),
            tuple(x for x in varying if abs(x) in self._rules),
        )

    def log_weight_limit(self) -> float:
        limits = defaultdict(float, self._constants)
        for atom in self._rules:
            runs = exclusive_runs(self.whole.bodies[atom])
            most = [max(sum(limits[x] for x in body) for body in run) for run in runs]
            limits[atom] = min(float(np.logaddexp.reduce(most)), 0.0)
        return super().log_weight_limit() + sum(limits[x] for x in self._findings.values())

    def run(
        self, count: int, rng: np.random.Generator, given: Mapping[Atom, Worlds] | None = None
    ) -> Batch:
        batch = super().run(count, rng, given)
        batch.log_weights += self._logs(batch)[1].sum(axis=0) + self._log_constant
        batch.log_weights[batch.log_weights < _NEVER / 2] = -inf
        return batch

    def _logs(self, batch: Batch) -> tuple[dict[Literal, Values], Values]:
        """Return the logarithm of each inner noisy literal's probability in each world.

        The findings' are only summed, in a row for the true ones and a row for the false.
        """
        logs, sums = dict[Literal, Values](), np.zeros((2, count := len(batch.log_weights)))
        for atom, rules in self._rules.items():
            self.monitor.check()
            chances = np.array([rule.log_chance for rule in rules])
            finding = self._findings.get(atom, 0)
            if chances.min() < _TINY or any(rule.noisy for rule in rules):
                holds, fails = _any(_bodies(rules, batch, logs))
            else:  # a noisy-or, which is one product
                guards = unpack((batch.all_of(rule.guard) for rule in rules), count)
                fails = np.einsum("r,rw->w", _complement(chances), guards)
                holds = fails if finding < 0 else _complement(fails)
            if finding:
                sums[int(finding < 0)] += fails if finding < 0 else holds
            else:
                logs[atom], logs[-atom] = holds, fails
        return logs, sums

    def explain(
        self, batch: Batch, worlds: Worlds, preference: Preference
    ) -> tuple[dict[Literal, Worlds], Values]:
        """Return where each drawn literal is needed by one proof of the evidence.

        Also return the logarithm of that proof's share of each world's weight.
        """
        needed = defaultdict(int, dict.fromkeys(self.whole.evidence, worlds))
        (logs, sums), count = self._logs(batch), len(batch.log_weights)
        shares = -sums[0]
        for atom, rules in reversed(self._rules.items()):
            if holding := needed.pop(atom, 0):
                bodies = _bodies(rules, batch, logs)
                orders = preference.orders(atom, [rule.guard for rule in rules])
                best = _preferred(bodies, orders)
                own = bodies[best, np.arange(count)]
                shares += np.where(unpack([holding], count)[0], own - logs.get(atom, 0.0), 0)
                for index in np.flatnonzero(np.bincount(best)).tolist():
                    for literal in (*rules[index].guard, *rules[index].noisy):
                        needed[literal] |= holding & pack(best == index)
            failing = needed.pop(-atom, 0)
            for rule in rules if failing else ():
                left = failing
                for literal in rule.guard:
                    needed[-literal] |= left & batch[-literal]
                    left &= batch[literal]
                if left and rule.noisy:
                    best = np.argmax([logs[-x] for x in rule.noisy], axis=0)
                    for index, literal in enumerate(rule.noisy):
                        needed[-literal] |= left & pack(best == index)
        return needed, shares


def _noise(whole: Theory) -> set[Node]:
    uses = Counter(whole.nodes(whole.literals()))
    private = {abs(x) for x in whole.evidence if abs(x) in whole.bodies}
    for atom in reversed(list(whole.bodies)):
        if atom in private and uses[atom] == 1 and atom not in whole.cycle_of:
            private.update(whole.reads(atom))
        else:
            private.discard(atom)
    noise = {node for node in private if uses[node] == 1 and node not in whole.bodies}
    for atom in filter(private.__contains__, whole.bodies):
        if not noise.isdisjoint(whole.reads(atom)):
            noise.add(atom)
    return noise


def _grouped(whole: Theory, noise: set[Node]) -> Theory:
    """Give the bodies of a noisy atom that have no noise an atom of their own, which is drawn."""
    fresh = itertools.count(max(len(whole.ground.names), max(whole.bodies, default=0) + 1))
    bodies: dict[Atom, Sequence[Body]] = {}
    for atom, own in whole.bodies.items():
        plain = [x for x in own if noise.isdisjoint(whole.nodes(x))] if atom in noise else []
        if len(plain) > 1:
            bodies[some := next(fresh)] = plain
            own = [(some,), *(x for x in own if not noise.isdisjoint(whole.nodes(x)))]
        bodies[atom] = own
    return replace(whole, bodies=bodies)


def _log_chances(whole: Theory, noise: set[Node]) -> dict[Literal, float]:
    chance, logs = whole.ground.probabilities, dict[Literal, float]()
    for choice in whole.choices:
        for x in whole.atoms.intersection(choice) if choice[0] in noise else ():
            sides = (x, chance[x]), (-x, sum(chance[y] for y in choice if y != x))
            logs |= {literal: min(log(p), 0.0) if p else _NEVER for literal, p in sides}
    return logs


def _bodies(rules: list[_Rule], batch: Batch, logs: Mapping[Literal, Values]) -> Values:
    """Return a row for each rule, with the logarithm of its body's probability in each world."""
    guards = unpack((batch.all_of(rule.guard) for rule in rules), len(batch.log_weights))
    bodies = np.where(guards, [[rule.log_chance] for rule in rules], _NEVER)
    for row, rule in zip(bodies, rules, strict=True):
        for literal in rule.noisy:
            row += logs[literal]
    return bodies


def _preferred(bodies: Values, orders: Sequence[Sequence[int]]) -> Indices:
    """Pick a body in each world: the likeliest in half of them, else the first that may hold."""
    best = np.empty(bodies.shape[1], int)
    for start, order in enumerate([*orders, *orders]):
        some = bodies[order, start :: 2 * SLICES]
        first = (some if start < SLICES else some > _NEVER / 2).argmax(axis=0)
        best[start :: 2 * SLICES] = np.take(order, first)
    return best


def _any(events: Values) -> tuple[Values, Values]:
    """Return the logarithms of the chances that some and that none of independent rows occur."""
    none = _complement(events).sum(axis=0)
    some, largest = _complement(none), events.max(axis=0)
    if (tiny := (largest < _TINY) & (largest > _NEVER / 2)).any():
        some[tiny] = np.logaddexp.reduce(events[:, tiny], axis=0)
    return some, none


def _complement(logs: Values) -> Values:
    with np.errstate(divide="ignore", under="ignore"):
        found = np.log(-np.expm1(logs))
        small = logs < _SMALL
        found[small] = -np.exp(logs[small])
    return np.asarray(found.clip(_NEVER))
