"""Writes down Boolean operations for the worker, in an order that suits the vtree."""

from collections.abc import Iterable

from plp.compile.sdd.vtree import pairwise_reduce
from plp.compile.sdd.worker import AND, OR, SOLVE, Equations, Gate, Job, Operation

TOP: Gate = 1
BOTTOM: Gate = -1


def bit_gate(bit: int) -> Gate:
    return bit + 1


class Gates:
    def __init__(self, bits: int) -> None:
        self._bits = bits
        self._gates: dict[Operation, Gate] = {}
        self._systems: list[Equations] = []
        self._last_bit = [0, *range(bits + 1)]

    def job(self, result: Gate) -> Job:
        return self._bits, list(self._gates), self._systems, result

    def both(self, left: Gate, right: Gate) -> Gate:
        return self._apply(AND, TOP, left, right)

    def either(self, left: Gate, right: Gate) -> Gate:
        return self._apply(OR, BOTTOM, left, right)

    def all_of(self, operands: Iterable[Gate]) -> Gate:
        return pairwise_reduce(self.both, self._in_vtree_order(operands) or [TOP])

    def any_of(self, operands: Iterable[Gate]) -> Gate:
        return pairwise_reduce(self.either, self._in_vtree_order(operands) or [BOTTOM])

    def least_solution(self, system: Equations) -> list[Gate]:
        conditions = (abs(condition) for rules in system for condition, _ in rules)
        last_bit = max(map(self._last_bit.__getitem__, conditions), default=0)
        first = len(self._last_bit)
        for unknown in range(len(system)):
            self._gates[SOLVE, len(self._systems), unknown] = first + unknown
        self._last_bit += [last_bit] * len(system)
        self._systems.append(system)
        return list(range(first, len(self._last_bit)))

    def _in_vtree_order(self, operands: Iterable[Gate]) -> list[Gate]:
        """Neighbours in the vtree are combined first, so partial results stay local."""
        last_bit = self._last_bit
        return sorted(operands, key=lambda gate: last_bit[abs(gate)])

    def _apply(self, kind: int, neutral: Gate, left: Gate, right: Gate) -> Gate:
        if left in (neutral, right) or right == -neutral:
            return right
        if right == neutral or left == -neutral:
            return left
        last_bit = self._last_bit
        gate = self._gates.setdefault((kind, left, right), len(last_bit))
        if gate == len(last_bit):
            last_bit.append(max(last_bit[abs(left)], last_bit[abs(right)]))
        return gate
