"""What to call the atoms of a ground program in an export."""

from plp.ir.program import TRUE, Atom, GroundProgram
from plp.syntax.writer import write_term


def atom_names(ground: GroundProgram) -> dict[Atom, str]:
    """Return a distinct name for every atom: the user's own, or one that says what it is for."""
    names: dict[Atom, str] = {}
    taken = set()

    def give(atom: Atom, name: str) -> None:
        while name in taken:
            name += "'"
        names[atom] = name
        taken.add(name)

    for atom, term in enumerate(ground.names):
        if term is not None:
            give(atom, write_term(term))
    for number, choice in enumerate(ground.choices, 1):
        heads = [*map(write_term, choice.heads), "none"]
        for outcome, head in zip(choice.outcomes, heads, strict=True):
            if outcome not in names:
                give(outcome, f"choice({number},{head})")
    for atom in range(TRUE, len(ground.names)):
        if atom not in names:
            give(atom, "true" if atom == TRUE else f"aux({atom})")
    return names
