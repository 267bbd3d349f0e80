"""Reads programs, following the directives that change how or what to read."""

import os
from collections.abc import Callable, Iterator, Sequence
from unicodedata import normalize

from plp.errors import FileError, LimitError, ParseError, Source, Span, TermTypeError
from plp.files import LARGEST_FILE, check_input
from plp.limits import Monitor, collector_paused
from plp.syntax.clauses import make_clause
from plp.syntax.columns import FactTable
from plp.syntax.operators import STANDARD, TYPES, Operators
from plp.syntax.plain import PlainReader
from plp.syntax.program import USER, Clause, Program, clauses_of, parts_of
from plp.syntax.terms import (
    CONS,
    NIL,
    String,
    Term,
    arguments,
    is_a,
    signature,
    split_list,
    struct,
)
from plp.syntax.watchdog import watched_stage
from plp.syntax.writer import Style, show, write_term

_EMPTY = Program()
_LOADERS = (("consult", 1), ("ensure_loaded", 1), ("include", 1), ("use_module", 1))
_LPAD_STARTS = ("begin_lpad", "begin_plp", "begin_in")
_LPAD_ENDS = ("end_lpad", "end_plp", "end_in")


def read_source(path: str | os.PathLike[str]) -> Source:
    check_input(name := os.fspath(path))
    try:
        with open(name, encoding="utf-8-sig") as file:
            if os.fstat(file.fileno()).st_size > LARGEST_FILE:
                raise LimitError(f"`{name}` is larger than {LARGEST_FILE >> 30} GB")
            return Source(name, normalize("NFC", file.read()))
    except OSError as error:
        raise FileError(f"cannot read `{name}`: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FileError(f"`{name}` is not UTF-8 text", hint="save it as UTF-8") from None
    except ValueError:
        raise FileError(f"{name!r} is not a possible file name") from None


def read_program(
    sources: Sequence[Source],
    monitor: Monitor,
    earlier: Program = _EMPTY,
    library_file: Callable[[str], str | None] = lambda name: None,
) -> Program:
    """Return one program made of an earlier one, the sources, and the files that they load."""
    with watched_stage(monitor, "parse") as stage, collector_paused():
        reader = _Reader(monitor.check, Operators(earlier.operators), library_file)
        reader.modules = {os.path.realpath(source.name): USER for source in sources}
        reader.modules |= earlier.files
        for source in sources:
            reader.read(source)
        clauses = clauses_of(reader.clauses)
        stage.figures["clauses"] = len(clauses)
        declared = tuple(reader.operators.declared)
        program = Program(clauses, tuple(reader.directives), declared)
        if reader.first_lpad is not None:
            from plp.syntax.cplint import translated

            program = translated(program, reader.first_lpad)
        return program._replace(
            clauses=earlier.extended(parts_of(program.clauses)).clauses,
            directives=(*earlier.directives, *program.directives),
            files=tuple(item for item in reader.modules.items() if os.path.isfile(item[0])),
        )


def read_clause(
    source: Source,
    offset: int,
    operators: Operators,
    check: Callable[[], None],
    module: str = USER,
    lpad: bool = False,
) -> tuple[Clause, int] | None:
    """Return the next clause and the offset after it, or None if only layout is left."""
    from plp.syntax.parser import parse_clause, runaway_quotation, start_of
    from plp.syntax.precedence import TermBuilder

    builder = TermBuilder(source, operators, check)
    try:
        if not (items := parse_clause(source, offset, check)):
            return None
        term = builder.build(items)
    except ParseError as error:
        end = error.span.offset if error.span else offset
        raise runaway_quotation(source, offset, end) or error from None
    span = Span(source, start_of(items[0]))
    return make_clause(term, span, tuple(builder.names), module, lpad=lpad), start_of(items[-1]) + 1


def read_term(source: Source, operators: Operators = STANDARD) -> Term:
    """Return the one term in the source. Its final period is optional."""
    return read_goal(source, operators).body[0]


def read_goal(source: Source, operators: Operators = STANDARD) -> Clause:
    """Return the one term as the body of a directive, which keeps its place and variable names."""
    span = Span(source, 0)
    plain: list[Clause | FactTable] = []
    padded = Source(source.name, source.text + ".\n")
    if (
        PlainReader(padded, operators, _no_check).read(0, USER, plain) == len(padded.text)
        and len(plain) == 1
    ):
        clause = plain[0]
        if isinstance(clause, Clause) and not clause.labels and not clause.body:
            return Clause(span, body=clause.heads)
    from plp.syntax.parser import parse_clause, start_of
    from plp.syntax.precedence import TermBuilder

    items = parse_clause(source, 0, _no_check, needs_period=False)
    if not items:
        raise ParseError("expected a term", span)
    if extra := parse_clause(source, start_of(items[-1]) + 1, _no_check, needs_period=False):
        raise ParseError("expected only one term", Span(source, start_of(extra[0])))
    builder = TermBuilder(source, operators, _no_check)
    return Clause(span, body=(builder.build(items),), variables=tuple(builder.names))


def locate(clause: Clause, part: Term, operators: Operators = STANDARD) -> Span:
    """Return where a goal or a label stands, for a message. It reads the clause again."""
    from plp.syntax.parser import parse_clause
    from plp.syntax.precedence import TermBuilder

    source, offset = clause.span
    builder = TermBuilder(source, operators, _no_check)
    try:
        if items := parse_clause(source, offset, _no_check, needs_period=False):
            builder.build(items)
    except ParseError:  # the clause came from data, or its operators have changed since
        return clause.span
    alike = (at for term, at in builder.offsets.items() if signature(term) == signature(part))
    return Span(source, builder.offsets.get(part, max(alike, default=offset)))


def file_named(term: Term, span: Span) -> str:
    """Return the path that a term names, which is relative to the file of `span`."""
    name = term.text if type(term) is String else term
    parts = []
    while is_a(name, "/", 2) and type(name.args[1]) is str:
        parts.append(name.args[1])
        name = name.args[0]
    if type(name) is not str:
        raise TermTypeError(f"`{show(term)}` is not a file name", span, "put the name in quotes")
    return os.path.join(os.path.dirname(span.source.name), name, *reversed(parts))


def _no_check() -> None:
    """Stand in for `Monitor.check` where the text is short."""


class _File:
    """How far the reading of a source has come."""

    def __init__(self, source: Source, module: str, reader: "_Reader") -> None:
        self.source, self.module = source, module
        self.plain = PlainReader(source, reader.operators, reader.check)
        self.offset = int(source.text.startswith("\ufeff"))
        self.lpad = False


class _Reader:
    def __init__(
        self,
        check: Callable[[], None],
        operators: Operators,
        library_file: Callable[[str], str | None],
    ) -> None:
        self.check, self.operators, self.library_file = check, operators, library_file
        self.clauses: list[Clause | FactTable] = []
        self.directives: list[Clause] = []
        self.first_lpad: Span | None = None
        self.modules: dict[str, str] = {}
        """The module of each file that has been opened, by its real path."""

    def read(self, source: Source) -> None:
        stack = [self._read(_File(source, USER, self))]
        while stack:
            if loaded := next(stack[-1], None):
                stack.append(self._read(loaded))
            else:
                stack.pop()

    def _read(self, file: _File) -> Iterator[_File]:
        """Read a file, and yield each file that it loads, to be read first."""
        while True:
            file.offset = file.plain.read(file.offset, file.module, self.clauses)
            clause = self._parse(file) if file.offset < len(file.source.text) else None
            if clause is None:
                return
            if clause.heads:
                self.clauses.append(clause)
                continue
            goals = []
            for goal in clause.body:
                if is_a(goal, CONS, 2) or signature(goal) in (*_LOADERS, ("use_module", 2)):
                    yield from self._load(goal, clause)
                elif not self._obey(goal, clause, file):
                    goals.append(goal)
            if goals:
                self.directives.append(clause._replace(body=tuple(goals), module=file.module))

    def _parse(self, file: _File) -> Clause | None:
        operators = self.operators
        if file.lpad:
            from plp.syntax.cplint import operators_for

            operators = operators_for(file.source, file.offset, operators)
        if parsed := read_clause(
            file.source, file.offset, operators, self.check, file.module, file.lpad
        ):
            clause, file.offset = parsed
            return clause
        return None

    def _obey(self, goal: Term, clause: Clause, file: _File) -> bool:
        """Follow a directive that concerns the reader, and tell whether that is all it needs."""
        if goal in _LPAD_STARTS or goal in _LPAD_ENDS:
            file.lpad = goal in _LPAD_STARTS
            self.first_lpad = self.first_lpad or clause.span
            return True
        if is_a(goal, "op", 3):
            self._declare(goal, clause)
            return True
        if is_a(goal, "module", 2) and type(goal.args[0]) is str:
            file.module = self.modules[os.path.realpath(file.source.name)] = goal.args[0]
            for export in split_list(goal.args[1])[0]:
                if is_a(export, "op", 3):
                    self._declare(export, clause)
        return False

    def _declare(self, goal: Term, clause: Clause) -> None:
        priority, kind, names = arguments(goal)
        for name in _one_or_many(names):
            is_valid = type(priority) is int and 0 <= priority <= 1200 and kind in TYPES
            if not is_valid or type(name) is not str or not name:
                raise TermTypeError(
                    f"`{show(goal, clause.variables)}` declares no operator",
                    clause.span,
                    f"give a priority up to 1200, a type ({', '.join(TYPES)}) and a name",
                )
            self.operators.declare(int(str(priority)), str(kind), name)

    def _load(self, goal: Term, clause: Clause) -> Iterator[_File]:
        """Read the files that a goal names, and leave a `use_module/2` directive for each."""
        names, imports = (goal, "all") if is_a(goal, CONS, 2) else (*arguments(goal), "all")[:2]
        for name in _one_or_many(names):
            if is_a(name, "library", 1):
                path = self.library_file(write_term(name.args[0], Style(quoted=False)))
            else:
                path = file_named(name, clause.span)
            if path is not None:
                if path.endswith(".py"):
                    name = struct("python", (path,))
                else:
                    if not os.path.isfile(path) and not path.endswith(".pl"):
                        path += ".pl"
                    yield from self._open(path, clause)
                    name = struct("module", (self.modules[os.path.realpath(path)],))
            self.directives.append(clause._replace(body=(struct("use_module", (name, imports)),)))

    def _open(self, path: str, clause: Clause) -> Iterator[_File]:
        try:
            source = read_source(path)
        except FileError as error:
            raise FileError(error.message, clause.span, error.hint) from None
        if os.path.realpath(path) not in self.modules:
            self.modules[os.path.realpath(path)] = clause.module
            yield _File(source, clause.module, self)


def _one_or_many(term: Term) -> list[Term]:
    items, tail = split_list(term)
    return items if tail == NIL else [term]
