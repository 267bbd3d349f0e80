"""The derivatives of an answer by the labels of a program."""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache
from math import isfinite
from typing import NamedTuple

import numpy as np

from plp.arguments import Compiler
from plp.circuit.posterior import Evaluator
from plp.circuit.semiring import Values
from plp.compile.compiler import compile_program
from plp.errors import Source, Span, warn
from plp.ground.program import GroundProgram, Literal
from plp.ground.virtual import is_noise
from plp.limits import Monitor
from plp.logic.strata import stratify
from plp.syntax.terms import is_ground
from plp.syntax.writer import Style, write_term
from plp.tasks.cones import reached_atoms
from plp.tasks.marginals import impossible_evidence

_ROUNDING = 1e-12


class Influence(NamedTuple):
    """How the answer changes with a label, in all the instances of its clause together."""

    head: str
    label: float
    derivative: float
    """What the label gains, "no head" loses."""
    file: str
    line: int


class Places:
    """Finds many lines without counting from the start each time."""

    def __init__(self) -> None:
        self._breaks = cache(self._line_breaks)

    @staticmethod
    def _line_breaks(source: Source) -> list[int]:
        return [match.start() for match in re.finditer("\n", source.text)]

    def __call__(self, span: Span) -> tuple[str, int]:
        return span.source.name, bisect_left(self._breaks(span.source), span.offset) + 1


def differentiate(
    ground: GroundProgram, monitor: Monitor, compiler: Compiler
) -> tuple[float, Values, dict[Literal, float]]:
    """The one query's answer, its derivative by each outcome's weight, and their own answers."""
    (goal,), choices = ground.queries.values(), ground.choices
    stratified = stratify(ground, monitor)
    circuit = compile_program(
        stratified, monitor, compiler=compiler, joint=True, adjustable=choices
    )
    evaluate, weights = Evaluator(circuit, [goal]), circuit.weights(choices)
    with monitor.stage("evaluate"):
        plain = evaluate(weights, None, monitor, gradient=True)
        if plain.log_evidence == -np.inf:
            raise impossible_evidence(stratified, monitor)
        p = float(plain.marginals[0])
        # Differences keep their digits only on the rarer side, the goal's or its negation's.
        # Weighing that side multiplies the evidence's probability by its share, or by 1 + 0.
        side = 1 if p <= 0.5 else -1
        for tilt in np.array([[0.0, 1.0], [1.0, 2.0]]):
            tilted = evaluate(weights, {goal: tilt[::side]}, monitor, gradient=True)
            if share := np.exp(tilted.log_evidence - plain.log_evidence):
                break
    assert plain.gradient is not None and tilted.gradient is not None
    slopes = np.zeros((2, len(stratified.ground.names)))
    with np.errstate(invalid="ignore"):  # an outcome of no weight can have an infinite slope
        change = tilted.gradient - plain.gradient
        change[np.abs(change) < _ROUNDING * plain.gradient] = 0
    slopes[:, circuit.outcomes] = plain.gradient, change * side * share
    chances, of_evidence = {}, slopes[0].tolist()
    for choice in choices:
        drawn = [w and w * of_evidence[x] for x, w in enumerate(choice.probabilities, choice.first)]
        unmade = 1 - sum(drawn)
        for outcome, own, prior in zip(choice.outcomes, drawn, choice.probabilities, strict=True):
            chances[outcome] = min(own + prior * unmade, 1.0)
            chances[-outcome] = max(1 - chances[outcome], 1e-16)
    return p, slopes[1], chances


def influences(ground: GroundProgram, derivatives: Values, places: Places) -> list[Influence]:
    totals: defaultdict[tuple[Span, int, str, float], float] = defaultdict(float)
    slopes, written = derivatives.tolist(), cache(write_term)
    reached = reached_atoms(ground)
    for choice in ground.choices:
        if is_noise(choice) or reached.isdisjoint(choice.outcomes):
            continue
        clause, none = choice.clause, slopes[choice.outcomes[-1]]
        for place, label in enumerate(clause.labels):
            # A label that is computed from the instance is that instance's alone.
            head = clause.heads[place] if is_ground(label) else choice.heads[place]
            text = (
                written(head) if is_ground(head) else written(head, Style(names=clause.variables))
            )
            key = clause.span, place, text, choice.probabilities[place]
            totals[key] += slopes[choice.first + place] - none
    found = [
        Influence(head, label, derivative, *places(span))
        for (span, _, head, label), derivative in totals.items()
    ]
    if beyond := [x for x in found if not isfinite(x.derivative)]:
        message = f"the derivative by the label of `{beyond[0].head}` is left out"
        hint = "a case that it rules out would explain the evidence over 1e308 times better"
        warn(message, hint=hint)
        found = [x for x in found if isfinite(x.derivative)]
    return sorted(found, key=lambda x: (-float(f"{abs(x.derivative):.10g}"), x.file, x.line))
