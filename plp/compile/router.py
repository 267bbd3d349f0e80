"""From a stratified program to its circuit."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from math import inf
from typing import NamedTuple

from plp.circuit.circuit import ONE, ZERO, Circuit, CircuitBuilder, Compiled, Table, View
from plp.compile.cones import Piece, pieces
from plp.compile.read_once import compile_trees
from plp.compile.tables.joins import TableCompiler
from plp.compile.tables.plan import Plan
from plp.inference.arguments import Compiler
from plp.ir.program import FALSE, TRUE, Choice, GroundProgram, Literal
from plp.limits import Monitor, TooWideError, collector_paused
from plp.theory.rewrites.simplify import Contradiction, simplify
from plp.theory.rewrites.symmetric_edges import share_coins
from plp.theory.split import Dependencies
from plp.theory.stratify import StratifiedProgram, stratify
from plp.theory.theory import Part

_HOPELESS_SECONDS = 1e4


class Prediction(NamedTuple):
    """What compiling would make, from the plans and their quick trials."""

    width: int
    """The largest table, as a number of Boolean variables."""
    rows: float
    """Of all tables together: about the work and, in doubles, the memory of one evaluation."""
    compilers: frozenset[Compiler]


@collector_paused()
def compile_program(
    program: GroundProgram | StratifiedProgram,
    monitor: Monitor,
    *,
    compiler: Compiler = "auto",
    joint: bool = False,
    adjustable: Collection[Choice] = (),
    last: Collection[Literal] = (),
    marginals_only: bool = False,
) -> Circuit:
    """A circuit with a view of every query and observable atom, conditioned on the evidence.

    A `joint` circuit holds them all in one distribution; otherwise queries may be compiled apart.
    The probabilities of `adjustable` choices may later change from or to zero. For the queries or
    observable literals of `last`, the joins above their leaves sum over their values alone, and
    all other joins over everything else; that circuit is joint. One made for `marginals_only`
    may merge choices, so it says nothing of single worlds or of derivatives.
    """
    if isinstance(program, GroundProgram):
        program = stratify(program, monitor, adjustable)
    assembly = _Assembly(program.ground, monitor, compiler, marginals_only)
    try:
        for piece in assembly.divide(program, joint or bool(last), adjustable, last):
            assembly.add(piece)
    except Contradiction:
        assembly = _Assembly(program.ground, monitor, compiler)
        assembly.roots.append(assembly.builder.leaf((ZERO,)))
    return assembly.circuit()


@collector_paused()
def predict(
    program: GroundProgram | StratifiedProgram,
    monitor: Monitor,
    *,
    joint: bool = False,
    adjustable: Collection[Choice] = (),
    marginals_only: bool = False,
) -> Prediction:
    """For `compile_program` with these arguments and the compiler `auto`."""
    if isinstance(program, GroundProgram):
        program = stratify(program, monitor, adjustable)
    assembly = _Assembly(program.ground, monitor, "auto", marginals_only)
    width, rows, compilers = 0, 0.0, set[Compiler]()
    try:
        for piece in assembly.divide(program, joint, adjustable):
            piece.improve()
            compilers.add("tables" if piece.tables_are_faster else "sdd")
            width = max(width, piece.plan.width if piece.plan else 0)
            rows += sum(piece.plan.rows) if piece.plan else 1 if piece.is_one_leaf else inf
    except Contradiction:
        return Prediction(0, 0, frozenset())
    rows += sum(assembly.builder.sizes)
    return Prediction(max(width, assembly.width), rows, frozenset(compilers or {"tables"}))


class _Assembly:
    """The circuit in the making."""

    def __init__(
        self,
        ground: GroundProgram,
        monitor: Monitor,
        compiler: Compiler,
        marginals_only: bool = False,
    ) -> None:
        self.monitor, self.compiler, self.marginals_only = monitor, compiler, marginals_only
        self.queries, self.observable = ground.queries.values(), ground.observable.values()
        self.meaning = dict.fromkeys([*self.queries, *self.observable], TRUE)
        self.builder = CircuitBuilder()
        self.tables = TableCompiler(self.builder, monitor)
        self.width = 0
        """Of the pieces that are tables by now."""
        certain = self.builder.leaf((ONE,))
        self.roots: list[Table] = [certain]
        self.side_roots: list[Table] = []
        self.views = {TRUE: View(certain, (0,)), FALSE: View(certain, ())}

    def divide(
        self,
        program: StratifiedProgram,
        joint: bool,
        adjustable: Collection[Choice],
        last: Collection[Literal] = (),
    ) -> Iterator[Piece]:
        """The pieces left to compile, once the queries that are trees are done."""
        with self.monitor.stage("simplify") as stage:
            simple = simplify(program, self.monitor, adjustable)
            self.meaning = {x: simple.replaced.get(x, x) for x in self.meaning}
            if self.marginals_only:
                simple = share_coins(simple, program.ground.choices, self.meaning.values())
            dependencies = Dependencies(simple)
            stage.figures["atoms"] = len(simple.bodies)
        together = self._unviewed(self.meaning if joint else self.observable)
        apart = [literal for literal in self._unviewed(self.queries) if literal not in together]
        if apart and self.compiler != "sdd":
            with self.monitor.stage("trees") as stage:
                entangled = dependencies.cone([*simple.evidence, *together])
                trees = compile_trees(dependencies, apart, entangled, self.builder, self.monitor)
                stage.figures["queries"] = len(trees)
            self.views |= trees
            self.side_roots += dict.fromkeys(view.table for view in trees.values())
            apart = [literal for literal in apart if literal not in trees]
        last = self._unviewed(last)
        return pieces(dependencies, list(together), apart, last, self.monitor, self._run_forward)

    def _run_forward(self, piece: Piece) -> bool:
        """Whether the piece proved to have so few states that it is now compiled."""
        with self.monitor.stage("plan"):
            for plan in piece.forward_plans() if self.compiler != "sdd" else ():
                with suppress(TooWideError):
                    self._keep(piece, self._tables(piece, plan, trial=piece.seconds))
                    return True
        return False

    def _unviewed(self, literals: Iterable[Literal]) -> dict[Literal, None]:
        simpler = map(self.meaning.__getitem__, literals)
        return dict.fromkeys(literal for literal in simpler if literal not in self.views)

    def add(self, piece: Piece) -> None:
        compiled = self._lone_choice(piece.part) if piece.is_one_leaf else self._compile(piece)
        self._keep(piece, compiled)

    def _keep(self, piece: Piece, compiled: Compiled) -> None:
        (self.roots if piece.counts else self.side_roots).append(compiled.root)
        self.views |= compiled.views

    def _compile(self, piece: Piece) -> Compiled:
        """The plan knows graphs and not functions, so a slow one is first given to the SDD."""
        if self.compiler == "sdd":
            return self._sdd(piece)
        if trial := piece.sdd_trial_seconds() if self.compiler == "auto" else 0:
            with suppress(TooWideError):
                return self._sdd(piece, trial)
        piece.improve()
        if piece.plan:
            try:
                return self._tables(piece, piece.plan)
            except TooWideError:
                if not piece.part.cycles and piece.sdd_seconds > _HOPELESS_SECONDS:
                    raise
        return self._sdd(piece, tried=trial)

    def _tables(self, piece: Piece, plan: Plan, trial: float | None = None) -> Compiled:
        first = len(self.builder.sizes)
        with self.monitor.stage("tables") as stage:
            try:
                compiled = self.tables.compile(plan, piece.part.kept, trial)
            except TooWideError:
                self.builder.discard_from(first)
                raise
            width = (max(self.builder.sizes[first:]) - 1).bit_length() if trial else plan.width
            self.width = max(self.width, width)
            stage.figures["width"] = max(int(stage.figures.get("width", 0)), width)
        return compiled

    def _sdd(self, piece: Piece, trial: float | None = None, tried: float = 0) -> Compiled:
        from plp.compile.sdd.compiler import compile_sdd

        top = list(dict.fromkeys(map(abs, piece.last)))
        compiled = compile_sdd(
            piece.part,
            self.builder,
            self.monitor,
            top=top,
            apart=piece.apart,
            trial=trial,
            tried=tried,
        )
        viewed = (view.table for view in compiled.views.values())
        self.side_roots += filter(self.builder.joins.__contains__, viewed)
        return compiled

    def _lone_choice(self, part: Part) -> Compiled:
        """With no rule to compile, the part is one leaf."""
        (choice,) = part.choices
        ruled_out = {-literal for literal in part.evidence}
        observed = [literal for literal in part.evidence if literal > 0]
        outcomes = tuple(outcome for outcome in observed or choice if outcome not in ruled_out)
        if not outcomes:
            raise Contradiction
        leaf = self.builder.leaf(outcomes)
        rows = {outcome: (row,) for row, outcome in enumerate(outcomes)}
        views = {
            literal: View(
                leaf, rows.get(literal) or tuple(r for r, o in enumerate(outcomes) if o != -literal)
            )
            for literal in part.kept
        }
        return Compiled(leaf, views)

    def circuit(self) -> Circuit:
        views = {literal: self.views[simpler] for literal, simpler in self.meaning.items()}
        made = self.builder
        return Circuit(made.leaves, made.joins, made.sizes, self.roots, self.side_roots, views)
