"""Reads the examples, and grounds the program once for all that have the same facts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plp.circuit.wiring import Indices
from plp.errors import LimitError, PlpError, Span, TermTypeError
from plp.files import line_of
from plp.ground.formula import Weigher
from plp.ground.grounder import Grounder
from plp.inference.subject import Subject
from plp.inference.turning import turned
from plp.ir.program import GroundProgram, Literal
from plp.limits import collector_paused, current_monitor
from plp.scenarios.atoms import Pattern, Predicates
from plp.scenarios.chunk import SEEN_FALSE, SEEN_TRUE, Chunk
from plp.scenarios.columns import Kind, read_heading
from plp.scenarios.reader import Reader, Records, Rows, Scenarios, open_scenarios
from plp.scenarios.records import Record
from plp.scenarios.vocabulary import ProgramVocabulary
from plp.syntax.terms import Terms
from plp.tasks.learning.own_facts import declaring, read_facts


class Origin(NamedTuple):
    """An example: its id or number, and where it starts if it is in a file."""

    id: object
    file: str | None
    line: int

    @property
    def span(self) -> Span | None:
        return line_of(self.file, self.line) if self.file else None


class Group(NamedTuple):
    """The examples that have the same facts. Each is a row."""

    ground: GroundProgram
    labels: Sequence[Terms]
    """Of each choice."""
    numbers: Indices
    """For each row, its place among all examples."""
    rows: Indices
    atoms: Indices
    """For each observation: its row, and its place from 1 in `ground.observable`, with its sign."""
    virtual: Sequence[tuple[int, Literal, float, float]]
    """A row, a literal, and its likelihoods if false and if true."""


class Examples(NamedTuple):
    subject: Subject
    """The program, which now knows the predicates that only examples have facts for."""
    groups: Sequence[Group]
    origins: Sequence[Origin]

    def group_of(self, number: int) -> Group:
        return next(group for group in self.groups if number in group.numbers)

    def observations(self, number: int) -> list[str]:
        """Return what an example observes, as `a` and `\\+b`."""
        group = self.group_of(number)
        names = ["", *group.ground.observable]
        seen = group.atoms[group.numbers[group.rows] == number].tolist()
        return ["\\+" * (atom < 0) + names[abs(atom)] for atom in sorted(seen, key=abs)]


@collector_paused()
def read_examples(
    subject: Subject,
    sources: Sequence[Scenarios],
    columns: Sequence[str] | None,
    weigh: Weigher | None,
) -> Examples:
    """Read examples from each source in turn, and raise for one that is malformed."""
    with current_monitor().stage("examples") as stage:
        predicates = subject.predicates()
        opened = [open_scenarios(source, predicates.operators, columns) for source in sources]
        opened = [Records(list(x.records), x.file) if type(x) is Records else x for x in opened]
        facts = read_facts([x for x in opened if type(x) is Records], predicates.operators)
        if facts:
            subject = subject.with_program(declaring(subject.program, facts.values()))
            predicates = subject.predicates()
        origins: list[Origin] = []
        readers: dict[tuple[str, ...], _Reader] = {}

        def reader(own: tuple[str, ...] = ()) -> _Reader:
            if own not in readers:
                given = subject.with_program(subject.program.extended(facts[own])) if own else None
                readers[own] = _Reader(given or subject, predicates, weigh)
            return readers[own]

        for source in opened:
            if type(source) is Rows:
                source = _as_records(list(source.rows), predicates)
            if type(source) is Records:
                by_facts = defaultdict(list)
                for record in source.records:
                    by_facts[record.facts].append((len(origins), record))
                    origins.append(Origin(record.id, source.file, record.line))
                for own, numbered in by_facts.items():
                    reader(own).add_records(numbered, source.file)
                continue
            for chunk in reader().chunks(source):
                reader().add_chunk(chunk, range(len(origins), len(origins) + len(chunk)))
                lines = chunk.lines or [0] * len(chunk)
                origins += map(Origin, chunk.ids, [chunk.file] * len(chunk), lines)
        if not origins:
            raise TermTypeError("there is no example to learn from")
        stage.figures["read"] = len(origins)
        return Examples(subject, [x.group() for x in readers.values() if x.numbers], origins)


def _as_records(rows: Sequence[Mapping[str, Any]], predicates: Predicates) -> Records | Rows:
    """Rows of truth values are records, whose cost does not grow with the others' columns."""
    with suppress(PlpError):
        names = {name for row in rows for name in row} - {"id"}
        if all(type(x) is str and x.strip().lower() not in ("", "id") for x in names):
            columns = [read_heading(name, predicates) for name in names]
            is_plain = all(column.kind is Kind.EVIDENCE for column in columns)
            if is_plain and len({column.pattern.literal for column in columns}) == len(names):
                seen = ({x: y for x, y in row.items() if x != "id"} for row in rows)
                ids = (row.get("id", number) for number, row in enumerate(rows))
                return Records([Record(x, 0, y) for x, y in zip(ids, seen, strict=True)], None)
    return Rows(rows)


class _Vocabulary(ProgramVocabulary):
    def instances(self, pattern: Pattern) -> list[str]:
        """Return a column's atoms. No rule need cover them, as is usual for negative examples."""
        return self.observed(pattern) if pattern.is_ground else super().instances(pattern)


