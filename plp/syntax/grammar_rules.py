"""Translates grammar rules (`-->`) into clauses over the list before and the list after."""

from collections.abc import Callable

from plp.errors import Span, TermTypeError
from plp.syntax.terms import (
    CONS,
    NIL,
    String,
    Struct,
    Term,
    Var,
    arguments,
    is_a,
    is_negation,
    make_list,
    signature,
    split_list,
    struct,
    variable,
)
from plp.syntax.writer import show

_BRANCHING = (",", ";", "->", "*->")


def translate_rule(
    rule: Struct, names: tuple[str, ...], span: Span
) -> tuple[Term, tuple[str, ...]]:
    """Return the clause for a rule, and the names of its variables. The head may have a label."""
    extended = list(names)

    def fresh() -> Var:
        extended.append("_")
        return variable(len(extended) - 1)

    head, body = rule.args
    before, after = fresh(), fresh()
    try:
        if is_a(head, ",", 2):  # the head pushes terminals back
            middle = fresh()
            pushed = translate_body(head.args[1], after, middle, fresh)
            head = head.args[0]
            body = struct(",", (translate_body(body, before, middle, fresh), pushed))
        else:
            body = translate_body(body, before, after, fresh)
        if is_a(head, "::", 2):
            head = struct("::", (head.args[0], _nonterminal(head.args[1], before, after)))
        else:
            head = _nonterminal(head, before, after)
    except TermTypeError as error:
        raise TermTypeError(error.message, span, error.hint) from None
    return struct(":-", (head, body)), tuple(extended)


def translate_body(body: Term, before: Term, after: Term, fresh: Callable[[], Var]) -> Term:
    """Return the goal that holds if `body` describes the list `before` up to its rest `after`."""
    goals: list[Term] = []
    pending: list[tuple[Term, Term, Term, bool]] = [(body, before, after, False)]
    while pending:
        body, before, after, parts_done = pending.pop()
        if type(body) is Struct and body.name in _BRANCHING and len(body.args) == 2:
            if parts_done:
                goals[-2:] = [struct(body.name, tuple(goals[-2:]))]
                continue
            left_end, right_start = (after, before) if body.name == ";" else (fresh(),) * 2
            pending.append((body, before, after, True))
            pending.append((body.args[1], right_start, after, False))
            pending.append((body.args[0], before, left_end, False))
        elif not is_negation(body):
            goals.append(_element(body, before, after))
        elif parts_done:
            goals.append(_in_place(struct("\\+", (goals.pop(),)), before, after))
        else:
            pending += (body, before, after, True), (body.args[0], before, fresh(), False)
    return goals[0]


def _element(body: Term, before: Term, after: Term) -> Term:
    if type(body) is Var:
        return struct("phrase", (body, before, after))
    if type(body) is String:
        body = make_list([ord(character) for character in body.text])
    if body == NIL or is_a(body, CONS, 2):
        terminals, tail = split_list(body)
        if tail != NIL:
            raise TermTypeError(f"the terminals `{show(body)}` are not a proper list")
        return struct("=", (before, make_list(terminals, after)))
    if body == "!":
        return _in_place(body, before, after)
    if is_a(body, "{}", 1):
        return _in_place(body.args[0], before, after)
    return _nonterminal(body, before, after)


def _in_place(goal: Term, before: Term, after: Term) -> Term:
    return struct(",", (goal, struct("=", (before, after))))


def _nonterminal(term: Term, before: Term, after: Term) -> Term:
    found = signature(term)
    if found is None:
        hint = "put terminals in a list, as in `[1]`"
        raise TermTypeError(f"`{show(term)}` cannot be a nonterminal", hint=hint)
    return struct(found[0], (*arguments(term), before, after))
