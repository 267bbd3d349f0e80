"""From a stratified program to its circuit: which pieces to compile, and with which compiler."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from math import inf, log2
from typing import NamedTuple

from plp.arguments import Compiler
from plp.circuit.circuit import ONE, ZERO, Circuit, CircuitBuilder, Compiled, Table, View
from plp.compile.plan import Plan, plan
from plp.compile.tables import TableCompiler
from plp.compile.trees import compile_trees
from plp.graphical.factorize import Shapes, factorize
from plp.ground.program import FALSE, TRUE, Choice, GroundProgram, Literal
from plp.limits import Monitor, TooWideError
from plp.logic.part import Part
from plp.logic.simplify import Contradiction, simplify
from plp.logic.split import Dependencies
from plp.logic.strata import StratifiedProgram, stratify

_SECONDS_PER_CONE = 5e-4
_SECONDS_PER_NODE = 4e-5
"""To factorize, plan and compile one atom or choice with tables, however narrow the part."""
_SDD_SECONDS_PER_RULE = 1e-4
_SDD_SECONDS_PER_WORLD = 2e-8
_SDD_SECONDS_TO_START = 0.02
_SECONDS_NOT_WORTH_SPLITTING = 0.1
_CLEARLY_FASTER = 1.5


def compile_program(
    program: GroundProgram | StratifiedProgram,
    monitor: Monitor,
    *,
    compiler: Compiler = "auto",
    joint: bool = False,
    adjustable: Collection[Choice] = (),
) -> Circuit:
    """A circuit with a view of every query and observable atom, conditioned on the evidence.

    A `joint` circuit holds them all in one distribution; otherwise queries may be compiled apart.
    The probabilities of `adjustable` choices may later change from or to zero.
    """
    if isinstance(program, GroundProgram):
        program = stratify(program, monitor)
    ground = program.ground
    queries, observable = list(ground.queries.values()), list(ground.observable.values())
    assembly = _Assembly(monitor, compiler)
    try:
        with monitor.stage("simplify") as stage:
            simple = simplify(program, monitor, adjustable)
            stage.figures["atoms"] = len(simple.bodies)
        meaning = {x: simple.replaced.get(x, x) for x in (*queries, *observable)}
        together = dict.fromkeys(meaning[x] for x in (meaning if joint else observable))
        apart = dict.fromkeys(meaning[x] for x in queries if meaning[x] not in together)
        assembly.add_all(Dependencies(simple), _uncertain(together), _uncertain(apart))
    except Contradiction:
        assembly, meaning = _Assembly(monitor, compiler), dict.fromkeys(queries + observable, TRUE)
        assembly.roots.append(assembly.builder.leaf((ZERO,)))
    builder = assembly.builder
    views = {literal: assembly.views[simpler] for literal, simpler in meaning.items()}
    return Circuit(
        builder.leaves, builder.joins, builder.sizes, assembly.roots, assembly.side_roots, views
    )


def _uncertain(literals: Collection[Literal]) -> list[Literal]:
    return [literal for literal in literals if abs(literal) != TRUE]


class _Planned(NamedTuple):
    part: Part
    tables: Plan | None
    """None where tables cannot take the part, or are not needed for it."""
    seconds: float


class _Assembly:
    """The circuit in the making."""

    def __init__(self, monitor: Monitor, compiler: Compiler) -> None:
        self.monitor, self.compiler = monitor, compiler
        self.builder = CircuitBuilder()
        self.shapes = Shapes()
        certain = self.builder.leaf((ONE,))
        self.roots: list[Table] = [certain]
        self.side_roots: list[Table] = []
        self.views = {TRUE: View(certain, (0,)), FALSE: View(certain, ())}

    @cached_property
    def tables(self) -> TableCompiler:
        return TableCompiler(self.builder, self.monitor)

    def add_all(
        self, dependencies: Dependencies, together: Sequence[Literal], apart: Sequence[Literal]
    ) -> None:
        """The literals of `apart` need no joint distribution with any but those of `together`."""
        evidence = dependencies.program.evidence
        if apart and self.compiler != "sdd":
            with self.monitor.stage("trees") as stage:
                entangled = dependencies.cone([*evidence, *together])
                trees = compile_trees(dependencies, apart, entangled, self.builder, self.monitor)
                stage.figures["queries"] = len(trees)
            self.views |= trees
            self.side_roots += dict.fromkeys(view.table for view in trees.values())
            apart = [literal for literal in apart if literal not in trees]
        with self.monitor.stage("simplify"):
            parts = dependencies.independent_parts(evidence, [*together, *apart])
        separable = set(apart)
        for part in parts:
            pieces = [self._plan(part)]
            if len(part.kept) > 1 and separable.issuperset(part.kept):
                pieces = self._cones(dependencies, pieces[0]) or pieces
            for piece in pieces:
                root, views = self._compile(piece)
                (self.roots if piece is pieces[0] else self.side_roots).append(root)
                self.views |= views

    def _plan(self, part: Part) -> _Planned:
        if not part.bodies:
            return _Planned(part, None, 0)
        with self.monitor.stage("plan"):
            try:
                tables = plan(factorize(part, self.monitor, self.shapes), part.kept, self.monitor)
            except TooWideError:
                return _Planned(part, None, inf)
        return _Planned(part, tables, tables.seconds + _overhead(len(tables.factors)))

    def _cones(self, dependencies: Dependencies, whole: _Planned) -> list[_Planned] | None:
        """A cone for each query that no other rests on, if that is predicted to be faster."""
        limit = min(whole.seconds, _sdd_seconds(whole.part)) / _CLEARLY_FASTER
        if limit < _SECONDS_NOT_WORTH_SPLITTING:
            return None
        cones, seconds = [], 0.0
        for part in _separate_cones(dependencies, whole.part):
            if len(part.kept) == len(whole.part.kept):
                return None
            cones.append(self._plan(part))
            seconds += min(cones[-1].seconds, _sdd_seconds(part))
            if seconds >= limit:
                return None
        return cones

    def _compile(self, planned: _Planned) -> Compiled:
        part, tables, seconds = planned
        if not part.bodies:
            return self._single_choice(part)
        if tables and (
            self.compiler == "tables"
            or (self.compiler == "auto" and seconds * _CLEARLY_FASTER < _sdd_seconds(part))
        ):
            first = len(self.builder.sizes)
            try:
                with self.monitor.stage("tables") as stage:
                    stage.figures["width"] = max(int(stage.figures.get("width", 0)), tables.width)
                    return self.tables.compile(tables, part.kept)
            except TooWideError:
                if not part.cycles and (self.compiler == "tables" or _sdd_seconds(part) > 1e4):
                    raise
                self.builder.discard_from(first)
        from plp.compile.sdd import compile_sdd

        return compile_sdd(part, self.builder, self.monitor)

    def _single_choice(self, part: Part) -> Compiled:
        (choice,) = part.choices
        ruled_out = {-literal for literal in part.evidence}
        observed = [literal for literal in part.evidence if literal > 0]
        outcomes = tuple(outcome for outcome in observed or choice if outcome not in ruled_out)
        if not outcomes:
            raise Contradiction
        leaf, row = self.builder.leaf(outcomes), {o: row for row, o in enumerate(outcomes)}
        views = {
            literal: View(
                leaf,
                (row[literal],)
                if literal > 0
                else tuple(r for o, r in row.items() if o != -literal),
            )
            for literal in part.kept
        }
        return Compiled(leaf, views)


def _overhead(factors: int) -> float:
    return _SECONDS_PER_CONE + _SECONDS_PER_NODE * factors


def _sdd_seconds(part: Part) -> float:
    """With few choices an SDD is small however wide the part, so this needs no plan."""
    rules = sum(map(len, part.bodies.values()))
    bits = min(sum(log2(len(choice)) for choice in part.choices), 900)
    per_rule = _SDD_SECONDS_PER_RULE + _SDD_SECONDS_PER_WORLD * 2 ** (bits / 2)
    return float(_SDD_SECONDS_TO_START + rules * per_rule)


def _separate_cones(dependencies: Dependencies, part: Part) -> Iterator[Part]:
    """Each with all the evidence, and with the queries in it that no earlier one answers."""
    given = dependencies.cone(part.evidence)
    waiting: dict[int, list[Literal]] = {}
    for literal, node in zip(part.kept, dependencies.nodes(part.kept), strict=True):
        waiting.setdefault(node, []).append(literal)
    for top in [*reversed(list(part.bodies)), *waiting]:
        if top in waiting:
            nodes = given | dependencies.cone([top])
            kept = [x for node in waiting.keys() & nodes for x in waiting.pop(node)]
            yield dependencies.part(nodes, part.evidence, kept)
