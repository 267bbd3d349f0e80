"""A short cut past the parser for ground clauses without lists, nested goals or operators.

Large programs consist almost wholly of these, and are read ten times faster so. Any other clause,
and so every variable and every mistake, is left to the parser.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from plp.costs import COSTS
from plp.errors import ParseError, Source, Span
from plp.syntax.columns import FactTable
from plp.syntax.constants import number
from plp.syntax.fact_runs import end_of_run
from plp.syntax.operators import Operators
from plp.syntax.program import Clause
from plp.syntax.terms import Real, String, Struct, Term, Terms, struct

_QUOTED = r"""'[^'\\\n]*'|"[^"\\\n]*\""""
_ARGUMENTS = rf"[^()'\"]*(?:(?:{_QUOTED})[^()'\"]*)*"

_LAYOUT = re.compile(r"\s*(?:%.*\s*)*")
_FACT = re.compile(r"(?:([\d.]+) ?:: ?)?([a-z]\w*)\(([^()\n'\"]*)\)\.\s+")
_CLAUSE = re.compile(rf"([^.%'\"]*(?:(?:\.\d|{_QUOTED})[^.%'\"]*)*)\.(?:\s+|\Z)")
_PIECE = re.compile(rf"(?:[^,()'\"]+|{_QUOTED})+(?:\({_ARGUMENTS}\)\s*)?")
_TERM = re.compile(
    r"\s*(?:([a-z]\w*|'\w[^'\\\n]*')\((.+)\)|([a-z]\w*)"
    rf"|(-?\d+(?:\.\d+)?(?:e-?\d+)?)|({_QUOTED}))\s*",
    re.DOTALL,
)
_CLAUSES_BETWEEN_CHECKS = 1024
_new = tuple.__new__  # skips the keyword handling of a named tuple's constructor


class _NotPlain(Exception):
    pass


class _Terms(dict[str, Term]):
    """Terms by their text."""

    def __missing__(self, text: str) -> Term:
        match = _TERM.fullmatch(text)
        if match is None:
            raise _NotPlain
        functor, args, name, digits, quoted = match.groups()
        term: Term
        if args:
            term = struct(functor.strip("'"), tuple(map(self.__getitem__, _pieces(args))))
        elif digits:
            term = number(digits)
        else:
            term = name or (quoted[1:-1] if quoted[0] == "'" else String(quoted[1:-1]))
        self[text] = term
        return term


class _Goals(dict[str, Term]):
    """Heads and goals, possibly negated, by their text."""

    def __init__(self, terms: _Terms, operators: Operators) -> None:
        self.terms, self.operators = terms, operators

    def __missing__(self, text: str) -> Term:
        stripped = text.lstrip()
        negation = "\\+" if stripped.startswith("\\+") else ""
        if stripped.startswith("not ") and not self.operators.declared:
            negation = "not"
        goal = self.terms[stripped.removeprefix(negation)]
        if type(goal) is not Struct and type(goal) is not str:
            raise _NotPlain
        self[text] = goal = struct(negation, (goal,)) if negation else goal
        return goal


def _pieces(text: str) -> list[str]:
    """Return the text split at the commas outside brackets."""
    if "(" not in text and "'" not in text and '"' not in text:
        return text.split(",")
    pieces = _PIECE.findall(text)
    if ",".join(pieces) != text:
        raise _NotPlain
    return pieces


class PlainReader:
    """Reads the plain clauses of one source."""

    def __init__(self, source: Source, operators: Operators, check: Callable[[], None]) -> None:
        self.source, self.check = source, check
        self._terms = _Terms()
        self._next_run = 0 if len(source.text) > COSTS.bytes_of_a_table else len(source.text) + 1
        """The offset from which to look for a long run of facts again."""
        self._goals = _Goals(self._terms, operators)

    def read(self, offset: int, module: str, clauses: list[Clause | FactTable]) -> int:
        """Append clauses from `offset` on. Return the offset of the first that is not plain."""
        source, text, terms = self.source, self.source.text, self._terms
        match_fact, term_of = _FACT.match, terms.__getitem__
        with suppress(_NotPlain, ParseError):
            while True:
                if offset >= self._next_run:
                    offset = self._read_run(offset, module, clauses)
                labels: Terms
                body: Terms = ()
                if match := match_fact(text, offset):
                    label, name, args = match.groups()
                    labels = (term_of(label),) if label else ()
                    heads: Terms = (struct(name, tuple(map(term_of, args.split(",")))),)
                elif (start := _LAYOUT.match(text, offset).end()) > offset:  # type: ignore[union-attr]
                    offset = start
                    continue
                elif match := _CLAUSE.match(text, offset):
                    heads, labels, body = self._rule(match[1])
                else:
                    break
                span = _new(Span, (source, offset))
                clauses.append(_new(Clause, (span, heads, labels, body, (), module)))
                offset = match.end()
                if not len(clauses) % _CLAUSES_BETWEEN_CHECKS:
                    self.check()
        return offset

    def _read_run(self, offset: int, module: str, clauses: list[Clause | FactTable]) -> int:
        """Append tables if many facts follow, and return the offset after them."""
        least = COSTS.bytes_of_a_table // 4
        end = end_of_run(self.source.text, offset, 2 * least)
        if end - offset > least:
            from plp.syntax.bulk_facts import read_run

            tables, offset = read_run(self.source, offset, module, self.check)
            clauses += tables
        self._next_run = max(end, offset) + 1
        return offset

    def _rule(self, text: str) -> tuple[Terms, Terms, Terms]:
        head, neck, body = text.partition(":-")
        goal_of, term_of = self._goals.__getitem__, self._terms.__getitem__
        heads, labels = [], []
        if "::" not in head:
            heads.append(goal_of(head))
        else:
            for part in head.split(";"):
                label, _, atom = part.partition("::")
                labels.append(value := term_of(label))
                heads.append(goal_of(atom))
                if type(value) is not Real and type(value) is not int:
                    raise _NotPlain
        return tuple(heads), tuple(labels), tuple(map(goal_of, _pieces(body))) if neck else ()
