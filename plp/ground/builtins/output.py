"""Writing during grounding. A goal writes whenever it is reached, however unlikely that is."""

import sys
from collections.abc import Sequence
from functools import partial

from plp.errors import TermTypeError
from plp.ground.arithmetic import as_term, evaluate
from plp.ground.builtins import Solutions, builtin
from plp.ground.builtins.checks import expected, integer
from plp.ground.machine import Machine, Scope
from plp.syntax.terms import NIL, String, Term, is_a, split_list, struct
from plp.syntax.writer import Style, write_term

_UP_TO_NINE = range(1, 10)


def written(machine: Machine, term: Term, quoted: bool = False) -> str:
    return write_term(term, Style(quoted, spaced=False, operators=machine.engine.operators))


def _put(machine: Machine, text: str) -> bool:
    (machine.engine.options.output or sys.stdout).write(text)
    return True


def _write(end: str, quoted: bool, machine: Machine, scope: Scope, *terms: Term) -> bool:
    return _put(machine, " ".join(written(machine, term, quoted) for term in terms) + end)


_OUTPUT = {"contextual": True, "effect": True}
builtin("write", *_UP_TO_NINE, **_OUTPUT)(partial(_write, "", False))
builtin("writeln writenl", *_UP_TO_NINE, **_OUTPUT)(partial(_write, "\n", False))
builtin("writeq print", 1, **_OUTPUT)(partial(_write, "", True))
builtin("nl", 0, **_OUTPUT)(partial(_write, "\n", False))
builtin("trace notrace flush_output", 0, inputs=())(lambda: True)


@builtin("tab", 1, **_OUTPUT)
def _tab(machine: Machine, scope: Scope, width: Term) -> bool:
    spaces = max(integer(as_term(evaluate(width))), 0)
    machine.engine.budget.spend(spaces // 8)
    return _put(machine, " " * spaces)


@builtin("debugprint", *_UP_TO_NINE, **_OUTPUT)
def _debugprint(machine: Machine, scope: Scope, *terms: Term) -> bool:
    sys.stderr.write(" ".join(written(machine, term) for term in terms) + "\n")
    return True


@builtin("error", *_UP_TO_NINE, contextual=True)
@builtin("throw", 1, contextual=True)
def _error(machine: Machine, scope: Scope, *terms: Term) -> bool:
    raise TermTypeError("the program stopped: " + " ".join(written(machine, t) for t in terms))


def _formatted(machine: Machine, template: Term, args: Sequence[Term]) -> str:
    from plp.ground.builtins.formatting import format_text

    values, tail = split_list(args[0]) if args else ([], NIL)
    return format_text(template, values if tail == NIL else args, partial(written, machine))


@builtin("format", 1, 2, **_OUTPUT)
def _format(machine: Machine, scope: Scope, template: Term, *args: Term) -> bool:
    return _put(machine, _formatted(machine, template, args))


@builtin("format", 3, contextual=True)
def _format_to(machine: Machine, scope: Scope, sink: Term, template: Term, args: Term) -> Solutions:
    text = _formatted(machine, template, [args])
    machine.engine.budget.spend(len(text) // 64)
    if is_a(sink, "atom", 1) or is_a(sink, "string", 1):
        return (struct(sink.name, (text if sink.name == "atom" else String(text),)),)
    raise expected("`atom(A)` or `string(S)`", sink)
