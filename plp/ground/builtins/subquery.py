"""`subquery`: inference in the middle of grounding."""

from collections.abc import Sequence

from plp.errors import NonGroundError, TermTypeError
from plp.ground.builtins import builtin
from plp.ground.builtins.checks import expected, items
from plp.ground.builtins.collecting import Outcomes, start
from plp.ground.formula import Formula
from plp.ground.machine import Frame, Machine, Scope
from plp.ground.propagate import settle
from plp.ground.worlds import Solution
from plp.ir.program import FALSE, TRUE, GroundProgram, Literal, Observation
from plp.syntax.terms import Real, Term, Var, arguments, is_ground, is_negation, join, struct
from plp.syntax.writer import show


@builtin("subquery", 2, 3, 5, control=True)
def _subquery(machine: Machine, frame: Frame) -> Frame | None:
    """Infer a goal's probability. ProbLog's method, in arguments 4 and 5, changes nothing."""
    collection, (goal, probability, *others) = start(machine, frame)
    if len(others) == 3 and show(others[1]).strip('"') == "symbolic":
        raise expected("the semiring `prob` or `logprob`", others[1])
    observed = items(others[0]) if others else []
    atoms = [goal, *(term.args[0] if is_negation(term) else term for term in observed)]
    found = Var()
    branches = [
        struct(",", (struct("call", (atom,)), struct("=", (found, struct("-", (number, atom))))))
        for number, atom in enumerate(atoms)
    ]

    def probabilities(solutions: list[Solution]) -> Outcomes:
        instances: list[dict[Term, Literal]] = [{} for _ in atoms]
        for pair, literal in solutions:
            number, instance = arguments(pair)
            if not is_ground(instance):
                raise NonGroundError(f"the answer `{show(instance)}` still has a variable")
            instances[int(str(number))][instance] = literal
        asked = instances[0] or ({goal: FALSE} if is_ground(goal) else {})
        evidence = [
            (-literal if is_negation(term) else literal, "\\+" * is_negation(term) + show(atom))
            for term, known, pattern in zip(observed, instances[1:], atoms[1:], strict=True)
            for atom, literal in (known or {pattern: FALSE}).items()
        ]
        values = _infer(machine, collection.scope, list(asked.values()), evidence)
        return (((atom, value), ()) for atom, value in zip(asked, values, strict=True))

    results = goal, probability
    return collection.gather(found, join(";", branches), results, probabilities, distinct=True)


def _infer(
    machine: Machine, scope: Scope, literals: list[Literal], evidence: list[tuple[Literal, str]]
) -> list[Real]:
    engine = machine.engine
    if engine.options.infer is None:
        raise TermTypeError("`subquery` cannot be used here")
    cone, renamed = _cone(machine, [*literals, *(literal for literal, _ in evidence)])
    engine.subqueried.update(head for choice in cone.choices for head in choice.heads)
    rules, replaced = settle(cone)
    final = {old: replaced.get(new, new) for old, new in renamed.items()}
    queries = {str(number): final[literal] for number, literal in enumerate(literals)}
    observations = [Observation(final[lit], text, scope.clause.span) for lit, text in evidence]
    ground = GroundProgram(cone.names, rules, cone.choices, queries, observations, {})
    answers = engine.options.infer(ground) if queries else {}
    # The result becomes part of a term, where the last bit's noise would tell equal values apart.
    return [Real(answers[text]) for text in queries]


def _cone(machine: Machine, roots: Sequence[Literal]) -> tuple[Formula, dict[Literal, Literal]]:
    """Return a copy of what the literals depend on, and the literals of that copy."""
    whole, cone = machine.engine.formula, Formula(None)
    renamed = {TRUE: TRUE, FALSE: FALSE}
    pending, defined = [abs(literal) for literal in roots], []
    for atom in pending:
        if atom in renamed:
            continue
        choice = whole.choice_of(atom)
        if choice:
            cone.choices.append(choice._replace(first=len(cone.names)))
        else:
            defined.append(atom)
            pending += (abs(literal) for body in whole.definition(atom) for literal in body)
        for old in choice.outcomes if choice else [atom]:
            new = cone.atom(whole.names[old])
            renamed[old], renamed[-old] = new, -new
    for atom in defined:
        for body in whole.definition(atom):
            cone.rules[renamed[atom], tuple(renamed[lit] for lit in body)] = whole.rules[atom, body]
    cone.certain = {renamed[atom] for atom in defined if atom in whole.certain}
    cone.deferred = {renamed[atom] for atom in defined if atom in whole.deferred}
    return cone, renamed
