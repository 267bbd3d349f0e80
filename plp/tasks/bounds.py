"""Lower and upper probabilities over stable models (the credal semantics)."""

from collections.abc import Collection

from plp.ground.builtins import find_builtin
from plp.ground.keep_cycles import Ground, ground_predicates
from plp.ground.predicates import PredicateGraph, calls
from plp.inference.answers import Bounds
from plp.inference.arguments import Atoms, Compiler, Evidence, atom_texts, truth_values
from plp.inference.subject import Subject, warn_of_no_query
from plp.ir.program import TRUE, Body, GroundProgram
from plp.limits import current_monitor
from plp.syntax.program import USER, Clause, Program
from plp.syntax.terms import Signature, compound, signature
from plp.syntax.writer import write_term
from plp.theory.negation.credal import CredalProgram

_VIOLATED = "$violated"


def bounds(
    subject: Subject, queries: Atoms = (), evidence: Evidence = (), *, compiler: Compiler = "auto"
) -> dict[str, Bounds]:
    """Return each query's lower and upper probability over stable models: the credal semantics.

    They range over all ways to share each world's probability among its stable models.
    """
    queries, evidence, monitor = atom_texts(queries), truth_values(evidence), current_monitor()
    grounded, constraints = _ground_with_constraints(
        lambda program, observable: subject.with_program(program).ground(
            queries, evidence, observable
        ),
        subject.program,
    )
    if not grounded.queries:
        warn_of_no_query()
    with monitor.stage("stable models"):
        credal = CredalProgram(grounded, constraints, monitor)
        extremes = {text: credal.extremes(query) for text, query in grounded.queries.items()}
    asked = [literal for pair in extremes.values() for x in pair for literal in x]
    mass = subject.problem(credal.stratified(), compiler).marginals(asked).of

    def share(own: int, rival: int, *, alone: float) -> float:
        total = mass[own] + mass[rival]
        return mass[own] / total if total else alone

    # The query is least likely if it gets only the worlds that it must, and its negation all that
    # it can. Where neither gets any, the other bound's worlds are the only ones with the evidence.
    return {
        text: Bounds(
            share(holds.every, fails.some, alone=1.0), share(holds.some, fails.every, alone=0.0)
        )
        for text, (holds, fails) in extremes.items()
    }


def _ground_with_constraints(
    ground: Ground, program: Program
) -> tuple[GroundProgram, list[tuple[Body, Clause]]]:
    """Ground the constraints and odd cycles too: they rule out models even if nothing asks."""
    graph = PredicateGraph(program)
    defined, directives = set(graph.predicates), []
    constraints: dict[str, Clause] = {}
    for clause in program.directives:
        if _is_constraint(clause, defined):
            head = compound(_VIOLATED, len(constraints))
            constraints[write_term(head)] = clause._replace(heads=(head,))
        else:
            directives.append(clause)
    program = program._replace(directives=tuple(directives)).extended(constraints.values())
    grounded = ground_predicates(
        lambda variant, goals: ground(variant, [*constraints, *goals]),
        program,
        graph.on_odd_cycles(),
    )
    violated = {grounded.observable[text]: clause for text, clause in constraints.items()}
    # Each instance stands alone, so that it ties together only the atoms that it mentions.
    instances = [(body, violated[head]) for head, body, _ in grounded.rules if head in violated]
    if TRUE in violated:
        instances.append(((), violated[TRUE]))
    return grounded, instances


def _is_constraint(directive: Clause, defined: Collection[Signature]) -> bool:
    """Tell whether a directive asks about the program's own predicates and does nothing else."""
    called = [signature(goal) or ("", 0) for goal, _ in calls(directive.body)]
    others = set(called).difference(defined)
    acts = any(key[0] == "use_module" or ((x := find_builtin(key)) and x.effect) for key in others)
    return directive.module == USER and not acts and any(key in defined for key in called)
