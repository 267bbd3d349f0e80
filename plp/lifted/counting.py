"""Sums over how many individuals are of each type, with as many digits as cancellation takes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from functools import cache, lru_cache, partial
from itertools import accumulate
from math import comb, prod
from operator import add, mul, sub
from typing import Any, NamedTuple, TypeAlias

from plp.limits import Monitor

Counts: TypeAlias = tuple[int, ...]
Number: TypeAlias = Any
"""A `Decimal` or a `Residue`."""

_GOOD_DIGITS, _FIRST_DIGITS = 20, 57
_DIGITS_THAT_SUGGEST_ZERO = 8 * _FIRST_DIGITS
_POWERS_KEPT = 1 << 14
_PRIME = 2**255 - 19


class Kind(NamedTuple):
    size: int
    types: dict[int, dict[tuple[Fraction, ...], Fraction]]
    """For each type, the weight of each cell, by its factor for another individual of each type."""


class Census(NamedTuple):
    """A weighted count, as a sum over the numbers of individuals of each type."""

    kinds: list[Kind]
    mutual: list[list[Fraction]]
    """The factor for each unordered pair of individuals, by their types."""
    width: int = 0

    def work(self) -> int:
        """Return about how many products and powers the sum takes."""
        states, steps, size, used = 1, 0, 0, set[int]()
        for kind in (kinds := self.in_order()):
            if not kind.types:
                return 0
            splits = comb(kind.size + len(kind.types) - 1, kind.size)
            steps += len(kind.types) * states if kind is kinds[-1] else splits * (states + 2)
            steps += sum(map(len, kind.types.values())) * len(self.mutual)
            if len(kind.types) > 1:
                size, used = size + kind.size, used.union(kind.types)
                states = min(states * splits, comb(size + len(used) - 1, size))
        return states * (steps + len(self.mutual) ** 2)

    def in_order(self) -> list[Kind]:
        """Return the kinds with that of most splits last, where the others leave it only one."""
        return sorted(self.kinds, key=lambda x: comb(x.size + len(x.types), x.size))

    def has_signs(self) -> bool:
        weights = (w for kind in self.kinds for rows in kind.types.values() for w in rows.values())
        return any(weight < 0 for weight in weights)


class Product(NamedTuple):
    weight: Fraction
    censuses: list[Census]


class Residue:
    """A fraction modulo a large prime, which tells a sum of zero from one that nearly cancels."""

    def __init__(self, value: int) -> None:
        self.value = value % _PRIME

    def __add__(self, other: "Residue") -> "Residue":
        return Residue(self.value + other.value)

    def __mul__(self, other: "Residue") -> "Residue":
        return Residue(self.value * other.value)

    def __truediv__(self, other: "Residue") -> "Residue":
        return self * other**-1

    def __pow__(self, exponent: int) -> "Residue":
        return Residue(pow(self.value, exponent, _PRIME))


def wide_context(digits: int = _FIRST_DIGITS) -> Context:
    return Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX)


def work(products: Iterable[Product]) -> int:
    return sum(census.work() for product in products for census in product.censuses)


def total(products: Sequence[Product], monitor: Monitor) -> Decimal:
    """Return the sum, right to 20 significant digits."""

    def summed(number: Callable[[int], Number], sum_of: Callable[[Census], Number]) -> Number:
        terms = (
            prod(map(sum_of, censuses), start=number(weight.numerator) / number(weight.denominator))
            for weight, censuses in products
        )
        return sum(terms, number(0))

    def signed(census: Census) -> Number:
        latest[id(census)] = _sum(census, Decimal, monitor)
        return latest[id(census)]

    def modular(census: Census) -> Number:
        return _sum(census, Residue, monitor)

    def unsigned(census: Census) -> Number:
        return _sum(census, _absolute, monitor) if census.has_signs() else latest[id(census)]

    # A power multiplies the rounding of its base by its exponent, at most the number of pairs.
    sizes = (sum(kind.size for kind in x.kinds) for _, censuses in products for x in censuses)
    guard = _GOOD_DIGITS + len(str(work(products) + sum(10 * size**2 for size in sizes)))
    latest: dict[int, Decimal] = {}
    digits = _FIRST_DIGITS
    with localcontext(wide_context()) as context:
        value: Decimal = summed(Decimal, signed)
        magnitude = summed(_absolute, unsigned)
        while value < magnitude.scaleb(guard - digits):
            if digits == _DIGITS_THAT_SUGGEST_ZERO and not summed(Residue, modular).value:
                return Decimal(0)
            context.prec = digits = 2 * digits
            value = summed(Decimal, signed)
    return value


def _absolute(value: int) -> Decimal:
    return Decimal(abs(value))


def _sum(census: Census, number: Callable[[int], Number], monitor: Monitor) -> Number:
    if not all(kind.types for kind in census.kinds):
        return number(0)
    zero, one, kinds, width = number(0), number(1), census.in_order(), len(census.mutual)
    sizes = map(number, range(1, max(kind.size for kind in kinds) + 1))
    factorials = list(accumulate(sizes, mul, initial=one))
    inverse = cache(lambda n: one / factorials[n])

    def exact(x: Fraction) -> Number:
        return number(x.numerator) / number(x.denominator)

    @cache
    def powers_of(x: Fraction) -> Callable[[int], Number]:
        return lru_cache(_POWERS_KEPT)(partial(pow, exact(x)))

    def factors(row: Sequence[Fraction]) -> list[tuple[int, Callable[[int], Number]]]:
        return [(t, powers_of(x)) for t, x in enumerate(row) if x != 1]

    cells = [
        {t: [(exact(w), factors(row)) for row, w in rows.items()] for t, rows in kind.types.items()}
        for kind in kinds
    ]
    mutual = [(s, t, x) for s, row in enumerate(census.mutual) for t, x in factors(row[: s + 1])]
    splits = [list(_splits(kind.size, list(kind.types), width)) for kind in kinds]
    totals = {(0,) * width}
    for ways in splits:
        totals = {tuple(map(add, counts, way)) for counts in totals for way in ways}
    last, result = set(splits[-1]), zero

    def alone(kind: int, counts: Counts) -> dict[int, Number]:
        """Return the weight of one individual of each type, among so many."""
        found = {}
        for t, rows in cells[kind].items():
            found[t] = zero
            for weight, row in rows if counts[t] else ():
                powers = (power(n) for s, power in row if (n := counts[s] - (s == t)))
                found[t] += prod(powers, start=weight)
        return found

    def together(weights: dict[int, Number], way: Counts) -> Number:
        return prod((x**n * inverse(n) for t, x in weights.items() if (n := way[t])), start=one)

    for counts in sorted(totals):
        monitor.check()
        left = {counts: one}
        for kind, ways in enumerate(splits[:-1]):
            monitor.check()
            weights, after = alone(kind, counts), defaultdict[Counts, Number](lambda: zero)
            for way in ways:
                share = together(weights, way)
                for rest, weight in left.items():
                    if min(remaining := tuple(map(sub, rest, way))) >= 0:
                        after[remaining] += weight * share
            left = after
        weights = alone(-1, counts)
        term = sum((x * together(weights, way) for way, x in left.items() if way in last), zero)
        pairs = ((x, counts[s] * counts[t] if s != t else comb(counts[s], 2)) for s, t, x in mutual)
        result += prod((power(n) for power, n in pairs if n), start=term)
    return prod((factorials[kind.size] for kind in kinds), start=result)


def _splits(size: int, types: list[int], width: int) -> Iterator[Counts]:
    """Yield the ways to share so many individuals among some of the types."""
    first, *others = types
    for count in range(size + 1) if others else (size,):
        for rest in _splits(size - count, others, width) if others else [(0,) * width]:
            yield (*rest[:first], count, *rest[first + 1 :])
