"""Some atoms as one distribution: how they are grounded and compiled, and their joint table."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.algebra.kinds import MOST_TERMS
from plp.circuit.circuit import Circuit
from plp.circuit.marginals import Evaluator
from plp.circuit.sampling import Truths
from plp.circuit.semiring import Values
from plp.circuit.wiring import Indices
from plp.compile.router import compile_program
from plp.errors import InconsistentEvidenceError, LimitError, Source, warn
from plp.ground.grounder import Grounder
from plp.inference.arguments import Compiler
from plp.ir.program import FALSE, TRUE, GroundProgram, Literal
from plp.limits import Monitor
from plp.syntax.reader import read_term
from plp.syntax.terms import is_ground
from plp.tasks.cones import numbered
from plp.tasks.query import impossible_evidence
from plp.theory.stratify import stratify

MOST_ATOMS = 256
_VALUES_AT_ONCE = 1 << 22


def ground_atoms(
    grounder: Grounder,
    patterns: Sequence[Source],
    queries: Sequence[Source] = (),
    *,
    own_queries: bool = False,
) -> GroundProgram:
    """With the instances of `patterns` as its observable atoms, each pattern's in natural order."""
    grounder.add_own(queries=own_queries, evidence=False)
    for source in queries:
        grounder.add_query(source)
    asked, grounder.observable = grounder.queries, {}
    for source in patterns:
        rows = grounder.queries = {}
        grounder.add_query(source)
        if len(rows) == 1 and _stands_for_nothing(*next(iter(rows.items()))):
            warn(f"no atom matches `{source.text}`")
        else:
            grounder.observable |= {text: rows[text] for text in sorted(rows, key=_natural)}
    grounder.queries = asked
    return grounder.finish()


def _stands_for_nothing(text: str, literal: Literal) -> bool:
    return literal in (TRUE, FALSE) and not is_ground(read_term(Source("<pattern>", text)))


def _natural(text: str) -> list[tuple[int, str]]:
    """Sorts `a(2)` before `a(10)`."""
    return [(len(part) * (i % 2), part) for i, part in enumerate(re.split("([0-9]+)", text))]


class JointValues(NamedTuple):
    truths: Truths
    """A row for each atom, and a column for each of their joint values."""
    chances: Values
    """Of each, given the evidence."""


class Joint(NamedTuple):
    """A circuit in which the observable literals of `ground` can be weighed."""

    ground: GroundProgram
    circuit: Circuit
    weights: Values
    monitor: Monitor

    @classmethod
    def compile(
        cls, ground: GroundProgram, monitor: Monitor, compiler: Compiler, *, negations: bool = False
    ) -> "Joint":
        literals = [*ground.observable.values()]
        literals += [-literal for literal in literals if negations]
        program = replace(ground, observable=numbered(literals))
        circuit = compile_program(program, monitor, compiler=compiler)
        return cls(ground, circuit, circuit.weights(ground.choices), monitor)

    def impossible(self) -> InconsistentEvidenceError:
        return impossible_evidence(stratify(self.ground, self.monitor), self.monitor)

    def table(self, hint: str) -> JointValues:
        """All that can occur. It needs `negations`."""
        if len(self.ground.observable) > MOST_ATOMS:
            message = f"the joint values of over {MOST_ATOMS} atoms are too many to list"
            raise LimitError(message, hint=hint)

        def every(chances: Values) -> slice:
            if len(chances) > MOST_TERMS:
                raise LimitError(f"the atoms have more than {MOST_TERMS:,} joint values", hint=hint)
            return slice(None)

        return self.grown(every)

    def grown(self, keep: Callable[[Values], Indices | slice]) -> JointValues:
        """Values grow by one atom at a time, and `keep` picks those to go on with by their chance.

        So the work follows their number. It needs `negations`.
        """
        literals = list(self.ground.observable.values())
        evaluator = Evaluator(self.circuit, [sign * x for x in literals for sign in (-1, 1)])
        if evaluator(self.weights, monitor=self.monitor).log_evidence == -np.inf:
            raise self.impossible()
        truths, chances = np.zeros((0, 1), bool), np.ones(1)
        for place in range(len(literals)):
            blocks = self.given_each(evaluator, truths)
            shares = np.hstack([block[2 * place : 2 * place + 2] for block in blocks]).T
            parents, values = shares.nonzero()
            chances = chances[parents] * shares[parents, values]
            kept = keep(chances)
            truths, chances = np.vstack([truths[:, parents[kept]], values[kept] > 0]), chances[kept]
        return JointValues(truths, chances)

    def given_each(self, evaluator: Evaluator, truths: Truths) -> Iterator[Values]:
        """Marginals in blocks of columns, given each column of values of the first atoms."""
        step = max(1, _VALUES_AT_ONCE // max(1, evaluator.rows_per_case))
        for start in range(0, truths.shape[1], step):
            rows = zip(
                self.ground.observable.values(), truths[:, start : start + step], strict=False
            )
            likelihoods = {literal: np.array([~row, row], float) for literal, row in rows}
            yield evaluator(self.weights[:, None], likelihoods, self.monitor).marginals
