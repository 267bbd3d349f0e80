"""The procedures of a program, and which one a name means in each module."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TypeAlias

from plp.errors import FileError, Source, Span, TermTypeError, UnknownPredicateError
from plp.graphs import strongly_connected
from plp.ground.builtins import Builtin, builtin_signatures, find_builtin
from plp.ground.goals import called_by
from plp.ground.procedures import Procedure
from plp.ground.stored import store
from plp.limits import Monitor
from plp.syntax.columns import FactTable
from plp.syntax.program import USER, Clause, Program, parts_of
from plp.syntax.reader import read_program, read_source
from plp.syntax.terms import (
    Signature,
    Struct,
    Term,
    is_a,
    is_negation,
    split_list,
)
from plp.syntax.writer import show, write_atom

Target: TypeAlias = Procedure | Builtin

LIBRARY = "library:"
"""Starts the name of a library's module and of its source."""
_FOLDER = os.path.join(os.path.dirname(__file__), "library")
AUTOLOADED = ("lists", "apply")

# What ProbLog builds in. A program's own definition replaces any other built-in.
_RESERVED = {
    0: "true fail false !",
    1: r"\+ not call var nonvar",
    2: r", ; -> *-> = \= == \== @< @> @=< @>= is =:= =\= < > =< >= =.. call",
    3: "findall call",
}
_RESERVED_KEYS = {(name, arity) for arity, names in _RESERVED.items() for name in names.split()}


class Namespace(dict[Signature, Target | None]):
    """What each name means in one module, looked up when first asked for."""

    def __init__(self, name: str, database: "Database") -> None:
        self.name, self.database = name, database
        self.is_library = name.startswith(LIBRARY)
        self.is_private = name != USER and not self.is_library
        self.own: dict[Signature, Procedure] = {}
        self.external: dict[Signature, Builtin] = {}
        self.imported: dict[Signature, tuple[Namespace, Signature]] = {}
        self.exports: list[Signature] = []

    def __missing__(self, key: Signature) -> Target | None:
        self[key] = None  # in case modules import a name from each other
        user = self if self.is_library else self.database.user
        self[key] = target = (
            self._declared(key)
            or user._declared(key)
            or find_builtin(key)
            or self.database.autoload(key)
        )
        return target

    def for_passed_goal(self, key: Signature | None) -> "Namespace":
        """Return where to look up a goal passed as a term: as in ProbLog, first the program."""
        user = self.database.user
        return user if self.is_library or key in user.own else self

    def called(self, goals: Iterable[Term]) -> list[Procedure]:
        """Return the procedures that some goals call, also inside other goals."""
        targets = (key and self[key] for key in dict.fromkeys(called_by(goals)))
        return [target for target in targets if type(target) is Procedure]

    def _declared(self, key: Signature) -> Target | None:
        target = self.own.get(key) or self.external.get(key)
        if target is None and key in self.imported:
            exporter, original = self.imported[key]
            return exporter[original]
        return target


