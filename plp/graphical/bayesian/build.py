"""The Bayesian network of an acyclic ground program."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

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
from plp.ir.names import outcome_probabilities
from plp.ir.program import FALSE, TRUE, Atom, Body, GroundProgram, Literal, Observation
from plp.limits import Monitor
from plp.theory.factors.choice_groups import Case, Unit, levels, untie
from plp.theory.factors.graph import Mask, Variable

_FEW_ROWS = 256
_ROWS_PER_CASE = 8
_FEW_PARENTS = 3
_ROWS_FOR_FEW_PARENTS = 4096


def build_network(ground: GroundProgram, monitor: Monitor, *, literal: bool = False) -> Network:
    """A network with the distribution that the program has before any evidence, and the evidence.

    A `literal` one has a root for each choice, and a deterministic node for each other atom.
    """
    with monitor.stage("network") as stage:
        ground = with_nameless_outcomes(ground)
        builder = _Builder(ground, monitor, literal)
        for level in levels(acyclic_part(ground, monitor)):
            builder.place_level([unit for unit in level.units if list(unit.atoms) != [TRUE]])
        builder.add_aliases(asked_literals(ground))
        for seen in ground.evidence:
            builder.observe(seen)
        stage.figures |= {"nodes": len(builder.nodes), "entries": builder.entries}
        return _in_declared_order(builder.nodes)


def _in_declared_order(nodes: Sequence[Node]) -> Network:
    """The nodes of an imported network keep their order, which is all that names them in UAI."""
    offsets = [node.span.offset if node.declared and node.span else float("inf") for node in nodes]
    order = sorted(range(len(nodes)), key=offsets.__getitem__)
    position = {old: new for new, old in enumerate(order)}
    moved = (nodes[old] for old in order)
    return Network([node._replace(parents=[position[p] for p in node.parents]) for node in moved])


class _Builder:
    def __init__(self, ground: GroundProgram, monitor: Monitor, literal: bool) -> None:
        self.monitor, self.literal = monitor, literal
        self.names, self.chance = Names(ground), outcome_probabilities(ground)
        self.spans = {head: clause.span for head, _, clause in reversed(ground.rules)}
        self.nodes: list[Node] = []
        self.possible: list[NDArray[np.bool_]] = []
        """For each node, the states that its table does not rule out."""
        self.entries = 0
        self.meaning: dict[Literal, tuple[Variable, Mask]] = {}
        self.partial = count(len(ground.names))

    def place_level(self, units: Sequence[Unit]) -> None:
        """Give nodes to units whose parents have theirs."""
        if self.literal:
            for unit in chain.from_iterable(map(with_choices_as_roots, units)):
                self._place(unit)
            return
        families = defaultdict(list)
        for unit in units:
            families[self.names.family(unit)].append(unit)
        for family in families.values():
            if len(family) == 1 or not self._place_family(family):
                for unit in family:
                    self._place(unit)

    def add_aliases(self, asked: dict[str, Literal]) -> None:
        """The grounder gives no atom of its own to what is certain, or always equals another."""
        placed = {atom for node in self.nodes for atom in node.atoms}
        for text, literal in asked.items():
            if text not in placed:
                self._add_boolean(text, text, self._causes([Case((literal,), (), 1)]), TRUE)

    def observe(self, seen: Observation) -> None:
        """Virtual evidence is on the node of its sensor's reading."""
        if seen.literal == TRUE and seen.scale == 1:
            return
        if seen.literal in self.meaning:
            index, mask = self.meaning[seen.literal]
        else:
            causes = self._causes([Case((seen.literal,), (), 1)])
            index, mask = self._add_boolean("evidence", None, causes, TRUE), 0b10
        states = (state for state in range(mask.bit_length()) if mask >> state & 1)
        self.nodes[index] = self.nodes[index].observing(states, seen.scale)

    def _place(self, unit: Unit) -> None:
        causes = self._causes(unit.cases)
        has_states = len(unit.atoms) > 1 or declaration(unit, self.chance)
        if has_states and self._place_variable(unit, causes):
            return
        if len(unit.atoms) == 1:
            self._place_boolean(unit.atoms[0], causes)
        elif len(causes) == 1 and not self._fits(causes):
            self._place(Unit(unit.atoms, [self._shortened(causes[0], unit.atoms[0]).case]))
        else:
            for piece in untie(unit):
                self._place(piece)

    def _place_family(self, units: Sequence[Unit]) -> bool:
        """As one variable, if exactly one of their atoms is true whatever the parents are."""
        if not self._fits(self._causes(case for unit in units for case in unit.cases)):
            return False
        unit = merged(units)
        return self._place_variable(unit, self._causes(unit.cases), exhaustive=True)

    def _place_variable(
        self, unit: Unit, causes: Sequence[Cause], exhaustive: bool = False
    ) -> bool:
        """A node with a state for each atom, unless two can be true or its table is too large."""
        parents = self._parents(causes)
        if not self._fits(causes):
            return False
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
            self._record(atom, index, 1 << state)
            if type(self.names.own.get(atom)) is str:
                self._add_atom(atom, self._causes([Case((atom,), (), 1)]))
        return True

    def _place_boolean(self, atom: Atom, causes: Sequence[Cause]) -> None:
        """If the causes are too many for one table, chain them through partial disjunctions."""
        so_far: list[Cause] = []
        if not self.literal and not self._fits(causes):
            *pieces, causes = self._pieces([self._shortened(c, atom) for c in causes])
            for piece in pieces:
                partial = self._add_partial("or", atom, [*so_far, *piece])
                so_far = self._causes([Case((partial,), (), 1)])
        self._record(atom, self._add_atom(atom, [*so_far, *causes]), 0b10)

    def _pieces(self, causes: Sequence[Cause]) -> list[list[Cause]]:
        """Causes with the same parents stay together."""
        alike = defaultdict(list)
        for cause in causes:
            alike[frozenset(cause.condition)].append(cause)
        pieces: list[list[Cause]] = [[]]
        parents: dict[Variable, int] = {}
        for group in alike.values():
            own = self._parents(group[:1])
            if pieces[-1] and _rows(parents | own) * 2 > _FEW_ROWS:
                pieces.append([])
                parents = {}
            pieces[-1] += group
            parents |= own
        return pieces

    def _shortened(self, cause: Cause, atom: Atom) -> Cause:
        """The cause with its guard's first literals chained through partial conjunctions."""
        if self._fits([cause]):
            return cause
        guard: Body = ()
        for literal in cause.case.guard:
            longer = self._causes([Case((*guard, literal), (), 1)])
            if not self._fits(longer):
                guard = (self._add_partial("and", atom, self._causes([Case(guard, (), 1)])),)
            guard += (literal,)
        return self._causes([cause.case._replace(guard=guard)])[0]

    def _causes(self, cases: Iterable[Case]) -> list[Cause]:
        causes = []
        for case in cases:
            if FALSE not in case.guard:
                condition: dict[Variable, Mask] = {}
                for literal in case.guard:
                    if literal != TRUE:
                        parent, mask = self.meaning[literal]
                        condition[parent] = condition.get(parent, -1) & mask
                causes.append(Cause(case, condition))
        return causes

    def _parents(self, causes: Iterable[Cause]) -> dict[Variable, int]:
        parents = dict.fromkeys(chain.from_iterable(cause.condition for cause in causes))
        return {parent: len(self.nodes[parent].states) for parent in parents}

    def _fits(self, causes: Sequence[Cause]) -> bool:
        """Whether one table is small, or not much larger than the rules that fill it."""
        parents = self._parents(causes)
        small = _ROWS_FOR_FEW_PARENTS if len(parents) <= _FEW_PARENTS else _FEW_ROWS
        unavoidable = 2 * max(parents.values(), default=1)
        return _rows(parents) <= max(small, unavoidable, _ROWS_PER_CASE * len(causes))

    def _add_atom(self, atom: Atom, causes: Sequence[Cause]) -> Variable:
        guarded = atom in self.chance and any(cause.condition for cause in causes)
        text = None if guarded else self.names.text[atom]
        return self._add_boolean(self.names.boolean(atom), text, causes, atom)

    def _add_partial(self, connective: str, atom: Atom, causes: Sequence[Cause]) -> Atom:
        partial = next(self.partial)
        name = f"{connective}({self.names.text[atom]})"
        self._record(partial, self._add_boolean(name, None, causes, atom), 0b10)
        return partial

    def _add_boolean(
        self, name: str, text: str | None, causes: Sequence[Cause], origin: Atom
    ) -> Variable:
        parents = self._parents(causes)
        self._check_room(parents, 2, origin)
        table = boolean_table(parents, causes, self.chance)
        auxiliary = text is None or (origin != TRUE and origin not in self.names.own)
        node = Node(name, BOOLEAN, list(parents), table, atoms=(None, text), auxiliary=auxiliary)
        return self._add(node)

    def _add(self, node: Node) -> Variable:
        self.monitor.check()
        self.entries += node.table.size
        self.possible.append(self._reachable(node.parents) @ (node.table > 0))
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _reachable(self, parents: Iterable[Variable]) -> NDArray[np.bool_]:
        """The rows of a table in which each parent is in a possible state."""
        rows = np.ones(1, bool)
        for parent in parents:
            rows = (rows[:, None] & self.possible[parent]).ravel()
        return rows

    def _record(self, atom: Atom, node: Variable, mask: Mask) -> None:
        everything = (1 << len(self.nodes[node].states)) - 1
        self.meaning[atom], self.meaning[-atom] = (node, mask), (node, everything ^ mask)

    def _check_room(self, parents: Sizes, states: int, origin: Atom) -> None:
        if self.entries + _rows(parents) * states > MOST_ENTRIES:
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


def _rows(parents: Sizes) -> int:
    """Or any number past the limit."""
    rows = 1
    for size in parents.values():
        rows = min(rows * size, 1 << 62)
    return rows
