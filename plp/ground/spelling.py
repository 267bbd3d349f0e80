"""Notices clauses that were probably meant as queries or evidence."""

from collections.abc import Iterator

from plp.errors import PlpWarning
from plp.ground.database import Database
from plp.ground.goals import called_by

_ARITIES = {"query": (1,), "evidence": (1, 2), "virtual_evidence": (3,)}
_EXAMPLES = {"query": "a", "evidence": "a, true", "virtual_evidence": "a, 0.9, 0.2"}


def misspelt_questions(database: Database) -> Iterator[PlpWarning]:
    for key, procedure in database.user.own.items():
        name, arity = key
        meant = next((word for word in _ARITIES if _is_near(name.lower(), word)), None)
        if not meant or not arity or (name == meant and arity in _ARITIES[meant]):
            continue
        goals = (g for p in database.procedures() for c in p.clauses() for g in c.body)
        if procedure.entries and not procedure.hidden and key not in called_by(goals):
            example = f"`{meant}({_EXAMPLES[meant]}).`"
            message = f"`{procedure}` is an ordinary predicate, and nothing calls it"
            yield PlpWarning(message, procedure.written[0][2].span, f"did you mean {example}?")


def _is_near(name: str, word: str) -> bool:
    """Whether one letter added, dropped, changed or swapped with the next makes them equal."""
    if name in (word, "queries") or abs(len(name) - len(word)) > 1:
        return name == word or (name, word) == ("queries", "query")
    same = next((i for i, (a, b) in enumerate(zip(name, word, strict=False)) if a != b), None)
    if same is None:
        return True
    name, word = name[same:], word[same:]
    swapped = name[1:2] + name[:1] + name[2:]
    return word in (name[1:], swapped) or word[1:] in (name, name[1:])
