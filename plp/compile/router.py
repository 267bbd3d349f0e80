"""The one road from a theory to its circuit: rewrite, split, and hold a contest for each part."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from math import inf
from typing import TYPE_CHECKING

from plp.compile.contest import Contest
from plp.compile.offers import Compiler, Context, Job, Needs, Result
from plp.costs import COSTS, Costs
from plp.ir.program import FALSE, TRUE, Literal
from plp.limits import Monitor, current_monitor
from plp.theory.rewrites import REWRITES, Preserves, Rewrite, rewritten
from plp.theory.split import independent_parts
from plp.theory.theory import Contradiction, Theory

if TYPE_CHECKING:
    from plp.circuit.circuit import Circuit


def _compiler(name: str, home: str, price: Callable[[Job], float] = lambda _: 0.0) -> Compiler:
    """Describe a compiler whose module, and so numpy, is loaded only once it is asked."""
    module, _, function = home.partition(":")
    return Compiler(name, lambda job: getattr(import_module(module), function)(job), price)


def _planning(job: Job) -> float:
    costs = job.context.costs
    return costs.per_part + costs.per_factor * len(job.part.bodies)


def _narrow_plan_seconds(job: Job) -> float:
    """Return the seconds below which a plan is long but not wide, so that nothing beats it."""
    costs = job.context.costs
    return costs.narrow_plan * (_planning(job) + costs.per_factor * len(job.part.choices))


def _tables(job: Job) -> float:
    return _planning(job) + job.context.costs.cycle_plan * bool(job.part.cycles)


def _states(job: Job) -> float:
    return job.context.costs.worth_a_trial + _narrow_plan_seconds(job) if job.part.cycles else inf


def _observing(job: Job) -> float:
    costs = job.context.costs
    if job.part.evidence or len(job.part.kept) != 1 or job.part.kept[0] > 0:
        return inf
    return costs.worth_a_trial if job.context.needs.once else costs.long_plan


def _diagram(job: Job) -> float:
    part, costs = job.part, job.context.costs
    on_cycles = sum(len(part.bodies[atom]) for atom in part.cycle_of)
    return (
        inf
        if on_cycles > costs.most_diagram_cycle
        else costs.diagram_library + _narrow_plan_seconds(job)
    )


COMPILERS = {
    compiler.name: compiler
    for compiler in (
        _compiler("sdd count", "plp.compile.sdd.tiny:offers"),
        _compiler("read-once", "plp.compile.read_once.offers:offers"),
        _compiler("choice", "plp.compile.lone_choice:offers"),
        _compiler(
            "quickscore", "plp.compile.quickscore.offers:offers", lambda job: _planning(job) / 2
        ),
        _compiler("early bdd", "plp.compile.bdd.offers:unplanned"),
        _compiler("early states", "plp.compile.states.early:offers"),
        _compiler("tables", "plp.compile.tables.offers:planned", _tables),
        _compiler("observed", "plp.compile.observed:offers", _observing),
        _compiler("states", "plp.compile.states.offers:offers", _states),
        _compiler("bdd", "plp.compile.bdd.offers:offers", _diagram),
        _compiler(
            "forward",
            "plp.compile.tables.offers:forward",
            lambda job: job.context.costs.worth_a_trial,
        ),
        _compiler(
            "cones", "plp.compile.cones:offers", lambda job: job.context.costs.worth_splitting
        ),
        _compiler("sdd", "plp.compile.sdd.offers:offers", lambda _: inf),
    )
}
"""In the order in which they are asked. One of infinite price is asked only if no other offers."""

SHORT_CUTS = ("sdd count", "read-once", "quickscore")
"""These need no plan, so they get the whole theory in turn, before it is split."""
_WHOLE_ONLY = ("sdd count", "read-once")

CHOICES: Mapping[str, Sequence[str]] = {
    "auto": tuple(COMPILERS),
    "sdd": ("choice", "sdd"),
    "bdd": ("choice", "bdd", "sdd"),
    "states": ("choice", "early states", "states", "sdd"),
    "tables": ("read-once", "choice", "tables", "forward", "cones", "sdd"),
}
"""The compilers behind each value of the user's `compiler`."""


