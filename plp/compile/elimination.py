"""Orders in which to eliminate variables: the one source of vtrees and of join orders."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from heapq import heapify, heappop, heappush
from importlib.util import find_spec
from itertools import chain, combinations, count
from math import inf, log2
from random import Random
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from plp.compile.min_fill import min_fill_order
from plp.costs import Costs
from plp.limits import Monitor

if TYPE_CHECKING:
    import goatd

Order = list[int]

_HOPELESS_ENTRIES = 2.0**200


class Elimination(NamedTuple):
    """An elimination order, and the tree decomposition that it stands for."""

    order: Order
    parent: list[int]
    """The first to go among a variable's neighbours when it is eliminated; -1 for a root."""
    width: int
    """The most neighbours that a variable has when it is eliminated."""
    entries: float
    """The value combinations of all bags together."""


class Graph:
    """Variables, with an edge wherever two share a scope. One of a single value has no edges."""

    def __init__(self, sizes: Sequence[int], scopes: Sequence[Collection[int]]) -> None:
        self.sizes = sizes
        self.bits = [log2(size) for size in sizes]
        self.scopes = scopes
        if 1 in sizes:
            self.scopes = [[v for v in scope if sizes[v] > 1] for scope in scopes]

    @cached_property
    def edges(self) -> list[tuple[int, int]]:
        return list({pair for scope in self.scopes for pair in combinations(sorted(scope), 2)})

    def neighbours(self) -> list[set[int]]:
        near: list[set[int]] = [set() for _ in self.sizes]
        for a, b in self.edges:
            near[a].add(b)
            near[b].add(a)
        return near

    def eliminate(self, order: Order) -> Elimination:
        position = positions(order)
        later: list[set[int]] = [set() for _ in order]
        for scope in self.scopes:
            if scope:
                later[min(scope, key=position.__getitem__)].update(scope)
        parent = [-1] * len(order)
        width, entries = 0, 0.0
        for variable in order:
            bag = later[variable]
            bag.discard(variable)
            width = max(width, len(bag))
            bits = self.bits[variable] + sum(map(self.bits.__getitem__, bag))
            entries += 2.0**bits if bits < 200 else _HOPELESS_ENTRIES
            if bag:
                parent[variable] = above = min(bag, key=position.__getitem__)
                if len(bag) > len(later[above]):
                    bag, later[above] = later[above], bag
                later[above] |= bag
                later[variable] = set()
        return Elimination(order, parent, width, entries)


def positions(order: Order) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def eliminate(
    sizes: Sequence[int],
    scopes: Sequence[Collection[int]],
    costs: Costs,
    monitor: Monitor,
    seconds_per_entry: float,
    last: Collection[int] = (),
) -> Elimination:
    """Find a good order to eliminate variables of these sizes, those of `last` at the end."""
    graph = Graph(sizes, scopes)

    class Priced(NamedTuple):
        elimination: Elimination
        seconds: float

    def price(order: Order, _: float) -> Priced:
        elimination = graph.eliminate(order)
        return Priced(elimination, elimination.entries * seconds_per_entry)

    search = Search(graph, price, costs, monitor, last)
    search.run()
    return search.best.elimination


class Costed(Protocol):
    @property
    def seconds(self) -> float: ...


Candidate = TypeVar("Candidate", bound=Costed)


class Search(Generic[Candidate]):
    """Starts with one quick order. `price` gets an order and the seconds to beat, past which it
    may give up."""

    def __init__(
        self,
        graph: Graph,
        price: Callable[[Order, float], Candidate],
        costs: Costs,
        monitor: Monitor,
        last: Collection[int] = (),
    ) -> None:
        self._price, self._costs, self._monitor = price, costs, monitor
        self._round = costs.per_edge * (sum(len(scope) ** 2 + 4 for scope in graph.scopes) + 50)
        self._orders = _constrained_orders(graph, costs, last) if last else _orders(graph, costs)
        self._spent, first = next(self._orders)
        self._patience: float = costs.rounds_without_gain
        self.best = price(first(), inf)

    @property
    def spent(self) -> float:
        """The nominal seconds of the search so far."""
        return self._spent * self._round

    def run(self, rival: float = inf) -> None:
        """Search on for a share of the seconds that the best, or else a rival way, would take."""
        costs = self._costs
        for rounds, make in self._orders:
            allowed = costs.search_share * min(self.best.seconds, rival)
            if self.best.seconds > costs.hopeless:
                allowed = min(allowed, costs.hopeless_search)
            spent = self._spent + rounds
            if spent * self._round > min(allowed, costs.longest_search) or spent > self._patience:
                self._orders = chain([(rounds, make)], self._orders)
                return
            self._monitor.check()
            self._spent = spent
            candidate = self._price(make(), self.best.seconds)
            if candidate.seconds < self.best.seconds:
                self.best, self._patience = candidate, 2 * spent + costs.rounds_without_gain


