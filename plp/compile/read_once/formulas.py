"""Finds the atoms whose rules combine only independent operands, or branch on one choice."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

from plp.costs import Costs
from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.theory import Node, Theory, literals_of


class Product(NamedTuple):
    """True where all of `literals` hold, and one of `terms` if there are any."""

    literals: Collection[Literal]
    terms: "Sequence[Product | Body]" = ()


Decision: TypeAlias = "dict[Literal, Formula]"
"""What must hold beside each literal. These are outcomes of one choice, or one and its negation."""
Formula: TypeAlias = "Product | Decision"


class _Support(NamedTuple):
    """What tells whether two formulas have a choice in common."""

    low: int
    high: int
    """Choices are numbered as they are first read, so the links of a chain have ranges apart."""
    shared: frozenset[Node] | None
    """The choices below that have several readers, or None if they were too many to list.

    An atom with several readers stands in for the other choices below it.
    """
    has_private: bool
    """Whether nothing in `shared` stands for some choice below."""


_NOTHING: frozenset[Node] = frozenset()


def read_once_formulas(
    part: Theory, unfit: Collection[Node], costs: Costs, monitor: Monitor
) -> dict[Atom, Formula]:
    """Return a formula for each atom that has one, and that rests on no cycle and nothing unfit."""
    finder = _Finder(part, {*unfit, *part.cycle_of}, costs)
    formulas = {}
    for atom, bodies in part.bodies.items():
        if not atom % 64:
            monitor.check()
        if (formula := finder.define(atom, bodies)) is not None:
            formulas[atom] = formula
    return formulas


def literals_in(formula: Formula) -> Iterable[Literal]:
    if isinstance(formula, dict):
        return chain(formula, *map(literals_in, formula.values()))
    found = list(formula.literals)
    for term in formula.terms:
        found += literals_in(term) if isinstance(term, Product) else term
    return found


class _Finder:
    def __init__(self, part: Theory, unfit: set[Node], costs: Costs) -> None:
        self._part, self._unfit, self._costs = part, unfit, costs
        free = (bodies for atom, bodies in part.bodies.items() if atom not in unfit)
        self._uses = Counter(part.nodes(chain.from_iterable(map(literals_of, free))))
        self._budget = costs.shared_per_literal * (self._uses.total() + 10_000)
        self._supports: dict[Node, _Support] = {}
        self._unions: dict[tuple[frozenset[Node], ...], frozenset[Node]] = {}
        self._conjunctions: dict[Literal, Body] = {}
        """The bodies that may stand in place of their atoms."""

    def define(self, atom: Atom, bodies: Sequence[Body]) -> "Formula | None":
        nodes = self._part.nodes(literals_of(bodies))
        if atom in self._unfit or not self._unfit.isdisjoint(nodes):
            self._unfit.add(atom)
            return None
        supports = self._supports
        for node in nodes:
            if node not in supports:
                own = frozenset((node,)) if self._uses[node] > 1 else _NOTHING
                supports[node] = _Support(len(supports), len(supports), own, not own)
        product = _factor(bodies, self._costs.deepest_factoring)
        formula: Formula | None = product
        if not (support := self._union(literals_in(product), apart=True)):
            formula = self._decision(list(map(self._expanded, bodies)), self._costs.deepest_tree)
            support = self._union(set(literals_of(bodies)), apart=False) if formula else None
        if not support:
            self._unfit.add(atom)
            return None
        low, high, shared, has_private = support
        if has_private and self._uses[atom] > 1:
            shared = None if shared is None else self._united((shared, frozenset((atom,))))
            support = _Support(low, high, shared, False)
        elif len(bodies) == 1:
            self._conjunctions[atom] = bodies[0]
        supports[atom] = support
        return formula

    def _union(self, literals: Iterable[Literal], *, apart: bool) -> _Support | None:
        """Unite the literals' supports, or return None if they must be `apart` and may overlap."""
        supports = list(map(self._supports.__getitem__, self._part.nodes(literals)))
        if len(supports) == 1:
            return supports[0]
        lows, highs, sets, private = zip(*supports, strict=True)
        shared = None if None in sets else self._united(tuple(filter(None, sets)))
        if apart and shared is not None and len(shared) < sum(map(len, sets)):
            return None
        ranges = sorted(zip(lows, highs, strict=True)) if apart and shared is None else ()
        if any(one[1] >= other[0] for one, other in pairwise(ranges)):
            return None
        return _Support(min(lows), max(highs), shared, any(private))

    def _united(self, sets: tuple[frozenset[Node], ...]) -> frozenset[Node] | None:
        """Return the union, or None once the budget is spent. Equal unions are one object."""
        if len(sets) < 2:
            return sets[0] if sets else _NOTHING
        if sets not in self._unions and self._budget > 0:
            self._budget -= sum(map(len, sets))
            union = _NOTHING.union(*sets)
            self._unions[sets] = self._unions.setdefault((union,), union)
        return self._unions.get(sets)

    def _expanded(self, body: Body) -> Body:
        """Put bodies in place of their atoms, so that the outcomes in them can be branched on."""
        literals = list(body)
        for literal in literals:
            if len(literals) > self._costs.deepest_tree:
                return body
            literals += self._conjunctions.get(literal, ())
        return tuple(dict.fromkeys(x for x in literals if x not in self._conjunctions))

    def _formula(self, bodies: Sequence[Body], depth: int) -> "Formula | None":
        if () in bodies:
            return Product(())
        product = _factor(bodies, self._costs.deepest_factoring)
        is_apart = self._union(literals_in(product), apart=True)
        return product if is_apart else self._decision(bodies, depth)

    def _decision(self, bodies: Sequence[Body], depth: int) -> "Decision | None":
        """Branch on a choice that every body reads, and that nothing else in them rests on."""
        part = self._part
        common = set(part.nodes(bodies[0])).difference(part.bodies.keys() & map(abs, bodies[0]))
        for body in bodies:
            if not (common := common.intersection(part.nodes(body))):
                return None
        choice = max(common, key=lambda node: self._supports[node].low)
        rests: defaultdict[Literal, list[Body]] = defaultdict(list)
        for body in bodies:
            place = part.nodes(body).index(choice)
            rests[body[place]].append(body[:place] + body[place + 1 :])
        others = {literal for own in rests.values() for literal in literals_of(own)}
        if not depth or (min(rests) < 0 and len(set(map(abs, rests))) > 1):
            return None
        if not all(self._union((choice, literal), apart=True) for literal in others):
            return None
        decision = {}
        for literal, own in rests.items():
            if (formula := self._formula(own, depth - 1)) is None:
                return None
            decision[literal] = formula
        return decision


def _factor(bodies: Sequence[Body], depth: int) -> Product:
    """Pull the literals that several bodies share out of them."""
    if len(bodies) == 1:
        return Product(bodies[0])
    common = set(bodies[0]).intersection(*bodies[1:])
    if common:
        bodies = [tuple([literal for literal in body if literal not in common]) for body in bodies]
        if () in bodies:
            return Product(common)
    if not depth or len(set(literals_of(bodies))) == sum(map(len, bodies)):
        return Product(common, bodies)
    counts = Counter(literals_of(bodies))
    groups = defaultdict(list)
    for body in bodies:
        groups[max(body, key=lambda literal: (counts[literal], literal))].append(body)
    return Product(common, [_factor(group, depth - 1) for group in groups.values()])
