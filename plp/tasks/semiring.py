"""Algebraic model counting: the sum of the worlds' weights in a semiring that the user defines."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from plp.batch.compiled_circuit import CompiledCircuit
from plp.circuit.circuit import ZERO, Circuit, Table
from plp.circuit.fold import Store, leaf_factors
from plp.circuit.marginals import Evaluator
from plp.circuit.smoothing import Covered, Operations, Products, Smoothing
from plp.compile.offers import Needs
from plp.compile.router import Router
from plp.errors import TermTypeError
from plp.inference.cases import likelihoods
from plp.inference.problem import Problem
from plp.ir.program import Atom, Choice, Literal
from plp.limits import current_monitor
from plp.scenarios.chunk import Chunk
from plp.syntax.terms import join, struct
from plp.syntax.values import Term, wrapped

T = TypeVar("T")


@dataclass(frozen=True)
class Semiring(Generic[T]):
    """A commutative semiring. Any object with these five attributes will do as well."""

    zero: T
    one: T
    plus: Callable[[T, T], T]
    times: Callable[[T, T], T]
    weight: Callable[[Term, float], T]
    """The value of an outcome, from its head, or the negation of all heads, and its probability."""


class Totals(dict[str, T]):
    """For each query, the sum over the worlds in which it and the evidence hold."""

    evidence: T
    """The sum over all worlds in which the evidence holds."""


def evaluate(
    semiring: Semiring[T], problem: Problem | None, compiled: CompiledCircuit, scenario: Chunk
) -> Totals[T]:
    if problem is None:
        message = "a semiring needs the heads of all choices, which a stored circuit does not have"
        raise TermTypeError(message, hint="use the model that `Model.compile` returns")
    if scenario.errors:
        raise scenario.errors[0]
    seen = likelihoods(scenario.likelihoods(), compiled.observable)
    counter = _Counter(semiring, problem, {literal: pair[:, 0] for literal, pair in seen.items()})
    queries, totals = problem.ground.queries, Totals[T]()
    totals.evidence, found = counter.count(compiled.circuit, list(queries.values()))
    totals.update((text, found[literal]) for text, literal in queries.items())
    return totals


class _Counter:
    def __init__(
        self, semiring: Semiring[Any], problem: Problem, seen: Mapping[Literal, Any]
    ) -> None:
        self._problem, ground = problem, problem.ground
        self._weights: dict[Atom, Covered] = {ZERO: Smoothing.zero}
        self._has_evidence, totals = bool(seen or ground.evidence), list[Any]()
        for choice in ground.choices:
            outcomes = zip(choice.outcomes, _names(choice), choice.probabilities, strict=True)
            weights = {x: semiring.weight(name, p) for x, name, p in outcomes if p > 0}
            total = reduce(semiring.plus, weights.values())
            is_neutral = (total == semiring.one) is True  # arrays compare to an array
            bit = 0 if is_neutral else 1 << len(totals)
            totals += [] if is_neutral else [total]
            self._weights |= dict.fromkeys(choice.outcomes, Smoothing.zero)
            self._weights |= {x: Covered(weight, bit) for x, weight in weights.items()}
        # No outcome covers the scale of virtual evidence, so every result is multiplied by it.
        totals += (semiring.weight(Term("true"), x.scale) for x in ground.evidence if x.scale != 1)
        own = Operations(semiring.zero, semiring.one, semiring.plus, semiring.times)
        self._ring = Smoothing(own, totals, current_monitor())
        self._seen = {literal: self._ring.lift(pair) for literal, pair in seen.items()}

    def count(self, circuit: Circuit, asked: Sequence[Literal]) -> tuple[Any, dict[Literal, Any]]:
        """Return the sum for the evidence, and that for each literal together with it."""
        ring, (parts, true) = self._ring, self._sums(circuit, asked)
        part_of = {x: i for i, root in enumerate(circuit.roots) for x in circuit.below([root])}
        aside, found = circuit.below(circuit.side_roots), dict[Literal, Any]()
        for literal, value in zip(asked, true, strict=True):
            if not self._has_evidence:
                rest = ring.one
            elif (table := circuit.view(literal).table) not in aside:
                rest = parts.of(parts.everything ^ 1 << part_of[table])
            elif table in circuit.joins and self._alone[1].isdisjoint(
                self._choices(circuit, [table])
            ):
                rest = self._alone[0]
            else:  # a side root offers only a ratio, which is of no use without a division
                found |= self.count(self._jointly(literal), [literal])[1]
                continue
            found[literal] = ring.completed(ring.multiply_two(value, rest))
        return ring.completed(parts.of(parts.everything)), found

    def _sums(self, circuit: Circuit, asked: Sequence[Literal]) -> tuple[Products, list[Covered]]:
        """Return the sums of the roots, and that of each literal within its own root."""
        ring, evaluator = self._ring, Evaluator(circuit, asked)
        weights = np.array([self._weights.get(x, ring.one) for x in circuit.outcomes.tolist()])
        factors = leaf_factors(circuit, ring, self._seen)
        fold = evaluator.fold(ring, weights, factors, current_monitor())
        roots, true, _ = evaluator.sums(fold, Store(fold.schedule, ring, ()))
        return Products(roots.tolist(), ring.multiply_two, ring.one), true.tolist()

    @cached_property
    def _alone(self) -> tuple[Covered, set[Atom]]:
        """Return the sum for the evidence without any query, and the choices that it reads."""
        parts, _ = self._sums(circuit := self._jointly(), ())
        return parts.of(parts.everything), self._choices(circuit, circuit.roots)

    def _jointly(self, *literals: Literal) -> Circuit:
        problem = replace(self._problem, router=Router.named(self._problem.router))
        return problem.compile(Needs(joint=[*literals, *self._seen])).circuit

    def _choices(self, circuit: Circuit, roots: Iterable[Table]) -> set[Atom]:
        choice_of = self._problem.ground.choice_of
        outcomes = (x for table in circuit.below(roots) for x in circuit.leaves.get(table, ()))
        return {choice_of[x].first for x in outcomes if x in choice_of}


def _names(choice: Choice) -> list[Term]:
    return list(map(wrapped, (*choice.heads, struct("\\+", (join(";", choice.heads),)))))
