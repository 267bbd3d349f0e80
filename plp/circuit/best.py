"""The best worlds of a circuit, and the best values of the literals that were compiled last."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.circuit.circuit import ONE, Circuit, Table
from plp.circuit.k_best import Detours
from plp.circuit.semiring import LogSemiring
from plp.circuit.top_down import Interior, Products, ProductsByRow, forward
from plp.circuit.wiring import Block, Values, Wiring
from plp.ir.program import Literal
from plp.limits import Monitor


class MaxSemiring(LogSemiring):
    """Scores that add up along a world, of which the highest is kept."""

    plus = np.maximum  # type: ignore[assignment]


MAX = MaxSemiring()

_Option: TypeAlias = tuple[float, int, int]
"""What a product scores less than the best of its row, and the rows that it reads."""


class Scored(NamedTuple):
    score: float
    truths: list[bool]


def best_worlds(
    circuit: Circuit,
    weights: Values,
    scores: Mapping[Table, Values],
    literals: Sequence[Literal],
    most: int,
    monitor: Monitor,
) -> list[Scored]:
    """Return the truth of the literals in the `most` best possible worlds, best first.

    A world scores the logarithms of its `weights`, and the `scores` of its rows of some leaves.
    """
    descent = _Descent(circuit, weights, scores, most, monitor)
    views = [(view.table, set(view.rows)) for view in map(circuit.view, literals)]
    return [
        Scored(score, [rows[table] in true for table, true in views])
        for score, rows in descent.worlds()
    ]


class _Descent:
    """A world takes a row of each root, and one product of its row of each join."""

    def __init__(
        self,
        circuit: Circuit,
        weights: Values,
        scores: Mapping[Table, Values],
        most: int,
        monitor: Monitor,
    ) -> None:
        self._circuit, self._most, self._monitor = circuit, most, monitor
        self._fold = forward(circuit, MAX, weights, scores, monitor)
        self._values = self._fold.values
        self._interiors: dict[Table, Interior] = {}
        self._by_row = ProductsByRow()
        self._products: dict[tuple[Wiring, int], Products] = {}
        self._options: dict[tuple[Table, int], list[_Option]] = {}

    def worlds(self) -> Iterator[tuple[float, dict[Table, int]]]:
        best = sum(self._values[root].max().item() for root in self._circuit.roots)
        if best == -np.inf:
            return
        detours = Detours(self._most)
        for wanted in range(self._most, 0, -1):
            self._monitor.check()
            if not detours:
                return
            detours.keep(wanted)
            loss, ranks = detours.pop()
            rows, steps = self._descend(ranks)
            yield best - loss, rows
            detours.follow(steps)

    def _descend(self, ranks: Mapping[int, int]) -> tuple[dict[Table, int], list[list[_Option]]]:
        """Return the row of each table, and the options that each step had."""
        rows: dict[Table, int] = {}
        steps: list[list[_Option]] = []
        for root in self._circuit.roots:
            options = self._options.get((root, -1)) or self._of_root(root)
            rows[root] = options[ranks.get(len(steps), 0)][1]
            steps.append(options)

        def step(table: Table, row: int) -> tuple[int, int]:
            steps.append(self._options.get((table, row)) or self._of_row(table, row))
            return steps[-1][ranks.get(len(steps) - 1, 0)][1:]

        for table, (operands, wiring) in reversed(list(self._circuit.joins.items())):
            if not isinstance(wiring, Block):
                rows[operands[0]], rows[operands[1]] = step(table, rows[table])
                continue
            if table not in self._interiors:
                self._interiors[table] = Interior.of(self._fold, operands, wiring)
            _, tables, rows_of = self._interiors[table]
            for node in (nodes := [wiring.outputs.item(rows[table])]):
                if node >= wiring.sources:
                    nodes += step(table, node)
                else:
                    rows[tables.item(node)] = rows_of.item(node)
        return rows, steps

    def _of_root(self, root: Table) -> list[_Option]:
        self._options[root, -1] = [(loss, row, 0) for loss, row in self._ranked(self._values[root])]
        return self._options[root, -1]

    def _of_row(self, table: Table, row: int) -> list[_Option]:
        operands, wiring = self._circuit.joins[table]
        if table in self._interiors:
            left = right = self._interiors[table].nodes
        else:
            left, right = (self._values[read] for read in operands)
        if (products := self._products.get((wiring, row))) is None:
            products = self._products[wiring, row] = self._by_row[wiring](np.array([row]))
        _, lefts, rights = products
        terms = left[lefts] + right[rights]
        options = [(loss, lefts.item(i), rights.item(i)) for loss, i in self._ranked(terms)]
        self._options[table, row] = options
        return options

    def _ranked(self, terms: Values) -> list[tuple[float, int]]:
        if self._most == 1 or len(terms) == 1:
            return [(0.0, int(terms.argmax()))]
        order = np.argsort(-terms, kind="stable")[: self._most].tolist()
        scores = terms[order].tolist()
        return [(scores[0] - x, i) for x, i in zip(scores, order, strict=True) if x > -np.inf]


class Halves(NamedTuple):
    """A circuit that was compiled with some literals last, cut below them."""

    lower: Circuit
    """What is summed. Its roots are those of the parts without such a literal."""
    upper: Circuit
    """What is maximised. Its leaves weigh one, and are to be scored from the lower half."""
    frontier: Sequence[Table]
    """The leaves of the upper half that are tables of the lower one."""


def halves(circuit: Circuit, last: Collection[Literal]) -> Halves:
    above = circuit.above(circuit.view(literal).table for literal in last)
    upper = {table: join for table, join in circuit.joins.items() if table in above}
    lower = {table: join for table, join in circuit.joins.items() if table not in above}
    frontier = above.union(*(join[0] for join in upper.values())).difference(upper)
    # Tables keep their numbers, so those of the other half stay as leaves that nothing reads.
    unread = dict.fromkeys(range(len(circuit.sizes)), (ONE,))
    ones = {table: (ONE,) * circuit.sizes[table] for table in frontier}

    def half(leaves: Mapping[Table, tuple[int, ...]], is_upper: bool) -> Circuit:
        joins = upper if is_upper else lower
        leaves = {table: leaf for table, leaf in {**unread, **leaves}.items() if table not in joins}
        sizes = [len(leaves[t]) if t in leaves else size for t, size in enumerate(circuit.sizes)]
        roots = [root for root in circuit.roots if (root in above) == is_upper]
        return Circuit(leaves, joins, sizes, roots, (), circuit.views)

    return Halves(half(circuit.leaves, False), half(ones, True), sorted(frontier))
