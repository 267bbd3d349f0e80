"""The atoms that scenarios may name: those compiled in, or any that a program can ground."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import TypeAlias

from plp.errors import LimitError, NonGroundError, PlpError, TermTypeError, UnknownPredicateError
from plp.ground.parameters import unknown_parameter
from plp.hints import Hint
from plp.ir.parameters import NO_PARAMETERS, Parameters
from plp.ir.program import FALSE, TRUE, Atom, GroundProgram
from plp.ir.switches import is_switch, switched
from plp.scenarios.atoms import AtomIndex, Pattern, Predicates, read_pattern
from plp.scenarios.cells import is_blank, nearest, shown
from plp.scenarios.facts import Facts
from plp.scenarios.values import Values
from plp.syntax.states import States, plain
from plp.syntax.terms import Signature, Struct, Term, signature
from plp.syntax.writer import write_term

Grounder: TypeAlias = Callable[[Sequence[str], Sequence[str]], GroundProgram]
"""Grounds a program with these queries and these observable atoms added."""

_NAMES_KEPT = 2048


class Vocabulary:
    """The atoms of a compiled model. Each method raises for a name that is not among them."""

    def __init__(
        self,
        queries: Collection[str],
        observable: Collection[str],
        patterns: Collection[str],
        facts: Facts,
        parameters: Parameters = NO_PARAMETERS,
        lone: Collection[Atom] = (),
    ) -> None:
        self.parameters = parameters
        self.lone = lone
        """The choices that are all there is to a fact, which so can be intervened on."""
        vars(self).pop("heads_by_choice", None)
        self.queries, self.observable, self.facts = queries, observable, facts
        self.patterns = patterns
        """Every instance of these patterns is in `observable`."""
        self._asked, self._observable, self._facts = map(
            AtomIndex, (queries, observable, facts.outcomes)
        )
        self._values: dict[str, Values] = {}

    @cached_property
    def predicates(self) -> Predicates:
        names = [*self.queries, *self.observable, *self.facts.outcomes]
        names += [switched(name) for name in self.facts.outcomes if is_switch(name)]
        states = _states_among(names)
        one_of_each = {(name.partition("(")[0], name.count(",")): name for name in names}
        signatures = (signature(read_pattern(name).term) for name in one_of_each.values())
        return Predicates(signatures, states=states)

    @cached_property
    def heads_by_choice(self) -> dict[Atom, list[str]]:
        heads = defaultdict(list)
        for fact, places in self.facts.outcomes.items():
            heads[places[0][0]].append(fact)
        return heads

    def matching_facts(self, pattern: Pattern) -> dict[str, list[Term]]:
        return _matching(pattern, self._facts)

    def admit(self, observed: Iterable[str], asked: Iterable[str]) -> None:
        """Get ready to be asked about these names, and perhaps about no others."""

    def observed(self, pattern: Pattern) -> list[str]:
        """Return the atoms that evidence on the pattern is about: all of its instances."""
        if pattern.is_ground and pattern.text in self.observable:
            return [pattern.text]
        if any(read_pattern(text).match(pattern.term) is not None for text in self.patterns):
            return self.instances(pattern)
        raise self.unknown(pattern.text, self.observable, "observable")

    def instances(self, pattern: Pattern) -> list[str]:
        """Return the observable atoms that a table's column of this name can be about."""
        if found := _matching(pattern, self._observable):
            return list(found)
        raise self.unknown(pattern.text, self.observable, "observable")

    def admit_values(self, pattern: Pattern, cells: Iterable[object]) -> None:
        """Get ready to be asked about these cells of a column of values."""

    def is_open(self, pattern: Pattern) -> bool:
        """Tell whether the pattern has too many instances to list, as with `0.5::f(X).`"""
        return False

    def with_value(self, pattern: Pattern, cell: object) -> str | None:
        """Return the observable instance whose one variable stands for the cell."""
        if found := self._values_of(pattern).find(cell):
            return found
        return atom if (atom := pattern.with_value(cell)) in self.observable else None

    def _values_of(self, pattern: Pattern) -> Values:
        if pattern.text not in self._values:
            self._values[pattern.text] = Values(_matching(pattern, self._observable))
        return self._values[pattern.text]

    def unknown_value(self, pattern: Pattern, cell: object) -> PlpError:
        if self.is_open(pattern) and _says_no_value(cell):
            return NonGroundError(
                f"`{pattern.shown}` takes a value for its variable, not `{shown(cell)}`",
                hint="to give a truth value, name one instance",
            )
        if not self.is_open(pattern):
            self.instances(pattern)
        values = list(self._values_of(pattern).atoms)
        hint = nearest(str(cell), values) or f"it takes {shown(', '.join(values))}"
        return UnknownPredicateError(
            f"`{shown(cell)}` is no value of `{pattern.shown}`",
            hint=hint if values else "a column of values has just one variable in its name",
        )

    def asked(self, pattern: Pattern) -> list[str]:
        """Return the rows that answer a query."""
        if pattern.literal in self.queries:
            return [pattern.literal]
        if found := _matching(pattern, self._asked) | _matching(pattern, self._observable):
            return [
                read_pattern(atom)._replace(positive=pattern.positive).literal for atom in found
            ]
        raise self.unknown(pattern.text, self.queries, "query")

    def changed(self, pattern: Pattern) -> list[str]:
        """Return the probabilistic facts that a new probability is for."""
        found = list(_matching(pattern, self._facts)) if pattern.positive else []
        if not found:
            near = nearest(pattern.text, self.facts.outcomes)
            rule = "name a clause such as `0.1::a.` that the answers need and no `subquery` reads"
            raise UnknownPredicateError(
                f"`{pattern.literal}` is no probabilistic fact whose probability can be changed",
                hint=f"{near} Otherwise {rule}" if near else rule,
            )
        for fact in found:
            self.facts.check_single(fact)
        return found

    def check_parameter(self, name: Pattern) -> None:
        parameters = self.parameters
        if name.term not in parameters.definitions or not name.positive:
            raise unknown_parameter(name.literal, parameters.definitions)
        if name.term in parameters.frozen:
            raise TermTypeError(
                f"a rule reads the parameter `{name.text}`, so it cannot change after grounding",
                hint=Hint("use it in labels alone", "give the program its value with {set}"),
            )

    def unknown(self, text: str, known: Collection[str], option: str) -> PlpError:
        text = read_pattern(text).shown
        again = f"compile the model with {{{'queries' if option == 'query' else option}={text}}}"
        near = nearest(text, known)
        return UnknownPredicateError(
            f"`{text}` was not compiled in as {'a query' if option == 'query' else option}",
            hint=Hint(f"{near} If not, {again}" if near else again),
        )


