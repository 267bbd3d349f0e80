"""The format of the UAI inference competitions: numbered variables, scopes, then tables."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import numpy as np

from plp.graphical.formats.evidence import evidence_comments
from plp.graphical.formats.names import atom_note, legalized
from plp.graphical.formats.network_builder import Draft, Family, normalized, quoted
from plp.graphical.network import MOST_ENTRIES, Network, Table, first_parent_fastest, is_mirrored

_COMMENT = re.compile(r"#[^\n]*")
_ORDER = re.compile(r"#[ \t]*order:[ \t]*(standard|pyagrum)\b", re.IGNORECASE)
_LABEL = re.compile(r"\d+[ \t]*#(.*)")
_LEGEND = re.compile(r"^# \d+: (\w+) \{", re.MULTILINE)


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
    if kind.upper() == "MARKOV":
        raise draft.error(words.at, "this is a Markov network, and plp reads Bayesian networks")
    if kind.upper() != "BAYES":
        raise draft.error(words.at, f"expected `BAYES`, not {quoted(kind)}")
    variables = words.count("the preamble")
    room = len(draft.source.text) // 2 - 4 * variables  # for the numbers in the tables
    for variable in range(variables):
        size = words.count("the sizes of the variables")
        if (room := room - size) < 0:
            raise draft.truncated("the tables that these sizes call for")
        draft.declare(f"v{variable}", list(map(str, range(size))), words.at)
    words.count("the number of tables", variables, variables)
    listed, labels = [], []
    for _ in range(variables):
        length, at = words.count("the scopes"), words.at
        *parents, child = (f"v{words.count('the scopes', 0, variables - 1)}" for _ in range(length))
        listed.append((child, parents, at))
        label = _LABEL.match(draft.source.text, words.at)
        labels.append(label[1].strip() if label else "")
    order = _order(draft.source.text, labels)
    step = -1 if order == "pyagrum" else 1
    scopes = [draft.family(child, parents[::step], at) for child, parents, at in listed]
    families, usual, by_pgmpy = zip(*(_read_table(draft, words, f) for f in scopes), strict=True)
    for family, table in zip(families, normalized(usual, by_pgmpy), strict=True):
        if order is None and not is_mirrored(table, family.sizes):
            raise draft.error(
                family.at,
                "the order of this table is in doubt: pyAgrum, which names each scope in a comment"
                " as this file does, has the first parent change fastest, the standard the last",
                "add the line `# order: pyagrum` to the file if pyAgrum wrote it,"
                " and `# order: standard` if not",
            )
        draft.define(family, table)
    if extra := next(words.rest, None):
        raise draft.error(extra.start(), f"expected the end of the file, not {quoted(extra[0])}")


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
