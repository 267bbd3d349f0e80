"""The derivatives of an answer by the labels of a program."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from math import isfinite
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import UNIT, Circuit
from plp.circuit.marginals import Evaluator
from plp.circuit.wiring import Values
from plp.compile.offers import Needs
from plp.errors import Source, Span, warn
from plp.ground.goals import PICKED
from plp.ground.virtual import is_noise
from plp.inference.problem import Problem
from plp.ir.program import Atom, Choice, Literal
from plp.limits import Monitor
from plp.syntax.terms import CONS, Term, is_a, is_ground, make_list, struct, variable
from plp.syntax.writer import Style, write_term
from plp.tasks.explain.decimals import precise_derivatives
from plp.tasks.explain.importance import Sensitivity, importance
from plp.theory.theory import Theory

_ROUNDING = 1e-12
_CANCELLED = 1e-8
"""A difference below this share of its terms has lost digits that are shown."""
_DIGITS = ((100_000, 304), (3_000_000, 57))
"""In a circuit of up to so many products, such a difference is redone with so many digits."""
_ITEMS_SHOWN = 10


class Influence(NamedTuple):
    """How the answer changes with a label, in all the instances of its clause together."""

    head: str
    label: float
    derivative: float
    """It is taken at the expense of "no head"."""
    file: str
    line: int
    body: str
    """This is the body of a rule, and is empty for a fact."""
    raw: float | None
    """The risk achievement worth: the answer if the label were 1, over the answer."""
    rrw: float | None
    """The risk reduction worth: the answer, over the answer if the label were 0."""
    criticality: float | None
    """The derivative times the label, over the answer. A ratio that means nothing is None."""


@lru_cache(16)
def _line_breaks(source: Source) -> list[int]:
    return [match.start() for match in re.finditer("\n", source.text)]


def file_and_line(span: Span) -> tuple[str, int]:
    """Return where a span is, without counting lines from the start each time."""
    return span.source.name, bisect_left(_line_breaks(span.source), span.offset) + 1


def head_text(head: Term, names: Sequence[str] = ()) -> str:
    """Write the head of a choice. Each head of a random pick holds its list, which is cut short."""
    if is_a(head, PICKED, 3):
        (name, rest, position), items = head.args, list[Term]()
        while is_a(rest, CONS, 2) and len(items) < _ITEMS_SHOWN:
            item, rest = rest.args
            items.append(item)
        if is_a(rest, CONS, 2):
            head, names = (
                struct(PICKED, (name, make_list([*items, variable(0)]), position)),
                ["..."],
            )
    return write_term(head) if is_ground(head) else write_term(head, Style(names=names))


def differentiate(problem: Problem, goal: Literal) -> Sensitivity:
    """Return a literal's probability, and its derivative by each outcome against "no head"."""
    ground, choices, monitor = problem.ground, problem.ground.choices, problem.monitor
    _, circuit, weights = posterior = problem.compile(Needs(joint=[goal], adjustable=choices))
    evaluate = Evaluator(circuit, [])
    plain = posterior.evaluate([goal], gradient=bool(ground.evidence))
    with monitor.stage("evaluate"):
        p = float(plain.marginals[0])
        # Differences keep their digits only on the rarer side, the goal's or its negation's.
        # Weighing that side multiplies the evidence's probability by its share, or by 1 + 0.
        side = 1 if p <= 0.5 else -1
        for tilt in np.array([[0.0, 1.0], [1.0, 2.0]]):
            tilted = evaluate(weights, {goal: tilt[::side]}, monitor, gradient=True)
            if share := np.exp(tilted.log_evidence - plain.log_evidence):
                break
    base = plain.gradient if ground.evidence else 0.0
    gradients, sizes = np.zeros((2, len(ground.names)))
    nones = np.arange(len(gradients))
    for choice in choices:
        nones[choice.first : choice.outcomes.stop] = choice.outcomes[-1]
    with np.errstate(invalid="ignore"):  # an outcome of no weight can have an infinite gradient
        gradients[circuit.outcomes] = (tilted.gradient - base) * side * share
        sizes[circuit.outcomes] = (tilted.gradient + base) * share
        gradients, sizes = gradients - gradients[nones], sizes + sizes[nones]
        sizes[nones == np.arange(len(nones))] = 0
        with monitor.stage("evaluate"):
            _restore_digits(gradients, sizes, circuit, goal, choices, monitor)
        of_evidence = np.zeros(len(gradients))
        of_evidence[circuit.outcomes] = base
        return Sensitivity(posterior, goal, p, gradients, of_evidence - of_evidence[nones])