def _matching(pattern: Pattern, atoms: AtomIndex) -> dict[str, list[Term]]:
    if pattern.is_ground:
        return {pattern.text: []} if pattern.text in atoms.literals else {}
    return {found.text: values for found, values in atoms.instances(pattern) if found.positive}


def _states_among(names: Collection[str]) -> States:
    """Find the predicates with one argument that need quotes somewhere, as those of networks do."""
    quoted = {name.partition("(")[0] for name in names if "'" in name}
    terms = [read_pattern(name).term for name in names if name.partition("(")[0] in quoted]
    others = {term for term in terms if type(term) is str}
    nodes = [term for term in terms if type(term) is Struct and len(term.args) == 1]
    written = {(term.name, plain(term.args[0])): term for term in nodes}
    others |= {t.name for t in nodes if written[t.name, plain(t.args[0])] is not t}  # `1`, `'1'`
    return States(term for term in nodes if term.name not in others)


def _says_no_value(cell: object) -> bool:
    return is_blank(cell) or str(cell).strip().lower() in ("true", "false", "yes", "no")


class ProgramVocabulary(Vocabulary):
    """Grounds a program again whenever scenarios name something new."""

    def __init__(self, grounder: Grounder, predicates: Predicates) -> None:
        self.predicates = predicates
        self._grounder = grounder
        self._refused: dict[str, PlpError] = {}
        self._undefined: dict[Signature | None, PlpError] = {}
        self._names: dict[tuple[str, bool], None] = {}
        """What `ground` was grounded for, each with whether it is observed, or else asked."""
        self._listed: dict[str, list[str]] = {}
        self._adopt(grounder((), ()))
        self.common_queries = tuple(self.ground.queries)
        """Every scenario answers these queries."""
        self._common = set(self.common_queries)
        self.may_forget = False
        """Whether `ground` may lose what only earlier chunks named."""
        self._names_kept = max(_NAMES_KEPT, len(self.ground.rules))

    def admit(self, observed: Iterable[str], asked: Iterable[str]) -> None:
        names = dict.fromkeys([*zip(observed, repeat(True)), *zip(asked, repeat(False))])
        # Or each chunk would ground, and evaluate, all that any before it has named.
        if self.may_forget and len(self._names.keys() - names.keys()) > self._names_kept:
            self._names = {}
            self._adopt(self._grounder((), ()))
        self._add(names)

    def admit_values(self, pattern: Pattern, cells: Iterable[object]) -> None:
        if not self.is_open(pattern):
            return
        own = signature(pattern.term)
        called = [write_term(t) for t in self.ground.names if t and signature(t) == own]
        find = Values(_matching(pattern, AtomIndex(called))).find
        atoms = [
            find(cell) or (None if _says_no_value(cell) else pattern.with_value(cell))
            for cell in cells
        ]
        self._add((atom, True) for atom in atoms if atom)

    def _is_new(self, text: str, is_observed: bool) -> bool:
        if text in (self.ground.observable if is_observed else self._common):
            return False
        return (text, is_observed) not in self._names and not self._refusal(text)

    def _add(self, wanted: Iterable[tuple[str, bool]]) -> None:
        """Ground with as many of the new names as can be, and note what is wrong with the rest."""
        if not (new := [name for name in wanted if self._is_new(*name)]):
            return
        names = self._names | dict.fromkeys(new)
        asked = [text for text, is_observed in names if not is_observed]
        observed = [text for text, is_observed in names if is_observed]
        try:
            self._adopt(self._grounder(asked, observed))
            self._names = names
        except LimitError:
            raise
        except PlpError as error:
            if len(new) > 1:
                self._add(new[: len(new) // 2])
                self._add(new[len(new) // 2 :])
                return
            ((text, _),) = new
            self._refused[text] = error
            pattern = read_pattern(text)
            is_its_own = error.message.startswith(f"`{pattern.name}/{pattern.arity}`")
            if is_its_own and isinstance(error, UnknownPredicateError):  # so for all like it
                self._undefined[signature(pattern.term)] = error

    def _refusal(self, text: str) -> PlpError | None:
        return self._refused.get(text) or self._undefined.get(signature(read_pattern(text).term))

    def _adopt(self, ground: GroundProgram) -> None:
        self.ground = ground
        possible = {atom: None for atom, literal in ground.observable.items() if literal != FALSE}
        super().__init__(ground.queries, possible, (), Facts.of(ground), ground.parameters)

    def observed(self, pattern: Pattern) -> list[str]:
        self._check(pattern.text)
        return [pattern.text] if pattern.is_ground else self.instances(pattern)

    def instances(self, pattern: Pattern) -> list[str]:
        if pattern.text in self.ground.observable and not pattern.arity:
            return [pattern.text]
        self._check(pattern.text)
        return super().instances(pattern)

    def is_open(self, pattern: Pattern) -> bool:
        return isinstance(self._refused.get(pattern.text), NonGroundError)

    def asked(self, pattern: Pattern) -> list[str]:
        self._check(pattern.literal)
        if pattern.is_ground:
            return [pattern.literal]
        underivable = FALSE if pattern.positive else TRUE
        rows = [
            found.literal
            for found, _ in self._asked.instances(pattern)
            if found.positive == pattern.positive
            and self.ground.queries[found.literal] != underivable
        ]
        return rows or [pattern.literal] * (pattern.literal in self.queries)

    def matching_facts(self, pattern: Pattern) -> dict[str, list[Term]]:
        self._check(pattern.text)
        return super().matching_facts(pattern)

    def changed(self, pattern: Pattern) -> list[str]:
        self._check(pattern.text)
        return super().changed(pattern)

    def unknown(self, text: str, known: Collection[str], option: str) -> PlpError:
        """Suggest an atom of the same predicate, where those can be listed."""
        general = read_pattern(text).most_general
        if general not in self._listed:
            try:
                found = self._grounder((), [general]).observable
            except PlpError:
                found = self.ground.observable
            self._listed[general] = [atom for atom, literal in found.items() if literal != FALSE]
        near = nearest(text, self._listed[general])
        return UnknownPredicateError(
            f"`{read_pattern(text).shown}` is no atom of the model", hint=near
        )

    def _check(self, text: str) -> None:
        if error := self._refusal(text):
            raise type(error)(error.message, None, error.hint)
