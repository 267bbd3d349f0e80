"""The examples to learn from, each distinct one once, with the program grounded for them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Values
from plp.errors import PlpError, Span, TermTypeError
from plp.files import line_of
from plp.ground.grounder import Grounder
from plp.ir.program import GroundProgram
from plp.limits import Monitor
from plp.scenarios.atoms import Pattern, Predicates
from plp.scenarios.chunk import Chunk
from plp.scenarios.reader import Scenarios, read_scenarios
from plp.scenarios.vocabulary import ProgramVocabulary
from plp.syntax.terms import Terms


class Origin(NamedTuple):
    id: object
    span: Span | None


class Examples(NamedTuple):
    distinct: Chunk
    """Its ids are `Origin`s, as the examples may come from several files."""
    repeats: Values

    @classmethod
    def of(cls, chunks: Iterable[Chunk]) -> "Examples":
        """Gather the examples of some chunks, and raise for the first one that is malformed."""
        parts = []
        for chunk in chunks:
            if chunk.errors:
                raise chunk.errors[min(chunk.errors)]
            for fact, given in chunk.probabilities.items():
                error = TermTypeError(f"an example cannot set the probability of `{fact}`")
                raise chunk.located(int(np.isnan(given).argmin()), error)
            parts.append(_distinct(chunk, np.ones(len(chunk))))
        repeats = np.concatenate([[], *(part.repeats for part in parts)])
        return _distinct(_joined([part.distinct for part in parts]), repeats)


def _distinct(chunk: Chunk, repeats: Values) -> Examples:
    columns = [np.zeros(len(chunk), np.uint8), *chunk.evidence.values()]
    for pair in chunk.virtual_evidence.values():
        columns += list(pair.T.copy().view(np.uint8).T)
    rows = np.array(columns).T.copy().view(f"V{len(columns)}").ravel()
    _, firsts, kinds = np.unique(rows, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return Examples(
        chunk.take(firsts[order].tolist()), np.bincount(kinds, repeats)[order].astype(float)
    )


def _joined(chunks: Sequence[Chunk]) -> Chunk:
    ids = [
        Origin(name, line_of(chunk.file, chunk.lines[row]) if chunk.file else None)
        for chunk in chunks
        for row, name in enumerate(chunk.ids)
    ]
    whole = Chunk(ids)
    start = 0
    for chunk in chunks:
        rows = slice(start, start := start + len(chunk))
        for atom, seen in chunk.evidence.items():
            whole.evidence.setdefault(atom, np.zeros(len(ids), np.uint8))[rows] = seen
        for atom, pair in chunk.virtual_evidence.items():
            whole.virtual_evidence.setdefault(atom, np.ones((2, len(ids))))[:, rows] = pair
    return whole


class _Vocabulary(ProgramVocabulary):
    def instances(self, pattern: Pattern) -> list[str]:
        """Return a column's atoms. No rule need cover them, as is usual for negative examples."""
        return self.observed(pattern) if pattern.is_ground else super().instances(pattern)


def read_examples(
    grounder_for: Callable[[Sequence[str]], Grounder],
    predicates: Predicates,
    sources: Sequence[Scenarios],
    columns: Sequence[str] | None,
    monitor: Monitor,
) -> tuple[GroundProgram, Sequence[Terms], Examples]:
    """Return the ground program for the examples, the labels of its choices, and the examples.

    `grounder_for` makes atoms observable, and weighs with `weigh_learnt`.
    """
    latest: list[tuple[GroundProgram, Sequence[Terms]]] = []
    mistakes: list[PlpError] = []  # in the program, which the reader would blame on an example

    def ground_for(asked: Sequence[str], observed: Sequence[str]) -> GroundProgram:
        try:
            grounder = grounder_for([*asked, *observed])
        except PlpError as error:
            if error.span and not error.span.source.name.startswith("<observable"):
                mistakes.append(error)
            raise
        latest.append((grounder.finish(), grounder.labels))
        return latest[-1][0]

    vocabulary = _Vocabulary(ground_for, predicates)
    with monitor.stage("examples") as stage:
        try:
            chunks = (read_scenarios(source, vocabulary, columns) for source in sources)
            examples = Examples.of(chain.from_iterable(chunks))
        except PlpError as error:
            raise next((x for x in mistakes if x.message in error.message), error) from None
        stage.figures |= {"read": int(examples.repeats.sum()), "distinct": len(examples.repeats)}
    if not len(examples.repeats):
        raise TermTypeError("there is no example to learn from")
    ground, labels = next(pair for pair in latest if pair[0] is vocabulary.ground)
    observed = [*examples.distinct.evidence, *examples.distinct.virtual_evidence]
    observable = {atom: ground.observable[atom] for atom in observed}
    return replace(ground, observable=observable), labels, examples
