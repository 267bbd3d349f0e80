"""Tables of answers, and the scheduler that fills them without using Python's stack.

Work on a table is a generator. It yields each call that it needs and that is not yet done.
When it resumes, that call's table is complete, unless the two depend on each other: then it
leaves a consumer there, and the oldest table of the cycle feeds all consumers to a fixpoint.
"""

from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import TypeAlias

from plp.errors import NonGroundError, PlpError, Span
from plp.ground.analysis import INVENTIVE, UNSTEADY
from plp.ground.budget import Budget
from plp.ground.formula import Formula
from plp.ground.procedures import Procedure
from plp.ground.shapes import Shape
from plp.ground.stored import index_of
from plp.ir.program import TRUE, Atom, Body, Literal
from plp.syntax.program import Clause
from plp.syntax.terms import Terms, is_ground, struct, variable

Answers: TypeAlias = dict[Terms, Literal]
Request: TypeAlias = tuple["Pattern", Terms]
Work: TypeAlias = Generator[Request, None, bool | None]
"""The work returns True if a cut rules out the clauses after this one."""
Runner: TypeAlias = Callable[["Table", Terms], Work]

_INVENTIVE_WEIGHT = 4
_DEEP_RECURSION = 16
_ANSWERS_BETWEEN_CHECKS = 4096
_UNITS_PER_LEVEL = 8  # bounds the depth of calls and the rounds of a fixpoint, which cost memory


class Pattern:
    """The calls of one shape to one procedure.

    An `ordered` pattern keeps every proof in Prolog's order: its answers end in a serial number.
    """

    def __init__(self, procedure: Procedure, traits: int, shape: Shape, ordered: bool) -> None:
        self.procedure, self.shape, self.ordered = procedure, shape, ordered
        self.index = index_of(procedure, shape)
        self.weight = _INVENTIVE_WEIGHT if traits & INVENTIVE else 1
        self.shares_atoms = not traits & UNSTEADY
        self.done: dict[Terms, Answers] = {}
        """By their key, the complete tables whose answers are ground and can simply be reused."""
        self.tables: dict[Terms, Table] = {}
        """The other tables."""
        self.exists: dict[Terms, Literal] = {}
        self.runners: dict[int, Runner] = {}
        """Each entry that has been tried has its runner here, under its rank."""
        self.planned = procedure
        """The calls are answered by the clauses of this procedure, which the planner may change."""
        self.bodies: dict[int, Terms] = {}
        """These goals are run for the entry of each rank, in place of its clause's body."""
        self.certain = True
        """Whether all of its answers so far are."""
        self.runs = 0


class Table:
    """The answers to one call."""

    # Most tables never change these, so they are class attributes until then.
    complete = False
    cyclic = False
    open = False
    """Whether an answer has variables."""
    changed_clauses = False
    used = False
    has_shared = False
    """Whether an answer's atom is the one that other calls use too."""
    negations_before = 0
    """How many negations on cycles had been met when it was opened."""
    counted = 0
    rounds = 0
    """How many rounds the fixpoint that it leads has run."""
    history: tuple[int, ...] = ()
    """How many answers it had after the last two rounds whose numbers are powers of two."""
    faults: dict[tuple[str, Span | None], tuple[PlpError, list[Body]]] | None = None
    """The errors that were held back, each with the bodies that lead to it."""
    consumers: "list[_Consumer] | None" = None
    atoms: list[tuple[Terms, Atom]] | None = None
    clause: Clause | None = None
    """The one being tried."""
    delegate: Terms | None = None
    """The key of a last call that adds its answers here, and gets no table of its own."""
    uncut: Body = ()
    """The worlds in which no cut has removed the clauses that are left to try."""

    def __init__(self, pattern: Pattern, key: Terms, position: int, mark: int) -> None:
        self.pattern, self.key = pattern, key
        self.answers: Answers = {}
        self.position = self.low = position
        """Its place among the incomplete tables, and the lowest place that it depends on."""
        self.mark = mark
        """The length of the agenda when it was called."""

    def atom_arguments(self, answer: Terms | None = None) -> Terms:
        """Return the arguments of the call, with the values of an answer if one is given."""
        shape = self.pattern.shape
        values = tuple(map(variable, range(shape.free))) if answer is None else answer
        return shape.fill(self.key, values[: shape.free])


class _Consumer:
    """The rest of a clause of `owner`, waiting for the answers of `table`."""

    __slots__ = ("owner", "queued", "resume", "seen", "table")

    def __init__(self, owner: Table, table: Table, resume: Callable[[Answers], Work]) -> None:
        self.owner, self.table, self.resume = owner, table, resume
        self.seen, self.queued = 0, bool(table.answers)


class Restart(Exception):
    """Drops the work on all tables from one level of the stack up, and fills that one anew."""

    def __init__(self, level: int) -> None:
        self.level = level


