"""The four polynomials of a distribution over atoms, and how a small one is written out.

Each is the sum, over all assignments, of the probability times a factor for each atom:

    kind         if false   if true
    network      x-bar      x
    likelihood   1 - x      x
    generating   1          x
    fourier      1/2        1/2 - x
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from plp.errors import LimitError, TermTypeError
from plp.hints import Hint

Kind: TypeAlias = Literal["network", "likelihood", "generating", "fourier"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Monomial: TypeAlias = int
"""A set of variables, as bits. Those of a network polynomial are every x, then every x-bar."""

MOST_TERMS = 4096
WHEN_TOO_LONG = Hint("name fewer atoms", "evaluate the polynomial at a point with {at}")
_CANCELLED = 1e-14
_LINES = {
    "likelihood": ((1, -1), (0, 1)),
    "generating": ((1, 0), (0, 1)),
    "fourier": ((0.5, 0), (0.5, -1)),
}
"""The constant and the slope of an atom's factor if it is false, and if it is true."""


def checked_kind(kind: Kind) -> Kind:
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
    return kind


def arity(kind: Kind, atoms: int) -> int:
    return 2 * atoms if kind == "network" else atoms


def check_point(kind: Kind, atoms: int, point: Sequence[Any]) -> None:
    if len(point) != arity(kind, atoms):
        each = "every x, then every x-bar" if kind == "network" else "one for each atom"
        message = f"the {kind} polynomial takes {arity(kind, atoms)} numbers, not {len(point)}"
        raise TermTypeError(message, hint=f"give {each}")
    if not all(map(math.isfinite, point)):
        raise TermTypeError("a polynomial takes finite numbers")


def factors(kind: Kind, point: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Return each atom's factor if false and if true, at a point of numbers or expressions."""
    if kind == "network":
        return list(zip(point[len(point) // 2 :], point, strict=False))
    (a, b), (c, d) = _LINES[kind]
    return [(a + b * x, c + d * x) for x in point]


def too_many_terms() -> LimitError:
    return LimitError(f"the polynomial has more than {MOST_TERMS:,} terms", hint=WHEN_TOO_LONG)


class Terms(NamedTuple):
    """A polynomial written out. Variable `x1` belongs to the first of `atoms`."""

    kind: Kind
    atoms: Sequence[str]
    coefficients: Mapping[Monomial, float]

    @classmethod
    def of(cls, kind: Kind, atoms: Sequence[str], table: Mapping[int, float]) -> "Terms":
        """Write a polynomial out from the probability of each set of true atoms."""
        count = len(atoms)
        if kind == "network":
            every = (1 << count) - 1
            return cls(kind, atoms, {true | (every ^ true) << count: table[true] for true in table})
        terms = {
            true: (p, p) for true, p in table.items()
        }  # beside each, what it would be unsigned
        for bit in (1 << place for place in range(count)):
            sums: defaultdict[Monomial, list[float]] = defaultdict(lambda: [0.0, 0.0])
            for key, (value, size) in terms.items():
                line = _LINES[kind][bool(key & bit)]
                for monomial, factor in zip((key & ~bit, key | bit), line, strict=True):
                    sums[monomial][0] += factor * value
                    sums[monomial][1] += abs(factor) * size
            terms = {
                key: (v, size) for key, (v, size) in sums.items() if abs(v) > _CANCELLED * size
            }
            if len(terms) > MOST_TERMS:
                raise too_many_terms()
        return cls(kind, atoms, {monomial: value for monomial, (value, _) in terms.items()})

    def listed(self) -> list[tuple[float, list[str]]]:
        """List the coefficients and their variables as a truth table would. `~x1` is x1-bar."""
        count = len(self.atoms)
        names = [
            (1 << i + count * bar, f"{'~' * bar}x{i + 1}") for i in range(count) for bar in (0, 1)
        ]
        order = sorted(self.coefficients, key=lambda key: [key >> i & 1 for i in range(count)])
        return [(self.coefficients[key], [x for bit, x in names if key & bit]) for key in order]

    def __repr__(self) -> str:
        text = "".join(
            f" {'-' if value < 0 else '+'} {' '.join([f'{abs(value):.12g}', *names])}"
            for value, names in self.listed()
        )
        return text.removeprefix(" + ").lstrip() or "0"
