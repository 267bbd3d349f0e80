"""How a circuit divides its atoms: a vtree, or a region graph where a set splits in many ways."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from plp.circuit.shallow import balanced_product

Split: TypeAlias = tuple[int, int]
"""The positions of two regions."""
Scope: TypeAlias = int
"""A set of atoms, as the bits of their places in some order."""


@dataclass(frozen=True)
class Regions:
    """Distinct sets of atoms, each after those that it splits into, and the set of all last."""

    nodes: tuple[str | tuple[Split, ...], ...]
    """An atom, or the ways in which a set splits."""
    atoms: tuple[str, ...]
    """They stand in the order of a polynomial's variables."""

    @classmethod
    def nested(cls, tree: Any) -> "Regions":
        """Return the vtree of nested pairs of atoms, such as `("a", ("b", "c"))`."""
        nodes: list[str | tuple[Split, ...]] = []
        pending, finished = [tree], list[int]()
        while pending:
            if (item := pending.pop()) is ...:
                right, left = finished.pop(), finished.pop()
                nodes.append(((left, right),))
            elif isinstance(item, str):
                nodes.append(item)
            elif isinstance(item, tuple | list) and len(item) == 2:
                pending += [..., item[1], item[0]]
                continue
            else:
                raise ValueError(f"a vtree is an atom or a pair of vtrees, not {item!r}")
            finished.append(len(nodes) - 1)
        atoms = tuple(node for node in nodes if isinstance(node, str))
        if len(set(atoms)) < len(atoms):
            raise ValueError("an atom stands twice in the vtree")
        return cls(tuple(nodes), atoms)

    @classmethod
    def linear(cls, atoms: Sequence[str]) -> "Regions":
        """Return the vtree that splits off one atom at a time, as a hidden Markov model does."""
        tree: Any = atoms[-1]
        for atom in reversed(atoms[:-1]):
            tree = atom, tree
        return cls.nested(tree)

    @classmethod
    def balanced(cls, atoms: Sequence[str]) -> "Regions":
        """Return the shallowest vtree that keeps the atoms in this order."""
        trees: list[Any] = list(atoms)
        while len(trees) > 1:
            trees = [*zip(trees[::2], trees[1::2], strict=False), *trees[len(trees) // 2 * 2 :]]
        return cls.nested(trees[0])

    @property
    def is_vtree(self) -> bool:
        return all(len(self.splits(region)) <= 1 for region in range(len(self.nodes)))

    @property
    def depth(self) -> int:
        """Return the number of splits on the longest way from the set of all to an atom."""
        depths: list[int] = []
        for region in range(len(self.nodes)):
            depths.append(max((depths[x] + 1 for x in sum(self.splits(region), ())), default=0))
        return depths[-1]

    def shallow(self) -> "Regions":
        """Return a vtree of logarithmic depth whose sets are this one's, or differences of two."""
        halves, sizes = self.by_size(), [x.bit_count() for x in self.scopes(self.atoms)]

        def tree(node: int) -> Any:
            sides = []
            while node in halves:
                smaller, node = halves[node]
                sides.append(smaller)
            trees, weights = [*map(tree, sides), self.nodes[node]], [*(sizes[x] for x in sides), 1]
            return balanced_product(trees, weights, lambda left, right: (left, right))

        return Regions(self.nested(tree(len(self.nodes) - 1)).nodes, self.atoms)

    def by_size(self, tie: int = 0) -> dict[int, Split]:
        """Return a vtree's splits with the smaller half first, or of equal ones the half `tie`."""
        sizes, halves = [x.bit_count() for x in self.scopes(self.atoms)], {}
        for node in range(len(self.nodes)):
            for split in self.splits(node):
                one, other = split[tie], split[1 - tie]
                halves[node] = (one, other) if sizes[one] <= sizes[other] else (other, one)
        return halves

    def leaf_order(self) -> list[int]:
        """List the places of a vtree's atoms, larger subtrees first, so no prefix cuts it often."""
        halves, pending, found = self.by_size(tie=1), [len(self.nodes) - 1], []
        while pending:
            if isinstance(atom := self.nodes[node := pending.pop()], str):
                found.append(self.atoms.index(atom))
            pending += halves.get(node, ())
        return found

    def splits(self, region: int) -> tuple[Split, ...]:
        node = self.nodes[region]
        return () if isinstance(node, str) else node

    def scopes(self, order: Sequence[str]) -> list[Scope]:
        place = {atom: index for index, atom in enumerate(order)}
        scopes: list[Scope] = []
        for node in self.nodes:
            if isinstance(node, str):
                scopes.append(1 << place[node])
            else:
                scopes.append(scopes[node[0][0]] | scopes[node[0][1]])
        return scopes

    def __repr__(self) -> str:
        kind = "a vtree" if self.is_vtree else f"{len(self.nodes)} regions"
        return f"<Regions: {kind} over {len(self.atoms)} atoms>"
