"""A subject with interventions, a counterfactual, or other values of its parameters."""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import TypeAlias

from plp.errors import Source, Span, TermTypeError
from plp.ground.changes import DO, INTERVENABLE, KEEP_OPEN, SET, STATES, WHAT_IF, marker
from plp.inference.arguments import Atoms, Evidence, by_atom, truth_values
from plp.inference.subject import Subject
from plp.syntax.operators import Operators
from plp.syntax.program import Clause
from plp.syntax.reader import read_goal, read_term
from plp.syntax.terms import Term, is_ground, is_negation, make_list, struct
from plp.syntax.values import to_term

Values: TypeAlias = Mapping[str, float | str]
"""For each parameter a number, or a formula or a distribution as text."""


def changed(
    subject: Subject, do: Evidence = (), what_if: Evidence = (), parameters: Values | None = None
) -> Subject:
    directives = [
        *_literals(subject, DO, "<do>", truth_values(do)),
        *_literals(subject, WHAT_IF, "<what-if>", truth_values(what_if)),
        *(_setting(name, value) for name, value in by_atom(parameters, "parameters").items()),
    ]
    return _with_directives(subject, directives) if directives else subject


def kept_open(subject: Subject, intervenable: Atoms = ()) -> Subject:
    """Return the subject of a compiled model, which is given values and interventions later."""
    switches = _literals(subject, INTERVENABLE, "<intervenable>", truth_values(intervenable))
    return _with_directives(subject, [marker(KEEP_OPEN), *switches])


def _with_directives(subject: Subject, directives: list[Clause]) -> Subject:
    program = subject.program
    return subject.with_program(program._replace(directives=(*program.directives, *directives)))


def _literals(subject: Subject, kind: str, name: str, given: dict[str, bool]) -> Iterator[Clause]:
    operators = Operators(subject.written.operators)
    for source, value in zip(subject.goals(list(given), name), given.values(), strict=True):
        clause = read_goal(source, operators)
        literal = atom = clause.body[0]
        while is_negation(atom):
            atom = atom.args[0]
        if subject.states and (states := subject.states.of_node(atom)):
            yield clause._replace(body=(struct(STATES, (make_list(states),)),))
        literal = literal if value else struct("\\+", (literal,))
        yield clause._replace(body=(struct(kind, (literal,)),))


def _setting(name: str, value: object) -> Clause:
    span, term = Span(Source("<set>", f"{name}={value}"), 0), _value(name, value)
    key = read_term(Source("<set>", name))
    if not is_ground(key) or not is_ground(term):
        raise TermTypeError("a parameter and its value have no variables", span)
    return Clause(span, body=(struct(SET, (key, term)),))


def _value(name: str, value: object) -> Term:
    if isinstance(value, str):
        for kind in (int, float):  # Prolog reads neither `.5` nor `1.`
            try:
                return _value(name, kind(value))
            except ValueError:
                continue
        return read_term(Source("<set>", value))
    term = to_term(value)
    if not isinstance(term, int) and not (isinstance(term, float) and isfinite(term)):
        raise TermTypeError(f"{value!r} is no value for the parameter `{name}`")
    return term
