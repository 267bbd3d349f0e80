"""Scenarios about so many interchangeable individuals that no circuit could serve them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from io import StringIO
from math import inf, isnan

from plp.batch.results import Results
from plp.compile.router import Router
from plp.costs import COSTS
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError, TermTypeError
from plp.ground.grounder import Grounder
from plp.inference.answers import Answers
from plp.inference.changes import changed
from plp.inference.subject import Subject
from plp.ir.program import FALSE, TRUE, GroundProgram
from plp.limits import Monitor, TooWideError
from plp.scenarios.atoms import Pattern
from plp.scenarios.chunk import Chunk
from plp.scenarios.vocabulary import ProgramVocabulary
from plp.syntax.writer import write_term

_UNCERTAIN = TRUE + 1


class Outline(GroundProgram):
    """The names of the queries and the observable atoms, in place of a ground program."""


class BatchVocabulary(ProgramVocabulary):
    """Knows that an outline has no facts of its own."""

    def changed(self, pattern: Pattern) -> list[str]:
        if isinstance(self.ground, Outline):
            raise TermTypeError(
                f"the probability of `{pattern.literal}` cannot change from row to row: the"
                " individuals are too many to compile, and are counted as interchangeable",
                hint="name the probability, as in `parameter(p, 0.1). p::a(X) :- ...`, and give"
                " `p` a column",
            )
        return super().changed(pattern)


@dataclass(frozen=True, eq=False)
class Counted:
    """Answers each scenario as a query of its own."""

    subject: Subject
    queries: Sequence[str]
    evidence: Mapping[str, bool]
    query: Callable[..., Answers] = field(repr=False)

    def outline(self, asked: Sequence[str], observed: Sequence[str]) -> Outline | None:
        """Return None unless the individuals can be counted, and are too many to compile."""
        router = Router(costs=COSTS._replace(lifted_start=-inf))
        evidence = {**self.evidence, **dict.fromkeys(observed, True)}
        plan = self.subject.lifted_plan([*self.queries, *asked], evidence, router)
        if plan is None or plan.width <= COSTS.widest_for_a_batch:
            return None
        silent = self.subject.options._replace(output=StringIO())
        queries = dict.fromkeys(plan.queries, _UNCERTAIN)
        observable = {x: _UNCERTAIN if may else FALSE for x, may in plan.observed.items()}
        parameters = Grounder(self.subject.program, router.monitor, silent).finish().parameters
        return Outline([None] * 3, (), (), queries, (), observable, parameters=parameters)

    def answer(self, chunk: Chunk, common: Sequence[str], monitor: Monitor) -> Results:
        results = Results.empty(chunk.ids, common, chunk.may_ask)
        known: dict[object, Answers] = {}
        for row in (row for row in range(len(chunk)) if row not in chunk.errors):
            own, literals = chunk.queries.get(row, ()), chunk.literals(row)
            pairs = chunk.take([row]).virtual_evidence.items()
            noisy = {atom: (float(pair[1, 0]), float(pair[0, 0])) for atom, pair in pairs}
            given = ((name, float(column[row])) for name, column in chunk.parameters.items())
            values = {write_term(name): value for name, value in given if not isnan(value)}
            try:
                if (key := (own, *literals, *noisy.items(), *values.items())) not in known:
                    subject = changed(self.subject, parameters=values)
                    known[key] = self._ask(subject, [*self.queries, *own], literals, noisy)
            except (InconsistentEvidenceError, InvalidProbabilityError, TooWideError) as error:
                results.fail(row, chunk.located(row, error))
                continue
            answers = known[key]
            results.probabilities[row] = [answers[atom] for atom in common]
            results.log_evidence[row] = answers.log_evidence
            if own and results.own_answers is not None:
                results.own_answers[row] = {atom: answers[atom] for atom in own}
        for row, malformed in chunk.errors.items():
            results.fail(row, malformed)
        return results

    def _ask(
        self,
        subject: Subject,
        queries: list[str],
        literals: list[str],
        noisy: dict[str, tuple[float, float]],
    ) -> Answers:
        fixed = [atom if holds else f"\\+{atom}" for atom, holds in self.evidence.items()]
        return self.query(subject, queries, [*fixed, *literals], virtual_evidence=noisy)
