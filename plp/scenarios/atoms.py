"""The names in scenarios, read as atoms and as patterns that stand for several."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from plp.errors import (
    LimitError,
    ParseError,
    PlpError,
    Source,
    TermTypeError,
    UnknownPredicateError,
)
from plp.scenarios.cells import nearest, shown
from plp.syntax.matching import match
from plp.syntax.operators import STANDARD, Operators
from plp.syntax.program import Program
from plp.syntax.reader import read_term
from plp.syntax.states import States
from plp.syntax.terms import (
    Signature,
    Struct,
    Term,
    Terms,
    arguments,
    compound,
    is_ground,
    signature,
    signed,
    substitute,
    variable,
)
from plp.syntax.writer import show, write_atom, write_term

_NAME_AND_ARGUMENTS = re.compile(r"(\\\+\s*+)?([^()'\"\\]++)(\(.*\))?")
_CONSTANT = r"(?:[a-z][A-Za-z0-9_]*|0|[1-9][0-9]{0,17})"
FLAT_ATOM = rf"([a-z][A-Za-z0-9_]*)\(({_CONSTANT}(?:,{_CONSTANT})*)\)"
"""An atom with only names and whole numbers as arguments, which needs no parser."""
_FLAT_ATOM = re.compile(FLAT_ATOM)
_LONGEST_NAME = 100_000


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
        """Return what the variables stand for, if the term is an instance."""
        values = match(self.term, term)
        return None if values is None else list(values.values())

    def instances(self, literals: Collection[str]) -> Iterator[tuple["Pattern", list[Term]]]:
        return AtomIndex(literals).instances(self)

    def with_value(self, cell: object) -> str:
        """Return the instance whose variables stand for the cell's term, or else its text."""
        value: Term = str(cell).strip()
        with suppress(PlpError):
            term = read_term(Source("", str(cell)))
            value = term if is_ground(term) else value
        return write_term(substitute(self.term, lambda _: value))


class AtomIndex:
    """Finds the instances of a pattern among literals, without trying the pattern on each."""

    def __init__(self, literals: Collection[str]) -> None:
        self.literals = literals
        self._keyed: dict[tuple[str, tuple[int, ...]], dict[Terms, list[Pattern]]] = {}

    def instances(self, pattern: Pattern) -> Iterator[tuple[Pattern, list[Term]]]:
        """Yield the literals whose atoms match, each with the values of the variables."""
        args = arguments(pattern.term)
        bound = tuple(place for place, arg in enumerate(args) if is_ground(arg))
        if (key := (pattern.most_general, bound)) not in self._keyed:
            self._keyed[key] = self._by_arguments(pattern, bound)
        for found in self._keyed[key].get(tuple(args[place] for place in bound), ()):
            if (values := pattern.match(found.term)) is not None:
                yield found, values

    def _by_arguments(self, pattern: Pattern, places: Sequence[int]) -> dict[Terms, list[Pattern]]:
        is_operator = not pattern.text.startswith(f"{write_atom(pattern.name)}(")
        texts = self.literals if is_operator else self._by_start.get(_start(pattern.text), ())
        keyed = defaultdict(list)
        for found in map(read_pattern, texts):
            if len(args := arguments(found.term)) == pattern.arity:
                keyed[tuple(args[place] for place in places)].append(found)
        return keyed

    @cached_property
    def _by_start(self) -> dict[str, list[str]]:
        """Group the literals by predicate, which spares reading those of other predicates."""
        texts = defaultdict(list)
        for text in self.literals:
            texts[_start(text)].append(text)
        return texts


def _start(literal: str) -> str:
    return literal.removeprefix("\\+").lstrip().partition("(")[0]


@lru_cache(maxsize=1 << 16)
def read_pattern(text: str, operators: Operators = STANDARD) -> Pattern:
    if (flat := _FLAT_ATOM.fullmatch(text)) and flat[1] != "not":
        term = compound(flat[1], *(int(x) if x.isdigit() else x for x in flat[2].split(",")))
        return Pattern(term, write_term(term))
    try:
        term, positive = signed(read_term(Source("<atom>", text), operators))
    except ParseError as error:
        raise ParseError(f"cannot read `{shown(text)}`: {error.message}", hint=error.hint) from None
    if type(term) not in (str, Struct):
        hint = "an atom starts with a lower-case letter, or is in single quotes"
        raise TermTypeError(f"`{shown(text)}` is not an atom", hint=hint)
    return Pattern(term, write_term(term), positive)


class Predicates:
    """The predicates of a model, by which names are understood as people type them."""

    def __init__(
        self,
        signatures: Iterable[Signature | None],
        operators: Operators = STANDARD,
        states: States | None = None,
    ) -> None:
        self.operators, self._states = operators, states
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

    def has(self, name: str, arity: int) -> bool:
        return arity in self._arities.get(name, ())

    def read(self, text: object) -> Pattern:
        """Read `Fever` as the model's `fever`, and `weather` as `weather(_)` if unambiguous."""
        if not isinstance(text, str):
            raise TermTypeError(f"an atom is given as text, such as 'calls(1)', not as {text!r}")
        if len(text) > _LONGEST_NAME:
            raise LimitError(f"`{shown(text)}` has more than {_LONGEST_NAME:,} characters")
        if self._states:
            text = self._states.respelt(text)
        if parts := _NAME_AND_ARGUMENTS.fullmatch(text.strip()):
            sign, name, rest = parts[1] or "", parts[2].rstrip(), parts[3] or ""
            spellings = {name} if name in self else self._spellings.get(_loosely(name), set())
            if len(spellings) == 1:
                (known,) = spellings
                shouted = text.isupper() and known.islower()
                text = sign + write_atom(known) + (rest.lower() if shouted else rest)
            elif name.isidentifier() and name[0].isupper():  # a misspelt name, and not a variable
                near = nearest(_loosely(name), self._spellings)
                raise UnknownPredicateError(f"`{name}` is no predicate of the model", hint=near)
        pattern = read_pattern(text, self.operators)
        if type(pattern.term) is str and self._arities.get(pattern.term) == {1}:
            term = compound(pattern.term, variable(0))
            return Pattern(term, write_term(term), pattern.positive)
        return pattern


def _loosely(name: str) -> str:
    return name.casefold().replace(" ", "_")
