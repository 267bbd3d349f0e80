"""The polynomials of some atoms' joint distribution given the evidence, and its circuit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plp.algebra import kinds
from plp.algebra.arithmetic import ArithmeticCircuit
from plp.algebra.kinds import Kind, Terms
from plp.algebra.layered import LayeredCircuit
from plp.algebra.projection import project
from plp.algebra.regions import Regions
from plp.algebra.scaled import SCALED, Number
from plp.algebra.totals import total
from plp.circuit.circuit import Circuit, CircuitBuilder
from plp.circuit.semiring import Values
from plp.errors import InconsistentEvidenceError, Source, TermTypeError
from plp.inference.arguments import Compiler
from plp.inference.joint import Joint
from plp.inference.simulation import pack
from plp.ir.program import GroundProgram, Literal
from plp.limits import Monitor
from plp.scope import current_monitor
from plp.syntax.reader import read_term
from plp.syntax.writer import write_term
from plp.theory.stratify import stratify


class Polynomial:
    """Call it with a number for each of `atoms`; a network polynomial with every x, then x-bar."""

    def __init__(self, ground: GroundProgram, kind: Kind, compiler: Compiler) -> None:
        self.kind, self.atoms = kinds.checked_kind(kind), tuple(ground.observable)
        self._joint = Joint.compile(ground, current_monitor(), compiler, negations=True)
        self._evidence = self._total({})
        if not self._evidence[0]:
            raise self._joint.impossible()

    def __call__(self, *point: float) -> Number:
        kinds.check_point(self.kind, len(self.atoms), point)
        likelihoods: dict[Literal, Values] = {}
        literals = self._joint.ground.observable.values()
        for literal, pair in zip(literals, kinds.factors(self.kind, point), strict=True):
            lifted = SCALED.lift(np.array(pair, float))
            shared = likelihoods.get(literal)
            likelihoods[literal] = lifted if shared is None else SCALED.times(shared, lifted)
        above, below = self._total(likelihoods), self._evidence
        return Number(above[0] / below[0], above[1] - below[1])

    def terms(self) -> Terms:
        """Written out, if it is small."""
        truths, chances = self._joint._replace(monitor=current_monitor()).table(kinds.WHEN_TOO_LONG)
        table = dict(zip(map(pack, truths.T), chances.tolist(), strict=True))
        return Terms.of(self.kind, self.atoms, table)

    def arithmetic(self) -> ArithmeticCircuit:
        return _projected(self._joint).arithmetic().to(self.kind)

    def _total(self, likelihoods: dict[Literal, Values]) -> Values:
        with (monitor := current_monitor()).stage("evaluate"):
            return total(self._joint.circuit, SCALED, self._joint.weights, likelihoods, monitor)

    def __repr__(self) -> str:
        return f"<Polynomial: {self.kind}, {len(self.atoms)} atoms>"


def atom_circuit(
    ground: GroundProgram, vtree: Any, monitor: Monitor, compiler: Compiler
) -> LayeredCircuit:
    """The distribution of the observable atoms, on a given vtree or on one that suits it."""
    if vtree is None or len(ground.observable) < 2:
        return _projected(Joint.compile(ground, monitor, compiler))
    if compiler == "tables":
        raise ValueError("only the SDD compiler takes a vtree")
    return _projected(_on_vtree(ground, _regions(vtree, list(ground.observable)), monitor))


def _projected(joint: Joint) -> LayeredCircuit:
    if not joint.ground.observable:
        raise TermTypeError("a circuit needs at least one atom")
    try:
        with current_monitor().stage("project"):
            return project(joint.circuit, joint.weights, joint.ground.observable)
    except InconsistentEvidenceError:
        raise joint.impossible() from None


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


def _on_vtree(ground: GroundProgram, vtree: Regions, monitor: Monitor) -> Joint:
    from plp.compile.sdd.compiler import compile_sdd

    # Atoms may share a literal or be constants, so each gets an atom of its own.
    part = stratify(ground, monitor).whole()
    first = max([*part.bodies, *map(max, part.choices)]) + 1
    own = {text: atom for atom, text in enumerate(ground.observable, first)}
    bodies = {**part.bodies, **{own[text]: [(x,)] for text, x in ground.observable.items()}}
    shape = [own[node] if isinstance(node, str) else node[0] for node in vtree.nodes]
    made = CircuitBuilder()
    part = replace(part, bodies=bodies, kept=(), names=())
    root, views = compile_sdd(part, made, monitor, shape=shape)
    circuit = Circuit(made.leaves, made.joins, made.sizes, [root], [], views)
    return Joint(replace(ground, observable=own), circuit, circuit.weights(ground.choices), monitor)
