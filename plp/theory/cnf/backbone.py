"""The literals that evidence fixes or makes equal, by SAT sweeping over the completion."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from random import Random
from typing import TypeAlias

from plp.costs import Costs
from plp.ir.program import TRUE, Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.cnf.clauses import Clause, CnfBuilder, CnfLiteral
from plp.theory.cnf.completion import complete
from plp.theory.cnf.loops import add_completion
from plp.theory.cnf.sat import Solver, Undecided, open_solver
from plp.theory.theory import Contradiction, Theory, literals_of

_Terms: TypeAlias = tuple[tuple[CnfLiteral, ...], ...]

_MOST_EXPANDED = 8
"""Variables of a constraint that is multiplied out. It has fewer clauses than 2 to this power."""


def equivalences(
    theory: Theory, atoms: Sequence[Atom], monitor: Monitor, costs: Costs
) -> dict[Literal, Literal]:
    """Map literals of these atoms to `TRUE` or an earlier one that the evidence makes them equal.

    The budgets may leave some unfound. Raise `Contradiction` if the evidence cannot hold.
    """
    found: dict[Literal, Literal] = {}
    with open_solver(_encoded(theory, monitor), monitor) as solver, suppress(Undecided):
        solver.most_conflicts = costs.backbone_conflicts
        for literal, other in _sweep(solver, atoms, costs):
            found[literal] = other
    return found


def _encoded(theory: Theory, monitor: Monitor) -> CnfBuilder:
    """Return the completion. What holds in all its models holds in every world, loops or not."""
    observed = {abs(literal) for literal in theory.evidence} & theory.bodies.keys()
    cnf, choices = complete(theory, monitor, observed)
    for outcomes in choices:
        cnf.exactly_one(outcomes)
    clauses_of = cache(_clauses)
    for literal in theory.evidence:
        monitor.check()
        cnf.add(cnf.literal(literal))
        bodies = theory.bodies.get(abs(literal), ())
        if literal < 0:
            cnf.clauses += (tuple([-cnf.literal(x) for x in body]) for body in bodies)
        elif bodies and not _add_as_clauses(cnf, bodies, clauses_of):
            add_completion(cnf, literal, bodies)
    cnf.atoms[TRUE] = cnf.true
    return cnf


def _add_as_clauses(
    cnf: CnfBuilder, bodies: Sequence[Body], clauses_of: Callable[[_Terms], list[Clause]]
) -> bool:
    """Require one of the bodies without a gate for each, if they read few variables."""
    encoded = {literal: cnf.literal(literal) for literal in dict.fromkeys(literals_of(bodies))}
    variables = [0, *dict.fromkeys(map(abs, encoded.values()))]
    if len(variables) > _MOST_EXPANDED + 1:
        return False
    variables += [
        -variable for variable in variables[:0:-1]
    ]  # a negative place counts from the end
    place = {x: variables.index(abs(y)) * (1 if y > 0 else -1) for x, y in encoded.items()}
    shape = tuple([tuple(map(place.__getitem__, body)) for body in bodies])
    cnf.clauses += [tuple(map(variables.__getitem__, clause)) for clause in clauses_of(shape)]
    return True


def _clauses(terms: _Terms) -> list[Clause]:
    """Return clauses that say that one of the terms holds, by Shannon expansion."""
    if not terms or () in terms:
        return [] if terms else [()]
    pivot = terms[0][0]
    high, low = (
        _clauses(tuple(tuple(x for x in term if x != true) for term in terms if -true not in term))
        for true in (pivot, -pivot)
    )
    return [
        *(clause if clause in low else (-pivot, *clause) for clause in high),
        *((pivot, *clause) for clause in low if clause not in high),
    ]


def _sweep(
    solver: Solver, atoms: Sequence[Atom], costs: Costs
) -> Iterator[tuple[Literal, Literal]]:
    """Literals that agree in all models so far are proved equal, or else a model parts them."""
    if not (model := solver.model()):
        raise Contradiction
    cnf, random = solver.cnf, Random(0)
    literals = [TRUE, *(atom if model.holds(atom) else -atom for atom in atoms)]
    encoded = list(map(cnf.literal, literals))
    signatures = [0] * len(literals)
    leaders, models = {0: 0}, costs.backbone_values // cnf.size
    for index, own in enumerate(encoded):
        while (leader := leaders.setdefault(signatures[index], index)) != index:
            other = encoded[leader]
            if not (model := solver.model([-own, other]) or solver.model([own, -other])):
                cnf.add(-own, other)
                cnf.add(own, -other)
                yield literals[index], literals[leader]
                break
            if (models := models - 1) < 0:
                return
            signatures = [
                2 * s + (not model.sets(x)) for s, x in zip(signatures, encoded, strict=True)
            ]
            leaders = {signatures[place]: place for place in leaders.values()}
            solver.prefer(_shuffled_signs(encoded, random))


def _shuffled_signs(literals: Sequence[CnfLiteral], random: Random) -> list[CnfLiteral]:
    return [literal if random.random() < 0.5 else -literal for literal in literals]
