"""The format of the UAI inference competitions: numbered variables, scopes, then tables."""

import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from plp.graphical.formats.evidence import evidence_comments
from plp.graphical.formats.names import atom_note, legalized
from plp.graphical.formats.network_builder import Draft, Family, normalized, quoted
from plp.graphical.network import (
    BOOLEAN,
    MOST_ENTRIES,
    Network,
    Table,
    first_parent_fastest,
    is_mirrored,
)

_COMMENT = re.compile(r"#[^\n]*")
_ORDER = re.compile(r"#[ \t]*order:[ \t]*(standard|pyagrum)\b", re.IGNORECASE)
_LABEL = re.compile(r"\d+[ \t]*#(.*)")
_LEGEND = re.compile(r"^# \d+: (\w+) \{", re.MULTILINE)
_SPARE_STATES = 100_000


class _Scope(NamedTuple):
    names: list[str]
    at: int


class _Words:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        text = _COMMENT.sub(lambda comment: " " * len(comment[0]), draft.source.text)
        self.rest = re.finditer(r"\S+", text)
        self.at = 0
        """Where the words that were last taken start."""

    def take(self, count: int, inside: str) -> list[str]:
        found = list(islice(self.rest, count))
        if len(found) < count:
            raise self._draft.truncated(inside)
        self.at = found[0].start()
        return [word[0] for word in found]

    def count(self, inside: str, least: int = 1, most: int = MOST_ENTRIES) -> int:
        (word,) = self.take(1, inside)
        if not re.fullmatch("[0-9]{1,18}", word) or not least <= int(word) <= most:
            expected = f"{least:,}" if least == most else f"a number from {least:,} to {most:,}"
            raise self._draft.error(self.at, f"expected {expected} in {inside}, not {quoted(word)}")
        return int(word)


def read_uai(draft: Draft) -> None:
    """Read a network in which variable 0 is the node `v0`, and states are numbers from 0."""
    words = _Words(draft)
    (kind,) = words.take(1, "the preamble")
    if kind.upper() not in ("BAYES", "MARKOV"):
        raise draft.error(words.at, f"expected `BAYES` or `MARKOV`, not {quoted(kind)}")
    is_markov = kind.upper() == "MARKOV"
    variables = words.count("the preamble")
    # A Markov network's variable may be in no table, so the file's length does not bound its size.
    room = len(draft.source.text) // 2 + (_SPARE_STATES if is_markov else -4 * variables)
    for variable in range(variables):
        size = words.count("the sizes of the variables")
        if (room := room - size) < 0:
            raise draft.truncated("the tables that these sizes call for")
        draft.declare(f"v{variable}", list(map(str, range(size))), words.at)
    least, most = (0, MOST_ENTRIES) if is_markov else (variables, variables)
    scopes, labels = [], []
    for _ in range(words.count("the number of tables", least, most)):
        length, at = words.count("the scopes", 0 if is_markov else 1), words.at
        names = [f"v{words.count('the scopes', 0, variables - 1)}" for _ in range(length)]
        scopes.append(_Scope(names, at))
        label = _LABEL.match(draft.source.text, words.at)
        labels.append(label[1].strip() if label else "")
    if is_markov:
        _read_factors(draft, words, scopes)
    else:
        _read_conditionals(draft, words, scopes, _order(draft.source.text, labels))
    if extra := next(words.rest, None):
        raise draft.error(extra.start(), f"expected the end of the file, not {quoted(extra[0])}")


def _read_conditionals(
    draft: Draft, words: _Words, scopes: Sequence[_Scope], order: str | None
) -> None:
    step = -1 if order == "pyagrum" else 1
    listed = [draft.family(names[-1], names[:-1][::step], at) for names, at in scopes]
    families, usual, by_pgmpy = zip(*(_read_table(draft, words, f) for f in listed), strict=True)
    for family, table in zip(families, normalized(usual, by_pgmpy), strict=True):
        if order is None:
            _check_order(draft, family, table)
        draft.define(family, table)


