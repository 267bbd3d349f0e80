"""The E step: how often each parameter is expected to have been used in the examples."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.circuit.sampling import Truths
from plp.circuit.semiring import Values
from plp.compile.router import compile_program
from plp.inference.arguments import Compiler
from plp.inference.simulation import Worlds, pack, unpack
from plp.inference.unused_choices import guards_of, with_idle_outcomes
from plp.ir.program import Atom, GroundProgram, Literal, Observation
from plp.limits import Monitor, Stage, TooWideError
from plp.scenarios.chunk import SEEN_FALSE, SEEN_TRUE, Chunk
from plp.tasks.cones import components, reached_atoms
from plp.tasks.learning.examples import Examples
from plp.tasks.learning.parameters import Parameters
from plp.theory.stratify import StratifiedProgram, literals_of, stratify

LEAST_SHARE = 1e-280
"""Above zero. The slope of an outcome is at most the inverse of its weight, and must be finite."""
_ROWS_WORTH_A_CIRCUIT = 200
"""For each ground rule: evaluating as many costs what a circuit of an example's own does."""
_VALUES_PER_JOIN = 1 << 15
_LEAST_VALUES, _MOST_VALUES = 1 << 20, 1 << 24


class Expectation(NamedTuple):
    log_likelihoods: Values
    """Of each distinct example."""
    counts: Values
    """For each share."""


Counter: TypeAlias = Callable[[Values], Expectation]
"""From the shares of the parameters."""


def counter_for(
    ground: GroundProgram,
    parameters: Parameters,
    examples: Examples,
    monitor: Monitor,
    compiler: Compiler,
) -> Counter:
    """One circuit for all examples, unless what each observes makes its own much smaller."""

    def alone(row: int) -> _Batch:
        example = examples.distinct.take([row])
        seen = [
            Observation(sign * ground.observable[atom], atom, None)
            for atom, sightings in example.evidence.items()
            for bit, sign in ((SEEN_TRUE, 1), (SEEN_FALSE, -1))
            if sightings[0] & bit
        ]
        noisy = {atom: ground.observable[atom] for atom in example.virtual_evidence}
        given = replace(ground, evidence=[*ground.evidence, *seen], observable=noisy)
        rest = Examples(replace(example, evidence={}), examples.repeats[row : row + 1])
        return _Batch(given, parameters, rest, monitor, compiler)

    with suppress(TooWideError):
        together = _Batch(ground, parameters, examples, monitor, compiler)
        excess = together.rows - _ROWS_WORTH_A_CIRCUIT * (len(ground.rules) + 500)
        if excess < 0 or excess < 2 * alone(0).rows:
            return together
    batches = []
    with monitor.stage("circuits") as stage:
        for row in range(len(examples.repeats)):
            stage.done, stage.total = row, len(examples.repeats)
            batches.append(alone(row))

    def count(shares: Values) -> Expectation:
        logs, counts = zip(*(batch(shares) for batch in batches), strict=True)
        return Expectation(np.concatenate(logs), np.sum(counts, axis=0))

    return count


