"""What can be told about a body without running it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from plp.errors import NonGroundError, Span
from plp.syntax.program import Clause
from plp.syntax.terms import (
    CONS,
    NIL,
    Signature,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_negation,
    signature,
    split_list,
    variables,
)

_TRANSPARENT = ((",", 2), (";", 2), ("->", 2), ("*->", 2))

CONNECTIVES = frozenset((*_TRANSPARENT, ("\\+", 1), ("not", 1), ("once", 1)))
"""Goals that do nothing but run their arguments."""
COLLECTORS = frozenset((name, 3) for name in ("findall", "all", "all_or_none", "bagof", "setof"))
PICKS = frozenset((("select_uniform", 4), ("select_weighted", 4), ("select_weighted", 5)))
COUNTERS = frozenset((name, 2) for name in ("at_least", "at_most", "exactly"))
PICKED = "selected"
"""The head of each outcome of a pick. It takes the identifier, the list and a position."""
UNUSED = "$unused"
"""This last argument tells one of `PICKS` that the list of the other items is not wanted."""
MAYBE, LATER, SKIP = "$maybe", "$later", "$skip"
"""The terms of lazy lists, which `builtins/lazy.py` explains."""

# Which arguments are goals, each with the number of arguments that it is given when called.
_CALLED: dict[Signature, dict[int, int]] = {
    **{key: dict.fromkeys(range(key[1]), 0) for key in (*CONNECTIVES, ("forall", 2))},
    **{(name, 1): {0: 0} for name in ("ignore", "possible", "initialization")},
    **{key: {1: 0} for key in COLLECTORS | COUNTERS},
    **{(name, n + 1): {0: n} for name in ("call", "call_nc", "try_call") for n in range(9)},
    **{("maplist", n + 1): {0: n} for n in range(1, 7)},
    **{(name, n + 1): {0: n} for name in ("foldl", "scanl") for n in range(3, 7)},
    **{("subquery", n): {0: 0} for n in (2, 3, 5)},
    **{key: {0: 1} for key in (("include", 3), ("exclude", 3), ("partition", 4))},
    **{key: {0: 2} for key in (("phrase", 2), ("phrase", 3), ("convlist", 3), ("partition", 5))},
    ("predsort", 3): {0: 3},
    **{key: {1: 0} for key in (("aggregate_all", 3), ("findall", 4), ("^", 2), ("$in", 2))},
    ("$summarised", 2): {0: 0},
    ("aggregate", 5): {0: 2, 3: 0},
}

# Goals that may leave their variables free, unless the program defines the name for itself.
_MAY_LEAVE_FREE = COLLECTORS | {
    *COUNTERS,
    *(("->", 2), ("*->", 2), ("=>", 2), ("forall", 2), ("ignore", 1), ("$summarised", 2)),
    *(("findall", 4), ("aggregate_all", 3), ("aggregate", 5)),
}


def called_by(goals: Iterable[Term]) -> Iterator[Signature | None]:
    """Yield the predicates that goals call, also through other goals. None stands for any."""
    pending = [(goal, 0) for goal in goals]
    for goal, extra in pending:
        found = signature(goal)
        if found is None:
            yield None
            continue
        yield found[0], found[1] + extra
        if found in COUNTERS and is_a(listed := arguments(goal)[1], CONS, 2):
            counted, tail = split_list(listed)
            pending += ((item, 0) for item in (*counted, *[tail] * (tail != NIL)))
        elif type(goal) is Struct and (inner := _CALLED.get((goal.name, found[1] + extra))):
            pending += ((goal.args[i], n) for i, n in inner.items() if i < len(goal.args))


def goal_arguments(key: Signature) -> Mapping[int, int]:
    """Return the places of the arguments that are goals, and how many arguments each is given."""
    return _CALLED.get(key, {})


def unequal_terms(goal: Term) -> Terms:
    """Return the two terms of a test that they differ, and nothing for any other goal."""
    if is_negation(goal) and signature(goal.args[0]) in (("=", 2), ("==", 2)):
        return arguments(goal.args[0])
    return arguments(goal) if signature(goal) in (("\\=", 2), ("\\==", 2)) else ()


@lru_cache(maxsize=4096)
def last_cut(goals: Terms) -> int:
    """Return the position of the last goal with a cut for the whole conjunction, or -1."""
    for position in reversed(range(len(goals))):
        pending = [goals[position]]
        for goal in pending:
            if goal == "!":
                return position
            if type(goal) is Struct and (key := signature(goal)) in _TRANSPARENT:
                pending += goal.args if key in _TRANSPARENT[:2] else goal.args[1:]
    return -1


def choice_variables(clause: Clause) -> tuple[list[Var], list[Var]]:
    """Return the variables whose values tell the choices of a clause apart.

    The first must be ground once the body has run; the second need not.
    """
    required, optional = list(clause.heads), []
    pending = list(clause.body)
    for goal in pending:
        key = signature(goal)
        is_conditional = key == (";", 2) and signature(arguments(goal)[0]) in _MAY_LEAVE_FREE
        if key in _MAY_LEAVE_FREE or is_conditional:
            optional.append(goal)
        elif key in _TRANSPARENT or key in (("call", 1), ("once", 1)):
            pending += arguments(goal)
        elif not is_negation(goal):
            required.append(goal)
    must = variables(required)
    return must, variables([*required, *optional])[len(must) :]


def unbound_choice(name: str, span: Span | None = None) -> NonGroundError:
    """Return the error for a variable that a probabilistic clause has left without a value."""
    hint = "each ground instance is a choice: bind the variable in the call or the body"
    return NonGroundError(f"{name} has no value in this probabilistic clause", span, hint)
