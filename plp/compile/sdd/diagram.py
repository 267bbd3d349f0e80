"""From a part to its SDD: the plan, the two ways to build it, and when to give up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from math import inf, log2
from typing import NamedTuple

from plp.compile.elimination import Graph, eliminate
from plp.compile.sdd import worker
from plp.compile.sdd.constraints import planned_job, unfolded_job
from plp.compile.sdd.cycles import TooDenseError
from plp.compile.sdd.layout import Layout, decision_layout, linear_layout
from plp.compile.sdd.process import DEEPEST_IN_PROCESS, Allowance, run_job
from plp.compile.sdd.scopes import Scopes
from plp.compile.sdd.shapes import Shape, around_shape, under_spine
from plp.compile.sdd.variables import Variables, gather
from plp.compile.sdd.worker import Job
from plp.hints import Hint
from plp.ir.program import TRUE, Atom, Body
from plp.limits import Monitor, TooWideError, format_bytes
from plp.theory.theory import Part

_SECONDS_PER_ENTRY = 1.5e-6
_BYTES_PER_ENTRY = 400
_WORST_OVERESTIMATE = 1e4
_TINY_ENTRIES = 3000
_TINY_OPERATIONS = 20_000
_TINY_WORK_BITS = 26
_EASY_ENTRIES = 500_000
_FEW_CHOICE_BITS = 32
_SECONDS_FOR_CYCLES = 15
_TRIAL = Allowance(seconds=4, memory=1 << 29)
"""For an SDD that is predicted to be huge. The prediction knows nothing of determinism."""


@dataclass(frozen=True, slots=True)
class Diagram:
    """An SDD with one model for each total choice that agrees with the evidence."""

    text: str
    """In the library's format."""
    variables: Variables
    layout: Layout
    copies: Mapping[Atom, Atom]
    """An atom that the caller placed in the vtree stands there as a new atom, equal to it."""

    def bits(self) -> dict[Atom, int]:
        """The bit that tells whether an atom holds; negated if it tells the opposite."""
        found: dict[Atom, int] = {}
        for index, bits in self.layout.bits.items():
            signed = [*bits, -bits[0]]  # the second of two opposites has no bit of its own
            found.update(zip(self.variables.all[index].atoms, signed, strict=False))
        return found


class _Attempt(NamedTuple):
    prepare: Callable[[], tuple[Job, Layout]]
    allowance: Allowance = Allowance()


