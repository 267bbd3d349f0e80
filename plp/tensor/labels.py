"""Labels that are no numbers: `t(_)` is a parameter, and `nn(...)` comes from a network."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from plp.errors import NonGroundError, TermTypeError
from plp.ir.program import Choice
from plp.syntax.program import Clause
from plp.syntax.terms import (
    NIL,
    Real,
    String,
    Struct,
    Term,
    Terms,
    arguments,
    is_a,
    is_ground,
    split_list,
)
from plp.syntax.writer import write_term
from plp.tasks.learning.parameters import weigh_learnt


class Call(NamedTuple):
    """A network with its inputs. One without `classes` gives an embedding."""

    network: str
    inputs: tuple["Input", ...]
    classes: int = 0
    is_fact: bool = False
    depth: int = 0
    """The length of the longest chain of networks that run before it."""


class Constant(NamedTuple):
    """A number, a string or a list: a value, unless the data has a tensor of this `name`."""

    name: str
    value: "float | str | tuple[Input, ...]"


Input: TypeAlias = str | Constant | Call
"""A `str` names a tensor."""


def _is_neural(label: Term) -> bool:
    return type(label) is Struct and label.name == "nn"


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
    return _call(parts[0][0], inputs)._replace(classes=len(labels), is_fact=len(parts[0]) == 2)


def parts_of(inputs: Iterable[Input]) -> Iterator[Input]:
    """Yield these inputs, each after all that it is made from."""
    for given in inputs:
        if type(given) is Call:
            yield from parts_of(given.inputs)
        elif type(given) is Constant and type(given.value) is tuple:
            yield from parts_of(given.value)
        yield given


def _call(network: Term, terms: Sequence[Term]) -> Call:
    inputs = tuple(map(_input, terms))
    depth = max((x.depth + 1 for x in parts_of(inputs) if type(x) is Call), default=0)
    return Call(_name(network), inputs, depth=depth)


def _input(term: Term) -> Input:
    if is_a(term, "nn", 2):
        return _call(term.args[0], split_list(term.args[1])[0])
    if type(term) is String:
        return Constant(_name(term), term.text)
    if isinstance(term, int | Real):
        return Constant(_name(term), term if type(term) is int else float(term))
    items, tail = split_list(term)
    return Constant(_name(term), tuple(map(_input, items))) if tail == NIL else _name(term)


def _name(term: Term) -> str:
    return term if type(term) is str else write_term(term)
