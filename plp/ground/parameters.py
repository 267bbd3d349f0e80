"""Named parameters: after `parameter(rate, 0.001).`, a label may read `rate`.

A name is looked up only where a label would otherwise be an error, so a program may have a
`parameter/2` that means something else.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property

from plp.distributions import LABELS
from plp.errors import EvaluationError, PlpError, Span, TermTypeError, UnknownPredicateError, warn
from plp.ground.arithmetic import FAILURES, FUNCTIONS, as_term, evaluate, explain
from plp.ground.changes import KEEP_OPEN, PARAMETER, SET
from plp.ground.engine import Engine
from plp.ground.goals import called_by
from plp.ground.procedures import entries_of
from plp.ground.solver import Solver
from plp.ground.stored import parts_of
from plp.hints import Hint
from plp.ir.parameters import Parameters
from plp.ir.program import TRUE
from plp.syntax.columns import FactTable
from plp.syntax.matching import match
from plp.syntax.program import USER, Clause
from plp.syntax.terms import (
    NIL,
    Real,
    Struct,
    Term,
    Terms,
    arguments,
    is_a,
    is_ground,
    signature,
    struct,
    subterms,
)
from plp.syntax.writer import show, write_term

_DEEPEST = 100
_NO_NAMES = ("?", 0), ("t", 1)


class UncertainParameterError(EvaluationError):
    @classmethod
    def of(cls, name: Term, span: Span | None = None) -> "UncertainParameterError":
        hint = Hint("give it a value with {set}", "draw it with {draws}")
        message = f"the parameter `{show(name)}` is uncertain, and needs draws or a value"
        return cls(message, span, hint)


def unknown_parameter(name: str, known: Iterable[Term], span: Span | None = None) -> PlpError:
    near = get_close_matches(name, [write_term(other) for other in known], 1, 0.5)
    hint = f"did you mean `{near[0]}`?" if near else f"declare it: `parameter({name}, 0.5).`"
    return UnknownPredicateError(f"`{name}` is no parameter of the model", span, hint)


def leaves(terms: Iterable[Term]) -> Iterator[Term]:
    """Yield the names that formulas and distributions read."""
    pending, seen = list(terms), set()
    for term in pending:
        key = signature(term)
        if key in FUNCTIONS or key in LABELS:
            pending += () if term in seen else arguments(term)
            seen.add(term)
        elif key is not None:
            yield term


def names_read(terms: Iterable[Term], definitions: Mapping[Term, Term]) -> dict[Term, None]:
    """Return the parameters that formulas read, also through other parameters."""
    found: dict[Term, None] = {}
    pending = list(leaves(terms))
    for name in pending:
        if name in definitions and name not in found:
            found[name] = None
            pending += leaves([definitions[name]])
    return found


class ParameterTable:
    """Puts values in place of the names in labels, and notes which labels those were."""

    def __init__(self, engine: Engine, directives: Sequence[Clause]) -> None:
        self._engine = engine
        self._is_open = any(directive.body == (KEEP_OPEN,) for directive in directives)
        settings = [d for d in directives if is_a(d.body[0], SET, 2)]
        self._stated: dict[Term, list[tuple[Term, Clause]]] = {}
        self._values: dict[Term, Term] = {}
        self._resolved: dict[Terms, Terms] = {}
        self._is_named = self._look_at_labels()
        self._read_facts(with_rules=self._is_named or bool(settings))
        if settings:
            self._set(settings)
        engine.formula.resolved = self._resolve

    def _resolve(self, labels: Terms, clause: Clause) -> Terms:
        """Return the labels with values for names."""
        if all(type(label) is Real for label in labels):
            return labels
        if labels not in self._resolved:
            self._resolved[labels] = self._substituted(labels, clause)
        return self._resolved[labels]

    def finished(self) -> Parameters:
        """Return what a compiled model needs."""
        formula, heads = self._engine.formula, self._engine.subqueried
        if not (self._is_named or formula.parametric):
            return Parameters()
        subqueried = (x.first for x in formula.choices if heads and heads.intersection(x.heads))
        definitions = self._definitions
        read = (label for first in subqueried for label in formula.parametric.get(first, ()))
        frozen = names_read(read, definitions)
        for name in (name for name in frozen if signature(definitions[name]) in LABELS):
            message = f"a `subquery` reads the uncertain parameter `{show(name)}`"
            raise TermTypeError(message, self._stated[name][0][1].span, "give it a value")
        called = set(self._called_names())
        frozen |= {x: None for x in definitions if any(match(p, x) is not None for p in called)}
        return Parameters(definitions, dict(formula.parametric), frozenset(frozen))

    def _look_at_labels(self) -> bool:
        """Tell whether a label names something, and warn of a name that is a constant's."""
        parts = (part for p in self._engine.database.procedures() for part in parts_of(p))
        labels = {x for part in parts if not isinstance(part, FactTable) for x in part[2].labels}
        procedure = self._engine.database.user.own.get(PARAMETER)
        for _, head, clause, _ in procedure.entries if procedure else ():
            name = arguments(head)[0]
            if signature(name) in FUNCTIONS and name in subterms(labels):
                message = f"in a label, `{show(name)}` is the built-in constant"
                warn(message, clause.span, "give the parameter another name")
        return any(signature(leaf) not in _NO_NAMES for leaf in leaves(labels))

    def _called_names(self) -> Iterator[Term]:
        """Yield the first argument of each goal `parameter(Name, Value)`."""
        procedures = self._engine.database.procedures()
        goals = {goal for procedure in procedures for goal in procedure.goals()}
        if {PARAMETER, None}.intersection(called_by(goals)):
            yield from (term.args[0] for term in subterms(goals) if is_a(term, *PARAMETER))

    def _read_facts(self, with_rules: bool) -> None:
        procedure = self._engine.database.user.own.get(PARAMETER)
        for _, head, clause, _ in list(procedure.entries) if procedure else ():
            found = {} if clause.body or clause.labels else {head: TRUE}
            if clause.body and not clause.labels and with_rules:
                found = Solver(self._engine).solve(head, clause)
            for fact, literal in found.items():
                name, value = arguments(fact)
                is_name = signature(name) is not None and signature(name) not in FUNCTIONS
                if literal == TRUE and is_name and is_ground(fact):
                    self._stated.setdefault(name, []).append((value, clause))

    def _set(self, settings: Sequence[Clause]) -> None:
        """Change the facts too, for the rules that call them."""
        for setting in settings:
            name, value = arguments(setting.body[0])
            if name not in self._stated:
                raise unknown_parameter(write_term(name), self._stated, setting.span)
            for leaf in (x for x in leaves([value]) if x not in self._stated):
                message = f"`{show(leaf)}` is no number and no parameter"
                raise EvaluationError(message, setting.span)
            self._stated[name] = [(value, setting)]
        procedure = self._engine.database.define(USER, PARAMETER)
        facts = [
            Clause(clause.span, (struct(PARAMETER[0], (name, value)),))
            for name, stated in self._stated.items()
            for value, clause in stated
        ]
        replaced = {id(clause) for stated in self._stated.values() for _, clause in stated}
        facts += (
            clause
            for _, head, clause, _ in procedure.entries
            if id(clause) not in replaced
            and not clause.body
            and arguments(head)[0] not in self._stated
        )
        procedure.redefine(entries_of(facts), as_written=True)
        self._engine.procedures_changed()

    def _substituted(self, labels: Terms, clause: Clause) -> Terms:
        try:
            return tuple(self._formula(label, clause.span, 0, is_label=True) for label in labels)
        except UncertainParameterError:
            if not self._is_open or any(signature(label) in LABELS for label in labels):
                raise
            return (Real(1 / (len(labels) + 1)),) * len(labels)  # each draw replaces these

    def _formula(self, term: Term, span: Span, depth: int, is_label: bool = False) -> Term:
        key = signature(term)
        if key is None or (is_label and key in _NO_NAMES):
            return term
        if term in self._stated:
            return self._value(term, depth)
        if type(term) is Struct and (key in FUNCTIONS or key in LABELS) and depth < _DEEPEST:
            return struct(term.name, tuple(self._formula(x, span, depth + 1) for x in term.args))
        is_like_one = key[1] == 0 or key in self._signatures
        if key not in FUNCTIONS and is_like_one and is_ground(term) and term != NIL:
            error = unknown_parameter(write_term(term), self._stated, span)
            raise EvaluationError(error.message, span, error.hint)
        return term

    @cached_property
    def _signatures(self) -> set[object]:
        return set(map(signature, self._stated))

    def _value(self, name: Term, depth: int) -> Term:
        if name in self._values:
            return self._values[name]
        (value, clause), *others = self._stated[name]
        for other, again in others:
            if other != value:
                message = f"the parameter `{show(name)}` has two values"
                raise TermTypeError(message, again.span, "remove one")
        if depth >= _DEEPEST or name in names_read([value], self._definitions):
            message = f"the parameter `{show(name)}` is defined by itself, or too deeply"
            raise EvaluationError(message, clause.span)
        if signature(value) in LABELS:
            raise UncertainParameterError.of(name, clause.span)
        try:
            self._values[name] = as_term(evaluate(self._formula(value, clause.span, depth + 1)))
        except (EvaluationError, *FAILURES) as failure:
            if isinstance(failure, PlpError) and failure.span:
                raise
            raise explain(failure, clause.span) from None
        return self._values[name]

    @cached_property
    def _definitions(self) -> dict[Term, Term]:
        return {name: stated[0][0] for name, stated in self._stated.items()}
