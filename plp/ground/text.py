"""Writes a ground program as a program that has the same answers."""

from collections import Counter
from collections.abc import Iterator

from plp.errors import Source
from plp.ground.program import FALSE, TRUE, GroundProgram, Literal
from plp.syntax.reader import read_term
from plp.syntax.terms import Term, is_ground, is_negation, signature
from plp.syntax.writer import write_term

_RESERVED = ("query", "evidence", "virtual_evidence")


def write_ground(ground: GroundProgram) -> str:
    return "".join(line + "\n" for line in _Writer(ground).lines())


class _Writer:
    def __init__(self, ground: GroundProgram) -> None:
        from plp.ground.builtins import find_builtin

        self.ground, self.is_builtin = ground, find_builtin
        texts = [*ground.queries, *ground.observable, *(o.text for o in ground.evidence)]
        self.terms = {text: read_term(Source("<ground program>", text)) for text in texts}
        self.asked: dict[Term, Literal] = {}
        """The atoms that questions name."""
        pairs = [*ground.queries.items(), *ground.observable.items()]
        for text, literal in [*pairs, *((o.text, o.literal) for o in ground.evidence)]:
            term = self.terms[text]
            atom, literal = (term.args[0], -literal) if is_negation(term) else (term, literal)
            self.asked[atom] = literal
        self.names = self._names()

    def _names(self) -> list[str]:
        """A text for each atom: its own where that is unambiguous, else a made-up one."""
        names = self.ground.names
        counts = Counter(names)
        taken = {key[0] for term in (*counts, *self.asked) if term and (key := signature(term))}
        prefix = "node"
        while prefix in taken:
            prefix += "_"
        texts = []
        for atom, name in enumerate(names):
            is_own = (
                name is not None and self.asked.get(name, atom if counts[name] == 1 else 0) == atom
            )
            keeps = name is not None and is_own and self._is_definable(name)
            texts.append(_bracketed(name) if keeps and name is not None else f"{prefix}({atom})")
        return texts

    def _is_definable(self, term: Term) -> bool:
        key = signature(term)
        return key is not None and key[0] not in _RESERVED and not self._is_reserved(key)

    def _is_reserved(self, key: tuple[str, int]) -> bool:
        from plp.ground.database import is_reserved

        return is_reserved(key)

    def _literal(self, literal: Literal) -> str:
        if abs(literal) == TRUE:
            return "true" if literal == TRUE else "fail"
        return self.names[literal] if literal > 0 else "\\+" + self.names[-literal]

    def lines(self) -> Iterator[str]:
        ground, names = self.ground, self.names
        for choice in ground.choices:
            outcomes = zip(choice.outcomes[:-1], choice.probabilities, strict=False)
            yield (
                "; ".join(f"{probability!r}::{names[atom]}" for atom, probability in outcomes) + "."
            )
        for head, body, _ in ground.rules:
            yield f"{names[head]} :- {', '.join(map(self._literal, body))}."
        stand_ins: dict[Term, str] = {}
        for atom, literal in self.asked.items():
            text = _bracketed(atom)
            if not self._is_definable(atom):
                text = stand_ins[atom] = f"goal({text})"
            if literal <= TRUE or names[literal] != text:
                if is_ground(atom) or literal != FALSE:
                    yield f"{text}." if literal == TRUE else f"{text} :- {self._literal(literal)}."
                else:
                    yield f"{text} :- fail."
        for text in ground.queries:
            yield f"query({self._question(text, stand_ins)})."
        for observation in ground.evidence:
            yield f"evidence({self._question(observation.text, stand_ins)})."
            if (scale := observation.scale) != 1:
                yield f"virtual_evidence(true,{scale!r},{scale!r})."
        for text in ground.observable:
            yield f"evidence({self._question(text, stand_ins)},none)."

    def _question(self, text: str, stand_ins: dict[Term, str]) -> str:
        term = self.terms[text]
        atom = term.args[0] if is_negation(term) else term
        return ("" if atom is term else "\\+") + stand_ins.get(atom, _bracketed(atom))


def _bracketed(term: Term) -> str:
    """The text of a term, fit to be an argument."""
    from plp.syntax.terms import struct

    return write_term(struct("f", (term,)))[2:-1]
