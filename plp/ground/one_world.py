"""Runs a program in one world at a time, and grounds only what that world reaches."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from math import inf, log
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from plp.errors import NonGroundError, Source, TermTypeError
from plp.ground.analysis import CHANCE, EFFECT, INVENTIVE, META
from plp.ground.builtins import Builtin
from plp.ground.drawing_clauses import DrawingClauses
from plp.ground.draws import VALUE, DrawnTooSoon, Draws
from plp.ground.engine import Options
from plp.ground.goals import called_by
from plp.ground.grounder import Grounder
from plp.ground.predicates import PredicateGraph
from plp.ground.solver import Solver
from plp.ground.tables import Pattern
from plp.ground.virtual import likelihood_of
from plp.ir.program import FALSE, TRUE, Literal
from plp.limits import Monitor
from plp.syntax.program import Clause, Program
from plp.syntax.reader import read_goal
from plp.syntax.terms import (
    Term,
    Terms,
    arguments,
    compound,
    is_ground,
    is_negation,
    signature,
    struct,
    variable,
    variables,
)
from plp.syntax.writer import show

if TYPE_CHECKING:
    from numpy.random import Generator

_STEPS_KEPT, _RARELY = 200_000, 50
"""Tables that no choice affects are dropped after so many steps, or times the largest world's."""
_ABOUT_ALL_WORLDS = ("subquery", 2), ("subquery", 3), ("subquery", 5), ("possible", 1)


class DrawnWorld(NamedTuple):
    """A world that agrees with the evidence."""

    true: Terms
    """The instances of the queries that hold in it."""
    log_weight: float
    densities: int
    """How many factors of its weight are densities. A world with fewer is infinitely heavier."""


class Finding(NamedTuple):
    goal: Term
    clause: Clause
    log_likelihoods: tuple[float, float]
    """If the goal holds, and if it does not."""


class Settled(NamedTuple):
    """Choices that are drawn exactly given some findings, which the worlds then need not prove."""

    findings: Collection[Finding]
    choices: Sequence[tuple[Clause, Terms]]
    """Each is a clause with the values of its variables."""
    draw: Callable[[int], Iterable[Sequence[int]]]
    """It yields the outcomes of those choices in each of so many worlds."""
    log_probability: float


class _Reordered(Exception):
    """The evidence is proved in a new order, so the worlds drawn so far do not count."""


