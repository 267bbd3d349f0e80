"""Reads a long run of facts, whose arguments are names and numbers, straight into columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plp.errors import Source
from plp.syntax import arrow
from plp.syntax.arrow import Arrow
from plp.syntax.columns import Array, Column, FactTable
from plp.syntax.constants import constant
from plp.syntax.fact_runs import FACTS, end_of_run
from plp.syntax.terms import Signature

_CHARACTERS_AT_ONCE = 1 << 19
_IN_TOKEN = bytes(chr(code) not in "(),: \t\n" for code in range(256))


class _Piece(NamedTuple):
    """The facts of one predicate in a stretch of text."""

    places: Array
    arguments: list[Arrow]
    labels: Arrow
    """Only the facts that have a label are listed here."""
    is_certain: Array


def read_run(
    source: Source, start: int, module: str, check: Callable[[], None]
) -> tuple[list[FactTable], int]:
    """Return a table for each predicate, and the end of the run."""
    pieces: defaultdict[Signature, list[_Piece]] = defaultdict(list)
    for end, found in arrow.ahead(_split_stretch, _stretches(source.text, start)):
        check()
        for key, piece in found:
            pieces[key].append(piece._replace(places=piece.places + start))
        start = end
    tables = []
    for (name, _), own in pieces.items():
        check()
        tables.append(_table(name, own, source, module))
    return tables, start


def _table(name: str, pieces: Sequence[_Piece], source: Source, module: str) -> FactTable:
    places = np.concatenate([piece.places for piece in pieces])
    is_certain = np.concatenate([piece.is_certain for piece in pieces])
    cells = list(zip(*(piece.arguments for piece in pieces), strict=True))
    written = tuple(piece.labels for piece in pieces if len(piece.labels))
    mapped = arrow.ahead if len(pieces) > 1 else map
    columns = list(mapped(_column, [*cells, written] if written else cells))
    labels = columns.pop() if written else None
    if not labels or not is_certain.any():
        return FactTable(name, columns, labels, source, places, module)
    labels = labels._replace(values=labels.values[np.cumsum(~is_certain) - 1])
    return FactTable(name, columns, labels, source, places, module, is_certain)


def _stretches(text: str, start: int) -> Iterator[tuple[int, bytes]]:
    """Yield the end and the bytes of each stretch of whole facts."""
    while True:
        end = text.rfind("\n", start, start + _CHARACTERS_AT_ONCE) + 1
        if end <= start or not arrow.matches(data := text[start:end].encode(), FACTS):
            end = end_of_run(text, start, _CHARACTERS_AT_ONCE)
            data = text[start:end].encode()
        if not data:
            return
        yield (start := end), data


def _split_stretch(stretch: tuple[int, bytes]) -> tuple[int, list[tuple[Signature, _Piece]]]:
    return stretch[0], list(_split(stretch[1]))


def _split(data: bytes) -> Iterator[tuple[Signature, _Piece]]:
    characters = np.frombuffer(data, np.uint8)
    inside = np.frombuffer(data.translate(_IN_TOKEN), np.bool_)
    if b"'" in data:
        inside = inside | np.logical_xor.accumulate(characters == ord("'"))
    bounds = np.flatnonzero(np.diff(inside, prepend=False))
    texts = arrow.cut(data, bounds)  # each token, and then what follows it

    def tokens(positions: Array) -> Arrow:
        return texts.take(arrow.from_numpy(2 * positions))

    following = characters[bounds[1::2]]
    names, lasts = np.flatnonzero(following == ord("(")), np.flatnonzero(following == ord(")"))
    firsts = np.concatenate([[0], lasts[:-1] + 2])  # the period is a token too
    places = bounds[2 * firsts]
    if not data.isascii():
        places = places - np.cumsum(characters >> 6 == 2)[places]
    words, word_of = arrow.distinct([tokens(names)])
    kinds = (word_of.astype(np.int64) << 32) + (lasts - names)
    order = np.argsort(kinds, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        word, arity = divmod(int(kinds[rows[0]]), 1 << 32)
        own, is_certain = names[rows], names[rows] == firsts[rows]
        cells = [tokens(own + step) for step in range(1, arity + 1)]
        piece = _Piece(places[rows], cells, tokens(own[~is_certain] - 1), is_certain)
        yield (words[word].as_py(), arity), piece


def _column(chunks: Sequence[Arrow]) -> Column:
    are_integers = are_floats = True
    for chunk in chunks:
        data, bounds = arrow.uncut(chunk)
        others = data.translate(None, b"-0123456789")
        are_integers &= not others and bool(np.diff(bounds).max() <= arrow.LONGEST_INTEGER)
        are_floats &= others.replace(b".e", b".") == b"." * len(chunk)
        if not are_integers and not are_floats:
            return _by_text(chunks)
    return Column(arrow.numbers(chunks, "int64" if are_integers else "float64"))


def _by_text(chunks: Sequence[Arrow]) -> Column:
    texts, positions = arrow.distinct(chunks)
    terms = texts.to_pylist()
    if not arrow.all_match(texts, r"[a-z]\w*"):
        terms = [text[1:-1] if text[0] == "'" else constant(text) for text in terms]
    return Column(positions, terms)
