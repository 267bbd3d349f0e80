"""What all readers share: collecting nodes and tables, and checking them with places."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from math import prod
from typing import NamedTuple

import numpy as np

from plp.errors import InvalidProbabilityError, LimitError, ParseError, Source, Span, warn
from plp.graphical.network import MOST_ENTRIES, Network, Node, Table
from plp.graphs import strongly_connected
from plp.limits import Monitor

_EXACT = 1e-14
_ROUNDING = 1e-4
"""A row that misses 1 by less is scaled without a word: most tools write six digits or so."""
_TOLERANCE = 0.0101


class Family(NamedTuple):
    """The variables of a table, and where it starts."""

    child: str
    parents: Sequence[str]
    sizes: Sequence[int]
    """Each parent has this many states."""
    columns: int
    at: int

    @property
    def rows(self) -> int:
        return prod(self.sizes)


class Draft:
    """A network as far as it has been read. Places are offsets into the source."""

    def __init__(self, source: Source, monitor: Monitor) -> None:
        self.source, self.monitor = source, monitor
        self.states: dict[str, Sequence[str]] = {}
        self._declared_at: dict[str, int] = {}
        self._tables: dict[str, tuple[Family, Table]] = {}
        self._auxiliary: set[str] = set()
        self.scaled: dict[str, tuple[Sequence[int], float]] = {}
        """The nodes whose evidence is part of the model: the states left, and the scale."""
        self._entries = 0
        self._warned = False

    def error(self, at: int, message: str, hint: str | None = None) -> ParseError:
        return ParseError(message, Span(self.source, at), hint)

    def truncated(self, inside: str) -> ParseError:
        end = len(self.source.text.rstrip())
        return self.error(end, f"the file ends inside {inside}", "it may have been cut short")

    def unsupported(self, at: int, what: str, hint: str | None = None) -> ParseError:
        return self.error(at, f"plp reads discrete chance nodes with tables, not {what}", hint)

    def declare(self, name: str, states: Sequence[str], at: int) -> None:
        self.monitor.check()
        if not name or not states or not all(states):
            raise self.error(at, "a node needs a name and at least one state, each with a name")
        if "\ufffd" in name + "".join(states):
            raise self.error(at, "a name here is not UTF-8 text", "save the file as UTF-8")
        if name in self.states:
            raise self.error(at, f"the node {quoted(name)} is declared twice")
        if len(set(states)) < len(states):
            raise self.error(at, f"{quoted(name)} has the state {_repeated(states)} twice")
        self.states[name], self._declared_at[name] = states, at

    def declare_auxiliary(self, name: str, states: Sequence[str], at: int) -> str:
        """Declare a node that the file does not name, after all that it does. Return its name."""
        while name in self.states:
            name += "_"
        self.declare(name, states, at)
        self._auxiliary.add(name)
        return name

    def check_scope(self, child: str, parents: Sequence[str], at: int) -> None:
        self.monitor.check()
        for name in (child, *parents):
            if name not in self.states:
                raise self.error(at, f"the node {quoted(name)} is not declared")
        if child in self._tables:
            raise self.error(at, f"{quoted(child)} has a second table")
        if len({child, *parents}) <= len(parents):
            twice = _repeated([child, *parents])
            raise self.error(at, f"the table of {quoted(child)} names {twice} twice")

    def family(self, child: str, parents: Sequence[str], at: int) -> Family:
        self.check_scope(child, parents, at)
        sizes = [len(self.states[parent]) for parent in parents]
        columns = entries = len(self.states[child])
        for size in sizes:
            entries = min(entries * size, MOST_ENTRIES + 1)
        self.check_room(entries, at)
        self._entries += entries
        return Family(child, parents, sizes, columns, at)

    def check_room(self, entries: int, at: int) -> None:
        if self._entries + entries > MOST_ENTRIES:
            message = f"the tables of a network may have {MOST_ENTRIES:,} entries in all"
            raise LimitError(f"{message}, and this one passes that", Span(self.source, at))

    def numbers(self, words: Sequence[str], count: int, at: int) -> list[float]:
        if len(words) != count:
            found = "more" if len(words) > count else f"{len(words):,}"
            raise self.error(at, f"expected {count:,} probabilities here, but there are {found}")
        try:
            return list(map(float, words))
        except ValueError:
            word = next(word for word in words if not _is_number(word))
            place = self.source.text.find(word, at)
            raise self.error(max(place, at), f"{quoted(word)} is not a number") from None

    def table(self, family: Family, text: str, at: int) -> Table:
        """Read the numbers between white space in the text, with the node's own state fastest."""
        count = family.rows * family.columns
        numbers = self.numbers(text.split(maxsplit=count), count, at)
        return np.array(numbers).reshape(family.rows, family.columns)

    def define(
        self, family: Family, table: Table, places: Sequence[int] = (), weights: bool = False
    ) -> None:
        def describe(row: int) -> tuple[str, int]:
            return self.describe_row(family, row), places[row] if places else family.at

        self._tables[family.child] = family, self.distributions(table, describe, weights)

    def distributions(
        self, table: Table, describe: Callable[[int], tuple[str, int]], weights: bool = False
    ) -> Table:
        """Scale the rows to add up to 1. Unless they are `weights`, they must nearly do so.

        `describe` gives the name and the place of a row.
        """
        sums = _row_sums(table)
        error = np.abs(sums - 1)
        valid = (np.isfinite(sums) & (sums > 0)) if weights else error <= _TOLERANCE
        valid &= (table >= 0).all(axis=1)
        worst = int(error.argmax() if valid.all() else valid.argmin())
        if not valid[worst] or (error[worst] > _ROUNDING and not self._warned):
            row, at = describe(worst)
            subject, span = f"the probabilities of {row}", Span(self.source, at)
            if not (table[worst] >= 0).all():
                raise InvalidProbabilityError(f"{subject} must be numbers from 0 to 1", span)
            message = f"{subject} add up to {sums[worst]:.6g}"
            if not valid[worst]:
                raise InvalidProbabilityError(f"{message}, not to 1", span)
            self._warned = True
            warn(message, span, "such rows are scaled to add up to 1")
        scaled: Table = table / np.where(error > _EXACT, sums, 1)[:, None]
        return scaled

    def describe_row(self, family: Family, row: int) -> str:
        combinations = product(*(self.states[parent] for parent in family.parents))
        states = next(islice(combinations, row, None))
        given = ", ".join(map("{} = {}".format, family.parents, states))
        return quoted(family.child) + (f" given {quoted(given)}" if given else "")

    def finish(self) -> Network:
        if not self.states:
            raise self.error(len(self.source.text.rstrip()), "the file declares no node")
        nodes = list(self._nodes())
        for cycle in strongly_connected(range(len(nodes)), lambda index: nodes[index].parents):
            if len(cycle) > 1:
                names = quoted(", ".join(nodes[index].name for index in cycle))
                raise ParseError(f"the arcs between {names} form a cycle", nodes[cycle[0]].span)
        return Network(nodes)

    def _nodes(self) -> Iterator[Node]:
        position = {name: index for index, name in enumerate(self.states)}
        for name, states in self.states.items():
            if name not in self._tables:
                hint = "the file may have been cut short"
                raise self.error(self._declared_at[name], f"{quoted(name)} has no table", hint)
            family, table = self._tables[name]
            parents = [position[parent] for parent in family.parents]
            span = Span(self.source, self._declared_at[name])
            is_auxiliary = name in self._auxiliary
            node = Node(name, states, parents, table, span, declared=True, auxiliary=is_auxiliary)
            yield node.observing(*self.scaled[name]) if name in self.scaled else node


def normalized(usual: Sequence[Table], other: Sequence[Table]) -> Sequence[Table]:
    """Return the usual reading of a file's tables, unless just the other's rows add up to 1.

    The whole file decides, because a single table may add up both ways.
    """
    return other if not _add_up(usual) and _add_up(other) else usual


def _add_up(tables: Sequence[Table]) -> bool:
    return all((np.abs(_row_sums(table) - 1) <= _TOLERANCE).all() for table in tables)


def quoted(text: str) -> str:
    """Quote part of a file for a message."""
    return f"`{repr(text[:80])[1:-1]}{'...' if len(text) > 80 else ''}`"


def _row_sums(table: Table) -> Table:
    with np.errstate(all="ignore"):
        sums: Table = table.sum(axis=1)
    return sums


def _repeated(names: Sequence[str]) -> str:
    return quoted(Counter(names).most_common(1)[0][0])


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
