"""What the machine has left to do: a linked list of frames, which ends in a sink."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from plp.errors import NegativeCycleError
from plp.ground.bindings import Env
from plp.ground.database import Namespace
from plp.syntax.program import Clause
from plp.syntax.terms import Term

if TYPE_CHECKING:
    from plp.ground.machine import Machine

Frame: TypeAlias = tuple[Any, Env | None, "Scope", "Frame | None"]
"""A goal or a `Step`, the environment if the goal is a clause's, its scope, and what follows."""
Lineage: TypeAlias = tuple[int, object]
"""How many clauses are being tried in place, and one of their calls, by which to notice a loop."""

SETS, PROOFS, FIRST = range(3)
"""Modes: whether distinct answers are wanted, or every proof in order, or likely just the first."""


class Scope:
    """What the goals of one use of a clause have in common."""

    __slots__ = ("barrier", "clause", "lineage", "mode", "namespace", "start")

    def __init__(
        self,
        clause: Clause,
        namespace: Namespace,
        mode: int,
        barrier: int = 0,
        start: int = 0,
        lineage: Lineage = (0, None),
    ) -> None:
        self.clause, self.namespace, self.mode, self.lineage = clause, namespace, mode, lineage
        self.barrier, self.start = barrier, start
        """How many alternatives and literals there were on entry: what a cut goes back to."""

    def varied(self, clause: Clause, mode: int) -> "Scope":
        return Scope(clause, self.namespace, mode, self.barrier, self.start, self.lineage)


class Step:
    """Something to do in place of a goal."""

    def run(self, machine: "Machine", frame: Frame) -> Frame | None:
        raise NotImplementedError


class Sink(Step):
    """The last step, which takes each solution. The terms it needs are in place of the `env`."""

    def terms(self, frame: Frame) -> Sequence[Term]:
        return cast(Sequence[Term], frame[1])

    def defer(self) -> None:
        """Get ready for solutions that come after the machine has gone on."""
        raise recursion_through("a goal that collects all answers")


def recursion_through(what: str) -> NegativeCycleError:
    return NegativeCycleError(
        f"this call depends on itself through {what}",
        hint="that needs the call's answers before they are known; move it out of the recursion",
    )
