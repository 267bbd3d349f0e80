"""The polynomials of some atoms' joint distribution given the evidence, and its circuit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plp.algebra import kinds
from plp.algebra.circuits import ArithmeticCircuit, LayeredCircuit
from plp.algebra.kinds import Kind, Terms
from plp.algebra.projection import project
from plp.algebra.regions import Regions
from plp.algebra.scaled import SCALED, Number
from plp.circuit.wiring import Values
from plp.compile.offers import Needs
from plp.errors import InconsistentEvidenceError, Source, Span, TermTypeError
from plp.inference.arguments import Atoms, Compiler, Evidence
from plp.inference.joint import joint_table
from plp.inference.problem import Posterior, Problem
from plp.inference.simulation import pack
from plp.inference.subject import Subject
from plp.ir.builder import ProgramBuilder
from plp.ir.program import Literal
from plp.limits import current_monitor
from plp.syntax.program import Clause
from plp.syntax.reader import read_term
from plp.syntax.writer import write_term


class Polynomial:
    """Call it with a number for each of `atoms`; a network polynomial with every x, then x-bar."""

    def __init__(self, problem: Problem, kind: Kind) -> None:
        self.kind, self.atoms = kinds.checked_kind(kind), tuple(problem.ground.observable)
        self._literals = list(problem.ground.observable.values())
        self._compiled = problem.compile(Needs(joint=self._literals, fixed_weights=True))
        self._evidence = self._total({})
        if not self._evidence[0]:
            raise problem.impossible()

    def __call__(self, *point: float) -> Number:
        kinds.check_point(self.kind, len(self.atoms), point)
        likelihoods: dict[Literal, Values] = {}
        for literal, pair in zip(self._literals, kinds.factors(self.kind, point), strict=True):
            lifted = SCALED.lift(np.array(pair, float))
            shared = likelihoods.get(literal)
            likelihoods[literal] = lifted if shared is None else SCALED.times(shared, lifted)
        above, below = self._total(likelihoods), self._evidence
        return Number(above[0] / below[0], above[1] - below[1])

    def terms(self) -> Terms:
        """Write the polynomial out, if it is small."""
        truths, chances = joint_table(self._posterior(), self._literals, kinds.WHEN_TOO_LONG)
        table = dict(zip(map(pack, truths.T), chances.tolist(), strict=True))
        return Terms.of(self.kind, self.atoms, table)

    def arithmetic(self) -> ArithmeticCircuit:
        return _projected(self._posterior().problem, None).arithmetic().to(self.kind)

    def _posterior(self) -> Posterior:
        """Return it under the limits that are in force now."""
        ground, router = self._compiled.problem.ground, self._compiled.problem.router
        return self._compiled._replace(
            problem=Problem(ground, replace(router, monitor=current_monitor()))
        )

    def _total(self, likelihoods: dict[Literal, Values]) -> Values:
        with (monitor := current_monitor()).stage("evaluate"):
            return SCALED.total_of(
                self._compiled.circuit, self._compiled.weights, likelihoods, monitor
            )

    def __repr__(self) -> str:
        return f"<Polynomial: {self.kind}, {len(self.atoms)} atoms>"


def polynomial(
    subject: Subject,
    atoms: Atoms,
    evidence: Evidence = (),
    *,
    kind: Kind = "generating",
    compiler: Compiler = "auto",
) -> Polynomial:
    """Return one of the four polynomials of these atoms' joint distribution, given the evidence."""
    return Polynomial(
        subject.problem(subject.rewritten().ground_atoms(atoms, evidence), compiler), kind
    )


def circuit(
    subject: Subject,
    atoms: Atoms,
    evidence: Evidence = (),
    *,
    vtree: Any = None,
    compiler: Compiler = "auto",
) -> LayeredCircuit:
    """Return these atoms' joint distribution given the evidence, for the products of `plp.algebra`.

    A `vtree` is "linear", "balanced", nested pairs of atoms, or another circuit's `regions`.
    """
    return _projected(
        subject.problem(subject.rewritten().ground_atoms(atoms, evidence), compiler), vtree
    )


def _projected(problem: Problem, vtree: Any) -> LayeredCircuit:
    atoms, shape = problem.ground.observable, []
    if not atoms:
        raise TermTypeError("a circuit needs at least one atom")
    if vtree is not None and len(atoms) > 1:
        # Atoms may share a literal or be constants, so each gets an atom of its own.
        program, clause = ProgramBuilder(problem.ground), Clause(Span(Source("<vtree>", ""), 0))
        atoms = {text: program.define([(literal,)], clause) for text, literal in atoms.items()}
        nodes, problem = _regions(vtree, list(atoms)).nodes, problem.about(program.build())
        shape = [atoms[node] if isinstance(node, str) else node[0] for node in nodes]
    needs = Needs(joint=atoms.values(), fixed_weights=True, structured=True, vtree=shape)
    _, made, weights = problem.compile(needs)
    try:
        with problem.monitor.stage("project"):
            return project(made, weights, atoms)
    except InconsistentEvidenceError:
        raise problem.impossible() from None


def _regions(vtree: Any, atoms: Sequence[str]) -> Regions:
    if vtree in ("linear", "balanced"):
        return Regions.linear(atoms) if vtree == "linear" else Regions.balanced(atoms)
    given = vtree if isinstance(vtree, Regions) else Regions.nested(vtree)
    if not given.is_vtree:
        raise TermTypeError("these regions split a set in several ways, and so are no vtree")
    spelt = {atom: write_term(read_term(Source("<vtree>", atom))) for atom in given.atoms}
    if odd := set(spelt.values()) ^ set(atoms):
        raise TermTypeError(f"`{min(odd)}` must be both in the vtree and among the atoms")
    return Regions(tuple(spelt[x] if isinstance(x, str) else x for x in given.nodes), tuple(atoms))
