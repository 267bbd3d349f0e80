"""Python code that builds, matches and evaluates the terms of a clause.

In the code `v3` is variable 3 of the clause, `c0` is a constant and `t1` is a temporary.
"""

from collections.abc import Iterable

from plp.ground.arithmetic import FUNCTIONS, evaluate
from plp.syntax.terms import (
    Real,
    Struct,
    Term,
    Var,
    arguments,
    is_ground,
    signature,
    variables,
)

_LARGEST_TERM = 30
_INFIX = {"+": "+", "-": "-", "*": "*", "/": "/", "//": "//", "mod": "%"}
_DIVISIONS = ("//", 2), ("mod", 2)
"""On large integers these take too long as one step of Python's."""


def _is_small_integer(term: Term) -> bool:
    return type(term) is int and abs(term) < 1 << 64


def is_small(term: Term) -> bool:
    """Return whether the code for the term stays small, also where it repeats a subterm."""
    pending = [term]
    for term in pending:
        if type(term) is Struct and not term.ground:
            pending += term.args
            if len(pending) > _LARGEST_TERM:
                return False
    return True


def tuple_of(items: Iterable[str]) -> str:
    return f"({''.join(item + ', ' for item in items)})"


class Snippets:
    def __init__(self, size: int) -> None:
        self.size = size
        """The number of variables in the clause."""
        self.lines: list[str] = []
        self.constants: list[object] = []
        self.known: set[Var] = set()
        """The variables that are ground at this point of the code. All others are free."""
        self.depth = self.temporaries = 0

    def emit(self, line: str) -> None:
        self.lines.append(" " * self.depth + line)
        self.depth += line.endswith(":")

    def constant(self, value: object) -> str:
        self.constants.append(value)
        return f"c{len(self.constants) - 1}"

    def temporary(self) -> str:
        self.temporaries += 1
        return f"t{self.temporaries}"

    def is_given(self, term: Term) -> bool:
        return is_ground(term) or self.known.issuperset(variables([term]))

    def env(self) -> str:
        indices = {var.index for var in self.known}
        values = (f"v{i}" if i in indices else "None" for i in range(self.size))
        return f"[{', '.join(values)}]"

    def value(self, term: Term) -> str:
        if type(term) is Var:
            return f"v{term.index}"
        if type(term) is Struct and not term.ground:
            return f"struct({self.constant(term.name)}, {self.values(term.args)})"
        return self.constant(term)

    def values(self, terms: Iterable[Term]) -> str:
        return tuple_of(map(self.value, terms))

    def number(self, term: Term, evaluator: str = "evaluate") -> str:
        if type(term) is Var:
            return f"(v{term.index} if type(v{term.index}) is int else {evaluator}(v{term.index}))"
        if isinstance(term, int | Real):
            return self.constant(evaluate(term))
        key = signature(term)
        if key not in FUNCTIONS or key is None or (is_ground(term) and type(term) is Struct):
            return f"{evaluator}({self.value(term)})"
        args = [self.number(arg) for arg in arguments(term)]
        if key in _DIVISIONS and not _is_small_integer(arguments(term)[1]):
            left, right = self.temporary(), self.temporary()
            slow = f"{self.constant(FUNCTIONS[key])}({left}, {right})"
            is_quick = f"abs({left} := {args[0]}) + abs({right} := {args[1]}) < 1 << 64"
            return f"({left} {_INFIX[key[0]]} {right} if {is_quick} else {slow})"
        if len(args) == 2 and key[0] in _INFIX:
            return f"({args[0]} {_INFIX[key[0]]} {args[1]})"
        return f"{self.constant(FUNCTIONS[key])}({', '.join(args)})"

    def take(self, patterns: Iterable[Term], source: str) -> None:
        """Match terms with a tuple of ground values."""
        names, later = [], []
        for pattern in patterns:
            if type(pattern) is Var and pattern not in self.known:
                self.known.add(pattern)
                names.append(f"v{pattern.index}")
            else:
                names.append(self.temporary())
                later.append((pattern, names[-1]))
        self.emit(f"{tuple_of(names)} = {source}")
        for pattern, name in later:
            if self.is_given(pattern):
                self.emit(f"if {name} == {self.value(pattern)}:")
            else:
                assert type(pattern) is Struct
                functor = f"{name}.name == {self.constant(pattern.name)}"
                arity = f"len({name}.args) == {len(pattern.args)}"
                self.emit(f"if type({name}) is Struct and {functor} and {arity}:")
                self.take(pattern.args, f"{name}.args")
