"""Holds back arithmetic and type errors until it is known that a possible world reaches them.

A table is shared by its callers, and only they know in which worlds it is called. So an error
stays with its table, and each caller takes it over under its own literals, up to the question.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from plp.errors import (
    EvaluationError,
    InvalidProbabilityError,
    NonGroundError,
    PlpError,
    TermTypeError,
)
from plp.ground.formula import Formula
from plp.ground.propagate import settle, settled
from plp.ground.tables import Table
from plp.ir.program import TRUE, Body, GroundProgram, Literal
from plp.syntax.program import Clause

Inference: TypeAlias = Callable[[GroundProgram], Mapping[str, float]]
"""Gives the probability of each query of a ground program."""


class Faults:
    def __init__(
        self, formula: Formula, infer: Inference | None, keeps_facts: bool = False
    ) -> None:
        self.formula, self.infer = formula, infer
        self._keeps_facts = keeps_facts
        """Whether the facts may be given other probabilities later."""
        self.lazy_cases = 0
        """How many lists the largest lazy one stands for. Its readers also meet in no world."""
        self.first: PlpError | None = None
        """The earliest error that is still held back."""
        self.confirmed: PlpError | None = None
        """The error that a possible world has been found to reach."""

    def may_wait(self, error: PlpError) -> bool:
        is_uncertain = bool(self.infer and self.formula.choices)
        if self.lazy_cases and type(error) in (InvalidProbabilityError, NonGroundError):
            return is_uncertain
        return is_uncertain and isinstance(error, EvaluationError | TermTypeError)

    def reach(
        self, table: Table | None, faults: Iterable[tuple[PlpError, Body]], clause: Clause
    ) -> bool:
        """Note errors with the literals that lead to them. Return whether one is certain here.

        Outside any table, raise the first that has a probability.
        """
        if table is None:
            self._raise_if_possible(list(faults), clause)
            return False
        table.faults = table.faults or {}
        is_certain = False
        for error, body in faults:
            self.first = self.first or error
            table.faults.setdefault((error.message, error.span), (error, []))[1].append(body)
            is_certain |= not body
        return is_certain

    def of(self, table: Table, body: Body, clause: Clause) -> list[tuple[PlpError, Body]]:
        """Return the errors of a table, for a caller that has assumed these literals."""
        own = (
            (x, self.formula.either(bodies, clause)) for x, bodies in (table.faults or {}).values()
        )
        return [(error, body if literal == TRUE else (*body, literal)) for error, literal in own]

    def _raise_if_possible(self, faults: list[tuple[PlpError, Body]], clause: Clause) -> None:
        literals = [self.formula.either([body], clause) for _, body in faults]
        self.first = self.first or faults[0][0]
        chances = [1.0] * len(faults) if literals[0] == TRUE else self._probabilities(literals)
        self.first = None
        for (error, _), chance in zip(faults, chances, strict=True):
            if chance > 0:
                self.confirmed = error
                raise error

    def _probabilities(self, literals: list[Literal]) -> list[float]:
        assert self.infer is not None
        formula = self.formula
        rules, replaced = settle(formula)
        queries = {str(x): replaced.get(x, x) for x in literals}
        draws = list(settled(formula.draws, replaced))
        choices = [  # any outcome of these may be made possible later
            x._replace(probabilities=(1 / len(x.outcomes),) * len(x.outcomes))
            if x.first in formula.switches
            or x.first in formula.parametric
            or (self._keeps_facts and len(x.heads) == 1)
            else x
            for x in formula.choices
        ]
        program = GroundProgram(formula.names[:], rules, choices, queries, [], {}, draws=draws)
        chances = self.infer(program)
        return [chances[str(x)] for x in literals]
