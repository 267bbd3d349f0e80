"""Estimates how many answers a goal has, from the sizes of the relations."""

from collections import Counter
from collections.abc import Collection, Sequence
from math import inf, prod, sqrt

from plp.ground.planning.calls import CallGraph
from plp.ground.procedures import Procedure
from plp.syntax.program import Clause
from plp.syntax.terms import Term, Var, arguments, is_a, is_ground, operands, signature, variables

TEST = 0.5
"""The share of the solutions that are taken to pass a goal that binds nothing."""
_UNKNOWN = 4.0
"""A variable of which nothing is known is taken to have this many values."""
_SAMPLE = 500
_DEEPEST = 8
_MOST_CLAUSES = 200


class Sizes:
    def __init__(self, graph: CallGraph) -> None:
        self.graph = graph
        self._answers: dict[tuple[Procedure, tuple[bool, ...]], float] = {}
        self._depth = 0

    def of(self, goal: Term, bound: Collection[Var], clause: Clause) -> float:
        """Return the number of a goal's answers for each value of the variables that are bound."""
        args = arguments(goal)
        given = tuple(all(var in bound for var in variables([arg])) for arg in args)
        if all(given):
            return TEST
        if is_a(goal, ";", 2):
            return sum(self._body(operands(",", x), bound, clause) for x in operands(";", goal))
        if procedure := self.graph.procedure(goal, clause):
            return self.of_call(procedure, given)
        if is_a(goal, "between", 3):
            low, high, _ = args
            if type(low) is int and type(high) is int:
                return max(1, min(high - low + 1, 10**18))
            return _UNKNOWN**3
        return _UNKNOWN if is_a(goal, "member", 2) else 1.0

    def of_call(self, procedure: Procedure, given: tuple[bool, ...]) -> float:
        key = procedure, given
        if key not in self._answers:
            self._answers[key] = _UNKNOWN ** min(given.count(False), _DEEPEST)
            if procedure.is_relation:
                self._answers[key] = _facts(procedure, given)
            elif cycle := self.graph.cycle(procedure):
                start = 1.0 if any(given) else self._largest_input(cycle)
                free = (_constants(procedure, i) for i, known in enumerate(given) if not known)
                self._answers[key] = min(self._answers[key] * start * _UNKNOWN, prod(free))
            elif self._depth < _DEEPEST:
                self._depth += 1
                self._answers[key] = self._rules(procedure, given)
                self._depth -= 1
        return self._answers[key]

    def _rules(self, procedure: Procedure, given: tuple[bool, ...]) -> float:
        entries, total = procedure.entries[:_MOST_CLAUSES], 0.0
        for _, head, clause, _ in entries:
            bound = variables(arg for arg, g in zip(arguments(head), given, strict=True) if g)
            total += self._body(clause.body, bound, clause)
        total *= len(procedure.entries) / max(len(entries), 1)
        return max(total, 1.0)

    def _largest_input(self, cycle: frozenset[Procedure]) -> float:
        """Return the size of the largest relation that a recursion reads."""
        inputs = {callee for procedure in cycle for callee in self.graph.callees(procedure)} - cycle
        if self._depth >= _DEEPEST:
            return _UNKNOWN
        self._depth += 1
        ordered = sorted(inputs, key=lambda callee: (callee.key, callee.arity))
        sizes = [self.of_call(callee, (False,) * callee.arity) for callee in ordered]
        self._depth -= 1
        return max(sizes, default=_UNKNOWN)

    def _body(self, goals: Sequence[Term], given: Collection[Var], clause: Clause) -> float:
        bound, left, size = set(given), list(goals[:_DEEPEST]), 1.0
        while left:
            calls = [goal for goal in left if self.graph.procedure(goal, clause)] or left
            goal = min(calls, key=lambda goal: self.of(goal, bound, clause))
            size *= max(self.of(goal, bound, clause), 1.0)
            bound.update(variables([goal]))
            left.remove(goal)
        return min(size, 1e30)

    def distinct(self, relation: Procedure, position: int) -> float:
        """Return about how many values a column has."""
        given = tuple(i == position for i in range(relation.arity))
        return len(relation.entries) / self.of_call(relation, given)


def _constants(procedure: Procedure, place: int) -> float:
    """Return how many values an argument has, if the heads name them and the rules pass them on."""
    found = set()
    for _, head, clause, _ in procedure.entries:
        calls = (goal for goal in clause.body if signature(goal) == signature(head))
        if is_ground(arg := arguments(head)[place]):
            found.add(arg)
        elif not any(arguments(goal)[place] is arg for goal in calls):
            return inf
    return len(found) or inf


def _facts(relation: Procedure, given: tuple[bool, ...]) -> float:
    """Return how many facts share the given arguments with a typical one."""
    entries, total = relation.entries, len(relation.entries)
    if total < 2 or not any(given):
        return max(total, 1)
    if total > _SAMPLE:
        from random import Random

        places = Random(0).sample(range(total), max(_SAMPLE, round(4 * sqrt(total))))
        entries = [entries[place] for place in places]
    columns = [i for i, is_given in enumerate(given) if is_given]
    keys = Counter(tuple([arguments(entry[1])[i] for i in columns]) for entry in entries)
    pairs = sum(count * (count - 1) for count in keys.values())
    return 1 + (total - 1) * pairs / (len(entries) * (len(entries) - 1))
