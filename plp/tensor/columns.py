"""Which numbers a compiled model takes from outside, and where each goes in its flat circuit."""

from collections.abc import Sequence

import numpy as np

from plp.batch.compiled_circuit import CompiledCircuit
from plp.circuit.flat import Flat, Sources, flatten
from plp.circuit.wiring import ONE_NODE, ZERO_NODE
from plp.ir.program import Atom
from plp.limits import current_monitor
from plp.scenarios.order import sorted_in_groups
from plp.tasks.learning.parameters import Parameters

Head = tuple[str, Atom, int]
"""A head is a fact, the first outcome of its choice, and its place among that choice's heads."""


def heads_of(compiled: CompiledCircuit, facts: Sequence[str] | None) -> list[Head]:
    """Return these facts and the other heads of their disjunctions, or all that have one label.

    The choices of one predicate that are not named come in natural order.
    """
    outcomes, choices = compiled.facts
    every = sorted((at, head, fact) for fact, places in outcomes.items() for at, head in places)
    if facts is None:
        ambiguous = {first for first, _, fact in every if len(outcomes[fact]) > 1}
        named, chosen = [], choices.keys() - ambiguous
    else:
        named = [(fact, *outcomes[fact][0]) for fact in facts]
        chosen = {first for _, first, _ in named}
    leaders = {first: fact for first, _, fact in reversed(every) if first in chosen}
    firsts = sorted(leaders)
    names = [leaders[first] for first in firsts]
    order = sorted_in_groups(names, [name.partition("(")[0] for name in names])
    rank = {firsts[place]: index for index, place in enumerate(order)}
    rest = [(fact, first, head) for first, head, fact in every if first in chosen]
    rest.sort(key=lambda head: rank[head[1]])
    return [
        (fact, first, head)
        for fact, first, head in dict.fromkeys([*named, *rest])
        if first in compiled.adjustable or choices[first][head]
    ]


class Columns:
    """The inputs of the flat circuit: the heads; for each of their choices, "no head"; the learnt
    probabilities; and for the observable atoms, the likelihoods if false and then those if true.
    """

    def __init__(
        self, compiled: CompiledCircuit, heads: Sequence[Head], learnt: Parameters | None = None
    ) -> None:
        self.compiled, self.heads, self._learnt = compiled, heads, learnt or Parameters((), ())
        labels = compiled.facts.choices
        self.choices = list(dict.fromkeys(first for _, first, _ in heads))
        place = {first: index for index, first in enumerate(self.choices)}
        self.choice_of = np.array([place[first] for _, first, _ in heads], np.int64)
        self.defaults = np.array([labels[first][head] for _, first, head in heads], float)
        self.rests = np.array([labels[first][-1] for first in self.choices], float)
        self.closed = np.array(
            [not labels[first][-1] and first not in compiled.adjustable for first in self.choices],
            bool,
        )
        """A choice is closed if it was compiled without the outcome "no head"."""
        self.first_learnt = len(heads) + len(self.choices)
        self.first_likelihood = self.first_learnt + len(self._learnt.family_of)
        self.count = self.first_likelihood + 2 * len(compiled.observable)
        self.log_scale = float(np.log(np.maximum(compiled.weights, 1)).sum())
        """Weights above 1 only scale virtual evidence. The flat circuit is without them."""

    def flatten(self, queries: Sequence[str]) -> Flat:
        literals = [self.compiled.queries[query] for query in queries]
        return flatten(self.compiled.circuit, self._sources(), literals, current_monitor())

    def _given_choices(self) -> list[dict[Atom, int]]:
        """Return for each choice of the heads the column of each outcome that can occur."""
        free: dict[Atom, dict[Atom, int]] = {first: {} for first in self.choices}
        for column, (_, first, head) in enumerate(self.heads):
            free[first][first + head] = column
        for index, first in enumerate(self.choices):
            if not self.closed[index]:
                none = first + len(self.compiled.facts.choices[first]) - 1
                free[first][none] = len(self.heads) + index
        return list(free.values())

    def _sources(self) -> Sources:
        circuit, weights = self.compiled.circuit, np.minimum(self.compiled.weights, 1)
        free = self._given_choices()
        column = {outcome: at for choice in free for outcome, at in choice.items()}
        exhaustive = set(map(frozenset, free))
        for choice, key in self._learnt.instances:
            shares = self._learnt.shares_of(choice, key)
            column |= {outcome: self.first_learnt + at for outcome, at in shares.items()}
            exhaustive.add(frozenset(choice.outcomes))
        nodes = np.array([column.get(atom, -3) + 2 for atom in circuit.outcomes.tolist()], np.int32)
        fixed = nodes < 0
        values, places = np.unique(np.append([0, 1], weights[fixed]), return_inverse=True)
        is_plain = (values == 0) | (values == 1)
        numbers = np.cumsum(~is_plain) + 1 + self.count
        numbers[is_plain] = ZERO_NODE, ONE_NODE
        nodes[fixed] = numbers[places[2:]]
        observable = self.compiled.observable.values()
        likelihoods = [
            (literal, node, node + len(observable))
            for node, literal in enumerate(observable, 2 + self.first_likelihood)
        ]
        return Sources(self.count, values[~is_plain], nodes, likelihoods, exhaustive)
