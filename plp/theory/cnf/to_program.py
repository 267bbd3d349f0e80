"""The program of a weighted CNF, so that every task and every compiler can take one.

Variable I is the atom `variable(I)`. One that the clauses define as a gate gets that rule, and any
other is a probabilistic fact. The other clauses are evidence, and so is the sum of the weights.
"""

from collections.abc import Iterator
from contextlib import suppress
from math import exp, fsum, log

from plp.errors import ParseError, Source, Span
from plp.graphs import strongly_connected
from plp.ground.database import is_reserved
from plp.syntax.program import Clause
from plp.syntax.reader import read_term
from plp.syntax.terms import Real, Term, compound, is_ground, is_negation, signature
from plp.theory.cnf.clauses import CnfLiteral
from plp.theory.cnf.dimacs import WeightedCnf

_LARGEST_LOG = 600
"""One likelihood holds at most this much of the logarithm of the weights' sum."""


def cnf_clauses(formula: WeightedCnf, span: Span) -> Iterator[Clause]:
    gates, logs = _gates(formula), []
    for variable in range(1, formula.cnf.size + 1):
        true, false = (formula.weights.get(x, 1.0) for x in (variable, -variable))
        if variable in gates:
            yield from (Clause(span, (_term(variable),), body=(_term(x),)) for x in gates[variable])
        elif -variable in gates:
            yield Clause(span, (_term(variable),), body=tuple(_term(-x) for x in gates[-variable]))
        else:
            larger = max(true, false) or 1  # their sum may be past the doubles
            true, false = true / larger, false / larger
            labels = Real(true / (true + false or 1)), Real(false / (true + false or 1))
            yield Clause(span, (_term(variable), compound("$false", variable)), labels)
            logs.append(log(larger) + log(true + false or 1))
            if not true + false:
                yield Clause(span, (compound("evidence", "fail"),))
    implied = {frozenset((-head, *own)) for head, own in gates.items()}
    implied.update(frozenset((head, -x)) for head, own in gates.items() for x in own)
    for number, clause in enumerate(formula.cnf.clauses, 1):
        if frozenset(clause) not in implied:
            broken = compound("violated_clause", number)
            yield Clause(span, (broken,), body=tuple(_term(-x) for x in clause))
            yield Clause(span, (compound("evidence", broken, "false"),))
    for step in range(steps := int(abs(total := fsum(logs)) // _LARGEST_LOG) + 1):
        scale = Real(exp(total / steps))
        yield Clause(span, (compound("virtual_evidence", compound("=", step, step), scale, scale),))
    heads: dict[Term, CnfLiteral] = {}
    for text, literal in {**formula.atoms, **formula.queries}.items():
        atom, sign = _named(text)
        heads.setdefault(atom, sign * literal)
        if text in formula.queries:
            yield Clause(span, (compound("query", atom if sign > 0 else compound("\\+", atom)),))
    yield from (Clause(span, (atom,), body=(_term(x),)) for atom, x in heads.items())


def _gates(formula: WeightedCnf) -> dict[CnfLiteral, list[CnfLiteral]]:
    """Return the unweighted literals that are the disjunction of others, acyclically."""
    clauses, weights = formula.cnf.clauses, formula.weights
    pairs = {frozenset(clause) for clause in clauses if len(clause) == 2}
    gates: dict[CnfLiteral, list[CnfLiteral]] = {}
    for first, *others in filter(None, clauses):
        is_free = first not in gates and -first not in gates
        if is_free and others and weights.get(first, 1) == weights.get(-first, 1) == 1:
            is_gate = all(frozenset((-first, -x)) in pairs for x in others)
            if is_gate and abs(first) not in map(abs, others):
                gates[-first] = others
    reads = {abs(head): [abs(x) for x in own] for head, own in gates.items()}
    components = strongly_connected(reads, lambda variable: reads.get(variable, ()))
    acyclic = {variables[0] for variables in components if len(variables) == 1}
    return {head: own for head, own in gates.items() if abs(head) in acyclic}


def _term(literal: CnfLiteral) -> Term:
    atom = compound("variable", abs(literal))
    return atom if literal > 0 else compound("\\+", atom)


def _named(text: str) -> tuple[Term, int]:
    """Return the atom that a comment names and its sign, or else an atom that is the whole text."""
    with suppress(ParseError):
        term = read_term(Source("<atom>", text))
        atom, sign = (term.args[0], -1) if is_negation(term) else (term, 1)
        key = signature(atom)
        is_own = key and key[0] in (
            "variable",
            "violated_clause",
            "query",
            "evidence",
            "virtual_evidence",
        )
        if key and is_ground(atom) and not is_reserved(key) and not is_own:
            return atom, sign
    return compound("named", text), 1
