"""The facts that hold in one example alone."""

from collections.abc import Iterable, Sequence

from plp.errors import PlpError, TermTypeError, warn
from plp.files import line_of
from plp.graphs import strongly_connected
from plp.scenarios.clauses import read_clauses
from plp.scenarios.reader import Records
from plp.syntax.clause import QUESTION_NAMES
from plp.syntax.operators import Operators
from plp.syntax.program import Clause, Program
from plp.syntax.terms import Signature, arguments, compound, signature, variable
from plp.tasks.learning.parameters import is_learnt


def read_facts(
    sources: Iterable[Records], operators: Operators
) -> dict[tuple[str, ...], list[Clause]]:
    """Return the clauses for each distinct `facts` of the records, placed at the first of these."""
    found: dict[tuple[str, ...], list[Clause]] = {}
    for source in sources:
        for record in source.records:
            if not record.facts or record.facts in found:
                continue
            span = line_of(source.file, record.line) if source.file else None
            try:
                own = [_checked(x) for text in record.facts for x in _clauses(text, operators)]
            except PlpError as error:
                message = f"in the facts of example {record.id}: {error.message}"
                raise type(error)(message, span, error.hint) from None
            found[record.facts] = [x._replace(span=span or x.span) for x in own]
    return found


def _clauses(text: str, operators: Operators) -> list[Clause]:
    """The last period is optional."""
    try:
        return read_clauses(text, operators)
    except PlpError:
        if text.rstrip().endswith("."):
            raise
        return read_clauses(text + " .", operators)


def _checked(clause: Clause) -> Clause:
    names = [(signature(head) or ("", 0))[0] for head in clause.heads]
    if clause.body or any(map(is_learnt, clause.labels)):
        hint = "rules and `t` labels belong in the program"
        raise TermTypeError("only facts can stand here", hint=hint)
    if asked := [name for name in names if name in QUESTION_NAMES]:
        hint = 'observe with `evidence(a, true).`, or under the key "evidence"'
        raise TermTypeError(f"`{asked[0]}` cannot be a fact of an example", hint=hint)
    return clause


def declaring(program: Program, facts: Iterable[Sequence[Clause]]) -> Program:
    """Define the predicates of these facts, so that they just fail in an example without any."""
    first: dict[Signature, Clause] = {}
    for clause in (clause for own in facts for clause in own):
        for key in filter(None, map(signature, clause.heads)):
            first.setdefault(key, clause)
    defined = {signature(head) for clause in program.clauses for head in clause.heads}
    goals = (goal for clause in program.clauses for goal in clause.body)
    mentioned = {(signature(x) or ("", 0))[0] for (x,) in strongly_connected(goals, arguments)}
    declarations = []
    for (name, arity), clause in first.items():
        if (name, arity) not in defined:
            if name not in mentioned:
                warn(f"no rule reads the facts of `{name}/{arity}`", clause.span)
            head = compound(name, *map(variable, range(arity)))
            declarations.append(Clause(clause.span, (head,), (), ("fail",), ("_",) * arity))
    return program.extended(declarations)
