"""Carry out a plan, and record each of its joins as sparse or dense."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import ONE, UNIT, ZERO, Leaf, Table, View
from plp.circuit.wiring import Binary, Dense, Sparse
from plp.compile.offers import Context, Result, Work
from plp.compile.tables.jointree import Scope, dense_seconds
from plp.compile.tables.plan import Plan, supported
from plp.compile.tables.rows import Overlap, Rows, classify, join_rows
from plp.costs import Costs
from plp.ir.program import Literal
from plp.limits import TooWideError, format_bytes
from plp.theory.factors.graph import CONSTANT, Variable, members

_MOST_PAIRS = 2**31 - 1
_CLASS: Variable = 1 << 40
_MOST_DENSE_AXES = 48


class _Operand(NamedTuple):
    """A table, or a factor that becomes a leaf once its join has chosen a form for it."""

    table: Table | Leaf
    variables: tuple[Variable, ...]
    supported: tuple[Variable, ...]
    rows: Rows


class _Densify(NamedTuple):
    """How a sparse table becomes dense. A leaf without repeats only needs its weights `moved`."""

    wiring: Sparse
    moved: Sequence[int] | None


class _Step(NamedTuple):
    """A join, in terms of places alone, so that it serves wherever the same shapes meet."""

    left: _Densify | None
    right: _Densify | None
    wiring: Binary
    rows: Rows
    places: tuple[int, ...]


class TableCompiler:
    """Compiles the parts of one program, and shares equal joins among them."""

    def __init__(self, context: Context) -> None:
        self._builder, self._costs, self._monitor = context.builder, context.costs, context.monitor
        self._steps: dict[Hashable, _Step] = {}
        self._by_content: dict[Hashable, Rows] = {}
        self._rows_of = cache(Rows.of)

    def run(
        self, plan: Plan, kept: Sequence[Literal], largest: float, sparse: bool = False
    ) -> Work:
        """Give up at a step that handles more than `largest` bytes."""
        handled = refused = 0

        def afford(pairs: int, bytes_each: int) -> None:
            nonlocal handled, refused
            self._monitor.check()
            handled += (size := pairs * bytes_each)
            if size > largest or pairs > _MOST_PAIRS or not self._monitor.fits(size):
                refused = size
                raise TooWideError("a join is too large")

        try:
            if not plan.is_finished:
                raise TooWideError("the plan was given up")
            work = self._joins(plan, kept, afford, sparse)
            while (result := next(work)) is None:
                yield handled * self._costs.per_byte
                handled = 0
        except TooWideError:
            about = "about" if plan.is_finished else "more than"
            memory = max(plan.memory(plan.rows), refused)
            raise TooWideError(
                f"too wide to compile exactly: the best plan found has a width of {about}"
                f" {plan.width} and needs {about} {format_bytes(memory)}",
                needs=memory,
            ) from None
        return result

    def _joins(
        self, plan: Plan, kept: Sequence[Literal], afford: Callable[[int, int], None], sparse: bool
    ) -> Iterator[Result | None]:
        """Pause after each join, and yield the result in the end."""
        builder, nodes = self._builder, plan.tree.nodes
        operands = {
            index: _Operand(
                factor.weights, factor.scope, supported(factor), self._rows_of(factor.layout)
            )
            for index, factor in enumerate(plan.factors)
        }
        leaves = {}
        for variable, index in plan.indicators.items():
            leaves[variable] = builder.leaf(plan.factors[index].weights)
            operands[index] = operands[index]._replace(table=leaves[variable])

        leeway = None if sparse else self._costs.leeway_share * plan.seconds / len(plan.factors)
        sizes = [1]
        stage = self._monitor.current
        stage.done, stage.total = 0, plan.tree.seconds
        for index in plan.tree.upward():
            if (node := nodes[index]).children:
                left, right = map(operands.pop, node.children)
                left, right = self._absorbed(left, right, afford)
                operands[index] = self._join(left, right, node.scope, leeway, afford)
                stage.done += node.seconds
                sizes.append(operands[index].rows.size)
                yield None
        root = self._table(operands.popitem()[1], None)
        if not self._monitor.fits(plan.memory(sizes)):
            raise TooWideError("the tables are too large to evaluate")

        views = {}
        for literal in kept:
            variable, mask = plan.graph.meaning[literal]
            rows = members(mask & 1 if variable == CONSTANT else mask)
            views[literal] = View(leaves[variable], tuple(rows))
        yield Result([root], views=views)

    def _absorbed(
        self, one: _Operand, other: _Operand, afford: Callable[[int, int], None]
    ) -> tuple[_Operand, _Operand]:
        """Return two tables with the same join as these, in fewer pairs.

        Much of what a small table supports, a row of a large one supports already. So the small
        one is first joined with each way that such a row can look on its atoms, and states merge.
        """
        if one.rows.size * other.rows.size < self._costs.absorbing_pairs:
            return one, other
        small, large = sorted((one, other), key=lambda operand: operand.rows.size)
        atoms = [i for i, atom in enumerate(large.supported) if atom in small.supported]
        if small.rows.size < self._costs.absorbing_rows or not 1 < len(atoms) < len(
            large.supported
        ):
            return one, other
        columns = [i for i, variable in enumerate(large.variables) if variable in small.variables]
        labelled, classes = classify(large.rows, columns, atoms)
        looks = _Operand(
            (ONE,) * classes.size,
            (*(large.variables[i] for i in columns), _CLASS),
            tuple(large.supported[i] for i in atoms),
            classes,
        )
        scope = frozenset((*small.variables, *small.supported, _CLASS))
        large = large._replace(variables=(*large.variables, _CLASS), rows=labelled)
        return large, self._join(looks, small, scope, 0, afford)

    def _join(
        self,
        left: _Operand,
        right: _Operand,
        scope: Scope,
        leeway: float | None,
        afford: Callable[[int, int], None],
    ) -> _Operand:
        """Stay sparse if that costs at most `leeway` seconds more; with None, whatever it costs."""
        if left.rows.size < right.rows.size:
            left, right = right, left
        variables, overlap = _meet(left.variables, right.variables, scope)
        atoms, support = _meet(left.supported, right.supported, scope)
        key = left.rows, right.rows, overlap, support, leeway is None
        step = self._steps.get(key)
        if step is None:
            if (
                atoms
                or leeway is None
                or _is_sparse(left.rows, right.rows, overlap, leeway, self._costs)
            ):
                afford(left.rows.size, len(left.variables))
                wiring, rows = join_rows(left.rows, right.rows, overlap, support, afford)
                step = _Step(None, None, wiring, self._intern(rows), overlap.kept)
            else:
                step = _dense_step(left.rows, right.rows, overlap, self._costs)
                step = step._replace(rows=self._intern(step.rows))
                if len(step.places) > _MOST_DENSE_AXES or not self._monitor.fits(
                    8 * step.rows.size
                ):
                    afford(step.rows.size, 8)
            if self._is_worth_remembering(left.rows):
                self._steps[key] = step
        tables = self._table(left, step.left), self._table(right, step.right)
        return _Operand(
            self._builder.join(*tables, step.wiring),
            tuple(map(variables.__getitem__, step.places)),
            tuple(map(atoms.__getitem__, support.kept)),
            step.rows,
        )

    def _intern(self, rows: Rows) -> Rows:
        if not self._is_worth_remembering(rows):
            return rows
        return self._by_content.setdefault(rows.content(), rows)

    def _is_worth_remembering(self, rows: Rows) -> bool:
        words = 1 + len(rows.lengths) // 8
        return rows.listed is None or rows.size * words < self._costs.largest_remembered

    def _table(self, operand: _Operand, densify: _Densify | None) -> Table:
        table = operand.table
        if isinstance(table, tuple):
            if densify and densify.moved:
                return self._builder.leaf(tuple(map((*table, ZERO).__getitem__, densify.moved)))
            table = self._builder.leaf(table)
        return self._builder.join(table, UNIT, densify.wiring) if densify else table


def _meet(
    left: tuple[Variable, ...], right: tuple[Variable, ...], scope: Scope
) -> tuple[tuple[Variable, ...], Overlap]:
    if not left and not right:
        return (), _NO_OVERLAP
    union = left + tuple([variable for variable in right if variable not in left])
    kept = tuple([place for place, variable in enumerate(union) if variable in scope])
    return union, Overlap(tuple(map(union.index, right)), kept)


_NO_OVERLAP = Overlap((), ())


def _union_lengths(left: Rows, right: Rows, overlap: Overlap) -> tuple[int, ...]:
    known = len(left.lengths)
    new = zip(overlap.right, right.lengths, strict=True)
    return (*left.lengths, *(length for place, length in new if place >= known))


def _is_sparse(left: Rows, right: Rows, overlap: Overlap, leeway: float, costs: Costs) -> bool:
    lengths = _union_lengths(left, right, overlap)
    if len(lengths) > _MOST_DENSE_AXES:
        return True
    full = prod(left.lengths), prod(right.lengths)
    density = min(1, left.size / full[0]) * min(1, right.size / full[1])
    if density == 1:
        return False
    entries = sum(full) + prod(lengths[place] for place in overlap.kept)
    pairs = prod(lengths) * density + left.size
    sparse = costs.per_sparse_join + costs.per_sparse_pair * pairs
    return sparse < dense_seconds(costs, prod(lengths), entries) + (
        leeway if density < costs.leeway_density else 0
    )


def _dense_step(left: Rows, right: Rows, overlap: Overlap, costs: Costs) -> _Step:
    """The larger table's own axes stay innermost and in order, so that it is cheap to read."""
    lengths = _union_lengths(left, right, overlap)
    known = len(left.lengths)
    ones = [place for place in range(known) if place in overlap.kept or place in overlap.right]
    others = [place for place in overlap.right if place in overlap.kept or place < known]
    out = sorted(overlap.kept, key=lambda place: (place not in others, place >= known))
    axis = {place: index for index, place in enumerate(sorted({*ones, *others}))}
    wiring = Dense(
        tuple(lengths[place] for place in axis),
        *(tuple(axis[place] for place in places) for places in (ones, others, out)),
    )
    return _Step(
        _densify(left, ones, costs),
        _densify(right, [overlap.right.index(place) for place in others], costs),
        wiring,
        Rows(tuple(lengths[place] for place in out)),
        tuple(out),
    )


def _densify(rows: Rows, columns: Sequence[int], costs: Costs) -> _Densify | None:
    """This also sums out the columns that are not listed."""
    if rows.listed is None:
        return None
    size = prod(rows.lengths[column] for column in columns)
    places, own = rows.places(columns), np.arange(rows.size)
    if size == rows.size and (places == own).all():
        return None
    moved = None
    if size < costs.largest_remembered:
        sources = np.full(size, rows.size)
        sources[places] = own
        moved = sources.tolist() if (sources[places] == own).all() else None
    return _Densify(Sparse(size, own, np.zeros_like(own), places), moved)