def _orders(graph: Graph, costs: Costs) -> Iterator[tuple[float, Callable[[], Order]]]:
    """Yield ways to make an order, likeliest first, each with its cost in rounds of min-fill."""
    size = len(graph.sizes)
    if size < 4:
        yield 0, lambda: list(range(size))
        return
    if not find_spec("goatd"):  # it has no wheel for some platforms
        yield from _orders_in_python(graph, costs)
    import goatd

    native = goatd.Graph(size, graph.edges)
    if size > costs.widest_search:
        # Min-fill takes minutes on a graph that is both large and wide; min-degree does not.
        quick = goatd.decompose(native, order="mindegree", budget_ms=200 + size // 100)
        if quick.treewidth > costs.widest_search:
            yield 0, lambda: list(range(size))
            yield 1, lambda: _frontier_order(graph, Random(0))
            return

    def decomposed(**options: Any) -> Callable[[], Order]:
        return lambda: _order_of(goatd.decompose(native, **options))

    yield 0, decomposed(order="minfill")
    yield 1, lambda: list(range(size))
    random = Random(0)
    for seed in count(1):
        yield 1, lambda: _frontier_order(graph, random)
        yield 1, decomposed(order="minfill", seed=seed)
        if len(set(graph.sizes) - {1}) > 1:
            yield 2, lambda: _lightest_bag_order(graph, costs, random, ())
        if seed.bit_count() == 1:
            yield costs.portfolio_rounds, decomposed(order="portfolio", seed=seed - 1)


def _orders_in_python(graph: Graph, costs: Costs) -> Iterator[tuple[float, Callable[[], Order]]]:
    random = Random(0)

    def min_fill() -> Order:
        return min_fill_order(graph.neighbours(), costs.widest_search, random)

    yield 0, min_fill
    yield 1, lambda: list(range(len(graph.sizes)))
    while True:
        yield 1, lambda: _frontier_order(graph, random)
        yield 2, min_fill
        yield 2, lambda: _lightest_bag_order(graph, costs, random, ())


def _constrained_orders(
    graph: Graph, costs: Costs, last: Collection[int]
) -> Iterator[tuple[float, Callable[[], Order]]]:
    random = Random(0)
    while True:
        yield 2, lambda: _lightest_bag_order(graph, costs, random, last)


def _order_of(decomposition: "goatd.TreeDecomposition") -> Order:
    """Each variable goes at the bag nearest to the root that holds it."""
    bags = decomposition.bags
    near: list[list[int]] = [[] for _ in bags]
    for a, b in decomposition.edges:
        near[a].append(b)
        near[b].append(a)
    seen = [False] * len(bags)
    downward: dict[int, None] = {}
    for root in reversed(range(len(bags))):
        stack = [root]
        while stack:
            bag = stack.pop()
            if not seen[bag]:
                seen[bag] = True
                downward.update(dict.fromkeys(bags[bag]))
                stack += near[bag]
    return list(reversed(downward))


def _frontier_order(graph: Graph, random: Random) -> Order:
    """Sweep across the graph behind one narrow frontier, so that no two large tables ever meet."""
    near = graph.neighbours()
    unreached = [set(others) for others in near]
    reached = [False] * len(near)
    done: dict[int, None] = {}
    tie = count(0, random.choice((1, -1)))
    frontier: list[tuple[float, int, int]] = []

    def offer(variable: int) -> None:
        growth = sum(map(graph.bits.__getitem__, unreached[variable])) - graph.bits[variable]
        heappush(frontier, (growth, next(tie), variable))

    def reach(variable: int) -> None:
        reached[variable] = True
        offer(variable)
        for other in near[variable]:
            unreached[other].discard(variable)
            if reached[other] and other not in done and len(unreached[other]) < 16:
                offer(other)

    for start in random.sample(range(len(near)), len(near)):
        if not reached[start]:
            reach(_farthest(near, start))
        while frontier:
            variable = heappop(frontier)[2]
            if variable not in done:
                done[variable] = None
                for other in list(unreached[variable]):
                    reach(other)
    return list(done)


def _farthest(near: Sequence[set[int]], start: int) -> int:
    seen, queue = {start}, [start]
    for variable in queue:
        queue += near[variable] - seen
        seen |= near[variable]
    return queue[-1]


def _lightest_bag_order(graph: Graph, costs: Costs, random: Random, last: Collection[int]) -> Order:
    """Always eliminate the variable that leaves the smallest table, give or take some noise."""
    near = graph.neighbours()
    late = set(last)
    noise = [random.random() - random.random() * bits for bits in graph.bits]
    weight = [sum(map(graph.bits.__getitem__, others)) for others in near]

    def rank(variable: int) -> tuple[bool, float, int]:
        return variable in late, weight[variable] + noise[variable], variable

    queue = [rank(variable) for variable in range(len(near))]
    heapify(queue)
    done: dict[int, None] = {}
    while queue:
        entry = heappop(queue)
        variable = entry[2]
        if variable in done or entry != rank(variable):
            continue
        if len(near[variable]) > costs.widest_search:
            return [*done, *sorted(set(range(len(near))) - set(done), key=rank)]
        done[variable] = None
        for other in near[variable]:
            added = near[variable] - near[other] - {other}
            near[other] |= added
            near[other].remove(variable)
            weight[other] += sum(map(graph.bits.__getitem__, added)) - graph.bits[variable]
            heappush(queue, rank(other))
    return list(done)
