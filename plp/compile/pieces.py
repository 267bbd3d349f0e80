"""What to compile together, and with which compiler: decided from plans, before any compiling."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from math import inf, log2

from plp.arguments import Compiler
from plp.compile.plan import Plan, plan
from plp.graphical.factorize import Shapes, factorize
from plp.ground.program import Literal
from plp.limits import Monitor, TooWideError
from plp.logic.part import Part
from plp.logic.split import Dependencies

_SECONDS_PER_PIECE = 5e-4
_SECONDS_PER_FACTOR = 4e-5
_SDD_SECONDS_TO_START = 0.02
_SDD_SECONDS_PER_RULE = 1e-4
_SDD_SECONDS_PER_NODE = 2e-8
_SECONDS_NOT_WORTH_SPLITTING = 0.1
_CLEARLY_FASTER = 1.5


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
        self.plan: Plan | None = None
        self.table_seconds = 0.0
        if not self.is_one_leaf:
            with monitor.stage("plan"):
                try:
                    self.plan = plan(
                        factorize(part, monitor, shapes), part.kept, monitor, self.last
                    )
                    overhead = _SECONDS_PER_PIECE + _SECONDS_PER_FACTOR * len(self.plan.factors)
                    self.table_seconds = self.plan.seconds + overhead
                except TooWideError:
                    self.table_seconds = inf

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

    def uses_tables(self, compiler: Compiler) -> bool:
        if compiler == "auto":
            return self.table_seconds * _CLEARLY_FASTER < self.sdd_seconds
        return compiler == "tables" and self.table_seconds < inf


def pieces(
    dependencies: Dependencies,
    together: Sequence[Literal],
    apart: Sequence[Literal],
    last: Collection[Literal],
    monitor: Monitor,
) -> Iterator[Piece]:
    """Independent parts. One whose kept literals are all `apart` may come as several cones."""
    with monitor.stage("simplify"):
        parts = dependencies.independent_parts(dependencies.program.evidence, [*together, *apart])
    separable, shapes = set(apart), Shapes()
    for part in parts:
        whole = Piece(part, monitor, shapes, last)
        if len(part.kept) > 1 and separable.issuperset(part.kept):
            yield from _faster_cones(dependencies, whole, monitor, shapes) or [whole]
        else:
            yield whole


def _faster_cones(
    dependencies: Dependencies, whole: Piece, monitor: Monitor, shapes: Shapes
) -> list[Piece] | None:
    """Many queries may have narrow cones whose union is wide."""
    seconds_left = whole.seconds / _CLEARLY_FASTER
    if seconds_left < _SECONDS_NOT_WORTH_SPLITTING:
        return None
    cones: list[Piece] = []
    for nodes, kept in _cones(dependencies, whole.part):
        if len(kept) == len(whole.part.kept):
            return None
        cone = Piece(dependencies.part(nodes, whole.part.evidence, kept), monitor, shapes)
        cone.counts = not cones
        cones.append(cone)
        seconds_left -= cone.seconds
        if not seconds_left > 0:
            return None
    return cones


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
