"""The columns of scenarios that intervene on an atom."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plp.errors import InconsistentEvidenceError, PlpError, UnknownPredicateError
from plp.hints import Hint
from plp.ir.switches import switch_term, switch_text
from plp.scenarios import cells as meaning
from plp.scenarios.atoms import Pattern, read_pattern
from plp.scenarios.chunk import Chunk, Numbers
from plp.scenarios.values import Values
from plp.scenarios.vocabulary import Vocabulary
from plp.syntax.terms import arguments, is_negation
from plp.syntax.writer import write_term


def targets(pattern: Pattern, vocabulary: Vocabulary) -> dict[str, list[Any]]:
    """Return the instances that can be intervened on, with the values of the variables."""
    switch = switch_term(pattern.term, True)
    switches = vocabulary.matching_facts(Pattern(switch, write_term(switch)))
    atoms = ((arguments(read_pattern(text).term)[0], values) for text, values in switches.items())
    found = {write_term(atom): values for atom, values in atoms if not is_negation(atom)}
    for fact, values in vocabulary.matching_facts(pattern).items() if vocabulary.lone else ():
        if vocabulary.facts.outcomes[fact][0][0] in vocabulary.lone:
            found.setdefault(fact, values)
    if not found:
        raise UnknownPredicateError(
            f"`{pattern.shown}` was not compiled in as intervenable",
            hint=Hint(f"compile the model with {{intervenable={pattern.shown}}}"),
        )
    return found


def fill_intervention(
    chunk: Chunk, pattern: Pattern, values: Sequence[object], codes: Any, vocabulary: Vocabulary
) -> None:
    """Enter cells that are given as their distinct values, and the code of each scenario's."""
    for code, cell in enumerate(values):
        try:
            for atom, value in _done_by(pattern, cell, vocabulary):
                _set(chunk, atom, value, codes == code, vocabulary)
        except PlpError as error:
            chunk.fail_where(codes == code, error)


def _done_by(pattern: Pattern, cell: object, vocabulary: Vocabulary) -> list[tuple[str, bool]]:
    if cell is None or (pattern.is_ground and meaning.is_blank(cell)):
        return []
    atoms = targets(pattern, vocabulary)
    if not pattern.is_ground and not isinstance(cell, bool):
        if atom := Values(atoms).find(cell):
            return [(atom, pattern.positive)]
        if meaning.truth_word(cell) is None and not meaning.is_blank(cell):
            hint = f"it takes {meaning.shown(', '.join(Values(atoms).atoms))}"
            message = f"`{meaning.shown(cell)}` is no value of `{pattern.shown}`"
            raise UnknownPredicateError(message, hint=hint)
    value = meaning.truth(cell, f"do({pattern.shown})")
    return [] if value is None else [(atom, value == pattern.positive) for atom in atoms]


def _set(chunk: Chunk, atom: str, value: bool, rows: Any, vocabulary: Vocabulary) -> None:
    term, outcomes = read_pattern(atom).term, vocabulary.facts.outcomes
    on, off = switch_text(term, True), switch_text(term, False)
    wanted = {on: float(value), off: float(not value)} if on in outcomes else {atom: float(value)}
    if on in outcomes and value:  # the rivals' switches are the other heads of its disjunction
        wanted = dict.fromkeys(vocabulary.heads_by_choice[outcomes[on][0][0]], 0.0) | wanted
    for fact, probability in wanted.items():
        before: Numbers = chunk.probabilities.get(fact, np.full(len(chunk), np.nan))
        message = f"the intervention on `{atom}` contradicts another in this scenario"
        is_other = rows & (np.abs(before - probability) > 0)
        chunk.fail_where(is_other, InconsistentEvidenceError(message, hint="keep one of them"))
        chunk.probabilities[fact] = np.where(rows, probability, before)
