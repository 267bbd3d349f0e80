"""Gets a ground program ready to become a network."""

from dataclasses import replace

from plp.errors import PlpError
from plp.ir.program import Atom, GroundProgram, Rule
from plp.limits import Monitor
from plp.syntax.writer import show
from plp.theory.theory import Theory, as_written

_ATOMS_SHOWN = 5


class CyclicProgramError(PlpError):
    kind = "cycle"


def with_nameless_outcomes(ground: GroundProgram) -> GroundProgram:
    """Give a rule to each of the user's atoms that the grounder made an outcome of a choice."""
    names = list(ground.names)
    moved: dict[Atom, Atom] = {}
    choices = []
    rules: list[Rule] = []
    for choice in ground.choices:
        if any(names[outcome] is not None for outcome in choice.outcomes):
            old, choice = choice.outcomes, choice._replace(first=len(names))
            names += [None] * len(old)
            for before, after in zip(old, choice.outcomes, strict=True):
                if names[before] is None:
                    moved |= {before: after, -before: -after}
                else:
                    rules.append((before, (after,), choice.clause))
        choices.append(choice)
    rules += ground.rules
    return replace(ground, names=names, rules=rules, choices=choices).renumbered(moved)


def acyclic_part(ground: GroundProgram, monitor: Monitor) -> Theory:
    """Return all that the questions depend on, and raise if it has a cycle."""
    theory = as_written(ground, monitor)
    if not (cycles := theory.cycles):
        return theory
    cycle = set(cycles[0])
    terms = [term for atom in cycles[0] if (term := ground.names[atom]) is not None]
    listed = ", ".join(f"`{show(term)}`" for term in terms[:_ATOMS_SHOWN])
    closing = (
        clause
        for head, body, clause in ground.rules
        if head in cycle and not cycle.isdisjoint(map(abs, body))
    )
    raise CyclicProgramError(
        f"a Bayesian network has no cycles, and this program has one through {listed}"
        + ", ..." * (len(terms) > _ATOMS_SHOWN),
        next(closing).span,
        hint="`plp export chain-graph` gives the chain graph of a stratified program",
    )
