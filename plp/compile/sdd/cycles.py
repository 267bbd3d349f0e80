"""The least fixpoint of a cyclic component, where loop formulas would be too many."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from plp.compile.sdd.gates import BOTTOM, Gates
from plp.compile.sdd.worker import Gate
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor

_Equation: TypeAlias = defaultdict[frozenset[Atom], list[Gate]]
"""An atom holds if all atoms of some key do, and one of that key's gates."""

_MOST_TERMS = 50_000


class TooDenseError(Exception):
    """A component's equations outgrow what elimination can write down."""


def iterate_cycle(
    bodies: Mapping[Atom, Sequence[Body]],
    atoms: Sequence[Atom],
    truth: Callable[[Literal], Gate],
    gates: Gates,
) -> dict[Atom, Gate]:
    """Each atom as a function of what the component reads, found by iteration."""
    place = {atom: position for position, atom in enumerate(atoms)}
    system = [
        [
            (gates.any_of(conditions), tuple(sorted(place[atom] for atom in needs)))
            for needs, conditions in equation.items()
        ]
        for equation in _equations(bodies, atoms, truth, gates).values()
    ]
    return dict(zip(atoms, gates.least_solution(system), strict=True))


def eliminate_cycle(
    bodies: Mapping[Atom, Sequence[Body]],
    order: Sequence[Atom],
    truth: Callable[[Literal], Gate],
    gates: Gates,
    monitor: Monitor,
) -> dict[Atom, Gate]:
    """Each atom as a function of later atoms in `order`, and of what the component reads.

    This is Gaussian elimination. The least solution of `a = f(a, rest)` is `f(false, rest)`, so an
    atom drops the rules in which it needs itself and is substituted into the other equations.
    """
    equations = _equations(bodies, order, truth, gates)
    readers: dict[Atom, dict[Atom, None]] = {atom: {} for atom in order}
    for head, equation in equations.items():
        for atom in frozenset[Atom]().union(*equation):
            readers[atom][head] = None
    solved = {}
    for atom in order:
        terms = {needs: gates.any_of(ways) for needs, ways in equations.pop(atom).items()}
        solved[atom] = gates.any_of(
            [gates.both(gates.all_of(map(truth, needs)), gate) for needs, gate in terms.items()]
        )
        for head in filter(equations.__contains__, readers.pop(atom)):
            monitor.check()
            _substitute(equations[head], head, atom, terms, gates)
            for other in frozenset[Atom]().union(*terms):
                readers[other][head] = None
    return solved


def _equations(
    bodies: Mapping[Atom, Sequence[Body]],
    atoms: Sequence[Atom],
    truth: Callable[[Literal], Gate],
    gates: Gates,
) -> dict[Atom, _Equation]:
    equations: dict[Atom, _Equation] = {atom: defaultdict(list) for atom in atoms}
    for head, equation in equations.items():
        for body in bodies[head]:
            if head not in body:
                needs = frozenset(literal for literal in body if literal in equations)
                equation[needs].append(gates.all_of(truth(x) for x in body if x not in needs))
    return equations


def _substitute(
    equation: _Equation, head: Atom, atom: Atom, terms: Mapping[frozenset[Atom], Gate], gates: Gates
) -> None:
    needing = [needs for needs in equation if atom in needs]
    if len(needing) * len(terms) > _MOST_TERMS:
        raise TooDenseError
    for needs in needing:
        condition, rest = gates.any_of(equation.pop(needs)), needs - {atom}
        for instead, gate in terms.items():
            if head not in instead and (product := gates.both(condition, gate)) != BOTTOM:
                equation[rest | instead].append(product)