class _Batch:
    """A choice counts in an example that depends on it, in the worlds where its body holds."""

    def __init__(
        self,
        ground: GroundProgram,
        parameters: Parameters,
        examples: Examples,
        monitor: Monitor,
        compiler: Compiler,
    ) -> None:
        self._observable, self._log_scale = ground.observable, ground.log_scale
        self._parameters, self._monitor = parameters, monitor
        learnt = [choice for choice, _ in parameters.instances]
        stratified = stratify(ground, monitor, learnt)
        guards = guards_of(ground, reached_atoms(ground))
        guards = {choice.first: guards[choice.first] for choice in learnt if choice.first in guards}
        program, changed = with_idle_outcomes(stratified.ground, guards)
        choices = [changed.get(choice.first, choice) for choice in learnt]
        circuit = compile_program(program, monitor, compiler=compiler, adjustable=choices)
        self._evaluate = Evaluator(circuit, [])
        self._weights = circuit.weights(program.choices)

        row_of = {outcome: row for row, outcome in enumerate(circuit.outcomes.tolist())}
        uses, members = [], []
        self._idle = np.full(len(choices), -1)
        self._is_guarded = np.array([choice.first in changed for choice in learnt], bool)
        for number, (choice, (old, key)) in enumerate(
            zip(choices, parameters.instances, strict=True)
        ):
            shares = parameters.shares_of(choice, key)
            uses += [(row_of.get(x, -1), number, share) for x, share in shares.items()]
            members += [(row_of[x], number) for x in choice.outcomes if x in row_of]
            if old.first in changed:
                self._idle[number] = row_of.get(choice.outcomes[-1], -1)
        self._rows, self._instances, self._shares = np.array(uses, np.intp).reshape(-1, 3).T
        self._members = np.array(members, np.intp).reshape(-1, 2).T
        self._weights[self._idle[self._idle >= 0]] = 0

        self.rows = sum(circuit.sizes)
        values = min(max(_VALUES_PER_JOIN * len(circuit.joins), _LEAST_VALUES), _MOST_VALUES)
        size = max(values // (self.rows + self._evaluate.rows_per_case + len(uses)), 1)
        self._blocks = list(self._in_blocks(stratified, examples, size))

    def _in_blocks(
        self, stratified: StratifiedProgram, examples: Examples, size: int
    ) -> Iterator[tuple[Chunk, Values, Truths]]:
        """Each with how often its examples stand, and which of them depend on each choice."""
        distinct, repeats = examples
        depends = _dependents(stratified, distinct)
        sets = [0] * len(self._parameters.instances)
        for number, (choice, _) in enumerate(self._parameters.instances):
            for outcome in choice.outcomes:
                sets[number] |= depends[outcome]
        relevant = unpack(sets, len(distinct))
        for start in range(0, len(distinct), size):
            rows = range(start, min(start + size, len(distinct)))
            yield distinct.take(rows), repeats[start : rows.stop], relevant[:, start : rows.stop]

    def __call__(self, shares: Values) -> Expectation:
        chances = (shares * self._parameters.masses)[self._shares]
        weights = np.append(self._weights, 0)  # the last row stands for what is not in the circuit
        weights[self._rows] = chances
        uncounted = copy(self._monitor)  # progress is shown in iterations
        uncounted.current = Stage(self._monitor.current.name)
        logs, slopes = [], np.zeros(len(chances))
        for block, repeats, relevant in self._blocks:
            self._monitor.check()
            posterior = self._evaluate(
                weights[:-1, None], self._likelihoods(block), uncounted, gradient=True
            )
            assert posterior.gradient is not None
            logs.append(np.broadcast_to(posterior.log_evidence, len(block)))
            gradient = np.zeros((len(weights), len(block)))
            gradient[:-1] = np.where(
                logs[-1] > -np.inf, np.minimum(posterior.gradient, 1 / LEAST_SHARE), 0
            )
            slopes += self._slopes(gradient, weights, relevant * repeats)
        counts = np.bincount(self._shares, chances * slopes, len(shares)).astype(float)
        return Expectation(np.concatenate([[], *logs]) + self._log_scale, counts)

    def _slopes(self, gradient: Values, weights: Values, repeats: Values) -> Values:
        """Times its probability, how often each outcome is used.

        Compilers differ in the worlds where they make a choice that has no effect, which adds the
        same to the derivatives of all its outcomes. Idle, of weight zero, has just that much.
        """
        rows, owners = self._members
        made = np.einsum("ij,ij->i", gradient[rows], repeats[owners]) * weights[rows]
        unmade = repeats.sum(axis=1) - np.bincount(owners, made, len(repeats))
        idle = np.einsum("ij,ij->i", gradient[self._idle], repeats)
        own: Values = np.einsum("ij,ij->i", gradient[self._rows], repeats[self._instances])
        slopes: Values = own + np.where(self._is_guarded, -idle, unmade)[self._instances]
        return np.where(slopes > 1e-12 * own, slopes, 0)

    def _likelihoods(self, block: Chunk) -> dict[Literal, Values]:
        found: dict[Literal, Values] = {}
        for atom, pair in block.likelihoods().items():
            literal = self._observable[atom]
            found[literal] = found[literal] * pair if literal in found else pair
        return found


def _dependents(program: StratifiedProgram, examples: Chunk) -> defaultdict[Atom, Worlds]:
    """For each atom, the examples whose evidence depends on it."""
    ground = program.ground
    found: defaultdict[Atom, Worlds] = defaultdict(int)
    for observation in ground.evidence:
        found[abs(observation.literal)] = (1 << len(examples)) - 1
    for text, seen in examples.evidence.items():
        found[abs(ground.observable[text])] |= pack(seen != 0)
    for text, (if_false, if_true) in examples.virtual_evidence.items():
        found[abs(ground.observable[text])] |= pack(if_false != if_true)
    for atoms in reversed(components(program.bodies, program.cycles)):
        dependents = 0
        for atom in atoms:
            dependents |= found[atom]
        for literal in chain(*(literals_of(program.bodies[atom]) for atom in atoms)):
            found[abs(literal)] |= dependents
    return found
