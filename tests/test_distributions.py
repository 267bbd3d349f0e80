"""Each distribution's draws and density against closed forms of its moments."""

from math import exp, inf

import numpy as np
import pytest

from plp.distributions import DISTRIBUTIONS
from plp.errors import InvalidProbabilityError

MOMENTS = {
    "normal": ((3, 2), 3, 4),
    "lognormal": ((0.5, 0.3), exp(0.545), (exp(0.09) - 1) * exp(1.09)),
    "uniform": ((1, 4), 2.5, 0.75),
    "exponential": ((2,), 0.5, 0.25),
    "gamma": ((3, 0.5), 1.5, 0.75),
    "beta": ((2, 3), 0.4, 0.04),
    "poisson": ((3.5,), 3.5, 3.5),
    "binomial": ((10, 0.3), 3, 2.1),
    "geometric": ((0.4,), 2.5, 3.75),
}


@pytest.mark.parametrize("name", MOMENTS)
def test_draws_and_density_have_the_known_moments(name):
    (parameters, mean, variance), distribution = MOMENTS[name], DISTRIBUTIONS[name]
    distribution.check(*parameters)
    drawn = distribution.draw(np.random.default_rng(0), *parameters, size=50_000)
    assert (drawn.mean(), drawn.var()) == pytest.approx((mean, variance), rel=0.04)
    step = 1 if distribution.is_discrete else 0.01
    grid = np.arange(-20, 60, step) + (0 if distribution.is_discrete else step / 2)
    mass = np.exp([distribution.log_density(x, *parameters) for x in grid]) * step
    found = mass.sum(), mass @ grid, mass @ (grid - mean) ** 2
    assert found == pytest.approx((1, mean, variance), rel=1e-3)


def test_dirichlet():
    dirichlet = DISTRIBUTIONS["dirichlet"]
    drawn = dirichlet.draw(np.random.default_rng(0), [1, 2, 5], size=20_000)
    assert drawn.mean(axis=0) == pytest.approx([1 / 8, 2 / 8, 5 / 8], rel=0.03)
    assert exp(dirichlet.log_density([0.2, 0.3, 0.5], [1, 2, 2])) == pytest.approx(24 * 0.15)
    assert dirichlet.log_density([0.2, 0.3, 0.6], [1, 2, 2]) == -inf


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("normal", (0, 0)),
        ("normal", (inf, 1)),
        ("lognormal", (0, -1)),
        ("uniform", (2, 1)),
        ("exponential", (0,)),
        ("gamma", (1, -1)),
        ("beta", (0, 1)),
        ("poisson", (1e30,)),
        ("binomial", (2.5, 0.5)),
        ("geometric", (0,)),
        ("dirichlet", ([],)),
    ],
)
def test_bad_parameters_are_refused(name, parameters):
    with pytest.raises(InvalidProbabilityError, match=name):
        DISTRIBUTIONS[name].check(*parameters)
