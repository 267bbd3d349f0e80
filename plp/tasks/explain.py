"""Why an atom holds, and which probabilities its own hinges on."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.arguments import Compiler
from plp.circuit.posterior import Evaluator
from plp.compile.compiler import compile_program
from plp.errors import Span
from plp.ground.program import TRUE, Choice, GroundProgram, Literal
from plp.limits import Monitor
from plp.syntax.terms import is_negation
from plp.syntax.writer import write_term
from plp.tasks.cones import bodies_by_head, numbered
from plp.tasks.influences import Influence, Places, differentiate, influences
from plp.tasks.proofs import Derivation, ProofSearch
from plp.tasks.worlds import check_count

_VALUES_AT_ONCE = 1 << 24
_NEGATIONS_SPELT_OUT = 3


class Step(NamedTuple):
    """A node of a proof tree. One without a clause is a negation, or was proved further up."""

    depth: int
    atom: str
    label: float | None
    """The probability with which the clause causes the atom, unless it is a plain rule."""
    file: str | None
    line: int | None


class Proof(NamedTuple):
    probability: float
    """That all its steps hold, given the evidence. Proofs may overlap."""
    steps: Sequence[Step]
    """In preorder."""


class Explanation(NamedTuple):
    probability: float
    proofs: Sequence[Proof]
    exhaustive: bool
    """Whether these are the best of all proofs, and not only of the most promising ones."""
    influences: Sequence[Influence]
    """By the size of the derivative."""


def explain(
    ground: GroundProgram, monitor: Monitor, compiler: Compiler, k: int
) -> dict[str, Explanation]:
    check_count("k", k)
    places = Places()
    return {
        text: _Explainer(ground, text, monitor, compiler, places).explanation(k)
        for text in ground.queries
    }


class _Explainer:
    def __init__(
        self,
        ground: GroundProgram,
        text: str,
        monitor: Monitor,
        compiler: Compiler,
        places: Places,
    ) -> None:
        self._text, self._goal = text, ground.queries[text]
        self._ground = replace(ground, queries={text: self._goal}, observable={})
        self._monitor, self._compiler, self._places = monitor, compiler, places
        self._choice_of = {x: choice for choice in ground.choices for x in choice.outcomes}
        self._bodies = bodies_by_head(ground)
        self._inhibitors = {
            head for head, _, clause in ground.rules if any(map(is_negation, clause.heads))
        }

    def explanation(self, k: int) -> Explanation:
        probability, derivatives, chances = differentiate(
            self._ground, self._monitor, self._compiler
        )
        chances |= {-observation.literal: 0.0 for observation in self._ground.evidence}
        with self._monitor.stage("proofs"):
            search = ProofSearch(self._ground, chances, self._monitor)
            found = list(search.derivations(self._goal, k)) if probability else []
        scored = sorted(zip(self._score(found), found, strict=True), key=lambda pair: -pair[0])
        proofs = [
            Proof(float(np.exp(x)), list(self._steps(d))) for x, d in scored[:k] if x > -np.inf
        ]
        exhaustive = search.is_exhausted or not probability
        return Explanation(
            probability, proofs, exhaustive, influences(self._ground, derivatives, self._places)
        )

    def _score(self, derivations: Sequence[Derivation]) -> list[float]:
        """The logarithm of the probability of each, given the evidence."""
        if not derivations:
            return []
        leaves = sorted(frozenset[Literal]().union(*(d.leaves for d in derivations)))
        ground = replace(self._ground, queries={}, observable=numbered(leaves))
        circuit = compile_program(ground, self._monitor, compiler=self._compiler, joint=True)
        evaluate, weights = Evaluator(circuit, []), circuit.weights(ground.choices)[:, None]
        cases: list[Collection[Literal]] = [(), *(d.leaves for d in derivations)]
        logs, size = [], max(_VALUES_AT_ONCE // (evaluate.rows_per_case + 1), 1)
        with self._monitor.stage("evaluate"):
            for start in range(0, len(cases), size):
                block = cases[start : start + size]
                needed = {
                    x: np.array([[x not in c for c in block], [1.0] * len(block)]) for x in leaves
                }
                posterior = evaluate(weights, needed, self._monitor)
                logs += np.broadcast_to(posterior.log_evidence, len(block)).tolist()
        return [min(log - logs[0], 0.0) for log in logs[1:]]

    def _steps(self, derivation: Derivation) -> Iterator[Step]:
        """Atoms without a name give their place to their premises, and labels go to their rules."""
        names, depths, labels = self._ground.names, [0], set()
        for depth, literal, rule in derivation.visits:
            del depths[depth + 1 :]
            level, name = depths[depth], names[abs(literal)]
            choice = self._choice_of.get(literal)
            step = None
            if rule and (own := self._own_choice(rule[1][-1] if rule[1] else TRUE, rule[2].span)):
                labels.add(rule[1][-1])
                step = self._choice_step(level, own, rule[1][-1])
            elif choice and literal not in labels:
                step = self._choice_step(level, choice, literal)
            elif rule and (name is not None or not depth):
                text = write_term(name) if depth and name is not None else self._text
                step = Step(level, text, None, *self._places(rule[2].span))
            elif not depth or literal < 0 or name is not None:
                step = Step(level, self._spelt(literal) if depth else self._text, None, None, None)
            depths.append(level + bool(step))
            if step:
                yield step

    def _own_choice(self, literal: Literal, span: Span) -> Choice | None:
        choice = self._choice_of.get(literal)
        is_own = choice and choice.clause.span == span and self._ground.names[literal] is None
        return choice if is_own else None

    def _choice_step(self, level: int, choice: Choice, outcome: Literal) -> Step:
        place = outcome - choice.first
        text, label = write_term(choice.heads[place]), choice.probabilities[place]
        return Step(level, text, label, *self._places(choice.clause.span))

    def _spelt(self, literal: Literal, nesting: int = _NEGATIONS_SPELT_OUT) -> str:
        """A literal as a goal. An atom without a name is written as its definition."""
        atom, sign = abs(literal), "\\+" * (literal < 0)
        if (name := self._ground.names[atom]) is not None:
            return sign + write_term(name)
        choice = self._choice_of.get(atom)
        head = choice.heads[atom - choice.first] if choice else None
        if sign and (atom in self._inhibitors or (head and is_negation(head))):
            return "(not inhibited)"
        if head is not None:
            return sign + write_term(head)
        bodies = self._bodies.get(atom, ())
        if not nesting or sum(map(len, bodies)) > 2 * _NEGATIONS_SPELT_OUT:
            return sign + "(...)"
        goals = (", ".join(self._spelt(x, nesting - 1) for x in body) or "true" for body in bodies)
        return f"{sign}({'; '.join(goals) or 'fail'})"
