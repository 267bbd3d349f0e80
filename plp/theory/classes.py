"""Where a program stands among the classes of Cozman and Mauá (2016)."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from plp.ground.predicates import atom_of, calls
from plp.ir.program import Body
from plp.syntax.clause import QUESTION_NAMES
from plp.syntax.program import Program
from plp.syntax.terms import Struct, Term, arguments, is_negation, signature
from plp.theory.theory import Theory, literals_of

INTERCHANGEABLE = "interchangeable individuals with two variables (covers Proposition 2)"

_ARITHMETIC = ("is", 2)


class Syntax(NamedTuple):
    """What the text alone says. Queries and evidence do not count."""

    definite: bool
    propositional: bool
    largest_arity: int
    function_free: bool
    """Whether there are finitely many atoms: no clause with variables builds a term or a number."""


def syntax_of(program: Program) -> Syntax:
    definite, propositional, arity, function_free = True, True, 0, True
    for clause in program.clauses:
        if (signature(clause.heads[0]) or [""])[0] in QUESTION_NAMES:
            continue
        goals = list(calls(clause.body)) if clause.body else []
        definite &= not any(map(is_negation, clause.heads)) and not any(no for _, no in goals)
        atoms = [*map(atom_of, clause.heads), *(goal for goal, _ in goals)]
        arity = max(arity, *(len(arguments(atom)) for atom in atoms))
        if clause.variables:
            propositional = False
            function_free &= not any(map(_builds, atoms))
    return Syntax(definite, propositional, arity, function_free)


def _builds(atom: Term) -> bool:
    open_terms = (type(term) is Struct and not term.ground for term in arguments(atom))
    return signature(atom) == _ARITHMETIC or any(open_terms)


def complexity(syntax: Syntax, *, acyclic: bool, stratified: bool) -> dict[str, str]:
    """Return the inferential and the query complexity of the smallest class with the program."""
    if not stratified or not syntax.function_free:
        reason = "cycles through negation" if syntax.function_free else "function symbols"
        return dict.fromkeys(("inferential", "query"), f"not covered by the theorems ({reason})")
    if syntax.propositional:
        inferential = f"#P-equivalent ({'section 2.4' if acyclic else 'Theorem 5a'})"
    else:
        bounded, free = ("Theorem 1", "Theorem 2") if acyclic else ("Theorem 5b", "Theorem 5c")
        inferential = (
            f"#NP-equivalent with bounded arity ({bounded}); #EXP-equivalent without ({free})"
        )
    return {"inferential": inferential, "query": f"#P-equivalent (Theorem {4 if acyclic else 5})"}


def polynomial_classes(part: Theory) -> Iterator[str]:
    """Yield the tractable classes that the reached rules and the evidence fall into."""
    literals = Counter(x for bodies in part.bodies.values() for x in literals_of(bodies))
    if part.cycles or min(literals, default=1) < 0 or any(len(c) > 2 for c in part.choices):
        return
    findings = [literal for literal in part.evidence if abs(literal) in part.bodies]

    def is_noisy_cause(body: Body) -> bool:
        """Tell whether a body is one atom, or a fact and a coin that no other rule reads."""
        facts = not any(atom in part.bodies for atom in body)
        return len(body) < 2 or (len(body) == 2 and facts and 1 in map(literals.get, body))

    rules = (body for bodies in part.bodies.values() for body in bodies)
    if all(finding < 0 for finding in findings) and all(map(is_noisy_cause, rules)):
        yield "noisy-or with only negative findings"
    if (
        all(finding > 0 for finding in findings)
        and max(map(len, part.bodies.values()), default=0) < 2
    ):
        yield "one rule per atom with only positive findings"
