"""The state of one grounding, which all the ways of running a clause share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TextIO

from plp.errors import LimitError, PlpError, Span
from plp.ground.analysis import CHANCE, EFFECT, META, traits_of
from plp.ground.arithmetic import explain
from plp.ground.bindings import Env, freeze, instantiate_all, resolve
from plp.ground.budget import Budget
from plp.ground.builtins import Builtin
from plp.ground.database import LIBRARY, Database, Namespace
from plp.ground.faults import Faults, Inference
from plp.ground.formula import Formula, Weigher
from plp.ground.goals import called_by, choice_variables, goal_arguments, unbound_choice
from plp.ground.procedures import Entry, Procedure
from plp.ground.relations import Relations
from plp.ground.shapes import Parts, Shape, abstract, abstract_whole, flat_shape
from plp.ground.tables import Answers, Pattern, Request, Restart, Scheduler, Table, Work
from plp.hints import Hint
from plp.ir.program import Atom, Literal
from plp.limits import Monitor
from plp.syntax.operators import Operators
from plp.syntax.program import Clause
from plp.syntax.reader import locate
from plp.syntax.terms import (
    CONS,
    NIL,
    Signature,
    Term,
    Terms,
    Var,
    compound,
    is_ground,
    open_subterms,
    signature,
    struct,
    variable,
)
from plp.syntax.writer import show

REWRITES = ("recursion", "order", "projection", "sums", "lists")
"""The rewrites of rules, which keep each answer's function of the choices but not its proofs."""

_UNITS_PER_OPEN_SUBTERM = 4
_FEW_REPEATS = 8


class Options(NamedTuple):
    """What a program may ask of its surroundings."""

    arguments: Sequence[object] = ()
    """`cmd_args/1` gives these to the program."""
    output: TextIO | None = None
    """Where `write/1` and its kin write; by default standard output."""
    allow_python: bool = False
    """Whether `use_module('file.py')` may run that file."""
    predicates: Sequence[Any] = ()
    """Functions decorated with `plp.ground.external.predicate`."""
    libraries: Sequence[str] = ()
    """Folders with further libraries."""
    infer: Inference | None = None
    """This computes probabilities for `subquery`, and for the errors that are held back."""
    weigh: Weigher | None = None
    fill: "Callable[[Engine, Table], Work] | None" = None
    """This fills each table, in place of plain resolution."""
    rewrites: Collection[str] = ()
    """These `REWRITES` are used. With none, each ground rule is an instance of a user's clause."""
    keeps_facts: bool = False
    """Whether to ground the facts that a rewrite may skip, as their probabilities can be set."""


class Planner(Protocol):
    """Says how to run a pattern of calls in a way that has the same answers."""

    def procedure(self, pattern: Pattern) -> Procedure: ...

    def goals(self, pattern: Pattern, clause: Clause, parts: Parts) -> Terms: ...


