"""The choices and random numbers of one world, each drawn when it is first met."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import accumulate
from math import exp, inf, log
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

from plp.distributions import Distribution
from plp.errors import (
    InvalidProbabilityError,
    LimitError,
)
from plp.ground.arithmetic import as_term
from plp.ground.engine import Engine
from plp.hints import Hint
from plp.syntax.terms import (
    NIL,
    Term,
    Terms,
    Var,
    make_list,
    split_list,
)
from plp.syntax.writer import show

if TYPE_CHECKING:
    from numpy.random import Generator

VALUE = "$value"
"""The predicate that gives the number of an atom whose label is a distribution."""
_DRAWS_BETWEEN_CHECKS = 1024
_STEPS_PER_LEVEL, _LEAST_DEPTH = 64, 1000
"""How deep the calls of one world may go, as a share of the bound on grounding."""
_DOUBT = 0.1
"""The share of worlds in which the first number that evidence states is not set."""


class Odds(NamedTuple):
    """The probabilities of a choice's outcomes, and where each but the last ends on (0, 1)."""

    probabilities: Sequence[float]
    ends: Sequence[float]

    @classmethod
    def of(cls, probabilities: Sequence[float]) -> "Odds":
        return cls(probabilities, list(accumulate(probabilities[:-1])))


class DrawnTooSoon(Exception):
    """Evidence gives the value of a number that has been drawn."""


class Draws:
    """The choices of the present world."""

    def __init__(self, rng: "Generator") -> None:
        self.rng, self._random = rng, Random(int(rng.integers(1 << 63))).random
        self.made: dict[Hashable, Any] = {}
        """The outcome or the number of each choice so far."""
        self.fresh: list[tuple[Hashable, Odds | None]] = []
        """These choices were drawn in this world, in this order. A number has no odds."""
        self.settled: Mapping[Hashable, int] = {}
        """For each choice that has been drawn given some evidence, its place in `outcomes`."""
        self.outcomes: Sequence[int] = ()
        self.is_observing = False
        """Whether the goal being proved is observed to be true."""
        self.sets_counts = True
        """Whether evidence sets discrete numbers too, in place of rejecting most worlds."""
        self._measured: set[Hashable] = set()
        self._chances: dict[Hashable, float] = {}
        self.log_weight, self.densities = 0.0, 0
        self.has_numbers = False
        self.has_counts = False
        """Whether evidence has stated a discrete number."""

    def attach(self, engine: Engine) -> None:
        """Make the choices of this engine from now on."""
        self._engine, engine.state["draws"] = engine, self

    def begin(self, given: dict[Hashable, Any]) -> None:
        self.made, self.fresh, self._measured, self._chances = given, [], set(), {}
        self.log_weight, self.densities = 0.0, 0
        self._engine.state.pop("picks", None)

    def outcome(self, key: Hashable, odds: Odds) -> int:
        found: int | None = self.made.get(key)
        if found is None and key in self.settled:
            found = self.made[key] = self.outcomes[self.settled[key]]
        elif found is None:
            found = self.made[key] = bisect_right(odds.ends, self._random())
            self.fresh.append((key, odds))
            if not len(self.made) % _DRAWS_BETWEEN_CHECKS:
                self._check_depth()
        return found

    def _check_depth(self) -> None:
        stack = self._engine.scheduler.stack
        if len(stack) > max(self._engine.budget.limit // _STEPS_PER_LEVEL, _LEAST_DEPTH):
            caller = stack[-2][0]
            raise LimitError(
                f"a world does not end: `{caller.pattern.procedure}` keeps growing,"
                f" after {len(self.made):,} choices",
                caller.clause and caller.clause.span,
                Hint("make sure that the recursion ends; if it does, raise {max_grounding}"),
            )

    def pick(self, key: Hashable, probabilities: Sequence[float]) -> int:
        """Draw the position that `select_weighted` picks."""
        return self.outcome(("pick", key), Odds.of(probabilities))

    def number(
        self,
        key: Terms,
        wanted: Term,
        distribution: Distribution,
        parameters_of: Callable[[], Sequence[Any]],
    ) -> Term | bool:
        """Return the number of a key if `wanted` is no number, or else whether it is that one."""
        stated = None if type(wanted) is Var else _numbers(wanted, distribution.is_vector)
        is_observed = self.is_observing and stated is not None
        found: Term | None = self.made.get(key)
        if found is None:
            parameters = parameters_of()
            if is_observed and not distribution.is_discrete:
                return self._measure(key, wanted, distribution.log_density(stated, *parameters))
            self.has_counts |= is_observed
            if is_observed and self.sets_counts:
                return self._count(key, stated, distribution, parameters)
            found = self._draw(key, distribution, parameters)
        elif is_observed and not distribution.is_discrete and key not in self._measured:
            if (key, wanted) in self._chances:  # this world has ruled the value out
                return False
            raise DrawnTooSoon
        if stated is None:
            return found
        return bool(stated == _numbers(found, distribution.is_vector))

    def _draw(self, key: Hashable, distribution: Distribution, parameters: Sequence[Any]) -> Term:
        drawn = distribution.draw(self.rng, *parameters)
        if distribution.is_vector:
            found = make_list(list(map(as_term, drawn.tolist())))
        else:
            found = as_term(drawn)
        self.made[key] = found
        self.fresh.append((key, None))
        if not len(self.made) % _DRAWS_BETWEEN_CHECKS:
            self._check_depth()
        return found

    def _trust(self, key: Hashable) -> tuple[bool, float]:
        """Draw whether to set a number as a proof of evidence wants, and give the chance of that.

        The evidence may have other proofs, which the remaining worlds find. Their share falls
        with each number, so that many measurements still leave most worlds.
        """
        if key not in self._chances:
            self._chances[key] = 1 - _DOUBT / (len(self._chances) + 1)
        chance = self._chances[key]
        return not self.outcome(key, Odds((chance, 1 - chance), (chance,))), chance

    def _measure(self, key: Hashable, wanted: Term, log_density: float) -> bool:
        """Set a continuous number and weigh the world by its density, or else rule it out."""
        if log_density == -inf or (key, wanted) in self._chances:
            return False
        if not log_density < inf:
            raise InvalidProbabilityError(f"the density at {show(wanted)} is not finite")
        is_set, chance = self._trust((key, wanted))
        self.log_weight += log_density - log(chance) if is_set else -log(1 - chance)
        if is_set:
            self.made[key] = wanted
            self._measured.add(key)
            self.densities += 1
        return is_set

    def _count(
        self, key: Hashable, stated: Any, distribution: Distribution, parameters: Sequence[Any]
    ) -> bool:
        """Draw from a mixture of the stated count and its distribution, and weigh the world."""
        if (log_mass := distribution.log_density(stated, *parameters)) == -inf:
            return False
        is_set, chance = self._trust((key, stated))
        if is_set:
            self.made[key] = int(stated)
        elif self._draw(key, distribution, parameters) != int(stated):
            self.log_weight -= log(1 - chance)
            return False
        self.log_weight += log_mass - log(chance + (1 - chance) * exp(log_mass))
        return True


def _numbers(term: Term, is_vector: bool) -> Any:
    """Return the number or the list of numbers that a term is, or None."""
    if not is_vector:
        return float(term) if isinstance(term, int | float) else None
    items, tail = split_list(term)
    numbers = [_numbers(item, False) for item in items]
    return numbers if tail == NIL and None not in numbers else None
