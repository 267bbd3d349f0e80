"""Translates cplint's clauses into plp's own: first each one's heads, then the whole program."""

import re
from collections import Counter
from collections.abc import Sequence

from plp.distributions import ANNOTATIONS
from plp.errors import Source, Span, TermTypeError
from plp.syntax.clause import Clause
from plp.syntax.columns import FactTable
from plp.syntax.matching import instantiated
from plp.syntax.operators import Operators
from plp.syntax.program import Program, clauses_of, parts_of
from plp.syntax.terms import (
    NIL,
    Term,
    Terms,
    Var,
    arguments,
    compound,
    is_a,
    is_negation,
    make_list,
    operands,
    signature,
    split_list,
    struct,
    substitute,
    subterms,
    variables,
)

DISTRIBUTED = "$distributed"
"""`h(X) : gaussian(X,0,1) :- Body` is `h(X) :- Body, '$distributed'(gaussian(X,0,1))`."""
ITEM = "$item"
"""The same for a distribution over a list that the body makes, after the clause's instance."""

_MARKED = re.compile(
    r"(?s)(?:\s|%[^\n]*|/\*.*?\*/)*+(?::-\s*)?(map_query|abducible|action)\s+[\w'(]"
)
_OVER_ITEMS = ("discrete", 2), ("finite", 2), ("uniform", 2)
_OTHER_DISTRIBUTIONS = ("multinomial", 3), ("negative_binomial", 3), ("pascal", 3), ("user", 2)

Head = tuple[Term | None, Term]
"""A label, if there is one, and an atom."""


def _unsupported(name: str, span: Span, hint: str) -> TermTypeError:
    return TermTypeError(f"plp does not support cplint's `{name}`", span, hint)


def operators_for(source: Source, offset: int, operators: Operators) -> Operators:
    """Return the operators for the next clause. cplint's own count only where they start one."""
    marked = _MARKED.match(source.text, offset)
    if marked is None or marked[1] in operators:
        return operators
    if marked[1] == "abducible":
        hint = "give the atom a probability, and ask `plp map` for its value given the evidence"
        raise _unsupported("abducible", Span(source, marked.start(1)), hint)
    return Operators([*operators.declared, (1150, "fx", marked[1])])


def heads_of(
    term: Term, body: list[Term], names: Sequence[str], span: Span
) -> tuple[list[Head], list[Term]]:
    """Return the heads of a clause in an LPAD section, and the body that they call for."""
    if is_a(term, "map_query", 1) and _split(operands(";", term.args[0])[0])[0] is not None:
        term = term.args[0]
    heads = list(map(_split, operands(";", _utility(term))))
    label, atom = heads[0]
    if len(heads) > 1:
        return _sharing_anonymous(heads, body, names), body
    if label is None or not is_a(term, ":", 2):
        return heads, body
    if (key := signature(label)) in ANNOTATIONS:
        return [(None, atom)], [*body, struct(DISTRIBUTED, (label,))]
    if key in _OTHER_DISTRIBUTIONS:
        raise _unsupported(key[0], span, "compute the value in the body from another distribution")
    if key not in _OVER_ITEMS or type(value := arguments(label)[0]) is not Var:
        return heads, body
    if (options := options_of(label)) and value not in variables([*body, arguments(label)[1]]):
        pairs = zip(*options, strict=True)
        return [(share, instantiated(atom, value, item)) for item, share in pairs], body
    name = compound("-", instantiated(atom, value, "_"), span.offset)
    others = make_list([var for var in variables(body) if var not in variables([atom, value])])
    return [(None, atom)], [*body, compound(ITEM, name, others, label)]


def options_of(label: Term) -> tuple[Terms, Terms] | None:
    """Return the items of a distribution over a list and their probabilities, if it shows them."""
    items, tail = split_list(arguments(label)[1])
    if not items or tail != NIL:
        return None
    if is_a(label, "uniform", 2):
        return tuple(items), equal_shares(len(items))
    if not all(is_a(item, ":", 2) for item in items):
        return None
    left, right = zip(*map(arguments, items), strict=True)
    return (left, right) if is_a(label, "discrete", 2) else (right, left)


def equal_shares(count: int) -> Terms:
    return (struct("/", (1, count)),) * count


def _split(term: Term) -> Head:
    if is_a(term, "::", 2) or is_a(term, "~", 2):
        return term.args[0], term.args[1]
    return (term.args[1], term.args[0]) if is_a(term, ":", 2) else (None, term)


def _utility(head: Term) -> Term:
    """`Literal => Amount` is `utility(Literal, Amount)`."""
    if is_negation(head) and is_a(arrow := head.args[0], "=>", 2):
        return struct("utility", (struct("\\+", arrow.args[:1]), arrow.args[1]))
    return struct("utility", head.args) if is_a(head, "=>", 2) else head


def _sharing_anonymous(heads: list[Head], body: list[Term], names: Sequence[str]) -> list[Head]:
    """Make the first `_` of each head one variable, and so on: a call then settles the choice."""
    if not any(name.startswith("_") for name in names):
        return heads
    parts = [*body, *(part for head in heads for part in head if part is not None)]
    uses = Counter(var for part in parts for var in variables([part]))
    first: dict[int, Var] = {}
    shared: dict[Var, Var] = {}
    for _, atom in heads:
        own = [var for var in variables([atom]) if uses[var] == 1 and names[var.index][0] == "_"]
        shared.update((var, first.setdefault(place, var)) for place, var in enumerate(own))
    return [(label, substitute(atom, lambda var: shared.get(var, var))) for label, atom in heads]


def translated(program: Program, start: Span) -> Program:
    """Translate what needs the whole of a program whose first LPAD section is at `start`."""
    parts = parts_of(program.clauses)
    clauses = [part for part in parts if not isinstance(part, FactTable)]
    defined = {signature(head) for clause in clauses for head in clause.heads}
    called = set(map(signature, subterms(goal for clause in clauses for goal in clause.body)))
    if ("db", 1) in called - defined:
        parts = [part if isinstance(part, FactTable) else _without_db(part) for part in parts]
    library = compound("use_module", compound("library", "cplint"), "all")
    directives = Clause(start, body=(library,)), *program.directives
    program = program._replace(clauses=clauses_of(parts), directives=directives)
    if ("msw", 2) in called - defined:
        from plp.syntax.switches import with_trials

        return with_trials(program)
    return program


def _without_db(clause: Clause) -> Clause:
    """Show the goal of `db/1`, whose local variables must not tell the clause's choices apart."""

    body = (struct("call", goal.args) if is_a(goal, "db", 1) else goal for goal in clause.body)
    return clause._replace(body=tuple(body))
