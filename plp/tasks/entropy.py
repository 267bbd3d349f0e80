"""The entropy of the posterior over worlds, and its divergence from another.

A world is what it is for the most probable world: an outcome for each choice that the questions
depend on and whose body holds. The logarithm of its weight is a sum over those outcomes, so every
quantity here follows from how probable it is that each outcome is chosen.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.compile.router import compile_program
from plp.errors import EvaluationError, Source, Span, TermTypeError
from plp.ground.virtual import is_noise
from plp.inference.arguments import Compiler
from plp.inference.unused_choices import guards_of
from plp.ir.builder import Extension
from plp.ir.program import Atom, Body, Choice, GroundProgram, Observation
from plp.limits import Monitor
from plp.syntax.program import Clause
from plp.syntax.writer import write_term
from plp.tasks.cones import reached_atoms
from plp.tasks.query import answer, impossible_evidence
from plp.theory.stratify import stratify

_Event = frozenset[Body]
"""Holds where one of the bodies does."""
_ALWAYS: _Event = frozenset({()})


class Divergence(NamedTuple):
    """Of P from Q, in nats. The first two are infinite if Q rules out a world of P."""

    kl: float
    cross_entropy: float
    entropy: float
    """Of P: the cross-entropy less the divergence."""


def entropy(ground: GroundProgram, monitor: Monitor, compiler: Compiler) -> float:
    """In nats."""
    setting = _Setting(ground, monitor, compiler)
    return setting.cross_entropy(setting)


def divergence(
    ground: GroundProgram, other: GroundProgram, monitor: Monitor, compiler: Compiler
) -> Divergence:
    """For two groundings that began with what is `mentioned` in either."""
    ours, theirs = _Setting(ground, monitor, compiler), _Setting(other, monitor, compiler)
    if ours.outline() != theirs.outline():
        raise TermTypeError(
            "the two programs differ in more than their probabilities and evidence",
            hint="keep the same clauses in the same order; or see `plp.algebra.cauchy_schwarz`",
        )
    own, cross = ours.cross_entropy(ours), ours.cross_entropy(theirs)
    return Divergence(max(cross - own, 0.0), cross, own)


def mentioned(grounds: Iterable[GroundProgram]) -> list[Source]:
    """All that their questions name. Grounded first, it gives two settings the same numbers."""
    texts: list[str] = []
    for ground in grounds:
        noise = list(filter(is_noise, ground.choices))
        readings = _readings(ground, noise)
        texts += [*ground.queries, *ground.observable]
        texts += (seen.text for seen in ground.evidence if seen.literal not in readings)
        texts += (write_term(choice.clause.body[0]) for choice in noise)
    return [Source("<question>", text) for text in dict.fromkeys(texts)]


def _readings(ground: GroundProgram, noise: Iterable[Choice]) -> set[Atom]:
    """The atoms whose observation stands for virtual evidence."""
    firsts = {choice.first for choice in noise}
    return {head for head, body, _ in ground.rules if not firsts.isdisjoint(body)}


def _failure(observation: Observation) -> _Event:
    return frozenset({(-observation.literal,)})


class _Setting:
    def __init__(self, ground: GroundProgram, monitor: Monitor, compiler: Compiler) -> None:
        self.ground, self.monitor, self.compiler = ground, monitor, compiler
        self.reached = reached_atoms(ground)
        choices = [x for x in ground.choices if not self.reached.isdisjoint(x.outcomes)]
        self.choices = [choice for choice in choices if not is_noise(choice)]
        self.noise = list(filter(is_noise, choices))
        self.readings = _readings(ground, self.noise)
        guards = guards_of(ground, self.reached)
        self.made = {
            x.first: frozenset(guards[x.first].bodies) if x.first in guards else _ALWAYS
            for x in choices
        }
        self._known = {_ALWAYS: 1.0, **{_failure(seen): 0.0 for seen in ground.evidence}}
        self._evaluate_evidence()

    def outline(self) -> object:
        """What two settings of one program share."""
        own = self.reached - self.readings
        rules = {(head, body) for head, body, _ in self.ground.rules if head in own}
        return rules, [(choice.first, choice.heads) for choice in self.choices]

    def cross_entropy(self, other: "_Setting") -> float:
        """The expected surprise, under the other setting, of a world of this one."""
        pairs = list(zip(self.choices, other.choices, strict=True))
        forbidden = [] if other is self else list(other.forbidden(pairs))
        self._find([*other.made.values(), *forbidden])
        if any(map(self._known.__getitem__, forbidden)):
            return math.inf
        terms = [other.log_evidence]
        for ours, theirs in pairs:
            chances = zip(self._chosen(ours), theirs.probabilities, strict=True)
            terms += (-chance * math.log(weight) for chance, weight in chances if weight)
        for choice in other.noise:
            if likelihood := choice.probabilities[0]:
                terms.append(-self._known[other.made[choice.first]] * math.log(likelihood))
        return max(math.fsum(terms), 0.0)

    def forbidden(self, pairs: Iterable[tuple[Choice, Choice]]) -> Iterable[_Event]:
        """What has no weight here, but may have with the first choice of each pair."""
        for seen in self.ground.evidence:
            if seen.literal not in self.readings:
                yield _failure(seen)
        yield from (self.made[x.first] for x in self.noise if not x.probabilities[0])
        for other, own in pairs:
            for outcome, p, q in zip(
                own.outcomes, other.probabilities, own.probabilities, strict=True
            ):
                if p and not q:
                    yield frozenset((*body, outcome) for body in self.made[own.first])

    def _chosen(self, choice: Choice) -> list[float]:
        """The probability that the body holds and each outcome is chosen.

        A compiler may draw a choice where its body fails, or leave it out where it has no effect.
        There it keeps its prior, so the difference is made up with that.
        """
        drawn = [self._drawn.get(outcome, 0.0) for outcome in choice.outcomes]
        missing = self._known[self.made[choice.first]] - math.fsum(drawn)
        return [
            own + missing * prior for own, prior in zip(drawn, choice.probabilities, strict=True)
        ]

    def _evaluate_evidence(self) -> None:
        observed = replace(self.ground, queries={}, observable={})
        circuit = compile_program(observed, self.monitor, compiler=self.compiler)
        weights = circuit.weights(observed.choices)
        with self.monitor.stage("evaluate"):
            posterior = Evaluator(circuit, ())(weights, monitor=self.monitor, gradient=True)
        self.log_evidence = float(posterior.log_evidence)
        if self.log_evidence == -math.inf or posterior.gradient is None:
            raise impossible_evidence(stratify(observed, self.monitor), self.monitor)
        drawn = (weights * np.where(weights, posterior.gradient, 0)).tolist()  # it may be infinite
        if math.inf in drawn:
            raise EvaluationError(
                "the evidence rests on a probability below 1e-308, too small for this"
            )
        self._drawn = dict(zip(circuit.outcomes.tolist(), drawn, strict=True))

    def _find(self, events: Iterable[_Event]) -> None:
        """Their probabilities given the evidence, as queries."""
        if not (new := list(dict.fromkeys(x for x in events if x not in self._known))):
            return
        extension, queries = Extension(self.ground), {}
        clause = Clause(Span(Source("<entropy>", ""), 0))
        for index, event in enumerate(new):
            literals = [literal for body in event for literal in body]
            is_literal = len(event) == len(literals) == 1
            queries[str(index)] = literals[0] if is_literal else extension.define(event, clause)
        program = replace(extension.build(), queries=queries, observable={})
        answers = answer(program, self.monitor, self.compiler).answers
        self._known |= {event: answers[str(index)] for index, event in enumerate(new)}
