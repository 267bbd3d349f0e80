"""Takes the term of a clause apart into labels, heads and body."""

from plp.errors import ParseError, Span, TermTypeError
from plp.syntax.matching import instantiated
from plp.syntax.operators import AGGREGATE
from plp.syntax.program import Clause
from plp.syntax.terms import (
    NIL,
    Struct,
    Term,
    Var,
    arguments,
    is_a,
    is_negation,
    join,
    make_list,
    operands,
    signature,
    split_list,
    struct,
    variable,
)
from plp.syntax.writer import show


def make_clause(
    term: Term, span: Span, names: tuple[str, ...], module: str, *, lpad: bool = False
) -> Clause:
    """Take a clause apart. With `lpad`, its heads are written as in cplint."""
    if is_a(term, ":-", 1) or is_a(term, "?-", 1):
        return Clause(span, (), (), tuple(operands(",", arguments(term)[0])), names, module)
    if is_a(term, "-->", 2):
        from plp.syntax.grammar_rules import translate_rule

        term, names = translate_rule(term, names, span)
    body: list[Term] = []
    if is_a(term, ":-", 2) or is_a(term, "<-", 2):
        term, conjunction = arguments(term)
        body = operands(",", conjunction)
    if lpad:
        from plp.syntax.cplint import heads_of

        parts, body = heads_of(term, body, names, span)
    else:
        parts = list(map(_labelled, operands(";", term)))
    if len(parts) == 1:
        parts = _one_head_per_class(*parts[0])
    if len(parts) == 1 and body:
        head, body, names = _with_aggregates(parts[0][1], body, names)
        parts = [(parts[0][0], head)]
    heads = tuple(head for _, head in parts)
    labels = tuple(label for label, _ in parts if label is not None)
    for label, head in parts:
        _check_head(head, span, names)
        if label is None and len(parts) > 1:
            raise ParseError(
                f"the head `{show(head, names)}` of this disjunction has no probability",
                span,
                "give every head one, as in `0.3::a; 0.7::b.`",
            )
    return Clause(span, heads, labels, tuple(body), names, module)


def _labelled(term: Term) -> tuple[Term | None, Term]:
    if is_a(term, "::", 2) or is_a(term, "~", 2):
        return term.args[0], term.args[1]
    return None, term


def _one_head_per_class(label: Term | None, head: Term) -> list[tuple[Term | None, Term]]:
    """DeepProbLog's `nn(Net,Inputs,Y,Classes)::head` is a disjunction over the values of `Y`."""
    if is_a(label, "nn", 4) and type(output := label.args[2]) is Var:
        classes, tail = split_list(label.args[3])
        if classes and tail == NIL:
            pair = struct("::", (label, head))
            return [_labelled(instantiated(pair, output, value)) for value in classes]
    return [(label, head)]


def _with_aggregates(
    head: Term, body: list[Term], names: tuple[str, ...]
) -> tuple[Term, list[Term], tuple[str, ...]]:
    """`h(G, avg<X>) :- Body` is `h(G, R) :- aggregate(avg, X, [G], Body, ([G], R))`."""
    atom = head.args[1] if is_a(head, ":", 2) else head
    if type(atom) is not Struct or not any(is_a(arg, AGGREGATE, 2) for arg in atom.args):
        return head, body, names
    scope = arguments(head)[:1] if atom is not head else ()
    group = make_list([*scope, *(arg for arg in atom.args if not is_a(arg, AGGREGATE, 2))])
    args: list[Term] = []
    goals: list[Term] = []
    for arg in atom.args:
        if is_a(arg, AGGREGATE, 2):
            result, names = variable(len(names)), (*names, "_")
            pair = struct(",", (group, result))
            goals.append(struct("aggregate", (*arg.args, group, join(",", body), pair)))
            arg = result
        args.append(arg)
    atom = struct(atom.name, tuple(args))
    return struct(":", (*scope, atom)) if scope else atom, goals, names


def _check_head(head: Term, span: Span, names: tuple[str, ...]) -> None:
    atom = head.args[0] if is_negation(head) else head
    if signature(atom) is None:
        raise TermTypeError(
            f"`{show(atom, names)}` cannot be the head of a clause",
            span,
            "a head starts with a lower-case letter, as in `rain` or `wet(X)`",
        )
    if type(atom) is Struct and (atom.name, len(atom.args)) in ((",", 2), ("::", 2), (":-", 2)):
        raise ParseError(
            f"`{show(atom, names)}` cannot be the head of a clause",
            span,
            "end each fact with `.`, and separate the heads of a disjunction with `;`",
        )