class WorldSampler:
    """Draws worlds, and answers the questions in each."""

    def __init__(
        self,
        program: Program,
        monitor: Monitor,
        options: Options,
        queries: Sequence[Source],
        evidence: Sequence[tuple[Source, bool]],
        rng: "Generator",
    ) -> None:
        self._program, self.monitor = program, monitor
        self._options, self.draws = options, Draws(rng)
        self.steps = 0
        """The grounding steps of all worlds so far."""
        self.queries: dict[Term, Clause] = {}
        self.findings: list[Finding] = []
        self._reorderings = 0
        self._settled = Settled((), (), lambda _: (), 0.0)
        self._load()
        for (goal,), clause in self._stated("query", 1):
            self._ask(goal, clause)
        for args, clause in (*self._stated("evidence", 1), *self._stated("evidence", 2)):
            goal, value = (*args, "true")[:2]
            if value not in ("true", "false", "none"):
                raise TermTypeError(f"`{show(value)}` is not a truth value", clause.span)
            if value != "none":
                self._observe(goal, clause, value == "true", value == "false")
        for (goal, *pair), clause in self._stated("virtual_evidence", 3):
            self._observe(goal, clause, *(likelihood_of(term, clause) for term in pair))
        for source in queries:
            clause = read_goal(source, self._engine.operators)
            self._ask(clause.body[0], clause)
        for source, holds in evidence:
            clause = read_goal(source, self._engine.operators)
            self._observe(clause.body[0], clause, holds, not holds)

    @property
    def log_weight_limit(self) -> float:
        """Return the most that a world can weigh, unless evidence sets a number in it."""
        return self._settled.log_probability + sum(max(x.log_likelihoods) for x in self.findings)

    @property
    def invents_terms(self) -> bool:
        """Tell whether the worlds so far have run an uncertain recursion that makes new terms."""
        recursive = set(PredicateGraph(self._program).recursive())
        return any(
            (procedure.name, procedure.arity) in recursive
            and self._engine.traits(procedure) & INVENTIVE
            and self._engine.traits(procedure) & (CHANCE | META)
            for procedure, _, _ in self._engine.patterns
        )

    def settle(self, settled: Settled) -> None:
        """Take these choices from now on, if each is one that a world draws in the same way."""
        keys = [self._clauses.key(*choice) for choice in settled.choices]
        if None not in keys and not self._has_effects:
            self.draws.settled = {key: place for place, key in enumerate(keys)}
            (self.draws.outcomes,) = settled.draw(1)
            known = set(map(id, settled.findings))
            self.findings = [x for x in self.findings if id(x) not in known]
            self._settled = settled

    def hold_to(self, steps: int) -> None:
        """Lower the bound on the steps of one world."""
        self._engine.budget.limit = min(self._engine.budget.limit, steps)

    def ask_everything(self) -> None:
        """Add a query for each uncertain predicate whose atoms can be listed."""
        for name, arity in self._grounder.predicates():
            procedure = self._engine.database.user.own[name, arity]
            if procedure.entries and self._engine.traits(procedure) & (CHANCE | META):
                goal = compound(name, *map(variable, range(arity)))
                clause = Clause(procedure.entries[0][2].span, body=(goal,))
                try:
                    self._begin({})
                    self._instances(goal, clause)
                    self._ask(goal, clause)
                except NonGroundError:
                    self._load()

    def ask_numbers(self) -> None:
        """Add `$value(Atom, Value)` for each query that a distribution may label."""
        heads = (entry[1] for entry in self._engine.database.user.own[VALUE, 2].entries)
        labelled = {signature(arguments(head)[0]) for head in heads}
        for goal, clause in list(self.queries.items()):
            if signature(goal) in labelled:
                value = variable(max((var.index + 1 for var in variables([goal])), default=0))
                self._ask(struct(VALUE, (goal, value)), clause)

    def draw(self, count: int) -> list[tuple[DrawnWorld, int]]:
        """Draw so many worlds. Return those that agree with the evidence, each with its number."""
        while True:
            try:
                worlds = self._settled_worlds if self._settled.findings else self._worlds
                found = [(world, times) for world, times in worlds(count) if world]
            except _Reordered:
                continue
            self._charge()
            return found

    def _settled_worlds(self, count: int) -> Iterator[tuple[DrawnWorld | None, int]]:
        for outcomes in self._settled.draw(count):
            self.draws.outcomes = outcomes
            yield self._run({}), 1

    def _worlds(self, count: int) -> Iterator[tuple[DrawnWorld | None, int]]:
        """Run one world for all that make the same choices: the others part from it at each."""
        draws = self.draws
        pending: list[tuple[dict[Hashable, Any], int]] = [({}, count)]
        while pending:
            given, count = pending.pop()
            world, followers = self._run(given.copy()), count - 1
            for key, odds in draws.fresh if followers else ():
                if odds is None or self._has_effects:
                    break
                parts = draws.rng.multinomial(followers, odds.probabilities).tolist()
                given[key] = own = draws.made[key]
                if parts[own] < followers:
                    followers, parts[own] = parts[own], 0
                    pending += [({**given, key: i}, part) for i, part in enumerate(parts) if part]
                    if not followers:
                        break
            else:
                if not self._has_effects:
                    yield world, followers + 1
                    continue
            yield world, 1
            for _ in range(followers):
                yield self._run(given.copy()), 1

    def _run(self, given: dict[Hashable, Any]) -> DrawnWorld | None:
        self._begin(given)
        draws, log_weight = self.draws, self._settled.log_probability
        for place, (goal, clause, (if_true, if_false)) in enumerate(self.findings):
            draws.is_observing = if_false == -inf
            try:
                log_weight += if_true if self._instances(goal, clause) else if_false
            except DrawnTooSoon:
                self._move_forward(place)
            finally:
                draws.is_observing = False
            if log_weight == -inf:
                return None
        true: list[Term] = []
        for goal, clause in self.queries.items():
            true += self._instances(goal, clause)
        distinct = tuple(dict.fromkeys(true) if len(true) > 1 else true)
        return DrawnWorld(distinct, log_weight + draws.log_weight, draws.densities)

    def _move_forward(self, place: int) -> NoReturn:
        """Prove a finding first, so that it sets its number before any other draws it."""
        self._reorderings += 1
        if not place or self._reorderings > len(self.findings) ** 2:
            raise TermTypeError(
                "this evidence gives the value of a number after it has used that number",
                self.findings[place].clause.span,
                "observe the value itself, in an `evidence` clause of its own",
            )
        self.findings.insert(0, self.findings.pop(place))
        self._load()
        raise _Reordered

    def _instances(self, goal: Term, clause: Clause) -> Sequence[Term]:
        """Return the instances of a goal that hold in this world."""
        if is_ground(goal):
            literal = self._solver.literal(goal, clause)
            return (goal,) if literal == TRUE or (literal != FALSE and self._holds(literal)) else ()
        found = self._solver.instances(goal, clause)
        return [term for term, x in found.items() if x == TRUE or self._holds(x)]

    def _holds(self, literal: Literal) -> bool:
        """Decide a literal that a cycle through negation has left open."""
        if self._engine.formula.choices:
            raise TermTypeError(
                "a world that is drawn on its own cannot assert a probabilistic clause",
                self._engine.formula.choices[0].clause.span,
                "assert it in a directive",
            )
        self._grounder.queries = {"goal": literal}
        ground = self._grounder.finish()
        if abs(ground.queries["goal"]) == TRUE:
            return ground.queries["goal"] == TRUE
        assert self._options.infer is not None
        return self._options.infer(ground)["goal"] > 0.5

    def _load(self) -> None:
        self._grounder = Grounder(self._program, self.monitor, self._options)
        self._engine = engine = self._grounder.engine
        self._solver, database = Solver(engine), engine.database
        procedures = [p for p in database.procedures() if not p.is_relation]
        self._has_effects = any(
            engine.traits(p) & EFFECT for p in procedures if p.module == database.user.name
        )
        self.draws.attach(engine)
        self._clauses = DrawingClauses(engine, self.draws)
        self._clauses.install(keep_written=not self._has_effects)
        engine.formula.choices.clear()  # those of directives
        engine.formula.rules.clear()
        for key in _ABOUT_ALL_WORLDS:
            if type(database.user[key]) is Builtin:
                database.user.external[key] = Builtin(_refuse)
                database.forget(key)
        # The traits do not follow a goal into another module.
        goals = (goal for procedure in procedures for goal in procedure.goals())
        self._keeps_tables = not self._has_effects and (":", 2) not in called_by(goals)
        self._changes, self._patterns, self._unsteady = engine.changes, 0, list[Pattern]()
        self._kept_from, self._kept_steps = self.steps, _STEPS_KEPT

    def _charge(self) -> None:
        """Count the last world's steps, and give the next one the whole bound again."""
        budget = self._engine.budget
        self.steps += budget.used + 1
        self._kept_steps = max(self._kept_steps, _RARELY * budget.used)
        budget.next_check -= budget.used
        budget.used = 0

    def _begin(self, given: dict[Hashable, Any]) -> None:
        """Forget the last world."""
        self.monitor.check()
        self._charge()
        if self._engine.changes != self._changes or self._engine.formula.deferred:
            self._load()
        engine = self._engine
        if len(engine.patterns) != self._patterns:
            self._patterns = len(engine.patterns)
            self._unsteady = [
                pattern
                for pattern in engine.patterns.values()
                if engine.traits(pattern.procedure) & (CHANCE | META) or not self._keeps_tables
            ]
        stale = self._unsteady
        if self.steps - self._kept_from > self._kept_steps:
            stale, self._kept_from = list(engine.patterns.values()), self.steps
        for pattern in stale:
            pattern.done.clear()
            pattern.tables.clear()
            pattern.exists.clear()
        for literals in engine.known.values():
            literals.clear()
        self.draws.begin(given)

    def _stated(self, name: str, arity: int) -> Iterator[tuple[Terms, Clause]]:
        """Yield the arguments of the program's own questions, which no choice may decide."""
        for namespace in list(self._engine.database.namespaces.values()):
            procedure = namespace.own.get((name, arity))
            for _, head, clause, _ in list(procedure.entries) if procedure else ():
                if not clause.body or (name == "query" and clause.body == arguments(head)):
                    yield arguments(head), clause
                    continue
                self._begin({})
                instances = self._solver.solve(head, clause)
                if self.draws.made:
                    message = f"which atoms this `{name}` clause is about is itself uncertain"
                    raise TermTypeError(message, clause.span, "give it a body of certain goals")
                yield from ((arguments(instance), clause) for instance in instances)

    def _ask(self, goal: Term, clause: Clause) -> None:
        if is_negation(goal):
            _require_ground(goal, clause)
        self.queries[goal] = clause

    def _observe(self, goal: Term, clause: Clause, if_true: float, if_false: float) -> None:
        while is_negation(goal):
            goal, if_true, if_false = goal.args[0], if_false, if_true
        if if_true:
            _require_ground(goal, clause)
        logs = log(if_true) if if_true else -inf, log(if_false) if if_false else -inf
        self.findings.append(Finding(goal, clause, logs))


def _require_ground(goal: Term, clause: Clause) -> None:
    if not is_ground(goal):
        raise NonGroundError(
            f"the instances of `{show(goal, clause.variables)}` cannot be listed world by world",
            clause.span,
            "name ground atoms, or bind the variables in a body",
        )


def _refuse(*_: Term) -> NoReturn:
    raise TermTypeError(
        "this goal is about all worlds, but the program can only be run in one at a time",
        hint="call the goal itself instead",
    )
