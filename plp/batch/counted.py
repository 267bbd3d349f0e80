"""Scenarios about so many interchangeable individuals that no circuit could serve them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from plp.batch.results import Results
from plp.compile.router import Router
from plp.costs import COSTS
from plp.errors import InconsistentEvidenceError
from plp.inference.answers import Answers
from plp.inference.subject import Subject
from plp.ir.program import FALSE, TRUE, GroundProgram
from plp.limits import Monitor, TooWideError
from plp.scenarios.chunk import Chunk

_UNCERTAIN = TRUE + 1


class Outline(GroundProgram):
    """The names of the queries and the observable atoms, in place of a ground program."""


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
        queries = dict.fromkeys(plan.queries, _UNCERTAIN)
        observable = {x: _UNCERTAIN if may else FALSE for x, may in plan.observed.items()}
        return Outline([None] * 3, (), (), queries, (), observable)

    def answer(self, chunk: Chunk, common: Sequence[str], monitor: Monitor) -> Results:
        results = Results.empty(chunk.ids, common, chunk.may_ask)
        known: dict[object, Answers] = {}
        for row in (row for row in range(len(chunk)) if row not in chunk.errors):
            own, literals = chunk.queries.get(row, ()), chunk.literals(row)
            pairs = chunk.take([row]).virtual_evidence.items()
            noisy = {atom: (float(pair[1, 0]), float(pair[0, 0])) for atom, pair in pairs}
            try:
                if (key := (own, *literals, *noisy.items())) not in known:
                    known[key] = self._ask([*self.queries, *own], literals, noisy)
            except (InconsistentEvidenceError, TooWideError) as error:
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
        self, queries: list[str], literals: list[str], noisy: dict[str, tuple[float, float]]
    ) -> Answers:
        fixed = [atom if holds else f"\\+{atom}" for atom, holds in self.evidence.items()]
        return self.query(self.subject, queries, [*fixed, *literals], virtual_evidence=noisy)
