"""Exact samples: each is drawn from the roots down, and many go down together."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.circuit import Circuit, Table
from plp.circuit.top_down import Interior, ProductsByRow, log_total, summed
from plp.circuit.wiring import Block, Indices, Values, Wiring
from plp.ir.program import Literal
from plp.limits import Monitor

Truths: TypeAlias = NDArray[np.bool_]

_PRODUCTS_AT_ONCE = 1 << 21
_LONGEST_SCAN = 8


class Sampler:
    """Draws worlds of a joint circuit by their weight, and tells where some literals hold."""

    def __init__(
        self, circuit: Circuit, weights: Values, literals: Sequence[Literal], monitor: Monitor
    ) -> None:
        self._circuit, self._literals, self._monitor = circuit, literals, monitor
        self._fold = summed(circuit, weights, monitor)
        self.log_evidence = log_total(self._fold)
        self._by_row = ProductsByRow()
        self._interiors: dict[Table, Interior] = {}
        self._wanted = circuit.above(circuit.view(literal).table for literal in literals)

    def draw(self, count: int, rng: np.random.Generator) -> Truths:
        """Return a row for each literal, and a column for each sample."""
        circuit, wanted = self._circuit, self._wanted
        rows: dict[Table, Indices] = {}
        for root in filter(wanted.__contains__, circuit.roots):
            every = np.arange(circuit.sizes[root])
            first = np.zeros(count, np.intp)
            rows[root] = _pick(
                self._logs(self._fold.values[root], every), np.array([len(every)]), first, rng
            )
        for table in sorted(wanted.intersection(circuit.joins), reverse=True):
            self._monitor.check()
            operands, wiring = circuit.joins[table]
            if isinstance(wiring, Block):
                rows |= self._through(table, operands, wiring, rows.pop(table), rng)
                continue
            left, right = (self._fold.values[read] for read in operands)
            below = zip(
                operands, self._step(wiring, left, right, rows.pop(table), rng), strict=True
            )
            rows |= {read: picked for read, picked in below if read in wanted}
        truths = np.empty((len(self._literals), count), bool)
        for place, literal in enumerate(self._literals):
            holds = circuit.truth(literal).astype(bool)
            truths[place] = holds.take(rows[circuit.view(literal).table])
        return truths

    def _through(
        self,
        table: Table,
        operands: Sequence[Table],
        block: Block,
        rows: Indices,
        rng: np.random.Generator,
    ) -> dict[Table, Indices]:
        """Return for each sample the rows of the wanted operands that its row of a block uses."""
        if table not in self._interiors:
            self._interiors[table] = Interior.of(self._fold, operands, block)
        values, tables, rows_of = self._interiors[table]
        wanted = np.array(sorted(self._wanted.intersection(operands)))
        is_wanted, found = np.isin(tables, wanted), np.zeros((len(wanted), len(rows)), np.int32)
        samples, nodes = np.arange(len(rows)), block.outputs[rows]
        while len(nodes):
            self._monitor.check()
            is_gate = nodes >= block.sources
            ended = np.flatnonzero(~is_gate)
            ended = ended[is_wanted[nodes[ended]]]
            found[wanted.searchsorted(tables[nodes[ended]]), samples[ended]] = rows_of[nodes[ended]]
            samples, nodes = np.tile(samples[is_gate], 2), nodes[is_gate]
            if len(nodes):
                nodes = np.concatenate(self._step(block, values, values, nodes, rng))
        return dict(zip(wanted.tolist(), found, strict=True))

    def _step(
        self, wiring: Wiring, left: Values, right: Values, rows: Indices, rng: np.random.Generator
    ) -> tuple[Indices, Indices]:
        """Return for each sample the rows of the two operands that its own row comes from."""
        products = self._by_row[wiring]
        distinct, groups = _distinct(rows, len(left) if isinstance(wiring, Block) else wiring.size)
        if len(distinct) > 1 and len(distinct) * products.most > _PRODUCTS_AT_ONCE:
            both = np.empty((2, len(rows)), np.intp)
            low = groups < len(distinct) // 2
            for half in (low, ~low):
                both[:, half] = self._step(wiring, left, right, rows[half], rng)
            return both[0], both[1]
        counts, lefts, rights = products(distinct)
        picks = _pick(self._logs(left, lefts) + self._logs(right, rights), counts, groups, rng)
        return lefts.take(picks), rights.take(picks)

    def _logs(self, values: Values, rows: Indices) -> Values:
        with np.errstate(divide="ignore"):
            return self._fold.semiring.log(values.take(rows))


def _distinct(rows: Indices, size: int) -> tuple[Indices, Indices]:
    """Do what `np.unique` does with its inverse, but without sorting where the table is small."""
    if size > 8 * len(rows):
        return np.unique(rows, return_inverse=True)
    used = np.zeros(size, bool)
    used[rows] = True
    distinct = np.flatnonzero(used)
    return distinct, rows if len(distinct) == size else (np.cumsum(used) - 1).take(rows)


def _pick(logs: Values, counts: Indices, groups: Indices, rng: np.random.Generator) -> Indices:
    """Pick for each sample a term of its group, by its weight. Groups lie one after the other."""
    group_of = np.arange(len(counts)).repeat(counts)
    terms = np.exp(logs - np.maximum.reduceat(logs, np.cumsum(counts) - counts)[group_of])
    possible = np.flatnonzero(terms)
    if len(possible) == len(counts):
        return possible.take(groups)
    terms, group_of = terms[possible], group_of[possible]
    counts = np.bincount(group_of)
    ends = np.cumsum(counts)
    bounds = np.cumsum(terms / np.bincount(group_of, terms)[group_of]) - group_of
    bounds[ends - 1] = 1
    chance = rng.random(len(groups))
    if counts.max() > _LONGEST_SCAN:
        picks = np.searchsorted(bounds + group_of, chance + groups, side="right")
        picks = picks.clip((ends - counts).take(groups), ends.take(groups) - 1)
    else:
        picks = (ends - counts).take(groups)
        for _ in range(counts.max() - 1):
            picks += bounds.take(picks) <= chance
    return possible.take(picks)
