"""The Bayesian network of an acyclic ground program."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from math import inf, prod

import numpy as np
from numpy.typing import NDArray

from plp.costs import TableSize
from plp.errors import LimitError
from plp.graphical.bayesian.acyclic import acyclic_part, with_nameless_outcomes
from plp.graphical.bayesian.conditional import Cause, Sizes, boolean_table, exclusive_table
from plp.graphical.bayesian.naming import Names
from plp.graphical.bayesian.regroup import (
    declaration,
    in_state_order,
    merged,
    with_choices_as_roots,
)
from plp.graphical.dependencies import asked_literals
from plp.graphical.network import BOOLEAN, MOST_ENTRIES, Network, Node
from plp.hints import Hint
from plp.ir.program import TRUE, Atom, GroundProgram, Literal, Observation
from plp.limits import Monitor
from plp.theory.factors.choice_groups import Case, Unit, levels
from plp.theory.factors.graph import Variable
from plp.theory.factors.splitting import Splitter
from plp.theory.factors.tabulate import Shapes
from plp.theory.factors.variables import Family, Guarded, Variables

_TABLE_SIZE = TableSize(small=256, few_parents=3)
"""People read these tables and need no plan for them, so they are larger than a compiler's."""


def build_network(ground: GroundProgram, monitor: Monitor, *, literal: bool = False) -> Network:
    """Return a network with the program's distribution before any evidence, and the evidence.

    A `literal` one has a root for each choice, and a deterministic node for each other atom.
    """
    with monitor.stage("network") as stage:
        ground = with_nameless_outcomes(ground)
        builder = _Builder(ground, monitor, literal)
        for level in levels(acyclic_part(ground, monitor)):
            units = [unit for unit in level.units if list(unit.atoms) != [TRUE]]
            for some in (
                ([x] for u in units for x in with_choices_as_roots(u)) if literal else [units]
            ):
                builder.place(some)
        builder.add_aliases(asked_literals(ground))
        for seen in ground.evidence:
            builder.observe(seen)
        stage.figures |= {"nodes": len(builder.nodes), "entries": builder.entries}
        return _in_declared_order(builder.nodes)


def _in_declared_order(nodes: Sequence[Node]) -> Network:
    """Keep the nodes of an imported network in their order, which is all that names them in UAI."""
    offsets = [node.span.offset if node.declared and node.span else float("inf") for node in nodes]
    order = sorted(range(len(nodes)), key=offsets.__getitem__)
    position = {old: new for new, old in enumerate(order)}
    moved = (nodes[old] for old in order)
    return Network([node._replace(parents=[position[p] for p in node.parents]) for node in moved])