class Database:
    def __init__(self) -> None:
        self.namespaces: dict[str, Namespace] = {}
        self.user = self.namespace(USER)
        self.built_in = self.namespace(LIBRARY)
        """In this namespace, no name has a meaning that the user gave it."""
        self.unknown_fails = False
        self.cycles: dict[Procedure, frozenset[Procedure]] = {}

    def namespace(self, module: str) -> Namespace:
        if module not in self.namespaces:
            self.namespaces[module] = Namespace(module, self)
        return self.namespaces[module]

    def procedures(self) -> Iterator[Procedure]:
        for namespace in self.namespaces.values():
            yield from namespace.own.values()

    def callees(self, caller: Procedure) -> list[Procedure]:
        return self.namespace(caller.module).called(caller.goals())

    def cycle(self, procedure: Procedure) -> frozenset[Procedure]:
        """Return the procedures that are recursive with this one, or none if it is not."""

        def new_callees(caller: Procedure) -> list[Procedure]:
            return [callee for callee in self.callees(caller) if callee not in self.cycles]

        if procedure not in self.cycles:
            for part in list(strongly_connected([procedure], new_callees)):
                is_cycle = len(part) > 1 or part[0] in self.callees(part[0])
                self.cycles |= dict.fromkeys(part, frozenset(part if is_cycle else ()))
        return self.cycles[procedure]

    def define(
        self, module: str, key: Signature, *, span: Span | None = None, shown_as: str = ""
    ) -> Procedure:
        """Return the module's own procedure, made if need be. With `shown_as` it is hidden."""
        own = self.namespace(module).own
        if key not in own:
            refuse_reserved(key, span)
            own[key] = Procedure(shown_as or key[0], key[1], module, hidden=bool(shown_as))
            self.forget(key)
        return own[key]

    def forget(self, key: Signature) -> None:
        for namespace in self.namespaces.values():
            namespace.pop(key, None)

    def load(self, clauses: Sequence[Clause]) -> None:
        """Add clauses. A negated head is filed under its atom."""
        found: dict[tuple[str, str, int], Procedure] = {}
        for clause in parts_of(clauses):
            if isinstance(clause, FactTable):
                self.add_table(clause)
                continue
            is_fact = not clause.body and not clause.variables
            for position, head in enumerate(clause.heads):
                is_plain = is_fact
                if type(head) is Struct and head.name in ("\\+", "not") and is_negation(head):
                    head, is_plain = head.args[0], False
                if type(head) is Struct:
                    key = clause.module, head.name, len(head.args)
                else:
                    key = clause.module, str(head), 0
                procedure = found.get(key)
                if procedure is None:
                    procedure = found[key] = self.define(clause.module, key[1:], span=clause.span)
                    procedure.is_relation |= not procedure.entries and not procedure.dynamic
                procedure.entries.append((len(procedure.entries), head, clause, position))
                if not is_plain:
                    procedure.is_relation = False

    def add_table(self, table: FactTable) -> None:
        key, span = (table.name, len(table.columns)), next(table.spans(slice(1)))
        procedure = self.define(table.module, key, span=span)
        procedure.is_relation |= not procedure.entries and not procedure.dynamic
        store(procedure, table)

    def library(self, name: str) -> Namespace:
        """Return a library's module, loaded if need be."""
        module = LIBRARY + name
        if module not in self.namespaces:
            program = _read_library(name)
            self.namespace(module).exports = _exports(name)
            for directive in program.directives:
                for goal in directive.body:
                    if is_a(goal, "dynamic", 1):
                        (key,) = indicators(goal.args[0])
                        self.define(module, key).dynamic = True
            self.load(program.clauses)
        return self.namespaces[module]

    def autoload(self, key: Signature) -> Procedure | None:
        for name in AUTOLOADED:
            if f"\n{key[0]}(" in _library_text(name):  # reading it takes longer than this test
                namespace = self.library(name)
                if key in namespace.exports:
                    return namespace.own[key]
        return None

    def unknown(self, key: Signature, namespace: Namespace) -> UnknownPredicateError:
        from difflib import get_close_matches

        name, arity = key
        own = [known for known, procedure in namespace.own.items() if not procedure.hidden]
        known = [
            *own,
            *self.user.own,
            *namespace.imported,
            *namespace.external,
            *builtin_signatures(),
        ]
        known += (key for library in AUTOLOADED for key in _exports(library))
        names = {other for other, _ in known if other[:1].isalpha()}
        libraries = [lib for lib in library_names() if key in _exports(lib)]
        near = [name] if name in names else get_close_matches(name, names, 1, 0.7)
        if libraries:
            hint = f"load it with `:- use_module(library({libraries[0]})).`"
        elif key == ("do", 1):
            hint = "to intervene, write `evidence(do(a)).` in the program, or use `--do` or `do=`"
        elif near:
            closest = min((abs(n - arity), n) for other, n in known if other == near[0])[1]
            hint = f"did you mean `{write_atom(near[0])}/{closest}`?"
        else:
            hint = f"if it is meant to have none, declare `:- dynamic {write_atom(name)}/{arity}.`"
        return UnknownPredicateError(f"`{write_atom(name)}/{arity}` has no clauses", hint=hint)


@cache
def library_names() -> list[str]:
    return sorted(name.removesuffix(".pl") for name in os.listdir(_FOLDER) if name.endswith(".pl"))


@cache
def _library_text(name: str) -> str:
    if name not in library_names():
        hint = f"the libraries are {', '.join(library_names())}"
        raise FileError(f"there is no library `{name}`", hint=hint)
    return read_source(os.path.join(_FOLDER, name + ".pl")).text


@cache
def _read_library(name: str) -> Program:
    """Read a library. One that declares no module adds its clauses to the user's."""
    program = read_program([Source(LIBRARY + name, _library_text(name))], Monitor())
    clauses = (
        c if c.module == USER else c._replace(module=LIBRARY + name) for c in program.clauses
    )
    return program._replace(clauses=tuple(clauses))


def _exports(library: str) -> list[Signature]:
    goals = (goal for directive in _read_library(library).directives for goal in directive.body)
    return next((indicators(goal.args[1]) for goal in goals if is_a(goal, "module", 2)), [])


def indicators(term: Term) -> list[Signature]:
    """Read `name/arity` or `name//arity`, or a list or a conjunction of these."""
    found, pending = [], [term]
    for term in pending:
        if is_a(term, ",", 2) or is_a(term, ".", 2):
            pending += term.args if term.name == "," else split_list(term)[0]
        elif is_a(term, "/", 2) or is_a(term, "//", 2):
            name, arity = term.args
            if type(name) is not str or type(arity) is not int:
                raise TermTypeError(f"expected `name/arity`, but got `{show(term)}`")
            found.append((name, arity + 2 * (term.name == "//")))
        elif term != "[]" and not is_a(term, "op", 3):
            raise TermTypeError(f"expected `name/arity`, but got `{show(term)}`")
    return found


def refuse_reserved(key: Signature, span: Span | None = None) -> None:
    if is_reserved(key):
        message = f"`{write_atom(key[0])}/{key[1]}` is built in, and cannot be defined"
        raise TermTypeError(message, span, "choose another name")


def is_reserved(key: Signature) -> bool:
    return key in _RESERVED_KEYS
