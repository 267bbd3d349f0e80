"""Grounds a program to be looked at: all of it, if nothing in particular is asked."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from plp.errors import (
    EvaluationError,
    LimitError,
    NonGroundError,
    PlpError,
    Source,
    TermTypeError,
    warn,
)
from plp.ground.analysis import CHANCE, META, traits_of
from plp.ground.grounder import Grounder
from plp.hints import Hint
from plp.ir.program import TRUE, GroundProgram
from plp.syntax.order import natural_key
from plp.syntax.reader import read_term
from plp.syntax.terms import Signature, compound, is_ground, signature, variable
from plp.syntax.writer import write_atom

_ASK = Hint("say which atoms are wanted with `query` clauses", "name them with {queries}")


def ground_whole(new_grounder: Callable[[], Grounder], all_heads: bool) -> GroundProgram:
    """Ground for the queries, or else for every atom that is uncertain or has no arguments.

    With `all_heads`, each head of every disjunction that is reached is observable too.
    """
    unlisted: dict[Signature, PlpError] = {}
    while True:
        grounder = new_grounder()
        if grounder.queries or _add_all(grounder, unlisted):
            break
    for choice in grounder.engine.formula.choices if all_heads else ():  # the list grows meanwhile
        for head in choice.heads if len(choice.heads) > 1 else ():
            grounder.add_observable(head)
    ground = grounder.finish()
    _report(ground, unlisted)
    shown = {t: x for t, x in ground.observable.items() if abs(x) != TRUE or not t.endswith(")")}
    return replace(ground, observable=shown)


def ground_patterns(grounder: Grounder, patterns: Iterable[Source]) -> GroundProgram:
    """Make the instances of the patterns the observable atoms, each pattern's in natural order."""
    asked, grounder.observable = grounder.queries, {}
    for source in patterns:
        rows = grounder.queries = {}
        grounder.add_query(source)
        text, literal = next(iter(rows.items()))
        if (
            len(rows) == 1
            and abs(literal) == TRUE
            and not is_ground(read_term(Source("<pattern>", text)))
        ):
            warn(f"no atom matches `{source.text}`")
        else:
            grounder.observable |= {text: rows[text] for text in sorted(rows, key=natural_key)}
    grounder.queries = asked
    return grounder.finish()


def _add_all(grounder: Grounder, unlisted: dict[Signature, PlpError]) -> bool:
    """Make all atoms observable. Return False if a predicate's error spoils the grounder."""
    database = grounder.engine.database
    for name, arity in grounder.predicates():
        uncertain = traits_of(database.user.own[name, arity], database) & (CHANCE | META)
        if (name, arity) in unlisted or (arity and not uncertain):
            continue
        try:
            grounder.add_observable(compound(name, *map(variable, range(arity))))
        except (NonGroundError, EvaluationError, TermTypeError) as error:
            if not arity:
                raise
            unlisted[name, arity] = error
            return False
        except LimitError as error:
            raise LimitError(error.message, error.span, Hint(_ASK, error.hint)) from None
    return True


def _report(ground: GroundProgram, unlisted: dict[Signature, PlpError]) -> None:
    """Report predicates such as `0.5::f(X).`, which have only the instances that others call."""
    reached = {signature(term) for term in ground.names if term is not None}
    for (name, arity), error in unlisted.items():
        message = f"the atoms of `{write_atom(name)}/{arity}` cannot be listed: {error.message}"
        if not reached:
            raise type(error)(message, error.span, _ASK)
        if (name, arity) not in reached:
            warn(message, error.span, _ASK)
