"""Writes learnt probabilities into the text of a program."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from plp.errors import Source, Span
from plp.syntax.matching import instantiated
from plp.syntax.operators import Operators
from plp.syntax.parser import parse_clause, start_of
from plp.syntax.program import Clause, Program
from plp.syntax.terms import Real, Term, struct
from plp.syntax.writer import Style, write_term
from plp.tasks.learning.parameters import Family, Key, is_learnt, label_arguments

_DIGITS = 12
"""Rounded to these, the heads of a disjunction still count as adding up to 1."""


def fitted_clauses(
    program: Program, labels: Mapping[Key, Sequence[float]]
) -> dict[Span, list[Clause]]:
    """What replaces each clause with a `t` label: one clause for each value of its arguments."""
    found: defaultdict[Span, dict[Term, Sequence[float]]] = defaultdict(dict)
    for (span, values), probabilities in labels.items():
        found[span][values] = probabilities
    fitted = {}
    for clause in program.clauses:
        if any(map(is_learnt, clause.labels)):
            instances = found.get(clause.span) or {label_arguments(clause.labels): _start(clause)}
            fitted[clause.span] = [_instance(clause, *item) for item in instances.items()]
    return fitted


def _start(clause: Clause) -> list[float]:
    family = Family.of(clause.labels, clause)
    return family.labels(family.start(None))


def _instance(clause: Clause, values: Term, probabilities: Sequence[float]) -> Clause:
    pattern = label_arguments(clause.labels)
    heads, body = (
        tuple(instantiated(term, pattern, values) for term in terms)
        for terms in (clause.heads, clause.body)
    )
    labels = tuple(Real(f"{probability:.{_DIGITS}g}") for probability in probabilities)
    return clause._replace(heads=heads, labels=labels, body=body)


def fitted_text(program: Program, fitted: Mapping[Span, Sequence[Clause]]) -> str:
    """The files that have `t` labels, with all else in them as it was written."""
    spans: defaultdict[Source, list[Span]] = defaultdict(list)
    for span in fitted:
        spans[span.source].append(span)
    operators = Operators(program.operators)

    def pieces(source: Source) -> Iterator[str]:
        copied = 0
        for span in sorted(spans[source], key=lambda span: span.offset):
            yield source.text[copied : span.offset]
            yield "\n".join(_write(clause, operators) for clause in fitted[span])
            copied = start_of(parse_clause(source, span.offset, lambda: None)[-1]) + 1
        yield source.text[copied:] + "\n" * (not source.text.endswith("\n"))

    return "".join(piece for source in spans for piece in pieces(source))


def _write(clause: Clause, operators: Operators) -> str:
    style = Style(operators=operators, names=clause.variables)

    def operand(term: Term) -> str:
        return write_term(struct("f", (term,)), style)[2:-1]

    pairs = zip(clause.labels, map(operand, clause.heads), strict=True)
    text = "; ".join(f"{p!r}::{'' if head[0].isalnum() else ' '}{head}" for p, head in pairs)
    if clause.body:
        text += " :- " + ", ".join(map(operand, clause.body))
    return text + ("." if text[-1].isalnum() or text[-1] in "_)]}'\"" else " .")
