"""Lawler's enumeration of the best descents: each follows from a better one by one more detour."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush, nsmallest
from itertools import count, islice
from math import inf
from typing import Any, TypeAlias

Options: TypeAlias = Sequence[tuple[Any, ...]]
"""What one step of a descent can do, each led by its cost, the cheapest first."""
_Path: TypeAlias = tuple[tuple[int, int], ...]
"""The steps that do not take their cheapest option, ascending, and the ranks that they take."""


class Detours:
    """The descents that are still to be made. Of those that follow from one, `most` are kept."""

    def __init__(self, most: int) -> None:
        self._most, self._hopeless = most, inf
        self._age: Iterator[int] = count(0, -1)
        self._latest: tuple[float, int, _Path] = (0.0, next(self._age), ())
        self._queue: list[tuple[float, int, _Path]] = [self._latest]
        self.is_whole = True
        """Whether no descent has been dropped."""

    def __bool__(self) -> bool:
        return bool(self._queue)

    def pop(self) -> tuple[float, dict[int, int]]:
        """Return the next descent's cost above the best one's, and its non-zero ranks by step."""
        loss, _, path = self._latest = heappop(self._queue)
        return loss, dict(path)

    def follow(self, steps: Sequence[Options]) -> None:
        """Add what follows from the latest descent, whose steps had these options."""
        loss, _, path = self._latest
        last, rank = path[-1] if path else (-1, 0)
        if path and rank + 1 < len(options := steps[last]):
            more = loss + options[rank + 1][0] - options[rank][0]
            self._push(more, (*path[:-1], (last, rank + 1)))
        seconds = [
            (more, step)
            for step, options in islice(enumerate(steps), last + 1, None)
            if len(options) > 1 and (more := loss + options[1][0] - options[0][0]) < self._hopeless
        ]
        self.is_whole &= len(seconds) <= self._most
        for more, step in nsmallest(self._most, seconds):
            self._push(more, (*path, (step, 1)))

    def keep(self, wanted: int) -> None:
        """No more than so many will be popped, so worse ones need no memory."""
        if len(self._queue) > 2 * wanted:
            self._queue, self.is_whole = nsmallest(wanted, self._queue), False
            self._hopeless = self._queue[-1][0]

    def _push(self, loss: float, path: _Path) -> None:
        heappush(self._queue, (loss, next(self._age), path))
