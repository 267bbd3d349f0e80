"""The shape of a call: which parts of its arguments are given, and which are asked for.

`p(a, f(X, [1]))` has the shape `p(K0, f(X0, K1))`, the key `(a, [1])` and one free variable.
An answer is a tuple with a value for each free variable. Slot `Ki` is the variable of index
`-1-i`, so the answer followed by the reversed key is an environment for the shape.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from operator import itemgetter
from typing import NamedTuple

from plp.ground.bindings import Env, freeze, instantiate_all, match
from plp.syntax.terms import Struct, Term, Terms, Var, is_ground, struct, variable, variables

_LARGEST_SHAPE = 48
_ANYTHING = variable(0)


class _TooLarge(Exception):
    pass


class Parts(NamedTuple):
    """What a head has where a shape has its slots and its free variables."""

    inputs: list[Term]
    outputs: list[Term]
    exact: bool
    """Whether matching the inputs with the key is all of unifying the head with the call."""


def abstract(
    args: Sequence[Term], given: Callable[[Term], bool] = is_ground
) -> tuple[Terms, Terms, list[Var]] | None:
    """Return the shape, key and free variables of a call; None if much of it is not ground."""
    key: list[Term] = []
    free: dict[Var, Var] = {}
    room = _LARGEST_SHAPE

    def walk(terms: Sequence[Term]) -> Terms:
        nonlocal room
        shape: list[Term] = []
        for term in terms:
            if given(term):
                key.append(term)
                shape.append(variable(-len(key)))
            elif type(term) is Var:
                shape.append(free.get(term) or free.setdefault(term, variable(len(free))))
            elif type(term) is Struct and (room := room - len(term.args)) >= 0:
                shape.append(struct(term.name, walk(term.args)))
            else:
                raise _TooLarge
        return tuple(shape)

    try:
        return walk(args), tuple(key), list(free)
    except _TooLarge:
        return None


def abstract_whole(args: Sequence[Term]) -> tuple[Terms, Terms, list[Var]]:
    """Return the shape, key and free variables of any call, with whole arguments as slots."""
    frozen, free = freeze(args)
    key = tuple(arg for arg in frozen if is_ground(arg))
    slots = (variable(-1 - i) for i in range(len(key)))
    return tuple(next(slots) if is_ground(arg) else arg for arg in frozen), key, free


def flat_shape(given: Iterable[bool]) -> Terms:
    """Return a shape with a slot for each given argument, and a free variable for each other."""
    slots, free = count(-1, -1), count()
    return tuple([variable(next(slots if is_given else free)) for is_given in given])


def _picker(positions: Sequence[int]) -> Callable[[Terms], Terms]:
    """Return a function that picks these items of a tuple, as a tuple."""
    first = positions[0] if positions else 0
    if list(positions) == list(range(first, first + len(positions))):
        return itemgetter(slice(first, first + len(positions)))
    return itemgetter(*positions)


class Shape:
    """`regular` shapes come from `abstract`. A `flat` one has distinct variables as arguments."""

    def __init__(self, args: Terms, regular: bool) -> None:
        self.args, self.regular = args, regular
        self._slots = [var for var in variables(args) if var.index < 0]
        self.free = len(variables(args)) - len(self._slots)
        self.flat = regular and len(set(args)) == len(args) and all(type(a) is Var for a in args)
        slots = [i for i, arg in enumerate(args) if type(arg) is Var and arg.index < 0]
        others = [i for i in range(len(args)) if i not in slots]
        self.key_of, self.others_of = _picker(slots), _picker(others)
        self._arrange = _picker(sorted(range(len(args)), key=(slots + others).__getitem__))

    def fill(self, key: Terms, answer: Terms) -> Terms:
        """Return the arguments of the call, with the values of an answer."""
        if self.flat:
            return self._arrange(key + answer)
        return instantiate_all(self.args, [*answer, *reversed(key)])

    def split(self, head: Terms) -> Parts | None:
        """Return the parts of a head, or None if it matches no call of this shape."""
        if self.flat or not self.regular:
            return Parts(list(self.key_of(head)), list(self.others_of(head)), self.flat)
        inputs: list[Term] = []
        outputs: list[Term] = []
        exact = True
        pending = list(zip(self.args, head, strict=True))[::-1]
        while pending:
            own, term = pending.pop()
            if type(own) is Var:
                (inputs if own.index < 0 else outputs).append(term)
                continue
            assert type(own) is Struct
            if type(term) is Var:
                exact = False
                pending += ((arg, _ANYTHING) for arg in reversed(own.args))
            elif type(term) is Struct and (term.name, len(term.args)) == (own.name, len(own.args)):
                pending += zip(reversed(own.args), reversed(term.args), strict=True)
            else:
                return None
        return Parts(inputs, outputs, exact and len(outputs) == self.free)

    def answer_from(self, head: Terms) -> Terms | None:
        """Return the answer that a ground head gives to the call whose key it has."""
        if self.flat:
            return self.others_of(head)
        env: Env = [None] * (self.free + len(self._slots))
        if not match(self.args, head, env, []):
            return None
        return instantiate_all([variable(i) for i in range(self.free)], env)
