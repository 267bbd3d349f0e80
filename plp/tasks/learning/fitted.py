"""Writes learnt probabilities into the text of a program."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, compress
from math import isnan

from plp.circuit.wiring import Values
from plp.errors import PlpError, Source, Span, warn
from plp.ground.grounder import Grounder
from plp.syntax.matching import instantiated
from plp.syntax.operators import Operators
from plp.syntax.parser import parse_clause, start_of
from plp.syntax.program import Clause, Program
from plp.syntax.terms import (
    Real,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_ground,
    join,
    struct,
    variables,
)
from plp.syntax.writer import Style, write_term
from plp.tasks.learning.fit import Estimate
from plp.tasks.learning.parameters import Family, Key, Parameters, is_learnt, label_arguments

_PLAIN_CLAUSE = re.compile(r"""(?:[^'"`%./]|\.(?=\d))++(?<=[\w)\]])\.(?=\s|$)""")
"""Without quotes or comments, the end of a clause is found without the parser."""
_DIGITS = 12
"""Rounded to these, the heads of a disjunction still count as adding up to 1."""
_STEPS, _STEPS_PER_INSTANCE = 10_000, 100
"""Of grounding, to list the instances of one clause: they may be endless."""


def fitted_clauses(
    program: Program, labels: Mapping[Key, Sequence[float]], new_grounder: Callable[[], Grounder]
) -> dict[Span, list[Clause]]:
    """Return what replaces each clause with a `t` label: one for each value of its arguments."""
    found: defaultdict[Span, dict[Term, Sequence[float]]] = defaultdict(dict)
    for (span, values), probabilities in labels.items():
        found[span][values] = probabilities
    unreached, fitted = _unreached_instances(program, found, new_grounder), {}
    for clause in program.clauses:
        if any(map(is_learnt, clause.labels)):
            learnt, listed = found[clause.span], unreached.get(clause.span)
            kept = {values: _start(own, clause) for values, own in (listed or {}).items()}
            fitted[clause.span] = [_instance(clause, *item) for item in (learnt | kept).items()]
            if listed is None and label_arguments(clause.labels) not in learnt:
                fitted[clause.span].append(_other_instances(clause, list(learnt)))
            elif kept:
                message = f"no example reaches {len(kept):,} of this clause's instances"
                warn(f"{message}, and such an instance keeps its start", clause.span)
    return fitted


def _unreached_instances(
    program: Program,
    reached: Mapping[Span, Collection[Term]],
    new_grounder: Callable[[], Grounder],
) -> dict[Span, dict[Term, Terms]]:
    """Return the labels of the instances that no example reaches, where these can be listed."""
    found, grounder = {}, None
    known: dict[Span, dict[Term, Terms]] = {}
    done = 0
    for clause in program.clauses:
        if clause.span not in reached or is_ground(label_arguments(clause.labels)):
            continue
        grounder, seen = grounder or new_grounder(), reached[clause.span]
        if not _ground_heads(grounder, clause, _STEPS + _STEPS_PER_INSTANCE * len(seen)):
            grounder, done = None, 0
            continue
        choices = grounder.engine.formula.choices
        for choice, labels in zip(choices[done:], grounder.labels[done:], strict=True):
            known.setdefault(choice.clause.span, {})[label_arguments(labels)] = labels
        done, every = len(choices), known.get(clause.span, {})
        # A body such as `X \= a` finds less with a variable than with each of its values.
        if all(values in every for values in seen):
            found[clause.span] = {x: labels for x, labels in every.items() if x not in seen}
    return found


def _ground_heads(grounder: Grounder, clause: Clause, steps: int) -> bool:
    budget = grounder.engine.budget
    budget.limit = budget.used + len(budget.rules) + steps
    try:
        for head in clause.heads:
            grounder.instances(head)
    except PlpError:
        grounder.monitor.check()
        return False
    return True


def _start(labels: Terms, clause: Clause) -> list[float]:
    family = Family.of(labels, clause)
    return family.labels(family.start(None))


def _written(probabilities: Sequence[float]) -> Terms:
    return tuple(Real(f"{probability:.{_DIGITS}g}") for probability in probabilities)


def _instance(clause: Clause, values: Term, probabilities: Sequence[float]) -> Clause:
    pattern = label_arguments(clause.labels)
    heads, body = (
        tuple(instantiated(term, pattern, values) for term in terms)
        for terms in (clause.heads, clause.body)
    )
    return clause._replace(heads=heads, labels=_written(probabilities), body=body)


def _other_instances(clause: Clause, learnt: Sequence[Term]) -> Clause:
    """Return the clause at its start, for all values but these."""
    pattern = join(",", arguments(label_arguments(clause.labels))[1:]) if learnt else ""
    guards = (compound("\\==", pattern, join(",", arguments(x)[1:])) for x in learnt)
    return clause._replace(labels=_general_start(clause), body=(*clause.body, *guards))


def _general_start(clause: Clause) -> Terms:
    """Numbers, or formulas where the clause computes a start or a fixed label."""
    bound = variables((*clause.heads, *clause.body))
    starts = [arguments(label)[0] if is_learnt(label) else label for label in clause.labels]
    given = [x for x in starts if type(x) is not Var or x in bound]
    if all(map(is_ground, given)):
        return _written(_start(clause.labels, clause))
    sharers = len(starts) - len(given) + (sum(map(is_learnt, clause.labels)) == 1)
    share = compound("/", compound("-", 1, join("+", given)), sharers)
    return tuple(start if start in given else share for start in starts)


def fitted_program(program: Program, fitted: Mapping[Span, Sequence[Clause]]) -> Program:
    clauses = (fitted.get(x.span, [x]) if x.labels else [x] for x in program.clauses)
    return program._replace(clauses=tuple(chain.from_iterable(clauses)))


def estimates(
    program: Program, parameters: Parameters, shares: Values, errors: Values
) -> list[Estimate]:
    """Return a row for each learnt head that the examples reach, in the order of the program."""
    operators, found = Operators(program.operators), defaultdict(list)
    clauses = {x.span: x for x in program.clauses if any(map(is_learnt, x.labels))}
    pairs = list(zip(*((x * parameters.masses).tolist() for x in (shares, errors)), strict=True))
    for (span, values), first in parameters.firsts.items():
        instance = _instance(clauses[span], values, ())
        heads = compress(instance.heads, map(is_learnt, clauses[span].labels))
        for place, head in enumerate(heads, first):
            text = _write(instance._replace(heads=(head,)), operators)[:-1].strip()
            probability, error = pairs[place]
            found[span].append(Estimate(text, probability, None if isnan(error) else error))
    return [estimate for span in clauses for estimate in found[span]]


def fitted_text(program: Program, fitted: Mapping[Span, Sequence[Clause]]) -> str:
    """Return the files that have `t` labels, with all else in them as it was written."""
    spans: defaultdict[Source, list[Span]] = defaultdict(list)
    for span in fitted:
        spans[span.source].append(span)
    operators = Operators(program.operators)

    def pieces(source: Source) -> Iterator[str]:
        copied = 0
        for span in sorted(spans[source], key=lambda span: span.offset):
            yield source.text[copied : span.offset]
            yield "\n".join(_write(clause, operators) for clause in fitted[span])
            copied = _end_of_clause(span)
        yield source.text[copied:] + "\n" * (not source.text.endswith("\n"))

    return "".join(piece for source in spans for piece in pieces(source))


def _end_of_clause(span: Span) -> int:
    if plain := _PLAIN_CLAUSE.match(span.source.text, span.offset):
        return plain.end()
    return start_of(parse_clause(span.source, span.offset, lambda: None)[-1]) + 1


def _write(clause: Clause, operators: Operators) -> str:
    style = Style(operators=operators, names=clause.variables)

    def operand(term: Term) -> str:
        return write_term(struct("f", (term,)), style)[2:-1]

    heads = list(map(operand, clause.heads))
    for place, label in enumerate(clause.labels):
        written = repr(label) if type(label) is Real else f"({operand(label)})"
        heads[place] = f"{written}::{'' if heads[place][0].isalnum() else ' '}{heads[place]}"
    text = "; ".join(heads)
    if clause.body:
        text += " :- " + ", ".join(map(operand, clause.body))
    return text + ("." if text[-1].isalnum() or text[-1] in "_)]}'\"" else " .")
