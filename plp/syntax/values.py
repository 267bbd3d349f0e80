"""Terms as a user of Python has them: to build and take apart, and to and from plain values."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Integral
from numbers import Real as RealNumber
from typing import Any

from plp.errors import NonGroundError, ParseError, Source, Span, TermTypeError
from plp.limits import collector_paused
from plp.syntax import terms
from plp.syntax.program import Clause
from plp.syntax.reader import read_goal
from plp.syntax.terms import NIL, Real, String, Struct, compound, make_list, split_list
from plp.syntax.writer import Style, write_term

_NAN = Real("nan")


class Term(str):
    """`Term("road", "Den Haag", 3)` is `road('Den Haag',3)`, and equals that text.

    Being its own text, it serves wherever an atom is given. Arguments are Python values, as in
    `Model.with_facts`, or terms.
    """

    __match_args__ = ("functor", "args")
    _term: terms.Term
    _names: Sequence[str]

    def __new__(cls, functor: str, *args: object) -> "Term":
        if not isinstance(functor, str):
            raise TypeError(f"a term's functor is a str, not {functor!r}")
        names: list[str] = []
        name = functor.functor if isinstance(functor, Term) else str.__str__(functor)
        return wrapped(terms.compound(name, *(to_term(x, names) for x in args)), names)

    @staticmethod
    def parse(text: str) -> "Term":
        """Read a term, such as a key of some answers."""
        goal = read_goal(Source("<term>", text))
        return wrapped(goal.body[0], goal.variables)

    @property
    def functor(self) -> str:
        """Return the name, without quotes."""
        return (terms.signature(self._term) or (str(self),))[0]

    @property
    def args(self) -> tuple[Any, ...]:
        """Return the arguments as Python values. A compound argument is a term."""
        return tuple(from_term(arg, self._names) for arg in terms.arguments(self._term))

    @property
    def arity(self) -> int:
        return len(terms.arguments(self._term))

    def __call__(self, *args: object) -> "Term":
        """Return the term with further arguments."""
        own = (wrapped(arg, self._names) for arg in terms.arguments(self._term))
        return Term(self.functor, *own, *args)

    def __invert__(self) -> "Term":
        """Return the negation."""
        return Term("\\+", self)

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Term.parse, (str(self),)


class Var(Term):
    """A variable. Those of one name are the same, but for `_`."""

    def __new__(cls, name: str = "_") -> "Var":
        if not (name.isidentifier() and (name[0] == "_" or name[0].isupper())):
            raise ValueError(f"a variable's name starts with a capital or `_`, unlike {name!r}")
        variable = str.__new__(cls, name)
        variable._term, variable._names = terms.variable(0), (name,)
        return variable


def wrapped(term: terms.Term, names: Sequence[str] = ()) -> Term:
    """Return a term for a user. `names` has the name of each variable, by its index."""
    text = write_term(term) if terms.is_ground(term) else write_term(term, Style(names=names))
    made = str.__new__(Var if type(term) is terms.Var else Term, text)
    made._term, made._names = term, names
    return made


def _unwrapped(term: Term, names: list[str] | None) -> terms.Term:
    """Return the term with its variables numbered as in `names`, to which new ones are added."""

    def numbered(variable: terms.Var) -> terms.Var:
        name = str(wrapped(variable, term._names))
        if names is None:
            raise NonGroundError(f"`{term}` is given as a value, but has the variable `{name}`")
        if name == "_" or name not in names:
            names.append(name)
        return terms.variable(len(names) - 1 if name == "_" else names.index(name))

    return terms.substitute(term._term, numbered)


def to_term(value: object, names: list[str] | None = None) -> terms.Term:
    """Convert a `str` to an atom, a `bool` to `true` or `false`, and a list or tuple to a list.

    A variable is allowed only if there is a list of `names` to number it in.
    """
    if type(value) is str or type(value) is int:
        return value
    if type(value) is float and value == value:
        return Real(value)
    if not isinstance(value, list | tuple):
        return _scalar(value, names)
    stack: list[tuple[Sequence[object], list[terms.Term]]] = [(value, [])]
    enclosing = {id(value)}
    while True:
        items, done = stack[-1]
        if len(done) == len(items):
            enclosing.remove(id(stack.pop()[0]))
            if not stack:
                return make_list(done)
            stack[-1][1].append(make_list(done))
        elif not isinstance(item := items[len(done)], list | tuple):
            done.append(_scalar(item, names))
        elif id(item) in enclosing:
            raise TermTypeError("a list that contains itself cannot be a term")
        else:
            enclosing.add(id(item))
            stack.append((item, []))


def _scalar(value: object, names: list[str] | None) -> terms.Term:
    if isinstance(value, Term):
        return _unwrapped(value, names)
    if isinstance(value, Real | String | Struct | terms.Var):
        return value
    if isinstance(value, bool) or getattr(value, "dtype", None) == "bool":
        return "true" if value else "false"
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, RealNumber):
        return Real(value) if value == value else _NAN
    raise TermTypeError(
        f"a Python `{type(value).__name__}` cannot be a term",
        hint="use a str, an int, a float, a bool, a plp.Term, or a list of these",
    )


def read_argument(given: object) -> terms.Term:
    """Return the ground term that a text spells, or else the text as an atom, such as a path."""
    if type(given) is str and "%" not in given and not given.endswith("."):
        with suppress(ParseError):
            if terms.is_ground(term := read_goal(Source("<argument>", given)).body[0]):
                return term
    return to_term(given)


def from_term(term: terms.Term, names: Sequence[str] = ()) -> object:
    """Convert numbers, atoms, strings and proper lists to Python's own, and the rest to `Term`."""
    result: list[object] = []
    pending: list[tuple[terms.Term, list[object]]] = [(term, result)]
    while pending:
        term, parent = pending.pop()
        items, tail = split_list(term)
        if tail == NIL:
            converted: list[object] = []
            parent.append(converted)
            pending += ((item, converted) for item in reversed(items))
        elif type(term) is String:
            parent.append(term.text)
        elif isinstance(term, Struct | terms.Var):
            parent.append(wrapped(term, names))
        else:
            parent.append(float(term) if type(term) is Real else term)
    return result[0]


def clause_source(given: object, number: int) -> Source:
    """Return clauses as a source. Its number keeps apart the choices of a text given twice."""
    if isinstance(given, Source):
        return given
    if not isinstance(given, str):
        raise TypeError(f"clauses are given as text or as terms, not as {given!r}")
    return Source(f"<clause {number}>", f"{given} ." if isinstance(given, Term) else given)


def make_facts(
    name: str,
    rows: Iterable[Sequence[object]],
    probabilities: Iterable[float] | None = None,
    span: Span | None = None,
) -> list[Clause]:
    """Return a fact for each row of arguments, to pass to `Program.extended`."""
    span = span or Span(Source(f"<facts for {name}>", ""), 0)
    with collector_paused():
        heads = [(compound(name, *map(to_term, row)),) for row in rows]
        if probabilities is None:
            return [Clause(span, head) for head in heads]
        labels = [(to_term(probability),) for probability in probabilities]
        if len(labels) != len(heads):
            raise TermTypeError(f"`{name}` has {len(heads)} rows but {len(labels)} probabilities")
        return [Clause(span, head, label) for head, label in zip(heads, labels, strict=True)]
