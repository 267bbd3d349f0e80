"""What kind of program this is, and what answering it is predicted to cost."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from warnings import catch_warnings

from plp.compile.quickscore import quickscore
from plp.compile.router import Prediction, predict
from plp.errors import NegativeCycleError
from plp.ground.keep_cycles import with_cycles_kept
from plp.ir.names import atom_names
from plp.ir.program import Atom, GroundProgram
from plp.limits import Monitor, format_bytes
from plp.scope import limited
from plp.syntax.program import Program
from plp.tasks.cones import components
from plp.theory.classes import complexity, polynomial_classes, syntax_of
from plp.theory.formulas import as_written, formulas
from plp.theory.stratify import literals_of, stratify
from plp.theory.theory import Part

_MOST_STEPS_FOR_CERTAIN_CYCLES = 20_000
_BYTES_PER_ROW = 8
_LINES_SHOWN, _ATOMS_SHOWN = 8, 8


@dataclass(frozen=True)
class Analysis:
    """`str` gives the report. The classes are those of Cozman and Mauá (2016)."""

    definite: bool
    acyclic: bool
    stratified: bool
    two_valued: bool
    """Whether every world has a two-valued well-founded model, which `query` needs."""
    propositional: bool
    largest_arity: int
    complexity: Mapping[str, str]
    polynomial_classes: Sequence[str]
    choices: int
    atoms: int
    rules: int
    strata: Sequence[Sequence[str]]
    """The fewest layers in which an atom negates only those of earlier ones, or of its cycle."""
    loops: Sequence[Sequence[str]]
    """The largest ones: the strongly connected components that hold a cycle."""
    width: int | None
    memory: int | None
    """Bytes. None, like `width`, if there is no plan."""
    compilers: Sequence[str]
    formulas: Sequence[str] | None

    def __str__(self) -> str:
        rows = list(self._rows())
        lines = [f"{title:<12}{text}" for title, text in rows]
        return "\n".join([*lines, *([""] if self.formulas else []), *(self.formulas or ())])

    __repr__ = __str__

    def _rows(self) -> Iterator[tuple[str, str]]:
        kinds = [
            "definite" if self.definite else "with negation",
            "acyclic" if self.acyclic else "cyclic",
            "stratified" if self.stratified else "not stratified",
            "propositional" if self.propositional else f"largest arity {self.largest_arity}",
        ]
        yield "program", ", ".join(kinds)
        if not self.stratified:
            some = "some world leaves atoms undefined: see `plp query --semantics credal`"
            yield "", "every world has a two-valued model" if self.two_valued else some
        yield "inference", self.complexity["inferential"]
        yield "query only", self.complexity["query"]
        yield "polynomial", "; ".join(self.polynomial_classes) or "in none of the classes"
        sizes = {"choice": self.choices, "derived atom": self.atoms, "rule": self.rules}
        yield "ground", ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in sizes.items())
        yield from _listed("stratum", self.strata)
        yield from _listed("loop", self.loops)
        if self.width is not None and self.memory is not None:
            yield "width", str(self.width)
            yield "memory", format_bytes(self.memory)
        if self.two_valued:
            yield "compiler", " and ".join(self.compilers) or "none is needed"


def _listed(title: str, groups: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    for number, atoms in enumerate(groups[:_LINES_SHOWN], 1):
        more = f" and {len(atoms) - _ATOMS_SHOWN:,} more" if len(atoms) > _ATOMS_SHOWN else ""
        yield f"{title} {number}", ", ".join(atoms[:_ATOMS_SHOWN]) + more
    if len(groups) > _LINES_SHOWN:
        yield "", f"and {len(groups) - _LINES_SHOWN:,} more"


def analyze(
    ground: Callable[[Program], GroundProgram],
    program: Program,
    monitor: Monitor,
    *,
    with_formulas: bool = False,
) -> Analysis:
    grounded = ground(program)
    with limited(max_grounding=_MOST_STEPS_FOR_CERTAIN_CYCLES), catch_warnings(action="ignore"):
        literal = with_cycles_kept(ground, program, certain_too=True)
    written, part = as_written(literal or grounded, monitor)
    names, syntax = atom_names(written), syntax_of(program)
    acyclic = not part.cycles
    stratified = not any(_negates(part, set(cycle)) for cycle in part.cycles)
    prediction = _predict(grounded, monitor)
    planned = prediction if prediction and isfinite(prediction.rows) else None
    return Analysis(
        definite=syntax.definite,
        acyclic=acyclic,
        stratified=stratified,
        two_valued=prediction is not None,
        propositional=syntax.propositional,
        largest_arity=syntax.largest_arity,
        complexity=complexity(syntax, acyclic=acyclic, stratified=stratified),
        polynomial_classes=list(polynomial_classes(part)),
        choices=len(part.choices),
        atoms=len(part.bodies),
        rules=sum(map(len, part.bodies.values())),
        strata=[
            named
            for atoms in _strata(part)
            if (named := sorted(names[x] for x in atoms if written.names[x] is not None))
        ],
        loops=[sorted(names[atom] for atom in cycle) for cycle in part.cycles],
        width=planned.width if planned else None,
        memory=round(planned.rows * _BYTES_PER_ROW) if planned else None,
        compilers=sorted(prediction.compilers) if prediction else [],
        formulas=[f.text(names) for f in formulas(part, monitor)] if with_formulas else None,
    )


def _predict(ground: GroundProgram, monitor: Monitor) -> Prediction | None:
    """For the queries, or else for all atoms. None if some world leaves atoms undefined."""
    asked = replace(ground, queries=ground.queries or ground.observable, observable={})
    try:
        program = stratify(asked, monitor)
    except NegativeCycleError:
        return None
    if quickscore(program, monitor):
        return Prediction(0, len(ground.rules) + 2 * len(ground.choices), frozenset())
    return predict(program, monitor, marginals_only=True)


def _negates(part: Part, cycle: set[Atom]) -> bool:
    return any(-literal in cycle for atom in cycle for literal in literals_of(part.bodies[atom]))


def _strata(part: Part) -> list[list[Atom]]:
    level = {outcome: 0 for outcomes in part.choices for outcome in outcomes}
    for atoms in components(part.bodies, part.cycles):
        read = (x for atom in atoms for x in literals_of(part.bodies[atom]) if abs(x) in level)
        level |= dict.fromkeys(atoms, max((level[abs(x)] + (x < 0) for x in read), default=0))
    strata = defaultdict(list)
    for atom, number in level.items():
        strata[number].append(atom)
    return [strata[number] for number in sorted(strata)]
