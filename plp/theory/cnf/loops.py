"""Loop formulas (Lin and Zhao, 2002): which ones a cyclic component needs."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from plp.graphs import least_model, strongly_connected
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.cnf.clauses import CnfBuilder, CnfLiteral
from plp.theory.cnf.sat import Model, Solver, open_solver

MOST_LOOPS_WRITTEN = 100
"""A cycle that needs more loop formulas is written out in another way."""


class Loop(NamedTuple):
    """Atoms that depend on each other. If one of them is true, so is one of `support`."""

    atoms: tuple[Atom, ...]
    support: tuple[Body, ...]
    """The bodies of their rules that mention none of them."""


def _loop_of(bodies: Mapping[Atom, Sequence[Body]], atoms: Collection[Atom]) -> Loop:
    ordered, inside = tuple(sorted(atoms)), set(atoms)
    support = (body for atom in ordered for body in bodies[atom] if inside.isdisjoint(body))
    return Loop(ordered, tuple(dict.fromkeys(support)))


def all_loops(
    bodies: Mapping[Atom, Sequence[Body]], component: Sequence[Atom], most: int
) -> list[Loop] | None:
    """Return the strongly connected subsets of a component, or None if there are over `most`."""
    inside = set(component)
    needs = {atom: inside.intersection(chain(*bodies[atom])) for atom in component}
    if sum(map(len, needs.values())) - len(needs) >= 2 * most:
        return None
    found = {frozenset(component): None}
    for atoms in (queue := list(found)):
        # A smaller loop leaves out a premise of one of its atoms that has several.
        premises = (needs[atom] & atoms for atom in atoms)
        for dropped in sorted(set().union(*(own for own in premises if len(own) > 1))):
            rest = atoms - {dropped}
            within = {atom: needs[atom] & rest for atom in sorted(rest)}
            for loop in map(frozenset, strongly_connected(within, within.__getitem__)):
                if loop not in found and all(within[atom] & loop for atom in loop):
                    found[loop] = None
                    queue.append(loop)
        if len(found) > most:
            return None
    loops = [_loop_of(bodies, atoms) for atoms in found]
    return sorted(loops, key=lambda loop: (-len(loop.atoms), loop.atoms))


def add_completion(cnf: CnfBuilder, atom: Atom, bodies: Sequence[Body]) -> None:
    head = cnf.literal(atom)
    if len(bodies) == 1:
        cnf.define_as_any(-head, [-cnf.literal(literal) for literal in bodies[0]])
    else:
        cnf.define_as_any(head, [cnf.body(body) for body in bodies])


def add_loop_formula(cnf: CnfBuilder, loop: Loop) -> None:
    support = [cnf.body(body) for body in loop.support]
    for atom in loop.atoms:
        cnf.add(-cnf.literal(atom), *support)


def needed_loops(
    bodies: Mapping[Atom, Sequence[Body]], component: Sequence[Atom], monitor: Monitor
) -> list[Loop] | None:
    """Return loops whose formulas leave the completion no unfounded model; None for too many.

    The atoms that the component reads from outside are taken to be free.
    """
    cnf = CnfBuilder()
    for atom in component:
        add_completion(cnf, atom, bodies[atom])
    unfounded = _guess_unfounded_set(cnf, bodies, component)
    loops: list[Loop] = []
    with open_solver(cnf, monitor) as solver:
        while model := solver.model():
            if len(loops) == MOST_LOOPS_WRITTEN:
                return None
            atoms = {atom for atom in component if model.sets(unfounded[atom])}
            loops.append(_unsupported_loops(bodies, atoms, model.holds)[0])
            add_loop_formula(cnf, loops[-1])
    return loops


def founded_model(
    bodies: Mapping[Atom, Sequence[Body]],
    cycles: Sequence[Sequence[Atom]],
    solver: Solver,
    assumptions: Sequence[CnfLiteral],
) -> Model | None:
    """Find a stable model with a solver that holds the completion, adding the loops needed."""
    while model := solver.model(assumptions):
        loops = [loop for atoms in cycles for loop in _violated_loops(bodies, atoms, model.holds)]
        if not loops:
            return model
        for loop in loops:
            add_loop_formula(solver.cnf, loop)
    return None


def _violated_loops(
    bodies: Mapping[Atom, Sequence[Body]],
    component: Sequence[Atom],
    holds: Callable[[Literal], bool],
) -> list[Loop]:
    """Return some loops whose formulas a model of the completion breaks; none if it is founded."""
    true = set(filter(holds, component))
    firing = ((head, body) for head in true for body in bodies[head] if all(map(holds, body)))
    founded = least_model((head, true.intersection(body)) for head, body in firing)
    return _unsupported_loops(bodies, true - founded, holds)


def _guess_unfounded_set(
    cnf: CnfBuilder, bodies: Mapping[Atom, Sequence[Body]], component: Sequence[Atom]
) -> dict[Atom, CnfLiteral]:
    """Return variables that pick some true atoms, each of whose true bodies holds a picked atom."""
    picked = {atom: cnf.variable() for atom in component}
    cnf.add(*picked.values())
    for atom in component:
        cnf.add(-picked[atom], cnf.literal(atom))
        for body in bodies[atom]:
            inside = (picked[literal] for literal in body if literal in picked)
            cnf.add(-picked[atom], -cnf.body(body), *inside)
    return picked


def _unsupported_loops(
    bodies: Mapping[Atom, Sequence[Body]],
    unfounded: Collection[Atom],
    holds: Callable[[Literal], bool],
) -> list[Loop]:
    """Return the loops at the bottom of an unfounded set: they lean on no other part of it."""
    leans_on = {
        head: [
            atom
            for body in bodies[head]
            if all(map(holds, body))
            for atom in body
            if atom in unfounded
        ]
        for head in sorted(unfounded)
    }
    components = map(set, strongly_connected(leans_on, leans_on.__getitem__))
    return [
        _loop_of(bodies, atoms)
        for atoms in components
        if all(atoms.issuperset(leans_on[atom]) for atom in atoms)
    ]
