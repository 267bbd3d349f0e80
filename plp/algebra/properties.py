"""Which structural properties an arithmetic circuit has, and the error for a missing one."""

from collections.abc import Collection, Sequence
from operator import or_
from typing import NamedTuple

from plp.algebra.expressions import Expression, Operation, Variable, fold
from plp.algebra.regions import Scope
from plp.errors import TermTypeError
from plp.limits import current_monitor
from plp.theory.cnf.clauses import CnfBuilder
from plp.theory.cnf.sat import open_solver


class PropertyError(TermTypeError):
    """`missing` names the property: smooth, decomposable, structured, compatible, and so on."""

    def __init__(self, missing: str, message: str, hint: str | None = None) -> None:
        super().__init__(message, None, hint)
        self.missing = missing


class Properties(NamedTuple):
    smooth: bool
    """The terms of a sum mention the same variables."""
    decomposable: bool
    """The factors of a product mention different variables."""
    deterministic: bool
    """No assignment reaches two terms of one sum."""
    structured: bool
    """All products divide their variables as one vtree does."""


class Structure:
    """The scopes of a circuit without divisions. An atom's x and x-bar count as one variable."""

    def __init__(self, order: Sequence[Expression], atoms: int) -> None:
        self._order, self._atoms = order, atoms
        inputs = [1 << place for place in range(atoms)] * 2
        self.scopes: dict[Expression, Scope] = fold(
            order, inputs, lambda _: 0, {"+": or_, "*": or_}
        )

    def properties(self) -> Properties:
        decomposable = self.is_decomposable()
        structured = decomposable and _fit_a_vtree([x for x in self._halves("*") if all(x)])
        return Properties(self.is_smooth(), decomposable, self._is_deterministic(), structured)

    def is_smooth(self) -> bool:
        return all(left == right for left, right in self._halves("+"))

    def is_decomposable(self) -> bool:
        return not any(left & right for left, right in self._halves("*"))

    def _halves(self, symbol: str) -> set[tuple[Scope, Scope]]:
        own = (x for x in self._order if type(x) is Operation and x.symbol == symbol)
        return {(self.scopes[node.left], self.scopes[node.right]) for node in own}

    def _is_deterministic(self) -> bool:
        """Ask a SAT solver for two terms that meet, as without a vtree this is coNP-complete."""
        cnf, monitor = CnfBuilder(), current_monitor()
        atoms = [cnf.variable() for _ in range(self._atoms)]
        literals = [*atoms, *(-atom for atom in atoms)]
        reached: dict[Expression, int] = {}
        meetings = []
        for node in self._order:
            reached[node] = literals[node.index] if type(node) is Variable else cnf.variable()
            if type(node) is Operation:
                own, left, right = reached[node], reached[node.left], reached[node.right]
                if node.symbol == "+":
                    cnf.clauses.append((-own, left, right))
                    meetings.append((left, right))
                else:
                    cnf.clauses += [(-own, left), (-own, right)]
        with open_solver(cnf, monitor) as solver:
            return not any(map(solver.model, meetings))


def _fit_a_vtree(splits: Collection[tuple[Scope, Scope]]) -> bool:
    """Apply Aho's algorithm: no half may straddle the top of the vtree, or of a subtree."""
    pending = [splits]
    while pending:
        current_monitor().check()
        splits, groups = pending.pop(), list[Scope]()
        for half in sorted({half for split in splits for half in split}, key=int.bit_count)[::-1]:
            joined = half | sum(group for group in groups if group & half)
            groups = [*(group for group in groups if not group & half), joined]
        if len(groups) == 1:
            return False
        pending += ([split for split in splits if sum(split) | x == x] for x in groups)
    return True
