"""When the table compiler gives a plan up."""

from math import inf

from plp.compile.tables.plan import Plan
from plp.limits import Monitor, TooWideError, format_bytes

_MOST_PAIRS = 2**31 - 1
_BYTES_TRIED_AGAINST_THE_PLAN = 3e9
"""Zeros may tame a plan that is predicted not to fit. This much work decides, in seconds."""
_BYTES_TRIED_ON_A_SWEEP = 3e8
_SECONDS_PER_BYTE = 6e-10
_LONGEST_TRIAL = 5
_PEAK_OVER_MEAN = 4
_BYTES_OF_A_JOIN_ON_TRIAL = 1e7
_SHARE_KEPT = 0.2
"""Of the bytes that a join handles, those that stay in the circuit."""


class Budget:
    """Counts work in bytes handled. A `trial` must stay well ahead of a rival's seconds."""

    def __init__(self, plan: Plan, monitor: Monitor, trial: float | None) -> None:
        self._plan, self._monitor = plan, monitor
        self._left = self._at_once = inf
        if trial:
            self._left = min(trial / 2, _LONGEST_TRIAL) / _SECONDS_PER_BYTE
            if not monitor.fits(self._left * _SHARE_KEPT):
                self._left = monitor.memory_left() / _SHARE_KEPT / 2
            mean = self._left / len(plan.factors)
            self._at_once = min(_PEAK_OVER_MEAN * mean, _BYTES_OF_A_JOIN_ON_TRIAL)
        elif not monitor.fits(plan.memory(plan.rows)):
            sweeps = plan.tree.sweeps
            self._left = _BYTES_TRIED_ON_A_SWEEP if sweeps else _BYTES_TRIED_AGAINST_THE_PLAN

    def spend(self, pairs: int, bytes_each: int) -> None:
        size = pairs * bytes_each
        self._left -= size
        self._monitor.check()
        too_large = size > self._at_once or pairs > _MOST_PAIRS
        if self._left < 0 or too_large or not self._monitor.fits(size):
            raise too_wide(self._plan, size)


def too_wide(plan: Plan, at_least: float = 0) -> TooWideError:
    about = "about" if plan.is_finished else "more than"
    needs = max(plan.memory(plan.rows), at_least)
    return TooWideError(
        f"too wide to compile exactly: the best plan found has a width of {about} {plan.width}"
        f" and needs {about} {format_bytes(needs)}",
        needs=needs,
    )
