"""Answers calls to procedures that consist of ground facts. These need no table."""

from plp.ground.budget import Budget
from plp.ground.formula import Formula
from plp.ground.procedures import Entry, Procedure
from plp.ground.stored import Stored
from plp.ground.tables import Answers, Pattern
from plp.ir.program import TRUE, Literal
from plp.syntax.terms import Struct, Term, Terms


class Relations:
    def __init__(self, formula: Formula, budget: Budget) -> None:
        self.formula, self.budget = formula, budget
        self._repeats: dict[Procedure, dict[Term, list[Entry]]] = {}

    def forget(self) -> None:
        self._repeats.clear()

    def answers(self, pattern: Pattern, key: Terms) -> Answers:
        procedure, shape = pattern.procedure, pattern.shape
        entries = pattern.index.buckets.get(key)
        if not entries:
            return {}
        repeats = self._repeats.get(procedure)
        if type(procedure.entries) is Stored:  # type: ignore[comparison-overlap]
            # the repeats of a head share its key
            repeats = _repeated_heads(entries)
        elif repeats is None:
            repeats = self._repeats[procedure] = _repeated_heads(procedure.entries)
        atoms, names, choose = procedure.atoms, self.formula.names, self.formula.choose_ground
        answer_from = shape.others_of if shape.flat else shape.answer_from
        answers: Answers = {}
        for rank, head, clause, position in entries:
            answer = answer_from(head.args) if type(head) is Struct else ()
            if answer is None:
                continue
            if pattern.ordered:
                answer += (rank,)
            elif head in repeats:
                answers[answer] = atoms.get(head) or self._merged(procedure, head, repeats[head])
                continue
            if clause.labels:
                answers[answer] = atom = choose(clause) + position
                if head not in repeats:
                    names[atom] = head
                pattern.certain = False
            else:
                answers[answer] = TRUE
        if repeats and any(literal != TRUE for literal in answers.values()):
            pattern.certain = False
        pattern.done[key] = answers
        self.budget.spend(len(answers))
        return answers

    def _merged(self, procedure: Procedure, head: Term, entries: list[Entry]) -> Literal:
        """Return the literal of an atom that several facts state."""
        literal = TRUE
        if all(clause.labels for _, _, clause, _ in entries):
            literal = self.formula.atom(head)
            for _, _, clause, position in entries:
                outcome = self.formula.choose_ground(clause) + position
                self.formula.rules[literal, self.formula.draw((), outcome)] = clause
        procedure.atoms[head] = literal
        return literal


def _repeated_heads(entries: list[Entry]) -> dict[Term, list[Entry]]:
    if len({entry[1] for entry in entries}) == len(entries):
        return {}
    by_head: dict[Term, list[Entry]] = {}
    for entry in entries:
        by_head.setdefault(entry[1], []).append(entry)
    return {head: own for head, own in by_head.items() if len(own) > 1}
