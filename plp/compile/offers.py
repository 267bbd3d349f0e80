"""The interface between tasks and compilers: what is needed, what is offered, and what is made."""

from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, TypeVar

from plp.costs import Costs
from plp.ir.program import Atom, Choice, Literal
from plp.limits import Monitor
from plp.theory.theory import Theory

if TYPE_CHECKING:
    from plp.circuit.circuit import CircuitBuilder, Table, View
    from plp.theory.factors.graph import FactorGraph

T = TypeVar("T")

Shape: TypeAlias = Sequence[Atom | tuple[int, int]]
"""A binary tree over distinct atoms, its root last. A pair holds the positions of two children."""


class Needs(NamedTuple):
    """What a task needs of a circuit, beside the evidence. Fewer needs leave more routes."""

    asked: Collection[Literal] = ()
    """Literals whose marginals are wanted. Each may be compiled apart from the others."""
    joint: Collection[Literal] = ()
    """Literals in one distribution. Each gets a leaf's view, to be observed, weighed or drawn."""
    maximised: Collection[Literal] = ()
    """Joint literals that come last: the joins above their leaves sum over their values alone."""
    fixed_weights: bool = False
    """Whether the probabilities stay as they are, and nothing is asked about single choices."""
    adjustable: Collection[Choice] = ()
    """The choices whose probabilities may even change from zero."""
    structured: bool = False
    """Whether the tables below the roots must follow a vtree."""
    vtree: Shape = ()
    """The vtree that they must follow, if it is restricted to its atoms, which are all joint."""
    once: bool = False
    """Whether the marginals are wanted just once, so that numbers will do in place of a circuit."""
    cases: int = 1
    """The number of cases that the circuit is expected to be evaluated for."""
    effort: float = 1.0
    """The factor on the work that guesses get, where a smaller circuit is worth looking for."""


class Result(NamedTuple):
    """What is made of a part: tables in the circuit or, if it is needed `once`, plain numbers."""

    roots: Sequence["Table"] = ()
    side_roots: Sequence["Table"] = ()
    views: Mapping[Literal, "View"] = {}
    log_weight: float = 0.0
    """The logarithm of the factor of the evidence's probability that no root holds."""
    marginals: Mapping[Literal, float] = {}

    @classmethod
    def product(cls, results: Iterable["Result"]) -> "Result":
        """Combine the results of independent parts."""
        roots, side_roots, log_weight = list["Table"](), list["Table"](), 0.0
        views, marginals = dict[Literal, "View"](), dict[Literal, float]()
        for result in results:
            roots += result.roots
            side_roots += result.side_roots
            views.update(result.views)
            marginals.update(result.marginals)
            log_weight += result.log_weight
        return cls(roots, side_roots, views, log_weight, marginals)


Work: TypeAlias = Generator[float, None, Result]
"""It yields the nominal seconds of each step that it has taken, and may be paused there.

It raises `TooWideError` once it cannot succeed, and `Contradiction` for impossible evidence.
"""


@dataclass(eq=False)
class Offer:
    """One way to compile a part."""

    name: str
    run: Callable[[], Work]
    seconds: float
    """The predicted work, or for a guess the least that it may take."""
    is_guess: bool = False
    """Whether only a trial tells what it costs."""
    patience: float = inf
    """The work after which it is given up. An offer that is sure to fit has no such bound."""
    rows: float = 0.0
    """The predicted size of all its tables: the work and, in doubles, the memory of evaluation."""
    width: int | None = None
    """Its largest table as a number of Boolean variables, if it has a plan."""
    promise: float = 1.0
    """The multiple of each round's allowance that a guess gets."""
    takes_evidence: bool = True
    """A short cut may answer just some queries, which the evidence has no bearing on."""

    def leads(self, spent: float) -> bool:
        """Tell whether, after this work, a guess goes on before the next compiler is asked."""
        return False

    def improve(self, rival: float) -> None:
        """Look for a better plan, for a share of the seconds that it or a rival way would take."""


def at_once(make: Callable[[], Result]) -> Callable[[], Work]:
    """Return the `run` of an offer that is never paused."""

    def run() -> Work:
        yield 0.0
        return make()

    return run


class Compiler(NamedTuple):
    name: str
    offers: Callable[["Job"], Iterable[Offer]]
    """It makes none for a part or for needs that it cannot serve."""
    price: Callable[["Job"], float]
    """The least seconds of asking it. It is not asked while a sure offer is cheaper than that."""


@dataclass(eq=False)
class _Sharing:
    _made: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    def shared(self, make: Callable[[Self], T]) -> T:
        """Return `make(self)`, which is worked out once for all the compilers that ask for it."""
        if make not in self._made:
            self._made[make] = make(self)
        found: T = self._made[make]
        return found


@dataclass(eq=False)
class Context(_Sharing):
    """What all the parts of one compilation share. Its `needs` hold sets of their literals."""

    needs: Needs
    compilers: Sequence[Compiler]
    costs: Costs
    monitor: Monitor

    @cached_property
    def builder(self) -> "CircuitBuilder":
        from plp.circuit.circuit import CircuitBuilder

        return CircuitBuilder()

    @property
    def tables(self) -> int:
        """The number of the next table. Unlike `builder`, this does not load numpy."""
        return len(self.builder.sizes) if "builder" in vars(self) else 1

    @property
    def rows(self) -> int:
        """The size of the tables so far, with the nodes inside their blocks."""
        joins = self.builder.joins.values()
        return sum(self.builder.sizes) + sum(w.scratch for x, w in joins if len(x) > 2)


@dataclass(eq=False)
class Job(_Sharing):
    """A part that is to be compiled, and the offers for it so far."""

    part: Theory
    context: Context
    offers: list[Offer] = field(default_factory=list)
    spent: float = 0.0
    """The nominal seconds of its trials and of the searches for its plans."""
    is_hopeless: bool = False
    """Whether an easier question was refused, so that further trials are not worth their work."""

    @cached_property
    def joint(self) -> list[Literal]:
        return [literal for literal in self.part.kept if literal in self.context.needs.joint]

    @cached_property
    def maximised(self) -> list[Literal]:
        return [literal for literal in self.part.kept if literal in self.context.needs.maximised]

    @cached_property
    def factors(self) -> "FactorGraph":
        from plp.theory.factors.factorize import factorize

        context, shapes = self.context, self.context.shared(_shapes)
        return factorize(self.part, context.costs.table_size, shapes, context.monitor)

    def seconds(self, rival: float = 0.0) -> float:
        """Return the seconds of the best sure offer, once it has had its chance to beat a rival."""
        sure = [offer for offer in self.offers if not offer.is_guess]
        for offer in sure if rival else ():
            with self.context.monitor.stage("plan"):
                offer.improve(min([rival, *(x.seconds for x in sure if x is not offer)]))
        return min((offer.seconds for offer in sure), default=inf) * self.context.needs.effort


def _shapes(_: Context) -> Any:
    from plp.theory.factors.tabulate import Shapes

    return Shapes()
