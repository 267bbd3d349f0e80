"""Errors that show a cycle through negation, and a world in which it does harm."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from plp.errors import NegativeCycleError
from plp.hints import Hint
from plp.ir.program import Atom, GroundProgram, Literal, Rule
from plp.limits import Monitor
from plp.syntax.writer import write_term
from plp.theory.theory import Bodies, literals_of, order_atoms

_MOST_CHOICES_SHOWN = 20


def undefined_error(
    ground: GroundProgram, rules: Sequence[Rule], outcomes: Collection[Atom], monitor: Monitor
) -> NegativeCycleError:
    """Return the error for undefined atoms, whose `rules` might fire once `outcomes` are chosen."""
    bodies = replace(ground, rules=rules).bodies
    component_of = {
        x: atoms for atoms in map(set, order_atoms(bodies, bodies, monitor)[1]) for x in atoms
    }
    head, literal, clause = next(
        (head, literal, clause)
        for head, body, clause in rules
        for literal in body
        if -literal in component_of.get(head, ())
    )
    cycle = [literal, *_shortest_path(bodies, component_of[head], -literal, head)]
    return NegativeCycleError(
        f"a cycle runs through negation: {_describe_cycle(ground, cycle)}."
        f" Its atoms are neither true nor false {describe_world(ground, outcomes)}",
        clause.span,
        hint=Hint(
            "write a choice between atoms as a disjunction, `0.5::a; 0.5::b.`",
            "get bounds over all stable models with {semantics}",
        ),
    )


def describe_world(ground: GroundProgram, outcomes: Collection[Atom]) -> str:
    """Write `in a world that chooses a, \\+b`. A line tells apart clauses with one head."""
    if not outcomes:
        return "in every world"
    chosen = set(outcomes)
    causes = Counter(ground.names[head] for head, _, _ in ground.rules)
    steps = []
    for choice in ground.choices:
        for outcome in chosen.intersection(choice.outcomes):
            picked = choice.heads[outcome - choice.first :][:1]
            heads = picked or choice.heads
            plain = all(causes[head] <= 1 for head in heads) and (
                ground.conditional.isdisjoint(choice.outcomes)
                or any(ground.names[x] is not None for x in choice.outcomes)
            )
            text = ", ".join(("" if picked else "\\+") + write_term(head) for head in heads)
            steps.append(text if plain else f"{text} (line {choice.clause.span.line})")
    hidden = len(steps) - _MOST_CHOICES_SHOWN
    more = f" and {hidden:,} more" if hidden > 0 else ""
    return f"in a world that chooses {', '.join(steps[:_MOST_CHOICES_SHOWN])}{more}"


def _shortest_path(bodies: Bodies, within: set[Atom], start: Atom, goal: Atom) -> list[Literal]:
    """Return the literals through which `start` depends on `goal`."""
    came_by: dict[Atom, tuple[Atom, Literal]] = {start: (start, start)}
    queue = [start]
    for atom in queue:
        for literal in literals_of(bodies[atom]):
            if abs(literal) in within and abs(literal) not in came_by:
                came_by[abs(literal)] = atom, literal
                queue.append(abs(literal))
    path = []
    while goal != start:
        goal, literal = came_by[goal]
        path.append(literal)
    return path[::-1]


def _describe_cycle(ground: GroundProgram, cycle: Sequence[Literal]) -> str:
    """Write a cycle as `a -> \\+b -> a`. An auxiliary atom hands its sign to the next named one."""
    steps: list[tuple[str, str]] = []
    last_named = max(i for i, step in enumerate(cycle) if ground.names[abs(step)] is not None)
    negated = False
    for literal in [*cycle[last_named + 1 :], *cycle[: last_named + 1]]:
        negated |= literal < 0
        if (name := ground.names[abs(literal)]) is not None:
            steps.append(("\\+" if negated else "", write_term(name)))
            negated = False
    return " -> ".join([steps[-1][1], *(sign + name for sign, name in steps)])
