"""The circuits of learning: one for pieces of one shape, or one for whole cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import chain
from operator import or_

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.circuit.sampling import Truths
from plp.circuit.wiring import Indices, Values
from plp.compile.offers import Needs
from plp.compile.router import Router
from plp.inference.problem import Problem
from plp.inference.simulation import Worlds, pack, unpack
from plp.inference.unused_choices import Uses, reached_guards, with_idle_outcomes
from plp.ir.program import TRUE, Atom, Body, Choice, GroundProgram, Literal, Observation, Rule
from plp.ir.rows import ranges
from plp.limits import current_monitor
from plp.syntax.program import Clause
from plp.tasks.learning.cases import Cases
from plp.tasks.learning.pieces import Rules
from plp.tasks.learning.weights import IMPOSSIBLE, Weights
from plp.theory.theory import Theory, literals_of

LEAST_SHARE = 1e-280
"""The least share above zero. A gradient can be the inverse of its weight, and must be finite."""


class _Counting:
    """A circuit that counts some of its choices, each in the worlds where its guard holds."""

    def __init__(
        self, problem: Problem, counted: Sequence[Choice], guards: Mapping[Atom, Sequence[Body]]
    ) -> None:
        program, changed = with_idle_outcomes(problem.ground, guards)
        self._choices = [changed.get(choice.first, choice) for choice in counted]
        self._has_idle = [choice.first in changed for choice in counted]
        self._problem, self.observable = problem.about(program), program.observable
        needs = Needs(joint=program.observable.values(), adjustable=self._choices)
        self.route = self._problem.route(needs)

    def compile(self) -> None:
        _, circuit, self._own_weights = self._problem.compile(self.route)
        self._evaluate = Evaluator(circuit, [])
        self._uses = uses = Uses(circuit, self._choices, self._has_idle)
        self.block = self._evaluate.cases_per_block(sum(circuit.sizes) + 4 * len(uses.owners))
        del self.route, self._problem, self._choices

    def count(
        self, weights: Values, slots: Indices, times: Values, seen: Mapping[Literal, Values]
    ) -> tuple[Values, Values]:
        """Return the log-probability of each case of a block, and the expected uses of each slot.

        `slots` and `times` have a row for each counted choice. One column of slots serves all.
        """
        uses = self._uses
        slots = slots[uses.owners] + uses.places[:, None]
        slots[uses.idle] = IMPOSSIBLE
        chances, given = weights[slots], self._own_weights[:, None].repeat(slots.shape[1], 1)
        given[uses.rows] = chances[uses.present]
        found = self._evaluate(given, seen, current_monitor(), gradient=True)
        logs = np.broadcast_to(found.log_evidence, times.shape[1])
        if not len(slots):
            return logs, np.zeros(len(weights))
        gradient = np.where(logs > -np.inf, np.fmin(found.gradient[uses.rows], 1 / LEAST_SHARE), 0)
        counted = times[uses.owners[uses.present]]
        if slots.shape[1] == 1:
            gradient = np.einsum("ij,ij->i", gradient, counted)[:, None]
            times = times.sum(axis=1, keepdims=True)
        else:
            gradient = gradient * counted
        expected = uses.expected(gradient, chances, times)
        return logs, np.bincount(slots.ravel(), expected.ravel(), len(weights)).astype(float)


class ShapeCircuit:
    """Evaluates pieces of some shapes side by side, with the slots of each below the last's."""

    def __init__(self, router: Router, shapes: Sequence[Rules], clause: Clause) -> None:
        ground = _program(shapes, clause)
        self._counting = _Counting(Problem(ground, router), ground.choices, ground.guards)
        self.route = self._counting.route

    @cached_property
    def _compiled(self) -> _Counting:
        self._counting.compile()
        del self.route
        return self._counting

    def evaluate(self, weights: Values, slots: Indices, repeats: Values) -> tuple[Values, Values]:
        circuit, times = self._compiled, np.broadcast_to(repeats, slots.shape)
        found = [
            circuit.count(weights, slots[:, block], times[:, block], {})
            for block in _blocks(len(repeats), circuit.block)
        ]
        return np.concatenate([logs for logs, _ in found]), reduce(np.add, (x for _, x in found))


