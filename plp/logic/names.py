"""What to call the atoms of a ground program in an export."""

from plp.ground.program import TRUE, Atom, GroundProgram
from plp.syntax.writer import write_term


def atom_names(ground: GroundProgram) -> dict[Atom, str]:
    """A distinct name for every atom: the user's own, or one that says what the atom is for."""
    names = {atom: write_term(term) for atom, term in enumerate(ground.names) if term is not None}
    taken = set(names.values())

    def invent(atom: Atom, name: str) -> None:
        while name in taken:
            name += "'"
        names[atom] = name
        taken.add(name)

    for number, choice in enumerate(ground.choices, 1):
        heads = [*map(write_term, choice.heads), "none"]
        for outcome, head in zip(choice.outcomes, heads, strict=True):
            if outcome not in names:
                invent(outcome, f"choice({number},{head})")
    for atom in range(TRUE, len(ground.names)):
        if atom not in names:
            invent(atom, "true" if atom == TRUE else f"aux({atom})")
    return names


def outcome_probabilities(ground: GroundProgram) -> dict[Atom, float]:
    return {
        outcome: probability
        for choice in ground.choices
        for outcome, probability in zip(choice.outcomes, choice.probabilities, strict=True)
    }
