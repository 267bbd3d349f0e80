"""Turns a clause, for one pattern of calls, into a Python function of nested loops.

The function handles the goals of the body for as long as each value is either ground or plainly
free, and hands the rest to the machine. Its text has only names made here: every term of the
user's is passed in as a constant.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from plp.errors import PlpError
from plp.ground.analysis import CHANCE, META
from plp.ground.arithmetic import FAILURES, comparable, evaluate
from plp.ground.bindings import freeze, instantiate_all
from plp.ground.builtins import Builtin
from plp.ground.codegen.runtime import Join
from plp.ground.codegen.terms import Snippets, is_small, tuple_of
from plp.ground.engine import Engine
from plp.ground.goals import last_cut
from plp.ground.procedures import Entry, Procedure
from plp.ground.shapes import Parts, abstract
from plp.ground.tables import Pattern, Runner, Work
from plp.syntax.terms import (
    Real,
    String,
    Struct,
    Term,
    Terms,
    Var,
    arguments,
    is_negation,
    rounded,
    signature,
    struct,
    variables,
)

# Python nests at most 20 loops and 100 blocks.
_MOST_LOOPS = 16
_DEEPEST = 60
_MOST_HEADS = 16
_COMPARISONS = {"<": "<", ">": ">", "=<": "<=", ">=": ">=", "=:=": "==", "=\\=": "!="}
_IDENTITIES = {"==": "==", "\\==": "!=", "\\=": "!="}


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Callable[..., Callable[..., Work]]:
    helpers = (Struct, Var, struct, arguments, evaluate, comparable, rounded)
    scope: dict[str, Any] = {helper.__name__: helper for helper in helpers}
    scope["ERRORS"] = PlpError, *FAILURES
    exec(source, scope)
    factory: Callable[..., Callable[..., Work]] = scope["factory"]
    return factory


def compiled_runner(engine: Engine, pattern: Pattern, entry: Entry, parts: Parts) -> Runner | None:
    """Return the function that runs a clause for a pattern, unless its head is too large."""
    rank, head, clause, _ = entry
    if not is_small(head):
        return None
    goals = engine.planner.goals(pattern, clause, parts) if engine.planner else clause.body
    pattern.bodies[rank] = goals
    return _generate(Join(engine, entry, goals, parts, pattern, _generate), None)


def _generate(join: Join, resume_at: int | None) -> Callable[..., Work]:
    return _Writer(join, resume_at).function()


class _Writer(Snippets):
    """Writes the function that starts the clause, or that resumes it at a call's new answers.

    In the code, `a` has the answers of the latest call and `b2` the literals of goals 0 and 1.
    """

    def __init__(self, join: Join, resume_at: int | None) -> None:
        super().__init__(len(join.entry[2].variables))
        self.join, self.engine, self.resume_at = join, join.engine, resume_at
        self.clause = join.entry[2]
        self.namespace = self.engine.database.namespaces[self.clause.module]
        self.last_cut = last_cut(self.join.goals)
        self.body, self.loops = "()", 0

    def function(self) -> Callable[..., Work]:
        self.take(self.join.parts.inputs, "values")
        for position, goal in enumerate(self.join.goals):
            fits = self.loops < _MOST_LOOPS and self.depth < _DEEPEST and is_small(goal)
            if goal == "!" and not self.loops:
                self.emit("cut = True")
            elif not fits or not self.goal(position, goal):
                self.hand_over(position)
                break
        else:
            self.conclude()
        names = ", ".join(f"c{i}" for i in range(len(self.constants)))
        body = "\n".join("   " + line for line in self.lines)
        key = "values" if self.resume_at is None else "table.key"
        source = (
            f"def factory(join, derive, pulse, result, {names}):\n"
            " def run(table, values, b=(), a=None, callee=None):\n"
            "  answers = table.answers; before = len(answers); work = at = 0; cut = False\n"
            f"  try:\n{body}\n"
            "  except ERRORS as failure: error = join.error(failure, at)\n"
            "  else: return cut\n"
            f"  return (yield from join.retry(error, table, {key}, before))\n"
            " return run"
        )
        scheduler = self.engine.scheduler
        derive = scheduler.prove if self.join.ordered else scheduler.derive
        return _compiled(source)(
            self.join, derive, scheduler.pulse, self.engine.budget.result, *self.constants
        )

    def goal(self, position: int, goal: Term) -> bool:
        """Emit the code for a goal, or emit nothing and return False if it needs the machine."""
        negated = is_negation(goal)
        called = arguments(goal)[0] if negated else goal
        key = signature(called)
        target = key and self.namespace[key]
        if position > self.last_cut and (procedure := self.engine.tabled(key, self.namespace)):
            return self.call(position, procedure, arguments(called), negated)
        if type(target) is not Builtin or negated or key is None:
            return False
        if key[0] == "call" and position > self.last_cut:
            return self.meta_call(position, *arguments(goal))
        return self.builtin(position, key[0], target, arguments(goal))

    def call(self, position: int, procedure: Procedure, args: Terms, negated: bool) -> bool:
        abstracted = abstract(args, self.is_given)
        if abstracted is None:
            return False
        shape, key, free = abstracted
        pattern = self.engine.pattern(procedure, shape, self.join.ordered and not negated)
        own = self.constant(pattern)
        self.emit(f"key = {self.values(key)}")
        if not negated and self.may_delegate(position, pattern, key, free):
            self.emit(f"if answers and not {self.body}: table.delegate = key; return")
        if procedure.is_relation:
            is_there = f"key in {self.constant(pattern.index.buckets)}"
            facts = self.constant(self.engine.relations.answers)
            self.emit(f"a = {is_there} and ({own}.done.get(key) or {facts}({own}, key))")
        else:
            self.fetch(position, own, is_tabled=True)
        if not negated:
            self.consume(position, own, free)
            return True
        literal = f"join.exists({own}, key, a)" if free else "a[()]"
        self.emit(f"l = -1 if a is None else -{literal} if a else 1")
        self.emit("if l != -1:")
        self.assume(position)
        return True

    def may_delegate(self, position: int, pattern: Pattern, key: Terms, free: list[Var]) -> bool:
        """Return whether this is a last call that walks down a term, as in `member/2`.

        A table for each tail of a list would hold quadratically many answers.
        """
        join, procedure = self.join, pattern.procedure
        if pattern is not join.pattern or self.loops or self.resume_at is not None:
            return False
        is_last = position == len(self.join.goals) - 1 and join.entry is procedure.entries[-1]
        if not is_last or procedure.dynamic or self.engine.traits(procedure) & (CHANCE | META):
            return False
        shrinks = any(
            new in arguments(old) for old, new in zip(join.parts.inputs, key, strict=True)
        )
        return shrinks and join.parts.outputs == free

    def meta_call(self, position: int, closure: Term, *args: Term) -> bool:
        given = tuple(map(self.is_given, args))
        free = variables(arg for arg in args if type(arg) is Var and not self.is_given(arg))
        if not self.is_given(closure) or len(free) != given.count(False):
            return False
        own = self.temporary()
        self.emit(f"x = {self.value(closure)}; {own} = join.meta_pattern(x, {given})")
        self.emit(f"if {own} is None:")
        self.hand_over(position)
        self.depth -= 1
        self.emit("else:")
        self.emit(f"key = arguments(x) + {self.values(filter(self.is_given, args))}")
        self.fetch(position, own)
        self.consume(position, own, free)
        return True

    def fetch(self, position: int, pattern: str, is_tabled: bool = False) -> None:
        """Put the answers of a call in `a`, or None if they are dealt with otherwise."""
        self.emit(f"a = {pattern}.done.get(key)")
        self.emit("if a is None:")
        if is_tabled:  # spares a generator on each level of a recursion
            self.emit(f"yield {pattern}, key; a = {pattern}.done.get(key)")
        else:
            self.emit(f"a = yield from {self.constant(self.engine.answers)}({pattern}, key)")
        state = f"table, {position}, {self.env()}, {self.body}, {pattern}.tables[key]"
        self.emit(f"if a is None: yield from join.divert({state})")
        self.depth -= 1

    def consume(self, position: int, pattern: str, free: list[Var]) -> None:
        """Go on once for each answer in `a`."""
        if position == self.resume_at:
            self.lines, self.depth, self.body = [], 0, "b"
            self.emit(f"{self.env().replace('None', '_')} = values")
            pattern = "callee"
        self.join.wanted[position] = free
        self.known.update(free)
        self.emit("if a:")
        if free or self.join.ordered:
            self.loop(position, pattern, free)
        else:
            self.emit("l = a[()]")
        self.assume(position)

    def assume(self, position: int) -> None:
        before, self.body = self.body, f"b{position + 1}"
        self.emit(f"{self.body} = {before} if l == 1 else {before} + (l,)")

    def loop(self, position: int, pattern: str, free: list[Var]) -> None:
        self.loops += 1
        self.emit("work += len(a)")
        self.emit("if work > 4096: work = 0; pulse(table)")
        outputs, targets = self.join.parts.outputs, self.values(free)
        is_last = position == len(self.join.goals) - 1 and not self.clause.labels
        if self.join.ordered:
            targets = tuple_of([*map(self.value, free), "_"])
        elif is_last and outputs and all(map(self.is_given, outputs)):
            self.emit(f"if not {self.body} and {pattern}.certain:")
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
            left, right = map(self.compared, args)
            self.emit(f"if {left} {_COMPARISONS[name]} {right}:")
        elif name == "is" and given[1]:
            self.emit(f"at = {position}; x = {self.number(args[1])}")
            self.emit("if type(x) is not int or not -999999999 < x < 999999999: x = result(x)")
            self.take(args[:1], "(x,)")
        else:
            return self.other_builtin(position, builtin, args, given)
        return True

    def compared(self, term: Term) -> str:
        """Return the code for what `comparable` gives."""
        code = self.number(term, "comparable")
        if type(term) in (Var, int, Real, String):
            return code
        return f"(x if type(x := {code}) is int else rounded(x))"

    def other_builtin(
        self, position: int, builtin: Builtin, args: Terms, given: list[bool]
    ) -> bool:
        free = [arg for arg, is_given in zip(args, given, strict=True) if not is_given]
        if position < self.last_cut:
            return False
        if builtin.control or builtin.inputs is None or not all(given[i] for i in builtin.inputs):
            return False
        if len(set(free)) < len(free) or not all(type(arg) is Var for arg in free):
            return False
        values = tuple_of(self.value(arg) if arg not in free else "Var()" for arg in args)
        solution = self.temporary()
        self.emit(f"at = {position}")
        self.emit(f"for {solution} in join.solutions(table, {self.constant(builtin)}, {values}):")
        self.loops += 1
        self.take(args, solution)
        return True

    def hand_over(self, position: int) -> None:
        self.emit(f"cut |= yield from join.interpret(table, {position}, {self.env()}, {self.body})")
        if not self.join.parts.outputs:
            self.emit("if answers.get(()) == 1: return")

    def conclude(self) -> None:
        clause, outputs = self.clause, self.join.parts.outputs
        required, optional = self.engine.choice_variables(clause) if clause.labels else ([], [])
        if not all(map(self.is_given, [*outputs, *required, *optional])):
            self.hand_over(len(self.join.goals))
            return
        answer, own = self.values(outputs), self.constant(clause)
        if self.join.ordered and not clause.labels:
            self.emit(f"derive(table, {answer}, {self.body}, {own})")
            return
        if not clause.labels:
            self.emit(f"if {self.body}: derive(table, {answer}, {self.body}, {own})")
            self.emit(f"else: answers[{answer}] = 1{'' if outputs else '; return'}")
            return
        instances = self.constant(self.engine.formula.instances[id(clause)])
        self.emit(f"key = {self.values([*required, *optional])}")
        self.emit(f"x = {instances}.get(key)")
        self.emit(f"if x is None: x = {instances}[key] = {self.choice(own)}")
        outcome = f"x + {self.constant(self.join.entry[3])}"
        draw = self.constant(self.engine.formula.draw)
        self.emit(f"derive(table, {answer}, {draw}({self.body}, {outcome}), {own})")

    def choice(self, own: str) -> str:
        heads, labels = self.clause.heads, self.clause.labels
        fixed = {*variables(labels)}.isdisjoint(variables([*heads, *self.clause.body]))
        terms = heads if fixed else [*heads, *labels]
        if len(heads) > _MOST_HEADS or not all(is_small(t) and self.is_given(t) for t in terms):
            return f"{self.constant(self.engine.choose)}({own}, {self.env()})"
        if fixed:  # as `t(_)` is
            labels = freeze(instantiate_all(labels, [None] * len(self.clause.variables)))[0]
        made = f"{self.values(heads)}, {self.constant(labels) if fixed else self.values(labels)}"
        return f"{self.constant(self.engine.formula.choose)}({own}, {made})"
