"""Disjoint sets of any hashable things."""

from collections.abc import Hashable, Iterable


class Partition:
    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}

    def find(self, member: Hashable) -> Hashable:
        """Return the member that stands for this one's set."""
        while member in self._parent:
            member = self._parent[member]
        return member

    def join(self, members: Iterable[Hashable]) -> None:
        roots = list(dict.fromkeys(map(self.find, members)))
        self._parent.update((root, roots[-1]) for root in roots[:-1])
