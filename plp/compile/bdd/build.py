"""Build the diagram of every gate from the bottom up, within a capacity of nodes."""

import pickle
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

import numpy as np
from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import DDMemoryError

from plp.circuit.wiring import Indices
from plp.ir.program import Atom, Body, Literal

T = TypeVar("T")

_NODES_PER_CACHE_ENTRY = 4
"""With a smaller cache an operation can take exponential time without making a node."""
_NODES_PER_CALL = 8
"""A call of the library costs as much as so many nodes."""
_FULL = 0.9
"""From 95% on the library collects garbage in the background, which would not repeat."""


class Diagram(NamedTuple):
    """Shared diagrams with complement edges. An edge is twice a node, plus one if it negates it.

    Node 0 is true, and the others lie level by level from the bottom up.
    """

    levels: Indices
    children: Indices
    """The edges of each node, for its variable being true and false."""
    roots: Sequence[int]
    """The edge of each function."""


class Gates(NamedTuple):
    """What is to be built. Outside its cycle an atom has one body."""

    bodies: Mapping[Atom, Sequence[Body]]
    components: Sequence[Sequence[Atom]]
    cyclic: Collection[Atom]
    kept: Sequence[Literal]
    variables: Sequence[Sequence[Literal]]
    """The values of each, from the top down. Those of a module are its atom and the negation."""


def build(
    gates: Gates, read: Callable[[Path], object], capacity: int, deliver: Callable[[bytes], object]
) -> None:
    """Deliver what `read` makes of the diagrams of the modules and the kept literals, pickled.

    If they are too large, deliver the share of the inputs that have been combined.
    """
    builder = _Builder(gates, capacity)
    try:
        builder.run()
    except (DDMemoryError, _Full):
        deliver(pickle.dumps(builder.progress))
    else:
        deliver(pickle.dumps(builder.export(read)))


class _Full(Exception):
    pass


class _Builder:
    """A variable of k values takes k - 1 levels, and has the value of the first that is true."""

    def __init__(self, gates: Gates, capacity: int) -> None:
        self._gates, self._room = gates, _FULL * capacity
        self._manager = BCDDManager(capacity, capacity // _NODES_PER_CACHE_ENTRY, 1)
        self._functions: dict[Literal, BCDDFunction] = {}
        self._modules: dict[Atom, BCDDFunction] = {}
        """The definition of each module. Its readers get a variable instead."""
        self._true = self._manager.true()
        self.progress = 0.0

    def run(self) -> None:
        gates = self._gates
        inputs = sum(map(len, chain.from_iterable(gates.bodies.values())))
        self._add_variables()
        for atoms in gates.components:
            if atoms[0] in gates.cyclic:
                self._fixpoint(atoms)
                continue
            function = self._conjunction(gates.bodies[atoms[0]][0], 1 / (inputs + 1))
            if atoms[0] in self._functions:
                self._modules[atoms[0]] = function
            else:
                self._define(atoms[0], function)

    def _add_variables(self) -> None:
        for *values, last in self._gates.variables:
            none_yet = self._true
            for value, level in zip(values, self._manager.add_vars(len(values)), strict=True):
                self._define(value, none_yet & self._manager.var(level))
                none_yet &= self._manager.not_var(level)
            self._define(last, none_yet)

    def _conjunction(self, body: Body, progress: float = 0) -> BCDDFunction:
        """Take the deepest operand first, so that each goes on top of what need not be copied."""
        function, operands = self._true, map(self._functions.__getitem__, body)
        for operand in sorted(operands, key=lambda x: -(x.node_level() or 0)):
            function &= operand
            self._room -= _NODES_PER_CALL
            if self._manager.approx_num_inner_nodes() > self._room or self._manager.gc_count():
                raise _Full
            self.progress += progress
        return function

    def _fixpoint(self, cycle: Sequence[Atom]) -> None:
        """Start from false, and fire each rule again whenever one of its premises has grown."""
        rules = [(atom, body) for atom in cycle for body in self._gates.bodies[atom]]
        readers: dict[Literal, list[tuple[Atom, Body]]] = {atom: [] for atom in cycle}
        for rule in rules:
            for premise in filter(readers.__contains__, rule[1]):
                readers[premise].append(rule)
        for atom in cycle:
            self._define(atom, ~self._true)
        queue, waiting = deque(rules), set(rules)
        while queue:
            waiting.discard(rule := queue.popleft())
            head, body = rule
            grown = self._functions[head] | self._conjunction(body)
            if grown != self._functions[head]:
                self._define(head, grown)
                queue += (reader for reader in readers[head] if reader not in waiting)
                waiting.update(readers[head])

    def _define(self, literal: Literal, function: BCDDFunction) -> None:
        self._functions[literal], self._functions[-literal] = function, ~function

    def export(self, read: Callable[[Path], T]) -> T:
        kept = map(self._functions.__getitem__, self._gates.kept)
        return exported(self._manager, [*self._modules.values(), *kept], read)


def exported(manager: BCDDManager, roots: Sequence[BCDDFunction], read: Callable[[Path], T]) -> T:
    with TemporaryDirectory(prefix="plp-") as folder:
        manager.export_dddmp(path := Path(folder, "diagram"), roots, ascii=True)
        return read(path)


def read_diagram(path: Path) -> Diagram:
    """Read DDDMP, in which nodes count from 1 and a variable is its place in the support."""
    with path.open() as lines:
        words = takewhile([".nodes"].__ne__, map(str.split, lines))
        header = {key: values for key, *values in words}
    count = int(header[".nnodes"][0])
    nodes = np.zeros((count, 3), np.int32)
    if count > 1:
        skipped = len(header) + 2
        nodes[1:] = np.loadtxt(
            path, np.int32, delimiter=" ", skiprows=skipped, usecols=(1, 2, 3), max_rows=count - 1
        )
    levels = np.array([*header[".permids"], 0], np.int32)[nodes[:, 0]]
    levels[0] = int(header[".nvars"][0])
    edges = _edges(np.array(header[".rootids"], np.int32)).tolist()
    return Diagram(levels, _edges(nodes[:, 1:]), edges)


def _edges(signed: Indices) -> Indices:
    edges: Indices = 2 * np.abs(signed) - 2 + (signed < 0)
    return edges
