"""Warns of queries and evidence that are legal but probably misspelt."""

from functools import cached_property

from plp.errors import Span, warn
from plp.ground.database import Database
from plp.ground.goals import called_by
from plp.syntax.terms import Term, arguments
from plp.syntax.writer import show

_ARITIES = {"query": (1,), "evidence": (1, 2), "virtual_evidence": (3,)}


class Spelling:
    def __init__(self, database: Database) -> None:
        self.database = database

    def check_questions(self) -> None:
        """Look for predicates such as `querry/1`."""
        for key, procedure in self.database.user.own.items():
            name, arity = key
            meant = next((word for word in _ARITIES if _is_near(name.lower(), word)), None)
            if not meant or not arity or (name == meant and arity in _ARITIES[meant]):
                continue
            goals = (g for p in self.database.procedures() for c in p.clauses() for g in c.body)
            if procedure.written and not procedure.hidden and key not in called_by(goals):
                message = f"`{procedure}` is an ordinary predicate, and nothing calls it"
                hint = f"did you mean `{meant}/{_ARITIES[meant][-1]}`?"
                warn(message, procedure.written[0][2].span, hint)

    def check_impossible(self, observed: Term, span: Span) -> None:
        """Evidence against an atom with a misspelt constant would otherwise pass in silence."""
        for arg in arguments(observed):
            if type(arg) is str and arg not in self._mentioned:
                message = f"`{show(observed)}` can never hold, so this evidence says nothing"
                hint = f"`{show(arg)}` occurs nowhere else; is it spelt right?"
                warn(message, span, hint)
                return

    @cached_property
    def _mentioned(self) -> set[Term]:
        """The terms of the program outside its questions."""
        procedures = (p for p in self.database.procedures() if p.name not in _ARITIES)
        pending = [t for p in procedures for _, head, c, _ in p.entries for t in (head, *c.body)]
        found: set[Term] = set()
        for term in pending:
            if term not in found:
                found.add(term)
                pending += arguments(term)
        return found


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
