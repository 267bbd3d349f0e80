"""The joint values that some literals can take, listed from a circuit that holds them together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plp.algebra.kinds import MOST_TERMS
from plp.circuit.marginals import Evaluator
from plp.circuit.sampling import Truths
from plp.circuit.wiring import Values
from plp.errors import LimitError
from plp.inference.problem import Posterior
from plp.ir.program import Literal

MOST_ATOMS = 256


class JointValues(NamedTuple):
    truths: Truths
    """It has a row for each literal, and a column for each of their joint values."""
    chances: Values
    """The probability of each joint value, given the evidence."""


def joint_table(posterior: Posterior, literals: Sequence[Literal], hint: str) -> JointValues:
    """Return all the joint values that can occur."""
    if len(literals) > MOST_ATOMS:
        message = f"the joint values of over {MOST_ATOMS} atoms are too many to list"
        raise LimitError(message, hint=hint)
    evaluator = Evaluator(posterior.circuit, [sign * x for x in literals for sign in (-1, 1)])
    posterior.evaluate()
    truths, chances = np.zeros((0, 1), bool), np.ones(1)
    for place in range(len(literals)):
        blocks = given_each(posterior, evaluator, literals, truths)
        shares = np.hstack([block[2 * place : 2 * place + 2] for block in blocks]).T
        parents, values = shares.nonzero()
        chances = chances[parents] * shares[parents, values]
        if len(chances) > MOST_TERMS:
            raise LimitError(f"the atoms have more than {MOST_TERMS:,} joint values", hint=hint)
        truths = np.vstack([truths[:, parents], values > 0])
    return JointValues(truths, chances)


def given_each(
    posterior: Posterior, evaluator: Evaluator, literals: Sequence[Literal], truths: Truths
) -> Iterator[Values]:
    """Yield marginals in blocks of columns, given each column of values of the first literals."""
    for start in range(0, truths.shape[1], step := evaluator.cases_per_block()):
        rows = zip(literals, truths[:, start : start + step], strict=False)
        likelihoods = {literal: np.array([~row, row], float) for literal, row in rows}
        yield evaluator(
            posterior.weights[:, None], likelihoods, posterior.problem.monitor
        ).marginals
