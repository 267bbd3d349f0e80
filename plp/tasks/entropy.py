"""The entropy of the posterior over worlds, and its divergence from another.

A world is what it is for the most probable world: an outcome for each choice that the questions
depend on and whose body holds. The logarithm of its weight is a sum over those outcomes, so every
quantity here follows from how probable it is that each outcome is chosen.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from plp.compile.offers import Needs
from plp.errors import EvaluationError, Source, Span, TermTypeError
from plp.ground.virtual import is_noise
from plp.inference.arguments import Atoms, Compiler, Evidence, atom_texts, truth_values
from plp.inference.problem import Problem
from plp.inference.subject import Subject
from plp.inference.unused_choices import Uses, reached_guards
from plp.ir.builder import ProgramBuilder
from plp.ir.program import Atom, Body, Choice, GroundProgram, Observation
from plp.syntax.program import Clause
from plp.syntax.writer import write_term
from plp.theory.theory import as_written

_Event = frozenset[Body]
"""An event holds where one of its bodies does."""
_ALWAYS: _Event = frozenset({()})


class Divergence(NamedTuple):
    """P differs from Q by so many nats. The first two are infinite if Q rules out a world of P."""

    kl: float
    cross_entropy: float
    entropy: float
    """The entropy of P is the cross-entropy less the divergence."""


def entropy(
    subject: Subject, queries: Atoms = (), evidence: Evidence = (), *, compiler: Compiler = "auto"
) -> float:
    """Return the entropy in nats of the worlds that `mpe` ranks, given the evidence."""
    setting = _Setting(subject.problem(subject.ground_whole(queries, evidence), compiler))
    return setting.cross_entropy(setting)


def divergence(
    settings: Sequence[tuple[Subject, Evidence]], queries: Atoms, compiler: Compiler
) -> Divergence:
    """Return the divergence of the first of two settings from the second."""
    queries, settings = atom_texts(queries), [(x, truth_values(seen)) for x, seen in settings]
    shared = _mentioned(subject.ground_whole(queries, seen) for subject, seen in settings)
    ours, theirs = (
        _Setting(subject.problem(subject.grounder(seen, first=shared).finish(), compiler))
        for subject, seen in settings
    )
    if ours.outline() != theirs.outline():
        raise TermTypeError(
            "the two programs differ in more than their probabilities and evidence",
            hint="keep the same clauses in the same order; or see `plp.algebra.cauchy_schwarz`",
        )
    own, cross = ours.cross_entropy(ours), ours.cross_entropy(theirs)
    return Divergence(max(cross - own, 0.0), cross, own)


def _mentioned(grounds: Iterable[GroundProgram]) -> list[Source]:
    """Return all that their questions name. Grounded first, it gives both the same numbers."""
    texts: list[str] = []
    for ground in grounds:
        noise = list(filter(is_noise, ground.choices))
        readings = _readings(ground, noise)
        texts += [*ground.queries, *ground.observable]
        texts += (seen.text for seen in ground.evidence if seen.literal not in readings)
        texts += (write_term(choice.clause.body[0]) for choice in noise)
    return [Source("<question>", text) for text in dict.fromkeys(texts)]


def _readings(ground: GroundProgram, noise: Iterable[Choice]) -> set[Atom]:
    """Return the atoms whose observation stands for virtual evidence."""
    firsts = {choice.first for choice in noise}
    return {head for head, body, _ in ground.rules if not firsts.isdisjoint(body)}


def _failure(observation: Observation) -> _Event:
    return frozenset({(-observation.literal,)})


class _Setting:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.ground = problem, (ground := problem.ground)
        self.reached = (written := as_written(ground, problem.monitor)).atoms
        choices = [x for x in ground.choices if not self.reached.isdisjoint(x.outcomes)]
        self.choices = [choice for choice in choices if not is_noise(choice)]
        self.noise = list(filter(is_noise, choices))
        self.readings = _readings(ground, self.noise)
        guards = reached_guards(written)
        self.made = {
            x.first: frozenset(guards[x.first]) if x.first in guards else _ALWAYS for x in choices
        }
        self._known = {_ALWAYS: 1.0, **{_failure(seen): 0.0 for seen in ground.evidence}}
        self._posterior = problem.compile(Needs())
        found = self._posterior.evaluate(gradient=True)
        self.log_evidence = float(found.log_evidence)
        self._gradient = np.where(self._posterior.weights, found.gradient, 0)[:, None]
        if np.isinf(self._gradient[2:]).any():
            message = "the evidence rests on a probability below 1e-308, too small for this"
            raise EvaluationError(message)

    def outline(self) -> object:
        """Return what two settings of one program share."""
        own = self.reached - self.readings
        rules = {(head, body) for head, body, _ in self.ground.rules if head in own}
        return rules, [(choice.first, choice.heads) for choice in self.choices]

    def cross_entropy(self, other: "_Setting") -> float:
        """Return the expected surprise, under the other setting, of a world of this one."""
        pairs = list(zip(self.choices, other.choices, strict=True))
        forbidden = [] if other is self else list(other.forbidden(pairs))
        self._find([*other.made.values(), *forbidden])
        if any(map(self._known.__getitem__, forbidden)):
            return math.inf
        terms = [other.log_evidence]
        made = np.array([self._known[self.made[choice.first]] for choice in self.choices])
        uses = Uses(self._posterior.circuit, self.choices, [False] * len(made))
        own, others = ([p for x in y.choices for p in x.probabilities] for y in (self, other))
        expected = uses.expected(self._gradient[uses.rows], np.array(own)[:, None], made[:, None])
        terms += (-n * math.log(q) for n, q in zip(expected[:, 0], others, strict=True) if q)
        for choice in other.noise:
            if likelihood := choice.probabilities[0]:
                terms.append(-self._known[other.made[choice.first]] * math.log(likelihood))
        return max(math.fsum(terms), 0.0)

    def forbidden(self, pairs: Iterable[tuple[Choice, Choice]]) -> Iterable[_Event]:
        """Yield what has no weight here, but may have with the first choice of each pair."""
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

    def _find(self, events: Iterable[_Event]) -> None:
        """Work out the probabilities of events given the evidence."""
        if not (new := list(dict.fromkeys(x for x in events if x not in self._known))):
            return
        program, clause = ProgramBuilder(self.ground), Clause(Span(Source("<entropy>", ""), 0))
        literals = [program.define(event, clause) for event in new]
        found = self.problem.about(program.build()).marginals(literals).of
        self._known.update(zip(new, map(found.__getitem__, literals), strict=True))