class Scheduler:
    def __init__(self, formula: Formula, budget: Budget, fill: Callable[[Table], Work]) -> None:
        self.formula, self.budget, self.fill = formula, budget, fill
        self.stack: list[tuple[Table, Iterator[Request]]] = []
        self.incomplete: list[Table] = []
        self.agenda: list[_Consumer] = []
        self.warm: set[Pattern] = set()
        """The patterns with tables that a change to the clauses would make stale."""
        self.withholds: Callable[[Table, int, Answers], bool] | None = None
        """Tells whether a table goes without some new answers, in this round of a fixpoint."""

    def run(self, root: Iterator[Request]) -> None:
        """Do some work that belongs to no table."""
        stack, incomplete, fill, budget = self.stack, self.incomplete, self.fill, self.budget
        floor, deepest = len(stack), budget.limit // _UNITS_PER_LEVEL + 1000
        table, work = None, root
        while True:
            try:
                request = next(work, None)
            except Restart as restart:
                table, work = self._restart(restart.level)
                continue
            if request is not None:
                pattern, key = request
                callee = pattern.tables.get(key)
                if callee is None:
                    if len(stack) > deepest:
                        raise budget.blame(False)
                    callee = Table(pattern, key, len(incomplete), len(self.agenda))
                    if self.formula.deferred:
                        callee.negations_before = len(self.formula.deferred)
                    pattern.tables[key] = table = callee
                    incomplete.append(table)
                    work = fill(table)
                    stack.append((table, work))
                    self.warm.add(pattern)
                    pattern.procedure.spent += pattern.weight
                    budget.used += pattern.weight
                    if budget.used >= budget.next_check:
                        budget.check()
                elif not callee.complete and table is not None:
                    callee.cyclic = True
                    table.low = min(table.low, callee.low)
            elif table is None:
                return
            else:
                if len(table.answers) != table.counted:
                    self.account(table)
                if table.low == table.position:
                    if len(self.agenda) > table.mark:
                        work = self._fixpoint(table)
                        stack[-1] = table, work
                        continue
                    self._complete(table)
                low = stack.pop()[0].low
                table, work = stack[-1] if len(stack) > floor else (None, root)
                if table is not None and low < table.low:
                    table.low = low

    def start_of_recursion(self, procedure: Procedure) -> int | None:
        """Return the level of a procedure's oldest table, if many lie above it on no cycle."""
        levels = [i for i, (t, _) in enumerate(self.stack) if t.pattern.procedure is procedure]
        if len(levels) < _DEEP_RECURSION:
            return None
        tables = self.incomplete[self.stack[levels[0]][0].position :]
        return None if any(table.cyclic for table in tables) else self._restart_level(tables[0])

    def mark_open(self, table: Table, clause: Clause) -> None:
        """Note an answer like `p(_)`. Beside it `p(1)` lacks proofs, so needs its own atom."""
        table.open, table.pattern.shares_atoms = True, False
        if not table.has_shared:
            return
        if (level := self._restart_level(table)) is not None:
            raise Restart(level)
        raise NonGroundError(
            f"`{table.pattern.procedure.name}` has answers both with and without variables, on a"
            " cycle through negation or in a call that changes clauses",
            clause.span,
            hint="bind its arguments before the call, or in every clause",
        )

    def _restart_level(self, table: Table) -> int | None:
        """Return the highest level that takes in a table and all on a cycle with it."""
        low, seen = table.position, len(self.incomplete)
        for level in reversed(range(len(self.stack))):
            oldest = self.stack[level][0]
            low = min([low, *(other.low for other in self.incomplete[oldest.position : seen])])
            seen = oldest.position
            if low == seen:
                # Left half defined, a negation on a cycle would hold too often.
                negated = len(self.formula.deferred) > oldest.negations_before
                return None if negated or oldest.changed_clauses else level
        return None

    def _restart(self, level: int) -> tuple[Table, Work]:
        old = self.stack[level][0]
        for dropped in self.incomplete[old.position :]:
            del dropped.pattern.tables[dropped.key]
        del self.agenda[old.mark :]
        table = old.pattern.tables[old.key] = Table(old.pattern, old.key, old.position, old.mark)
        table.negations_before = old.negations_before
        self.incomplete[old.position :] = [table]
        work = self.fill(table)
        self.stack[level:] = [(table, work)]
        return table, work

    def account(self, table: Table) -> None:
        """Charge for a table's new answers, and wake their consumers."""
        new = len(table.answers) - table.counted
        if new:
            table.counted += new
            table.pattern.procedure.spent += (units := new * table.pattern.weight)
            self.budget.spend(units)
            for consumer in table.consumers or ():
                if not consumer.queued:
                    consumer.queued = True
                    self.agenda.append(consumer)

    def pulse(self, table: Table | None, steps: int = 0) -> None:
        """Charge for some steps in the middle of long work, and check the limits."""
        self.budget.used += steps
        if table is not None:
            table.pattern.procedure.spent += steps
            self.account(table)
        if not steps or self.budget.used >= self.budget.next_check:
            self.budget.check()

    def subscribe(self, owner: Table, table: Table, resume: Callable[[Answers], Work]) -> None:
        """Have `resume` go on with a clause of `owner` for the answers of `table`."""
        consumer = _Consumer(owner, table, resume)
        if table.consumers is None:
            table.consumers = []
        table.consumers.append(consumer)
        if consumer.queued:
            self.agenda.append(consumer)

    def _fixpoint(self, leader: Table) -> Work:
        agenda, most = self.agenda, self.budget.limit // _UNITS_PER_LEVEL + 1000
        fed = 0
        while len(agenda) > leader.mark and leader.low == leader.position:
            batch = agenda[leader.mark :]
            del agenda[leader.mark :]
            for consumer in batch:
                answers, seen = consumer.table.answers, consumer.seen
                consumer.seen, consumer.queued = len(answers), False
                new = _after(answers, seen) if seen else answers.copy()
                if self.withholds and self.withholds(consumer.owner, leader.rounds, new):
                    continue
                yield from consumer.resume(new)
                self.account(consumer.owner)
                if (fed := fed + len(new)) > _ANSWERS_BETWEEN_CHECKS:  # repeats are not charged
                    fed = 0
                    self.budget.check()
            leader.rounds += 1
            if leader.rounds.bit_count() == 1 and len(agenda) > leader.mark:
                for table in self.incomplete[leader.position :]:
                    table.history = *table.history[-1:], len(table.answers)
            self.budget.spend(0 if leader.rounds % 256 else 256)
            if leader.rounds >= most:
                raise self.budget.blame(False)
        return None

    def _complete(self, leader: Table) -> None:
        members = self.incomplete[leader.position :]
        del self.incomplete[leader.position :]
        cyclic = leader.cyclic or len(members) > 1 or leader.pattern.procedure.has_endless_proofs
        if cyclic and any(table.faults for table in members):  # each may have called any other
            faults: dict[tuple[str, Span | None], tuple[PlpError, list[Body]]] = {}
            for table in members:
                for key, (error, bodies) in (table.faults or {}).items():
                    faults.setdefault(key, (error, []))[1].extend(bodies)
                table.faults = faults
        for table in members:
            table.complete, table.cyclic, table.consumers = True, cyclic, None
            pattern, answers = table.pattern, table.answers
            for answer, atom in table.atoms or ():
                if answers[answer] == TRUE:
                    self.formula.certain.add(atom)
            is_special = table.open or table.changed_clauses or table.faults
            if not (is_special or (cyclic and pattern.ordered)):
                pattern.done[table.key] = answers
                del pattern.tables[table.key]

    def derive(self, table: Table, answer: Terms, body: Body, clause: Clause) -> None:
        """Record that an answer holds where a body does, which is not empty."""
        atom = table.answers.get(answer) or self._new_answer(table, answer)
        if atom != TRUE:
            self.formula.rules[atom, body] = clause

    def prove(self, table: Table, answer: Terms, body: Body, clause: Clause) -> None:
        """Record one more proof in a table that keeps every proof."""
        table.answers[*answer, len(table.answers)] = self.formula.either([body], clause)

    def _new_answer(self, table: Table, answer: Terms) -> Atom:
        pattern, names = table.pattern, self.formula.names
        procedure = pattern.procedure
        pattern.certain = False
        if table.open and not all(map(is_ground, answer)):
            atom = self.formula.atom()
        else:
            args = pattern.shape.fill(table.key, answer)
            name = struct(procedure.name, args) if args else procedure.name
            atom = len(names)
            if pattern.shares_atoms and not table.changed_clauses:
                atom, table.has_shared = pattern.planned.atoms.setdefault(name, atom), True
            if atom == len(names):
                names.append(None if procedure.hidden else name)
        table.answers[answer] = atom
        if table.atoms is None:
            table.atoms = []
        table.atoms.append((answer, atom))
        return atom

    def abandon(self) -> None:
        """Drop the work that an error has ended, and forget what was derived."""
        for table in self.incomplete:
            del table.pattern.tables[table.key]
        del self.stack[:], self.incomplete[:], self.agenda[:]
        self.clauses_changed()

    def clauses_changed(self) -> None:
        """Forget what was derived, and keep the tables under way from being reused."""
        for pattern in self.warm:
            pattern.done.clear()
            pattern.exists.clear()
            pattern.planned.atoms.clear()
            for key in [key for key, table in pattern.tables.items() if table.complete]:
                del pattern.tables[key]
        self.warm.clear()
        for table in reversed(self.incomplete):
            if table.changed_clauses:
                break
            table.changed_clauses = True


def _after(answers: Answers, count: int) -> Answers:
    """Return the answers after the first so many, without walking through those."""
    return dict(reversed(list(islice(reversed(answers.items()), len(answers) - count))))
