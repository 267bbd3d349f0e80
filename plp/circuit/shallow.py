"""Long chains of joins as balanced products of matrices, which need logarithmically many layers.

A join is linear in the table that continues the chain, so its other table makes it a matrix.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np

from plp.circuit.circuit import UNIT, Circuit, CircuitBuilder, Table
from plp.circuit.wiring import Block, Sparse, Wiring
from plp.costs import COSTS, Costs

T = TypeVar("T")


def balanced_product(items: Sequence[T], weights: Sequence[int], times: Callable[[T, T], T]) -> T:
    """Multiply in order, with an item of weight w at a depth of about log2(total / w).

    Where the weights are the sizes of subtrees, the depths of nested chains add up to a logarithm.
    """
    ends = list(accumulate(weights, initial=0))

    def product(low: int, high: int) -> T:
        if high - low == 1:
            return items[low]
        middle = (ends[low] + ends[high]) / 2
        cut = bisect_left(ends, middle, low + 1, high - 1)
        if cut > low + 1 and middle - ends[cut - 1] < ends[cut] - middle:
            cut -= 1
        return times(product(low, cut), product(cut, high))

    return product(0, len(items))


def shallow(circuit: Circuit, costs: Costs = COSTS) -> Circuit:
    """Return an equal circuit with the same leaves, whose long and narrow chains are balanced."""
    weights = [1] * len(circuit.sizes)
    for table, (operands, _) in circuit.joins.items():
        weights[table] = sum(weights[operand] for operand in operands)
    chains = _chains(circuit, weights, costs)
    if not chains:
        return circuit
    inner = {link.table for chain in chains.values() for link in chain}
    builder = CircuitBuilder()
    new = {x: UNIT if x == UNIT else builder.leaf(leaf) for x, leaf in circuit.leaves.items()}
    matrices = _Matrices(builder)
    for table, (operands, wiring) in circuit.joins.items():
        if chain := chains.get(table):
            start = circuit.joins[chain[0].table][0][chain[0].heavy]
            factors = [matrices.vector(new[start])]
            factors += [matrices.of(circuit.joins[x][1], at, new[side]) for x, at, side in chain]
            sizes = [weights[start], *(weights[link.side] for link in chain)]
            product = balanced_product(factors, sizes, matrices.times)
            new[table] = matrices.table(product, wiring.size)
        elif isinstance(wiring, Block):
            new[table] = builder.block(tuple(new[x] for x in operands), wiring)
        elif table not in inner:
            new[table] = builder.join(new[operands[0]], new[operands[1]], wiring)
    views = {x: view._replace(table=new[view.table]) for x, view in circuit.views.items()}
    roots, side_roots = ([new[x] for x in own] for own in (circuit.roots, circuit.side_roots))
    return builder.build(roots, side_roots, views)


class _Link(NamedTuple):
    table: Table
    heavy: int
    """Which of its two operands has more leaves below it, and so continues the chain."""
    side: Table
    """The other operand."""


def _chains(circuit: Circuit, weights: Sequence[int], costs: Costs) -> dict[Table, list[_Link]]:
    """Return the chains by their last tables. Nothing else reads a table within a chain."""
    readers = Counter(x for operands, _ in circuit.joins.values() for x in operands)
    readers.update([*circuit.roots, *circuit.side_roots])
    chains: dict[Table, list[_Link]] = {}
    for table, (operands, wiring) in circuit.joins.items():
        if isinstance(wiring, Block):
            continue
        heavy = int(weights[operands[1]] > weights[operands[0]])
        below = operands[heavy]
        if max(wiring.size, circuit.sizes[below]) <= costs.narrow_chain:
            chains[table] = chains.pop(below, []) if readers[below] == 1 else []
            chains[table].append(_Link(table, heavy, operands[1 - heavy]))
    return {table: chain for table, chain in chains.items() if len(chain) >= costs.long_chain}


_Entries = tuple[tuple[int, int], ...]
"""The places of a matrix that are not always zero: a row of the later table, and of the earlier."""


class _Matrix(NamedTuple):
    table: Table
    entries: _Entries
    """One for each row of the table."""


class _Matrices:
    """Adds matrices to a circuit. Those of equal shapes share their wirings."""

    def __init__(self, builder: CircuitBuilder) -> None:
        self._builder = builder
        self._of, self._times = cache(_matrix_wiring), cache(_product_wiring)

    def vector(self, table: Table) -> _Matrix:
        return _Matrix(table, tuple((row, 0) for row in range(self._builder.sizes[table])))

    def of(self, join: Wiring, heavy: int, side: Table) -> _Matrix:
        wiring, entries = self._of(join, heavy)
        return _Matrix(self._builder.join(side, UNIT, wiring), entries)

    def times(self, early: _Matrix, late: _Matrix) -> _Matrix:
        wiring, entries = self._times(early.entries, late.entries)
        return _Matrix(self._builder.join(early.table, late.table, wiring), entries)

    def table(self, vector: _Matrix, size: int) -> Table:
        rows, zeros = np.array(vector.entries).T
        wiring = Sparse(size, np.arange(len(rows)), zeros, rows)
        return self._builder.join(vector.table, UNIT, wiring)


def _matrix_wiring(join: Wiring, heavy: int) -> tuple[Sparse, _Entries]:
    listed = join.sparse
    chain, side = (listed.right, listed.left) if heavy else (listed.left, listed.right)
    return _wired(np.stack([side, 0 * side, listed.out, chain]))


def _product_wiring(early: _Entries, late: _Entries) -> tuple[Sparse, _Entries]:
    (middle, first), (last, read) = np.array(early).T, np.array(late).T
    ones, others = np.nonzero(middle[:, None] == read)
    return _wired(np.stack([ones, others, last[others], first[ones]]))


def _wired(products: np.ndarray) -> tuple[Sparse, _Entries]:
    """Wire products that are listed as a left row, a right row, and the entry that they add to."""
    entries, out = np.unique(products[2:].T, axis=0, return_inverse=True)
    listed = tuple(map(tuple, entries.tolist())) or ((0, 0),)  # a table has at least one row
    return Sparse(len(listed), products[0], products[1], out.ravel()), listed
