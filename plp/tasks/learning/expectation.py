"""The E step: how often each parameter is expected to have been used in the examples."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.sampling import Truths
from plp.circuit.wiring import Indices, Values
from plp.compile.router import Router
from plp.graphs import Partition
from plp.inference.cases import is_worth_sharing
from plp.inference.problem import Problem
from plp.limits import TooWideError, collector_paused
from plp.tasks.learning.cases import Cases, distinct_cases
from plp.tasks.learning.circuits import ShapeCircuit, SharedCircuit
from plp.tasks.learning.examples import Examples
from plp.tasks.learning.observed import closed_forms, closed_observations
from plp.tasks.learning.parameters import Parameters
from plp.tasks.learning.pieces import ClosedForm, Piece, PieceCollector, Rules
from plp.tasks.learning.splitting import Splitter
from plp.tasks.learning.weights import Weights
from plp.theory.stratify import stratify
from plp.theory.theory import Theory

_Evaluator: TypeAlias = ClosedForm | ShapeCircuit | SharedCircuit


class Expectation(NamedTuple):
    log_likelihood: float
    counts: Values
    """It has an entry for each share."""


Counter: TypeAlias = Callable[[Values], Expectation]
"""From the shares of the parameters."""


class _Factor(NamedTuple):
    """Like `Pieces`, but it may also be whole cases, which have one column of slots."""

    shape: ClosedForm | Rules | SharedCircuit
    slots: Indices
    cases: Indices
    columns: Indices


class Likelihood:
    """The probability of some examples, as a product over their distinct pieces."""

    @collector_paused()
    def __init__(self, examples: Examples, parameters: Parameters, router: Router) -> None:
        self._weights, self._router = Weights(parameters), router
        self._program = examples.subject.program
        self._case_of = np.zeros(len(examples.origins), np.intp)
        self._scales = np.zeros(len(examples.origins))
        self._factors: list[_Factor] = []
        self._circuits: dict[tuple[Rules, ...], ShapeCircuit] = {}
        self._count, collector = 0, PieceCollector()
        with router.monitor.stage("pieces") as stage:
            for group in examples.groups:
                cases, kinds, self._scales[group.numbers] = distinct_cases(group)
                self._case_of[group.numbers] = self._count + kinds
                self._split(Problem(group.ground, router), cases, collector)
                self._count += cases.size
            pieces = [_Factor(*found) for found in collector.distinct()]
            stage.figures |= {
                "distinct": sum(found.slots.shape[1] for found in pieces),
                "shapes": sum(isinstance(found.shape, Rules) for found in pieces),
                "shared": len(self._factors),
            }
            self._factors += pieces

    def _split(self, problem: Problem, cases: Cases, collector: PieceCollector) -> None:
        ground, monitor, weights = problem.ground, problem.monitor, self._weights
        learnt = list(filter(weights.is_learnt, ground.choices))
        theory = stratify(ground, monitor, list(ground.observable.values()), learnt)
        slots, owners = weights.slots(theory.ground.choices), cases.owners
        is_closed, draws = np.zeros(len(owners), bool), None
        if len(owners) > problem.router.costs.few_observations:
            is_closed, draws = closed_observations(theory, cases, slots, monitor)
        is_open = np.bincount(owners[~is_closed], minlength=cases.size) > 0
        is_open[list(cases.doubts)] = True
        if len(rest := np.flatnonzero(is_open)):
            splitter = Splitter(theory, weights, slots)

            def pieces(case: int) -> list[Piece]:
                monitor.check()
                own = slice(cases.starts[case], cases.starts[case + 1])
                seen, doubts = cases.literals[own], cases.doubts.get(case, ())
                return splitter.pieces(seen.tolist(), seen[~is_closed[own]].tolist(), doubts)

            if shared := self._shared(problem, theory, cases, rest, pieces):
                columns = np.arange(len(rest))
                self._factors.append(_Factor(shared, shared.slots, self._count + rest, columns))
                is_closed &= ~is_open[owners]
            else:
                for case in rest.tolist():
                    collector.add(self._count + case, pieces(case))
        for shape, own, found in closed_forms(cases, is_closed, draws) if draws else ():
            collector.add_array(shape, self._count + own, found)

    def _shared(
        self,
        problem: Problem,
        theory: Theory,
        cases: Cases,
        rest: Indices,
        pieces: Callable[[int], list[Piece]],
    ) -> SharedCircuit | None:
        """Return one circuit for these cases, if a sample shows that it beats their pieces."""
        costs = problem.router.costs
        if len(rest) <= costs.few_cases:
            return None
        sample = rest[:: max(len(rest) // costs.sampled_cases, 1)].tolist()
        shapes: dict[Rules, None] = {}
        fresh: list[Rules] = []
        for number, case in enumerate(sample):
            own = {x: None for x, _ in pieces(case) if isinstance(x, Rules) and x not in shapes}
            shapes |= own
            fresh += own if 2 * number >= len(sample) - 1 else ()
        # New shapes are taken to keep coming as they did in the second half of the sample.
        compiling = sum(costs.per_circuit + costs.per_shape_atom * shape.end for shape in fresh)
        observations = np.diff(cases.starts)[rest].sum()
        apart = compiling * 2 * len(rest) / len(sample) + observations * costs.per_observation
        evaluations = len(rest) * costs.expected_iterations
        if theory.rules * (costs.per_rule + costs.much_wider * evaluations * costs.per_row) > apart:
            return None
        shared = SharedCircuit(problem, theory, cases, rest, self._weights)

        def own_rows() -> float:
            some = [x for x, _ in pieces(sample[0]) if isinstance(x, Rules)]
            return self._circuit(*some).route.rows() if some else 0

        if not is_worth_sharing(shared.route, evaluations, apart, own_rows):
            return None
        with suppress(TooWideError):
            shared.compile()
            return shared
        return None

    def _circuit(self, *shapes: Rules) -> ShapeCircuit:
        return ShapeCircuit(self._router, shapes, self._program.clauses[0])

    def _evaluator(self, *factors: _Factor) -> _Evaluator:
        if not isinstance(shape := factors[0].shape, Rules):
            return shape
        shapes = tuple(x.shape for x in factors if isinstance(x.shape, Rules))
        if shapes not in self._circuits:
            self._circuits[shapes] = self._circuit(*shapes)
        return self._circuits[shapes]

    def of_each(self, shares: Values) -> Values:
        """Return the log-likelihood of each example."""
        weights, logs = self._weights.at(shares), np.zeros(self._count)
        for factor in self._factors:
            none = np.zeros(factor.columns.max() + 1)
            own, _ = self._evaluator(factor).evaluate(weights, factor.slots, none)
            np.add.at(logs, factor.cases, own[factor.columns])
        found: Values = logs[self._case_of] + self._scales
        return found

    @collector_paused()
    def counter(self, kept: Truths) -> Counter:
        """Return the E step for some of the examples."""
        repeats = np.bincount(self._case_of, kept, self._count).astype(float)
        with self._router.monitor.stage("circuits"):
            terms = list(self._terms(repeats))
        scale = float(self._scales[kept].sum())

        def count(shares: Values) -> Expectation:
            weights = self._weights.at(shares)
            total, uses = scale, np.zeros(len(weights))
            for evaluator, slots, times in terms:
                logs, own = evaluator.evaluate(weights, slots, times)
                total += float((np.where(times > 0, logs, 0) * times).sum())
                uses += own
            return Expectation(total, self._weights.by_share(uses))

        return count

    def _terms(self, repeats: Values) -> Iterator[tuple[_Evaluator, Indices, Values]]:
        """Shapes whose pieces are repeated alike share a circuit, and so numpy's calls."""
        alike: defaultdict[bytes, list[list[_Factor]]] = defaultdict(lambda: [[]])
        atoms: defaultdict[bytes, int] = defaultdict(int)
        for factor in self._factors:
            times = np.bincount(factor.columns, repeats[factor.cases]).astype(float)
            if not isinstance(factor.shape, Rules):
                yield factor.shape, factor.slots, times
            elif times.any():
                if atoms[key := times.tobytes()] > self._router.costs.atoms_side_by_side:
                    alike[key].append([])
                    atoms[key] = 0
                alike[key][-1].append(factor)
                atoms[key] += factor.shape.end
        for key, batches in alike.items():
            for batch in batches:
                slots = np.concatenate([factor.slots for factor in batch])
                yield self._evaluator(*batch), slots, np.frombuffer(key)

    @cached_property
    def blocks(self) -> Indices:
        """For each share, the number of its block. No piece has parameters of two blocks."""
        family_of, sets = self._weights.parameters.family_of, Partition[int]()
        by_slot, count = np.array(self._weights.family_of), len(self._weights.parameters.families)
        for factor in self._factors:
            families = by_slot[factor.slots]
            last = families.max(axis=0, initial=-1)
            links = np.sort((last * count + families)[(families >= 0) & (families < last)])
            for link in links[np.diff(links, prepend=-1) > 0].tolist():
                sets.unite(*divmod(link, count))
        found: Indices = np.array(list(map(sets.find, range(count))), np.intp)[family_of]
        return found
