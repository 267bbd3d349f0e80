"""Reading and changing the clauses, and calling goals in other modules."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count

from plp.errors import TermTypeError
from plp.ground.bindings import Env, freeze, instantiate_all, resolve
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import atom, expected
from plp.ground.builtins.core import unifiable
from plp.ground.database import AUTOLOADED, LIBRARY, indicators, library_names
from plp.ground.machine import Frame, Machine, Scope
from plp.ground.procedures import Entry, Procedure
from plp.syntax.clauses import make_clause
from plp.syntax.program import USER
from plp.syntax.terms import (
    Real,
    Signature,
    Term,
    Terms,
    Var,
    arguments,
    is_a,
    is_negation,
    join,
    make_list,
    signature,
    struct,
)
from plp.syntax.writer import show


def _key(head: Term) -> Signature:
    key = signature(head)
    if key is None:
        raise expected("the head of a clause", head)
    return key


def _matches(machine: Machine, procedure: Procedure, head: Term) -> Iterator[tuple[Entry, Terms]]:
    """Yield the entries as they are now, each with a fresh copy of its head, body and label."""
    entries: Sequence[Entry] = procedure.written
    if entries is procedure.entries and type(head) is not Var:
        entries = machine.engine.candidates(procedure, arguments(head))
    for entry in tuple(entries):
        _, own, clause, position = entry
        if not is_negation(clause.heads[position]):
            label = clause.labels[position] if clause.labels else Real(1)
            env: Env = [None] * len(clause.variables)
            yield entry, instantiate_all((own, join(",", clause.body or ["true"]), label), env)


@builtin("clause", 2, 3, contextual=True)
def _clause(machine: Machine, scope: Scope, head: Term, *others: Term) -> Solutions:
    namespace = machine.engine.database.user if scope.namespace.is_library else scope.namespace
    if type(head) is Var:
        found = [procedure for procedure in namespace.own.values() if not procedure.hidden]
    else:
        target = namespace[_key(head)]
        found = [target] if type(target) is Procedure else []
    return (parts for procedure in found for _, parts in _matches(machine, procedure, head))


def _changeable(machine: Machine, scope: Scope, key: Signature) -> Procedure:
    """Return the procedure, made dynamic if it was not. Ours are shadowed, not changed."""
    machine.require_certainty()
    engine, namespace = machine.engine, scope.namespace
    target = namespace[key]
    if type(target) is not Procedure or (target.module.startswith(LIBRARY) and not target.dynamic):
        target = engine.database.define(USER if namespace.is_library else namespace.name, key)
    if target.written is not target.entries:
        if any(is_negation(head) for entry in target.written for head in entry[2].heads):
            raise TermTypeError(f"`{target}` has a negated head, and cannot be changed")
        target.entries = target.written
        target.drop_indexes()
    if not target.dynamic:
        target.dynamic, target.is_relation = True, False
        engine.procedures_changed()
    return target


@builtin("assert assertz", 1, contextual=True, effect=True)
def _assert(machine: Machine, scope: Scope, term: Term, first: bool = False) -> bool:
    if type(term) is Var:
        raise expected("a clause", term)
    (frozen,), free = freeze([term])
    module = USER if scope.namespace.is_library else scope.namespace.name
    clause = make_clause(frozen, scope.clause.span, ("_",) * len(free), module)
    if not clause.heads or any(map(is_negation, clause.heads)):
        raise expected("a clause with a positive head", term)
    for position, head in enumerate(clause.heads):
        procedure = _changeable(machine, scope, _key(head))
        procedure.add(head, clause, position, first=first)
        procedure.spent += 8
        is_news = clause.body or clause.variables or clause.labels
        if is_news and procedure.traits is not None:
            machine.engine.procedures_changed()
    machine.engine.budget.spend(8)
    machine.engine.clauses_changed()
    return True


builtin("asserta", 1, contextual=True, effect=True)(partial(_assert, first=True))


def _retracted(machine: Machine, scope: Scope, head: Term, body: Term) -> Iterator[Terms]:
    procedure = _changeable(machine, scope, _key(head))
    wanted = struct(":-", (head, body))
    for entry, parts in _matches(machine, procedure, head):
        if procedure.holds(entry) and unifiable(wanted, struct(":-", parts[:2])):
            procedure.remove(entry)
            machine.engine.clauses_changed()
            yield parts[:2]


@builtin("retract", 1, contextual=True, effect=True)
def _retract(machine: Machine, scope: Scope, term: Term) -> Solutions:
    machine.require_certainty()
    if is_a(term, ":-", 2):
        return ((struct(":-", parts),) for parts in _retracted(machine, scope, *term.args))
    return (parts[:1] for parts in _retracted(machine, scope, term, "true"))


@builtin("retractall", 1, contextual=True, effect=True)
def _retractall(machine: Machine, scope: Scope, head: Term) -> bool:
    for _ in _retracted(machine, scope, head, Var()):
        machine.engine.budget.spend(1)
    return True


@builtin("dynamic", 1, contextual=True, effect=True)
def _dynamic(machine: Machine, scope: Scope, names: Term) -> bool:
    for key in indicators(names):
        _changeable(machine, scope, key)
    return True


@builtin("current_predicate", 1, contextual=True)
def _current_predicate(machine: Machine, scope: Scope, indicator: Term) -> Solutions:
    own = machine.engine.database.user.own | scope.namespace.own
    return [(struct("/", key),) for key, found in own.items() if found.entries and not found.hidden]


@builtin("unknown", 1, contextual=True, effect=True)
def _unknown(machine: Machine, scope: Scope, mode: Term) -> bool:
    if mode not in ("fail", "error"):
        raise expected("`fail` or `error`", mode)
    machine.engine.database.unknown_fails = mode == "fail"
    return True


@builtin("use_module", 1, inputs=())
def _use_module(source: Term) -> bool:
    if not is_a(source, "library", 1) or source.args[0] not in AUTOLOADED:
        hint = f"write `:- use_module({show(source)}).` on a line of its own"
        raise TermTypeError("a rule cannot load a file or a library", hint=hint)
    return True


@builtin("seq", 1, contextual=True, effect=True)
def _seq(machine: Machine, scope: Scope, number: Term) -> Solutions:
    return (next(machine.engine.state.setdefault("seq", count(1))),)


@builtin("cmd_args", 1, inputs=(), logical=True, contextual=True)
def _cmd_args(machine: Machine, scope: Scope, words: Term) -> Solutions:
    from plp.syntax.values import read_argument

    return (make_list(list(map(read_argument, machine.engine.options.arguments))),)


@builtin(": $in", 2, control=True)
def _in_module(machine: Machine, frame: Frame) -> Frame | None:
    """Call a goal in a module. A program's own clauses for `Scope:Atom` take precedence."""
    goal, env, scope, rest = frame
    module, inner = map(resolve, machine.arguments(goal, env))
    database = machine.engine.database
    namespace = database.namespaces.get(module) if type(module) is str else None
    if namespace is None and module in library_names():
        namespace = database.library(atom(module))
    if namespace is None:
        if database.unknown_fails:
            return None
        raise database.unknown((":", 2), scope.namespace)
    _key(inner)
    return inner, None, machine.enclosed(scope, scope.mode, namespace), rest
