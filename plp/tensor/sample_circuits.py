"""Grounds and compiles the questions of samples, and remembers them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.flat import Flat
from plp.errors import NonGroundError, Source, Span, TermTypeError
from plp.ground.grounder import Grounder
from plp.inference.arguments import Compiler, Evidence, truth_values
from plp.inference.subject import Subject, finished
from plp.ir.program import Atom, GroundProgram, Observation
from plp.limits import collector_paused, current_monitor
from plp.syntax.operators import Operators
from plp.syntax.program import Clause
from plp.syntax.reader import read_goal, read_program
from plp.syntax.terms import Signature, Terms, is_ground, signature, struct
from plp.syntax.writer import write_term
from plp.tasks.learning.parameters import Parameters
from plp.tensor.labels import Call, weigh
from plp.tensor.networks import neural_choices, with_embeddings
from plp.tensor.proofs import bounded_below
from plp.tensor.samples import Question, Samples
from plp.tensor.shapes import Shape, compile_shape, shape_key
from plp.theory.stratify import stratify
from plp.theory.theory import Theory

LEARNT, FIXED, FIRST_CALL = range(3)
"""A sample's probabilities come from these sources. Each of its calls is a source of its own."""
_Cost = Callable[[int, int], float]
_MOST_BYTES = 1 << 29
_BYTES_PER_PRODUCT, _BYTES_PER_RULE, _BYTES_PER_INPUT, _BYTES_PER_ENTRY = 12, 300, 200, 2000


class Row(NamedTuple):
    """A circuit, and for each of its inputs a source and the place in it."""

    flat: Flat
    inputs: NDArray[np.intp]


class _Grounding(NamedTuple):
    """What is needed to make the circuits of a question."""

    ground: GroundProgram
    origins: Mapping[Atom, tuple[int, int]]
    """The source of each outcome, and its place there."""
    adjustable: Collection[Atom]


class Prepared(NamedTuple):
    """A question, ready for any tensors."""

    calls: Sequence[Call]
    fixed: NDArray[np.float64]
    answers: Sequence[str]
    """The instances of its query."""
    rows: Sequence[Row] = ()
    """A ground query has a row for itself with the evidence, and then one for any evidence."""
    bounded: Callable[[_Cost, int], Sequence[Row]] | None = None
    """It makes the rows of so many proofs, given the cost at each source and place."""


