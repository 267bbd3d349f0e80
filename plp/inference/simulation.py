"""Runs a program forward in many random worlds at once, weighed by the evidence's likelihood."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from math import log
from operator import or_
from typing import TypeAlias

import numpy as np

from plp.circuit.sampling import Truths
from plp.circuit.wiring import Indices, Values
from plp.ir.program import TRUE, Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.factors.choice_groups import private_choices
from plp.theory.theory import Outcomes, Theory, literals_of

Worlds: TypeAlias = int
"""A set of the worlds of a batch, as bits: one operation on it serves them all."""

_BITS_PER_BATCH = 1 << 30
_LEAST_WORLDS, _MOST_WORLDS = 256, 1 << 15
_LONGEST_SCAN = 16
_LONGEST_RUN = 256


def pack(truths: Truths) -> Worlds:
    return int.from_bytes(np.packbits(truths, bitorder="little").tobytes(), "little")


def unpack(sets: Iterable[Worlds], count: int) -> Truths:
    """Return a row of truth values for each set, with a column for each world."""
    size = (count + 7) // 8
    packed = np.frombuffer(b"".join(worlds.to_bytes(size, "little") for worlds in sets), np.uint8)
    return np.unpackbits(packed.reshape(-1, size), 1, count, "little").view(bool)


class Simulator:
    """In its part, as after simplifying, only a cycle's own rules may read an observed atom."""

    def __init__(self, part: Theory, monitor: Monitor) -> None:
        self.part, self.monitor = part, monitor
        self.observed = {abs(literal): literal > 0 for literal in part.evidence}
        self.choice_of = part.choice_of
        self.chances = {choice[0]: self._chances(choice) for choice in part.choices}
        """Of each choice's outcomes, given what is observed of the outcomes themselves."""
        sums = {first: chances.cumsum() for first, chances in self.chances.items()}
        self.bounds = {first: below[:-1] / (below[-1] or 1) for first, below in sums.items()}
        guards, readers, _ = private_choices(part)
        self.guards = {
            x: guard for x, guard in guards.items() if readers[x][0] not in part.cycle_of
        }
        """By first outcome, what holds wherever a choice is read, if that is known beforehand."""
        self.steps = list(self._steps())
        atoms = len(part.bodies) + len(self.choice_of) + 1
        self.batch = min(max(_BITS_PER_BATCH // (2 * atoms), _LEAST_WORLDS), _MOST_WORLDS)
        """How many worlds to run at once."""

    def _chances(self, choice: Outcomes) -> Values:
        probabilities = self.part.ground.probabilities
        otherwise = not any(map(self.observed.get, choice))
        return np.array([probabilities[x] * self.observed.get(x, otherwise) for x in choice])

    def _steps(self) -> Iterator[tuple[Sequence[Atom], bool]]:
        """Yield atoms and cycles in order. What is observed comes early, to steer its choices."""
        bodies = self.part.bodies
        cycle_of = self.part.cycle_of
        position = {atom: index for index, atom in enumerate(bodies)}
        position |= {atom: position[cycle[-1]] for atom, cycle in cycle_of.items()}

        def turn(atom: Atom) -> tuple[int, int]:
            if atom in cycle_of or atom not in self.observed:
                return position[atom], 0
            read = (position.get(abs(literal), -1) for literal in literals_of(bodies[atom]))
            return max(read, default=-1), 1 if self.observed[atom] else 2

        for atom in sorted(bodies, key=turn):
            if atom not in cycle_of:
                yield [atom], False
            elif atom == cycle_of[atom][0]:
                yield cycle_of[atom], True

    def log_weight_limit(self) -> float:
        """Return the logarithm of a weight that no world exceeds, however rarely it is drawn."""
        bodies, choice_of = self.part.bodies, self.choice_of
        readers = Counter(
            first
            for literals in [self.part.kept, *map(literals_of, bodies.values())]
            for first in {choice_of[abs(x)][0] for x in literals if abs(x) in choice_of}
        )

        def chance(body: Body) -> float:
            """Return the chance of making the body true, given all drawn before its head."""
            cause = self.cause(body)
            if cause <= 0 or readers[(choice := choice_of[cause])[0]] > 1 or choice[0] in early:
                return 1.0
            chances = self.chances[choice[0]]
            return float(chances[choice.index(cause)] / chances.sum())

        total = 0.0
        for (atom, *_), is_cycle in self.steps:
            if is_cycle or not self.observed.get(atom):
                continue
            others = (abs(x) for body in bodies[atom] for x in body if x != self.cause(body))
            early = {choice_of[x][0] for x in others if x in choice_of}
            limit = sum(max(map(chance, run)) for run in exclusive_runs(bodies[atom]))
            total += log(min(limit, 1.0) or 1.0)
        return total

    def cause(self, body: Body) -> Literal:
        """Return the literal of an observed atom's body whose choice is steered, or 0."""
        return next((x for x in reversed(body) if abs(x) in self.choice_of), 0)

    def run(
        self, count: int, rng: np.random.Generator, given: Mapping[Atom, Worlds] | None = None
    ) -> "Batch":
        batch = Batch(self, count, rng)
        batch.update(given or {})
        for number, (atoms, is_cycle) in enumerate(self.steps):
            if not number % 64:
                self.monitor.check()
            if is_cycle:
                batch.close(atoms)
            elif atoms[0] in self.observed:
                batch.observe(atoms[0])
            else:
                batch[atoms[0]] = batch.any_of(self.part.bodies[atoms[0]])
        return batch


class Batch(dict[Literal, Worlds]):
    """Where each literal holds. A choice is made when one of its outcomes is first looked up."""

    def __init__(self, simulator: Simulator, count: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._simulator, self._count, self._rng = simulator, count, rng
        self._all = (1 << count) - 1
        self[TRUE] = self._all
        self.log_weights = np.zeros(count)
        """The likelihood of the evidence on derived atoms."""

    def __missing__(self, literal: Literal) -> Worlds:
        if literal < 0:
            return self._all ^ self[-literal]
        self._draw(self._simulator.choice_of[literal])
        return self[literal]

    def all_of(self, body: Iterable[Literal]) -> Worlds:
        worlds = self._all
        for literal in body:
            if not (worlds := worlds & self[literal]):
                break
        return worlds

    def any_of(self, bodies: Iterable[Body]) -> Worlds:
        worlds = 0
        for body in bodies:
            worlds |= self.all_of(body)
        return worlds

    def close(self, cycle: Sequence[Atom]) -> None:
        """Find the least model of a cycle. Worlds in which it misses the evidence get no weight."""
        bodies, observed = self._simulator.part.bodies, self._simulator.observed
        readers: dict[Atom, list[tuple[Atom, Worlds, list[Atom]]]] = {atom: [] for atom in cycle}
        derived = dict.fromkeys(cycle, 0)
        for atom in cycle:
            for body in bodies[atom]:
                premises = [x for x in body if x in readers]
                if enabled := self.all_of([x for x in body if x not in readers]):
                    derived[atom] |= 0 if premises else enabled
                    for premise in premises:
                        readers[premise].append((atom, enabled, premises if premises[1:] else []))
        grown = dict.fromkeys(filter(derived.__getitem__, cycle))
        while grown:
            self._simulator.monitor.check()
            for premise in list(grown):
                del grown[premise]
                holds = derived[premise]
                for head, worlds, premises in readers[premise]:
                    for other in premises:
                        worlds &= derived[other]
                    if (worlds := worlds & holds | derived[head]) != derived[head]:
                        derived[head], grown[head] = worlds, None
        self.update(derived)
        for atom in filter(observed.__contains__, cycle):
            self.log_weights[self._rows(self[-atom if observed[atom] else atom])] = -np.inf

    def observe(self, atom: Atom) -> None:
        """Make the choices that the atom still waits for so that it gets its observed value."""
        value = self._simulator.observed[atom]
        settled, causes = self._causes(atom)
        self[atom] = self._all * value
        if not value and settled:
            self.log_weights[self._rows(settled)] = -np.inf
        # Backward: how likely it is that one of the choices from each on makes the atom true.
        some, plans = np.zeros(self._count), []
        for choice, enabled in causes.items():
            rows = self._rows(reduce(or_, enabled.values()) & ~settled)
            fires = unpack([enabled.get(outcome, 0) for outcome in choice], self._count)
            fires = fires.take(rows, axis=1)
            chances = self._simulator.chances[choice[0]]
            chances = chances[:, None] / chances.sum()
            weights = chances * np.where(fires, value, some[rows] if value else 1)
            if value:
                some[rows] = weights.sum(axis=0)
            else:
                self._weigh(rows, weights.sum(axis=0))
            plans.append((choice, rows, fires, weights))
        waiting = ~unpack([settled], self._count)[0]
        if value:
            self._weigh(waiting, some[waiting])
        for choice, rows, fires, weights in reversed(plans):
            steered = np.flatnonzero(waiting[rows])
            bounds = np.array(list(accumulate(weights.take(steered, axis=1))))
            picks = _passed(bounds[:-1], self._rng.random(len(steered)) * bounds[-1])
            self._draw(choice, (rows[steered], picks))
            waiting[rows[steered]] = ~fires[picks, steered]

    def _causes(self, atom: Atom) -> tuple[Worlds, dict[Outcomes, dict[Atom, Worlds]]]:
        """Return where the atom holds already, and where each undrawn outcome would make it."""
        choice_of = self._simulator.choice_of
        settled, enabled = 0, defaultdict[Atom, Worlds](int)
        for body in self._simulator.part.bodies[atom]:
            cause = self._simulator.cause(body)
            worlds = self.all_of(literal for literal in body if literal != cause)
            if cause > 0:
                enabled[cause] |= worlds
            elif cause:
                for other in filter((-cause).__ne__, choice_of[-cause]):
                    enabled[other] |= worlds
            else:
                settled |= worlds
        causes: defaultdict[Outcomes, dict[Atom, Worlds]] = defaultdict(dict)
        for outcome, worlds in enabled.items():
            if outcome in self:
                settled |= worlds & self[outcome]
            elif worlds:
                causes[choice_of[outcome]][outcome] = worlds
        return settled, causes

    def _draw(self, choice: Outcomes, steered: tuple[Indices, Indices] | None = None) -> None:
        """Make a choice where it is read: by its probabilities, or by the picks for some rows."""
        bounds = self._simulator.bounds[choice[0]]
        if guard := self._simulator.guards.get(choice[0]):
            rows = self._rows(self.all_of(guard))
            picks = np.zeros(self._count, np.min_scalar_type(len(choice)))
            picks[rows] = _passed(bounds, self._rng.random(len(rows)))
        else:
            picks = _passed(bounds, self._rng.random(self._count))
        if steered:
            picks[steered[0]] = steered[1]
        others = self._all
        for place, outcome in enumerate(choice[1:], 1):
            self[outcome] = pack(picks == place)
            others ^= self[outcome]
        self[choice[0]] = others

    def _rows(self, worlds: Worlds) -> Indices:
        return np.flatnonzero(unpack([worlds], self._count))

    def _weigh(self, rows: Indices | Truths, likelihoods: Values) -> None:
        with np.errstate(divide="ignore"):
            self.log_weights[rows] += np.log(likelihoods)


def exclusive_runs(bodies: Iterable[Body]) -> list[list[Body]]:
    """Return neighbouring bodies that contradict each other, as the rows of a table do."""
    runs: list[list[Body]] = []
    for body in bodies:
        opposed = {-x for x in body}
        if runs and len(runs[-1]) < _LONGEST_RUN and not any(map(opposed.isdisjoint, runs[-1])):
            runs[-1].append(body)
        else:
            runs.append([body])
    return runs


def _passed(bounds: Values, chance: Values) -> Indices:
    """Count the ascending bounds that each chance has reached. Each may have its own bounds."""
    if bounds.ndim == 1 and len(bounds) > _LONGEST_SCAN:
        return bounds.searchsorted(chance, side="right")
    picks = np.zeros(len(chance), np.min_scalar_type(len(bounds) + 1))
    for bound in bounds:
        picks += bound <= chance
    return picks