class _Reader:
    """Collects a group. Records of plain truth values need no columns, nor a grounding so far."""

    def __init__(self, subject: Subject, predicates: Predicates, weigh: Weigher | None) -> None:
        self._subject, self._predicates, self._weigh = subject, predicates, weigh
        self.numbers: list[int] = []
        self._atoms: dict[str, int] = {}
        """The atoms that are observed, numbered from 1."""
        self._plain: dict[str, int] = {}
        """For each name in a record, the number of its atom with its sign, or 0 if it has none."""
        self._seen: list[tuple[Sequence[int] | Indices, Sequence[int] | Indices]] = []
        self._virtual: list[tuple[int, str, float, float]] = []
        self._unchecked: list[tuple[list[Record], str | None]] = []
        self._latest: tuple[GroundProgram, Grounder] | None = None
        self._mistakes: list[PlpError] = []  # in the program, but blamed on an example

    def _ground(self, asked: Sequence[str], observed: Sequence[str]) -> GroundProgram:
        subject = self._subject
        try:
            grounder = subject.grounder(weigh=self._weigh)
            subject.with_scenarios(grounder, (), [*asked, *observed])
        except PlpError as error:
            if error.span and not error.span.source.name.startswith("<observable"):
                self._mistakes.append(error)
            raise
        self._latest = grounder.finish(), grounder
        return self._latest[0]

    @cached_property
    def _vocabulary(self) -> _Vocabulary:
        return _Vocabulary(self._ground, self._predicates)

    def chunks(self, source: Reader) -> Iterator[Chunk]:
        """Read by columns, and raise for the first example that is malformed."""
        try:
            for chunk in source(self._vocabulary):
                if chunk.errors:
                    raise chunk.errors[min(chunk.errors)]
                for fact, given in chunk.probabilities.items():
                    error = TermTypeError(f"an example cannot set the probability of `{fact}`")
                    raise chunk.located(int(np.isnan(given).argmin()), error)
                yield chunk
        except PlpError as error:
            raise next((x for x in self._mistakes if x.message in error.message), error) from None

    def _chunks(self, records: Iterable[Record], file: str | None) -> Iterator[Chunk]:
        bare = (record._replace(facts=()) for record in records)
        return self.chunks(Records(bare, file))

    def _number(self, atom: str) -> int:
        return self._atoms.setdefault(atom, len(self._atoms) + 1)

    def add_chunk(self, chunk: Chunk, numbers: Iterable[int]) -> None:
        first = len(self.numbers)
        self.numbers += numbers
        if chunk.evidence:
            atoms = np.array(list(map(self._number, chunk.evidence)))
            table = np.array(list(chunk.evidence.values()))
            for bit, sign in ((SEEN_TRUE, 1), (SEEN_FALSE, -1)):
                columns, rows = np.nonzero(table & bit)
                self._seen.append((first + rows, sign * atoms[columns]))
        for atom, pair in chunk.virtual_evidence.items():
            self._number(atom)
            given = np.flatnonzero((pair != 1).any(axis=0)).tolist()
            self._virtual += ((first + row, atom, pair[0, row], pair[1, row]) for row in given)

    def add_records(self, numbered: Sequence[tuple[int, Record]], file: str | None) -> None:
        rows: list[int] = []
        atoms: list[int] = []
        plain, others = [], []
        for number, record in numbered:
            if (seen := self._observations(record)) is None:
                others.append((number, record))
                continue
            rows += [len(self.numbers)] * len(seen)
            atoms += seen
            self.numbers.append(number)
            plain.append(record)
        self._seen.append((rows, atoms))
        self._unchecked.append((plain, file))
        numbers = (number for number, _ in others)
        for chunk in self._chunks((record for _, record in others), file) if others else ():
            self.add_chunk(chunk, [next(numbers) for _ in chunk.ids])

    def _observations(self, record: Record) -> list[int] | None:
        if record.error or record.virtual_evidence or record.probabilities or record.queries:
            return None
        seen = []
        for name, value in record.evidence.items():
            if type(value) not in (bool, int) or value not in (0, 1):
                return None
            if not (atom := self._plain.get(name) or self._read(name)):
                return None
            seen.append(atom if value else -atom)
        return seen

    def _read(self, name: str) -> int:
        with suppress(PlpError):
            if (pattern := self._predicates.read(name)).is_ground:
                self._plain[name] = self._number(pattern.text) * (1 if pattern.positive else -1)
        return self._plain.get(name, 0)

    def group(self) -> Group:
        if not self._latest or not self._atoms.keys() <= self._latest[0].observable.keys():
            self._latest = self._ground_all()
        ground, grounder = self._latest
        observable = {atom: ground.observable[atom] for atom in self._atoms}
        ground = turned(grounder, replace(ground, observable=observable))
        labels = grounder.labels[: len(ground.choices)]
        grounder.engine.release()
        parts = zip(*self._seen, ((), ()), strict=True)
        rows, atoms = (np.concatenate([np.asarray(x, np.intp) for x in own]) for own in parts)
        virtual = [(row, ground.observable[x], low, high) for row, x, low, high in self._virtual]
        return Group(ground, labels, np.array(self.numbers), rows, atoms, virtual)

    def _ground_all(self) -> tuple[GroundProgram, Grounder]:
        try:
            grounder = self._subject.grounder(weigh=self._weigh)
            self._subject.with_scenarios(grounder, (), ())
            grounder.add_observables(self._predicates.read(atom).term for atom in self._atoms)
            return grounder.finish(), grounder
        except LimitError:
            raise
        except PlpError:
            for records, file in self._unchecked:  # the slow way finds the example to blame
                list(self._chunks(records, file))
            raise
