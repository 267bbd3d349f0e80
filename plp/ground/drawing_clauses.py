"""Turns each labelled clause into a plain one that ends in a goal which draws.

So within one world every goal is certain, and the grounder is a tabled Prolog.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from plp.distributions import ANNOTATIONS, LABELS, Distribution
from plp.errors import (
    EvaluationError,
    InvalidProbabilityError,
    TermTypeError,
)
from plp.ground.arithmetic import evaluate
from plp.ground.bindings import Env, freeze, instantiate_all
from plp.ground.builtins import Builtin, Solutions
from plp.ground.draws import VALUE, Draws, Odds
from plp.ground.engine import Engine
from plp.ground.formula import outcome_probabilities
from plp.ground.goals import choice_variables, unbound_choice
from plp.ground.procedures import Entry, Procedure
from plp.syntax.cplint import DISTRIBUTED
from plp.syntax.program import USER, Clause
from plp.syntax.terms import (
    NIL,
    Term,
    Terms,
    arguments,
    compound,
    is_a,
    is_ground,
    signature,
    split_list,
    struct,
    variable,
    variables,
)
from plp.syntax.writer import show

_READERS = ("sample", 2), ("value", 2)
_MOST_ODDS_KEPT = 100_000


class _Site:
    """A clause that draws. Each combination of values of its `variables` draws once."""

    __slots__ = ("clause", "distribution", "fixed", "labels", "required", "variables")

    def __init__(
        self, clause: Clause, labels: Terms, distribution: Distribution | None, value: Terms = ()
    ) -> None:
        self.clause, self.labels, self.distribution = clause, labels, distribution
        required, optional = choice_variables(clause) if clause.variables else ([], [])
        own = variables(value)
        self.required = [var for var in variables([*required, *labels]) if var not in own]
        self.variables = [*self.required, *(v for v in optional if v not in (*self.required, *own))]
        self.fixed: Any = None
        """What the labels come to, once that is known, if they have no variables."""

    def instantiated(self, terms: Terms, values: Terms) -> Terms:
        env: Env = [None] * len(self.clause.variables)
        for var, value in zip(self.variables, values, strict=True):
            env[var.index] = value
        return instantiate_all(terms, env)

    def frozen(self, values: Terms) -> Terms:
        for var, value in zip(self.required, values, strict=False):
            if not is_ground(value):
                raise unbound_choice(f"`{self.clause.variables[var.index]}`", self.clause.span)
        return freeze(values)[0]


class DrawingClauses:
    """The rewritten clauses of one engine, and the built-ins by which they draw."""

    def __init__(self, engine: Engine, draws: Draws) -> None:
        self._engine, self._draws = engine, draws
        self._sites: list[_Site] = []
        self._site_numbers: dict[int, int] = {}
        self._known_odds: dict[Terms, Odds] = {}

    def install(self, keep_written: bool) -> None:
        """Rewrite the engine's clauses. With `keep_written`, `clause/2` still sees the old ones."""
        database = self._engine.database
        values: list[Entry] = []
        for procedure in list(database.procedures()):
            if not any(c.labels or _annotation(c) for c in procedure.clauses()):
                continue
            is_written = procedure.written is procedure.entries
            if procedure.is_relation and keep_written and not any(map(_label, procedure.clauses())):
                procedure.entries = [self._relation(procedure)]
            else:
                procedure.entries = [self._entry(entry, values) for entry in procedure.entries]
            if is_written and not keep_written:
                procedure.written = procedure.entries
            procedure.is_relation = False
            procedure.drop_indexes()
        for key in (VALUE, 2), *(key for key in _READERS if values):
            if key not in database.user.own:
                database.define(USER, key, shown_as="value").entries.extend(
                    (rank, head := struct(key[0], arguments(old)), c._replace(heads=(head,)), 0)
                    for rank, (_, old, c, _) in enumerate(values)
                )
        self._engine.procedures_changed()

    def key(self, clause: Clause, values: Terms) -> Hashable | None:
        """Return what an instance's choice is drawn under, unless the clause is not one of ours."""
        number = self._site_numbers.get(id(clause))
        is_alike = number is not None and len(self._sites[number].variables) == len(values)
        return (number, *values) if is_alike else None

    def _choice(self, clause: Clause) -> int:
        """Return the number of a clause's site, which all its heads share."""
        if id(clause) not in self._site_numbers:
            self._site_numbers[id(clause)] = len(self._sites)
            self._sites.append(_Site(clause, clause.labels, None))
        return self._site_numbers[id(clause)]

    def _goal(self, module: str, function: Callable[..., Solutions], *args: Term) -> Term:
        """Return a goal that calls a method, whose first argument may be free if it is drawn."""
        key = f"${function.__name__}", len(args)
        inputs = tuple(range(function != self._chosen, len(args)))
        database = self._engine.database
        database.namespace(module).external[key] = Builtin(function, inputs, chance=True)
        return struct(key[0], args)

    def _entry(self, entry: Entry, values: list[Entry]) -> Entry:
        rank, head, clause, position = entry
        # A clause with a variable runs as generated code.
        plain = clause._replace(heads=(head,), labels=(), variables=(*clause.variables, "Value"))
        if annotation := _annotation(clause):
            value, *parameters = arguments(annotation)
            plain = plain._replace(body=clause.body[:-1])
            goal = self._drawing(plain, annotation, value, tuple(parameters), ANNOTATIONS)
            return rank, head, plain._replace(body=(*plain.body, goal)), 0
        if label := _label(clause):
            value = variable(len(clause.variables))
            reader = plain._replace(heads=(struct("value", (head, value)),))
            goal = self._drawing(reader, label, value, arguments(label), LABELS)
            body = (*clause.body, goal)
            values.append((rank, reader.heads[0], reader._replace(body=body), 0))
            return rank, head, plain._replace(body=body), 0
        if not clause.labels:
            return entry
        number = self._choice(clause)
        site = self._sites[number]
        goal = self._goal(clause.module, self._chosen, position, number, *site.variables)
        return rank, head, plain._replace(body=(*clause.body, goal)), 0

    def _drawing(
        self, clause: Clause, label: Term, value: Term, parameters: Terms, table: dict[Any, Any]
    ) -> Term:
        parameters = self._engine.formula.resolved(parameters, clause)
        site = _Site(clause, parameters, table[signature(label)], (value,))
        self._sites.append(site)
        self._draws.has_numbers = True
        return self._goal(clause.module, self._number, value, len(self._sites) - 1, *site.variables)

    def _relation(self, procedure: Procedure) -> Entry:
        """Return one rule for all the facts, over a certain relation that outlasts each world."""
        name, arity, module = f"$facts {procedure.name}", procedure.arity, procedure.module
        facts = self._engine.database.define(module, (name, arity + 2), shown_as=procedure.name)
        facts.is_relation = True
        for rank, head, clause, position in procedure.entries:
            site = (position, self._choice(clause)) if clause.labels else (-1, rank)
            fact = struct(name, (*arguments(head), *site))
            facts.entries.append((rank, fact, Clause(clause.span, (fact,), module=module), 0))
        args = tuple(map(variable, range(arity + 2)))
        head = compound(procedure.name, *args[:arity])
        body = struct(name, args), self._goal(module, self._chosen, *args[arity:])
        span = procedure.entries[0][2].span
        return 0, head, Clause(span, (head,), (), body, ("_",) * len(args), module), 0

    def _chosen(self, position: int, *key: Any) -> bool:
        """Tell whether a head is the one drawn. The key is a site and its variables' values."""
        if position < 0:  # a certain fact among uncertain ones
            return True
        found = self._draws.made.get(key)
        if found is None:
            site = self._sites[key[0]]
            if not all(map(is_ground, key)):
                key = key[0], *site.frozen(key[1:])
            found = self._draws.outcome(key, site.fixed or self._odds(site, key[1:]))
        return bool(found == position)

    def _odds(self, site: _Site, values: Terms) -> Odds:
        odds = self._odds_of(site.clause, site.instantiated(site.labels, values))
        if all(map(is_ground, site.labels)):
            site.fixed = odds
        return odds

    def _odds_of(self, clause: Clause, labels: Terms) -> Odds:
        if (odds := self._known_odds.get(labels)) is None:
            values = self._engine.formula.resolved(labels, clause)
            odds = Odds.of(outcome_probabilities(values, clause))
            if len(self._known_odds) < _MOST_ODDS_KEPT:
                self._known_odds[labels] = odds
        return odds

    def _number(self, wanted: Term, *given: Any) -> Solutions:
        """Give a site's number, or tell whether it is the one wanted."""
        key, site = given, self._sites[given[0]]
        distribution = site.distribution
        assert distribution is not None
        if not all(map(is_ground, key)):
            key = key[0], *site.frozen(key[1:])
        found = self._draws.number(
            key,
            wanted,
            distribution,
            lambda: site.fixed or _parameters(site, distribution, key[1:]),
        )
        return found if type(found) is bool else (found, *given)