class SampleCircuits:
    """Makes and caches the circuits of samples, in all of which `evidence` holds."""

    def __init__(self, subject: Subject, evidence: Evidence, compiler: Compiler) -> None:
        self.subject, self._evidence, self._compiler = subject, truth_values(evidence), compiler
        self._of_samples: set[Signature] = set()
        """Predicates that only samples define. They are false in a sample that has no such fact."""
        self._forget()

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in vars(self).items() if key != "_program_alone"}
        return state | {"_prepared": {}, "shapes": {}, "_bytes": 0}

    def prepare(
        self,
        samples: Samples,
        learnt: Parameters,
        networks: Collection[str],
        *,
        is_open: bool,
        is_bounded: bool,
    ) -> list[Prepared]:
        """Return what each sample needs, from the cache if its question has been seen."""
        if self._bytes > _MOST_BYTES:
            self._forget()
        known = self._prepared.setdefault((is_open, is_bounded), {})
        new = [number for number, x in enumerate(samples.questions) if x not in known]
        for number, facts in zip(new, self.facts(samples, new), strict=True):
            if (question := samples.questions[number]) in known:
                continue
            with samples.blamed(number):
                if not is_open and not is_ground((goal := self.goal(question)).body[0]):
                    hint = "give the label, or ask `predict` for the best answer"
                    raise NonGroundError("the query has a variable", goal.span, hint)
                prepared, grounding = _sourced(*self.ground(question, facts), learnt, networks)
                self._bytes += _BYTES_PER_ENTRY + _BYTES_PER_INPUT * len(grounding.origins)
                if is_bounded:
                    ground = grounding.ground
                    free = [x for x in ground.choices if x.first in grounding.adjustable]
                    theory = stratify(ground, current_monitor(), None, free)
                    bounded = partial(self._bounded_rows, grounding, theory, is_open)
                    known[question] = prepared._replace(bounded=bounded)
                    self._bytes += _BYTES_PER_RULE * len(ground.rules)
                else:
                    known[question] = prepared._replace(rows=self._rows(grounding, is_open))
        return [known[question] for question in samples.questions]

    def _bounded_rows(
        self, grounding: _Grounding, theory: Theory, is_open: bool, cost: _Cost, count: int
    ) -> list[Row]:
        costs = {outcome: cost(*origin) for outcome, origin in grounding.origins.items()}
        ground = bounded_below(theory, costs, count, current_monitor())
        return self._rows(grounding._replace(ground=ground), is_open)

    def goal(self, question: Question) -> Clause:
        operators = Operators(self.subject.program.operators)
        return read_goal(Source("<query>", question.query), operators)

    def facts(self, samples: Samples, numbers: Sequence[int]) -> list[tuple[Clause, ...]]:
        """Read the clauses of these samples."""
        found = []
        for number in numbers:
            with samples.blamed(number):
                found.append(clauses := self._read(samples.questions[number].facts))
            for key in {signature(head) for x in clauses for head in x.heads} - self._of_samples:
                if key and self._program_alone.engine.database.user[key] is None:
                    self._of_samples.add(key)
        return found

    @collector_paused()
    def ground(
        self, question: Question, facts: Sequence[Clause]
    ) -> tuple[GroundProgram, Sequence[Terms]]:
        """Return the ground program of a question, and the labels of its choices."""
        program, span = self.subject.program.extended(facts), Span(Source("<facts>", ""), 0)
        absent = self._of_samples - {signature(head) for x in facts for head in x.heads}
        empty = (Clause(span, body=(struct("dynamic", (struct("/", key),)),)) for key in absent)
        program = program._replace(directives=(*empty, *program.directives))
        subject = self.subject.with_program(program)
        grounder = subject.grounder(self._evidence, weigh=weigh)
        subject.with_scenarios(grounder, [question.query], ())
        for goal, value in subject.observed(dict(question.evidence)):
            grounder.add_evidence(goal, value)
        labels = grounder.labels
        return replace(finished(grounder), observable={}), labels

    def _forget(self) -> None:
        self._prepared: dict[tuple[bool, bool], dict[Question, Prepared]] = {}
        self.shapes, self._bytes = dict[bytes, Shape](), 0

    @cached_property
    def _program_alone(self) -> Grounder:
        options = self.subject.options._replace(weigh=weigh)
        return Grounder(self.subject.program, current_monitor(), options)

    def _read(self, text: str) -> tuple[Clause, ...]:
        if not text:
            return ()
        declared = (write_term(struct("op", op)) for op in self.subject.program.operators)
        operators = Source("<operators>", "".join(f":- {op}.\n" for op in declared))
        program = read_program([operators, Source("<facts>", text)], current_monitor())
        for directive in program.directives:
            raise TermTypeError("a directive is no fact", directive.span, "put it in the program")
        return tuple(program.clauses)

    def _rows(self, grounding: _Grounding, is_open: bool) -> list[Row]:
        ground, origins, adjustable = grounding
        variants = [ground]
        if not is_open:  # observing the query prunes the worlds in which it fails
            holds = [Observation(literal, text, None) for text, literal in ground.queries.items()]
            given = replace(ground, queries={})
            variants = [replace(given, evidence=[*ground.evidence, *holds])]
            variants += [given] if ground.evidence else []
        rows = []
        for variant in variants:
            if (key := shape_key(variant, adjustable)) not in self.shapes:
                shape = compile_shape(self.subject.problem(variant, self._compiler), adjustable)
                self._bytes += _BYTES_PER_ENTRY + _BYTES_PER_PRODUCT * len(shape.flat.layers.left)
                self.shapes[key] = shape
            flat, outcomes = self.shapes[key]
            rows.append(Row(flat, np.array([origins[x] for x in outcomes], np.intp).reshape(-1, 2)))
        return rows


def _sourced(
    ground: GroundProgram, labels: Sequence[Terms], learnt: Parameters, networks: Collection[str]
) -> tuple[Prepared, _Grounding]:
    """Find where the probability of each outcome comes from."""
    origins: dict[Atom, tuple[int, int]] = {}
    neural = neural_choices(ground.choices, labels, networks)
    calls = with_embeddings(call for _, call in neural)
    source_of = {call: source for source, call in enumerate(calls, FIRST_CALL)}
    for choice, call in neural:
        outcomes = choice.outcomes[: call.classes + call.is_fact]
        origins |= {outcome: (source_of[call], place) for place, outcome in enumerate(outcomes)}
    own = Parameters(ground.choices, labels)
    for choice, key in own.instances:
        if key not in learnt.families or own.families[key].fixed != learnt.families[key].fixed:
            raise TermTypeError(
                f"the module has no parameter for `{write_term(choice.heads[0])}`",
                choice.clause.span,
                "an optimiser must know its parameters from the start: write the clause in the "
                "program, and pass the samples that reach it as to_torch(samples=...)",
            )
        origins |= {x: (LEARNT, place) for x, place in learnt.shares_of(choice, key).items()}
    fixed = {x: p for x, p in ground.probabilities.items() if x not in origins}
    origins |= {outcome: (FIXED, place) for place, outcome in enumerate(fixed)}
    adjustable = {choice.first for choice, _ in own.instances}
    prepared = Prepared(calls, np.array(list(fixed.values()), float), list(ground.queries))
    return prepared, _Grounding(ground, origins, adjustable)
