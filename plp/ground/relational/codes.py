"""Each ground term as a 64-bit code, which is equal just where the terms are.

An integer below `LARGEST` is its own code, and a float is its bits less a constant. The other terms
are numbered from `_FIRST_SYMBOL`. Both of these ranges lie among the bits that would mean NaN.
"""

from collections.abc import Sequence
from itertools import count, filterfalse
from math import isnan
from struct import pack, unpack

import numpy as np

from plp.syntax.columns import Array, Column
from plp.syntax.terms import Real, Term, rounded

LARGEST = 1 << 51
_NAN, _FIRST_SYMBOL = 0x7FF8 << 48, -(1 << 63)
_VALUES_AT_ONCE = 1 << 14
_POWERS = np.array([float(10**exponent) for exponent in range(23)])


def are_integers(codes: Array) -> bool:
    return not len(codes) or bool(codes.min() > -LARGEST and codes.max() < LARGEST)


def as_floats(codes: Array) -> Array:
    """Return the value of each float, and NaN for every other term."""
    return (codes + _NAN).view(np.float64)


def as_numbers(codes: Array) -> Array:
    """Return the value of each float and small integer, and NaN for every other term."""
    return np.where((codes > -LARGEST) & (codes < LARGEST), codes, as_floats(codes))


def of_floats(values: Array) -> Array:
    """Return the codes of floats that are not NaN."""
    return (to_15_digits(values) + 0.0).view(np.int64) - _NAN


def to_15_digits(values: Array) -> Array:
    """Round as `Real` does, which is left only the values that are extreme or near a tie."""
    if len(values) > _VALUES_AT_ONCE:
        parts = np.array_split(values, len(values) // _VALUES_AT_ONCE + 1)
        return np.concatenate(list(map(to_15_digits, parts)))
    with np.errstate(all="ignore"):
        places = np.nan_to_num(14 - np.floor(np.log10(np.abs(values))), posinf=0, neginf=0)
        scale = _POWERS[np.clip(places, 0, len(_POWERS) - 1).astype(np.intp)]
        scaled = values * scale
        digits = np.rint(scaled)
        result: Array = digits / scale
        size = np.abs(digits)
        is_sure = (size > 1e14) & (np.abs(scaled - digits) < 0.37) | (result == values)
    if len(unsure := np.flatnonzero(~is_sure | (size >= 1e15))):
        distinct, positions = np.unique(values[unsure], return_inverse=True)
        result[unsure] = np.array(list(map(rounded, distinct.tolist())))[positions]
    return result


class Codes(dict[Term, int]):
    """The code of each term, given when first asked for."""

    def __init__(self) -> None:
        self._symbols: list[Term] = []
        self._dictionaries: dict[int, tuple[Array, Sequence[Term]]] = {}

    def __missing__(self, term: Term) -> int:
        if type(term) is int and -LARGEST < term < LARGEST:
            return term
        if type(term) is Real and not isnan(term):
            bits: int = unpack("q", pack("d", term + 0.0))[0]
            return (bits - _NAN - _FIRST_SYMBOL) % (1 << 64) + _FIRST_SYMBOL
        self[term] = code = _FIRST_SYMBOL + len(self._symbols)
        self._symbols.append(term)
        return code

    def of_terms(self, terms: Sequence[Term]) -> Array:
        return np.fromiter(map(self.__getitem__, terms), np.int64, len(terms))

    def of_column(self, column: Column, rows: Array | slice = slice(None)) -> Array:
        values, terms = column.values[rows], column.terms
        if terms is None and values.dtype.kind == "f":
            return of_floats(values)
        if terms is None and are_integers(values):
            return values.astype(np.int64, copy=False)
        if terms is None or 4 * len(values) < len(terms):
            return self.of_terms(column.at(rows))
        return self.of_dictionary(terms)[values]

    def of_dictionary(self, terms: Sequence[Term]) -> Array:
        """Return the codes of a column's `terms`, which are kept."""
        if id(terms) not in self._dictionaries:
            if set(map(type, terms)) == {str}:
                new = list(filterfalse(self.__contains__, dict.fromkeys(terms)))
                self.update(zip(new, count(_FIRST_SYMBOL + len(self._symbols))))
                self._symbols += new
            self._dictionaries[id(terms)] = self.of_terms(terms), terms
        return self._dictionaries[id(terms)][0]

    def are_among(self, column: Column, rows: Array | slice, wanted: Array) -> Array:
        """Tell for some rows of a column whether its code is one of those wanted."""
        values = column.values[rows]
        if column.terms is not None and len(column.terms) < len(values):
            return np.isin(self.of_dictionary(column.terms), wanted)[values]
        is_plain = column.terms is None and values.dtype.kind == "i" and len(values)
        if is_plain and values.min() >= 0 and (size := int(values.max()) + 1) < 8 * len(values):
            is_wanted = np.zeros(size, bool)
            is_wanted[wanted[(wanted >= 0) & (wanted < size)]] = True
            return is_wanted[values]
        return np.isin(self.of_column(column, rows), wanted)

    def terms(self, codes: Array) -> list[Term]:
        symbols, last = self._symbols, _FIRST_SYMBOL + len(self._symbols)
        return [
            symbols[code - _FIRST_SYMBOL] if code < last else code if real != real else Real(real)
            for code, real in zip(codes.tolist(), as_floats(codes).tolist(), strict=True)
        ]
