"""What to call the nodes that stand for atoms, and their states."""

from collections.abc import Sequence

from plp.ir.names import atom_names
from plp.ir.program import Atom, GroundProgram
from plp.syntax.states import plain
from plp.syntax.terms import Struct, Term, arguments, signature
from plp.syntax.writer import write_term

_ATOMS_IN_A_NAME = 3


class Names:
    def __init__(self, ground: GroundProgram) -> None:
        self.text = atom_names(ground)
        self.own = {atom: term for atom, term in enumerate(ground.names) if term is not None}
        """The atoms that the user wrote."""
        self._heads = {
            choice.first + index: head
            for choice in ground.choices
            for index, head in enumerate(choice.heads)
        }
        self._reserved = {*self.own.values(), *ground.queries, *ground.observable}

    def boolean(self, atom: Atom) -> str:
        return plain(self.own[atom]) if atom in self.own else self.text[atom]

    def variable(self, atoms: Sequence[Atom]) -> tuple[str, list[str]]:
        """Name a node and its states: `sky(1,blue)` is the state `blue` of `sky(1)`."""
        terms = [self.own.get(atom, self._heads.get(atom, self.text[atom])) for atom in atoms]
        name, states = _factored(terms) or _listed(terms)
        if atoms[0] not in self.own:
            return f"choice({name})", states
        return f"{name}(_)" if name in self._reserved else name, states

    def sorted_if_numbered(self, atoms: Sequence[Atom]) -> Sequence[Atom]:
        last = {atom: x for atom in atoms for x in arguments(self.own.get(atom, ""))[-1:]}
        numbers = {atom: x for atom, x in last.items() if type(x) is int}
        return sorted(atoms, key=numbers.__getitem__) if len(numbers) == len(atoms) else atoms


def _factored(terms: Sequence[Term]) -> tuple[str, list[str]] | None:
    first = terms[0]
    if type(first) is not Struct or len(set(map(signature, terms))) > 1:
        return None
    columns = list(zip(*map(arguments, terms), strict=True))
    varying = [i for i, column in enumerate(columns) if len(set(column)) > 1] or [len(columns) - 1]
    shared = [write_term(arg) for i, arg in enumerate(first.args) if i not in varying]
    states = [",".join(plain(arguments(term)[i]) for i in varying) for term in terms]
    return f"{first.name}({','.join(shared)})" if shared else first.name, states


def _listed(terms: Sequence[Term]) -> tuple[str, list[str]]:
    states = list(map(plain, terms))
    named = states if len(states) <= _ATOMS_IN_A_NAME else [*states[:2], "other"]
    return " or ".join(named), states
