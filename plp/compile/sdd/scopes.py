"""Which variables the definitions of a part tie together: the graph that the plan is made for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import log2
from typing import NamedTuple

from plp.compile.sdd.variables import Index, Variables
from plp.ir.program import Body
from plp.theory.theory import Part

_BITS_ALWAYS_WHOLE = 4
_BITS_BEYOND_WIDEST_RULE = 2
_LONGEST_WHOLE_BODY = 8
_STATES_OF_CYCLIC_ATOM = 4
"""A guess: true or false, and then the ways in which it is supported so far."""


class Scope(NamedTuple):
    shared: frozenset[Index]
    private: Sequence[Index]
    """Choices that no other scope holds. The plan does not see them."""


class Scopes:
    """A narrow definition is one scope. A wide one has a scope for each rule, all with its head.

    The partial results of a wide disjunction then flow along the plan towards the head. A wide
    body is taken apart likewise, around an extra variable that only the plan knows.
    """

    def __init__(self, part: Part, variables: Variables) -> None:
        self.sizes = [len(values) for values in variables.possible_values(part.evidence)]
        """What each variable weighs in the plan."""
        self.all: list[Scope] = []
        self.home: dict[Index, int] = {}
        """For each defined variable, the position of the scope at which its definition is whole."""
        self._variables = variables
        rules = {
            index: [body for atom in variable.atoms for body in part.bodies[atom]]
            for index, variable in enumerate(variables.all)
            if index >= len(part.choices)
        }
        self.private = self._private_choices(rules)
        cyclic = {variables.of[atom] for component in part.cycles for atom in component}
        for index in sorted(self.private):
            self.sizes[index] = 1
        self._unseen = {index for index, size in enumerate(self.sizes) if size <= 1}
        for head, bodies in rules.items():
            self._add_definition(head, bodies, head in cyclic)
            self.home[head] = len(self.all) - 1
        self.sizes = [max(size, 1) for size in self.sizes]

    def _private_choices(self, rules: dict[Index, list[Body]]) -> set[Index]:
        of, local = self._variables.of, self._variables.local_choices
        seen, again = set[Index](), set[Index]()
        for bodies in rules.values():
            read = local.intersection(of[abs(literal)] for body in bodies for literal in body)
            again |= read & seen
            seen |= read
        return seen - again

    def _add_definition(self, head: Index, bodies: Iterable[Body], cyclic: bool) -> None:
        of = self._variables.of
        groups: defaultdict[frozenset[Index], dict[Index, None]] = defaultdict(dict)
        for body in bodies:
            read = [of[abs(literal)] for literal in body]
            private = dict.fromkeys(filter(self.private.__contains__, read))
            groups[frozenset(read) - self._unseen].update(private)
        if not cyclic and self._is_narrow(list(groups)):
            shared = frozenset({head} - self._unseen).union(*groups)
            self.all.append(Scope(shared, [index for own in groups.values() for index in own]))
            return
        self.sizes[head] = _STATES_OF_CYCLIC_ATOM if cyclic else max(self.sizes[head], 1) + 1
        for shared, private in groups.items():
            if len(shared) > _LONGEST_WHOLE_BODY:
                conjunction = len(self.sizes)
                self.sizes.append(2)
                self.all += (Scope(frozenset((conjunction, index)), ()) for index in shared)
                shared = frozenset((conjunction,))
            self.all.append(Scope(shared | {head}, list(private)))
        self.all.append(Scope(frozenset((head,)), ()))

    def _is_narrow(self, rules: Sequence[frozenset[Index]]) -> bool:
        def bits(indices: Iterable[Index]) -> float:
            return sum(log2(self.sizes[index]) for index in indices)

        if any(len(rule) > _LONGEST_WHOLE_BODY for rule in rules):
            return False
        widest = max(map(bits, rules), default=0)
        allowed = max(_BITS_ALWAYS_WHOLE, widest + _BITS_BEYOND_WIDEST_RULE)
        return bits(frozenset[Index]().union(*rules)) <= allowed
