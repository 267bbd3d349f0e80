"""From a CNF to the vtree of its SDD, and the node at which each clause is conjoined."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from plp.compile.elimination import Graph, eliminate, positions
from plp.compile.offers import Shape
from plp.compile.sdd.shapes import Forest, Vertex, around_shape, under_spine
from plp.compile.sdd.vtree import Node, VtreeBuilder
from plp.compile.sdd.worker import Clause, Group, Schedule
from plp.costs import Costs
from plp.limits import Monitor
from plp.theory.cnf.clauses import Cnf, CnfLiteral

_STATES_OF_CYCLIC_ATOM = 4
"""A guess at the values of such an atom: false, or true with the support that it has so far."""


class SddPlan:
    """`width` and `entries` predict what running the `schedule` will cost.

    The variables of a group exclude each other, so they are one vertex of the graph and one subtree
    of the vtree. The vtree starts with the variables of `top`, each the left child of the next node
    on its right spine; or, restricted to the variables of `shape`, it is that tree.
    """

    def __init__(
        self,
        cnf: Cnf,
        implied: Iterable[Group],
        costs: Costs,
        monitor: Monitor,
        top: Sequence[CnfLiteral] = (),
        shape: Shape = (),
    ) -> None:
        self._costs = costs
        self._groups = [*((group, True) for group in cnf.exactly_one), *implied]
        self._members = [[abs(x) for x in group] for group, _ in self._groups]
        grouped = set(chain(*self._members))
        self._members += ([x] for x in range(1, cnf.size + 1) if x not in grouped)
        self._vertex = {x: vertex for vertex, own in enumerate(self._members) for x in own}
        self._known = known = {clause[0] for clause in cnf.clauses if len(clause) == 1}
        for group, _ in self._groups:
            if not known.isdisjoint(group):
                known.update([-x for x in group if x not in known])
        self._clauses = [
            *((literal,) for literal in known),
            *(self._undecided(clause) for clause in cnf.clauses if known.isdisjoint(clause)),
        ]
        self._rules = {head: bodies for cycle in cnf.cycles for head, bodies in cycle.items()}
        self._sizes = self._values()
        scopes = self._scopes()
        spine = [self._vertex[variable] for variable in top]
        plan = eliminate(self._sizes, scopes, costs, monitor, costs.per_sdd_entry, last=spine)
        if shape:
            self._forest = around_shape(plan, scopes, shape, self._vertex)
        else:
            self._forest = under_spine(plan, spine)
        if top or shape:
            order = [vertex for vertex in self._forest.order if vertex < len(self._sizes)]
            plan = Graph(self._sizes, scopes).eliminate(order)
        self.width, self.entries = plan.width, plan.entries

    def schedule(self) -> Schedule:
        builder = VtreeBuilder()
        own, top = self._plant(builder, self._forest)
        rank = positions(list(self._forest.order))
        clauses: defaultdict[Node, list[Clause]] = defaultdict(list)
        for clause, anchors in zip(self._clauses, self._anchors, strict=True):
            home = top[min(anchors, key=rank.__getitem__, default=-1)]
            clauses[own[self._vertex[abs(clause[0])]] if len(clause) == 1 else home].append(clause)
        solved: defaultdict[Node, list[CnfLiteral]] = defaultdict(list)
        for head in self._rules:
            solved[top[self._vertex[head]]].append(head)
        groups = {own[vertex]: group for vertex, group in enumerate(self._groups)}
        return Schedule(builder.build(), dict(clauses), groups, self._rules, dict(solved))

    def _undecided(self, clause: Clause) -> Clause:
        return tuple([literal for literal in clause if -literal not in self._known])

    def _values(self) -> list[int]:
        """Return the number of values that the unit clauses leave each vertex."""
        known = self._known
        sizes = [
            max(sum(-x not in known for x in group) + (not whole and known.isdisjoint(group)), 1)
            for group, whole in self._groups
        ]
        for (variable,) in self._members[len(sizes) :]:
            is_known = variable in known or -variable in known
            sizes.append(_STATES_OF_CYCLIC_ATOM if variable in self._rules else 2 - is_known)
        return sizes

    def _scopes(self) -> list[Collection[Vertex]]:
        """Return the cliques of the graph, and note the vertices that each clause hangs from.

        A long clause is no clique: it is satisfied or not, and that one bit travels to a hub. The
        hub of a gate's clause is the gate's output, and any other clause gets a vertex of its own.
        """
        vertex, sizes = self._vertex, self._sizes
        each = [dict.fromkeys([vertex[abs(x)] for x in clause]) for clause in self._clauses]
        pairs = {frozenset(vertices) for vertices in each if len(vertices) == 2}
        scopes: dict[frozenset[Vertex], None] = {}
        self._anchors: list[Collection[Vertex]] = []
        hubs = set()
        for vertices in each:
            if len(vertices) <= self._costs.long_clause:
                scopes[frozenset(vertices)] = None
                self._anchors.append(vertices)
                continue
            hub, *others = vertices
            if all(frozenset((hub, other)) in pairs for other in others):
                hubs.add(hub)
            else:
                hub = len(sizes)
                sizes.append(2)
                scopes.update((frozenset((hub, other)), None) for other in vertices)
            self._anchors.append([hub])
        for hub in hubs:
            sizes[hub] += 1
        for head, bodies in self._rules.items():
            scopes.update((frozenset(vertex[abs(x)] for x in (head, *b)), None) for b in bodies)
        return list(scopes)

    def _plant(
        self, builder: VtreeBuilder, forest: Forest
    ) -> tuple[dict[Vertex, Node], dict[Vertex, Node]]:
        """Make each vertex a left child, with everything below it in the forest to its right.

        Return the subtree of each vertex, and the node above both it and what is below it.
        """
        below: list[list[Node]] = [[] for _ in range(len(forest.order) + 1)]  # the last for roots
        own: dict[Vertex, Node] = {}
        top: dict[Vertex, Node] = {}
        for vertex in forest.order:
            if nodes := below[vertex]:
                nodes = [(builder.balanced if vertex in forest.fixed else builder.beside)(nodes)]
            if vertex < len(self._members):
                own[vertex] = builder.balanced(list(map(builder.leaf, self._members[vertex])))
                nodes.insert(0, own[vertex])
            if nodes:
                top[vertex] = builder.balanced(nodes)
                below[forest.parent[vertex]].append(top[vertex])
        top[-1] = builder.beside(below[-1])
        for vertex in reversed(forest.order):
            top.setdefault(vertex, top[forest.parent[vertex]])
        return own, top
