"""Answers all the calls of one pattern together, and a recursion by semi-naive rounds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count

import numpy as np

from plp.costs import Costs
from plp.ground.formula import Resolver
from plp.ground.relational.bindings import BETWEEN, MEMBER, BadRow, Bindings, Unsuited
from plp.ground.relational.codes import Codes, are_integers
from plp.ground.relational.datalog import (
    Goal,
    Predicate,
    Rule,
    may_need_few,
    next_goal,
    unchecked_results,
)
from plp.ground.relational.labels import Choices
from plp.ground.relational.relation import Answers, Proofs, Relation
from plp.ir.lineage import LineageBuilder
from plp.ir.program import FALSE, TRUE
from plp.ir.rows import Groups, RowSet, distinct, owners, ranges, stacked
from plp.limits import Monitor
from plp.syntax.columns import Array, Column, FactTable
from plp.syntax.program import Clause
from plp.syntax.terms import (
    NIL,
    Struct,
    Term,
    Terms,
    arguments,
    compound,
    is_ground,
    signature,
    split_list,
    variable,
)

Places = tuple[int, ...]
Blame = Callable[[BadRow, Clause, Term | None], Exception]
"""Words the error of a goal of a clause, or of its label."""

_BYTES_PER_CELL, _ROUNDS_BEFORE_A_LOOK = 64, 8


class Evaluator:
    def __init__(self, monitor: Monitor, costs: Costs, blame: Blame, resolved: Resolver) -> None:
        self.codes, self.lineage = Codes(), LineageBuilder()
        self._monitor, self._costs, self._blame = monitor, costs, blame
        self._choices = Choices(self.lineage, resolved)
        self._answers: dict[Predicate, Answers] = {}
        self._whole: dict[Predicate, Relation] = {}
        self._facts: dict[Predicate, Relation] = {}
        self._is_as_written = True
        """Whether the grounder would have made all the calls so far, and so met their errors."""
        self._joins = self._made = self._loaded = self._indexed = 0
        self._most_rows = monitor.limits.max_grounding * costs.rows_per_step

    def ask(self, goal: Goal, rows: Array | None = None) -> Bindings:
        """Return a goal's solutions. With `rows`, the last value of each is its row's position."""
        if rows is None:
            return self._after(goal, Bindings(self.codes, 1, {}), {})
        values = dict(zip(goal.args, rows, strict=True))
        values[variable(len(rows))] = np.arange(rows.shape[1])
        return self._after(goal, Bindings(self.codes, rows.shape[1], values), {})

    def _call(self, predicate: Predicate, places: Places, given: Array) -> Relation:
        """Return the answers that have some rows of `given` at these places, and maybe others."""
        if predicate not in self._whole and predicate.cycle:
            most, costs = self._most_rows, self._costs
            if may_need_few(predicate, places):
                allowance = costs.unasked_rows + costs.rows_per_call * distinct(given)[0].shape[1]
                self._most_rows = min(most, self._made + allowance)
            self._fixpoint(predicate.cycle)
            self._most_rows = most
        if predicate in self._whole:
            return self._whole[predicate]
        answers, keys = self._answers_of(predicate), distinct(given)[0]
        if predicate.is_certain:  # it has no atoms to share with other calls
            answers = Answers(predicate.arity, self.lineage)
        first, proofs = answers.defined, []
        is_asked: list[Array] = []
        for rule, solutions in self._sources(predicate, places, keys):
            numbers = answers.known.add(solutions.rows(rule.head))
            is_asked.append(numbers)
            if (is_new := numbers >= first).any():  # any other answer already has all its rules
                proofs.append(self._proofs(rule, solutions.where(is_new), numbers[is_new]))
        answers.define(proofs, is_final=True)
        if not places:
            self._whole[predicate] = answers.relation(slice(None))
        if not first or not places:
            return self._whole.get(predicate) or answers.relation(slice(None))
        is_wanted = np.zeros(answers.defined, bool)
        for numbers in is_asked:
            is_wanted[numbers] = True
        return answers.relation(np.flatnonzero(is_wanted))

    def _answers_of(self, predicate: Predicate) -> Answers:
        if predicate not in self._answers:
            self._answers[predicate] = Answers(predicate.arity, self.lineage)
            self._loaded += len(predicate.facts) + sum(map(len, predicate.tables))
        return self._answers[predicate]

    def _sources(
        self, predicate: Predicate, places: Places, keys: Array
    ) -> Iterator[tuple[Rule, Bindings]]:
        """Yield the solutions of each table, of the facts, and of each rule without recursion."""
        args = tuple(map(variable, range(predicate.arity)))
        for table in predicate.tables:
            rows = self._select(table, places, keys)
            if table.is_certain is not None:
                rows = np.arange(len(table))[rows]
                yield self._scan(table, rows[table.is_certain[rows]], None)
                rows = rows[~table.is_certain[rows]]
            yield self._scan(table, rows, table.labels)
        if predicate.facts:
            start = Bindings(self.codes, keys.shape[1], {})
            start = start.unified([args[place] for place in places], list(keys))
            rule = Rule(args, (), Clause(predicate.facts[0][2].span), 0)
            yield rule, self._join(start, args, self._facts_of(predicate))
        for rule in predicate.rules:
            if not any(goal.predicate in predicate.cycle for goal in rule.body):
                start = Bindings(self.codes, keys.shape[1], {})
                start = start.unified([rule.head[place] for place in places], list(keys))
                if (solutions := self._solve(rule, start, list(rule.body), {})).size:
                    yield rule, solutions
            self._is_as_written &= len(places) < len(args) or rule is predicate.rules[-1]

    def _scan(
        self, table: FactTable, rows: Array | slice, labels: Column | None
    ) -> tuple[Rule, Bindings]:
        """Return some rows as the solutions of a clause that has a variable for each column."""
        columns = [*table.columns, labels] if labels else table.columns
        values: dict[Term, Array] = {
            variable(place): self.codes.of_column(x, rows) for place, x in enumerate(columns)
        }
        args, label = tuple(values)[: len(table.columns)], tuple(values)[len(table.columns) :]
        clause = Clause(next(table.spans(slice(1))), (compound(table.name, *args),), label)
        return Rule(args, (), clause, 0), Bindings(self.codes, len(values[args[0]]), values)

    def _facts_of(self, predicate: Predicate) -> Relation:
        if predicate not in self._facts:
            cells = zip(*(arguments(head) for _, head, _, _ in predicate.facts), strict=True)
            rows = stacked(list(map(self.codes.of_terms, cells)), len(predicate.facts))
            self._facts[predicate] = Relation(rows, self._choices.of_facts(predicate.facts))
        return self._facts[predicate]

    def _select(self, table: FactTable, places: Places, keys: Array) -> Array | slice:
        """Return the rows of a table that have one of the keys, narrowed column by column."""
        rows: Array | slice = slice(None)
        for place, wanted in zip(places, keys, strict=True):
            self._monitor.check()
            holds = self.codes.are_among(table.columns[place], rows, wanted)
            if not holds.all():
                rows = np.flatnonzero(holds) if isinstance(rows, slice) else rows[holds]
        if sum(bool((wanted != wanted[0]).any()) for wanted in keys) > 1:
            (asked := RowSet(len(places))).add(keys)
            own = np.stack([self.codes.of_column(table.columns[place], rows) for place in places])
            rows = np.arange(len(table))[rows][asked.find(own) >= 0]
        return rows

    def _proofs(self, rule: Rule, solutions: Bindings, numbers: Array) -> Proofs:
        literals = list(solutions.literals)
        if rule.clause.labels:
            with self._blaming(rule.clause, None):
                literals.append(self._choices.of_instances(rule.clause, solutions) + rule.position)
        return Proofs(numbers, stacked(literals, solutions.size))

    def _solve(
        self, rule: Rule, solutions: Bindings, goals: list[Goal], fixed: Mapping[int, Relation]
    ) -> Bindings:
        """Run goals of a rule. `fixed` has the answers to use for some, by their `id`."""
        while goals and solutions.size:
            place = next_goal(goals, solutions.values) if solutions.size > 1 or fixed else 0
            self._is_as_written &= not place
            goal = goals.pop(place)
            if goal.is_negated and any(
                x in rule.head and not solutions.knows(x) for x in goal.args
            ):
                raise Unsuited  # these answers would not hold for a call that gives the argument
            with self._blaming(rule.clause, goal.term):
                solutions = self._after(goal, solutions, fixed)
        return solutions

    def _after(self, goal: Goal, solutions: Bindings, fixed: Mapping[int, Relation]) -> Bindings:
        if goal.predicate is None:
            assert type(goal.term) is Struct
            if signature(goal.term) == BETWEEN:
                return self._between(solutions, *goal.args)
            if signature(goal.term) == MEMBER:
                return self._member(solutions, *goal.args)
            return solutions.after(goal.term)
        args = goal.args
        places = tuple(i for i, arg in enumerate(args) if solutions.knows(arg))
        if id(goal) in fixed:
            return self._join(solutions, args, fixed[id(goal)])
        given = solutions.rows([args[place] for place in places])
        relation = self._call(goal.predicate, places, given)
        if not goal.is_negated:
            return self._join(solutions, args, relation)
        keys, positions = distinct(given)
        position = variable(-1)
        start = Bindings(self.codes, keys.shape[1], {position: np.arange(keys.shape[1])})
        found = self._join(start.unified([args[i] for i in places], list(keys)), args, relation)
        exists = self._any(found.values[position], found, keys.shape[1])[positions]
        return solutions.given(-exists).where(exists != TRUE)

    def _between(self, solutions: Bindings, low: Term, high: Term, value: Term) -> Bindings:
        given = solutions.rows((low, high, value) if solutions.knows(value) else (low, high))
        if not all(map(are_integers, given)):
            raise Unsuited
        if solutions.knows(value):
            return solutions.where((given[0] <= given[2]) & (given[2] <= given[1]))
        counts = np.maximum(given[1] - given[0] + 1, 0)
        self._spend(int(counts.sum(dtype=float)), len(solutions.values) + 1)
        return solutions.take(owners(counts)).unified([value], [ranges(given[0], counts)])

    def _member(self, solutions: Bindings, item: Term, whole: Term) -> Bindings:
        items, tail = split_list(whole)
        if tail != NIL or not is_ground(whole):
            raise Unsuited
        rows = np.unique(self.codes.of_terms(items))[None]
        return self._join(solutions, (item,), Relation(rows, np.full(rows.size, TRUE, np.int32)))

    def _any(self, owners: Array, solutions: Bindings, size: int) -> Array:
        """Return for each of `size` owners the literal of having one of its solutions."""
        answers, literals = Answers(1, self.lineage), np.full(size, FALSE, np.int32)
        numbers = answers.known.add(owners[None])
        answers.define([Proofs(numbers, stacked(solutions.literals, len(owners)))], is_final=True)
        relation = answers.relation(slice(None))
        literals[relation.rows[0]] = relation.literals
        return literals

    def _join(self, solutions: Bindings, args: Terms, relation: Relation) -> Bindings:
        places = tuple(i for i, arg in enumerate(args) if solutions.knows(arg))
        given = solutions.rows([args[place] for place in places])
        if not places:
            self._spend(solutions.size * relation.size, len(args) + len(solutions.values))
            left, right = np.divmod(np.arange(solutions.size * relation.size), relation.size or 1)
        elif places in relation.groups or relation.size < 4 * solutions.size + (1 << 15):
            if places not in relation.groups:
                relation.groups[places] = Groups(relation.rows[list(places)])
                self._indexed += relation.size
            left, right = self._pairs(given, relation.groups[places], len(args))
        else:
            self._indexed += relation.size
            right, left = self._pairs(relation.rows[list(places)], Groups(given), len(args))
        free = [place for place in range(len(args)) if place not in places]
        joined = solutions.take(left).given(relation.literals[right])
        return joined.unified([args[i] for i in free], [relation.rows[i][right] for i in free])

    def _pairs(self, keys: Array, groups: Groups, width: int) -> tuple[Array, Array]:
        numbers = groups.keys.find(keys)
        self._spend(int((counts := groups.counts[numbers]).sum()), width + len(keys))
        return owners(counts), groups.order[ranges(groups.starts[numbers], counts)]

    def _spend(self, rows: int, width: int) -> None:
        """Give up where the joins are too small to pay for numpy's calls, or too large."""
        self._monitor.check()
        self._joins, self._made, costs = self._joins + 1, self._made + rows, self._costs
        spare = costs.trial_joins + self._loaded // costs.facts_per_join - self._joins
        if self._indexed // 16 > self._made + spare * costs.rows_per_join:
            raise Unsuited
        if self._made > self._most_rows + costs.rows_per_fact * self._loaded:
            raise Unsuited
        if not self._monitor.fits(rows * width * _BYTES_PER_CELL):
            raise Unsuited

    def _fixpoint(self, cycle: Sequence[Predicate]) -> None:
        """Find all answers. Each round joins the newest ones, so finds each proof just once."""
        self._is_as_written = False
        answers = {predicate: self._answers_of(predicate) for predicate in cycle}
        found = {x: list(self._sources(x, (), np.empty((0, 1), np.int64))) for x in cycle}
        every = {x: own.relation(slice(0)) for x, own in answers.items()}
        next_look = self._made + self._costs.unasked_rows // 8
        for rounds in count():
            old, new = dict(every), {}
            for predicate, sources in found.items():
                own, first = answers[predicate], answers[predicate].defined
                proofs = [self._proofs(r, x, own.known.add(x.rows(r.head))) for r, x in sources]
                own.define(proofs, is_final=False)
                if own.defined > first:
                    new[predicate] = own.relation(slice(first, None))
                    every[predicate] = own.relation(slice(None))
            if not new:
                break
            if (rounds - self._costs.trial_rounds) * self._costs.rows_per_join > self._made:
                raise Unsuited
            if self._made > next_look and rounds > _ROUNDS_BEFORE_A_LOOK:
                next_look = 2 * self._made
                if all(_only_counts_on(x, new[x], every[x]) for x in new):
                    raise Unsuited  # the grounder refuses it, or else finds its end
            found = defaultdict(list)
            for predicate in cycle:
                for rule in predicate.rules:
                    found[predicate] += ((rule, x) for x in self._round(rule, old, new, every))
        self._whole |= every

    def _round(self, rule: Rule, *relations: Mapping[Predicate, Relation]) -> Iterator[Bindings]:
        """Yield the solutions whose first new answer is that of each recursive goal in turn."""
        old, new, every = relations
        for place, goal in enumerate(rule.body):
            if goal.predicate is None or goal.predicate not in new:
                continue
            fixed = {id(goal): new[goal.predicate]}
            for other, each in enumerate(rule.body):
                if each.predicate and each.predicate in every and other != place:
                    fixed[id(each)] = (old if other < place else every)[each.predicate]
                elif each.predicate and not each.predicate.rules:
                    whole = self._call(each.predicate, (), np.empty((0, 1), np.int64))
                    fixed |= {} if each.is_negated else {id(each): whole}
            if not all(relation.size for relation in fixed.values()):
                continue
            goals, start = list(rule.body), Bindings(self.codes, 1, {})
            if all(x.may_be_passed for x in goals[:place]):
                start = self._after(goals.pop(place), start, fixed)
            if (solutions := self._solve(rule, start, goals, fixed)).size:
                yield solutions

    @contextmanager
    def _blaming(self, clause: Clause, goal: Term | None) -> Iterator[None]:
        try:
            yield
        except BadRow as bad:
            raise self._blame(bad, clause, goal) if self._is_as_written else Unsuited from None


def _only_counts_on(predicate: Predicate, new: Relation, every: Relation) -> bool:
    """Tell whether the newest answers differ from early ones only in what is computed freely."""
    places = {place for rule in predicate.rules for place in unchecked_results(rule)}
    others = (place for place in range(predicate.arity) if place not in places)
    early = every.rows[:, : every.size // 2]
    return bool(places) and all(np.isin(new.rows[i], early[i]).all() for i in others)