@dataclass(frozen=True)
class Router:
    """How to compile. A test may pass in a single compiler, other costs or fewer rewrites."""

    compilers: Sequence[str] = CHOICES["auto"]
    costs: Costs = COSTS
    rewrites: Sequence[Rewrite] = REWRITES
    monitor: Monitor = field(default_factory=current_monitor)

    @classmethod
    def named(cls, choice: "str | Router") -> "Router":
        """Return the router for the user's `compiler`, under the limits that are now in force."""
        if isinstance(choice, Router):
            return replace(choice, monitor=current_monitor())
        if not isinstance(choice, str) or choice not in CHOICES:
            raise ValueError(f"compiler must be one of {', '.join(CHOICES)}, not {choice!r}")
        return cls(CHOICES[choice])

    def route(self, theory: Theory, needs: Needs) -> "Route":
        """Run the short cuts for a theory with the literals of `needs`, and split the rest."""
        route = Route(self.context(needs), {literal: literal for literal in theory.kept})
        try:
            if needs.vtree:
                route.contests.append(Contest(Job(theory, route.context)))
            else:
                self._split(route, self._rewritten(route, theory))
        except Contradiction:
            route.is_impossible = True
        return route

    def context(self, needs: Needs) -> Context:
        names = (name for name in COMPILERS if name in self.compilers and name not in _WHOLE_ONLY)
        return Context(needs, [COMPILERS[name] for name in names], self.costs, self.monitor)

    def _rewritten(self, route: "Route", theory: Theory) -> Theory:
        needs = route.context.needs
        needed = Preserves.DISTRIBUTION if needs.fixed_weights else Preserves.FUNCTION
        simple = rewritten(theory, needed, self.monitor, self.rewrites)
        route.meaning = dict(zip(theory.kept, simple.kept, strict=True))

        def now(*literals: Iterable[Literal]) -> dict[Literal, None]:
            found = (route.meaning[literal] for some in literals for literal in some)
            return {literal: None for literal in found if literal not in (TRUE, FALSE)}

        joint = now(needs.joint, needs.maximised)
        route.context.needs = needs._replace(asked=(), joint=joint, maximised=now(needs.maximised))
        return simple.asking(simple.evidence, list(joint | now(needs.asked)))

    def _split(self, route: "Route", rest: Theory) -> None:
        for name in filter(self.compilers.__contains__, SHORT_CUTS):
            contest = Contest(job := Job(rest, route.context), [COMPILERS[name]])
            if (rest.kept or rest.evidence) and (found := contest.attempt(_planning(job))):
                route.contests.append(contest)
                left = [x for x in rest.kept if x not in found.views and x not in found.marginals]
                rest = rest.asking(() if job.offers[0].takes_evidence else rest.evidence, left)
        with self.monitor.stage("split"):
            route.contests += (Contest(Job(x, route.context)) for x in independent_parts(rest))


@dataclass
class Route:
    """How a theory gets compiled: a contest for each of its parts."""

    context: Context
    meaning: Mapping[Literal, Literal]
    """What each literal that the task named has become."""
    contests: list[Contest] = field(default_factory=list)
    is_impossible: bool = False

    def decide(self) -> list[Contest]:
        """Run the trials, but no sure offer, and return the contests with their winners."""
        try:
            for contest in () if self.is_impossible else self.contests:
                contest.decide()
        except Contradiction:
            self.is_impossible = True
        return [] if self.is_impossible else self.contests

    def rows(self) -> float:
        """Return the predicted size of all tables, which is infinite if some part has no offer."""
        return sum(contest.rows for contest in self.decide()) + self.context.rows

    def finish(self) -> Result:
        """Return a result for the literals that the task named."""
        try:
            if self.is_impossible:
                raise Contradiction
            found = Result.product(contest.finish() for contest in self.contests)
        except Contradiction:
            return Result(log_weight=-inf, marginals=dict.fromkeys(self.meaning, 1.0))
        with self.context.monitor.stage("route") as stage:
            taken = Counter(contest.winner.name for contest in self.contests if contest.winner)
            stage.figures |= {
                name: int(stage.figures.get(name, 0)) + n for name, n in taken.items()
            }
        views, known = found.views, {TRUE: 1.0, FALSE: 0.0, **found.marginals}
        return found._replace(
            views={old: views[new] for old, new in self.meaning.items() if new in views},
            marginals={old: known[new] for old, new in self.meaning.items() if new not in views},
        )

    def circuit(self, result: Result) -> "Circuit":
        """Return the circuit of a finished result. Its constants get views of a leaf of one row."""
        from plp.circuit.circuit import ONE, ZERO, CircuitBuilder, View

        is_possible = result.log_weight > -inf
        builder = self.context.builder if is_possible else CircuitBuilder()
        certain = builder.leaf((ONE,))
        roots = [certain, *result.roots] if is_possible else [certain, builder.leaf((ZERO,))]
        constants = {} if self.context.needs.once else result.marginals
        views = {x: View(certain, (0,) if holds else ()) for x, holds in constants.items()}
        return builder.build(roots, result.side_roots, {**views, **result.views})
