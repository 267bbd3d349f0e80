"""Which procedures call which, and where the order of their answers can be seen."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from plp.ground.analysis import EFFECT
from plp.ground.builtins import Builtin
from plp.ground.database import LIBRARY, Namespace
from plp.ground.engine import Engine
from plp.ground.goals import CONNECTIVES, called_by, goal_arguments, last_cut
from plp.ground.procedures import Procedure
from plp.syntax.clause import QUESTION_NAMES
from plp.syntax.program import Clause
from plp.syntax.terms import (
    NIL,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_a,
    is_ground,
    is_negation,
    operands,
    signature,
    struct,
    variable,
)

_QUESTIONS = QUESTION_NAMES | {"utility"}


class CallGraph:
    """`asked` has the goals that come from outside the program's clauses."""

    def __init__(self, engine: Engine, asked: list[Clause]) -> None:
        self.engine, self.asked = engine, asked
        self.cycle, self.callees = engine.database.cycle, engine.database.callees

    def namespace(self, clause: Clause) -> Namespace:
        return self.engine.database.namespace(clause.module)

    def procedure(self, goal: Term, clause: Clause) -> Procedure | None:
        key = signature(goal)
        target = key and self.namespace(clause)[key]
        return target if type(target) is Procedure else None

    def builtin(self, goal: Term, clause: Clause) -> Builtin | None:
        key = signature(goal)
        target = key and self.namespace(clause)[key]
        return target if type(target) is Builtin else None

    def define(self, like: Procedure, arity: int, module: str | None = None) -> Procedure:
        """Make a hidden procedure, which messages call by the name of the one that it serves."""
        database, module = self.engine.database, like.module if module is None else module
        name = f"$part {sum(len(namespace.own) for namespace in database.namespaces.values())}"
        procedure = database.define(module, (name, arity), shown_as=like.name.lstrip("$"))
        procedure.key = name
        return procedure

    @cached_property
    def clauses(self) -> list[Clause]:
        """Return the user's rules, and the questions as clauses without a head."""
        found = list(self.asked)
        for procedure in list(self.engine.database.procedures()):
            if procedure.name in _QUESTIONS and procedure.arity:
                for _, head, clause, _ in procedure.entries:
                    body = (*clause.body, arguments(head)[0])
                    found.append(clause._replace(heads=(), body=body))
            elif not procedure.is_relation and not procedure.module.startswith(LIBRARY):
                found += (clause for clause in procedure.clauses() if clause.body)
        return found

    def shows_order(self, procedure: Procedure) -> bool:
        """Return whether a list, a cut, a condition or an effect may see its answers' order."""
        return self._ordered is None or procedure in self._ordered

    @cached_property
    def _ordered(self) -> set[Procedure] | None:
        pending: list[Procedure] = []
        for clause in {_likeness(clause): clause for clause in self.clauses}.values():
            if goals := list(self._ordered_goals(clause)):
                if None in called_by(goals):
                    return None
                pending += self.namespace(clause).called(goals)
        found = set(pending)
        for procedure in pending:
            if not procedure.is_relation and not procedure.module.startswith(LIBRARY):
                if None in called_by(procedure.goals()):
                    return None
                pending += (new := [p for p in self.callees(procedure) if p not in found])
                found.update(new)
        return found

    def _ordered_goals(self, clause: Clause) -> Iterator[Term]:
        namespace = self.namespace(clause)
        if any(self.engine.goal_traits(goal, namespace) & EFFECT for goal in clause.body):
            yield from clause.body
        elif clause.variables:
            yield from clause.body[: last_cut(clause.body) + 1]
            pending = list(clause.body)
            for goal in pending:
                if is_a(goal, ",", 2) or is_a(goal, ";", 2) or is_negation(goal):
                    pending += goal.args
                elif is_a(goal, "->", 2):
                    pending.append(goal.args[1])
                    if not is_ground(goal.args[0]):
                        yield goal.args[0]
                elif self.procedure(self.parsing(goal, clause), clause):
                    continue
                elif (key := signature(goal)) and key[0] != "call" and goal_arguments(key):
                    yield goal

    def parsing(self, goal: Term, clause: Clause) -> Term:
        """Return the call that `phrase` makes of a nonterminal, on empty lists, or else `true`."""
        is_phrase = signature(goal) in (("phrase", 2), ("phrase", 3)) and self.builtin(goal, clause)
        key = is_phrase and signature(rule := arguments(goal)[0])
        return compound(key[0], *arguments(rule), NIL, NIL) if key else "true"


def _likeness(clause: Clause) -> object:
    """Return a key that clauses such as `evidence(seen(1))` and `evidence(seen(2))` share."""
    key = signature(clause.body[0])
    is_plain = key and not clause.variables and len(clause.body) == 1 and not goal_arguments(key)
    return (key, clause.module) if is_plain else id(clause)


def call_to(procedure: Procedure, args: Iterable[Term]) -> Term:
    return compound(procedure.key, *args)


class Draft:
    """A clause that is being rewritten, and may need more variables."""

    def __init__(self, source: Clause) -> None:
        self.source, self._names = source, list(source.variables)

    def fresh(self) -> Var:
        self._names.append("_")
        return variable(len(self._names) - 1)

    def clause(self, *goals: Term) -> Clause:
        body = tuple(part for goal in goals for part in operands(",", goal))
        return self.source._replace(body=body, variables=tuple(self._names))


def mapped(function: Callable[[Term], Term], goal: Term) -> Term:
    """Apply a function to each goal inside the connectives."""
    if type(goal) is Struct and signature(goal) in CONNECTIVES:
        return struct(goal.name, tuple(mapped(function, arg) for arg in goal.args))
    return function(goal)


def add_rule(procedure: Procedure, head: Terms, body: Iterable[Term], source: Clause) -> None:
    """Give a hidden procedure a rule over the variables of the clause that it comes from."""
    atom = call_to(procedure, head)
    procedure.add(atom, source._replace(heads=(atom,), labels=(), body=tuple(body)), 0)
