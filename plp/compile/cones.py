"""What to compile together, and with which compiler: decided from plans, before any compiling."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf, log2

from plp.compile.tables.plan import Plan, Planner
from plp.compile.tables.topological_order import is_mostly_logic
from plp.ir.program import Literal
from plp.limits import Monitor, TooWideError
from plp.theory.factors.factorize import Shapes, factorize
from plp.theory.split import Dependencies
from plp.theory.theory import Part

_SECONDS_PER_PIECE = 5e-4
_SECONDS_PER_FACTOR = 4e-5
_SDD_SECONDS_TO_START = 0.02
_SDD_SECONDS_PER_RULE = 1e-4
_SDD_SECONDS_PER_NODE = 2e-8
_SDD_SECONDS_BELIEVED = 60
_SECONDS_NOT_WORTH_SPLITTING = 0.1
_MOST_SECONDS_ON_CONES = 3600
_SLOW_PLAN_SECONDS = 3
_SHARE_SPENT_ON_A_TRIAL = 0.08
_LONGEST_TRIAL = 2
_CLEARLY_FASTER = 1.5
_SECONDS_NOT_WORTH_A_TRIAL = 0.05
_SECONDS_PER_FORWARD_JOIN = 2.5e-4


class Piece:
    """A part, with what each compiler is predicted to take for it."""

    def __init__(
        self, part: Part, monitor: Monitor, shapes: Shapes, last: Collection[Literal] = ()
    ) -> None:
        self.part = part
        self.last = [literal for literal in part.kept if literal in last]
        self.is_one_leaf = not part.bodies and not self.last
        self.counts = True
        """Whether its weight is a factor of the evidence's; of several cones, only one's is."""
        self.apart = False
        """Whether its kept literals need no joint distribution."""
        self._monitor = monitor
        self._planner = None
        if not self.is_one_leaf:
            with monitor.stage("plan"), suppress(TooWideError):
                graph = factorize(part, monitor, shapes)
                self._planner = Planner(graph, part.kept, monitor, self.last)

    def improve(self, rival: float = inf) -> None:
        if self._planner:
            with self._monitor.stage("plan"):
                self._planner.improve(min(rival, self.sdd_seconds))

    @property
    def plan(self) -> Plan | None:
        return self._planner.plan if self._planner else None

    @property
    def table_seconds(self) -> float:
        if self.plan:
            return self.plan.seconds + _overhead(len(self.plan.factors))
        return 0 if self.is_one_leaf else inf

    @cached_property
    def sdd_seconds(self) -> float:
        """With few choices an SDD stays small however wide the part, so this needs no vtree."""
        rules = sum(map(len, self.part.bodies.values()))
        bits = min(sum(log2(len(choice)) for choice in self.part.choices), 900)
        nodes: float = 2 ** (bits / 2)
        return _SDD_SECONDS_TO_START + rules * (
            _SDD_SECONDS_PER_RULE + _SDD_SECONDS_PER_NODE * nodes
        )

    @property
    def seconds(self) -> float:
        return min(self.table_seconds, self.sdd_seconds)

    @property
    def tables_are_faster(self) -> bool:
        return self.table_seconds * _CLEARLY_FASTER < self.sdd_seconds

    def forward_plans(self) -> Iterator[Plan]:
        """Those worth a trial: with few rows they would beat every other way."""
        if not self._planner or self.last or self.part.cycles:
            return
        plan = self._planner.plan
        at_best = max(_SECONDS_PER_FORWARD_JOIN * len(plan.factors), _SECONDS_NOT_WORTH_A_TRIAL)
        if self.seconds <= at_best or not is_mostly_logic(plan.graph):
            return
        self.improve(at_best)
        if at_best < self.seconds:
            yield from self._planner.forward_plans()

    def sdd_trial_seconds(self) -> float:
        """How long the SDD compiler may try before the tables do; 0 where they are too quick."""
        self.improve(_SLOW_PLAN_SECONDS)
        if not self.tables_are_faster and self.sdd_seconds < _SDD_SECONDS_BELIEVED:
            return min(self.table_seconds, _LONGEST_TRIAL + 2 * self.sdd_seconds)
        if self.plan and self.plan.is_slow and self.plan.seconds > _SLOW_PLAN_SECONDS:
            return min(self.plan.seconds * _SHARE_SPENT_ON_A_TRIAL, _LONGEST_TRIAL)
        return 0


def pieces(
    dependencies: Dependencies,
    together: Sequence[Literal],
    apart: Sequence[Literal],
    last: Collection[Literal],
    monitor: Monitor,
    settle: Callable[[Piece], bool],
) -> Iterator[Piece]:
    """The independent parts that `settle` does not take. One whose kept literals are all `apart`
    may come as several cones."""
    with monitor.stage("simplify"):
        parts = dependencies.independent_parts(dependencies.program.evidence, [*together, *apart])
    separable, shapes = set(apart), Shapes()
    for part in parts:
        whole = Piece(part, monitor, shapes, last)
        if settle(whole):
            continue
        cones = None
        whole.apart = separable.issuperset(part.kept)
        if whole.apart and len(part.kept) > 1:
            cones = _faster_cones(dependencies, whole, monitor, shapes)
        yield from cones or [whole]


def _overhead(factors: int) -> float:
    return _SECONDS_PER_PIECE + _SECONDS_PER_FACTOR * factors


def _faster_cones(
    dependencies: Dependencies, whole: Piece, monitor: Monitor, shapes: Shapes
) -> list[Piece] | None:
    """Many queries may have narrow cones whose union is wide."""
    if whole.seconds < _SECONDS_NOT_WORTH_SPLITTING:
        return None
    if whole.plan and whole.plan.seconds < whole.table_seconds / 2:
        return None  # it is large rather than wide
    outlines, at_least = [], 0.0
    for nodes, kept in _cones(dependencies, whole.part):
        monitor.check()
        outlines.append((nodes, kept))
        at_least += _overhead(len(nodes)) * _CLEARLY_FASTER
        if at_least > min(whole.seconds, _MOST_SECONDS_ON_CONES):
            return None
    if len(outlines) == 1:
        return None
    whole.improve(at_least)
    cones: list[Piece] = []
    seconds = 0.0
    for nodes, kept in outlines if at_least < whole.seconds else ():
        cone = Piece(dependencies.part(nodes, whole.part.evidence, kept), monitor, shapes)
        cone.counts, cone.apart = not cones, True
        cones.append(cone)
        seconds += cone.seconds * _CLEARLY_FASTER
        if seconds > whole.seconds:
            return None
    whole.improve(seconds)
    return cones if seconds < whole.seconds else None


def _cones(
    dependencies: Dependencies, part: Part
) -> Iterator[tuple[Collection[int], list[Literal]]]:
    """Each with all the evidence, and with the queries in it that no earlier one answers."""
    given = dependencies.cone(part.evidence)
    waiting: dict[int, list[Literal]] = {}
    for literal, node in zip(part.kept, dependencies.nodes(part.kept), strict=True):
        waiting.setdefault(node, []).append(literal)
    for top in [*reversed(list(part.bodies)), *waiting]:
        if top in waiting:
            nodes = given | dependencies.cone([top])
            yield (
                nodes,
                [literal for node in waiting.keys() & nodes for literal in waiting.pop(node)],
            )
