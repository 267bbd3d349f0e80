"""PRISM's switches, of which every call is a trial of its own.

Each predicate that reaches `msw/2` gets a twin with one more argument: the place of its call in
the proof. The place names the trial. It leaves out which clause was taken, so clauses that try a
switch at the same place exclude each other, as PRISM assumes.
"""

from collections import defaultdict
from collections.abc import Iterator

from plp.errors import LimitError, TermTypeError
from plp.graphs import reachable
from plp.syntax.clause import Clause
from plp.syntax.program import Program
from plp.syntax.terms import (
    Signature,
    Term,
    arguments,
    compound,
    is_a,
    join,
    operands,
    signature,
    struct,
    variable,
)

_MSW = "msw", 2
_SEQUENCES = (",", 2), ("->", 2), ("*->", 2), ("\\+", 1), ("not", 1), ("once", 1), ("call", 1)
_REPEATERS = frozenset(
    "call findall forall bagof setof aggregate_all maplist foldl include exclude phrase".split()  # noqa: SIM905
)
"""They call a goal that gets no place, so all its calls would be one trial."""


def with_trials(program: Program) -> Program:
    """Give each call its trial, unless the setting `prism_memoization` says that there is one."""
    settings = [x for x in program.directives if any(map(_is_memoization, x.body))]
    if settings and arguments(next(filter(_is_memoization, settings[-1].body)))[1] == "true":
        return program
    trying = _reaching_switches(program)
    clauses: list[Clause] = []
    entered: set[Signature] = set()
    for clause in program.clauses:
        _check(clause, trying)
        if (key := signature(clause.heads[0])) is None or key not in trying:
            clauses.append(clause)
            continue
        if key not in entered:
            entered.add(key)
            clauses.append(_entrance(key, clause))
        try:
            clauses.append(_Places(clause, trying).twin())
        except RecursionError:
            raise LimitError("this body is nested too deeply", clause.span) from None
    return program._replace(clauses=tuple(clauses))


def _is_memoization(goal: Term) -> bool:
    is_setting = is_a(goal, "set_pita", 2) or is_a(goal, "set_mc", 2)
    return is_setting and arguments(goal)[0] == "prism_memoization"


def _goals(clause: Clause) -> Iterator[Term]:
    pending = list(clause.body)
    for goal in pending:
        if signature(goal) in (*_SEQUENCES, (";", 2)):
            pending += arguments(goal)
        else:
            yield goal


def _reaching_switches(program: Program) -> set[Signature]:
    callers: defaultdict[Signature | None, set[Signature]] = defaultdict(set)
    for clause in program.clauses:
        for goal in _goals(clause):
            callers[signature(goal)].update(filter(None, map(signature, clause.heads)))
    return reachable([_MSW], callers.__getitem__)


def _check(clause: Clause, trying: set[Signature]) -> None:
    if clause.labels and not trying.isdisjoint(map(signature, clause.heads)):
        message = "a predicate that calls `msw/2` cannot have a clause with a probability"
        raise TermTypeError(message, clause.span, "give that clause a predicate of its own")
    for goal in _goals(clause):
        if (key := signature(goal)) and key[0] in _REPEATERS:
            inner = _goals(clause._replace(body=arguments(goal)))
            names = {found[0] for found in map(signature, inner) if found}
            if name := min(names.intersection(name for name, _ in trying), default=None):
                message = f"`{key[0]}` cannot call `{name}`, which tries a switch"
                hint = "write the recursion out, or name trials with `msw(Switch, Trial, Value)`"
                raise TermTypeError(message, clause.span, hint)


def _placed(goal: Term, place: Term) -> Term:
    key = signature(goal)
    assert key is not None
    return compound("$msw" if key == _MSW else f"{key[0]}@", *arguments(goal), place)


def _entrance(key: Signature, clause: Clause) -> Clause:
    """Return the clause by which a question starts a run of a predicate."""
    head = compound(key[0], *map(variable, range(key[1])))
    names = tuple(f"X{number + 1}" for number in range(key[1]))
    return clause._replace(heads=(head,), body=(_placed(head, struct("/", key)),), variables=names)


class _Places:
    """Numbers the goals of a clause that try a switch. Alternatives share their numbers."""

    def __init__(self, clause: Clause, trying: set[Signature]) -> None:
        self._clause, self._trying = clause, trying
        self._place, self._count = variable(len(clause.variables)), 0

    def twin(self) -> Clause:
        clause = self._clause
        head, body = _placed(clause.heads[0], self._place), tuple(map(self._goal, clause.body))
        return clause._replace(heads=(head,), body=body, variables=(*clause.variables, "_"))

    def _goal(self, goal: Term) -> Term:
        key = signature(goal)
        if key == (";", 2):
            return self._alternatives(goal)
        if key in _SEQUENCES:
            return struct(key[0], tuple(map(self._goal, arguments(goal))))
        if key not in self._trying:
            return goal
        self._count += 1
        return _placed(goal, struct("-", (self._place, self._count)))

    def _alternatives(self, goal: Term) -> Term:
        start = most = self._count
        branches: list[Term] = []
        for branch in operands(";", goal):
            self._count = start
            if is_a(branch, "->", 2) or is_a(branch, "*->", 2):
                condition = self._goal(branch.args[0])
                start = self._count  # the later branches run after this condition's trials
                branches.append(struct(branch.name, (condition, self._goal(branch.args[1]))))
            else:
                branches.append(self._goal(branch))
            most = max(most, self._count)
        self._count = most
        return join(";", branches)