def _restore_digits(
    gradients: Values,
    sizes: Values,
    circuit: Circuit,
    goal: Literal,
    choices: Sequence[Choice],
    monitor: Monitor,
) -> None:
    """Recompute the gradients that are far smaller than the `sizes` of their terms."""
    viewed = circuit.views[goal].table
    roots = [] if viewed == UNIT else list(circuit.above([viewed]).intersection(circuit.roots))
    tables = circuit.below(roots)
    bears = np.zeros(len(gradients), bool)
    bears[[x for table in tables for x in circuit.leaves.get(table, ())]] = True
    for choice in choices:
        bears[choice.outcomes] = bears[choice.outcomes].any()
    gradients[~bears] = 0
    lost = np.flatnonzero(bears & (np.abs(gradients) < _CANCELLED * sizes)).tolist()
    if not lost:
        return
    products = sum(circuit.joins[table][1].pairs for table in tables.intersection(circuit.joins))
    digits = next((digits for most, digits in _DIGITS if products <= most), 0)
    if digits:
        precise = precise_derivatives(circuit, roots[0], goal, choices, digits, monitor)
        gradients[lost] = [precise[x] for x in lost]
    noise = sizes * (10.0 ** (8 - digits) if digits else _ROUNDING)
    gradients[drowned := np.abs(gradients) < noise] = 0
    if not digits and (floor := noise[drowned & bears].max(initial=0)):
        warn(f"in a program this wide, a derivative that is shown as 0 may be up to {floor:.1g}")


def influences(theory: Theory, sensitivity: Sensitivity) -> list[Influence]:
    labels: defaultdict[tuple[Span, int, Term, str, str, float], list[Atom]] = defaultdict(list)
    written, goal_text = cache(head_text), cache(_goal)
    for choice in theory.ground.choices:
        if is_noise(choice) or theory.atoms.isdisjoint(choice.outcomes):
            continue
        clause, names = choice.clause, choice.clause.variables
        body = ", ".join(goal_text(x, names) for x in clause.body)
        for place, label in enumerate(clause.labels):
            # A label that is computed from the instance is that instance's alone.
            head = clause.heads[place] if is_ground(label) else choice.heads[place]
            key = clause.span, place, head, written(head, names), body, choice.probabilities[place]
            labels[key].append(choice.first + place)
    rows = zip(labels, importance(sensitivity, list(labels.values())), strict=True)
    found = [
        Influence(head, label, measures[0], *file_and_line(span), body, *measures[1:])
        for (span, _, _, head, body, label), measures in rows
    ]
    if beyond := [x for x in found if not isfinite(x.derivative)]:
        message = f"the derivative by the label of `{beyond[0].head}` is left out"
        hint = "a case that it rules out would explain the evidence over 1e308 times better"
        warn(message, hint=hint)
        found = [x for x in found if isfinite(x.derivative)]
    return sorted(found, key=lambda x: (-float(f"{abs(x.derivative):.10g}"), x.file, x.line))


def _goal(goal: Term, names: Sequence[str]) -> str:
    text = write_term(goal, Style(names=names))
    return f"({text})" if any(is_a(goal, name, 2) for name in (";", "->", "*->")) else text
