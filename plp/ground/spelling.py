"""Finds clauses that are legal but would do nothing: misspelt, or meant for another system."""

from functools import cached_property

from plp.errors import Span, TermTypeError, warn
from plp.ground.database import LIBRARY, Database
from plp.ground.goals import called_by
from plp.syntax.clause import OBSERVATIONS
from plp.syntax.terms import Real, Signature, Term, arguments, is_a, signature, subterms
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
            if self._is_idle(key):
                message = f"`{procedure}` is an ordinary predicate, and nothing calls it"
                hint = f"did you mean `{meant}/{_ARITIES[meant][-1]}`?"
                warn(message, procedure.written[0][2].span, hint)

    def check_foreign_clauses(self) -> None:
        """Refuse Prolog's expansion hooks, and cplint's labels outside an LPAD section."""
        own = self.database.user.own
        for name in ("term_expansion", "goal_expansion"):
            self.refuse_if_idle((name, 2), "write out the clauses that it would make")
        for _, head, clause, _ in own[":", 2].written if (":", 2) in own else ():
            atom, label = arguments(head)
            is_label = type(label) is Real or is_a(label, "/", 2)
            if is_label and signature(atom) in own and self._is_idle((":", 2)):
                hint = "write `Label::Head`, or put it between `:- begin_lpad.` and `:- end_lpad.`"
                message = f"`{show(label, clause.variables)}` is not read as a probability here"
                raise TermTypeError(message, clause.span, hint)

    def refuse_if_idle(self, key: Signature, hint: str) -> None:
        if self._is_idle(key):
            procedure = self.database.user.own[key]
            message = f"`{procedure}` has no special meaning here, and nothing calls it"
            raise TermTypeError(message, procedure.written[0][2].span, hint)

    def _is_idle(self, key: Signature) -> bool:
        """Return whether the program has clauses for a predicate, and none that calls it."""
        own = self.database.user.own.get(key)
        procedures = (p for p in self.database.procedures() if not p.module.startswith(LIBRARY))
        goals = (goal for p in procedures for entry in p.written for goal in entry[2].body)
        return bool(own and own.written and not own.hidden and key not in called_by(goals))

    def check_impossible(self, observed: Term, span: Span) -> None:
        """Warn of evidence against an atom with a misspelt constant, which would say nothing."""
        for arg in arguments(observed):
            if type(arg) is str and arg not in self.mentioned:
                message = f"`{show(observed)}` can never hold, so this evidence says nothing"
                hint = f"`{show(arg)}` occurs nowhere else; is it spelt right?"
                warn(message, span, hint)
                return

    @cached_property
    def mentioned(self) -> set[Term]:
        """Return the arguments that the program names outside its evidence, and their parts."""
        observations = {name for name, _ in OBSERVATIONS}
        procedures = (p for p in self.database.procedures() if p.name not in observations)
        entries = (entry for procedure in procedures for entry in procedure.written)
        return subterms(x for _, h, c, _ in entries for t in (h, *c.body) for x in arguments(t))


def _is_near(name: str, word: str) -> bool:
    """Return whether one letter added, dropped, changed or transposed makes the two equal."""
    if name in (word, "queries") or abs(len(name) - len(word)) > 1:
        return name == word or (name, word) == ("queries", "query")
    same = next((i for i, (a, b) in enumerate(zip(name, word, strict=False)) if a != b), None)
    if same is None:
        return True
    name, word = name[same:], word[same:]
    swapped = name[1:2] + name[:1] + name[2:]
    return word in (name[1:], swapped) or word[1:] in (name, name[1:])
