"""The E step: how often each parameter is expected to have been used in the examples."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import or_
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.circuit.sampling import Truths
from plp.circuit.wiring import Values
from plp.compile.offers import Needs
from plp.inference.cases import is_worth_sharing, likelihoods, observations
from plp.inference.problem import Problem
from plp.inference.simulation import Worlds, pack, unpack
from plp.inference.unused_choices import Uses, reached_guards, with_idle_outcomes
from plp.ir.program import Atom
from plp.limits import TooWideError
from plp.scenarios.chunk import Chunk
from plp.tasks.learning.examples import Examples
from plp.tasks.learning.parameters import Parameters
from plp.theory.stratify import stratify
from plp.theory.theory import Theory, literals_of

LEAST_SHARE = 1e-280
"""The least share above zero. A gradient can be the inverse of its weight, and must be finite."""


class Expectation(NamedTuple):
    log_likelihoods: Values
    """It has an entry for each distinct example."""
    counts: Values
    """It has an entry for each share."""


Counter: TypeAlias = Callable[[Values], Expectation]
"""From the shares of the parameters."""


def counter_for(problem: Problem, parameters: Parameters, examples: Examples) -> Counter:
    """Use one circuit for all examples, unless what each observes makes its own much smaller."""
    ground, monitor, cases = problem.ground, problem.monitor, len(examples.repeats)

    def alone(row: int) -> _Batch:
        example = examples.distinct.take([row])
        evidence = [*ground.evidence, *observations(example, ground.observable)]
        noisy = {atom: ground.observable[atom] for atom in example.virtual_evidence}
        given = problem.about(replace(ground, evidence=evidence, observable=noisy))
        rest = Examples(replace(example, evidence={}), examples.repeats[row : row + 1])
        return _Batch(given, parameters, rest)

    together = _Batch(problem, parameters, examples)
    evaluations = cases * problem.router.costs.expected_iterations
    if not cases or is_worth_sharing(
        problem, together.route, lambda: alone(0).route, evaluations, cases
    ):
        with suppress(TooWideError):
            return together.compiled()
    batches = []
    with monitor.stage("circuits") as stage:
        for row in range(len(examples.repeats)):
            stage.done, stage.total = row, len(examples.repeats)
            batches.append(alone(row).compiled())

    def count(shares: Values) -> Expectation:
        logs, counts = zip(*(batch(shares) for batch in batches), strict=True)
        return Expectation(np.concatenate(logs), np.sum(counts, axis=0))

    return count


class _Batch:
    """A choice counts in an example that depends on it, in the worlds where its body holds."""

    def __init__(self, problem: Problem, parameters: Parameters, examples: Examples) -> None:
        self._ground, self._parameters, self._examples = problem.ground, parameters, examples
        learnt = [choice for choice, _ in parameters.instances]
        self._theory = stratify(problem.ground, problem.monitor, adjustable=learnt)
        guards = reached_guards(self._theory)
        guards = {choice.first: guards[choice.first] for choice in learnt if choice.first in guards}
        program, changed = with_idle_outcomes(self._theory.ground, guards)
        self._choices = [changed.get(choice.first, choice) for choice in learnt]
        self._idle = {choice.outcomes[-1] for choice in changed.values()}
        self._problem = problem.about(program)
        self.route = self._problem.route(
            Needs(joint=program.observable.values(), adjustable=self._choices)
        )

    def compiled(self) -> Counter:
        problem, circuit, weights = self._problem.compile(self.route)
        evaluate, uses = Evaluator(circuit, []), Uses(circuit, self._choices, self._idle)
        weights[np.isin(circuit.outcomes, list(self._idle))] = 0
        instances = zip(self._choices, self._parameters.instances, strict=True)
        shares_of = (
            (choice, self._parameters.shares_of(choice, key)) for choice, (_, key) in instances
        )
        share_of = np.array([own.get(x, -1) for c, own in shares_of for x in c.outcomes], np.intp)
        learnt, present = share_of >= 0, (share_of >= 0) & (uses.rows >= 0)
        distinct, repeats = self._examples
        relevant = self._relevant()
        size = evaluate.cases_per_block(sum(circuit.sizes) + 2 * len(share_of))
        slices = [slice(start, start + size) for start in range(0, len(distinct), size)]
        blocks = [(distinct.take(range(len(distinct))[rows]), rows) for rows in slices]

        def count(shares: Values) -> Expectation:
            chances = shares * self._parameters.masses
            weights[uses.rows[present]] = chances[share_of[present]]
            logs, rates = [], np.zeros(len(share_of))
            for block, rows in blocks:
                problem.monitor.check()
                seen = likelihoods(block.likelihoods(), self._ground.observable)
                found = evaluate(weights[:, None], seen, problem.monitor, gradient=True)
                logs.append(np.broadcast_to(found.log_evidence, len(block)))
                gradient = np.where(
                    logs[-1] > -np.inf, np.minimum(found.gradient, 1 / LEAST_SHARE), 0
                )
                times = relevant[:, rows] * repeats[rows]
                rates += uses.rates(gradient, weights, times, times.sum(axis=1))
            counts = chances * np.bincount(share_of[learnt], rates[learnt], len(shares))
            return Expectation(np.concatenate([[], *logs]) + self._ground.log_scale, counts)

        return count

    def _relevant(self) -> Truths:
        """Return for each learnt choice a row that says which examples depend on it."""
        depends = _dependents(self._theory, self._examples.distinct)
        sets = [
            reduce(or_, map(depends.__getitem__, x.outcomes)) for x, _ in self._parameters.instances
        ]
        return unpack(sets, len(self._examples.distinct))


def _dependents(program: Theory, examples: Chunk) -> defaultdict[Atom, Worlds]:
    """Return for each atom the examples whose evidence depends on it."""
    ground = program.ground
    found: defaultdict[Atom, Worlds] = defaultdict(int)
    for observation in ground.evidence:
        found[abs(observation.literal)] = (1 << len(examples)) - 1
    for text, seen in examples.evidence.items():
        found[abs(ground.observable[text])] |= pack(seen != 0)
    for text, (if_false, if_true) in examples.virtual_evidence.items():
        found[abs(ground.observable[text])] |= pack(if_false != if_true)
    for atoms in reversed(program.components()):
        dependents = reduce(or_, map(found.__getitem__, atoms))
        for literal in chain(*(literals_of(program.bodies[atom]) for atom in atoms)):
            found[abs(literal)] |= dependents
    return found
