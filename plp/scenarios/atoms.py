"""The names in scenarios, read as atoms and as patterns that stand for several."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from plp.errors import ParseError, PlpError, Source, TermTypeError, UnknownPredicateError
from plp.scenarios.cells import nearest
from plp.syntax.operators import STANDARD, Operators
from plp.syntax.program import Program
from plp.syntax.reader import read_term
from plp.syntax.states import States
from plp.syntax.terms import (
    Signature,
    Struct,
    Term,
    Var,
    arguments,
    compound,
    is_ground,
    is_negation,
    signature,
    substitute,
    variable,
)
from plp.syntax.writer import show, write_atom, write_term

_NAME_AND_ARGUMENTS = re.compile(r"(\\\+\s*)?([^()'\"\\]+?)\s*(\(.*\))?")


class Pattern(NamedTuple):
    """An atom that may hold variables and may be negated. `text` is the atom as plp writes it."""

    term: Term
    text: str
    positive: bool = True

    @property
    def name(self) -> str:
        return (signature(self.term) or ("", 0))[0]

    @property
    def arity(self) -> int:
        return len(arguments(self.term))

    @property
    def is_ground(self) -> bool:
        return is_ground(self.term)

    @property
    def literal(self) -> str:
        return self.text if self.positive else write_term(compound("\\+", self.term))

    @property
    def shown(self) -> str:
        return show(substitute(self.term, lambda _: variable(0)), names=["_"])

    @property
    def most_general(self) -> str:
        return write_term(compound(self.name, *map(variable, range(self.arity))))

    def match(self, term: Term) -> list[Term] | None:
        """What the variables stand for, if the term is an instance."""
        values: dict[Var, Term] = {}
        pending = [(self.term, term)]
        for general, special in pending:
            if type(general) is Var:
                general = values.setdefault(general, special)
            elif not is_ground(general) and signature(general) == signature(special):
                pending += zip(arguments(general), arguments(special), strict=True)
                continue
            if general != special:
                return None
        return list(values.values())

    def instances(self, literals: Iterable[str]) -> Iterator[tuple["Pattern", list[Term]]]:
        """Those of the texts whose atoms match, each with the values of the variables."""
        name = write_atom(self.name) if self.name.isidentifier() else ""
        for found in (read_pattern(text) for text in literals if name in text):
            if (values := self.match(found.term)) is not None:
                yield found, values

    def with_value(self, cell: object) -> str:
        """The instance whose variables stand for the term in a cell, or else for its text."""
        value: Term = str(cell).strip()
        with suppress(PlpError):
            term = read_term(Source("", str(cell)))
            value = term if is_ground(term) else value
        return write_term(substitute(self.term, lambda _: value))


@lru_cache(maxsize=1 << 16)
def read_pattern(text: str, operators: Operators = STANDARD) -> Pattern:
    try:
        term, positive = read_term(Source("<atom>", text), operators), True
    except ParseError as error:
        raise ParseError(f"cannot read `{text}`: {error.message}", hint=error.hint) from None
    while is_negation(term):
        term, positive = term.args[0], not positive
    if type(term) not in (str, Struct):
        hint = "an atom starts with a lower-case letter, or is in single quotes"
        raise TermTypeError(f"`{text}` is not an atom", hint=hint)
    return Pattern(term, write_term(term), positive)


class Predicates:
    """The predicates of a model, by which names are understood as people type them."""

    def __init__(
        self,
        signatures: Iterable[Signature | None],
        operators: Operators = STANDARD,
        states: States | None = None,
    ) -> None:
        self._operators, self._states = operators, states
        self._arities: defaultdict[str, set[int]] = defaultdict(set)
        self._spellings: defaultdict[str, set[str]] = defaultdict(set)
        for name, arity in filter(None, set(signatures)):
            self._arities[name].add(arity)
            self._spellings[_loosely(name)].add(name)

    @classmethod
    def of(cls, program: Program, states: States | None = None) -> "Predicates":
        heads = (head for clause in program.clauses for head in clause.heads)
        operators = Operators(program.operators) if program.operators else STANDARD
        return cls(map(signature, heads), operators, states)

    def __contains__(self, name: str) -> bool:
        return name in self._arities

    def read(self, text: object) -> Pattern:
        """`Fever` is the model's `fever`, and `weather` is `weather(_)` if it has no other use."""
        if not isinstance(text, str):
            raise TermTypeError(f"an atom is given as text, such as 'calls(1)', not as {text!r}")
        if self._states:
            text = self._states.respelt(text)
        if parts := _NAME_AND_ARGUMENTS.fullmatch(text.strip()):
            sign, name, rest = parts.groups("")
            spellings = {name} if name in self else self._spellings.get(_loosely(name), set())
            if len(spellings) == 1:
                (known,) = spellings
                shouted = text.isupper() and known.islower()
                text = sign + write_atom(known) + (rest.lower() if shouted else rest)
            elif name.isidentifier() and name[0].isupper():  # a misspelt name, and not a variable
                near = nearest(_loosely(name), self._spellings)
                raise UnknownPredicateError(f"`{name}` is no predicate of the model", hint=near)
        pattern = read_pattern(text, self._operators)
        if type(pattern.term) is str and self._arities.get(pattern.term) == {1}:
            term = compound(pattern.term, variable(0))
            return Pattern(term, write_term(term), pattern.positive)
        return pattern


def _loosely(name: str) -> str:
    return name.casefold().replace(" ", "_")