def _read_factors(draft: Draft, words: _Words, scopes: Sequence[_Scope]) -> None:
    """Read a Markov network as uniform variables, with an observed child for each factor.

    The scales undo both normalisations, so the evidence's probability is the partition function.
    """
    stated = _ORDER.search(text := draft.source.text)
    by_agrum = stated[1].lower() == "pyagrum" if stated else "# nbr Factors" in text
    for name, states in draft.states.items():
        draft.define(draft.family(name, (), 0), np.full((1, len(states)), 1 / len(states)))
        draft.scaled[name] = range(len(states)), len(states)
    for number, (names, at) in enumerate(scopes):
        name = draft.declare_auxiliary(f"factor{number}", BOOLEAN, at)
        if by_agrum:  # whatever the scope's order, its lowest variable changes fastest
            names = sorted(names, key=lambda name: -int(name[1:]))
        family = draft.family(name, names, at)
        inside, count = f"the table of factor {number}", family.rows
        words.count(inside, count, count)
        weights = np.array(draft.numbers(words.take(count, inside), count, words.at))
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise draft.error(words.at, f"the numbers in {inside} must be finite and not negative")
        shares = weights / (scale := float(weights.max()) or 1.0)
        if (shares[weights > 0] < sys.float_info.min).any():
            hint = "their ratio must fit in a float; write 0 to rule a value out"
            raise draft.error(words.at, f"the numbers in {inside} are too far apart", hint)
        draft.define(family, np.column_stack([1 - shares, shares]))
        draft.scaled[name] = [1], scale


def _check_order(draft: Draft, family: Family, table: Table) -> None:
    if not is_mirrored(table, family.sizes):
        raise draft.error(
            family.at,
            "the order of this table is in doubt: pyAgrum, which names each scope in a comment"
            " as this file does, has the first parent change fastest, the standard the last",
            "add the line `# order: pyagrum` to the file if pyAgrum wrote it,"
            " and `# order: standard` if not",
        )


def _order(text: str, labels: list[str]) -> str | None:
    """Return the order of the tables, if the file tells. `labels` are the scopes' comments."""
    if stated := _ORDER.search(text):
        return stated[1].lower()
    if not all(labels):
        return "standard"
    # plp ends a file with a list of the nodes, and names them by the scopes too only for pyAgrum.
    return "pyagrum" if _LEGEND.findall(text) == labels else None


def _read_table(draft: Draft, words: _Words, family: Family) -> tuple[Family, Table, Table]:
    inside, count = f"the table of `{family.child}`", family.rows * family.columns
    words.count(inside, count, count)
    numbers = np.array(draft.numbers(words.take(count, inside), count, words.at))
    # pgmpy has the node's own state change slowest, and the first parent's fastest.
    backward = first_parent_fastest(numbers.reshape(family.columns, -1).T, family.sizes)
    return family._replace(at=words.at), numbers.reshape(-1, family.columns), backward


def write_uai(network: Network, for_agrum: bool = False) -> Iterator[str]:
    """Yield the lines. UAI has no comments, so names come last, where a solver has stopped."""
    nodes = legalized(network).nodes
    factors = [
        ([*node.parents[:: -1 if for_agrum else 1], index], node.table)
        for index, node in enumerate(nodes)
    ]
    lines = write_factors("BAYES", [len(node.states) for node in nodes], factors).split("\n")
    if for_agrum:
        for index, node in enumerate(nodes):
            lines[4 + index] += f"   # {node.name}"
    yield from lines
    for index, node in enumerate(nodes):
        yield f"# {index}: {node.name} {{{', '.join(node.states)}}} {atom_note(node)}".rstrip()
    numbered = (
        node._replace(name=f"v{index}", states=list(map(str, range(len(node.states)))))
        for index, node in enumerate(nodes)
    )
    yield from evidence_comments(numbered, "#")
    yield f"# order: {'pyagrum' if for_agrum else 'standard'}"


def write_factors(
    kind: Literal["BAYES", "MARKOV"],
    sizes: Sequence[int],
    factors: Sequence[tuple[Sequence[int], Table]],
) -> str:
    """Return a UAI file. A factor is a scope, and a table whose last variable changes fastest."""
    lines = [kind, str(len(sizes)), " ".join(map(str, sizes)), str(len(factors))]
    lines += (" ".join(map(str, (len(scope), *scope))) for scope, _ in factors)
    for _, table in factors:
        lines += ["", str(table.size), " ".join(map(_without_exponent, table.ravel().tolist()))]
    return "\n".join(lines) + "\n"


def _without_exponent(number: float) -> str:
    return np.format_float_positional(number) if "e" in (text := repr(number)) else text
