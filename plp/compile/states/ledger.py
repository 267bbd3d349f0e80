"""What a state weighs: a plain number, or a node of the circuit that is being recorded."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from plp.circuit.circuit import ONE, UNIT, Table, View
from plp.circuit.gates import Gates, Nodes
from plp.circuit.semiring import LOG, REAL, Semiring
from plp.circuit.wiring import ONE_NODE, Indices, Sparse, Values
from plp.compile.offers import Job, Result, Work
from plp.compile.states.network import Variables
from plp.ir.program import Atom, Literal
from plp.theory.theory import Contradiction


def in_range(start: Callable[[Semiring], Work]) -> Work:
    """Work in plain numbers, and again in logarithms if those underflow."""
    work = start(REAL)
    try:
        while True:
            with np.errstate(under="raise", divide="ignore"):
                seconds = next(work)
            yield seconds
    except StopIteration as done:
        result: Result = done.value
        return result
    except FloatingPointError:
        return (yield from start(LOG))


class Ledger(ABC):
    """It weighs the values of variables, and notes where the kept literals come to hold."""

    products = 0
    """How many it has stored."""

    def __init__(self, semiring: Semiring, variables: Variables, one: Values) -> None:
        self.semiring, self.variables, self.one = semiring, variables, one
        self.weights: dict[int, Values] = {}
        self.noted: Sequence[Literal] = ()
        self.last: dict[Atom, NDArray[np.bool_]] = {}
        """For each maximised atom, its truth in each of the weights that a search ends with."""
        self.viewed: set[int] = set()
        """Choices whose outcomes are asked about, so that no path may leave them unmade."""

    def is_viewed(self, variable: int) -> bool:
        return bool(self.viewed) and not self.viewed.isdisjoint(self.variables.below([variable]))

    def scaled(self, values: Values, factor: Values) -> Values:
        return self.merged(
            len(values), np.arange(len(values)), values, factor.repeat(len(values), 0)
        )

    def summed_over(self, variable: int, values: Values) -> Values:
        """Return the weights of rows that draw a variable and pay no heed to its value."""
        return self.scaled(values, self.chances(variable, [-1]))

    def merged(self, size: int, rows: Indices, left: Values, right: Values | None = None) -> Values:
        """Return for each of `size` rows the sum of the products that `rows` gives to it."""
        right = np.broadcast_to(self.one, left.shape) if right is None else right
        return self.semiring.sums_of_products(size, rows, left, right)

    def total(self, parts: Sequence[Values]) -> Values:
        terms = np.concatenate([self.one[:0], *parts])
        return self.merged(1, np.zeros(len(terms), np.intp), terms)

    def chances(self, variable: int, masks: Sequence[int]) -> Values:
        """Return the weight of each of these sets of a variable's values."""
        pending, conjunctions = [variable], self.variables.conjunctions
        while variable not in self.weights:
            guards = conjunctions[pending[-1]]
            if missing := [x.variable for x in guards if x.variable not in self.weights]:
                pending += missing
                continue
            one, other = (self.chances(x, (~mask, mask)) for x, mask in guards)
            holds, left, right = np.array([[0, 0, 0, 1], [0, 0, 1, 1], [0, 1, 0, 1]])
            self.weights[pending.pop()] = self.merged(2, holds, one[left], other[right])
        weights = self.weights[variable]
        pairs = [
            (i, x) for i, mask in enumerate(masks) for x in range(len(weights)) if mask >> x & 1
        ]
        if len(pairs) == len({i for i, _ in pairs}) == len(masks):
            return weights[[value for _, value in pairs]]
        rows, values = np.array(pairs, np.intp).reshape(-1, 2).T
        return self.merged(len(masks), rows, weights[values])

    @abstractmethod
    def note(self, literal: Literal, values: Values, rows: Indices) -> None:
        """Note that one of `noted` holds in these rows. On each path that happens at most once."""

    @abstractmethod
    def result(self, total: Values) -> Result:
        """Return the result, given the weight of all paths that agree with the evidence."""

    @abstractmethod
    def separate(self, kept: Sequence[Literal], weights: Values) -> Result:
        """Return the result, given that weight where each literal fails, and where it holds."""


class Numbers(Ledger):
    """Without evidence, a literal's probability is the weight of the rows in which it is noted.

    With evidence each literal has a column of the weights, which is zero where it has failed.
    """

    def __init__(
        self, job: Job, variables: Variables, kept: Sequence[Literal], semiring: Semiring
    ) -> None:
        part, self._kept = job.part, kept
        shape = (1, 1 + len(kept)) if part.evidence else (1,)
        super().__init__(semiring, variables, np.full(shape, semiring.one))
        self.noted = [-literal for literal in kept] if part.evidence else kept
        self._flows: dict[Literal, list[Values]] = {literal: [] for literal in kept}
        for variable, weights in enumerate(job.shared(_probabilities)):
            self.weights[variable] = semiring.times(self.one.T, semiring.lift(weights)).T

    def note(self, literal: Literal, values: Values, rows: Indices) -> None:
        if values.ndim > 1:
            values[rows, 1 + self.noted.index(literal)] = self.semiring.zero
        else:
            self._flows[literal].append(self.semiring.plus.reduce(values[rows], keepdims=True))

    def result(self, total: Values) -> Result:
        weight, *shares = total.ravel()
        if weight == self.semiring.zero:
            raise Contradiction
        shares = shares or [self.total(self._flows[literal])[0] for literal in self._kept]
        ratios = np.minimum(self.semiring.ratio(np.array(shares), weight), 1).tolist()
        log_weight = self.semiring.log(np.array(weight)).item() if total.ndim > 1 else 0.0
        return Result(log_weight=log_weight, marginals=dict(zip(self._kept, ratios, strict=True)))

    def separate(self, kept: Sequence[Literal], weights: Values) -> Result:
        pairs = weights.reshape(-1, 2)
        totals = self.semiring.plus(*pairs.T)
        if totals[0] == self.semiring.zero:
            raise Contradiction
        ratios = self.semiring.ratio(pairs[:, 1], totals).tolist()
        log_weight = self.semiring.log(totals)[0].item() if weights.ndim > 1 else 0.0
        return Result(log_weight=log_weight, marginals=dict(zip(kept, ratios, strict=True)))


