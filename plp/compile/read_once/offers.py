"""Weighs read-once formulas, as plain numbers or as the gates of a block."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, count
from operator import mul
from typing import Generic, Protocol, TypeVar

from plp.compile.offers import Job, Offer, Result, at_once
from plp.compile.read_once.formulas import (
    Decision,
    Formula,
    Product,
    literals_in,
    read_once_formulas,
)
from plp.ir.program import Atom, Body, Literal
from plp.theory.theory import Outcomes

T = TypeVar("T")


def offers(job: Job) -> Iterator[Offer]:
    """Offer side roots for the queries that rest on nothing observed or joint."""
    part, context = job.part, job.context
    queries = [x for x in part.kept if abs(x) in part.bodies and x not in context.needs.joint]
    entangled = part.given | part.cone(job.joint) if queries else set()
    if not entangled.issuperset(map(abs, queries)):
        formulas = read_once_formulas(part, entangled, context.costs, context.monitor)
        if queries := [query for query in queries if abs(query) in formulas]:
            run = at_once(partial(_compile, job, formulas, queries))
            yield Offer("read-once", run, 0.0, takes_evidence=False)


def _compile(job: Job, formulas: dict[Atom, Formula], queries: Sequence[Literal]) -> Result:
    part, context = job.part, job.context
    needed = set(map(abs, queries))
    for atom in reversed(formulas):
        if atom in needed:
            needed.update(map(abs, literals_in(formulas[atom])))
    formulas = {atom: formula for atom, formula in formulas.items() if atom in needed}
    if context.needs.once:
        chances = _Weigher(job, part.ground.probabilities, _Numbers()).run(formulas)
        return Result(marginals={x: chances[x] / (chances[x] + chances[-x]) for x in queries})
    from plp.circuit.circuit import View
    from plp.circuit.gates import SingleGates

    choices = [choice for choice in part.choices if not needed.isdisjoint(choice)]
    nodes = dict(zip(chain(*choices), count(2), strict=False))
    gates = SingleGates(2 + len(nodes))
    found = _Weigher(job, nodes, gates).run(formulas)
    block = gates.block([found[x] for query in queries for x in (query, -query)])
    table = context.builder.block(tuple(map(context.builder.leaf, choices)), block)
    views = {x: View(table, (2 * i,), (2 * i, 2 * i + 1)) for i, x in enumerate(queries)}
    return Result((), [table], views)


class _Arithmetic(Protocol[T]):
    """What weights are made with: `SingleGates` records the operations that `_Numbers` does."""

    zero: T
    one: T

    def dot(self, lefts: Sequence[T], rights: Sequence[T]) -> T: ...

    def both(self, one: tuple[T, T], other: tuple[T, T]) -> tuple[T, T]: ...


class _Numbers:
    zero, one = 0.0, 1.0

    def dot(self, lefts: Sequence[float], rights: Sequence[float]) -> float:
        found: float = sum(map(mul, lefts, rights))
        return found

    def both(self, one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
        return one[0] * other[0], one[1] + one[0] * other[1]


class _Weigher(dict[Literal, T], Generic[T]):
    """The weight of each literal. A negation has its own, as `1 - p` would lose a rare event."""

    def __init__(self, job: Job, outcomes: Mapping[Atom, T], arithmetic: _Arithmetic[T]) -> None:
        super().__init__(outcomes)
        self._job, self._dot, self._both = job, arithmetic.dot, arithmetic.both
        self._zero, self._one = arithmetic.zero, arithmetic.one
        self._sums: dict[tuple[Atom, int, int], T] = {}

    def __missing__(self, literal: Literal) -> T:
        """Weigh a negated outcome when it is first read."""
        choice = self._job.part.choice_of[-literal]
        other = choice[choice[0] == -literal]
        self[literal] = weight = self[other] if len(choice) == 2 else self._beside([-literal])
        return weight

    def run(self, formulas: Mapping[Atom, Formula]) -> "_Weigher[T]":
        for atom, formula in formulas.items():
            if not atom % 256:
                self._job.context.monitor.check()
            self[atom], self[-atom] = self._weights(formula)
        return self

    def _weights(self, formula: "Formula | Body") -> tuple[T, T]:
        """Return the weight of the worlds in which it holds, and that of the others."""
        if isinstance(formula, dict):
            return self._decided(formula)
        literals, terms = formula if isinstance(formula, Product) else (formula, ())
        operands = [(self[literal], self[-literal]) for literal in literals]
        if terms:
            operands.append(self._all([self._weights(term)[::-1] for term in terms])[::-1])
        return self._all(operands) if operands else (self._one, self._zero)

    def _all(self, operands: list[tuple[T, T]]) -> tuple[T, T]:
        """Conjoin the operands in a balanced tree."""
        for place in range(0, 2 * len(operands) - 2, 2):
            operands.append(self._both(operands[place], operands[place + 1]))
        return operands[-1]

    def _decided(self, decision: Decision) -> tuple[T, T]:
        trues, falses = zip(*map(self._weights, decision.values()), strict=True)
        weights, least = [self[literal] for literal in decision], min(decision)
        if least > 0:
            rest = self._beside(sorted(decision))
        else:
            rest = self._zero if -least in decision else self[-least]
        return self._dot(weights, trues), self._dot([*weights, rest], [*falses, self._one])

    def _beside(self, outcomes: Sequence[Atom]) -> T:
        """Return the weight of the other outcomes of their choice."""
        choice = self._job.part.choice_of[outcomes[0]]
        places = [bisect_left(choice, outcome) for outcome in outcomes]
        gaps = zip([-1, *places], [*places, len(choice)], strict=True)
        return self._sum([self._range(choice, a + 1, b) for a, b in gaps if a + 1 < b])

    def _range(self, choice: Outcomes, start: int, stop: int) -> T:
        """Add up some outcomes by aligned halves, which the ranges of a wide choice share."""
        if stop - start == 1:
            return self[choice[start]]
        if (key := (choice[0], start, stop)) not in self._sums:
            middle = (stop - 1) & -(1 << (start ^ (stop - 1)).bit_length() - 1)
            halves = self._range(choice, start, middle), self._range(choice, middle, stop)
            self._sums[key] = self._sum(halves)
        return self._sums[key]

    def _sum(self, terms: Sequence[T]) -> T:
        if len(terms) > 1:
            return self._dot(terms, [self._one] * len(terms))
        return terms[0] if terms else self._zero
