"""Writes a ground program as a program that has the same answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from plp.errors import Source
from plp.ground.database import is_reserved
from plp.ir.program import TRUE, Atom, Body, Choice, GroundProgram, Literal, Rule
from plp.syntax.clause import QUESTION_NAMES
from plp.syntax.reader import read_term
from plp.syntax.terms import Term, signature, signed, struct
from plp.syntax.writer import write_term


def write_ground(ground: GroundProgram) -> str:
    scales = (seen.scale for seen in ground.evidence if seen.scale != 1)
    factors = (f"virtual_evidence(true,{scale!r},{scale!r})." for scale in scales)
    return "".join(line + "\n" for line in (*_Writer(ground).lines(), *factors))


class _Writer:
    def __init__(self, ground: GroundProgram) -> None:
        self.ground = ground
        self.questions: list[tuple[str, Term, bool]] = []
        """Each has a text with `{}` for the literal, an atom, and whether that is negated."""
        self.asked: dict[Term, Literal] = {}
        for observation in ground.evidence:
            is_virtual = observation.text.startswith("virtual_evidence(")
            text = f"noisy_reading({observation.literal})" if is_virtual else observation.text
            self._ask("evidence({}).", text, observation.literal)
        for text, literal in ground.observable.items():
            self._ask("evidence({},none).", text, literal)
        observations, self.questions = self.questions, []
        for text, literal in ground.queries.items():
            self._ask("query({}).", text, literal)
        self.questions += observations
        counts = Counter(ground.names)
        taken = {key[0] for term in (*counts, *self.asked) if term and (key := signature(term))}
        self.prefix = "node"
        while self.prefix in taken:
            self.prefix += "_"
        self.names = [f"{self.prefix}({atom})" for atom in range(len(ground.names))]
        for atom, name in enumerate(ground.names):
            if name is not None and _is_definable(name):
                owner = self.asked.get(name, atom if counts[name] == 1 else None)
                if owner == atom:  # a name may stand for one atom only
                    self.names[atom] = _text(name)

    def _ask(self, form: str, text: str, literal: Literal) -> None:
        term, holds = signed(read_term(Source("<ground program>", text)))
        literal = literal if holds else -literal
        if self.asked.get(term, literal) != literal:  # it is observed in the other of two worlds
            term = struct("what_if", (term,))
        self.questions.append((form, term, not holds))
        self.asked[term] = literal

    def lines(self) -> Iterator[str]:
        uses: defaultdict[Atom, list[Rule | None]] = defaultdict(list)
        for rule in self.ground.rules:
            for literal in rule[1]:
                uses[abs(literal)].append(rule)
        for literal in self.asked.values():
            uses[abs(literal)].append(None)
        written: set[int] = set()
        for choice in self.ground.choices:
            yield self._choice(choice, uses, written)
        for rule in self.ground.rules:
            if id(rule) not in written:
                yield self._clause(self.names[rule[0]], rule[1])
        texts = {}
        for atom, literal in self.asked.items():
            texts[atom] = text = _text(
                atom if _is_definable(atom) else struct(self.prefix, (atom,))
            )
            if literal <= TRUE or self.names[literal] != text:
                yield self._clause(text, () if literal == TRUE else (literal,))
        for form, atom, negated in self.questions:
            yield form.format("\\+" * negated + texts[atom])

    def _choice(
        self, choice: Choice, uses: dict[Atom, list[Rule | None]], written: set[int]
    ) -> str:
        """Write a choice, with the user's heads if its rules differ only in their outcome."""
        labels = dict(zip(choice.outcomes[:-1], choice.probabilities, strict=False))
        rules = [rule for atom in labels for rule in uses[atom] if rule and rule[1][-1] == atom]
        bodies = {body[:-1] for _, body, _ in rules}
        used = [len(uses[atom]) for atom in labels]
        if len(bodies) == 1 and max(used) == 1 and sum(used) == len(rules):
            written.update(map(id, rules))
            heads = (f"{labels[body[-1]]!r}::{self.names[head]}" for head, body, _ in rules)
            return self._clause("; ".join(heads), bodies.pop())
        return "; ".join(f"{p!r}::{self.names[atom]}" for atom, p in labels.items()) + "."

    def _clause(self, head: str, body: Body) -> str:
        goals = (
            "fail" if lit == -TRUE else "\\+" * (lit < 0) + self.names[abs(lit)] for lit in body
        )
        return f"{head} :- {', '.join(goals)}." if body else f"{head}."


def _is_definable(term: Term) -> bool:
    key = signature(term)
    return key is not None and key[0] not in QUESTION_NAMES and not is_reserved(key)


def _text(term: Term) -> str:
    """Write a term, in brackets if it is not fit to be an argument without."""
    return write_term(struct("f", (term,)))[2:-1]
