"""The atoms `node(state)` of a Bayesian network, found by their names as people type them."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from plp.errors import Source, Span, UnknownPredicateError
from plp.syntax.constants import unquote
from plp.syntax.terms import Struct, Term
from plp.syntax.writer import write_atom, write_term

T = TypeVar("T")

_SIGN = re.compile(r"\s*(\\\+\s*|not\s+)?(.*)", re.DOTALL)
_OPEN = re.compile(r"_\w*|[A-Z]\d*")
_VARIABLE = re.compile(r"[A-Z]\w*")
_LONGEST = 1000
_STATES_SHOWN = 12


class _Index(dict[str, T]):
    """Finds a name as it is, or as the only one that differs from it just in case."""

    @cached_property
    def _folded(self) -> dict[str, str | None]:
        folded: dict[str, str | None] = {}
        for name in self:
            folded[name.casefold()] = None if name.casefold() in folded else name
        return folded

    def find(self, name: str) -> str | None:
        return name if name in self else self._folded.get(name.casefold())


class States:
    """`HISTORY(TRUE)`, `history(true)` and `HISTORY=TRUE` are all `'HISTORY'('TRUE')`.

    A node's name alone stands for all its states.
    """

    def __init__(self, atoms: Iterable[Struct], others: Collection[str] = ()) -> None:
        """`others` are the names of predicates that are no nodes."""
        self._atoms = _Index[_Index[Struct]]()
        for atom in atoms:
            self._atoms.setdefault(atom.name, _Index())[plain(atom.args[0])] = atom
        self._others = others
        self.default_queries = [f"{write_atom(n)}(_)" for n in self._atoms if "query" not in others]
        """Every node, unless the program has queries."""

    def of_node(self, atom: Term) -> list[Struct]:
        """Return all the states of the node that the atom is about, if it is about one."""
        if type(atom) is not Struct or len(atom.args) != 1 or atom.name not in self._atoms:
            return []
        return list(self._atoms[atom.name].values())

    def respelt(self, text: str) -> str:
        """Return the text as a program has it, or else as it is."""
        sign, rest = _signed(text)
        for node, state in self._readings(rest):
            states = self._atoms[node]
            if state not in states and _OPEN.fullmatch(state):
                return f"{sign}{write_atom(node)}(_)"
            if (found := states.find(state)) is not None:
                return sign + write_term(states[found])
        return text

    def checked(self, source: Source, *, observed: bool = False) -> Source:
        """Respell the text, and raise for a node or a state that the network lacks."""
        text = self.respelt(source.text)
        sign, rest = _signed(text)
        for node, state in self._readings(rest):
            states = self._atoms[node]
            if state in states or "(" in state:
                break
            if not observed and _VARIABLE.fullmatch(state) and not _near(state, states, 0.7):
                return source._replace(text=f"{sign}{write_atom(node)}(_)")
            if not observed and state == "_":
                break
            listed = ", ".join(list(states)[:_STATES_SHOWN])
            known = f"its states are {listed}{', ...' * (len(states) > _STATES_SHOWN)}"
            lack = "needs a state to be evidence" if state == "_" else f"has no state `{state}`"
            raise UnknownPredicateError(f"the node `{node}` {lack}", Span(source, 0), known)
        if name := _VARIABLE.match(rest):
            near = _near(name[0], self._atoms, 0.5)
            hint = f"did you mean `{near}`?" if near else None
            raise UnknownPredicateError(
                f"the network has no node `{name[0]}`", Span(source, 0), hint
            )
        return source._replace(text=text)

    def _readings(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield the ways to cut the text into a node and a state. Either may hold `(` or `=`."""
        if len(text) > _LONGEST:
            return
        cuts = [(text, "_")]
        for mark in re.finditer("[(=]", text):
            name, state = text[: mark.start()], text[mark.end() :]
            if mark[0] == "=" or state.endswith(")"):
                cuts.append((name, state if mark[0] == "=" else state[:-1]))
        for name, state in cuts:
            name = _unquoted(name)
            node = self._atoms.find(name)
            if node is not None and (node == name or name not in self._others):
                yield node, _unquoted(state)


def plain(term: Term) -> str:
    """Write the term, without quotes if it is a name."""
    return term if type(term) is str else write_term(term)


def _signed(text: str) -> tuple[str, str]:
    match = _SIGN.fullmatch(text)
    assert match, "the pattern matches any text"
    return "\\+" if match[1] else "", match[2].strip()


def _unquoted(text: str) -> str:
    text = text.strip()
    return unquote(text) if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def _near(name: str, names: Iterable[str], cutoff: float) -> str | None:
    from difflib import get_close_matches

    folded = {other.casefold(): other for other in names}
    return next((folded[x] for x in get_close_matches(name.casefold(), folded, 1, cutoff)), None)