def _label(clause: Clause) -> Term | None:
    """Return the distribution of `normal(0,1)::x`."""
    label = next((label for label in clause.labels if signature(label) in LABELS), None)
    if label is not None and len(clause.labels) > 1:
        message = "a distribution cannot label one head of a disjunction"
        raise TermTypeError(message, clause.span, "give it a clause of its own")
    return label


def _annotation(clause: Clause) -> Term | None:
    """Return the distribution of `x(X) : gaussian(X,0,1)`."""
    last = clause.body[-1] if clause.body else None
    return last.args[0] if is_a(last, DISTRIBUTED, 1) else None


def _parameters(site: _Site, distribution: Distribution, values: Terms) -> Sequence[Any]:
    terms: Sequence[Term] = site.instantiated(site.labels, values)
    if distribution.is_vector:
        terms, tail = split_list(whole := terms[0])
        if tail != NIL:
            raise InvalidProbabilityError(f"`{show(whole)}` is not a list of weights")
    try:
        numbers = [float(evaluate(term)) for term in terms]
    except EvaluationError as error:
        hint = f"a {distribution.name} distribution takes its {', '.join(distribution.parameters)}"
        raise InvalidProbabilityError(error.message, hint=hint) from None
    parameters = [numbers] if distribution.is_vector else numbers
    distribution.check(*parameters)
    if all(map(is_ground, site.labels)):
        site.fixed = parameters
    return parameters
