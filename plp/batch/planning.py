"""Which circuits to compile for a stream of scenarios: one for all, or one for each group."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.batch.compiled_circuit import CompiledCircuit
from plp.batch.counted import Counted, Outline
from plp.batch.results import Results
from plp.compile.router import Route, Router
from plp.errors import Source, Span
from plp.inference.cases import compiling_seconds, is_worth_sharing, observations
from plp.inference.problem import Problem
from plp.ir.program import Atom, GroundProgram, Observation
from plp.limits import Monitor, TooWideError, collector_paused
from plp.scenarios.chunk import Chunk
from plp.scenarios.facts import Facts
from plp.scenarios.vocabulary import ProgramVocabulary
from plp.syntax.program import Clause

Answerer: TypeAlias = "CompiledCircuit | Groups | Counted"
"""All that it takes to answer a chunk. It can be pickled."""

_QUESTIONS_REMEMBERED = 32


class Question(NamedTuple):
    """What a circuit is compiled for."""

    queries: tuple[str, ...]
    observable: tuple[str, ...]
    fixed: tuple[Observation, ...] = ()
    """The evidence that it is conditioned on."""


def planned(
    chunks: Iterable[Chunk], vocabulary: ProgramVocabulary, router: Router, counted: Counted
) -> Iterator[tuple[Answerer, Chunk]]:
    """Yield each chunk with its answerer, which changes only when scenarios name something new."""
    vocabulary.may_forget = True
    changed: set[str] = set()
    groups: Groups | None = None
    for chunk in chunks:
        ground = vocabulary.ground
        if isinstance(ground, Outline):
            yield counted, chunk
            continue
        if not groups or groups.ground is not ground or not changed >= chunk.probabilities.keys():
            changed = {*chunk.probabilities, *filter(vocabulary.facts.outcomes.get, changed)}
            adjustable = vocabulary.facts.choices_of(changed)
            groups = Groups(ground, vocabulary.facts, adjustable, router)
            answerer = groups.best_answerer(chunk, vocabulary.common_queries, router.monitor)
        yield answerer, chunk


@dataclass(frozen=True, eq=False)
class Groups:
    """Answers scenarios with a circuit for each set of atoms that they observe and ask about."""

    ground: GroundProgram
    facts: Facts
    adjustable: Collection[Atom]
    router: Router
    _circuits: dict[Question, CompiledCircuit] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[object, ...]:
        """Leave out the terms and the clauses, which are only for messages and may be very deep."""
        nowhere, ground = Clause(Span(Source("", ""), 0)), self.ground
        bare = replace(
            ground,
            names=[None] * len(ground.names),
            draws=(),
            rules=[(head, body, nowhere) for head, body, _ in ground.rules],
            choices=[
                choice._replace(heads=("",) * len(choice.heads), clause=nowhere)
                for choice in ground.choices
            ],
        )
        return Groups, (bare, self.facts, self.adjustable, replace(self.router, monitor=Monitor()))

    @collector_paused()
    def best_answerer(self, sample: Chunk, common: Sequence[str], monitor: Monitor) -> Answerer:
        """Return one circuit with everything open, unless the sample needs far less."""
        everything = Question(tuple(self.ground.queries), tuple(self.ground.observable))
        groups = _grouped(sample)
        typical = sample.take(max(groups, key=len, default=[]))
        narrower = self._question(typical, common, fix=True)
        # A stream does not tell its length, but a long chunk is seldom all of it.
        costs = self.router.costs
        expected = max(len(sample), costs.long_stream * (len(sample) >= costs.long_chunk))
        shared = self._shared(everything, narrower, len(sample), len(groups), monitor, expected)
        return shared or self

    def answer(self, chunk: Chunk, common: Sequence[str], monitor: Monitor) -> Results:
        results = Results.empty(chunk.ids, common, chunk.may_ask)
        for rows in _grouped(chunk):
            group, shared = chunk.take(rows), None
            if len(rows) > 1:
                wide, narrow = (self._question(group, common, fix=fix) for fix in (False, True))
                with suppress(TooWideError):
                    shared = self._shared(wide, narrow, len(rows), len(rows), monitor)
            if shared:
                results.put(rows, shared.answer(group, common, monitor))
            for row in () if shared else rows:
                scenario = chunk.take([row])
                question = self._question(scenario, common, fix=True)
                try:
                    own = self._compile(*self._route(question, monitor))
                    results.put([row], own.answer(scenario, common, monitor))
                except TooWideError as refusal:
                    results.fail(row, chunk.located(row, refusal))
        for row, error in chunk.errors.items():
            results.fail(row, error)
        return results

    def _shared(
        self,
        wide: Question,
        narrow: Question,
        scenarios: int,
        circuits: int,
        monitor: Monitor,
        expected: int = 0,
    ) -> CompiledCircuit | None:
        """Return one circuit for `wide`, if that beats so many `circuits` like `narrow`.

        It is planned for the `expected` number of scenarios, if more than these are likely.
        """
        if wide not in self._circuits:
            problem, route = self._route(wide, monitor, expected or scenarios)
            own = lambda: self._route(narrow, monitor)[1].rows()  # noqa: E731
            apart = max(circuits, 1) * compiling_seconds(problem)
            if not is_worth_sharing(route, scenarios, apart, own):
                return None
            if len(self._circuits) >= _QUESTIONS_REMEMBERED:
                self._circuits.clear()
            self._circuits[wide] = self._compile(problem, route)
        return self._circuits[wide]

    def _compile(self, problem: Problem, route: Route) -> CompiledCircuit:
        return CompiledCircuit.of(problem.compile(route), self.facts, self.adjustable)

    def _route(self, question: Question, monitor: Monitor, cases: int = 1) -> tuple[Problem, Route]:
        # What is conditioned on stays observable, as a constant, so a chunk may still name it.
        atoms = [*question.observable, *(seen.text for seen in question.fixed)]
        ground = replace(
            self.ground,
            queries={atom: self.ground.queries[atom] for atom in question.queries},
            observable={atom: self.ground.observable[atom] for atom in atoms},
            evidence=[*self.ground.evidence, *question.fixed],
        )
        problem = Problem(ground, replace(self.router, monitor=monitor))
        needs = CompiledCircuit.needs(ground, self.adjustable)._replace(cases=cases)
        return problem, problem.route(needs)

    def _question(self, group: Chunk, common: Sequence[str], *, fix: bool) -> Question:
        """Return what a group needs. With `fix`, condition on its first scenario's evidence."""
        queries = tuple(dict.fromkeys([*common, *group.queries.get(0, ())]))
        if not fix:
            return Question(queries, (*group.evidence, *group.virtual_evidence))
        fixed = observations(group, self.ground.observable)
        return Question(queries, tuple(group.virtual_evidence), fixed)


def _grouped(chunk: Chunk) -> list[list[int]]:
    """Group the scenarios without an error, by what they observe and ask about."""
    used = [seen != 0 for seen in chunk.evidence.values()]
    used += [(pair != 1).any(axis=0) for pair in chunk.virtual_evidence.values()]
    masks = np.packbits(np.array(used, bool).reshape(len(used), len(chunk)).T, axis=1)
    groups: defaultdict[object, list[int]] = defaultdict(list)
    packed, width = masks.tobytes(), masks.shape[1]
    for row in filterfalse(chunk.errors.__contains__, range(len(chunk))):
        groups[packed[row * width : (row + 1) * width], chunk.queries.get(row)].append(row)
    return list(groups.values())
