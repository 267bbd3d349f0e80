"""The literals that evidence fixes or makes equal, by SAT sweeping over the completion."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random

from plp.costs import Costs
from plp.ir.program import TRUE, Atom, Literal
from plp.limits import Monitor
from plp.theory.cnf.clauses import CnfBuilder, CnfLiteral
from plp.theory.cnf.completion import complete
from plp.theory.cnf.sat import Solver, Undecided, open_solver
from plp.theory.theory import Contradiction, Theory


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
    """Without loop formulas there are more models, so what holds in all still holds in a world."""
    refuted = [-literal for literal in theory.evidence if -literal in theory.bodies]
    cnf, choices = complete(theory, monitor, set(refuted))
    for outcomes in choices:
        cnf.exactly_one(outcomes)
    for literal in theory.evidence:
        cnf.add(cnf.literal(literal))
    for atom in refuted:
        for body in theory.bodies[atom]:
            cnf.add(*[-cnf.literal(literal) for literal in body])
    cnf.atoms[TRUE] = cnf.true
    return cnf


def _sweep(solver: Solver, atoms: Sequence[Atom], costs: Costs) -> Iterator[tuple[Literal, Literal]]:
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
            signatures = [2 * s + (not model.sets(x)) for s, x in zip(signatures, encoded, strict=True)]
            leaders = {signatures[place]: place for place in leaders.values()}
            solver.prefer(_shuffled_signs(encoded, random))


def _shuffled_signs(literals: Sequence[CnfLiteral], random: Random) -> list[CnfLiteral]:
    return [literal if random.random() < 0.5 else -literal for literal in literals]
