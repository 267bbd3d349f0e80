"""Turns the forms of `nn` that are no choices yet into clauses that the grounder knows."""

from operator import is_

from plp.errors import Span, TermTypeError
from plp.ground.grounder import Grounder
from plp.inference.subject import Subject
from plp.ir.program import TRUE
from plp.limits import current_monitor
from plp.syntax.matching import instantiated
from plp.syntax.program import Clause, clauses_of, parts_of
from plp.syntax.terms import (
    NIL,
    Term,
    Var,
    arguments,
    is_a,
    is_ground,
    join,
    make_list,
    split_list,
    struct,
    variable,
    variables,
)
from plp.tensor.labels import weigh


def with_neural_clauses(subject: Subject) -> Subject:
    """Return the subject with its embeddings as terms, and its named domains spelt out."""
    program = subject.program
    before = parts_of(program.clauses)
    parts = [
        _expanded(x, subject) if type(x) is Clause and len(x.labels) == 1 else x for x in before
    ]
    if all(map(is_, parts, before)):
        return subject
    return subject.with_program(program._replace(clauses=clauses_of(parts)))


def _expanded(clause: Clause, subject: Subject) -> Clause:
    (label,), (head,) = clause.labels, clause.heads
    if is_a(label, "nn", 3) and type(output := label.args[2]) is Var:
        embedding = struct("nn", label.args[:2])
        head, *body = (instantiated(x, output, embedding) for x in (head, *clause.body))
        return clause._replace(heads=(head,), labels=(), body=tuple(body))
    if is_a(label, "nn", 4) and type(output := label.args[2]) is Var:
        classes = _classes(label.args[3], clause, subject)
        labels, heads = (tuple(instantiated(x, output, y) for y in classes) for x in (label, head))
        return clause._replace(heads=heads, labels=labels)
    return clause


def _classes(domain: Term, clause: Clause, subject: Subject) -> list[Term]:
    """Return the solutions of the predicate that a domain names, or the one list that it holds."""
    item, found = variable(len(clause.variables)), variable(len(clause.variables) + 1)
    if type(domain) is str and domain != NIL:
        goal: Term = struct(domain, (item,))
    elif goals := [goal for goal in clause.body if domain in variables([goal])]:
        item, goal = variables([domain])[0], join(",", goals)
    else:
        raise _no_domain(clause.span)
    grounder = Grounder(subject.program, current_monitor(), subject.options._replace(weigh=weigh))
    answers = grounder.instances(struct("findall", (item, goal, found)))
    if list(answers.values()) != [TRUE]:
        raise _no_domain(clause.span)
    classes = list(dict.fromkeys(split_list(arguments(next(iter(answers)))[2])[0]))
    if len(classes) == 1 and (only := split_list(classes[0]))[1] == NIL:
        classes = only[0]
    elif type(domain) is Var:
        raise _no_domain(clause.span)
    if not classes or not is_ground(make_list(classes)):
        raise _no_domain(clause.span)
    return classes


def _no_domain(span: Span) -> TermTypeError:
    hint = "write a list, or a name such as `digits` with the certain fact `digits([0,1,2]).`"
    return TermTypeError("the domain of this network is no fixed list of values", span, hint)
