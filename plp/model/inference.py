"""The probabilities of queries: exact, bounded, estimated and explained."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from plp.inference.answers import Answers
from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    Likelihoods,
    atom_texts,
    checked_compiler,
    checked_seed,
    truth_values,
)
from plp.ir.program import GroundProgram
from plp.limits import collector_paused
from plp.model.base import Base, warn_of_no_query
from plp.scope import current_monitor
from plp.syntax.program import Program

if TYPE_CHECKING:
    from plp.tasks.approximate import Estimates
    from plp.tasks.bounds import Bounds
    from plp.tasks.explain.explanation import Explanation


class Inference(Base):
    @collector_paused()
    def query(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        virtual_evidence: Likelihoods | None = None,
        compiler: Compiler = "auto",
        own_queries: bool = True,
    ) -> Answers:
        """The exact probability of each query, given the evidence."""
        from plp.tasks.query import answer

        subject, monitor, compiler = self._subject, current_monitor(), checked_compiler(compiler)
        if virtual_evidence:
            return self.with_virtual_evidence(virtual_evidence).query(
                queries, evidence, compiler=compiler, own_queries=own_queries
            )
        queries, evidence = subject.or_all_nodes(queries, own_queries), truth_values(evidence)
        if (network := subject.lone_network) and queries and compiler != "sdd":
            from plp.inference.network import answer_network

            question = subject.goals(queries), subject.observed(evidence)
            if found := answer_network(network, *question, monitor):
                return Answers(found.answers, found.log_evidence)
        found = answer(self._ground_queries(queries, evidence, own_queries), monitor, compiler)
        return Answers(found.answers, found.log_evidence)

    def bounds(
        self, queries: Atoms = (), evidence: Evidence = (), *, compiler: Compiler = "auto"
    ) -> dict[str, "Bounds"]:
        """Each query's lower and upper probability over stable models: the credal semantics."""
        from plp.tasks.bounds import credal_bounds

        subject, queries, evidence = self._subject, atom_texts(queries), truth_values(evidence)

        def ground(program: Program, observable: Sequence[str]) -> GroundProgram:
            return subject.with_program(program).ground(queries, evidence, observable)

        bounds = credal_bounds(
            ground, subject.program, current_monitor(), checked_compiler(compiler)
        )
        if not bounds:
            warn_of_no_query()
        return bounds

    def approximate(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        tolerance: float = 0.005,
        samples: int = 10_000_000,
        seed: int | None = 0,
    ) -> "Estimates":
        """Estimates with confidence intervals, by sampling: for what is too wide to compile."""
        from plp.tasks.approximate import estimate

        grounded = self._ground_queries(queries, evidence)
        return estimate(grounded, current_monitor(), tolerance, samples, checked_seed(seed))

    def explain(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        k: int = 3,
        compiler: Compiler = "auto",
    ) -> dict[str, "Explanation"]:
        """For these atoms, or else the program's queries: `k` proofs, and the labels' influence."""
        from plp.tasks.explain.explanation import explain

        queries = atom_texts(queries)
        grounded = self._ground_queries(queries, evidence, own_queries=not queries)
        return explain(grounded, current_monitor(), checked_compiler(compiler), k)
