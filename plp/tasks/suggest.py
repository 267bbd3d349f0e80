"""Which observation would say most about the queries: their mutual information with each."""

from typing import NamedTuple

import numpy as np

from plp.circuit.wiring import Values
from plp.errors import TermTypeError
from plp.hints import Hint
from plp.inference.arguments import Atoms, Compiler, Evidence, atom_texts
from plp.inference.conditionals import ENTROPY_ERROR, conditionals, entropies
from plp.inference.subject import Subject

_ROUNDING = 1e-15
_FEW_TARGETS = 8
"""The joint values of so many queries are quick to list."""
_FEWER = Hint("name just the queries that matter, with {queries}")


class Suggestion(NamedTuple):
    atom: str
    information: float
    """Observing the atom is expected to lower the entropy of the queries by so many nats."""
    probability: float
    """The atom is true with this probability, given the evidence so far."""


def suggest(
    subject: Subject,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    among: Atoms,
    compiler: Compiler = "auto",
) -> list[Suggestion]:
    """Rank what to observe next, to learn most about these atoms or else the program's queries.

    Several queries count as one with many values.
    """
    queries = atom_texts(queries)
    ground = subject.rewritten().ground_atoms(among, evidence, queries, own_queries=not queries)
    if not ground.queries:
        raise TermTypeError("there is no query to learn about", hint=Hint("name it with {queries}"))
    candidates = {text: x for text, x in ground.observable.items() if text not in ground.queries}
    targets, asked = list(ground.queries.values()), list(candidates.values())
    problem = subject.problem(ground, compiler)
    if len(targets) > _FEW_TARGETS and (summed := entropies(problem, targets, asked)):
        overall, left = summed
        both = np.stack([overall, 1 - overall])
        information, floor = -_surprise(both, np.ones(2)).sum(axis=0) - left, ENTROPY_ERROR
    else:
        weights, given = conditionals(problem, targets, asked, _FEWER)
        overall = np.minimum(given @ weights, 1)
        gains = _surprise(given, overall) + _surprise(1 - given, 1 - overall)
        information, floor = gains @ weights, _ROUNDING
    information = np.where(information > floor, information, 0)
    found = map(Suggestion, candidates, information.tolist(), overall.tolist())
    return sorted(found, key=lambda suggestion: -suggestion.information)


def _surprise(given: Values, overall: Values) -> Values:
    """Return `given * log(given / overall)`, and zero where either is."""
    overall = np.broadcast_to(overall[:, None], given.shape)
    both = (given > 0) & (overall > 0)
    ratios: Values = np.divide(given, overall, out=np.ones_like(given), where=both)
    return given * np.log(ratios)
