"""The completion of a part and what founds its cycles, as operations on SDDs.

A definition is conjoined whole and not clause by clause, so its bodies need no variables.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest

from plp.compile.elimination import positions
from plp.compile.sdd.cycles import eliminate_cycle, iterate_cycle
from plp.compile.sdd.gates import BOTTOM, TOP, Gates, bit_gate
from plp.compile.sdd.layout import Forest, Layout
from plp.compile.sdd.scopes import Scopes
from plp.compile.sdd.variables import Index, Variables
from plp.compile.sdd.vtree import Node, pairwise_reduce
from plp.compile.sdd.worker import Gate, Job
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.cnf.loops import needed_loops
from plp.theory.theory import Part

_MOST_ATOMS_FOR_LOOP_FORMULAS = 5
_LOOP_BUDGET = 3
"""Past these, solving a component's equations is quicker than finding its loop formulas."""


class _Constraints:
    """Gathers gates that must hold, each at a node of the vtree, and conjoins them upwards."""

    def __init__(
        self, part: Part, variables: Variables, layout: Layout, private: Collection[Index] = ()
    ) -> None:
        self.gates = Gates(layout.vtree.bits)
        self.truth: dict[Atom, Gate] = {}
        self.values: dict[Index, list[Gate]] = {}
        self.at: defaultdict[Node, list[Gate]] = defaultdict(list)
        self._part, self._variables, self._layout = part, variables, layout
        possible = variables.possible_values(part.evidence)
        for index in layout.bits:
            self._declare(index, possible[index], index in private)

    def literal(self, literal: Literal) -> Gate:
        return self.truth[literal] if literal > 0 else -self.truth[-literal]

    def any_body(self, bodies: Sequence[Body]) -> Gate:
        all_of, literal = self.gates.all_of, self.literal
        return self.gates.any_of([all_of(map(literal, body)) for body in bodies])

    def definition(self, index: Index, conditions: Sequence[Gate]) -> Gate:
        """The variable takes the atom whose condition holds, and "none" if none does."""
        if not self._variables.all[index].exhaustive:
            conditions = [*conditions, -self.gates.any_of(conditions)]
        return self.gates.any_of(list(map(self.gates.both, self.values[index], conditions)))

    def completion(self, index: Index) -> Gate:
        atoms = self._variables.all[index].atoms
        return self.definition(index, [self.any_body(self._part.bodies[atom]) for atom in atoms])

    def conjunction(self) -> Gate:
        both = self.gates.both
        below: list[Gate] = []
        for node, pair in enumerate(self._layout.vtree.children):
            gate = self.gates.all_of(self.at[node]) if node in self.at else TOP
            below.append(both(both(gate, below[pair[0]]), below[pair[1]]) if pair else gate)
        return below[-1]

    def _declare(self, index: Index, possible: Sequence[int], private: bool) -> None:
        """Give each value a gate. They split all settings of the bits, the illegal ones too."""
        variable, gates = self._variables.all[index], self.gates
        bits = [bit_gate(bit) for bit in self._layout.bits[index]]
        if variable.size == 2:
            settings, legal = [bits[0], -bits[0]], TOP
        else:
            none, legal, settings = self._one_hot(bits)
            if not variable.exhaustive:
                settings, legal = [*settings, none], gates.either(legal, none)
        if len(possible) < variable.size:
            legal = gates.any_of(settings[value] for value in possible)
        self.at[self._layout.subtree[index]].append(legal)
        values = [BOTTOM] * variable.size
        for value in possible:
            values[value] = bits[value] if private and variable.size > 2 else settings[value]
        if possible and not private:
            values[possible[-1]] = -gates.any_of(settings[value] for value in possible[:-1])
        self.values[index] = values
        self.truth.update(zip(variable.atoms, values, strict=False))

    def _one_hot(self, bits: Sequence[Gate]) -> tuple[Gate, Gate, list[Gate]]:
        """Gates for "no bit is set", "one is", and "only this one is", along their subtree."""
        both, either = self.gates.both, self.gates.either

        def merge(
            left: tuple[Gate, Gate, list[Gate]], right: tuple[Gate, Gate, list[Gate]]
        ) -> tuple[Gate, Gate, list[Gate]]:
            one = either(both(left[1], right[0]), both(left[0], right[1]))
            only = [both(g, right[0]) for g in left[2]] + [both(left[0], g) for g in right[2]]
            return both(left[0], right[0]), one, only

        return pairwise_reduce(merge, [(-bit, bit, [bit]) for bit in bits])


def planned_job(
    part: Part,
    variables: Variables,
    scopes: Scopes,
    forest: Forest,
    layout: Layout,
    monitor: Monitor,
) -> Job:
    """Every atom has a bit, and every constraint is conjoined as low as the plan allows."""
    constraints = _Constraints(part, variables, layout, scopes.private)
    gates, rank = constraints.gates, positions(list(forest.order))
    home = {index: constraints.at[layout.homes[at]] for index, at in scopes.home.items()}
    solved: dict[Atom, Gate] = {}
    for atoms in part.cycles:
        order = sorted(atoms, key=lambda atom: rank[variables.of[atom]])
        few = len(atoms) <= _MOST_ATOMS_FOR_LOOP_FORMULAS
        loops = needed_loops(part.bodies, atoms, monitor, _LOOP_BUDGET) if few else None
        if loops is None:
            solved |= eliminate_cycle(part.bodies, order, constraints.literal, gates, monitor)
        for loop in loops or ():
            some = gates.any_of(map(constraints.literal, loop.atoms))
            formula = gates.either(-some, constraints.any_body(loop.support))
            home[variables.of[max(loop.atoms, key=order.index)]].append(formula)
    for index, there in home.items():
        monitor.check()
        atom = variables.all[index].atoms[0]
        if atom in solved:
            there.append(constraints.definition(index, [solved[atom]]))
        else:
            there.append(constraints.completion(index))
    return gates.job(constraints.conjunction())


def unfolded_job(part: Part, variables: Variables, layout: Layout, monitor: Monitor) -> Job:
    """Every atom is a function of the choices, and only those that are kept have a bit.

    However wide the program's graph, no SDD here is larger than the number of total choices.
    Selectors pick a function instead: the evidence, then each kept literal false and true with it.
    """
    constraints = _Constraints(part, variables, layout)
    truth, gates = constraints.truth, constraints.gates
    cycle_of: Mapping[Atom, Sequence[Atom]] = {a: atoms for atoms in part.cycles for a in atoms}
    pending = set(part.bodies)
    for atom, bodies in part.bodies.items():
        monitor.check()
        if atom not in cycle_of:
            truth[atom] = constraints.any_body(bodies)
        elif atom in pending:
            truth |= iterate_cycle(part.bodies, cycle_of[atom], constraints.literal, gates)
            pending.difference_update(cycle_of[atom])
    root = constraints.at[len(layout.vtree.children) - 1]
    root += map(constraints.literal, part.evidence)
    for index in layout.bits:
        if index >= len(part.choices):
            conditions = [truth[atom] for atom in variables.all[index].atoms]
            root.append(constraints.definition(index, conditions))
    given = constraints.conjunction()
    if not layout.selectors:
        return gates.job(given)
    kept = map(constraints.literal, part.kept)
    cases = [given, *(gates.both(given, sign * gate) for gate in kept for sign in (-1, 1))]
    for selector in map(bit_gate, range(layout.selectors, 0, -1)):
        cases = [
            gates.either(gates.both(-selector, low), gates.both(selector, high))
            for low, high in zip_longest(cases[::2], cases[1::2], fillvalue=BOTTOM)
        ]
    return gates.job(cases[0])
