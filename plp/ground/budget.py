"""Holds grounding to its bound."""

from collections.abc import Callable, Sized
from operator import itemgetter

from plp.errors import LimitError
from plp.ground.arithmetic import Number, as_term
from plp.hints import Hint
from plp.limits import Monitor
from plp.syntax.terms import Term

_UNITS_BETWEEN_CHECKS = 500
_BITS_PER_UNIT = 128
_SHARES_AT_LOOKS, _LEAST_BEFORE_A_LOOK = (1 / 20, 1 / 8, 1 / 2), 100_000


class Budget:
    """Counts calls, answers, rules and steps. `blame` words the error once there are too many."""

    def __init__(self, monitor: Monitor, rules: Sized, blame: Callable[[], LimitError]) -> None:
        self.monitor, self.rules, self.blame = monitor, rules, blame
        self.limit = monitor.limits.max_grounding
        self.used = self.next_check = 0
        self._reminders: list[tuple[int, Callable[[], None]]] = []

    def remind(self, units: int, action: Callable[[], None]) -> None:
        """Call `action` once, when so many more units have been spent."""
        if units:
            self._reminders.append((self.used + len(self.rules) + units, action))
            self._reminders.sort(key=itemgetter(0), reverse=True)
        else:
            action()

    def refuse_early(self, is_endless: Callable[[], bool]) -> None:
        """Look now and then whether the bound is going to be passed in any case."""

        def look() -> None:
            if is_endless():
                error = self.blame()
                cause = error.message.partition(": ")[2] or "a recursion keeps growing"
                hint = Hint("add a test that ends it; if it does end, raise {max_grounding}")
                raise LimitError(f"grounding does not seem to end: {cause}", error.span, hint)

        for share in _SHARES_AT_LOOKS:
            self.remind(max(int(self.limit * share), _LEAST_BEFORE_A_LOOK), look)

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
            raise self.blame()
        self.next_check = self.used + min(_UNITS_BETWEEN_CHECKS, self.limit - total + 1)
        self.monitor.check()
