"""What learning returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

from plp.tasks.learning.examples import Origin

M = TypeVar("M")


class Estimate(NamedTuple):
    """A learnt probability. It has no error if it is 0 or 1, or if other values fit as well."""

    clause: str
    """The head that it labels, with the body of its clause."""
    probability: float
    standard_error: float | None


@dataclass(frozen=True)
class Fit(Generic[M]):
    program: str
    """The text of the files that have `t` labels, with the learnt probabilities in their place."""
    log_likelihood: float
    """Of the examples under that program."""
    iterations: int
    history: Sequence[float] = field(repr=False)
    """After each iteration, the log-likelihood plus what the pseudo-counts add to it."""
    skipped: Sequence[Origin]
    """The impossible examples that were left out."""
    model: M = field(repr=False, compare=False)
    """The fitted model, with all its files and facts."""
    _estimate: Callable[[], list[Estimate]] = field(repr=False, compare=False)

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Each learnt probability with its standard error, which is worked out on first use."""
        return self._estimate()

    @property
    def standard_errors(self) -> list[float | None]:
        """Those of `estimates`, in the same order."""
        return [estimate.standard_error for estimate in self.estimates]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_estimate": partial(list, self.estimates)}
