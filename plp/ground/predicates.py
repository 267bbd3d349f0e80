"""The dependency graph of a program's predicates, read off its text."""

from collections.abc import Callable, Iterable, Iterator

from plp.graphs import strongly_connected
from plp.ground.goals import goal_arguments
from plp.syntax.program import Program
from plp.syntax.terms import (
    Signature,
    Term,
    Terms,
    arguments,
    compound,
    is_a,
    is_negation,
    signature,
    variable,
)


def calls(body: Terms) -> Iterator[tuple[Term, bool]]:
    """Yield each goal and whether it is negated; both ways if its failure matters too."""
    pending = [(goal, False) for goal in reversed(body)]
    seen = set()
    while pending:
        if (entry := pending.pop()) in seen:
            continue
        seen.add(entry)
        goal, negated = entry
        if is_negation(goal):
            pending.append((goal.args[0], not negated))
        elif is_a(goal, ",", 2) or is_a(goal, ";", 2) or is_a(goal, "call", 1):
            pending += ((part, negated) for part in reversed(goal.args))
        elif is_a(goal, "->", 2) or is_a(goal, "*->", 2):
            condition, then = goal.args
            pending += ((then, negated), (condition, True), (condition, False))
        else:
            yield entry
            for place, extra in goal_arguments(signature(goal) or ("", 0)).items():
                if key := signature(inner := arguments(goal)[place]):
                    called = compound(key[0], *arguments(inner), *map(variable, range(extra)))
                    pending += ((called, True), (called, False))


def atom_of(head: Term) -> Term:
    return head.args[0] if is_negation(head) else head


class PredicateGraph:
    def __init__(self, program: Program) -> None:
        heads = (signature(atom_of(head)) for clause in program.clauses for head in clause.heads)
        self.predicates: list[Signature] = list(filter(None, dict.fromkeys(heads)))
        number = {predicate: place for place, predicate in enumerate(self.predicates)}
        self._edges: list[set[tuple[int, bool]]] = [set() for _ in number]
        for clause in program.clauses:
            for goal, negated in calls(clause.body) if clause.body else ():
                if (called := signature(goal)) and called in number:
                    for head in clause.heads:
                        edges = self._edges[number[signature(atom_of(head)) or called]]
                        edges.add((number[called], negated != is_negation(head)))

    def recursive(self) -> list[Signature]:
        return [self.predicates[node] for cycle in self._cycles() for node in cycle]

    def on_odd_cycles(self) -> list[Signature]:
        """Return the predicates of components with a cycle through an odd number of negations."""
        odd = (cycle for cycle in self._cycles() if has_odd_cycle(cycle, self._edges.__getitem__))
        return [self.predicates[node] for cycle in odd for node in cycle]

    def _cycles(self) -> Iterator[list[int]]:
        called = [sorted({other for other, _ in edges}) for edges in self._edges]
        for nodes in strongly_connected(range(len(called)), called.__getitem__):
            if len(nodes) > 1 or nodes[0] in called[nodes[0]]:
                yield nodes


def has_odd_cycle(
    component: Iterable[int], edges: Callable[[int], Iterable[tuple[int, bool]]]
) -> bool:
    """Return whether a component has a cycle with an odd number of negative edges.

    Rules with no such cycle have a stable model, whatever is true outside them.
    """
    inside = set(component)
    queue = [min(inside)]
    negated = {queue[0]: False}
    for node in queue:
        for other, negative in edges(node):
            if other in inside:
                if other not in negated:
                    queue.append(other)
                if negated.setdefault(other, negated[node] ^ negative) != negated[node] ^ negative:
                    return True
    return False
