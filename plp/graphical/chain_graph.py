"""The chain graph of a stratified program (Cozman and Mauá, 2016, section 3).

Each formula of the completion, and each loop formula, connects its atoms. An edge from a
probabilistic fact points away from it, and two facts get no edge, as they are independent.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.errors import LimitError
from plp.graphical.dependencies import Marginals, atom_vertices
from plp.graphical.drawing import Drawing, Edge, Vertex
from plp.graphical.formats.uai import write_factors
from plp.graphical.network import BOOLEAN
from plp.graphs import Partition
from plp.hints import Hint
from plp.ir.names import atom_names
from plp.ir.program import Atom, GroundProgram, Literal
from plp.limits import Monitor
from plp.theory.formulas import Formula, formulas, readable
from plp.theory.stratify import stratify
from plp.theory.theory import Bodies

MOST_EDGES = 5_000_000
MOST_TABLE_ENTRIES = 1 << 24


class Node(NamedTuple):
    """An atom, or a whole annotated disjunction."""

    name: str
    states: Sequence[str] = BOOLEAN
    probabilities: Sequence[float] | None = None
    """Only a probabilistic fact has these, one for each state."""


class Factor(NamedTuple):
    scope: Sequence[int]
    """Positions in `ChainGraph.nodes`, one for each axis of the table."""
    table: NDArray[np.float64]


class ChainGraph:
    """The product of its factors is the program's distribution. Evidence is not folded in."""

    def __init__(
        self, ground: GroundProgram, monitor: Monitor, marginals: Marginals | None = None
    ) -> None:
        stratify(ground, monitor)  # only for its errors
        self._ground = (part := readable(ground, monitor)).ground
        self._names, self._bodies = atom_names(self._ground), part.bodies
        self._formulas, self._marginals = formulas(part, monitor), marginals
        self.nodes: list[Node] = []
        self._place: dict[Atom, tuple[int, int]] = {}
        """The node of each atom, and the state in which the atom is true."""
        reached = {outcomes[0] for outcomes in part.choices}
        for choice in self._ground.choices:
            if choice.first in reached:
                heads = choice.outcomes[:-1]
                *probabilities, rest = choice.probabilities
                names = [self._names[head] for head in heads]
                states = BOOLEAN if len(heads) == 1 else ("no head", *names)
                self._add(Node("; ".join(names), states, (rest, *probabilities)), heads)
        for atom in part.bodies:
            self._add(Node(self._names[atom]), [atom])

    def __repr__(self) -> str:
        return f"<chain graph of {len(self.nodes):,} nodes>"

    def _repr_svg_(self) -> str | None:
        return self.drawing()._repr_svg_()

    @property
    def directed(self) -> list[tuple[str, str]]:
        return [(self.nodes[fact].name, self.nodes[atom].name) for fact, atom in self._arrows()]

    @property
    def undirected(self) -> list[tuple[str, str]]:
        return [(self.nodes[one].name, self.nodes[other].name) for one, other in self._lines()]

    @property
    def components(self) -> list[list[str]]:
        """Return the chain components, which undirected edges connect. Parents come first."""
        return [[self.nodes[node].name for node in nodes] for nodes in self._components()]

    @property
    def constraints(self) -> list[dict[str, object]]:
        return [
            {
                "kind": formula.kind,
                "nodes": [self.nodes[node].name for node in self._scope(formula)],
                "formula": formula.text(self._names),
            }
            for formula in self._formulas
        ]

    def as_dict(self) -> dict[str, object]:
        """Return the graph in a form that is ready for JSON."""
        return {
            "nodes": [node.name for node in self.nodes],
            "directed": self.directed,
            "undirected": self.undirected,
            "components": self.components,
            "constraints": self.constraints,
            "facts": {
                node.name: dict(zip(node.states, node.probabilities, strict=True))
                for node in self.nodes
                if node.probabilities
            },
        }

    def factors(self) -> Iterator[Factor]:
        """Yield a distribution for each probabilistic fact, and a 0/1 table for each constraint."""
        sizes = [prod(len(self.nodes[n].states) for n in self._scope(f)) for f in self._formulas]
        if sum(sizes) > MOST_TABLE_ENTRIES:
            widest = self._formulas[sizes.index(max(sizes))]
            raise LimitError(
                f"the factors would have more than {MOST_TABLE_ENTRIES:,} entries: a constraint on"
                f" `{self._names[widest.heads[0]]}` ties {len(self._scope(widest)):,} nodes",
                hint="JSON holds the constraints as formulas, and `plp export cnf` as clauses",
            )
        for place, node in enumerate(self.nodes):
            if node.probabilities:
                yield Factor([place], np.array(node.probabilities, dtype=np.float64))
        yield from map(self._factor, self._formulas)

    def uai(self) -> str:
        """Return the factors as a Markov network, whose variables are the nodes in their order."""
        sizes = [len(node.states) for node in self.nodes]
        return write_factors("MARKOV", sizes, list(self.factors()))

    def drawing(self) -> Drawing:
        """Return a picture in which chain components of several nodes are framed."""
        members: list[list[Vertex]] = [[] for _ in self.nodes]
        atoms = list(self._place)
        bars = self._marginals(atoms) if self._marginals else None
        for atom, vertex in zip(atoms, atom_vertices(self._ground, atoms, bars), strict=True):
            members[self._place[atom][0]].append(vertex)
        edges = [Edge(*edge) for edge in self._arrows()]
        edges += (Edge(*edge, "undirected") for edge in self._lines())
        groups = [nodes for nodes in self._components() if len(nodes) > 1]
        return Drawing(list(map(_merged, members)), edges, groups)

    def _add(self, node: Node, atoms: Sequence[Atom]) -> None:
        self._place |= {atom: (len(self.nodes), state) for state, atom in enumerate(atoms, 1)}
        self.nodes.append(node)

    def _scope(self, formula: Formula) -> list[int]:
        return sorted({self._place[atom][0] for atom in formula.atoms})

    @cached_property
    def _sides(self) -> list[tuple[list[int], list[int]]]:
        """Return for each constraint its probabilistic facts and its other nodes."""
        sides = [
            (
                [node for node in scope if self.nodes[node].probabilities],
                [node for node in scope if not self.nodes[node].probabilities],
            )
            for scope in map(self._scope, self._formulas)
        ]
        if sum(len(atoms) * (len(facts) + len(atoms) // 2) for facts, atoms in sides) > MOST_EDGES:
            raise LimitError(
                f"the chain graph's constraints would draw more than {MOST_EDGES:,} edges",
                hint=Hint("ask for a part of the program with {queries}"),
            )
        return sides

    def _arrows(self) -> list[tuple[int, int]]:
        return sorted({edge for facts, atoms in self._sides for edge in product(facts, atoms)})

    def _lines(self) -> list[tuple[int, int]]:
        return sorted({edge for _, atoms in self._sides for edge in combinations(atoms, 2)})

    def _components(self) -> list[list[int]]:
        connected = Partition[int]()
        for _, (first, *others) in self._sides:
            for other in others:
                connected.unite(first, other)
        members = defaultdict(list)
        for node in range(len(self.nodes)):
            members[connected.find(node)].append(node)
        return list(members.values())

    def _factor(self, formula: Formula) -> Factor:
        scope = self._scope(formula)
        shape = [len(self.nodes[node].states) for node in scope]
        states = dict(zip(scope, np.indices(shape, sparse=True), strict=True))
        truth: dict[Literal, NDArray[np.bool_]] = {}
        for atom in formula.atoms:
            node, state = self._place[atom]
            truth[atom], truth[-atom] = states[node] == state, states[node] != state
        table = np.broadcast_to(_satisfied(formula, truth, self._bodies), shape)
        return Factor(scope, table.astype(np.float64))


def _merged(heads: Sequence[Vertex]) -> Vertex:
    """Return one vertex for the heads of a disjunction."""
    if len(heads) == 1:
        return heads[0]
    seen = [("\\+" if h.observed == "false" else "") + h.label for h in heads if h.observed]
    return Vertex(
        "; ".join(head.label for head in heads),
        "fact",
        any(head.queried for head in heads),
        ", ".join(seen) or None,
        [(head.label, probability) for head in heads for _, probability in head.bars],
    )


def _satisfied(
    formula: Formula, truth: Mapping[Literal, NDArray[np.bool_]], rules: Bodies
) -> NDArray[np.bool_]:
    def some(
        bodies: Sequence[Sequence[Literal]], values: Mapping[Literal, NDArray[np.bool_]] = truth
    ) -> NDArray[np.bool_]:
        result = np.array(False)
        for body in bodies:
            result = result | reduce(np.logical_and, (values[x] for x in body), np.array(True))
        return result

    heads = [(head,) for head in formula.heads]
    if formula.kind == "completion":
        return np.asarray(some(heads) == some(formula.bodies))
    if formula.kind == "loop":
        return ~some(heads) | some(formula.bodies)
    derived = {**truth, **dict.fromkeys(formula.heads, np.array(False))}
    for head in [*formula.heads] * len(heads):
        derived[head] = some(rules[head], derived)
    return ~some(heads, {head: truth[head] != derived[head] for head in formula.heads})
