"""Holds grounding to its bound."""

from collections.abc import Callable, Sized

from plp.errors import LimitError
from plp.limits import Monitor

_UNITS_BETWEEN_CHECKS = 500
_BITS_PER_UNIT = 128


class Budget:
    """Counts calls, answers, rules and steps. `blame` words the error once there are too many."""

    def __init__(self, monitor: Monitor, rules: Sized, blame: Callable[[], LimitError]) -> None:
        self.monitor, self.rules, self.blame = monitor, rules, blame
        self.limit = monitor.limits.max_grounding
        self.used = self.next_check = 0

    def spend(self, units: int) -> None:
        self.used += units
        if self.used >= self.next_check:
            self.check()

    def spend_on_integer(self, value: int) -> None:
        self.spend(value.bit_length() // _BITS_PER_UNIT)

    def check(self) -> None:
        total = self.used + len(self.rules)
        if total > self.limit:
            raise self.blame()
        self.next_check = self.used + min(_UNITS_BETWEEN_CHECKS, self.limit - total + 1)
        self.monitor.check()
