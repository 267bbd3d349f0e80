"""Orders pure goals by what is bound and by the sizes of the relations."""

from collections.abc import Sequence

from plp.ground.analysis import CHANCE
from plp.ground.planning.modes import Bound, Modes
from plp.ground.planning.sizes import Sizes
from plp.syntax.program import Clause
from plp.syntax.terms import Term, variables

_CLEAR_GAIN = 2.0
"""How many times cheaper an order must seem than the written one, as sizes are only estimates."""
_TABLE = 8.0
"""A call that rules answer costs about as much as so many partial solutions."""
_MOST_STARTS = 8
_MOST_GOALS = 32


class Ordering:
    def __init__(self, modes: Modes, sizes: Sizes, clause: Clause) -> None:
        self.modes, self.sizes, self.clause = modes, sizes, clause

    def best(self, goals: Sequence[Term], bound: Bound) -> Sequence[Term]:
        """Return a cheap order of goals that are pure as written."""
        written = self._tests_first(goals, bound) if len(goals) > 1 else goals
        if not 1 < len(goals) <= _MOST_GOALS:
            return written
        starts = range(len(goals)) if len(goals) <= _MOST_STARTS else [0]
        others = filter(None, (self._greedy(goals, start, bound) for start in starts))
        best = min(others, key=lambda order: self._cost(order, bound), default=written)
        is_better = _CLEAR_GAIN * self._cost(best, bound) < self._cost(written, bound)
        return best if is_better else written

    def _tests_first(self, goals: Sequence[Term], bound: Bound) -> Sequence[Term]:
        """Keep the order, but run each certain test and each computation as soon as it can."""
        left, order = list(goals), []
        while left:
            goal = next((goal for goal in left if self._is_quick(goal, bound)), left[0])
            after = self.modes.after(goal, bound, self.clause)
            if after is None:
                return goals
            left.remove(goal)
            order.append(goal)
            bound = after
        return order

    def _is_quick(self, goal: Term, bound: Bound) -> bool:
        graph, clause = self.modes.graph, self.clause
        procedure = graph.procedure(goal, clause)
        size = self.sizes.of(goal, bound, clause)
        if size > 1 or (procedure and (size == 1 or graph.cycle(procedure))):
            return False
        is_certain = not graph.engine.goal_traits(goal, graph.namespace(clause)) & CHANCE
        return is_certain and self.modes.after(goal, bound, clause) is not None

    def _greedy(self, goals: Sequence[Term], start: int, given: Bound) -> list[Term] | None:
        """Begin with one goal, and always go on with the one that has the fewest answers."""
        left, order, bound = list(goals), [], given
        candidates = [goals[start]]
        while left:
            for goal in candidates:
                if (after := self.modes.after(goal, bound, self.clause)) is not None:
                    break
            else:
                return None
            left.remove(goal)
            order.append(goal)
            bound = after
            candidates = sorted(left, key=lambda goal: self.sizes.of(goal, after, self.clause))
        return order

    def _cost(self, goals: Sequence[Term], bound: Bound) -> float:
        """Return the number of partial solutions that an order goes through, and of its tables."""
        cost, size, given = 0.0, 1.0, bound
        for goal in goals:
            answers = self.sizes.of(goal, bound, self.clause)
            cost += size * max(answers, 1.0)
            procedure = self.modes.graph.procedure(goal, self.clause)
            if procedure and not procedure.is_relation:
                varies = any(var in bound and var not in given for var in variables([goal]))
                cost += _TABLE * (size if varies else 1.0)
            size *= answers
            bound = self.modes.after(goal, bound, self.clause) or bound
        return cost
