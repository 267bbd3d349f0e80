"""Samples as users give them: each with its own query, tensors, facts and evidence."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from plp.errors import LimitError, PlpError
from plp.inference.arguments import truth_values
from plp.scenarios.cells import shown

_KEYS = "query", "tensors", "facts", "evidence"
_KNOWN = frozenset(_KEYS)


class Question(NamedTuple):
    """All of a sample but its tensors."""

    query: str
    facts: str
    evidence: tuple[tuple[str, bool], ...]


class Samples:
    def __init__(self, samples: Iterable[Mapping[str, Any]]) -> None:
        if isinstance(samples, Mapping | str):
            raise TypeError("samples are a list of dicts, even if there is only one")
        self.questions: list[Question] = []
        self.data: list[Mapping[str, Any]] = []
        for number, sample in enumerate(samples):
            if not isinstance(sample, Mapping) or not isinstance(sample.get("query"), str):
                raise TypeError(f"sample {number} must be a dict whose 'query' is a str")
            if not _KNOWN.issuperset(sample):
                key = next(key for key in sample if key not in _KNOWN)
                raise ValueError(f"sample {number} has the key {key!r}, which is none of {_KEYS}")
            tensors, facts = sample.get("tensors", {}), sample.get("facts") or ""
            if not isinstance(tensors, Mapping):
                raise TypeError(f"the 'tensors' of sample {number} must be a dict, by name")
            seen = truth_values(sample["evidence"]).items() if sample.get("evidence") else ()
            facts = facts if type(facts) is str else _joined(facts, number)
            self.questions.append(Question(sample["query"], facts, tuple(seen)))
            self.data.append(tensors)

    def describe(self, number: int) -> str:
        return f"sample {number} (`{shown(self.questions[number].query)}`)"

    @contextmanager
    def blamed(self, number: int) -> Iterator[None]:
        """Name a sample in the errors that arise."""
        try:
            yield
        except PlpError as error:
            error.message = f"{self.describe(number)}: {error.message}"
            if isinstance(error, LimitError):
                bound = "if its circuit is too wide, rows=K trains on a lower bound"
                error.hint = f"{error.hint}; {bound}" if error.hint else bound
            error.args = error.message, error.span, error.hint
            raise


def _joined(facts: Any, number: int) -> str:
    if not isinstance(facts, list | tuple) or not all(isinstance(fact, str) for fact in facts):
        raise TypeError(f"the 'facts' of sample {number} must be a str, or a list of them")
    return "\n".join(fact.rstrip().removesuffix(".") + "." for fact in facts)
