"""The clauses of one predicate, indexed on demand by what its calls give."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TypeAlias

from plp.ground.shapes import Shape
from plp.ir.program import Literal
from plp.syntax.program import Clause
from plp.syntax.terms import Struct, Term, Terms, arguments, is_ground
from plp.syntax.writer import write_atom

Entry: TypeAlias = tuple[int, Term, Clause, int]
"""One head of a clause: its rank in the procedure, the atom, the clause, and which head it is."""

_Buckets: TypeAlias = dict[Terms, list[Entry]]


def entries_of(clauses: Iterable[Clause]) -> list[Entry]:
    """Return the entries of clauses that have one head each."""
    return [(rank, clause.heads[0], clause, 0) for rank, clause in enumerate(clauses)]


class Index:
    """Finds the heads that can match a call of one shape."""

    def __init__(self, shape: Shape, entries: Sequence[Entry]) -> None:
        self.shape = shape
        self.buckets: _Buckets = {}
        """The heads that are ground in every slot."""
        self._partial: dict[tuple[int, ...], _Buckets] = {}
        """The others, by the slots in which they are ground."""
        buckets, key_of, flat = self.buckets, shape.key_of, shape.flat
        for entry in entries:
            head = entry[1]
            if not (flat and type(head) is Struct and head.ground):
                self.add(entry)
            elif (key := key_of(head.args)) in buckets:
                buckets[key].append(entry)
            else:
                buckets[key] = [entry]

    def _bucket(self, entry: Entry) -> list[Entry] | None:
        parts = self.shape.split(arguments(entry[1]))
        if parts is None:
            return None
        slots = tuple(i for i, term in enumerate(parts.inputs) if is_ground(term))
        is_full = len(slots) == len(parts.inputs)
        buckets = self.buckets if is_full else self._partial.setdefault(slots, {})
        return buckets.setdefault(tuple(parts.inputs[i] for i in slots), [])

    def add(self, entry: Entry) -> None:
        if (bucket := self._bucket(entry)) is not None:
            _insert(bucket, entry)

    def remove(self, entry: Entry) -> None:
        if bucket := self._bucket(entry):
            _delete(bucket, entry)

    def lookup(self, key: Terms) -> Sequence[Entry]:
        """Return the entries that can match a key, in the order of the program."""
        found: Sequence[Entry] = self.buckets.get(key, ())
        for slots, buckets in self._partial.items():
            if more := buckets.get(tuple([key[i] for i in slots]) if slots else ()):
                found = sorted((*found, *more), key=itemgetter(0)) if found else more
        return found


def _insert(entries: list[Entry], entry: Entry) -> None:
    entries.insert(0 if entries and entry[0] < entries[0][0] else len(entries), entry)


def _delete(entries: list[Entry], entry: Entry) -> None:
    del entries[bisect_left(entries, entry[0], key=itemgetter(0))]


class Procedure:
    """A predicate. A `hidden` one is a part that a rewriting has split off the user's."""

    def __init__(self, name: str, arity: int, module: str, *, hidden: bool = False) -> None:
        self.name, self.arity, self.module, self.hidden = name, arity, module, hidden
        self.key = name
        """The name that goals call it by."""
        self.entries: list[Entry] = []
        self.written = self.entries
        """The entries before any rewriting."""
        self.dynamic = False
        self.is_relation = False
        """Whether it consists of ground facts, and stays so."""
        self.has_endless_proofs = False
        """Whether its calls count as cyclic, as those of a closure that was made linear do."""
        self.loops = False
        """Whether trying its clauses in place has been seen to go round in circles."""
        self.builds_open_terms = False
        """Whether it has given a large answer with variables, which each table would copy."""
        self.repeats = 0
        """How often a table of answers with variables has been reused, or has dropped a repeat."""
        self.traits: int | None = None
        """`traits_of` sets these when they are first needed."""
        self.atoms: dict[Term, Literal] = {}
        """The ground atoms that all calls share."""
        self.spent = 0
        """Its calls and answers have been charged this many steps."""
        self._indexes: dict[Terms, Index] = {}
        self._ranks = 0

    def __str__(self) -> str:
        return f"{write_atom(self.name)}/{self.arity}"

    def index(self, shape: Shape) -> Index:
        if shape.args not in self._indexes:
            self._indexes[shape.args] = Index(shape, self.entries)
        return self._indexes[shape.args]

    def redefine(self, entries: Iterable[Entry], *, as_written: bool = False) -> None:
        """Replace the entries. With `as_written`, `clause/2` sees the new ones too."""
        self.entries = [
            (rank, head, clause, at) for rank, (_, head, clause, at) in enumerate(entries)
        ]
        if as_written:
            self.written = self.entries
        self.drop_indexes()

    def drop_indexes(self) -> None:
        self._indexes.clear()

    def clauses(self) -> Iterator[Clause]:
        return map(itemgetter(2), self.entries)

    def goals(self) -> Iterable[Term]:
        """Return the distinct goals of its bodies."""
        clauses = () if self.is_relation else self.clauses()
        return dict.fromkeys([goal for clause in clauses for goal in clause.body])

    def add(self, head: Term, clause: Clause, position: int, *, first: bool = False) -> None:
        self._ranks = max(self._ranks, len(self.entries)) + 1
        entry = -self._ranks if first else self._ranks, head, clause, position
        _insert(self.entries, entry)
        for index in self._indexes.values():
            index.add(entry)

    def extend(self, facts: Sequence[Clause]) -> None:
        """Add many clauses of one head each, at the end."""
        first = max(self._ranks, len(self.entries)) + 1
        self.entries += [(rank, fact.heads[0], fact, 0) for rank, fact in enumerate(facts, first)]
        self._ranks = first + len(facts)
        self.drop_indexes()

    def remove(self, entry: Entry) -> None:
        self._ranks = max(self._ranks, len(self.entries))
        _delete(self.entries, entry)
        for index in self._indexes.values():
            index.remove(entry)

    def holds(self, entry: Entry) -> bool:
        position = bisect_left(self.entries, entry[0], key=itemgetter(0))
        return position < len(self.entries) and self.entries[position] is entry
