"""The instances of a label `t(_,X)` that no example reaches. They keep their start."""

from collections.abc import Callable, Collection, Mapping

from plp.errors import PlpError, Span
from plp.ground.grounder import Grounder
from plp.syntax.program import Clause, Program
from plp.syntax.terms import Term, Terms, is_ground
from plp.tasks.learning.parameters import label_arguments

_STEPS, _STEPS_PER_INSTANCE = 10_000, 100
"""Of grounding, to list the instances of one clause: they may be endless."""


def unreached_instances(
    program: Program,
    reached: Mapping[Span, Collection[Term]],
    new_grounder: Callable[[], Grounder],
) -> dict[Span, dict[Term, Terms]]:
    """The labels of each, for the clauses whose instances can be listed."""
    found, grounder = {}, None
    known: dict[Span, dict[Term, Terms]] = {}
    done = 0
    for clause in program.clauses:
        if clause.span not in reached or is_ground(label_arguments(clause.labels)):
            continue
        grounder, seen = grounder or new_grounder(), reached[clause.span]
        if not _ground_heads(grounder, clause, _STEPS + _STEPS_PER_INSTANCE * len(seen)):
            grounder, done = None, 0
            continue
        choices = grounder.engine.formula.choices
        for choice, labels in zip(choices[done:], grounder.labels[done:], strict=True):
            known.setdefault(choice.clause.span, {})[label_arguments(labels)] = labels
        done, every = len(choices), known.get(clause.span, {})
        # A body such as `X \= a` finds less with a variable than with each of its values.
        if all(values in every for values in seen):
            found[clause.span] = {x: labels for x, labels in every.items() if x not in seen}
    return found


def _ground_heads(grounder: Grounder, clause: Clause, steps: int) -> bool:
    budget = grounder.engine.budget
    budget.limit = budget.used + len(budget.rules) + steps
    try:
        for head in clause.heads:
            grounder.instances(head)
    except PlpError:
        grounder.monitor.check()
        return False
    return True
