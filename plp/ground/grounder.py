"""Grounds a program for its queries and evidence, and for the goals that a task adds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from io import StringIO
from typing import TYPE_CHECKING

from plp.errors import NonGroundError, PlpError, Source, Span, TermTypeError
from plp.ground.analysis import EFFECT
from plp.ground.changes import has_interventions, has_parameters, is_change, without_interventions
from plp.ground.engine import Engine, Options
from plp.ground.propagate import settle, settled
from plp.ground.resolution import fill
from plp.ground.rewrite import rewrite
from plp.ground.solver import Solver
from plp.ground.spelling import Spelling
from plp.ir.parameters import NO_PARAMETERS
from plp.ir.program import FALSE, TRUE, GroundProgram, Literal, Observation
from plp.limits import Monitor, collector_paused
from plp.syntax.clause import OBSERVATIONS, QUERY, QUESTIONS
from plp.syntax.operators import Operators
from plp.syntax.program import Clause, Program
from plp.syntax.reader import read_goal
from plp.syntax.terms import (
    Signature,
    Term,
    Terms,
    compound,
    is_ground,
    join,
    signed,
)
from plp.syntax.watchdog import watched_stage
from plp.syntax.writer import show

if TYPE_CHECKING:
    from plp.ground.interventions import Interventions
    from plp.ground.parameters import ParameterTable


class Grounder:
    """Grounds goal after goal into one ground program. After an error it is of no further use.

    A goal is a `Source` with its text, or a term whose variables come from `variable`.
    """

    def __init__(self, program: Program, monitor: Monitor, options: Options | None = None) -> None:
        self.monitor = monitor
        self.engine = Engine(Operators(program.operators), monitor, options or Options(), fill)
        self._solver, self.spelling = Solver(self.engine), Spelling(self.engine.database)
        self.queries: dict[str, Literal] = {}
        self.evidence: list[Observation] = []
        self.observable: dict[str, Literal] = {}
        self._replaced: dict[Literal, Literal] = {}
        self._expected: list[tuple[Source, bool]] = []
        self._needs_planner = False
        self._reserved: set[str] = set()
        self._parameters: ParameterTable | None = None
        self._interventions: Interventions | None = None
        with self._grounding():
            database = self.engine.database
            database.load(program.clauses)
            changes = [x for x in program.directives if is_change(x, database)]
            directives = tuple(x for x in program.directives if not is_change(x, database))
            if directives or self.engine.options.predicates:
                from plp.ground.declarations import declare

                directives = declare(directives, self.engine)
            rewrite(database)
            self.spelling.check_foreign_clauses()
            for directive in directives:
                self._run(directive)
            before = self.engine.changes
            self._change(program, changes)
            self._imposed, self._loaded = self.engine.changes - before, self.engine.changes
        self._needs_planner = bool(self.engine.options.rewrites)

    def expect(self, goals: Iterable[Source], in_order: Iterable[Source] = ()) -> None:
        """Name goals that will be asked, before any is, so that the rules are run to suit them.

        The instances of those `in_order` come in the order that the program as written gives.
        """
        self._expected += [(goal, False) for goal in goals] + [(goal, True) for goal in in_order]

    @property
    def labels(self) -> Sequence[Terms]:
        """Return the labels of each choice so far, with the values of their variables."""
        return self.engine.formula.labels

    @property
    def has_changed_itself(self) -> bool:
        """Tell whether the program has added or removed clauses. Interventions do not count."""
        return self.engine.changes > self._imposed

    @property
    def is_repeatable(self) -> bool:
        """Tell whether a goal that is grounded anew means what it meant in a finished program."""
        return self.engine.changes == self._loaded and not self._interventions

    def predicates(self) -> list[Signature]:
        """Return the predicates that the program defines outside modules, less its questions."""
        own = self.engine.database.user.own
        return [key for key, p in own.items() if not p.hidden and key not in QUESTIONS]

    def instances(self, goal: Source | Term) -> dict[Term, Literal]:
        """Return each instance of a goal that may hold, ground or not, with its literal."""
        with self._grounding():
            return self._solver.instances(*self._read(goal))

    def facts(self, name: str, arity: int) -> list[tuple[Terms, Literal, Clause]]:
        """Return the arguments of a predicate such as `utility/2`, clause by clause."""
        with self._grounding():
            return list(self._solver.facts((name, arity)))

    def add_own(self, *, queries: bool = True, evidence: bool = True) -> None:
        """Add the program's own questions."""
        with self._grounding():
            self.spelling.check_questions()
            for key in OBSERVATIONS if evidence else ():
                for args, literal, clause in self._solver.facts(key):
                    self._own_evidence(args, literal, clause)
            for (goal,), _, clause in self._solver.facts(QUERY) if queries else ():
                self.queries.update(self._solver.rows(goal, clause))

    def add_query(self, goal: Source | Term) -> None:
        with self._grounding():
            self.queries.update(self._solver.rows(*self._read(goal)))

    def add_evidence(self, goal: Source | Term, value: bool = True) -> None:
        with self._grounding():
            self._observe(*self._read(goal), value)

    def add_observable(self, goal: Source | Term) -> None:
        with self._grounding():
            self._reserve(*self._read(goal))

    def add_real(self, text: str, literal: Literal) -> None:
        """Make a literal observable under this name, in the real world of a counterfactual."""
        self.observable[text] = literal
        self._reserved.add(text)

    def add_observables(self, goals: Iterable[Term]) -> None:
        """Add many ground atoms at once. An error does not tell which of them it is about."""
        span = Span(Source("<observable>", ""), 0)
        with self._grounding():
            for goal in goals:
                self._reserve(goal, Clause(span, body=(goal,)))

    def finish(self) -> GroundProgram:
        """Return the ground program. Pass literals obtained earlier through `final`."""
        with self._grounding():
            formula = self.engine.formula
            rules, self._replaced = settle(formula)
            self.monitor.current.figures.update(
                atoms=len(formula.names) - 2, rules=len(rules), choices=len(formula.choices)
            )
            ground = GroundProgram(
                formula.names[:],
                rules,
                formula.choices[:],
                {text: self.final(literal) for text, literal in self.queries.items()},
                [seen._replace(literal=self.final(seen.literal)) for seen in self.evidence],
                {text: self.final(literal) for text, literal in self.observable.items()},
                frozenset(self.engine.subqueried),
                list(settled(formula.draws, self._replaced) if self._replaced else formula.draws),
                self._parameters.finished() if self._parameters else NO_PARAMETERS,
            )
            if self._interventions:
                ground, twins = self._interventions.finished(ground, self._reserved)
                self._replaced = twins | {x: twins.get(y, y) for x, y in self._replaced.items()}
            return ground

    def final(self, literal: Literal) -> Literal:
        """Return a literal as the finished program has it, where its truth may be known."""
        return self._replaced.get(literal, literal)

    @contextmanager
    def _grounding(self) -> Iterator[None]:
        with watched_stage(self.monitor, "ground"), collector_paused():
            if self._needs_planner:
                self._start_planning()
            try:
                yield
            except PlpError as error:  # it may only follow from going on after an earlier one
                raise self.engine.faults.first or error from None

    def _start_planning(self) -> None:
        self._needs_planner, database = False, self.engine.database
        rules = (c for p in database.procedures() if not p.is_relation for c in p.clauses())
        if any(clause.variables and clause.body for clause in rules):
            from plp.ground.planning.planner import Planner

            asked = []
            for source, in_order in self._expected:
                goal, clause = self._read(source)
                is_listed = in_order and not is_ground(goal)
                asked.append(
                    clause._replace(body=(compound("once", goal),)) if is_listed else clause
                )
            self.engine.planner = Planner(self.engine, asked)

    def _change(self, program: Program, changes: Sequence[Clause]) -> None:
        """Give the parameters their values, and make the interventions."""
        engine = self.engine
        if has_parameters(changes, engine.database):
            from plp.ground.parameters import ParameterTable

            self._parameters = ParameterTable(engine, changes)
        if has_interventions(changes, engine.database):
            from plp.ground.interventions import Interventions

            silent = engine.options._replace(output=StringIO())
            plain = partial(Grounder, without_interventions(program), self.monitor, silent)
            instances = cache(lambda goal: plain().instances(goal))
            self._interventions = Interventions(engine, changes, instances)

    def _run(self, directive: Clause) -> None:
        """Run a directive. One that only tests uncertain goals is a constraint or a query."""
        engine, goal = self.engine, join(",", directive.body)
        holds = self._solver.solve("true", directive).get("true", FALSE)
        if abs(holds) == TRUE or holds in engine.formula.certain:
            return
        if not engine.goal_traits(goal, engine.database.namespace(directive.module)) & EFFECT:
            text = show(goal, directive.variables)
            raise TermTypeError(
                "this directive only tests uncertain goals, so it would change nothing",
                directive.span,
                f"to rule them out, write `violated :- {text}.` and `evidence(violated, false).`;"
                " to ask about them, write a `query`",
            )

    def _read(self, goal: Source | Term) -> tuple[Term, Clause]:
        if isinstance(goal, Source):
            clause = read_goal(goal, self.engine.operators)
            return clause.body[0], clause
        return goal, Clause(Span(Source("<goal>", show(goal)), 0), body=(goal,))

    def _own_evidence(self, args: Terms, literal: Literal, clause: Clause) -> None:
        goal, value = (*args, "true")[:2]
        if literal != TRUE:
            raise TermTypeError(
                f"whether `{show(goal)}` is observed is itself uncertain",
                clause.span,
                "evidence is certain: give it no probability, and only certain goals as a body",
            )
        if len(args) == 3:
            self._observe_noisily(goal, args[1:], clause)
        elif value == "none":
            self._reserve(goal, clause)
        elif value in ("true", "false"):
            self._observe(goal, clause, value == "true")
        else:
            message = f"`{show(value, clause.variables)}` is not a truth value"
            raise TermTypeError(message, clause.span, "write `true` or `false`")

    def _observe(self, goal: Term, clause: Clause, value: bool) -> None:
        goal, value = signed(goal, value)
        for text, literal in self._solver.rows(goal, clause).items():
            if not value and literal == FALSE:
                self.spelling.check_impossible(goal, clause.span)
            observed = (literal, text) if value else (-literal, "\\+" + text)
            self.evidence.append(Observation(*observed, clause.span))

    def _observe_noisily(self, goal: Term, likelihoods: Terms, clause: Clause) -> None:
        from plp.ground.virtual import observe_noisily

        if not is_ground(goal):
            hint = "bind it in a body: `virtual_evidence(ill(X), 0.9, 0.2) :- tested(X).`"
            raise NonGroundError("virtual evidence must be on a ground atom", clause.span, hint)
        literal, formula = self._solver.literal(goal, clause), self.engine.formula
        if literal == FALSE:
            self.spelling.check_impossible(goal, clause.span)
        self.evidence.append(observe_noisily(formula, goal, literal, likelihoods, clause))

    def _reserve(self, goal: Term, clause: Clause) -> None:
        goal, _ = signed(goal)
        rows = self._solver.rows(goal, clause)
        is_impossible = list(rows.values()) == [FALSE]
        if is_ground(goal) and is_impossible:
            self.spelling.check_impossible(goal, clause.span)
        if is_ground(goal) or not is_impossible:
            self.observable.update(rows)
            self._reserved.update(rows)
