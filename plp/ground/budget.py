"""Holds grounding to its bound."""

from collections.abc import Callable, Sized
from operator import itemgetter

from plp.errors import LimitError
from plp.ground.arithmetic import Number, as_term
from plp.limits import Monitor
from plp.syntax.terms import Term

_UNITS_BETWEEN_CHECKS = 500
_BITS_PER_UNIT = 128
_SHARE_AT_FIRST_LOOK, _LEAST_BEFORE_A_LOOK, _BETWEEN_LOOKS = 1 / 200, 50_000, 3


class Budget:
    """Counts calls, answers, rules and steps. `blame` words the error once there are too many.

    Now and then it asks `is_endless` whether the bound is going to be passed in any case.
    """

    def __init__(
        self,
        monitor: Monitor,
        rules: Sized,
        blame: Callable[[bool], LimitError],
        is_endless: Callable[[], bool],
    ) -> None:
        self.monitor, self.rules, self.blame, self._is_endless = monitor, rules, blame, is_endless
        self.limit = monitor.limits.max_grounding
        self.used = self.next_check = 0
        self._checks = 0
        self._next_look = max(self.limit * _SHARE_AT_FIRST_LOOK, _LEAST_BEFORE_A_LOOK)
        self._reminders: list[tuple[int, Callable[[], None]]] = []

    def remind(self, units: int, action: Callable[[], None]) -> None:
        """Call `action` once, when so many more units have been spent."""
        if units:
            self._reminders.append((self.used + len(self.rules) + units, action))
            self._reminders.sort(key=itemgetter(0), reverse=True)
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
        while self._reminders and total > self._reminders[-1][0]:
            self._reminders.pop()[1]()
        if total > self.limit:
            raise self.blame(False)
        self._checks += 1  # they also measure the work that finds nothing new, and is not charged
        if (effort := max(total, self._checks * _UNITS_BETWEEN_CHECKS)) > self._next_look:
            self._next_look = effort * _BETWEEN_LOOKS
            if self._is_endless():
                raise self.blame(True)
        self.next_check = self.used + min(_UNITS_BETWEEN_CHECKS, self.limit - total + 1)
        self.monitor.check()