def _probabilities(job: Job) -> list[Values]:
    outcomes = job.part.choice_of
    chance = {
        outcome: probability
        for choice in job.part.ground.choices
        if not outcomes.keys().isdisjoint(choice.outcomes)
        for outcome, probability in zip(choice.outcomes, choice.probabilities, strict=True)
    }
    return [np.array([chance[outcome] for outcome in choice]) for choice in job.part.choices]


class Recorder(Ledger):
    """It makes one block over a leaf for each choice, and a leaf for each kept atom's truth."""

    def __init__(self, job: Job, variables: Variables, kept: Sequence[Literal]) -> None:
        self._job, self._kept = job, kept
        atoms = list(dict.fromkeys(map(abs, kept)))
        self._atoms = [] if job.maximised else atoms
        self._leaves = [*job.part.choices, *[(ONE, ONE)] * len(self._atoms)]
        starts = list(accumulate(map(len, self._leaves), initial=ONE_NODE + 1))
        self._gates = Gates(starts[-1], job.context.monitor)
        super().__init__(self._gates, variables, np.full(1, ONE_NODE, np.int32))
        nodes: list[Nodes] = [np.arange(*ends, dtype=np.int32) for ends in pairwise(starts)]
        self.weights.update(enumerate(nodes[: len(job.part.choices)]))
        self._nodes: dict[Literal, int] = {}
        for atom, pair in zip(self._atoms, nodes[len(job.part.choices) :], strict=True):
            self._nodes[-atom], self._nodes[atom] = pair
        self.noted = atoms if job.maximised else list(self._nodes)
        place = {x: index for index, choice in enumerate(job.part.choices) for x in choice}
        self._choice_of = {x: place[abs(x)] for x in viewed_outcomes(job)}
        self.viewed = set(self._choice_of.values())

    def merged(self, size: int, rows: Indices, left: Values, right: Values | None = None) -> Values:
        self.products += len(rows)
        right = np.ones_like(left) if right is None else right
        if len(rows) > size:  # the gates would sort them far more slowly
            keys = np.sort(rows.astype(np.int64) << 32 | np.arange(len(rows)))
            order = keys & 0xFFFFFFFF
            rows, left, right = keys >> 32, left.take(order), right.take(order)
        return super().merged(size, rows, left, right)

    def note(self, literal: Literal, values: Values, rows: Indices) -> None:
        values[rows] = self.scaled(values[rows], np.array([self._nodes[literal]]))

    def _block(self, outputs: Values) -> tuple[Table, tuple[Table, ...]]:
        """Return the table of these nodes, and the leaves below it."""
        if not outputs.any():
            raise Contradiction
        builder = self._job.context.builder
        leaves = tuple(map(builder.leaf, self._leaves))
        return builder.block(leaves, self._gates.block(outputs.astype(np.intp))), leaves

    def separate(self, kept: Sequence[Literal], weights: Values) -> Result:
        table, _ = self._block(weights)
        views = {x: View(table, (2 * i + 1,), (2 * i, 2 * i + 1)) for i, x in enumerate(kept)}
        if not self._job.part.evidence:
            return Result((), [table], views)
        first = Sparse(1, np.arange(2), *np.zeros((2, 2), np.intp))
        return Result([self._job.context.builder.join(table, UNIT, first)], [table], views)

    def result(self, total: Values) -> Result:
        root, leaves = self._block(total)
        leaf_of = dict(zip(self._atoms, leaves[len(self._job.part.choices) :], strict=True))
        builder, rows = self._job.context.builder, np.arange(len(total))
        for atom, truths in self.last.items():
            leaf_of[atom] = builder.leaf((ONE, ONE))
            wiring = Sparse(len(rows), rows, truths.astype(np.intp), rows)
            root = builder.join(root, leaf_of[atom], wiring)
        views = {x: View(leaf_of[abs(x)], (int(x > 0),)) for x in self._kept}
        for literal, choice in self._choice_of.items():
            holds = [(x == abs(literal)) == (literal > 0) for x in self._leaves[choice]]
            views[literal] = View(leaves[choice], tuple(np.flatnonzero(holds).tolist()))
        return Result([root], views=views)


def viewed_outcomes(job: Job) -> list[Literal]:
    """Return the kept literals that are read off their choice's leaf, and so burden no state."""
    kept = job.part.kept if job.joint and not job.maximised else ()
    return [literal for literal in kept if abs(literal) in job.part.choice_of]
