"""Conjunction, disjunction, negation, if-then-else, the cut and meta-calls."""

from collections.abc import Iterator, Sequence
from itertools import repeat

from plp.errors import EvaluationError, NonGroundError, TermTypeError
from plp.ground.analysis import CHANCE, EFFECT
from plp.ground.arithmetic import FAILURES
from plp.ground.bindings import instantiate, resolve, value_of
from plp.ground.builtins import Builtin, builtin
from plp.ground.builtins.checks import expected
from plp.ground.machine import FIRST, PROOFS, SETS, Frame, Machine, Scope, Sink, Step
from plp.ir.program import FALSE, TRUE, Atom, Body, Literal
from plp.syntax.terms import (
    Term,
    arguments,
    compound,
    is_a,
    is_ground,
    operands,
    signature,
    struct,
    variables,
)

builtin("true otherwise", 0, inputs=(), logical=True)(lambda: True)
builtin("fail false", 0, inputs=(), logical=True)(lambda: False)
builtin("nocache", 2, inputs=(0, 1))(lambda name, arity: True)
builtin("repeat", 0)(lambda: repeat(()))


@builtin(",", 2, control=True)
def _conjunction(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    return machine.sequence(tuple(operands(",", goal)), env, scope, rest)


@builtin(";", 2, control=True)
def _disjunction(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    left, right = goal.args
    otherwise: Frame = right, env, scope, rest
    if is_a(left, "->", 2) or is_a(left, "*->", 2):
        return _if_then(machine, (left, env, scope, rest), otherwise)
    machine.offer(iter((otherwise,)))
    return left, env, scope, rest


@builtin("-> *->", 2, control=True)
def _if_then(machine: Machine, frame: Frame, otherwise: Frame | None = None) -> Frame | None:
    goal, env, scope, rest = frame
    condition, then = goal.args
    test: Frame = condition, env, scope, (then, env, scope, rest)
    return _commit(machine, test, otherwise, soft=goal.name == "*->")


@builtin("once ignore", 1, control=True)
def _once(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    otherwise = rest if goal.name == "ignore" else None
    return _commit(machine, (goal.args[0], env, scope, rest), otherwise)


@builtin("\\+ not", 1, control=True)
def _negation(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    return _branch(machine, (goal.args[0], env, scope, None), rest)


@builtin("forall", 2, control=True)
def _forall(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    counterexample = struct(",", (goal.args[0], struct("\\+", goal.args[1:])))
    return _branch(machine, (counterexample, env, scope, None), rest)


class _Exists(Sink):
    """Gathers the conditions under which a goal has a solution."""

    def __init__(self, machine: Machine, scope: Scope) -> None:
        self.formula, self.clause = machine.engine.formula, scope.clause
        self.start, self.barrier = len(machine.body), len(machine.choices) + 1
        self.bodies: list[Body] = []
        self.atom: Atom | None = None

    def run(self, machine: Machine, frame: Frame) -> None:
        body = machine.body[self.start :]
        if self.atom is not None:
            self._record(body)
        else:
            self.bodies.append(body)
            if not body:
                del machine.choices[self.barrier :]

    def defer(self) -> None:
        if self.atom is None:
            self.atom = self.formula.atom()
            self.formula.deferred.add(self.atom)
            for body in self.bodies:
                self._record(body)

    def _record(self, body: Body) -> None:
        assert self.atom is not None
        if body:
            self.formula.rules[self.atom, body] = self.clause
        else:
            self.formula.certain.add(self.atom)

    def literal(self) -> Literal:
        return self.atom or self.formula.either(self.bodies, self.clause)


def _branch(machine: Machine, test: Frame, otherwise: Frame | None) -> Frame:
    """Go on after `test` in the worlds where it has a solution, keeping none of its bindings."""
    goal, env, scope, then = test
    exists = _Exists(machine, scope)

    def branches() -> Iterator[Frame]:
        literal = exists.literal()
        for condition, branch in ((literal, then), (-literal, otherwise)):
            if branch and machine.assume(condition):
                yield branch

    machine.offer(branches())
    return goal, env, machine.enclosed(scope, SETS), (exists, None, scope, None)


class _Commit(Step):
    """Lets a solution of a condition through in the worlds that have no earlier one."""

    def __init__(self, machine: Machine, soft: bool) -> None:
        self.soft, self.start, self.barrier = soft, len(machine.body), len(machine.choices)
        self.earlier = FALSE

    def run(self, machine: Machine, frame: Frame) -> Frame | None:
        _, _, scope, rest = frame
        body, earlier = machine.body[self.start :], self.earlier
        if not body or earlier == TRUE:
            self.earlier = TRUE
        else:
            bodies = [body] if earlier == FALSE else [(earlier,), body]
            self.earlier = machine.engine.formula.either(bodies, scope.clause)
        if self.soft:
            return rest
        if not body:
            del machine.choices[self.barrier :]
        return rest if machine.assume(-earlier) else None


def _is_test(goal: Term, scope: Scope) -> bool:
    """Return whether the goal is a built-in that calls nothing."""
    key = signature(goal)
    target = key and scope.namespace[key]
    return type(target) is Builtin and target.inputs is not None


def _is_used(goal: Term, frame: Frame | None) -> bool:
    """Return whether anything that is left to do can see a variable of the goal."""
    terms: list[Term] = []
    while frame is not None:
        later, env, _, rest = frame
        if isinstance(later, Sink):
            terms += later.terms(frame)
        elif not isinstance(later, Step):
            terms.append(later if env is None else instantiate(later, env))
        frame = rest
    return not set(variables([goal])).isdisjoint(variables(map(resolve, terms)))


def _commit(machine: Machine, test: Frame, otherwise: Frame | None, soft: bool = False) -> Frame:
    """Go on after the first solution of `test` in each world, or after all of them if `soft`."""
    goal, env, scope, then = test
    if not _is_test(goal, scope):
        goal, env = value_of(goal, env), None
        traits = machine.engine.goal_traits(goal, scope.namespace)
        binds_nothing = is_ground(goal) or (traits & CHANCE and not _is_used(goal, then))
        if binds_nothing and not traits & EFFECT and not (soft and scope.mode == PROOFS):
            return _branch(machine, (goal, env, scope, then), otherwise)
    step = _Commit(machine, soft)

    def fallback() -> Iterator[Frame]:
        if otherwise and machine.assume(-step.earlier):
            yield otherwise

    machine.offer(fallback())
    inner = machine.enclosed(scope, scope.mode if soft else FIRST)
    return goal, env, inner, (step, None, scope, then)


class _Uncut:
    """Alternatives that count only in the worlds where no cut has removed them."""

    def __init__(self, machine: Machine, alternatives: Iterator[Frame], cut: Literal) -> None:
        self.machine, self.alternatives, self.cut = machine, alternatives, cut

    def __iter__(self) -> "_Uncut":
        return self

    def __next__(self) -> Frame:
        frame = next(self.alternatives)
        if not self.machine.assume(-self.cut):
            raise StopIteration
        return frame


@builtin("!", 0, control=True)
def _cut(machine: Machine, frame: Frame) -> Frame | None:
    """Remove the clause's alternatives in the worlds that get this far."""
    _, _, scope, rest = frame
    choices, first, body = machine.choices, max(scope.barrier, 0), machine.body[scope.start :]
    either, is_own = machine.engine.formula.either, scope.barrier < 0  # the table's own clause
    reached = either([body], scope.clause) if body else TRUE
    if reached == TRUE:
        del choices[first:]
        machine.was_cut |= is_own
        return rest
    while len(choices) > first and _worlds(*choices[-1]) == machine.body:
        choices.pop()
    for at, (alternatives, mark, before) in enumerate(choices[first:], first):
        if type(alternatives) is _Uncut:
            alternatives.cut = either([(alternatives.cut,), (reached,)], scope.clause)
        else:
            choices[at] = _Uncut(machine, alternatives, reached), mark, before
    if is_own and machine.table:
        machine.table.uncut += (-reached,)
    return rest


def _worlds(alternatives: Iterator[Frame], _: int, before: Body) -> Body:
    """Return the literals that hold wherever one of the alternatives is tried."""
    return (*before, -alternatives.cut) if type(alternatives) is _Uncut else before


def _with_arguments(closure: Term, extra: Sequence[Term]) -> Term:
    modules = []
    while extra and (is_a(closure, ":", 2) or is_a(closure, "$in", 2)):
        modules.append(closure)
        closure = closure.args[1]
    found = signature(closure)
    if found is None:
        raise expected("a goal", closure)
    goal = compound(found[0], *arguments(closure), *extra)
    for outer in reversed(modules):
        goal = struct(outer.name, (outer.args[0], goal))
    return goal


@builtin("call call_nc", *range(1, 10), control=True)
def _call(machine: Machine, frame: Frame) -> Frame | None:
    goal, env, scope, rest = frame
    closure, *extra = goal.args if env is None else machine.arguments(goal, env)
    return machine.meta_call(_with_arguments(resolve(closure), extra), scope, rest)


@builtin("try_call", *range(1, 10), control=True)
def _try_call(machine: Machine, frame: Frame) -> Frame | None:
    """Call a goal, but fail if it has no clauses or is a built-in that refuses its arguments."""
    called = _call(machine, frame)
    assert called is not None
    key = signature(called[0])
    target = key and called[2].namespace[key]
    if type(target) is not Builtin or target.inputs is None:
        return called if target else None
    try:
        return machine.builtin(target, called)
    except (EvaluationError, NonGroundError, TermTypeError, *FAILURES):
        return None
