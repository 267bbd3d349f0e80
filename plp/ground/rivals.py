"""Finds the atoms that are the values of one variable, so that setting one unsets the others."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from plp.ground.procedures import Procedure
from plp.syntax.matching import instantiated, match
from plp.syntax.program import Clause
from plp.syntax.terms import Signature, Term, is_ground, is_negation, signature


class Rivals:
    """Reads the disjunctions of the user's procedures. `nodes` has the states of each node."""

    def __init__(self, own: Mapping[Signature, Procedure], nodes: Iterable[list[Term]]) -> None:
        self._own = own
        self.states = {state: states for states in nodes for state in states}

    def of(self, atom: Term) -> list[Term]:
        """Return the other values of the atom's variable.

        Those share a disjunction with it, and have its predicate or no other kind of clause.
        """
        if atom in self.states:
            return [state for state in self.states[atom] if state != atom]
        found = [atom]
        for value in found:
            for clause, own in self._disjunctions(value):
                for head in clause.heads:
                    other = instantiated(head, own, value)
                    if is_negation(other) or not is_ground(other) or other in found:
                        continue
                    if signature(other) == signature(atom) or self._is_only_beside(other, value):
                        found.append(other)
        return found[1:]

    def _clauses_for(self, atom: Term) -> Iterator[tuple[Clause, Term]]:
        procedure = self._own.get(signature(atom) or ("", 0))
        for _, _, clause, position in procedure.written if procedure else ():
            if match(clause.heads[position], atom) is not None:
                yield clause, clause.heads[position]

    def _disjunctions(self, atom: Term) -> list[tuple[Clause, Term]]:
        if signature(atom) not in self._with_disjunctions:
            return []
        return [pair for pair in self._clauses_for(atom) if len(pair[0].heads) > 1]

    @cached_property
    def _with_disjunctions(self) -> set[object]:
        return {key for key, p in self._own.items() if any(len(x[2].heads) > 1 for x in p.written)}

    def _is_only_beside(self, atom: Term, other: Term) -> bool:
        return all(
            any(instantiated(head, own, atom) == other for head in clause.heads)
            for clause, own in self._clauses_for(atom)
        )
