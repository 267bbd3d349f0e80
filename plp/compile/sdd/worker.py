"""Conjoins clauses in the SDD library, from the leaves of the vtree up. Only this module calls it.

It mostly runs in a child process, so it imports next to nothing of plp.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from operator import and_, or_
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeAlias

from plp.compile.sdd.vtree import Node, Vtree, pairwise_reduce

Clause: TypeAlias = tuple[int, ...]
Group: TypeAlias = tuple[tuple[int, ...], bool]
"""Literals of which at most one holds, and whether one must."""
_Sdd: TypeAlias = Any

_DEAD_NODES_TOLERATED = 500_000


class Schedule(NamedTuple):
    """What to conjoin at each node of the vtree."""

    vtree: Vtree
    clauses: Mapping[Node, Sequence[Clause]]
    groups: Mapping[Node, Group]
    rules: Mapping[int, Sequence[Clause]]
    """The bodies of each variable that is to be the least fixpoint of its cycle."""
    solved: Mapping[Node, Sequence[int]]
    """Where each of those is eliminated."""


def count(
    schedule: Schedule, weights: dict[int, float], asked: Sequence[int]
) -> tuple[float, list[float]]:
    """Return the weighted model count, and the share of it in which each asked literal holds."""
    builder = _Builder(schedule)  # the nodes live only as long as their manager
    counter = builder.conjunction().wmc(log_mode=False)
    for literal, weight in weights.items():
        counter.set_literal_weight(literal, weight)
    total = counter.propagate()
    return total, [counter.literal_pr(literal) if total else 1.0 for literal in asked]


def run(schedule: Schedule, deliver: Callable[[bytes], object]) -> None:
    """Hand the SDD to `deliver`, in the library's format."""
    builder = _Builder(schedule)
    root = builder.conjunction()
    with TemporaryDirectory(prefix="plp-") as folder:
        builder.manager.save(path := os.fsencode(os.path.join(folder, "sdd")), root)
        with open(path, "rb") as file:
            saved = file.read()
    deliver(saved)


class _Builder:
    def __init__(self, schedule: Schedule) -> None:
        import pysdd.sdd as library

        # The library only knows files. They are short-lived, so that a killed run leaves none.
        with TemporaryDirectory(prefix="plp-") as folder:
            with open(path := os.fsencode(os.path.join(folder, "vtree")), "w") as text:
                text.write(str(schedule.vtree))
            self.manager = library.SddManager.from_vtree(library.Vtree.from_file(path))
        self._schedule, vtree = schedule, schedule.vtree
        self._place = {
            variable: vtree.positions[leaf] for leaf, variable in vtree.variables.items()
        }
        self._legal = {node: self._one_of(group) for node, group in schedule.groups.items()}
        self._group_of = {abs(x): node for node, (own, _) in schedule.groups.items() for x in own}
        self._equations = {
            head: pairwise_reduce(
                or_, [self.manager.false(), *(self._gate(and_, x) for x in bodies)]
            )
            for head, bodies in schedule.rules.items()
        }
        self._readers: defaultdict[int, set[int]] = defaultdict(set)
        self._reads = {head: set().union(*bodies) for head, bodies in schedule.rules.items()}
        for head, reads in self._reads.items():
            reads &= schedule.rules.keys()
            for premise in reads:
                self._readers[premise].add(head)

    def conjunction(self) -> _Sdd:
        """A group's constraint comes with each clause on it, so that no illegal case is built."""
        schedule, manager, below = self._schedule, self.manager, dict[Node, _Sdd]()
        for node, pair in enumerate(schedule.vtree.children):
            clauses = schedule.clauses.get(node, ())
            groups = {
                node,
                *(self._group_of.get(abs(x), node) for clause in clauses for x in clause),
            }
            sdd = manager.true()
            for group in sorted(groups & self._legal.keys()):
                sdd &= self._legal[group]
            if clauses:
                ordered = sorted(clauses, key=lambda x: max(map(self._position, x), default=0))
                sdd = pairwise_reduce(and_, [sdd & self._gate(or_, clause) for clause in ordered])
            for head in schedule.solved.get(node, ()):
                sdd &= self._eliminate(head)
            for child in pair or ():
                sdd &= below.pop(child)
            below[node] = sdd
            if manager.dead_count() > max(_DEAD_NODES_TOLERATED, manager.live_count()):
                manager.garbage_collect()
        return sdd

    def _eliminate(self, head: int) -> _Sdd:
        """Return the head's definition by the later variables of its cycle (Gaussian elimination).

        The least solution of `a = f(a, rest)` is `f(false, rest)`, which then stands for `a`.
        """
        manager, equations = self.manager, self._equations
        solution = manager.condition(-head, equations.pop(head))
        premises = self._reads.pop(head) & equations.keys()
        for reader in sorted(self._readers.pop(head, set()) & equations.keys()):
            never, always = (manager.condition(x, equations[reader]) for x in (-head, head))
            equations[reader] = manager.condition(-reader, never | (solution & always))
            self._reads[reader] |= premises
            for premise in premises:
                self._readers[premise].add(reader)
        holds = manager.literal(head)
        return (holds & solution) | (~holds & ~solution)

    def _position(self, literal: int) -> int:
        return self._place[abs(literal)]

    def _gate(self, combine: Callable[[_Sdd, _Sdd], _Sdd], literals: Sequence[int]) -> _Sdd:
        """Combine neighbours in the vtree first, so that partial results stay local."""
        operands = list(map(self.manager.literal, sorted(literals, key=self._position)))
        neutral = self.manager.true() if combine is and_ else self.manager.false()
        return pairwise_reduce(combine, operands or [neutral])

    def _one_of(self, group: Group) -> _Sdd:
        def merge(left: tuple[_Sdd, _Sdd], right: tuple[_Sdd, _Sdd]) -> tuple[_Sdd, _Sdd]:
            return left[0] & right[0], (left[1] & right[0]) | (left[0] & right[1])

        none, one = pairwise_reduce(merge, [(~x, x) for x in map(self.manager.literal, group[0])])
        return one if group[1] else one | none
