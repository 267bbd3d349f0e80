"""What kind of program this is, and what answering it is predicted to cost."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from warnings import catch_warnings

from plp.compile.contest import Contest
from plp.compile.router import Route, Router
from plp.costs import COSTS
from plp.errors import NegativeCycleError
from plp.ground.keep_cycles import with_cycles_kept
from plp.inference.arguments import Atoms, Evidence, atom_texts, truth_values
from plp.inference.problem import Problem, asking_once
from plp.inference.subject import Subject
from plp.ir.names import atom_names
from plp.ir.program import Atom, GroundProgram
from plp.limits import current_monitor, format_bytes, limited
from plp.syntax.program import Program
from plp.theory.classes import INTERCHANGEABLE, Syntax, complexity, polynomial_classes, syntax_of
from plp.theory.formulas import formulas as formulas_of
from plp.theory.formulas import readable
from plp.theory.theory import Theory, literals_of

_MOST_STEPS_FOR_CERTAIN_CYCLES = 20_000
_BYTES_PER_ROW = 8
_LINES_SHOWN, _ATOMS_SHOWN = 8, 8


@dataclass(frozen=True)
class Offered:
    """An offer that the router was made."""

    compiler: str
    seconds: float | None
    """The predicted work in nominal seconds, or None for a guess, which only a trial prices."""
    width: int | None
    outcome: str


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
    """Those that `query` takes."""
    offers: Sequence[Offered]
    """Those for the dearest part."""
    formulas: Sequence[str] | None
    individuals: int | None = None
    """How many are counted in place of grounding. The ground program's fields are then empty."""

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
        ground = ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in sizes.items())
        counted = self.individuals and f"nothing: {self.individuals:,} individuals are counted"
        yield "ground", counted or ground
        yield from _listed("stratum", self.strata)
        yield from _listed("loop", self.loops)
        if self.width is not None and self.memory is not None:
            yield "width", str(self.width)
            yield "memory", format_bytes(self.memory)
        if self.two_valued:
            yield "compiler", " and ".join(self.compilers) or "none is needed"
        for offer in self.offers:
            cost = "a guess" if offer.seconds is None else f"{offer.seconds:.2g} s"
            width = "" if offer.width is None else f", width {offer.width}"
            yield "offer", f"{offer.compiler}: {cost}{width}, {offer.outcome}"


def _listed(title: str, groups: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    for number, atoms in enumerate(groups[:_LINES_SHOWN], 1):
        more = f" and {len(atoms) - _ATOMS_SHOWN:,} more" if len(atoms) > _ATOMS_SHOWN else ""
        yield f"{title} {number}", ", ".join(atoms[:_ATOMS_SHOWN]) + more
    if len(groups) > _LINES_SHOWN:
        yield "", f"and {len(groups) - _LINES_SHOWN:,} more"


def analyze(
    subject: Subject, queries: Atoms = (), evidence: Evidence = (), *, formulas: bool = False
) -> Analysis:
    """Say what kind of program this is, and what answering it is predicted to cost."""
    queries, evidence = atom_texts(queries), truth_values(evidence)

    def ground(program: Program) -> GroundProgram:
        return subject.with_program(program).ground_whole(queries, evidence)

    program, monitor = subject.program, current_monitor()
    if not formulas and (lifted := subject.lifted_plan(queries, evidence, "auto")):
        return _counted(syntax_of(program), lifted.individuals, lifted.seconds)
    grounded = ground(program)
    at_any_price = Router(costs=COSTS._replace(few_values=1, lifted_start=-inf))
    is_liftable = subject.lifted_plan(queries, evidence, at_any_price) is not None
    with limited(max_grounding=_MOST_STEPS_FOR_CERTAIN_CYCLES), catch_warnings(action="ignore"):
        literal = with_cycles_kept(ground, program, certain_too=True)
    written = (part := readable(literal or grounded, monitor)).ground
    names, syntax = atom_names(written), syntax_of(program)
    acyclic = not part.cycles
    stratified = not any(map(part.negates, part.cycles))
    network = subject.network_question(queries, evidence, "auto")
    route = network.route if network else _route(subject.problem(grounded))
    contests, rows = (route.decide(), route.rows()) if route else ([], inf)
    winners = [contest.winner for contest in contests]
    dearest = max(contests, key=lambda x: x.winner.seconds if x.winner else inf, default=None)
    return Analysis(
        definite=syntax.definite,
        acyclic=acyclic,
        stratified=stratified,
        two_valued=route is not None,
        propositional=syntax.propositional,
        largest_arity=syntax.largest_arity,
        complexity=complexity(syntax, acyclic=acyclic, stratified=stratified),
        polynomial_classes=[*polynomial_classes(part), *[INTERCHANGEABLE] * is_liftable],
        choices=len(part.choices),
        atoms=len(part.bodies),
        rules=part.rules,
        strata=[
            named
            for atoms in _strata(part)
            if (named := sorted(names[x] for x in atoms if written.names[x] is not None))
        ],
        loops=[sorted(names[atom] for atom in cycle) for cycle in part.cycles],
        width=max((x.width or 0 for x in winners if x), default=0) if isfinite(rows) else None,
        memory=round(rows * _BYTES_PER_ROW) if isfinite(rows) else None,
        compilers=sorted({offer.name if offer else "none can take it" for offer in winners}),
        offers=list(_offers(dearest)) if dearest else [],
        formulas=[f.text(names) for f in formulas_of(part, monitor)] if formulas else None,
    )


def _counted(syntax: Syntax, individuals: int, seconds: float) -> Analysis:
    return Analysis(
        definite=syntax.definite,
        acyclic=True,
        stratified=True,
        two_valued=True,
        propositional=False,
        largest_arity=syntax.largest_arity,
        complexity=complexity(syntax, acyclic=True, stratified=True),
        polynomial_classes=[INTERCHANGEABLE],
        choices=0,
        atoms=0,
        rules=0,
        strata=[],
        loops=[],
        width=None,
        memory=None,
        compilers=["lifted"],
        offers=[Offered("lifted", seconds, None, "taken")],
        formulas=None,
        individuals=individuals,
    )


def _route(problem: Problem) -> Route | None:
    """Route the queries, or else all atoms. Return None if some world leaves atoms undefined."""
    try:
        return problem.route(
            asking_once((problem.ground.queries or problem.ground.observable).values())
        )
    except NegativeCycleError:
        return None


def _offers(contest: Contest) -> Iterator[Offered]:
    for offer in contest.made:
        outcome = "not taken" if offer in contest.job.offers else "given up"
        if offer is contest.winner:
            outcome = (
                "taken" if offer.is_guess or offer.patience == inf else "tried, but may not fit"
            )
        yield Offered(offer.name, None if offer.is_guess else offer.seconds, offer.width, outcome)


def _strata(part: Theory) -> list[list[Atom]]:
    level = {outcome: 0 for outcomes in part.choices for outcome in outcomes}
    for atoms in part.components():
        read = (x for atom in atoms for x in literals_of(part.bodies[atom]) if abs(x) in level)
        level |= dict.fromkeys(atoms, max((level[abs(x)] + (x < 0) for x in read), default=0))
    strata = defaultdict(list)
    for atom, number in level.items():
        strata[number].append(atom)
    return [strata[number] for number in sorted(strata)]
