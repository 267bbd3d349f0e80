"""The weight of a whole circuit in a scaled semiring."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from plp.algebra.scaled import Scaled
from plp.circuit.circuit import Circuit
from plp.circuit.fold import Passes, leaf_factors
from plp.circuit.schedule import schedule
from plp.circuit.semiring import Values
from plp.circuit.top_down import FOLDED_PRODUCTS
from plp.circuit.wiring import Dense
from plp.ir.program import Literal
from plp.limits import Monitor


class _ScaledPasses(Passes):
    semiring: Scaled

    def dense_join(self, wiring: Dense, left: Values, right: Values) -> Values:
        with suppress(FloatingPointError):
            return self.semiring.contract(wiring, left, right)
        return super().dense_join(wiring, left, right)


def total(
    circuit: Circuit,
    semiring: Scaled,
    weights: Values,
    likelihoods: Mapping[Literal, Values],
    monitor: Monitor,
) -> Values:
    """The weights are plain numbers; a likelihood is two values of the semiring."""
    factors = leaf_factors(circuit, semiring, likelihoods)
    order = schedule(circuit, FOLDED_PRODUCTS)
    passes = _ScaledPasses(order, semiring, semiring.lift(weights), factors, monitor)
    passes.forward(set(circuit.roots))
    tables = [passes.values[root] for root in circuit.roots]
    rows = np.arange(len(tables)).repeat([len(table) for table in tables])
    return semiring.product(semiring.sums(np.concatenate(tables), rows, len(tables)))
