"""What a model holds, and how another is made from it."""

from collections.abc import Iterable
from typing import Any, Self

from plp.errors import warn
from plp.hints import Hint
from plp.inference.arguments import (
    Atoms,
    Evidence,
    Likelihoods,
    by_atom,
    fact_probabilities,
    fact_rows,
)
from plp.inference.subject import Subject
from plp.ir.program import GroundProgram
from plp.syntax.program import Clause, Program


class Base:
    def __init__(self, subject: Subject) -> None:
        if not isinstance(subject, Subject):
            raise TypeError("a model is made by plp.load(path) or plp.parse(text)")
        self._subject = subject

    @property
    def program(self) -> Program:
        """The clauses and directives, as they were read."""
        return self._subject.program

    def with_facts(
        self, name: str, rows: Iterable[Any], probabilities: Iterable[float] | None = None
    ) -> Self:
        """A new model, with a fact for each row of arguments: tuples, an array or a data frame."""
        from plp.syntax.values import make_facts

        return self._extended(make_facts(name, fact_rows(rows), fact_probabilities(probabilities)))

    def with_virtual_evidence(self, likelihoods: Likelihoods) -> Self:
        """A new model, with a noisy observation of each atom: its likelihood if true, if false."""
        from plp.ground.virtual import virtual_clauses

        likelihoods = by_atom(likelihoods, "virtual evidence")
        goals = self._subject.goals(list(likelihoods), "<virtual evidence>")
        clauses = virtual_clauses(self._subject.program, goals, likelihoods.values())
        return self._extended(clauses)

    def _extended(self, clauses: Iterable[Clause]) -> Self:
        return type(self)(self._subject.with_program(self._subject.program.extended(clauses)))

    def _ground_queries(
        self, queries: Atoms, evidence: Evidence, own_queries: bool = True
    ) -> GroundProgram:
        """For a task that has nothing to say without a query."""
        grounded = self._subject.ground(queries, evidence, own_queries=own_queries)
        if not grounded.queries:
            warn_of_no_query()
        return grounded


def warn_of_no_query() -> None:
    warn(
        "the program has no query",
        hint=Hint("add a clause such as `query(alarm).`", "ask with {queries}"),
    )