def _blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _program(shapes: Sequence[Rules], clause: Clause) -> GroundProgram:
    """Return the shapes as one program. The clause is what messages about it point to."""
    rules: list[Rule] = []
    choices, evidence, draws, shift = [], list[Literal](), list[Body](), 0
    for shape in shapes:
        moved = {s * x: s * (x + shift) for x in range(TRUE + 1, shape.end) for s in (1, -1)}
        evidence += (seen := list(map(moved.__getitem__, shape.evidence)))
        own = [
            (moved[head], tuple(map(moved.__getitem__, body)), clause)
            for head, bodies in shape.bodies
            for body in bodies
        ]
        rules += own
        # A choice is unused without its guard only if nothing else reads it.
        read = {*map(abs, chain(seen, *(body[:-1] for _, body, _ in own)))}
        read.update(-body[-1] for _, body, _ in own if body)
        guarded: set[Atom] = set()
        for first, size, is_guarded in shape.choices:
            choices.append(Choice(moved[first], (1 / size,) * size, ("_",) * (size - 1), clause))
            if is_guarded and read.isdisjoint(choices[-1].outcomes):
                guarded.update(choices[-1].outcomes)
        draws += (body for _, body, _ in own if body and body[-1] in guarded)
        shift += shape.end - TRUE - 1
    observations = [Observation(literal, "", None) for literal in evidence]
    return GroundProgram(
        [None] * (TRUE + 1 + shift), rules, choices, {}, observations, {}, draws=draws
    )


class SharedCircuit:
    """One circuit that keeps the evidence open, for cases that observe much the same atoms."""

    def __init__(
        self, problem: Problem, theory: Theory, cases: Cases, chosen: Indices, weights: Weights
    ) -> None:
        self._theory, self._cases, self._chosen = theory, cases, chosen
        ground, doubts = theory.ground, (cases.doubts.get(case, ()) for case in chosen.tolist())
        self._doubts = [(row, *doubt) for row, own in enumerate(doubts) for doubt in own]
        counts = np.diff(cases.starts)[chosen]
        self._literals = cases.literals[ranges(cases.starts[chosen], counts)]
        self._rows = np.arange(len(chosen)).repeat(counts)
        atoms = set(np.flatnonzero(np.bincount(np.abs(self._literals))).tolist())
        atoms -= {abs(observation.literal) for observation in ground.evidence} - {
            abs(literal) for literal in ground.observable.values()
        }
        self._atoms = sorted(atoms.union(abs(literal) for _, literal, _ in self._doubts))
        self._learnt = list(filter(weights.is_learnt, ground.choices))
        self.slots = np.array(list(weights.slots(self._learnt).values()), np.intp)[:, None]
        guards = reached_guards(theory)
        guards = {x.first: guards[x.first] for x in self._learnt if x.first in guards}
        program = replace(ground, observable={str(atom): atom for atom in self._atoms})
        self._counting = _Counting(problem.about(program), self._learnt, guards)
        self.route = self._counting.route

    def compile(self) -> None:
        self._counting.compile()
        kept = np.isin(np.abs(self._literals), self._atoms)
        literals, rows = self._literals[kept], self._rows[kept]
        shape = len(self._atoms), 2, len(self._chosen)
        self._likelihoods = likelihoods = np.ones(shape, float if self._doubts else bool)
        likelihoods[np.searchsorted(self._atoms, np.abs(literals)), (literals < 0) * 1, rows] = 0
        place = {atom: index for index, atom in enumerate(self._atoms)}
        for row, literal, factor in self._doubts:
            likelihoods[place[abs(literal)], int(literal > 0), row] *= factor
        self._relevant = self._dependents(likelihoods[:, 0] != likelihoods[:, 1])
        del self.route, self._literals, self._rows, self._theory, self._cases

    def evaluate(self, weights: Values, slots: Indices, repeats: Values) -> tuple[Values, Values]:
        circuit, logs, uses = self._counting, [], np.zeros(len(weights))
        for block in _blocks(len(repeats), circuit.block):
            pairs = self._likelihoods[:, :, block].astype(float)
            seen = dict(zip(circuit.observable.values(), pairs, strict=True))
            found = circuit.count(weights, slots, self._relevant[:, block] * repeats[block], seen)
            logs.append(found[0])
            uses += found[1]
        return np.concatenate(logs), uses

    def _dependents(self, is_seen: Truths) -> Truths:
        """Return for each learnt choice a row that says which cases depend on it."""
        theory, count = self._theory, len(self._chosen)
        found = defaultdict[Atom, Worlds](int, zip(self._atoms, map(pack, is_seen), strict=True))
        found |= dict.fromkeys(map(abs, theory.evidence), (1 << count) - 1)
        for atoms in reversed(theory.components()):
            dependents = reduce(or_, map(found.__getitem__, atoms))
            for literal in chain(*(literals_of(theory.bodies[atom]) for atom in atoms)):
                found[abs(literal)] |= dependents
        sets = [reduce(or_, map(found.__getitem__, choice.outcomes)) for choice in self._learnt]
        return unpack(sets, count)
