"""How well a program predicts some examples."""

from collections.abc import Sequence
from math import fsum, inf
from typing import NamedTuple

import numpy as np

from plp.compile.router import Router
from plp.inference.arguments import Compiler
from plp.inference.subject import Subject
from plp.scenarios.reader import Scenarios
from plp.tasks.learning.examples import Origin, read_examples
from plp.tasks.learning.expectation import Likelihood
from plp.tasks.learning.parameters import Parameters


class Score(NamedTuple):
    log_likelihood: float
    """Of all examples. It is minus infinity if one of them is impossible."""
    mean: float
    log_likelihoods: Sequence[float]
    """Of each example, in order."""
    impossible: Sequence[Origin]


def score(
    subject: Subject,
    examples: Scenarios,
    *more_examples: Scenarios,
    columns: Sequence[str] | None = None,
    compiler: Compiler = "auto",
) -> Score:
    """Return the log-likelihood of examples in any form that `learn` takes."""
    router = Router.named(compiler)
    read = read_examples(subject, [examples, *more_examples], columns, None)
    logs = Likelihood(read, Parameters((), ()), router).of_each(np.zeros(0)).tolist()
    impossible = [origin for origin, own in zip(read.origins, logs, strict=True) if own == -inf]
    return Score(total := fsum(logs), total / len(logs), logs, impossible)
