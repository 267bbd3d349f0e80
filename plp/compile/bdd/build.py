"""Build the diagram of every gate from the bottom up, within a capacity of nodes."""

import pickle
from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from math import inf, prod
from typing import NamedTuple, TypeAlias

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import DDMemoryError

from plp.compile.bdd.dddmp import exported
from plp.ir.program import Atom, Body, Literal

_NODES_PER_CACHE_ENTRY = 4
"""With a smaller cache an operation can take exponential time without making a node."""
_NODES_PER_CALL = 8
"""A call of the library costs as much as so many nodes."""
_STEADY = 3
"""The doublings of the nodes that a forecast rests on, and the least operations among them."""
_FULL = 0.9
"""From 95% on the library collects garbage in the background, which would not repeat."""


class Gates(NamedTuple):
    """What is to be built. Outside its cycle an atom has one body."""

    bodies: Mapping[Atom, Sequence[Body]]
    components: Sequence[Sequence[Atom]]
    cyclic: Collection[Atom]
    kept: Sequence[Literal]
    shares: Mapping[Atom, float]
    """The share of the progress that each operation of a gate stands for."""


class Built(NamedTuple):
    """The library's text of the modules, the kept literals and then the `inputs`."""

    text: bytes
    postponed: Sequence[Atom]
    """The gates that have been left to `products.py`, in order. In the text they are true."""
    inputs: Sequence[Literal]
    """What else those gates read."""


class Postponing(NamedTuple):
    """Which gates to leave out, with all that read them."""

    least_pairs: float = inf
    """The product of the sizes of a gate's two largest inputs."""
    most_operations: float = 0


Variables: TypeAlias = Sequence[Sequence[Literal]]
"""The values of each, from the top down. Those of a module are its atom and the negation."""


def build(
    gates: Gates,
    variables: Variables,
    capacity: int,
    postponing: Postponing,
    deliver: Callable[[bytes], object],
) -> None:
    """Deliver the diagrams or, if they are too large, the progress, pickled."""
    builder = Builder(gates, variables, capacity, postponing)
    deliver(pickle.dumps(builder.advance(inf) or builder.progress))


class Builder:
    """A variable of k values takes k - 1 levels, and has the value of the first that is true."""

    def __init__(
        self, gates: Gates, variables: Variables, capacity: int, postponing: Postponing
    ) -> None:
        self._gates, self._room = gates, _FULL * capacity
        self._manager = BCDDManager(capacity, capacity // _NODES_PER_CACHE_ENTRY, 1)
        self._functions: dict[Literal, BCDDFunction] = {}
        self._modules: dict[Atom, BCDDFunction] = {}
        """The definition of each module. Its readers get a variable instead."""
        self._true = self._manager.true()
        self._postponing, self._postponed = postponing, set[Atom]()
        self._steps, self._calls = self._run(variables), 0
        self._history: list[float] = []
        """What was spent before each of the `_operations` of the current gate."""
        self._operations = 0
        self.progress = 0.0
        self.spent = 0.0
        """The nodes that have been made, and those that the calls are worth."""

    @property
    def is_full(self) -> bool:
        return self.spent > self._room

    def doublings_ahead(self) -> float:
        """Forecast them for the rest of the current gate, if it has made the last few steadily."""
        history = self._history
        if not (earlier := bisect(history, self.spent / 2**_STEADY)):
            return 0.0
        recent = len(history) - earlier + 1
        return _STEADY * (self._operations - len(history)) / recent if recent >= _STEADY else 0.0

    def advance(self, nodes: float) -> Built | None:
        """Go on until so many are spent. If the end comes first, list the diagrams."""
        manager = self._manager
        try:
            for _ in self._steps:
                self._calls += 1
                self.spent = manager.approx_num_inner_nodes() + _NODES_PER_CALL * self._calls
                if self.is_full or manager.gc_count():
                    break
                if self.spent >= nodes:
                    return None
            else:
                return self._built()
        except DDMemoryError:
            pass
        self.spent = self._room / _FULL
        return None

    def _run(self, variables: Variables) -> Iterator[None]:
        """Pause before each operation that may make many nodes."""
        gates = self._gates
        self._add_variables(variables)
        for atoms in gates.components:
            if (atom := atoms[0]) in gates.cyclic:
                yield from self._fixpoint(atoms)
                continue
            function = self._true
            if not self._postpones(atom):
                function = yield from self._conjunction(gates.bodies[atom][0], gates.shares[atom])
            if atom in self._functions:
                self._modules[atom] = function
            else:
                self._define(atom, function)

    def _postpones(self, gate: Atom) -> bool:
        gates, (least_pairs, most) = self._gates, self._postponing
        if gate in self._postponed or not most:
            return gate in self._postponed
        above, queue = {gate, *self._postponed}, [gate]
        for atom in queue:
            if atom in gates.cyclic or len(above) > most:
                return False
            # The readers of a module get its variable, which is defined from the start.
            if atom not in self._functions:
                queue += self._readers[atom] - above
                above |= self._readers[atom]
        if sum(len(gates.bodies[atom][0]) - 1 for atom in above) > most:
            return False
        sizes = sorted(self._functions[x].node_count() for x in gates.bodies[gate][0])
        if len(sizes) > 1 and prod(sizes[-2:]) >= least_pairs:
            self._postponed = above
        return gate in self._postponed

    @cached_property
    def _readers(self) -> Mapping[Atom, set[Atom]]:
        readers = defaultdict(set)
        for atom, own in self._gates.bodies.items():
            for literal in chain(*own):
                readers[abs(literal)].add(atom)
        return readers

    def _built(self) -> Built:
        gates, missing = self._gates, self._postponed.difference(self._modules)
        postponed = list(filter(self._postponed.__contains__, gates.bodies))
        inputs = [x for gate in postponed for x in gates.bodies[gate][0] if abs(x) not in missing]
        others = map(self._functions.__getitem__, (*gates.kept, *inputs))
        return Built(exported(self._manager, [*self._modules.values(), *others]), postponed, inputs)

    def _add_variables(self, variables: Variables) -> None:
        for *values, last in variables:
            none_yet = self._true
            for value, level in zip(values, self._manager.add_vars(len(values)), strict=True):
                self._define(value, none_yet & self._manager.var(level))
                none_yet &= self._manager.not_var(level)
            self._define(last, none_yet)

    def _conjunction(self, body: Body, share: float = 0) -> Generator[None, None, BCDDFunction]:
        """Take the deepest operand first, so that each goes on top of what need not be copied."""
        operands = map(self._functions.__getitem__, body)
        function, *others = sorted(operands, key=lambda x: -(x.node_level() or 0)) or [self._true]
        self._history, self._operations = [], len(others)
        for operand in others:
            yield
            self._history.append(self.spent)
            function &= operand
            self.progress += share
        return function

    def _fixpoint(self, cycle: Sequence[Atom]) -> Iterator[None]:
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
            fired = yield from self._conjunction(body)
            yield
            grown = self._functions[head] | fired
            if grown != self._functions[head]:
                self._define(head, grown)
                queue += (reader for reader in readers[head] if reader not in waiting)
                waiting.update(readers[head])

    def _define(self, literal: Literal, function: BCDDFunction) -> None:
        self._functions[literal], self._functions[-literal] = function, ~function