class SddPlan:
    """`width` and `entries` predict what `build` will cost.

    The vtree starts with the atoms of `top`, each the left child of the next node on its right
    spine; or, restricted to the atoms of `shape`, it is that tree. If `apart`, the kept literals
    need no joint distribution.
    """

    def __init__(
        self,
        part: Part,
        monitor: Monitor,
        top: Sequence[Atom] = (),
        shape: Shape = (),
        apart: bool = False,
    ) -> None:
        placed = [*top, *(entry for entry in shape if isinstance(entry, int))]
        self._part, self._copies = _with_copies(_with_denials_apart(part), placed)
        self._monitor, self._shaped = monitor, bool(shape)
        self._variables = variables = gather(self._part, self._copies.values(), monitor)
        self._scopes = scopes = Scopes(self._part, variables)
        indices = {atom: variables.of[copy] for atom, copy in self._copies.items()}
        self._top = [indices[atom] for atom in top]
        shared = [scope.shared for scope in scopes.all]
        self._choice_bits = sum(log2(len(choice)) for choice in part.choices)
        self._apart = apart and not placed
        worth = _SECONDS_PER_ENTRY if self._choice_bits > _FEW_CHOICE_BITS else 0
        plan = eliminate(scopes.sizes, shared, monitor, worth, last=self._top)
        if shape:
            self._forest = around_shape(plan, scopes, shape, indices)
        else:
            self._forest = under_spine(plan, self._top)
        if placed:
            order = [index for index in self._forest.order if index < len(scopes.sizes)]
            plan = Graph(scopes.sizes, shared).eliminate(order)
        self.width, self.entries = plan.width, plan.entries
        self.memory = self.entries * _BYTES_PER_ENTRY

    def build(self, trial: float | None = None, tried: float = 0) -> Diagram:
        """A `trial` gets that many seconds, to find a function that is simpler than its graph.

        One that has `tried` for a good share of the last attempt's time takes its place.
        """
        attempts = [_Attempt(self._unfolded, _TRIAL._replace(seconds=trial))] if trial else None
        for prepare, allowance in attempts or self._attempts(tried):
            with suppress(TooDenseError):
                job, layout = prepare()
                tiny = self._is_tiny(len(job[1]))
                if text := run_job(job, layout.vtree, self._monitor, allowance, tiny=tiny):
                    return Diagram(text, self._variables, layout, self._copies)
        raise self._too_wide()

    def count_if_tiny(self, probability: Mapping[Atom, float]) -> tuple[float, list[float]] | None:
        """The part's weight and its kept literals' probabilities, counted by the library itself."""
        if self.entries > _TINY_ENTRIES:
            return None
        with suppress(TooDenseError, OSError):
            job, layout = self._planned()
            if self._is_tiny(len(job[1])) and layout.vtree.depth <= DEEPEST_IN_PROCESS:
                bits = Diagram("", self._variables, layout, {}).bits()
                weights = {bits[o]: probability[o] for choice in self._part.choices for o in choice}
                asked = [bits[x] if x > 0 else -bits[-x] for x in self._part.kept]
                return worker.count(job, str(layout.vtree), weights, asked)
        return None

    def _attempts(self, tried: float) -> Iterator[_Attempt]:
        few_choices = self._choice_bits <= _FEW_CHOICE_BITS and not self._shaped
        if self._monitor.fits(self.memory):
            if few_choices and self.entries > _EASY_ENTRIES:
                yield _Attempt(self._unfolded, Allowance(self.entries * _SECONDS_PER_ENTRY / 2))
            yield _Attempt(self._planned, Allowance(self._patience()))
        elif not few_choices and self._monitor.fits(self.memory / _WORST_OVERESTIMATE):
            yield _Attempt(self._planned, _TRIAL)
        if few_choices or (not self._shaped and tried < _TRIAL.seconds / 2):
            yield _Attempt(self._unfolded, Allowance() if few_choices else _TRIAL)

    def _patience(self) -> float:
        """Seconds. A cycle's SDD can exceed the plan by any factor, yet fill memory slowly."""
        if not self._part.cycles or self._monitor.limits.timeout:
            return inf
        return _SECONDS_FOR_CYCLES + 3 * _SECONDS_PER_ENTRY * self.entries

    def _is_tiny(self, operations: int) -> bool:
        """Whether the library is sure to finish at once. The plan is no such promise for cycles."""
        narrow = self.entries < _TINY_ENTRIES and not self._part.cycles
        few_worlds = log2(operations + 1) + self._choice_bits < _TINY_WORK_BITS
        return operations < _TINY_OPERATIONS and (narrow or few_worlds)

    def _planned(self) -> tuple[Job, Layout]:
        part, variables, scopes, forest = self._part, self._variables, self._scopes, self._forest
        layout = decision_layout(variables, scopes, forest)
        return planned_job(part, variables, scopes, forest, layout, self._monitor), layout

    def _unfolded(self) -> tuple[Job, Layout]:
        """Choices stand in the order of their first use, and a kept atom after its choices."""
        part, of = self._part, self._variables.of
        order, kept = dict.fromkeys(self._top), {abs(literal) for literal in part.kept}
        for atom, bodies in part.bodies.items():
            read = (of[abs(x)] for body in bodies for x in body if abs(x) not in part.bodies)
            order.update(dict.fromkeys(read))
            if atom in kept and not self._apart:
                order[of[atom]] = None
        order.update(dict.fromkeys(range(len(part.choices))))
        selectors = (2 * len(part.kept)).bit_length() if self._apart else 0
        layout = linear_layout(self._variables, order or [0], selectors)
        return unfolded_job(part, self._variables, layout, self._monitor), layout

    def _too_wide(self) -> TooWideError:
        start = f"too wide to compile exactly: the best plan found has width {self.width}"
        limit = format_bytes(self._monitor.max_memory)
        if not self._monitor.fits(self.memory):
            needs = f"about {format_bytes(self.memory)}" if self.memory < 2**60 else "over 1000 PB"
            return TooWideError(
                f"{start}, and its SDD needs {needs}, with {limit} allowed", needs=self.memory
            )
        error = TooWideError(
            f"{start}, and its SDD outgrew the {format_bytes(self.memory)} predicted"
        )
        if self._patience() < inf:
            return TooWideError(error.message, hint=Hint("set {timeout} to try longer", error.hint))
        return error


def _with_copies(part: Part, atoms: Sequence[Atom]) -> tuple[Part, dict[Atom, Atom]]:
    """Also gives an empty part an atom, since the library needs at least one bit."""
    if not part.bodies and not part.choices:
        return replace(part, bodies={TRUE: [()]}), {}
    if not atoms:
        return part, {}
    copies = dict(zip(atoms, _new_atoms(part), strict=False))
    bodies = {**part.bodies, **{copy: [(atom,)] for atom, copy in copies.items()}}
    return replace(part, bodies=bodies), copies


def _with_denials_apart(part: Part) -> Part:
    """A noisy-or that is observed false denies each cause separately, and so ties none together."""
    denied = {-literal for literal in part.evidence}.difference(*part.cycles)
    bodies: dict[Atom, Sequence[Body]] = {}
    evidence, fresh = list(part.evidence), _new_atoms(part)
    for atom, causes in part.bodies.items():
        if atom in denied and len(causes) > 1 and max(map(len, causes)) <= 2:
            for cause, denial in zip(causes, fresh, strict=False):
                bodies[denial] = [cause]
                evidence.append(-denial)
            causes = []
        bodies[atom] = causes
    return replace(part, bodies=bodies, evidence=evidence)


def _new_atoms(part: Part) -> Iterator[Atom]:
    return count(1 + max([TRUE, *part.bodies, *map(max, part.choices)]))
