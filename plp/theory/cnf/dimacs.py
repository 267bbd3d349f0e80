"""Weighted CNFs in DIMACS, as the model counting competition writes them."""

import re
from collections.abc import Iterator, Mapping
from math import isfinite
from typing import NamedTuple

from plp.errors import InvalidProbabilityError, LimitError, ParseError, Source, Span
from plp.ir.names import atom_names
from plp.ir.program import GroundProgram
from plp.limits import Monitor
from plp.theory.cnf.clauses import Clause, Cnf, CnfBuilder, CnfLiteral
from plp.theory.cnf.loops import add_completion, add_loop_formula, needed_loops
from plp.theory.cnf.ranking import add_ranking

_MOST_VARIABLES = 2_000_000


class WeightedCnf(NamedTuple):
    cnf: Cnf
    weights: Mapping[CnfLiteral, float]
    """A literal that is not listed weighs 1."""
    atoms: Mapping[str, CnfLiteral]
    queries: Mapping[str, CnfLiteral]


def weighted(cnf: Cnf, ground: GroundProgram) -> WeightedCnf:
    """Weigh the CNF of a program so that its count is the probability of the evidence."""
    names, chance = atom_names(ground), ground.probabilities
    weights = {literal: chance[atom] for atom, literal in cnf.atoms.items() if atom in chance}
    for seen in ground.evidence:
        if seen.scale != 1:
            reading = cnf.literal(seen.literal)
            weights[reading] = weights.get(reading, 1) * seen.scale
    atoms = {names[atom]: literal for atom, literal in cnf.atoms.items() if atom in names}
    return WeightedCnf(cnf, weights, atoms, {t: cnf.literal(x) for t, x in ground.queries.items()})


def plain(cnf: Cnf, monitor: Monitor) -> Cnf:
    """Write its choices and its cycles as clauses too, which adds variables but no model."""
    more = CnfBuilder()
    more.size, more.clauses = cnf.size, list(cnf.clauses)
    more.atoms = {variable: variable for variable in range(1, cnf.size + 1)}
    for outcomes in cnf.exactly_one:
        more.exactly_one(outcomes)
    for rules in cnf.cycles:
        for head, bodies in rules.items():
            add_completion(more, head, bodies)
        if (loops := needed_loops(rules, list(rules), monitor)) is None:
            add_ranking(more, rules, list(rules), monitor)
        for loop in loops or ():
            add_loop_formula(more, loop)
    return Cnf(more.size, more.clauses, cnf.atoms)


def write_dimacs(formula: WeightedCnf) -> str:
    """Return the text of a DIMACS file. The CNF must be `plain`."""
    lines = [f"p cnf {formula.cnf.size} {len(formula.cnf.clauses)}", "c t wmc", *comments(formula)]
    lines += (" ".join(map(str, (*clause, 0))) for clause in formula.cnf.clauses)
    return "\n".join(lines) + "\n"


def comments(formula: WeightedCnf) -> Iterator[str]:
    """Yield the literal of each atom and of each query, and every literal's weight."""
    for kind, named in (("atom", formula.atoms), ("query", formula.queries)):
        for text, literal in named.items():
            yield f"c {kind} {literal} " + "\\n".join(text.splitlines())
    for variable in range(1, formula.cnf.size + 1):
        for literal in (variable, -variable):
            yield f"c p weight {literal} {formula.weights.get(literal, 1)!r} 0"


def read_dimacs(source: Source, monitor: Monitor) -> WeightedCnf:
    header = re.search(r"(?im)^[ \t]*p\s+cnf\s+(\d{1,18})\s+(\d{1,18})\s*$", source.text)
    if not header:
        first = re.search(r"(?m)^[ \t]*[^c\s]", source.text)
        span = Span(source, first.end() - 1 if first else 0)
        raise ParseError("expected the header `p cnf VARIABLES CLAUSES`", span)
    if (size := int(header[1])) > _MOST_VARIABLES:
        raise LimitError(
            f"a CNF may have {_MOST_VARIABLES:,} variables", Span(source, header.start())
        )
    clauses, pending = list[Clause](), list[CnfLiteral]()
    weights, named = (
        dict[CnfLiteral, float](),
        {"atom": dict[str, int](), "query": dict[str, int]()},
    )

    def literal(word: str, allowed: int = 1) -> CnfLiteral:
        if not re.fullmatch(r"[-+]?\d{1,18}", word) or not allowed <= abs(int(word)) <= size:
            raise ParseError(f"`{word[:40]}` is not a literal of the {size:,} variables", span)
        return int(word)

    for line in re.finditer(r"(?m)^[ \t]*(\S.*)", source.text):
        monitor.check()
        span, words = Span(source, line.start(1)), line[1].split()
        if words == ["%"]:  # SATLIB's files end so
            break
        if words[:3] == ["c", "p", "weight"]:
            if len(words) < 5 or words[5:] not in ([], ["0"]) or literal(words[3]) in weights:
                raise ParseError("expected `c p weight LITERAL WEIGHT 0`, once a literal", span)
            weights[literal(words[3])] = _weight(words[4], span)
        elif (
            words[0] == "w"
            or words[:3] in (["c", "p", "show"], ["c", "t", "pmc"], ["c", "t", "pwmc"])
            or words[:2] in (["c", "weights"], ["c", "ind"])
        ):
            hint = "give weights as `c p weight LITERAL WEIGHT 0`, and count over all variables"
            raise ParseError(
                "this line would change the count, and plp does not read it", span, hint
            )
        elif words[0] == "c" and words[3:] and words[1] in named and words[2].lstrip("-").isdigit():
            named[words[1]][line[1].split(None, 3)[3].strip()] = literal(words[2])
        elif words[0][0] not in "cC" and line.start() != header.start():
            for number in (literal(word, 0) for word in words):
                if number:
                    pending.append(number)
                else:
                    clauses.append(tuple(pending))
                    pending.clear()
    if pending:
        raise ParseError("the last clause does not end in 0", span)
    if len(clauses) != int(header[2]):
        message = f"the header promises {int(header[2]):,} clauses, and {len(clauses):,} follow"
        raise ParseError(message, Span(source, header.start()))
    # The competition's rule for a variable of which only one literal has a weight.
    weights = {-x: 1 - weight for x, weight in weights.items() if 0 < weight < 1} | weights
    return WeightedCnf(Cnf(size, clauses, {}), weights, named["atom"], named["query"])


def _weight(word: str, span: Span) -> float:
    above, _, below = word.partition("/")
    try:
        if isfinite(weight := float(above) / float(below or 1)) and weight >= 0:
            return weight
    except (ValueError, ZeroDivisionError):
        pass
    raise InvalidProbabilityError(f"`{word[:40]}` is no weight", span, "give a number from 0 up")