class Engine:
    def __init__(
        self,
        operators: Operators,
        monitor: Monitor,
        options: Options,
        fill: Callable[["Engine", Table], Work],
    ) -> None:
        self.operators, self.options = operators, options
        self.database, fill = Database(), options.fill or fill
        self.formula = Formula(options.weigh)
        self.budget = Budget(monitor, self.formula.rules, self._overrun, self._is_endless)
        self.relations = Relations(self.formula, self.budget)
        self.scheduler = Scheduler(self.formula, self.budget, partial(fill, self))
        self.patterns: dict[tuple[Procedure, Terms, bool], Pattern] = {}
        self.known: defaultdict[str, dict[Term, Literal]] = defaultdict(dict)
        """The literals of ground goals, by module."""
        self.changes = 0
        """How often the clauses have been changed."""
        self.asked: Clause | None = None
        """The question or directive being worked on."""
        self.state: dict[str, Any] = {}
        """A built-in keeps its state here, under a name of its own."""
        self.allows_effects = True
        """Effects are refused once the goals come from scenarios, which are data."""
        self.subqueried: set[Term] = set()
        self.counting: tuple[Table | None, range, bool] | None = None
        """The table whose clause counts without an end, its numbers, and whether all are needed."""
        self.planner: Planner | None = None
        self.eager_cases = 0
        """A list that may be up to so many is never lazy."""
        self.faults = Faults(self.formula, options.infer, options.keeps_facts)
        self._shapes: dict[Terms, Shape] = {}
        self._effectful: dict[tuple[Signature, str], bool] = {}
        self._choice_variables: dict[int, tuple[list[Var], list[Var], Clause]] = {}

    def traits(self, procedure: Procedure) -> int:
        traits = procedure.traits
        return traits_of(procedure, self.database) if traits is None else traits

    def shape(self, args: Terms, regular: bool = True) -> Shape:
        if args not in self._shapes:
            self._shapes[args] = Shape(args, regular)
        return self._shapes[args]

    def pattern(
        self, procedure: Procedure, args: Terms, ordered: bool = False, regular: bool = True
    ) -> Pattern:
        key = procedure, args, ordered
        if key not in self.patterns:
            shape = self.shape(args, regular)
            pattern = self.patterns[key] = Pattern(
                procedure, self.traits(procedure), shape, ordered
            )
            if self.planner and not procedure.is_relation:
                pattern.planned = self.planner.procedure(pattern)
                pattern.index = pattern.planned.index(shape)
        return self.patterns[key]

    def call(
        self, procedure: Procedure, args: Terms, ordered: bool = False
    ) -> tuple[Pattern, Terms, list[Var]]:
        """Return the pattern, the key and the free variables of a call without bound variables."""
        shape: list[Term] = []
        key: list[Term] = []
        free: list[Var] = []
        for arg in args:
            if type(arg) is Var and arg not in free:
                shape.append(variable(len(free)))
                free.append(arg)
            elif is_ground(arg):
                key.append(arg)
                shape.append(variable(-len(key)))
            else:
                regular = abstract(args)
                if regular is None:
                    self.charge_for_copy(procedure, args)
                nested, given, free = regular or abstract_whole(args)
                return self.pattern(procedure, nested, ordered, regular is not None), given, free
        pattern = self.patterns.get((procedure, tuple(shape), ordered))
        return pattern or self.pattern(procedure, tuple(shape), ordered), tuple(key), free

    def answers(self, pattern: Pattern, key: Terms) -> Generator[Request, None, Answers | None]:
        """Return the answers of a call, or None if its table cannot simply be reused."""
        if key not in pattern.done:
            if pattern.procedure.is_relation:
                return self.relations.answers(pattern, key)
            yield pattern, key
        return pattern.done.get(key)

    def charge_for_copy(self, procedure: Procedure, terms: Terms) -> int:
        """Charge for copying terms with variables, and return their size."""
        size = sum(1 for _ in open_subterms(terms))
        procedure.spent += _UNITS_PER_OPEN_SUBTERM * size
        self.budget.spend(_UNITS_PER_OPEN_SUBTERM * size)
        return size

    def stop_copying(self, procedure: Procedure) -> None:
        """Start a recursion again without tables, if they only copy its answer level by level."""
        needs_tables = procedure.repeats > _FEW_REPEATS or self.traits(procedure) & (CHANCE | META)
        if procedure.builds_open_terms or needs_tables:
            return
        level = self.scheduler.start_of_recursion(procedure)
        if level is not None:
            procedure.builds_open_terms = True
            for pattern in self.patterns.values():
                pattern.runners.clear()
            raise Restart(level)

    def goal_traits(self, goal: Term, namespace: Namespace) -> int:
        """Return the traits of a goal: whether it may reach a choice or a side effect."""
        traits = 0
        for key in called_by([goal]):
            target = key and namespace[key]
            if type(target) is Builtin:
                traits |= EFFECT * target.effect | CHANCE * target.chance
            elif type(target) is Procedure:
                traits |= self.traits(target)
        return traits

    def choice_variables(self, clause: Clause) -> tuple[list[Var], list[Var]]:
        if id(clause) not in self._choice_variables:
            self._choice_variables[id(clause)] = *choice_variables(clause), clause
        return self._choice_variables[id(clause)][:2]

    def choose(self, clause: Clause, env: Env) -> Atom:
        """Return the first outcome of the choice of a clause whose body has just succeeded."""
        if not clause.variables:
            return self.formula.choose_ground(clause)
        required, optional = self.choice_variables(clause)
        values = tuple(map(resolve, instantiate_all(required, env)))
        for var, value in zip(required, values, strict=True):
            if not is_ground(value):
                raise unbound_choice(f"`{clause.variables[var.index]}`", clause.span)
        if optional:
            values += freeze(instantiate_all(optional, env))[0]
        instances = self.formula.instances[id(clause)]
        if values not in instances:
            heads = tuple(map(resolve, instantiate_all(clause.heads, env)))
            labels = instantiate_all(clause.labels, env)
            labels = labels if all(map(is_ground, labels)) else freeze(labels)[0]
            instances[values] = self.formula.choose(clause, heads, labels)
        return instances[values]

    def clauses_changed(self) -> None:
        self.changes += 1
        self.scheduler.clauses_changed()
        for literals in self.known.values():
            literals.clear()

    def procedures_changed(self) -> None:
        """Forget all that was worked out from the clauses, not only the answers."""
        self.clauses_changed()
        self.planner = None
        self.patterns.clear()
        self.relations.forget()
        self.database.cycles.clear()
        for procedure in self.database.procedures():
            procedure.traits = None
            procedure.atoms.clear()

    def release(self) -> None:
        """Free the bulk of the state now, which the cycle collector would do at twice the cost."""
        for pattern in self.patterns.values():
            pattern.done.clear()
            pattern.index.buckets.clear()
        for procedure in self.database.procedures():
            procedure.entries.clear()
            procedure.atoms.clear()
        self.formula.rules.clear()

    def located(self, failure: Exception, clause: Clause, goal: Term | None) -> PlpError:
        """Return the error, placed at the goal or at the user's goal that led into a library."""
        span = failure.span if isinstance(failure, PlpError) else None
        if span is None or span.source.name.startswith(LIBRARY):
            span = self._place(clause, goal)
        return explain(failure, span)

    def _place(self, clause: Clause | None, goal: Term | None) -> Span | None:
        stack = self.scheduler.stack
        for level in reversed(range(len(stack))):
            if clause is not None and not clause.span.source.name.startswith(LIBRARY):
                break
            procedure = stack[level][0].pattern.procedure
            goal = compound(procedure.name, *[variable(0)] * procedure.arity)
            clause = stack[level - 1][0].clause if level else self.asked
        if clause is None:
            return None
        return clause.span if goal is None else locate(clause, goal, self.operators)

    def _is_endless(self) -> bool:
        from plp.ground.growth import answers_grow, calls_grow, count_goes_on

        stack = [table for table, _ in self.scheduler.stack]
        table, numbers, needs_all = self.counting or (None, range(0), False)
        if needs_all or (table and count_goes_on(table, numbers, self.database)):
            return True
        leader = max(stack, key=lambda table: table.rounds, default=None)
        cycle = self.scheduler.incomplete[leader.position :] if leader and leader.rounds else []
        if cycle and answers_grow(cycle, self.database):
            return True
        return not self.options.fill and calls_grow(stack, self.database)  # `fill` cuts calls off

    def _overrun(self, is_foreseen: bool) -> LimitError:
        message = f"grounding passed its bound of {self.budget.limit:,} steps"
        if is_foreseen:
            message = "grounding does not seem to end"
        hint = Hint(
            "add a test that ends the recursion; if it does end, raise {max_grounding}",
            "if it ends only by chance, use {anytime}",
        )
        worst = max(self.database.procedures(), key=lambda p: p.spent, default=None)
        if worst is None or worst.spent < self.budget.used // 50:
            worst = self.scheduler.stack[-1][0].pattern.procedure if self.scheduler.stack else None
        if worst is None or not worst.entries:
            return LimitError(message, None, hint)
        message += f": `{worst}` keeps growing"
        for table, _ in reversed(self.scheduler.stack):
            if table.pattern.procedure is worst and worst.arity:
                latest = table.atom_arguments(next(reversed(table.answers), None))
                atom = compound(worst.name, *latest)
                message += f", and has reached `{show(atom)}`"
                break
        key: Signature = worst.name, worst.arity
        rules = [clause for clause in worst.clauses() if clause.body]
        recursive = (clause for clause in rules if key in called_by(clause.body))
        clause = next(recursive, rules[-1] if rules else worst.entries[0][2])
        return LimitError(message, self._place(clause, None), hint)

    def is_effectful_closure(self, closure: Term, namespace: Namespace) -> bool:
        """Return whether a term, called with further arguments, may have side effects."""
        key = signature(closure)
        if key is None or key[0] == CONS:
            return False
        if (key, namespace.name) not in self._effectful or goal_arguments(key):
            calls = [struct("call", (closure, *[NIL] * extra)) for extra in range(4)]
            found = any(self.goal_traits(call, namespace) & EFFECT for call in calls)
            self._effectful[key, namespace.name] = found
        return self._effectful[key, namespace.name]

    def candidates(self, procedure: Procedure, args: Terms) -> Sequence[Entry]:
        """Return the entries whose heads agree with the arguments that are plainly ground."""
        shape = self.shape(flat_shape(map(is_ground, args)))
        return procedure.index(shape).lookup(tuple(filter(is_ground, args)))

    def tabled(self, key: Signature | None, caller: Namespace) -> Procedure | None:
        """Return the procedure of this name, if a call takes no more than looking into a table."""
        procedure = key and caller[key]
        if type(procedure) is not Procedure:
            return None
        traits = self.traits(procedure)
        may_be_in_place = traits & (EFFECT | CHANCE) == EFFECT or procedure.builds_open_terms
        return None if may_be_in_place or (traits & META and caller.is_private) else procedure
