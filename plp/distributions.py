"""Distributions of numbers: which parameters each takes, how to draw from it, and its density.

Parameters are plain numbers, and Dirichlet's is one list of them. Whoever draws brings a numpy
generator, so importing this module costs nothing.
"""

from collections.abc import Callable, Sequence
from math import fsum, inf, isfinite, lgamma, log, log1p, pi
from typing import Any, NamedTuple

from plp.errors import InvalidProbabilityError

_LARGEST_COUNT = 1e18
"""numpy draws counts as 64-bit integers."""
_ROUNDING_OF_SHARES = 1e-6


class Distribution(NamedTuple):
    name: str
    parameters: tuple[str, ...]
    requirement: str
    """What `accepts` asks of the parameters, in words."""
    accepts: Callable[..., bool]
    draw: Callable[..., Any]
    """Takes a numpy generator, the parameters, and `size` if an array of draws is wanted."""
    log_density: Callable[..., float]
    """Takes a value and the parameters. For a discrete distribution it is the mass."""
    is_discrete: bool = False
    is_vector: bool = False
    """Whether its parameter and its values are lists."""

    def check(self, *parameters: Any) -> None:
        """Raise unless the parameters are finite and meet the requirement."""
        numbers = parameters[0] if self.is_vector else parameters
        if not (all(map(isfinite, numbers)) and self.accepts(*parameters)):
            given = ", ".join(f"{number:g}" for number in numbers)
            raise InvalidProbabilityError(
                f"no {self.name} distribution has the parameters {given or '[]'}",
                hint=f"it needs finite numbers, with {self.requirement}",
            )


def _log_power(base: float, exponent: float) -> float:
    if base > 0:
        return exponent * log(base)
    return -exponent * inf if exponent else 0.0


def _is_count(value: float) -> bool:
    return 0 <= value <= _LARGEST_COUNT and value == int(value)


def _normal(x: float, mean: float, deviation: float) -> float:
    z = (x - mean) / deviation
    return -z * z / 2 - log(deviation) - log(2 * pi) / 2


def _gamma(x: float, shape: float, scale: float) -> float:
    if x < 0:
        return -inf
    return _log_power(x, shape - 1) - x / scale - lgamma(shape) - shape * log(scale)


def _dirichlet(shares: Sequence[float], weights: Sequence[float]) -> float:
    if len(shares) != len(weights) or min(shares) < 0:
        return -inf
    if abs(fsum(shares) - 1) > _ROUNDING_OF_SHARES:
        return -inf
    terms = (_log_power(x, a - 1) - lgamma(a) for x, a in zip(shares, weights, strict=True))
    return lgamma(fsum(weights)) + sum(terms)


def _binomial(k: float, n: float, p: float) -> float:
    if not _is_count(k) or k > n:
        return -inf
    ways = lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
    return ways + _log_power(p, k) + _log_power(1 - p, n - k)


def _geometric(k: float, p: float) -> float:
    if not _is_count(k - 1):
        return -inf
    return log(p) + (k - 1) * log1p(-p) if p < 1 else _log_power(0, k - 1)


_TABLE = (
    Distribution(
        "normal",
        ("mean", "deviation"),
        "a spread above 0",
        lambda mean, deviation: deviation > 0,
        lambda rng, mean, deviation, size=None: rng.normal(mean, deviation, size),
        _normal,
    ),
    Distribution(
        "lognormal",
        ("mean of the logarithm", "deviation of the logarithm"),
        "a deviation above 0",
        lambda mean, deviation: deviation > 0,
        lambda rng, mean, deviation, size=None: rng.lognormal(mean, deviation, size),
        lambda x, mean, deviation: _normal(log(x), mean, deviation) - log(x) if x > 0 else -inf,
    ),
    Distribution(
        "uniform",
        ("low", "high"),
        "the lower end below the upper one",
        lambda low, high: 0 < high - low < inf,
        lambda rng, low, high, size=None: rng.uniform(low, high, size),
        lambda x, low, high: -log(high - low) if low <= x <= high else -inf,
    ),
    Distribution(
        "exponential",
        ("rate",),
        "a rate above 0",
        lambda rate: rate > 0,
        lambda rng, rate, size=None: rng.exponential(1 / rate, size),
        lambda x, rate: log(rate) - rate * x if x >= 0 else -inf,
    ),
    Distribution(
        "gamma",
        ("shape", "scale"),
        "a shape and a scale above 0",
        lambda shape, scale: shape > 0 and scale > 0,
        lambda rng, shape, scale, size=None: rng.gamma(shape, scale, size),
        _gamma,
    ),
    Distribution(
        "beta",
        ("alpha", "beta"),
        "both above 0",
        lambda alpha, beta: alpha > 0 and beta > 0,
        lambda rng, alpha, beta, size=None: rng.beta(alpha, beta, size),
        lambda x, alpha, beta: _dirichlet((x, 1 - x), (alpha, beta)),
    ),
    Distribution(
        "dirichlet",
        ("weights",),
        "at least one weight, and all above 0",
        lambda weights: min(weights, default=0) > 0,
        lambda rng, weights, size=None: rng.dirichlet(weights, size),
        _dirichlet,
        is_vector=True,
    ),
    Distribution(
        "poisson",
        ("mean",),
        f"a mean from 0 to {_LARGEST_COUNT:g}",
        lambda mean: 0 <= mean <= _LARGEST_COUNT,
        lambda rng, mean, size=None: rng.poisson(mean, size),
        lambda k, mean: _log_power(mean, k) - mean - lgamma(k + 1) if _is_count(k) else -inf,
        is_discrete=True,
    ),
    Distribution(
        "binomial",
        ("trials", "probability"),
        f"a whole number of trials from 0 to {_LARGEST_COUNT:g}, and a probability from 0 to 1",
        lambda trials, p: _is_count(trials) and 0 <= p <= 1,
        lambda rng, trials, p, size=None: rng.binomial(int(trials), p, size),
        _binomial,
        is_discrete=True,
    ),
    Distribution(
        "geometric",
        ("probability",),
        "a probability above 0 and at most 1",
        lambda p: 0 < p <= 1,
        lambda rng, p, size=None: rng.geometric(p, size),
        _geometric,
        is_discrete=True,
    ),
)

DISTRIBUTIONS = {distribution.name: distribution for distribution in _TABLE}

LABELS = {(d.name, len(d.parameters)): d for d in _TABLE} | {
    ("gaussian", 2): DISTRIBUTIONS["normal"]
}
"""By the name and arity of a label, as in `normal(20,5)::reading`."""

_BY_VARIANCE = DISTRIBUTIONS["normal"]._replace(
    parameters=("mean", "variance"),
    draw=lambda rng, mean, variance, size=None: rng.normal(mean, variance**0.5, size),
    log_density=lambda x, mean, variance: _normal(x, mean, variance**0.5),
)
ANNOTATIONS = {(name, arity + 1): d for (name, arity), d in LABELS.items()} | {
    ("gaussian", 3): _BY_VARIANCE,
    ("normal", 3): _BY_VARIANCE,
    ("uniform_dens", 3): DISTRIBUTIONS["uniform"],
}
"""By the name and arity that cplint writes, with the value first: `w(X) : gaussian(X,10,4)`."""


class DistributionLabelError(InvalidProbabilityError):
    """Grounding has met a label whose values can only be drawn."""

    @classmethod
    def of(cls, label: str) -> "DistributionLabelError":
        return cls(
            f"the program has the label `{label}`, a distribution whose values cannot be listed",
            hint="estimate with `plp query --approximate`, or draw worlds with `plp sample`",
        )
