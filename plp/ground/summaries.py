"""Marks the goals whose lists are only counted, summed or dropped, so that none is built."""

from collections import Counter
from collections.abc import Iterator, Sequence

from plp.ground.builtins import find_builtin
from plp.ground.database import LIBRARY, Namespace
from plp.ground.goals import COLLECTORS, CONNECTIVES, PICKS, UNUSED, goal_arguments
from plp.ground.procedures import Procedure
from plp.syntax.program import Clause
from plp.syntax.terms import (
    CONS,
    NIL,
    Signature,
    Struct,
    Term,
    Var,
    arguments,
    is_a,
    make_list,
    open_subterms,
    signature,
    struct,
)

DISTINCT = "distinct"
"""This stands among summaries that are taken of the list without its repeats."""

_BLIND_TO_VARIABLES = (
    *(name for name, _ in CONNECTIVES),
    "findall",
    "forall",
    "aggregate_all",
    "$summarised",
)
"""Unlike `bagof`, these give the same whatever a variable that occurs once in them is bound to."""
_DEEPEST = 50
_NEEDS = {
    **dict.fromkeys(("length", "proper_length", "count"), ("count",)),
    **dict.fromkeys(("sum_list", "sumlist", "sum"), ("sum",)),
    **dict.fromkeys(("max_list", "max"), ("max",)),
    **dict.fromkeys(("min_list", "min"), ("min",)),
    "avg": ("sum", "count"),
}


def needs_of(key: Signature, namespace: Namespace) -> tuple[str, ...]:
    """Return the summaries that determine what a predicate of ours makes of a list, if known."""
    return _NEEDS.get(key[0], ()) if key[1] == 2 and _is_ours(key, namespace) else ()


def _is_ours(key: Signature, namespace: Namespace) -> bool:
    target = namespace[key]
    if type(target) is Procedure:
        return target.module.startswith(LIBRARY) and target.name == key[0]
    return target is not None and target is find_builtin(key)


def mark_summaries(clause: Clause, namespace: Namespace) -> Clause:
    """Wrap collecting goals as `'$summarised'(Goal, Summaries)`, and mark picks with `UNUSED`."""
    uses = _Uses(clause, namespace)

    def without_rest(goal: Term, depth: int) -> Term:
        key = signature(goal)
        if type(goal) is not Struct or key is None or depth > _DEEPEST:
            return goal
        if key in PICKS and uses.is_unused(goal.args[-1]) and _is_ours(key, namespace):
            return struct(goal.name, (*goal.args[:-1], UNUSED))
        if goal.name not in _BLIND_TO_VARIABLES or not _is_ours(key, namespace):
            return goal
        inner = goal_arguments(key)
        args = (without_rest(a, depth + 1) if i in inner else a for i, a in enumerate(goal.args))
        return struct(goal.name, tuple(args))

    def marked(goal: Term, depth: int) -> Term:
        if type(goal) is not Struct or goal.ground:
            return goal
        if signature(goal) in CONNECTIVES and depth < _DEEPEST:
            return struct(goal.name, tuple(marked(arg, depth + 1) for arg in goal.args))
        if signature(goal) in COLLECTORS and _is_ours((goal.name, 3), namespace):
            kinds = uses.summaries(goal.args[2], goal)
            if kinds:
                return struct("$summarised", (goal, make_list(kinds)))
        return goal

    body = tuple(without_rest(marked(goal, 0), 0) for goal in clause.body)
    return clause if body == clause.body else clause._replace(body=body)


class _Uses:
    def __init__(self, clause: Clause, namespace: Namespace) -> None:
        self.namespace = namespace
        self.goals = list(_simple_goals(clause.body))
        self.mentions: Counter[Term] = Counter()
        """How many goals, heads and labels each variable is in, and once more if twice in one."""
        for term in (*clause.heads, *clause.labels, *self.goals):
            self.mentions.update(arg for part in open_subterms([term]) for arg in arguments(part))
            self.mentions[term] += 1

    def summaries(self, whole: Term, source: Term, may_sort: bool = True) -> list[str]:
        """Return the summaries that the clause needs of a list, or none if it needs the list."""
        readers = [goal for goal in self.goals if goal is not source and whole in arguments(goal)]
        if type(whole) is not Var or self.mentions[whole] != len(readers) + 1:
            return []
        if may_sort and len(readers) == 1 and signature(readers[0]) == ("sort", 2):
            unsorted, result = arguments(readers[0])
            kinds = self.summaries(result, readers[0], False) if unsorted is whole else []
            is_sound = kinds and _is_ours(("sort", 2), self.namespace)
            return [DISTINCT, *kinds] if is_sound else []
        needs = [self._needs(goal, whole) for goal in readers]
        return sorted({kind for need in needs for kind in need} | {"any"}) if all(needs) else []

    def _needs(self, goal: Term, whole: Var) -> Sequence[str]:
        key, args = signature(goal), arguments(goal)
        if key is None or key[1] != 2 or args[0] is not whole:
            return ()
        is_any_list = is_a(args[1], CONS, 2) and all(self.is_unused(arg) for arg in args[1].args)
        if key[0] in ("=", "\\=", "==", "\\==") and (args[1] == NIL or is_any_list):
            return ("any",)
        return needs_of(key, self.namespace)

    def is_unused(self, term: Term) -> bool:
        return type(term) is Var and self.mentions[term] == 1


def _simple_goals(body: Sequence[Term]) -> Iterator[Term]:
    pending = list(body)
    for goal in pending:
        if type(goal) is Struct and signature(goal) in CONNECTIVES and not goal.ground:
            pending += goal.args
        else:
            yield goal
