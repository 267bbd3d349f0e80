"""Some atoms as one distribution: how they are grounded and compiled, and their joint table."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.algebra.kinds import MOST_TERMS
from plp.arguments import Compiler
from plp.circuit.circuit import Circuit
from plp.circuit.posterior import Evaluator
from plp.circuit.semiring import Values
from plp.compile.compiler import compile_program
from plp.errors import InconsistentEvidenceError, LimitError, PlpWarning, Source
from plp.ground.grounder import Grounder
from plp.ground.program import FALSE, TRUE, GroundProgram, Literal
from plp.limits import Monitor
from plp.logic.strata import stratify
from plp.syntax.reader import read_term
from plp.syntax.terms import is_ground
from plp.tasks.cones import numbered
from plp.tasks.marginals import impossible_evidence

_MOST_ATOMS = 256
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
            warnings.warn(PlpWarning(f"no atom matches `{source.text}`"), stacklevel=3)
        else:
            grounder.observable |= {text: rows[text] for text in sorted(rows, key=_natural)}
    grounder.queries = asked
    return grounder.finish()


def _stands_for_nothing(text: str, literal: Literal) -> bool:
    return literal in (TRUE, FALSE) and not is_ground(read_term(Source("<pattern>", text)))


def _natural(text: str) -> list[tuple[int, str]]:
    """Sorts `a(2)` before `a(10)`."""
    return [(len(part) * (i % 2), part) for i, part in enumerate(re.split("([0-9]+)", text))]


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

    def table(self, hint: str) -> dict[int, float]:
        """The probability of each set of true observable atoms that can occur, as bits.

        Sets grow by one atom at a time, so the work follows their number. It needs `negations`.
        """
        literals = list(self.ground.observable.values())
        if len(literals) > _MOST_ATOMS:
            message = f"the joint values of over {_MOST_ATOMS} atoms are too many to list"
            raise LimitError(message, hint=hint)
        evaluator = Evaluator(self.circuit, [sign * x for x in literals for sign in (-1, 1)])
        if evaluator(self.weights, monitor=self.monitor).log_evidence == -np.inf:
            raise self.impossible()
        table = {0: 1.0}
        for place in range(len(literals)):
            blocks = self.given_each(evaluator, list(table), place)
            shares = np.hstack([block[2 * place : 2 * place + 2] for block in blocks])
            table = {
                true | value << place: probability * share
                for (true, probability), pair in zip(table.items(), shares.T.tolist(), strict=True)
                for value, share in enumerate(pair)
                if share
            }
            if len(table) > MOST_TERMS:
                raise LimitError(f"the atoms have more than {MOST_TERMS:,} joint values", hint=hint)
        return table

    def given_each(self, evaluator: Evaluator, sets: Sequence[int], atoms: int) -> Iterator[Values]:
        """Marginals in blocks of columns, given that just each set of the first atoms is true."""
        literals = list(self.ground.observable.values())[:atoms]
        step = max(1, _VALUES_AT_ONCE // max(1, evaluator.rows_per_case))
        for start in range(0, len(sets), step):
            likelihoods = {
                literal: np.eye(2)[:, [true >> place & 1 for true in sets[start : start + step]]]
                for place, literal in enumerate(literals)
            }
            yield evaluator(self.weights[:, None], likelihoods, self.monitor).marginals
