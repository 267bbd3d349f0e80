"""Queries whose formula reads every choice once: such a tree is already a circuit."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import UNIT, CircuitBuilder, Table, View
from plp.circuit.wiring import Sparse
from plp.compile.offers import Job, Offer, Result, at_once
from plp.costs import Costs
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.theory import Node, Theory, literals_of

_BRANCHES = 16
"""A wide choice is narrowed by this factor at a time, in tables that its outcomes share."""

Signed = int
"""A table whose two rows are false and true, or its negation."""


class _Product(NamedTuple):
    """True where all of `literals` hold, and one of `terms` if there are any."""

    literals: Collection[Literal]
    terms: "Sequence[_Product | Body]"


def offers(job: Job) -> Iterator[Offer]:
    """Offer side roots for the queries that rest on nothing observed or joint."""
    part, context = job.part, job.context
    queries = [x for x in part.kept if abs(x) in part.bodies and x not in context.needs.joint]
    entangled = part.given | part.cone(job.joint) if queries else set()
    if not entangled.issuperset(map(abs, queries)):
        formulas = _read_once_formulas(part, entangled, context.costs, context.monitor)
        if queries := [query for query in queries if abs(query) in formulas]:
            run = at_once(lambda: _compile(job, formulas, queries))
            yield Offer("read-once", run, 0.0, takes_evidence=False)


def _compile(job: Job, formulas: dict[Atom, _Product], queries: Sequence[Literal]) -> Result:
    needed = set(map(abs, queries))
    for atom in reversed(formulas):
        if atom in needed:
            needed.update(map(abs, _literals(formulas[atom])))
    gates = _Gates(job.context.builder, len(job.part.ground.names))
    for outcome in sorted(needed.difference(formulas)):
        gates.add_outcome(outcome, job.part.choice_of[outcome])
    for atom in filter(needed.__contains__, formulas):
        if not atom % 1024:
            job.context.monitor.check()
        gates.add(atom, gates.product(formulas[atom]))
    views = {query: gates.view(query) for query in queries}
    return Result((), list(dict.fromkeys(view.table for view in views.values())), views)


def _read_once_formulas(
    part: Theory, entangled: set[Node], costs: Costs, monitor: Monitor
) -> dict[Atom, _Product]:
    """Two operands are independent when no atom or choice that has several uses is under both."""
    unfit = entangled.union(*part.cycles)
    free = {atom: bodies for atom, bodies in part.bodies.items() if atom not in unfit}
    uses = Counter(part.nodes(chain.from_iterable(map(literals_of, free.values()))))
    budget = costs.shared_per_literal * (uses.total() + 10_000)
    shared = {node for node, count in uses.items() if count > 1}
    factored = {}
    for atom, bodies in free.items():
        monitor.check()
        factored[atom] = _factor(bodies, costs.deepest_factoring)
    is_large = len(shared) > costs.many_shared
    in_order = _read_in_order(factored, unfit, part, monitor) if is_large else set()
    if len(in_order) == len(free):
        return factored
    shared_below: dict[Node, set[Node]] = {}
    formulas = {}
    for atom, formula in factored.items():
        monitor.check()
        if budget < 0 and atom in in_order:
            formulas[atom] = formula
            continue
        nodes = part.nodes(_literals(formula))
        if budget < 0 or not unfit.isdisjoint(nodes):
            unfit.add(atom)
            continue
        own = list(filter(shared.__contains__, nodes))
        inherited = [shared_below[node] for node in nodes if node in shared_below]
        below = set(own).union(*inherited)
        budget -= len(below)
        if len(below) < len(own) + sum(map(len, inherited)):
            unfit.add(atom)
        else:
            formulas[atom] = formula
            if below:
                shared_below[atom] = below
    return formulas


def _read_in_order(
    formulas: dict[Atom, _Product], unfit: set[Node], part: Theory, monitor: Monitor
) -> set[Atom]:
    """Return the atoms that pass a stricter test in linear time, as those of a long chain do.

    Choices are numbered as gates first read them, and operands must cover disjoint ranges.
    """
    passed: set[Atom] = set()
    ranges: dict[Node, tuple[int, int]] = {}
    same: dict[Node, Node] = {}
    for atom, formula in formulas.items():
        monitor.check()
        nodes = part.nodes(_literals(formula))
        if any(node in unfit or (node in formulas and node not in passed) for node in nodes):
            continue
        nodes = [same.get(node, node) for node in nodes]
        if len(nodes) == 1:
            same[atom] = nodes[0]
        else:
            covered = sorted(ranges.setdefault(node, (len(ranges),) * 2) for node in nodes)
            if any(left[1] >= right[0] for left, right in pairwise(covered)):
                continue
            ranges[atom] = covered[0][0], covered[-1][1]
        passed.add(atom)
    return passed


def _factor(bodies: Sequence[Body], depth: int) -> _Product:
    """Pull the literals that several bodies share out of them."""
    if len(bodies) == 1:
        return _Product(bodies[0], ())
    common = set(bodies[0]).intersection(*bodies[1:])
    if common:
        bodies = [tuple([literal for literal in body if literal not in common]) for body in bodies]
        if () in bodies:
            return _Product(common, ())
    if not depth or len(set(literals_of(bodies))) == sum(map(len, bodies)):
        return _Product(common, bodies)
    counts = Counter(literals_of(bodies))
    groups = defaultdict(list)
    for body in bodies:
        groups[max(body, key=lambda literal: (counts[literal], literal))].append(body)
    return _Product(common, [_factor(group, depth - 1) for group in groups.values()])


def _literals(formula: _Product) -> Iterable[Literal]:
    found = list(formula.literals)
    for term in formula.terms:
        found += _literals(term) if isinstance(term, _Product) else term
    return found


class _Gates:
    def __init__(self, builder: CircuitBuilder, atoms: int) -> None:
        self._builder = builder
        self._signed: list[Signed] = [0] * (2 * atoms)
        """By literal: a negative one counts from the end."""
        self._narrowed: dict[tuple[Atom, int, int], Table] = {}
        self._both = [[_conjunction(left, right) for right in (0, 1)] for left in (0, 1)]

    def add(self, atom: Atom, table: Signed) -> None:
        self._signed[atom], self._signed[-atom] = table, -table

    def add_outcome(self, outcome: Atom, choice: tuple[Atom, ...]) -> None:
        if len(choice) == 2:
            table = self._builder.leaf(choice)
            self.add(outcome, table if outcome == choice[1] else -table)
        else:
            self.add(outcome, self._block(choice, bisect_left(choice, outcome), 1))

    def _block(self, choice: tuple[Atom, ...], start: int, width: int) -> Table:
        """Return a table with a row for all other outcomes, and then one for each of a block."""
        key, wider = (choice[0], start, width), width * _BRANCHES
        if key not in self._narrowed:
            if wider >= len(choice):
                source, first = self._builder.leaf(choice), start
            else:
                source, first = self._block(choice, start - start % wider, wider), start % wider + 1
            wiring = _rows(first, min(width, len(choice) - start), self._builder.sizes[source])
            self._narrowed[key] = self._builder.join(source, UNIT, wiring)
        return self._narrowed[key]

    def product(self, formula: _Product) -> Signed:
        signed, conjoin = self._signed.__getitem__, self._all
        operands = list(map(signed, formula.literals))
        if formula.terms:
            failures = [
                -self.product(term)
                if isinstance(term, _Product)
                else -conjoin(list(map(signed, term)))
                for term in formula.terms
            ]
            operands.append(-conjoin(failures))
        return conjoin(operands)

    def view(self, literal: Literal) -> View:
        signed = self._signed[literal]
        table: Table = abs(signed)
        if table in self._builder.leaves:  # a viewed leaf would be read by the backward pass
            table = self._builder.join(table, UNIT, _rows(1, 1, 2))
        return View(table, (int(signed > 0),))

    def _all(self, operands: list[Signed]) -> Signed:
        """Make a balanced tree of conjunctions."""
        queue = iter(operands)
        for left in queue:
            if not (right := next(queue, 0)):
                break
            wiring = self._both[left > 0][right > 0]
            operands.append(self._builder.join(abs(left), abs(right), wiring))
        return left


def _conjunction(left_row: int, right_row: int) -> Sparse:
    left, right = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    return Sparse(2, left, right, ((left == left_row) & (right == right_row)).astype(np.intp))


@cache
def _rows(first: int, count: int, size: int) -> Sparse:
    """Keep some consecutive rows, after a row that sums all the others."""
    rows = np.arange(size)
    kept = np.where((first <= rows) & (rows < first + count), rows - first + 1, 0)
    return Sparse(count + 1, rows, np.zeros(size, np.intp), kept)
