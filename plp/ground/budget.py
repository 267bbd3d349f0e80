"""Holds grounding to its bound."""

from collections.abc import Callable, Sized

from plp.errors import LimitError
from plp.ground.arithmetic import Number, as_term
from plp.limits import Monitor
from plp.syntax.terms import Term

_UNITS_BETWEEN_CHECKS = 500
_BITS_PER_UNIT = 128


class Budget:
    """Counts calls, answers, rules and steps. `blame` words the error once there are too many."""

    def __init__(self, monitor: Monitor, rules: Sized, blame: Callable[[], LimitError]) -> None:
        self.monitor, self.rules, self.blame = monitor, rules, blame
        self.limit = monitor.limits.max_grounding
        self.used = self.next_check = 0
        self._reminder: tuple[int, Callable[[], None]] | None = None

    def remind(self, units: int, action: Callable[[], None]) -> None:
        """Call `action` once, when so many more units have been spent."""
        if units:
            self._reminder = self.used + len(self.rules) + units, action
        else:
            action()

    def spend(self, units: int) -> None:
        self.used += units
        if self.used >= self.next_check:
            self.check()

    def result(self, value: Number) -> Term:
        """Return the result of arithmetic as a term, and charge for the size of an integer."""
        if type(value) is int:
            self.spend(value.bit_length() // _BITS_PER_UNIT)
        return as_term(value)

    def check(self) -> None:
        total = self.used + len(self.rules)
        if self._reminder and total > self._reminder[0]:
            (_, action), self._reminder = self._reminder, None
            action()
        if total > self.limit:
            raise self.blame()
        self.next_check = self.used + min(_UNITS_BETWEEN_CHECKS, self.limit - total + 1)
        self.monitor.check()