class _Builder(Splitter):
    def __init__(self, ground: GroundProgram, monitor: Monitor, literal: bool) -> None:
        size = TableSize(small=inf) if literal else _TABLE_SIZE
        super().__init__(Variables(ground.names, size, Shapes()))
        self.monitor, self.literal = monitor, literal
        self.names, self.chance = Names(ground), ground.probabilities
        self.spans = {head: clause.span for head, _, clause in reversed(ground.rules)}
        self.nodes: list[Node] = []
        self.possible: list[NDArray[np.bool_]] = []
        """For each node, the states that its table does not rule out."""
        self.entries = 0

    def families(self, units: Sequence[Guarded]) -> Iterable[Family]:
        """Group only atoms that are named alike, which make a node that people would recognise."""
        return self.variables.named_alike(units)

    def can_define(self, piece: Guarded) -> bool:
        return True

    def define(self, family: Family) -> bool:
        unit, is_merged = merged(family.units), len(family.units) > 1
        causes = self._causes(unit.cases)
        has_states = len(unit.atoms) > 1 or declaration(unit, self.chance)
        if has_states and self._place_variable(unit, causes, exhaustive=is_merged):
            return True
        if len(unit.atoms) > 1:
            return False
        if (atom := unit.atoms[0]) not in self.partials:
            self.variables.record(atom, self._add_atom(atom, causes), 0b10)
            return True
        owner, negates = self.partials[atom]
        name = f"{'and' if negates else 'or'}({self.names.text[owner]})"
        node = self._add_boolean(name, None, causes, owner, negates)
        self.variables.record(atom, node, 0b01 if negates else 0b10)
        return True

    def add_aliases(self, asked: dict[str, Literal]) -> None:
        """Add nodes for what is certain or equals another atom, and so has no atom of its own."""
        placed = {atom for node in self.nodes for atom in node.atoms}
        for text, literal in asked.items():
            if text not in placed:
                self._add_boolean(text, text, self._causes([Case((literal,), (), 1)]), TRUE)

    def observe(self, seen: Observation) -> None:
        """Put the evidence on its node. Virtual evidence is on that of its sensor's reading."""
        if seen.literal == TRUE and seen.scale == 1:
            return
        index, mask = self.variables.meaning[seen.literal]
        if index < 0:
            causes = self._causes([Case((seen.literal,), (), 1)])
            index, mask = self._add_boolean("evidence", None, causes, TRUE), 0b10
        states = (state for state in range(mask.bit_length()) if mask >> state & 1)
        self.nodes[index] = self.nodes[index].observing(states, seen.scale)

    def _place_variable(self, unit: Unit, causes: Sequence[Cause], exhaustive: bool) -> bool:
        """Add a node with a state for each atom, unless two can hold or, if `exhaustive`, none."""
        parents = self._parents(causes)
        self._check_room(parents, len(unit.atoms), unit.atoms[0])
        table = exclusive_table(parents, causes, self.chance, len(unit.atoms))
        if table is None:
            return False
        none = bool(table[self._reachable(parents), -1].any())
        if none and (exhaustive or len(unit.atoms) == 1):
            return False
        if not none:
            table[:, 0] += table[:, -1]  # only in rows that never apply
        declared = declaration(unit, self.chance)
        atoms = in_state_order(unit, declared, self.names)
        column = {atom: index for index, atom in enumerate(unit.atoms)}
        table = table[:, [column[atom] for atom in atoms] + [-1] * none]
        name, states = self.names.variable(atoms)
        # An outcome that is drawn only where its guard holds is not the program's outcome.
        texts = [None if parents and a in self.chance else self.names.text[a] for a in atoms]
        node = Node(name, states + ["none"] * none, list(parents), table, self.spans.get(atoms[0]))
        node = node._replace(declared=bool(declared), auxiliary=atoms[0] not in self.names.own)
        index = self._add(node._replace(atoms=texts + [None] * none))
        for state, atom in enumerate(atoms):
            self.variables.record(atom, index, 1 << state)
            if type(self.names.own.get(atom)) is str:
                self._add_atom(atom, self._causes([Case((atom,), (), 1)]))
        return True

    def _causes(self, cases: Sequence[Case]) -> list[Cause]:
        guarded = self.variables.guarded(Unit((), cases))
        return list(map(Cause, guarded.cases, guarded.conditions))

    def _parents(self, causes: Iterable[Cause]) -> dict[Variable, int]:
        parents = dict.fromkeys(chain.from_iterable(cause.condition for cause in causes))
        return {parent: len(self.nodes[parent].states) for parent in parents}

    def _add_atom(self, atom: Atom, causes: Sequence[Cause]) -> Variable:
        guarded = atom in self.chance and any(cause.condition for cause in causes)
        text = None if guarded else self.names.text[atom]
        return self._add_boolean(self.names.boolean(atom), text, causes, atom)

    def _add_boolean(
        self,
        name: str,
        text: str | None,
        causes: Sequence[Cause],
        origin: Atom,
        negated: bool = False,
    ) -> Variable:
        parents = self._parents(causes)
        self._check_room(parents, 2, origin)
        table = boolean_table(parents, causes, self.chance)[:, :: -1 if negated else 1]
        auxiliary = text is None or (origin != TRUE and origin not in self.names.own)
        node = Node(name, BOOLEAN, list(parents), table, atoms=(None, text), auxiliary=auxiliary)
        return self._add(node)

    def _add(self, node: Node) -> Variable:
        self.monitor.check()
        self.entries += node.table.size
        self.possible.append(self._reachable(node.parents) @ (node.table > 0))
        self.nodes.append(node)
        return self.variables.add(len(node.states))

    def _reachable(self, parents: Iterable[Variable]) -> NDArray[np.bool_]:
        """Mark the rows of a table in which each parent is in a possible state."""
        rows = np.ones(1, bool)
        for parent in parents:
            rows = (rows[:, None] & self.possible[parent]).ravel()
        return rows

    def _check_room(self, parents: Sizes, states: int, origin: Atom) -> None:
        if self.entries + prod(islice(parents.values(), 64)) * states > MOST_ENTRIES:
            raise LimitError(
                f"with the table of `{self.names.text[origin]}`, which has"
                f" {len(parents):,} parents, the network passes {MOST_ENTRIES:,} entries",
                self.spans.get(origin),
                Hint(
                    "leave out {literal}, which splits no node"
                    if self.literal
                    else "ask about less"
                ),
            )
