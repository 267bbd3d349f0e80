"""Tasks on the joint distribution of several atoms."""

from typing import TYPE_CHECKING, Any

from plp.inference.answers import Answers
from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    atom_texts,
    checked_compiler,
    truth_values,
)
from plp.model.base import Base
from plp.scope import current_monitor

if TYPE_CHECKING:
    from plp.algebra.kinds import Kind
    from plp.algebra.layered import LayeredCircuit
    from plp.tasks.count import Counts
    from plp.tasks.entropy import Divergence
    from plp.tasks.polynomial import Polynomial
    from plp.tasks.suggest import Suggestion
    from plp.tasks.utility import Moments


class Algebra(Base):
    def count(
        self, atoms: Atoms, evidence: Evidence = (), *, compiler: Compiler = "auto"
    ) -> "Counts":
        """The distribution of how many of these atoms are true, given the evidence."""
        from plp.tasks.count import count

        return count(
            self._subject.ground_atoms(atoms, evidence),
            current_monitor(),
            checked_compiler(compiler),
        )

    def given_count(
        self,
        atoms: Atoms,
        count: int,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        compiler: Compiler = "auto",
    ) -> Answers:
        """The probability of these atoms and the queries, if exactly `count` of the atoms hold."""
        from plp.tasks.count import given

        grounded = self._subject.ground_atoms(atoms, evidence, queries, own_queries=True)
        return given(grounded, count, current_monitor(), checked_compiler(compiler))

    def suggest(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        among: Atoms,
        compiler: Compiler = "auto",
    ) -> list["Suggestion"]:
        """What to observe next, to learn most about these atoms, or else the program's queries."""
        from plp.tasks.suggest import suggest

        queries = atom_texts(queries)
        grounded = self._subject.ground_atoms(among, evidence, queries, own_queries=not queries)
        return suggest(grounded, current_monitor(), checked_compiler(compiler))

    def entropy(
        self, queries: Atoms = (), evidence: Evidence = (), *, compiler: Compiler = "auto"
    ) -> float:
        """In nats, of the worlds that `mpe` ranks, given the evidence."""
        from plp.tasks.entropy import entropy

        return entropy(
            self._subject.ground_whole(queries, evidence),
            current_monitor(),
            checked_compiler(compiler),
        )

    def divergence(
        self,
        against: Base | None = None,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        against_evidence: Evidence = (),
        compiler: Compiler = "auto",
    ) -> "Divergence":
        """Of these worlds from those of the same program with other probabilities or evidence."""
        from plp.tasks.entropy import divergence, mentioned

        if not isinstance(against, Base | None):
            raise TypeError(f"`against` is a model, from plp.load or plp.parse, not {against!r}")
        queries = atom_texts(queries)
        settings = [
            (model._subject, truth_values(seen))
            for model, seen in ((self, evidence), (against or self, against_evidence))
        ]
        shared = mentioned(subject.ground_whole(queries, seen) for subject, seen in settings)
        ours, theirs = (subject.grounder(seen, first=shared).finish() for subject, seen in settings)
        return divergence(ours, theirs, current_monitor(), checked_compiler(compiler))

    def utility(self, evidence: Evidence = (), *, compiler: Compiler = "auto") -> "Moments":
        """The mean and the variance of the total `utility/2`, given the evidence."""
        from plp.tasks.utility import total_utility

        return total_utility(
            self._subject.grounder(evidence), current_monitor(), checked_compiler(compiler)
        )

    def polynomial(
        self,
        atoms: Atoms,
        evidence: Evidence = (),
        *,
        kind: "Kind" = "generating",
        compiler: Compiler = "auto",
    ) -> "Polynomial":
        """One of the four polynomials of these atoms' joint distribution, given the evidence."""
        from plp.tasks.polynomial import Polynomial

        return Polynomial(
            self._subject.ground_atoms(atoms, evidence), kind, checked_compiler(compiler)
        )

    def circuit(
        self,
        atoms: Atoms,
        evidence: Evidence = (),
        *,
        vtree: Any = None,
        compiler: Compiler = "auto",
    ) -> "LayeredCircuit":
        """These atoms' joint distribution given the evidence, for the products of `plp.algebra`.

        A `vtree` is "linear", "balanced", nested pairs of atoms, or another circuit's `regions`.
        """
        from plp.tasks.polynomial import atom_circuit

        grounded = self._subject.ground_atoms(atoms, evidence)
        return atom_circuit(grounded, vtree, current_monitor(), checked_compiler(compiler))
