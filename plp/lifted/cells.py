"""Turns the constraints on representatives into sums over numbers of individuals.

A *cell* is a kind with values for its bits. Some bits are *counted*: enough of them that every
link between two individuals reads only counted bits on one side. Cells that look alike to all
others form a *type*. Given how many there are of each type, the individuals are independent.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import islice, product
from math import prod
from typing import NamedTuple, TypeAlias

from plp.graphs import Partition
from plp.lifted.counting import Census, Kind, Product
from plp.lifted.formulas import (
    Formula,
    Variable,
    conjunction,
    distribution,
    independent_parts,
    restricted,
    variables_of,
)
from plp.lifted.representatives import Representatives, Scope

_COVERS_TRIED = 64

Bits: TypeAlias = frozenset[Hashable]
Spend: TypeAlias = Callable[[int], None]


class Cell(NamedTuple):
    kind: int
    true: Bits


class Link:
    """A constraint on two individuals that shares no coin with another."""

    def __init__(self, formula: Formula, spend: Spend) -> None:
        self._formula, self._spend = formula, spend
        self._bits = [x for x in variables_of(formula) if not x.weights]
        self.reads = tuple(frozenset(x.name for x in self._bits if x.side == i) for i in (0, 1))
        self._weights: dict[tuple[Bits, Bits], Fraction] = {}

    def weight(self, left: Bits, right: Bits) -> Fraction:
        if (true := (left & self.reads[0], right & self.reads[1])) not in self._weights:
            values = {x: x.name in true[x.side or 0] for x in self._bits}
            found = distribution(restricted(self._formula, values), (), self._spend)
            self._weights[true] = found.get((), Fraction(0))
        return self._weights[true]


Links: TypeAlias = dict[tuple[int, int], list[Link]]


def products(theory: Representatives, spend: Spend) -> Iterator[Product]:
    """Yield a product for each value of the bits about nobody. They add up to the probability."""
    shared, sizes = theory.scopes[None], [len(members) for members in theory.kinds]
    for true, weight in _values(shared, spend).items():
        given = {Variable(name): name in true for name in shared.bits}
        scopes = [_settled(theory.scopes[kind], given) for kind in range(len(sizes))]
        links = {
            kinds: [Link(part, spend) for part in _parts(formulas, given)]
            for kinds, formulas in theory.pairs.items()
        }
        groups = _independent_groups(scopes, links)
        yield Product(weight, [_best_census(sizes, *group, spend) for group in groups])


def _parts(formulas: list[Formula], given: Mapping[Variable, int]) -> list[Formula]:
    whole = conjunction(restricted(formula, given) for formula in formulas)
    return [] if whole is True else independent_parts(whole)


def _settled(scope: Scope, given: Mapping[Variable, int]) -> Scope:
    bits = {name: restricted(formula, given) for name, formula in scope.bits.items()}
    return Scope(_parts(scope.constraints, given), bits)


def _independent_groups(scopes: list[Scope], links: Links) -> list[tuple[list[Scope], Links]]:
    """Split the bits into groups that no link, coin or constraint joins."""
    joined = Partition[Hashable]()
    for scope in scopes:
        for name, formula in scope.bits.items():
            joined.unite(name, *variables_of(formula))
        for formula in scope.constraints:
            joined.unite(*variables_of(formula))
    for link in (link for found in links.values() for link in found):
        joined.unite(*link.reads[0], *link.reads[1])
    names = {joined.find(name) for scope in scopes for name in scope.bits}
    groups: dict[Hashable, tuple[list[Scope], Links]] = {}

    def group(members: Iterable[Hashable]) -> tuple[list[Scope], Links]:
        root = joined.find(next(iter(members), None))
        if (key := root if root in names else None) not in groups:
            groups[key] = [Scope([], {}) for _ in scopes], {}
        return groups[key]

    for kind, scope in enumerate(scopes):
        for name, formula in scope.bits.items():
            group([name])[0][kind].bits[name] = formula
        for formula in scope.constraints:
            group(variables_of(formula))[0][kind].constraints.append(formula)
    for kinds, found in links.items():
        for link in found:
            group(link.reads[0] | link.reads[1])[1].setdefault(kinds, []).append(link)
    return list(groups.values())


def _best_census(sizes: list[int], scopes: list[Scope], links: Links, spend: Spend) -> Census:
    own = [_values(scope, spend) for scope in scopes]
    # A cell that goes with no cell of another kind is empty. So known links cost no count.
    for (one, other), found in links.items():
        for link in found if one != other else ():
            lefts, rights = own[one], own[other]
            own[one] = {x: w for x, w in lefts.items() if any(link.weight(x, y) for y in rights)}
            own[other] = {y: w for y, w in rights.items() if any(link.weight(x, y) for x in lefts)}
    cells = {Cell(kind, x): w for kind, values in enumerate(own) for x, w in values.items()}
    plans = (_census(sizes, cells, links, counted, spend) for counted in _covers(links))
    return min(plans, key=Census.work)._replace(width=_width(sizes, links))


def _values(scope: Scope, spend: Spend) -> dict[Bits, Fraction]:
    found = distribution(conjunction(scope.constraints), list(scope.bits.values()), spend)
    return {
        frozenset(name for name, holds in zip(scope.bits, values, strict=True) if holds): weight
        for values, weight in found.items()
    }


def _width(sizes: list[int], links: Links) -> int:
    """Return about the treewidth of the ground program: the lesser side of a complete graph."""
    joined = (kinds for kinds, found in links.items() if any(all(x.reads) for x in found))
    return sum(sizes[kind] for kind in {min(kinds, key=sizes.__getitem__) for kinds in joined})


def _covers(links: Links) -> list[Bits]:
    """Return the least sets of bits that hold one side of every link."""
    sides = {tuple(sorted(x.reads, key=_spelling)) for found in links.values() for x in found}
    covers: list[Bits] = [frozenset()]
    for pair in sorted(sides, key=lambda pair: list(map(_spelling, pair))):
        grown = sorted({cover | side for cover, side in product(covers, pair)}, key=_spelling)
        least = (cover for cover in grown if not any(other < cover for other in grown))
        covers = list(islice(least, _COVERS_TRIED))
    return covers


def _spelling(bits: Bits) -> tuple[int, list[str]]:
    return len(bits), sorted(map(repr, bits))


def _census(
    sizes: list[int],
    cells: Mapping[Cell, Fraction],
    links: Links,
    counted: Bits,
    spend: Spend,
) -> Census:
    def between(cell: Cell, other: Cell, *, mutual: bool) -> Fraction:
        """Multiply the links that read only counted bits of `other`, and of `cell` or not."""
        side = int(cell.kind > other.kind)
        left, right = (other, cell) if side else (cell, other)
        weights = (
            link.weight(left.true, right.true)
            for link in links.get((left.kind, right.kind), ())
            if link.reads[1 - side] <= counted and (link.reads[side] <= counted) == mutual
        )
        return prod(weights, start=Fraction(1))

    seen_as = {cell: Cell(cell.kind, cell.true & counted) for cell in cells}
    faces = list(dict.fromkeys(seen_as.values()))
    spend(len(faces) * len(cells) // 8)
    alike = defaultdict(list)
    for face in faces:
        column = [between(cell, face, mutual=False) for cell in cells]
        alike[(*column, *(between(x, face, mutual=True) for x in faces))].append(face)
    type_of = {face: number for number, group in enumerate(alike.values()) for face in group}
    types = [group[0] for group in alike.values()]
    kinds = [Kind(size, {}) for size in sizes]
    for cell, share in cells.items():
        row = tuple(between(cell, other, mutual=False) for other in types)
        rows = kinds[cell.kind].types.setdefault(type_of[seen_as[cell]], {})
        rows[row] = rows.get(row, 0) + share
    for kind in kinds:
        kept = {t: {row: w for row, w in rows.items() if w} for t, rows in kind.types.items()}
        kind.types.clear()
        kind.types.update((t, rows) for t, rows in kept.items() if rows)
    mutual = [[between(one, other, mutual=True) for other in types] for one in types]
    return Census(kinds, mutual)
