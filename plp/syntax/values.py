"""Terms and facts from Python values, and back."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from numbers import Real as RealNumber

from plp.errors import Source, Span, TermTypeError
from plp.limits import collector_paused
from plp.syntax.program import Clause
from plp.syntax.terms import NIL, Real, String, Struct, Term, Var, compound, make_list, split_list

_NAN = Real("nan")


def to_term(value: object) -> Term:
    """Convert a `str` to an atom, a `bool` to `true` or `false`, and a list or tuple to a list."""
    if type(value) is str or type(value) is int:
        return value
    if type(value) is float and value == value:
        return Real(value)
    if not isinstance(value, list | tuple):
        return _scalar(value)
    stack: list[tuple[Sequence[object], list[Term]]] = [(value, [])]
    enclosing = {id(value)}
    while True:
        items, terms = stack[-1]
        if len(terms) == len(items):
            enclosing.remove(id(stack.pop()[0]))
            if not stack:
                return make_list(terms)
            stack[-1][1].append(make_list(terms))
        elif not isinstance(item := items[len(terms)], list | tuple):
            terms.append(_scalar(item))
        elif id(item) in enclosing:
            raise TermTypeError("a list that contains itself cannot be a term")
        else:
            enclosing.add(id(item))
            stack.append((item, []))


def _scalar(value: object) -> Term:
    if isinstance(value, Real | String | Struct | Var):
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
        hint="use a str, an int, a float, a bool, or a list of these",
    )


def from_term(term: Term) -> object:
    """Convert numbers, atoms, strings and proper lists to Python's own, and leave other terms."""
    result: list[object] = []
    pending: list[tuple[Term, list[object]]] = [(term, result)]
    while pending:
        term, parent = pending.pop()
        items, tail = split_list(term)
        if tail == NIL:
            converted: list[object] = []
            parent.append(converted)
            pending += ((item, converted) for item in reversed(items))
        elif type(term) is String:
            parent.append(term.text)
        else:
            parent.append(float(term) if type(term) is Real else term)
    return result[0]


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
