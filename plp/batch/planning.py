"""Which circuits to compile for a stream of scenarios: one for all, or one for each group."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from plp.batch.compiled_circuit import Reusable
from plp.batch.jobs import Answerer
from plp.batch.results import Results
from plp.compile.router import predict
from plp.errors import Source, Span
from plp.inference.arguments import Compiler
from plp.ir.program import Atom, GroundProgram, Observation
from plp.limits import Monitor, TooWideError
from plp.scenarios.chunk import SEEN_FALSE, SEEN_TRUE, Chunk
from plp.scenarios.facts import Facts
from plp.scenarios.vocabulary import ProgramVocabulary
from plp.syntax.program import Clause

T = TypeVar("T")

_SECONDS_TO_COMPILE, _SECONDS_TO_COMPILE_A_RULE = 3e-3, 2e-5
_SECONDS_PER_ROW = 1e-8
_MUCH_WIDER = 4
_QUESTIONS_REMEMBERED = 32


class Question(NamedTuple):
    """What a circuit is compiled for."""

    queries: tuple[str, ...]
    observable: tuple[str, ...]
    fixed: tuple[tuple[str, int], ...] = ()
    """Atoms that are conditioned on, each with the sign of its value."""


def planned(
    chunks: Iterable[Chunk], vocabulary: ProgramVocabulary, compiler: Compiler, monitor: Monitor
) -> Iterator[tuple[Answerer, Chunk]]:
    """Each chunk with its answerer, which changes only when scenarios name something new."""
    vocabulary.may_forget = True
    changed: set[str] = set()
    groups: Groups | None = None
    for chunk in chunks:
        ground = vocabulary.ground
        if not groups or groups.ground is not ground or not changed >= chunk.probabilities.keys():
            changed = {*chunk.probabilities, *filter(vocabulary.facts.outcomes.get, changed)}
            adjustable = vocabulary.facts.choices_of(changed)
            groups = Groups(ground, vocabulary.facts, adjustable, compiler)
            answerer = groups.best_answerer(chunk, vocabulary.common_queries, monitor)
        yield answerer, chunk


@dataclass(frozen=True, eq=False)
class Groups:
    """Answers scenarios with a circuit for each set of atoms that they observe and ask about."""

    ground: GroundProgram
    facts: Facts
    adjustable: Collection[Atom]
    compiler: Compiler
    _circuits: dict[Question, Reusable] = field(default_factory=dict, init=False)
    _predictions: dict[Question, float] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[object, ...]:
        """Without the terms and the clauses, which are only for messages and may be very deep."""
        nowhere, ground = Clause(Span(Source("", ""), 0)), self.ground
        bare = replace(
            ground,
            names=[None] * len(ground.names),
            rules=[(head, body, nowhere) for head, body, _ in ground.rules],
            choices=[
                choice._replace(heads=("",) * len(choice.heads), clause=nowhere)
                for choice in ground.choices
            ],
        )
        return Groups, (bare, self.facts, self.adjustable, self.compiler)

    def best_answerer(self, sample: Chunk, common: Sequence[str], monitor: Monitor) -> Answerer:
        """One circuit with everything open, unless that is much wider than the sample needs."""
        everything = Question(tuple(self.ground.queries), tuple(self.ground.observable))
        groups = _grouped(sample)
        typical = sample.take(max(groups, key=len, default=[]))
        narrower = _question(typical, common, fix=True)
        if self._is_worth(everything, narrower, len(sample), len(groups), monitor):
            return self._compile(everything, monitor)
        return self

    def answer(self, chunk: Chunk, common: Sequence[str], monitor: Monitor) -> Results:
        results = Results.empty(chunk.ids, common, chunk.may_ask)
        for rows in _grouped(chunk):
            group = chunk.take(rows)
            question = _question(group, common, fix=False)
            alone = _question(group.take([0]), common, fix=True)
            if len(rows) > 1 and self._is_worth(question, alone, len(rows), len(rows), monitor):
                results.put(rows, self._answer(question, group, common, monitor))
                continue
            for row in rows:
                scenario = chunk.take([row])
                question = _question(scenario, common, fix=True)
                results.put([row], self._answer(question, scenario, common, monitor))
        for row, error in chunk.errors.items():
            results.fail(row, error)
        return results

    def _answer(
        self, question: Question, chunk: Chunk, common: Sequence[str], monitor: Monitor
    ) -> Results:
        try:
            reusable = self._circuits.get(question) or self._compile(question, monitor)
        except TooWideError as error:
            results = Results.empty(chunk.ids, common, chunk.may_ask)
            for row in range(len(chunk)):
                results.fail(row, chunk.located(row, error))
            return results
        if not question.fixed:
            _remember(self._circuits, question, reusable)
        return reusable.answer(chunk, common, monitor)

    def _compile(self, question: Question, monitor: Monitor) -> Reusable:
        program = self._program(question)
        return Reusable.compile(program, self.facts, self.adjustable, self.compiler, monitor)

    def _program(self, question: Question) -> GroundProgram:
        ground = self.ground
        seen = [Observation(sign * ground.observable[a], a, None) for a, sign in question.fixed]
        # What is conditioned on stays observable, as a constant, so a chunk may still name it.
        atoms = [*question.observable, *(atom for atom, _ in question.fixed)]
        return replace(
            ground,
            queries={atom: ground.queries[atom] for atom in question.queries},
            observable={atom: ground.observable[atom] for atom in atoms},
            evidence=[*ground.evidence, *seen],
        )

    def _is_worth(
        self, wide: Question, narrow: Question, scenarios: int, circuits: int, monitor: Monitor
    ) -> bool:
        """Whether one circuit for `wide` beats so many `circuits` that are like `narrow`."""
        to_compile = _SECONDS_TO_COMPILE + _SECONDS_TO_COMPILE_A_RULE * len(self.ground.rules)
        allowed, seconds = max(circuits, 1) * to_compile, scenarios * self._seconds(wide, monitor)
        if seconds <= allowed:
            return True
        return seconds <= allowed + _MUCH_WIDER * scenarios * self._seconds(narrow, monitor)

    def _seconds(self, question: Question, monitor: Monitor) -> float:
        if (seconds := self._predictions.get(question)) is None:
            choices = [choice for choice in self.ground.choices if choice.first in self.adjustable]
            prediction = predict(self._program(question), monitor, adjustable=choices)
            seconds = prediction.rows * _SECONDS_PER_ROW
            _remember(self._predictions, question, seconds)
        return seconds


def _remember(memory: dict[Question, T], question: Question, value: T) -> None:
    if len(memory) >= _QUESTIONS_REMEMBERED:
        memory.clear()
    memory[question] = value


def _grouped(chunk: Chunk) -> list[list[int]]:
    """The scenarios without an error, by what they observe and ask about."""
    used = [seen != 0 for seen in chunk.evidence.values()]
    used += [(pair != 1).any(axis=0) for pair in chunk.virtual_evidence.values()]
    masks = np.packbits(np.array(used, bool).reshape(len(used), len(chunk)).T, axis=1)
    groups: defaultdict[object, list[int]] = defaultdict(list)
    for row, mask in enumerate(masks):
        if row not in chunk.errors:
            groups[mask.tobytes(), chunk.queries.get(row)].append(row)
    return list(groups.values())


def _question(group: Chunk, common: Sequence[str], *, fix: bool) -> Question:
    """With `fix`, the evidence of the group's first scenario is conditioned on."""
    queries = tuple(dict.fromkeys([*common, *group.queries.get(0, ())]))
    if not fix:
        return Question(queries, (*group.evidence, *group.virtual_evidence))
    signs = ((SEEN_TRUE, 1), (SEEN_FALSE, -1))
    fixed = [
        (a, sign) for a, seen in group.evidence.items() for bit, sign in signs if seen[0] & bit
    ]
    return Question(queries, tuple(group.virtual_evidence), tuple(fixed))
