"""Turns a clause, for one pattern of calls, into a Python function of nested loops.

The function handles the goals of the body for as long as each value is either ground or plainly
free, and hands the rest to the machine. Its text has only names made here: every term of the
user's is passed in as a constant.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

from plp.errors import PlpError
from plp.ground.arithmetic import FAILURES, FUNCTIONS, Number, as_term, evaluate
from plp.ground.bindings import Env
from plp.ground.builtins import Builtin
from plp.ground.engine import Engine
from plp.ground.interpret import interpret_rest
from plp.ground.machine import Machine
from plp.ground.procedures import Entry, Procedure
from plp.ground.program import Body, Literal
from plp.ground.shapes import Parts, abstract
from plp.ground.tables import Answers, Consumer, Pattern, Runner, Table, Work
from plp.syntax.terms import (
    Real,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_ground,
    is_negation,
    signature,
    struct,
    variables,
)

# Python nests at most 20 loops and 100 blocks.
_MOST_LOOPS = 16
_DEEPEST = 60
_LARGEST_TERM = 30
_MOST_HEADS = 16
_INFIX = {"+": "+", "-": "-", "*": "*", "/": "/", "//": "//", "mod": "%"}
_COMPARISONS = {"<": "<", ">": ">", "=<": "<=", ">=": ">=", "=:=": "==", "=\\=": "!="}
_IDENTITIES = {"==": "==", "\\==": "!=", "\\=": "!="}


def is_small(term: Term) -> bool:
    """Whether the code for the term stays small, also where it repeats a subterm."""
    pending = [term]
    for term in pending:
        if type(term) is Struct and not term.ground:
            pending += term.args
            if len(pending) > _LARGEST_TERM:
                return False
    return True


class Join:
    """What the generated functions of one clause and pattern call back into."""

    def __init__(self, engine: Engine, entry: Entry, parts: Parts) -> None:
        self.engine, self.entry, self.parts = engine, entry, parts
        self.wanted: dict[int, list[Var]] = {}
        """The free variables of each positive call."""
        self._resumers: dict[int, Callable[..., Work]] = {}

    def runner(self) -> Runner:
        return _Writer(self, None).function()

    def interpret(self, table: Table, start: int, env: Env, body: Body) -> Work:
        return interpret_rest(self.engine, table, self.entry, self.parts.outputs, env, start, body)

    def divert(
        self, table: Table, start: int, env: Env, body: Body, callee: Table
    ) -> Iterable[Any]:
        """Deal with a call whose table cannot simply be looped over."""
        if callee.complete or callee.changed_clauses or start not in self.wanted:
            return self.interpret(table, start, env, body)
        if start not in self._resumers:
            self._resumers[start] = _Writer(self, start).function()
        resume = partial(self._resume, table, start, env, body, callee)
        self.engine.scheduler.subscribe(Consumer(table, callee, resume))
        return ()

    def _resume(
        self, table: Table, start: int, env: Env, body: Body, callee: Table, answers: Answers
    ) -> Work:
        if not callee.open:
            return self._resumers[start](table, env, body, answers)
        feed, outputs = (self.wanted[start], answers), self.parts.outputs
        return interpret_rest(
            self.engine, table, self.entry, outputs, env[:], start + 1, body, feed
        )

    def exists(self, pattern: Pattern, key: Terms, answers: Answers) -> Literal:
        if key not in pattern.exists:
            pattern.exists[key] = self.engine.formula.any_of(answers.values(), self.entry[2])
        return pattern.exists[key]

    def result(self, value: Number) -> Term:
        if isinstance(value, int):
            self.engine.budget.spend_on_integer(value)
        return as_term(value)

    def solutions(self, table: Table, builtin: Builtin, args: Terms) -> Iterable[Terms]:
        context = (Machine(self.engine, table), None) if builtin.contextual else ()
        found = builtin.function(*context, *args)
        if found is True or found is False:
            return (args,) if found else ()
        return (found,) if type(found) is tuple else self._charged(table, found)

    def _charged(self, table: Table, solutions: Iterable[Terms]) -> Iterator[Terms]:
        for number, solution in enumerate(solutions, 1):
            if not number % 256:
                table.pattern.procedure.spent += 256
                self.engine.budget.spend(256)
                self.engine.scheduler.account(table)
            yield solution

    def error(self, failure: Exception, position: int) -> PlpError:
        clause = self.entry[2]
        return self.engine.located(failure, clause, clause.body[position] if clause.body else None)


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Callable[..., Callable[..., Work]]:
    scope: dict[str, Any] = {"Struct": Struct, "Var": Var, "struct": struct, "evaluate": evaluate}
    scope["ERRORS"] = PlpError, *FAILURES
    exec(source, scope)
    factory: Callable[..., Callable[..., Work]] = scope["factory"]
    return factory


def _tuple(items: Iterable[str]) -> str:
    return f"({''.join(item + ', ' for item in items)})"


class _Writer:
    """Writes the function that starts the clause, or that resumes it at a call's new answers.

    In the code, `v3` is variable 3 of the clause, and `b2` has the literals of goals 0 and 1.
    """

    def __init__(self, join: Join, resume_at: int | None) -> None:
        self.join, self.engine, self.resume_at = join, join.engine, resume_at
        self.clause = join.entry[2]
        self.namespace = self.engine.database.namespaces[self.clause.module]
        self.lines: list[str] = []
        self.constants: list[object] = []
        self.known: set[Var] = set()
        self.depth = self.loops = self.temporaries = 0
        self.body = "()"

    def function(self) -> Callable[..., Work]:
        self.take(self.join.parts.inputs, "values")
        for position, goal in enumerate(self.clause.body):
            fits = self.loops < _MOST_LOOPS and self.depth < _DEEPEST and is_small(goal)
            if not fits or not self.goal(position, goal):
                self.hand_over(position)
                break
        else:
            self.conclude()
        names = ", ".join(f"c{i}" for i in range(len(self.constants)))
        body = "\n".join("   " + line for line in self.lines)
        source = (
            f"def factory(join, derive, pulse, {names}):\n"
            " def run(table, values, b=(), a=None):\n"
            "  answers = table.answers; work = at = 0\n"
            f"  try:\n{body}\n"
            "  except ERRORS as failure: raise join.error(failure, at) from None\n"
            "  return; yield\n"
            " return run"
        )
        scheduler = self.engine.scheduler
        return _compiled(source)(self.join, scheduler.derive, scheduler.pulse, *self.constants)

    def emit(self, line: str) -> None:
        self.lines.append(" " * self.depth + line)
        self.depth += line.endswith(":")

    def constant(self, value: object) -> str:
        self.constants.append(value)
        return f"c{len(self.constants) - 1}"

    def temporary(self) -> str:
        self.temporaries += 1
        return f"t{self.temporaries}"

    def is_given(self, term: Term) -> bool:
        return is_ground(term) or self.known.issuperset(variables([term]))

    def env(self) -> str:
        indices = {var.index for var in self.known}
        values = (f"v{i}" if i in indices else "None" for i in range(len(self.clause.variables)))
        return f"[{', '.join(values)}]"

    def value(self, term: Term) -> str:
        if type(term) is Var:
            return f"v{term.index}"
        if type(term) is Struct and not term.ground:
            return f"struct({self.constant(term.name)}, {self.values(term.args)})"
        return self.constant(term)

    def values(self, terms: Iterable[Term]) -> str:
        return _tuple(map(self.value, terms))

    def number(self, term: Term) -> str:
        if type(term) is Var:
            return f"(v{term.index} if type(v{term.index}) is int else evaluate(v{term.index}))"
        if isinstance(term, int | Real):
            return self.constant(evaluate(term))
        key = signature(term)
        if key not in FUNCTIONS or key is None or (is_ground(term) and type(term) is Struct):
            return f"evaluate({self.value(term)})"
        args = [self.number(arg) for arg in arguments(term)]
        if len(args) == 2 and key[0] in _INFIX:
            return f"({args[0]} {_INFIX[key[0]]} {args[1]})"
        return f"{self.constant(FUNCTIONS[key])}({', '.join(args)})"

    def take(self, patterns: Iterable[Term], source: str) -> None:
        """Match terms with a tuple of ground values."""
        names, later = [], []
        for pattern in patterns:
            if type(pattern) is Var and pattern not in self.known:
                self.known.add(pattern)
                names.append(f"v{pattern.index}")
            else:
                names.append(self.temporary())
                later.append((pattern, names[-1]))
        self.emit(f"{_tuple(names)} = {source}")
        for pattern, name in later:
            if self.is_given(pattern):
                self.emit(f"if {name} == {self.value(pattern)}:")
            else:
                assert type(pattern) is Struct
                functor = f"{name}.name == {self.constant(pattern.name)}"
                arity = f"len({name}.args) == {len(pattern.args)}"
                self.emit(f"if type({name}) is Struct and {functor} and {arity}:")
                self.take(pattern.args, f"{name}.args")

    def goal(self, position: int, goal: Term) -> bool:
        """False if the machine must take over, with nothing emitted."""
        negated = is_negation(goal)
        called = arguments(goal)[0] if negated else goal
        key = signature(called)
        target = key and self.namespace[key]
        if type(target) is Procedure:
            return self.call(position, target, arguments(called), negated)
        if type(target) is Builtin and not negated and key is not None:
            return self.builtin(position, key[0], target, arguments(goal))
        return False

    def call(self, position: int, procedure: Procedure, args: Terms, negated: bool) -> bool:
        abstracted = abstract(args, self.is_given)
        if abstracted is None or self.engine.needs_machine(procedure):
            return False
        shape, key, free = abstracted
        pattern = self.engine.pattern(procedure, shape)
        if position == self.resume_at:
            self.lines, self.depth = [], 0
            self.emit(f"{self.env().replace('None', '_')} = values")
            self.body = "b"
        else:
            self.fetch(position, pattern, key, negated)
        before, self.body = self.body, f"b{position + 1}"
        if negated:
            literal = f"join.exists({self.constant(pattern)}, key, a)" if free else "a[()]"
            self.emit(f"l = -{literal} if a else 1")
            self.emit("if l != -1:")
        else:
            self.join.wanted[position] = free
            self.known.update(free)
            self.loop(position, pattern, free, before)
        self.emit(f"{self.body} = {before} if l == 1 else {before} + (l,)")
        return True

    def fetch(self, position: int, pattern: Pattern, key: Terms, negated: bool) -> None:
        """Put the answers of a call in `a`."""
        own, done = self.constant(pattern), self.constant(pattern.done.get)
        self.emit(f"key = {self.values(key)}")
        if pattern.procedure.is_relation:
            answers = f"{done}(key) or {self.constant(self.engine.relations.answers)}({own}, key)"
            is_there = f"key in {self.constant(pattern.index.buckets)}"
            if negated:
                self.emit(f"a = {is_there} and ({answers})")
            else:
                self.emit(f"if {is_there}:")
                self.emit(f"a = {answers}")
            return
        self.emit(f"a = {done}(key)")
        self.emit("if a is None:")
        self.emit(f"yield {own}, key")
        self.emit(f"a = {done}(key)")
        state = f"table, {position}, {self.env()}, {self.body}, {own}.tables[key]"
        self.emit(f"if a is None: yield from join.divert({state})")
        self.depth -= 1
        if negated:
            self.emit("if a is not None:")

    def loop(self, position: int, pattern: Pattern, free: list[Var], before: str) -> None:
        self.emit("if a:")
        if not free:
            self.emit("l = a[()]")
            return
        self.loops += 1
        self.emit("work += len(a)")
        self.emit("if work > 4096: work = 0; pulse(table)")
        outputs, targets = self.join.parts.outputs, self.values(free)
        is_last = position == len(self.clause.body) - 1 and not self.clause.labels
        if is_last and outputs and all(map(self.is_given, outputs)):
            self.emit(f"if not {before} and {self.constant(pattern)}.certain:")
            if outputs == free:
                self.emit("answers.update(a)")
            else:
                self.emit(f"for {targets} in a: answers[{self.values(outputs)}] = 1")
            self.depth -= 1
            self.emit("else:")
        self.emit(f"for {targets}, l in a.items():")

    def builtin(self, position: int, name: str, builtin: Builtin, args: Terms) -> bool:
        given = [self.is_given(arg) for arg in args]
        if name == "=" and any(given):
            source, target = args if given[0] else args[::-1]
            self.take([target], self.values([source]))
        elif name in _IDENTITIES and all(given):
            self.emit(f"if {self.value(args[0])} {_IDENTITIES[name]} {self.value(args[1])}:")
        elif name in _COMPARISONS and all(given):
            self.emit(f"at = {position}")
            self.emit(f"if {self.number(args[0])} {_COMPARISONS[name]} {self.number(args[1])}:")
        elif name == "is" and given[1]:
            self.emit(f"at = {position}; x = {self.number(args[1])}")
            self.emit("if type(x) is not int or not -999999999 < x < 999999999: x = join.result(x)")
            self.take(args[:1], "(x,)")
        else:
            return self.other_builtin(position, builtin, args, given)
        return True

    def other_builtin(
        self, position: int, builtin: Builtin, args: Terms, given: list[bool]
    ) -> bool:
        free = [arg for arg, is_given in zip(args, given, strict=True) if not is_given]
        if builtin.control or builtin.inputs is None or not all(given[i] for i in builtin.inputs):
            return False
        if len(set(free)) < len(free) or not all(type(arg) is Var for arg in free):
            return False
        values = _tuple(self.value(arg) if arg not in free else "Var()" for arg in args)
        solution = self.temporary()
        self.emit(f"at = {position}")
        self.emit(f"for {solution} in join.solutions(table, {self.constant(builtin)}, {values}):")
        self.loops += 1
        self.take(args, solution)
        return True

    def hand_over(self, position: int) -> None:
        self.emit(f"yield from join.interpret(table, {position}, {self.env()}, {self.body})")
        if not self.join.parts.outputs:
            self.emit("if answers.get(()) == 1: return")

    def conclude(self) -> None:
        clause, outputs = self.clause, self.join.parts.outputs
        required, optional = self.engine.choice_variables(clause) if clause.labels else ([], [])
        if not all(map(self.is_given, [*outputs, *required, *optional])):
            self.hand_over(len(clause.body))
            return
        answer, own = self.values(outputs), self.constant(clause)
        if not clause.labels:
            self.emit(f"if {self.body}: derive(table, {answer}, {self.body}, {own})")
            self.emit(f"else: answers[{answer}] = 1{'' if outputs else '; return'}")
            return
        instances = self.constant(self.engine.formula.instances[id(clause)])
        self.emit(f"key = {self.values([*required, *optional])}")
        self.emit(f"x = {instances}.get(key)")
        self.emit(f"if x is None: x = {instances}[key] = {self.choice(own)}")
        outcome = f"x + {self.constant(self.join.entry[3])}"
        self.emit(f"derive(table, {answer}, {self.body} + ({outcome},), {own})")

    def choice(self, own: str) -> str:
        heads, labels = self.clause.heads, self.clause.labels
        terms = [*heads, *labels]
        if len(heads) > _MOST_HEADS or not all(is_small(t) and self.is_given(t) for t in terms):
            return f"{self.constant(self.engine.choose)}({own}, {self.env()})"
        fixed = all(map(is_ground, labels))
        made = f"{self.values(heads)}, {self.constant(labels) if fixed else self.values(labels)}"
        return f"{self.constant(self.engine.formula.choose)}({own}, {made})"
