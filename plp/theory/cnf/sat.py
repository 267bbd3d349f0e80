"""A SAT solver that follows a growing CNF and obeys the limits of the run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

from plp.ir.program import Literal
from plp.limits import Monitor
from plp.theory.cnf.clauses import CnfBuilder, CnfLiteral

_CONFLICTS_BETWEEN_CHECKS = 2000


class Undecided(Exception):
    """The solver has used up its budget of conflicts."""


@dataclass(frozen=True, slots=True)
class Model:
    cnf: CnfBuilder
    literals: Sequence[CnfLiteral]

    def sets(self, literal: CnfLiteral) -> bool:
        return self.literals[abs(literal) - 1] == literal

    def holds(self, literal: Literal) -> bool:
        return self.sets(self.cnf.literal(literal))


class Solver:
    def __init__(self, cnf: CnfBuilder, monitor: Monitor, library: Any) -> None:
        self.cnf, self._monitor, self._library = cnf, monitor, library
        self._clauses_read = 0
        self.most_conflicts = inf
        """The budget of all calls together."""

    def prefer(self, literals: Sequence[CnfLiteral]) -> None:
        """Have the next search try these values first."""
        self._library.set_phases(literals)

    def model(self, assumptions: Sequence[CnfLiteral] = ()) -> Model | None:
        """Return a model of the clauses added to the CNF so far, or raise `Undecided`."""
        self._library.append_formula(self.cnf.clauses[self._clauses_read :])
        self._clauses_read = len(self.cnf.clauses)
        satisfiable = None
        while satisfiable is None:
            self._monitor.check()
            if self._library.accum_stats()["conflicts"] >= self.most_conflicts:
                raise Undecided
            self._library.conf_budget(_CONFLICTS_BETWEEN_CHECKS)
            # The flag keeps the library's own handler from turning Ctrl-C into another error.
            satisfiable = self._library.solve_limited(assumptions, expect_interrupt=True)
        if not satisfiable:
            return None
        literals = self._library.get_model()
        return Model(self.cnf, [*literals, *range(len(literals) + 1, self.cnf.size + 1)])

    def core(self) -> set[CnfLiteral]:
        """Return assumptions that cannot hold together, after `model` has found no model."""
        return set(self._library.get_core() or ())


@contextmanager
def open_solver(cnf: CnfBuilder, monitor: Monitor) -> Iterator[Solver]:
    from pysat.solvers import Glucose4

    with Glucose4() as library:
        yield Solver(cnf, monitor, library)
