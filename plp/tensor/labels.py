"""Labels that are no numbers: `t(_)` is a parameter, and `nn(...)` comes from a network."""

from collections.abc import Sequence
from typing import NamedTuple

from plp.errors import NonGroundError, TermTypeError
from plp.ir.program import Choice
from plp.syntax.program import Clause
from plp.syntax.terms import NIL, Struct, Term, Terms, arguments, is_ground, split_list
from plp.syntax.writer import write_term
from plp.tasks.learning.parameters import weigh_learnt


class Call(NamedTuple):
    """A network, and the names of the tensors that it is given."""

    network: str
    inputs: tuple[str, ...]
    classes: int


def _is_neural(label: Term) -> bool:
    return type(label) is Struct and label.name == "nn"


def is_learnt(label: Term) -> bool:
    return type(label) is Struct and label.name == "t"


def weigh(labels: Terms, clause: Clause) -> Sequence[float] | None:
    """Stand in for the probabilities while grounding. A network's classes add up to 1."""
    if not any(map(_is_neural, labels)):
        return weigh_learnt(labels, clause)
    is_fact = len(arguments(labels[0])) == 2
    return [1 / (len(labels) + is_fact)] * len(labels)


def call_of(choice: Choice, labels: Terms) -> Call | None:
    """Return the network that gives this choice its probabilities, if one does."""
    if not any(map(_is_neural, labels)):
        return None
    span, parts = choice.clause.span, [arguments(label) for label in labels]
    inputs, tail = split_list(parts[0][1]) if len(parts[0]) in (2, 4) else ([], 0)
    if tail != NIL or not all(_is_neural(x) and arguments(x)[:2] == parts[0][:2] for x in labels):
        hint = "write `nn(net, [X], Y, [a, b]) :: kind(X, Y).` or `nn(net, [X]) :: holds(X).`"
        raise TermTypeError("this is no neural label that plp knows", span, hint)
    if not all(map(is_ground, inputs)):
        hint = "call it with constants, which name the tensors that you pass"
        raise NonGroundError("an input of this network has no value", span, hint)
    return Call(_name(parts[0][0]), tuple(map(_name, inputs)), len(labels))


def _name(term: Term) -> str:
    return term if type(term) is str else write_term(term)
