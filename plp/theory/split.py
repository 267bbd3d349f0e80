"""Cut a simplified program into the parts that can be compiled one by one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from plp.ir.program import Atom, Literal
from plp.theory.rewrites.simplify import Simplified
from plp.theory.stratify import literals_of
from plp.theory.theory import Part

Node = Atom
"""An atom that has rules, or the first outcome of a choice, which stands for the whole choice."""


class Partition:
    """Disjoint sets of integers (union-find)."""

    def __init__(self) -> None:
        self._parent: dict[int, int] = {}

    def find(self, member: int) -> int:
        parent = self._parent
        while (above := parent.get(member)) is not None:
            parent[member] = member = parent.get(above, above)
        return member

    def unite(self, one: int, other: int) -> None:
        one, other = self.find(one), self.find(other)
        if one != other:
            self._parent[other] = one


class Dependencies:
    """What each atom of a simplified program rests on."""

    def __init__(self, program: Simplified) -> None:
        self.program = program
        self._first = {outcome: choice[0] for outcome, choice in program.choice_of.items()}
        self._position = {atom: index for index, atom in enumerate(program.bodies)}
        self._cycle_from = {cycle[0]: cycle for cycle in program.cycles}
        self._direct: dict[Node, Collection[Node]] = {}

    def nodes(self, literals: Iterable[Literal]) -> list[Node]:
        atoms = list(map(abs, literals))
        return list(map(self._first.get, atoms, atoms))

    def direct(self, node: Node) -> Collection[Node]:
        if node not in self._position:
            return ()
        if node not in self._direct:
            self._direct[node] = set(self.nodes(literals_of(self.program.bodies[node])))
        return self._direct[node]

    def cone(self, literals: Iterable[Literal]) -> set[Node]:
        """The nodes of these literals, and all that they depend on."""
        found = set(self.nodes(literals))
        queue = list(found)
        for node in queue:
            if node in self._position:
                new = [other for other in self.direct(node) if other not in found]
                found.update(new)
                queue += new
        return found

    def independent_parts(self, evidence: Sequence[Literal], kept: Sequence[Literal]) -> list[Part]:
        """The connected pieces of the cone of these literals."""
        pieces = Partition()
        reached_from: dict[Node, Node] = {}
        for root in self.nodes([*evidence, *kept]):
            queue, met = [root], set()
            for node in queue:
                if node in reached_from:
                    met.add(reached_from[node])
                else:
                    reached_from[node] = root
                    queue += self.direct(node)
            for other in met:
                pieces.unite(other, root)
        piece_of = {root: pieces.find(root) for root in set(reached_from.values())}
        members: defaultdict[Node, tuple[list[int], ...]] = defaultdict(lambda: ([], [], []))
        for node, root in reached_from.items():
            members[piece_of[root]][0].append(node)
        for index, literals in ((1, evidence), (2, kept)):
            for literal, node in zip(literals, self.nodes(literals), strict=True):
                members[piece_of[reached_from[node]]][index].append(literal)
        return [self.part(*piece) for piece in members.values()]

    def part(
        self, nodes: Collection[Node], evidence: Sequence[Literal], kept: Sequence[Literal]
    ) -> Part:
        """The part made of `nodes`, which hold all that they depend on."""
        program = self.program
        atoms = sorted(filter(self._position.__contains__, nodes), key=self._position.__getitem__)
        return Part(
            {atom: program.bodies[atom] for atom in atoms},
            [self._cycle_from[atom] for atom in atoms if atom in self._cycle_from],
            [program.choice_of[node] for node in nodes if node not in self._position],
            evidence,
            kept,
            program.names,
        )
