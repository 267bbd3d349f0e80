"""The operator table."""

from collections.abc import Iterable
from typing import NamedTuple

_STANDARD = (
    (1200, "xfx", ":- <- -->"),
    (1200, "fx", ":- ?-"),
    (1100, "xfy", "; |"),
    (1050, "xfy", "-> *->"),
    (1000, "xfy", ", &"),
    (990, "xfx", ":: ~"),
    (900, "fy", r"\+ not"),
    (900, "fx", "~"),
    (700, "xfx", r"= \= == \== =@= \=@= =.. is =:= =\= < > =< >= @< @> @=< @>= as"),
    (700, "xfx", "~= ~== ~=/= ~< ~=< ~> ~>="),
    (700, "yfx", "=>"),
    (600, "xfy", ":"),
    (500, "yfx", r"+ - /\ \/ xor # ><"),
    (400, "yfx", "* / // mod rem div rdiv << >>"),
    (200, "xfy", "** ^"),
    (200, "fy", "- + \\ \\\\ ~="),
)
_FIXED = frozenset((",", ";", "|", ":-", "::", "\\+"))  # these give a clause its shape

TYPES = ("xfx", "xfy", "yfx", "fx", "fy", "xf", "yf")
AGGREGATE = "<>"
"""`avg<X>` is read as `'<>'(avg, X)`."""


class Operator(NamedTuple):
    """`left` and `right` are the highest priorities that its operands may have."""

    priority: int
    left: int
    right: int


class Operators:
    """The standard operators, and those that a program declares."""

    def __init__(self, declared: Iterable[tuple[int, str, str]] = ()) -> None:
        self.prefix: dict[str, Operator] = {}
        self.infix: dict[str, Operator] = {}
        self.postfix: dict[str, Operator] = {}
        self.declared: list[tuple[int, str, str]] = []
        for priority, kind, names in _STANDARD:
            for name in names.split():
                self._enter(priority, kind, name)
        for declaration in declared:
            self.declare(*declaration)

    def declare(self, priority: int, kind: str, name: str) -> None:
        """Declare an operator as `op/3` does: priority 0 removes it."""
        if name not in _FIXED:
            self.declared.append((priority, kind, name))
            self._enter(priority, kind, name)

    def _enter(self, priority: int, kind: str, name: str) -> None:
        table = self.infix if len(kind) == 3 else self.prefix if kind[0] == "f" else self.postfix
        if priority:
            left, right = priority - (kind[0] != "y"), priority - (kind[-1] != "y")
            table[name] = Operator(priority, left, right)
        else:
            table.pop(name, None)

    def __contains__(self, name: str) -> bool:
        return name in self.infix or name in self.prefix or name in self.postfix


STANDARD = Operators()
