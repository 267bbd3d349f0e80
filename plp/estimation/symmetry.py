"""Merges the states of a search that differ only by interchangeable atoms of a cycle.

Two atoms are interchangeable if swapping them, with their rules' own coins, leaves the program as
it is. In a network where all stations are alike, only how many have been reached then matters.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from plp.ir.program import Atom, Literal

Coin: TypeAlias = tuple[float, float, int]
"""The probabilities that a literal holds and that it fails, and the number of rules that read it.

There is one rule, or two that make a link both ways.
"""
Item: TypeAlias = Literal | Coin

_LEAST_CLASS = 3
_MOST_RIVALS = 16
"""The classes that an atom is tried in, which keeps the search for them linear."""


class Rule(NamedTuple):
    head: Atom
    body: frozenset[Item]

    def renamed(self, names: Mapping[Item, Item]) -> "Rule":
        head = names.get(self.head, self.head)
        assert isinstance(head, int)
        return Rule(head, frozenset(names.get(x, x) for x in self.body))


class Symmetry:
    """A state has a bit for each of the places, which are the items of the rules."""

    def __init__(self, places: Sequence[tuple[Rule, Item]], classes: list[list[Atom]]) -> None:
        number: dict[Item, int] = {x: i for i, x in enumerate(x for own in classes for x in own)}
        outside = len(number)
        shapes: dict[Hashable, int] = {}
        self.sources = [0] * (outside + 1)
        """The bits of the rules that read no such atom, and then of those that read each."""
        rows = []
        for bit, (rule, item) in enumerate(places):
            read = next((x for x in rule.body if x in number), 0)
            source, head = number.get(read, outside), number.get(rule.head, outside)
            self.sources[(source + 1) % (outside + 1)] |= 1 << bit
            own = None if rule.head in number else rule.head
            shape = own, rule.body - {read}, None if item == read else item
            is_fixed = source == head == outside
            rows.append(
                (0 if is_fixed else shapes.setdefault(shape, len(shapes) + 1), head, source)
            )
        shape_of, head_of, source_of = np.array(rows).T
        self._moving = moving = np.flatnonzero(shape_of)
        self._heads, self._sources = head_of[moving], source_of[moving]
        self._shapes, self._size = shape_of[moving] * (outside + 1), len(places)
        self._bits = np.zeros((len(shapes) + 1) * (outside + 1) ** 2, np.int32)
        self._bits[(self._shapes + self._heads) * (outside + 1) + self._sources] = moving
        marks = np.random.default_rng(0).integers(1 << 20, 1 << 21, (2, len(shapes) + 1))
        self._marks = marks[:, shape_of[moving]].astype(float)
        self._classes = np.repeat(range(len(classes) + 1), [*map(len, classes), 1])

    def canonical(self, state: int) -> int:
        """Return the state with its atoms sorted by how much is left of their rules."""
        packed = np.frombuffer(state.to_bytes((self._size + 7) // 8, "little"), np.uint8)
        bits, count = np.unpackbits(packed, bitorder="little"), len(self._classes)
        live = bits[self._moving].view(bool).nonzero()[0]
        heads, sources = self._heads[live], self._sources[live]
        left = np.bincount(heads, self._marks[0][live], count)
        left = left + np.bincount(sources, self._marks[1][live], count)
        rank = np.lexsort((left, self._classes)).argsort()
        bits[self._moving] = 0
        bits[self._bits[(self._shapes[live] + rank[heads]) * count + rank[sources]]] = 1
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def symmetry(places: Sequence[tuple[Rule, Item]], atoms: Iterable[Atom]) -> Symmetry | None:
    """Return the symmetry among these atoms, if any, where no body has two or negates one."""
    if len(set(places)) < len(places):  # equal rules could not be told apart
        return None
    rules, about = {rule for rule, _ in places}, defaultdict[Atom, list[Rule]](list)
    for rule in rules:
        for x in {rule.head, *(abs(x) for x in rule.body if isinstance(x, int))}:
            about[x].append(rule)

    def are_alike(a: Atom, b: Atom) -> bool:
        swap: dict[Item, Item] = {a: b, b: a, -a: -b, -b: -a}
        return all(rule.renamed(swap) in rules for x in (a, b) for rule in about[x])

    by_size = defaultdict[int, list[list[Atom]]](list)
    for atom in atoms:
        rivals = by_size[len(about[atom])]
        if own := next((x for x in rivals[:_MOST_RIVALS] if are_alike(atom, x[0])), None):
            own.append(atom)
        else:
            rivals.append([atom])
    classes = [own for rivals in by_size.values() for own in rivals if len(own) >= _LEAST_CLASS]
    members = {x for own in classes for x in own}
    negated = {-x for x in members}
    if not classes or any(len(x.body & members) > 1 or x.body & negated for x in rules):
        return None
    return Symmetry(places, classes)
