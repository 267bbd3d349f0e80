"""Chooses the clauses that answer a pattern of calls, and the goals that each of them runs."""

from functools import cached_property
from typing import TYPE_CHECKING

from plp.graphs import reachable
from plp.ground.analysis import CHANCE, EFFECT
from plp.ground.database import LIBRARY
from plp.ground.engine import Engine
from plp.ground.goals import COLLECTORS, called_by, last_cut
from plp.ground.planning.calls import CallGraph, add_rule, call_to
from plp.ground.planning.modes import GROUND, Bound, Modes
from plp.ground.planning.ordering import Ordering
from plp.ground.planning.projection import Projection
from plp.ground.planning.sizes import Sizes
from plp.ground.planning.sums import with_partial_sums
from plp.ground.procedures import Procedure
from plp.ground.shapes import Parts, flat_shape
from plp.ground.tables import Pattern
from plp.syntax.program import Clause
from plp.syntax.terms import Term, Terms, Var, variables

if TYPE_CHECKING:
    from plp.ground.planning.history import History
    from plp.ground.planning.lists import LazyLists
    from plp.ground.planning.recursion import Turning

_MOST_GOALS = 200
_GATHERERS = COLLECTORS | {("aggregate_all", 3)}


class Planner:
    """Applies the rewrites that the engine's options name. The user's clauses stay as they are."""

    def __init__(self, engine: Engine, asked: list[Clause]) -> None:
        self.engine, self.rewrites = engine, engine.options.rewrites
        self.graph = CallGraph(engine, asked)
        self.modes, self.sizes = Modes(self.graph), Sizes(self.graph)
        self._projection = Projection(self.modes, self.sizes)
        self._readers: set[Procedure] = set()
        self._has_lists: dict[Procedure, bool] = {}
        self._summed: set[Procedure] = set()
        self._kept: set[Procedure] = set()

    @cached_property
    def _turning(self) -> "Turning":
        from plp.ground.planning.recursion import Turning

        return Turning(self.modes, self.sizes)

    @cached_property
    def _history(self) -> "History":
        from plp.ground.planning.history import History

        return History(self.modes)

    @cached_property
    def _lists(self) -> "LazyLists":
        from plp.ground.planning.lists import LazyLists

        return LazyLists(self.modes, self._readers)

    def procedure(self, pattern: Pattern) -> Procedure:
        """Return the procedure whose clauses answer the calls."""
        procedure, shape = pattern.procedure, pattern.shape
        if not shape.flat or procedure.arity < 2 or not self.graph.cycle(procedure):
            return procedure
        if not self._may_rewrite(pattern):
            return procedure
        best, given = procedure, [type(x) is Var and x.index < 0 for x in shape.args]
        if "lists" in self.rewrites:
            best = self._history.dropped(best, given)
        if "recursion" in self.rewrites:
            best = self._turning.best(best, given, procedure, procedure in self._readers)
        if best is not procedure:
            self._keep_facts([procedure])
        return best

    def goals(self, pattern: Pattern, clause: Clause, parts: Parts) -> Terms:
        """Return the goals to run for the body of a clause, over the same variables."""
        body, owner = clause.body, pattern.procedure
        if not 0 < len(body) <= _MOST_GOALS or last_cut(body) >= 0:
            return body
        if not self._may_rewrite(pattern):
            return body
        given: Bound = dict.fromkeys(variables(parts.inputs), GROUND)
        read = set(variables([*parts.inputs, *parts.outputs]))
        # Each instance of a probabilistic clause is a choice, so it keeps all its variables.
        projects = "projection" in self.rewrites and not clause.labels
        lists = "lists" in self.rewrites and not clause.labels and self._may_have_lists(owner)
        if lists and (lazy := self._lists.rewritten(clause, given, read, owner)):
            return (self._call_to(lazy, parts, owner),)
        sums = projects and "sums" in self.rewrites and owner not in self._summed
        summed = with_partial_sums(self.modes, clause, given) if sums else None
        if summed and read <= {*given, *variables(summed.body)}:
            call = self._call_to(summed, parts, owner)
            self._summed.update(self.graph.namespace(clause).called([call]))
            return (call,)
        goals, states, rest = self._ordered(clause, given, owner)
        if (*goals, *rest) != body:
            self._keep_facts(self.graph.namespace(clause).called(goals))
        if projects:
            narrowed = self._projection.narrowed([*goals, *rest], states, read, clause)
            goals, rest = narrowed[: len(goals)], tuple(narrowed[len(goals) :])
            goals = self._projection.grouped(
                goals, states, {*read, *variables(rest)}, owner, clause
            )
        return (*goals, *rest)

    def _may_have_lists(self, owner: Procedure) -> bool:
        """Return whether a procedure is uncertain, and reaches a recursion or a collecting goal."""

        def unknown_callees(caller: Procedure) -> list[Procedure]:
            return [] if caller in known else self.graph.callees(caller)

        def has_lists(x: Procedure) -> bool:
            return bool(self.graph.cycle(x)) or not _GATHERERS.isdisjoint(called_by(x.goals()))

        known = self._has_lists
        if owner not in known and self.engine.traits(owner) & CHANCE:
            reached = reachable([owner], unknown_callees)
            found = any(known[x] if x in known else has_lists(x) for x in reached)
            known |= dict.fromkeys([owner] if found else reached, found)
        return known.get(owner, False)

    def _call_to(self, rule: Clause, parts: Parts, owner: Procedure) -> Term:
        """Return a call to a rewritten body, which has more variables than its clause."""
        shared = tuple(variables([*parts.inputs, *parts.outputs]))
        add_rule(procedure := self.graph.define(owner, len(shared)), shared, rule.body, rule)
        return call_to(procedure, shared)

    def _keep_facts(self, procedures: list[Procedure]) -> None:
        """Ground the uncertain facts that these procedures reach, if the options ask for that."""
        engine = self.engine
        for procedure in procedures if engine.options.keeps_facts else ():  # grows as it is read
            if procedure not in self._kept and engine.traits(procedure) & CHANCE:
                self._kept.add(procedure)
                procedures += self.graph.callees(procedure)
                if procedure.is_relation:
                    shape = flat_shape([False] * procedure.arity)
                    engine.relations.answers(engine.pattern(procedure, shape), ())

    def _may_rewrite(self, pattern: Pattern) -> bool:
        procedure = pattern.procedure
        if pattern.ordered or procedure.dynamic or procedure.module.startswith(LIBRARY):
            return False
        return not self.engine.traits(procedure) & EFFECT and not self.graph.shows_order(procedure)

    def _ordered(
        self, clause: Clause, given: Bound, owner: Procedure
    ) -> tuple[list[Term], list[Bound], Terms]:
        """Order each run of pure goals. No goal passes one that is not pure.

        Return the goals for as long as it is known what is bound, that before each, and the rest.
        """
        ordering, body = Ordering(self.modes, self.sizes, clause), clause.body
        cycle = self.graph.cycle(owner) if self.engine.traits(owner) & CHANCE else ()
        goals: list[Term] = []
        states = [given]
        while len(goals) < len(body):
            run: list[Term] = []
            bound: Bound | None = states[-1]
            for goal in body[len(goals) :]:
                if bound is None or (bound := self.modes.after(goal, bound, clause)) is None:
                    break
                run.append(goal)
            if not goals and not given and self.graph.procedure(body[0], clause) in cycle:
                run = run[:1]  # with more given, it would tie the cycles of other tables to its own
            run = list(ordering.best(run, states[-1])) if "order" in self.rewrites else run
            for goal in run or [body[len(goals)]]:
                after = self.modes.after(goal, states[-1], clause)
                after = (
                    self.modes.after_impure(goal, states[-1], clause) if after is None else after
                )
                if after is None:
                    return goals, states, body[len(goals) :]
                goals.append(goal)
                states.append(after)
        return goals, states, ()
