"""Some kept literals with the evidence: the rules that are left for them, and their fronts."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import inf

from plp.compile.states.front import Cut, cut, sizes, two_way_share
from plp.compile.states.front_order import Order, OrderSearch
from plp.compile.states.network import Rule, Variables, by_head
from plp.compile.states.partitions import fits_partitions
from plp.compile.states.preorders import MOST_COLUMNS
from plp.compile.states.reduction import reduced
from plp.costs import Costs
from plp.ir.program import Atom, Literal

_BIASES = ((0, 0), (-1, -2), (1, 0))
"""Whether it pays to meet the sources and the goals early differs from graph to graph."""
_MARKED_BLOCKS = (2, 1)
"""In a partition, the source and the goal each count as one more atom once they are met."""


class Question:
    """Literals that are wanted `apart` need no joint distribution, and may share a front."""

    def __init__(
        self,
        rules: Sequence[Rule],
        variables: Variables,
        literals: Sequence[Literal],
        evidence: Sequence[Literal],
        costs: Costs,
        apart: bool = False,
    ) -> None:
        self._evidence, self.apart = evidence, apart
        self.targets = list(dict.fromkeys(map(abs, (*literals, *evidence))))
        self.rules = reduced(rules, self.targets, variables)
        self.order: Order | None = None
        self.seconds = inf
        """Those predicted for a front in that order, which is the best so far."""
        self._variables, self._costs = variables, costs
        self._searches, self._given = 0, len(rules)

    @cached_property
    def cut(self) -> Cut:
        return cut(self.rules, self.targets, self._variables)

    @cached_property
    def _goals(self) -> Sequence[Atom]:
        """The atoms that keep their columns to the end."""
        return list(dict.fromkeys(map(abs, self._evidence))) if self.apart else self.cut.goals

    def least_to_derive(self) -> float:
        """Return the seconds below which hardly any derivation of so many linear atoms ends."""
        atoms = sum(len(own) > 1 for own in by_head(self.rules).values())
        return self._costs.per_state * self._costs.states_per_atom ** min(atoms, 200)

    def plan(self, rival: float) -> Iterator[float]:
        """Search for orders while that takes a small share of what is at stake."""
        costs, (links, _, above), goals = self._costs, self.cut, self._goals
        yield 0.0 if self._searches else costs.per_state_rule * self._given
        if not 0 < len(goals) + self.apart <= costs.most_goals or (self.apart and above):
            return
        if not 0 < len(links) <= costs.most_links:
            return
        share, spent = two_way_share(links), 0.0
        growth = share * costs.two_way_growth + (1 - share) * costs.one_way_growth
        search = OrderSearch(links, goals, growth)
        # Partitions are fewest in the direction of the search.
        biases = (_MARKED_BLOCKS,) if share == 1 else _BIASES
        while True:
            power, place = divmod(self._searches, len(biases))
            beam = costs.first_beam * 4**power
            per_link = costs.per_beam_step + costs.per_beam_link * beam * len(links)
            spent += len(links) * per_link
            stake = min(self.seconds, rival) if self.seconds < costs.hopeless_front else 0
            if self._searches and spent > min(costs.beam_share * stake, costs.longest_beam):
                return
            order = search.run(beam, biases[place])
            self._searches += 1
            for each in (order,) if share == 1 else (order, order.reversed()):
                if (price := self._price(each)) < self.seconds:
                    self.order, self.seconds = each, price
            yield len(links) * per_link

    def _price(self, order: Order) -> float:
        if max(order.widths) + 2 * max(map(len, order.links)) > MOST_COLUMNS:
            return inf
        states = float(sizes(order, self._goals, self._costs).sum())
        states *= self._costs.sharing_a_front if self.apart else 1
        goals = [next(self._variables.new_atoms), *self._goals] if self.apart else self._goals
        is_partition = fits_partitions(order, goals)
        per_state = self._costs.per_partition if is_partition else self._costs.per_front_state
        return len(order.links) * self._costs.per_front_step + states * per_state
