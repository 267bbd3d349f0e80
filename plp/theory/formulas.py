"""The completion and the loop formulas over a program's own atoms, for people to read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal as OneOf
from typing import NamedTuple

from plp.ir.program import TRUE, Atom, Body, GroundProgram, Literal
from plp.limits import Monitor
from plp.theory.cnf.loops import all_loops, needed_loops
from plp.theory.theory import Theory, as_written, literals_of

_MOST_ATOMS_FOR_ALL_LOOPS = 6


class Formula(NamedTuple):
    """What the `bodies` say about the `heads`.

    A completion: the one head holds just if a body does. A loop: if a head holds, so does a body.
    A least model stands for all the loop formulas of a component, whose rules' bodies it lists.
    """

    kind: OneOf["completion", "loop", "least model"]
    heads: Sequence[Atom]
    bodies: Sequence[Body]

    @property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys([*self.heads, *map(abs, literals_of(self.bodies))]))

    def text(self, names: Mapping[Atom, str]) -> str:
        def literal(x: Literal) -> str:
            return names[x] if x > 0 else f"~{names[-x]}"

        heads = sorted(names[head] for head in self.heads)
        if self.kind == "least model":
            return f"{', '.join(heads)} hold only as far as their rules derive them"
        terms = [" & ".join(map(literal, body)) for body in self.bodies]
        if len(terms) > 1:
            terms = [f"({t})" if len(b) > 1 else t for t, b in zip(terms, self.bodies, strict=True)]
        some_body = " | ".join(term or "true" for term in terms) or "false"
        if self.kind == "completion":
            return f"{heads[0]} <=> {some_body}"
        none = " & ".join(f"~{head}" for head in heads)
        if len(self.bodies) == 1 and len(self.bodies[0]) == 1:
            return f"{literal(-self.bodies[0][0])} => {none}"
        return f"~({some_body}) => {none}" if self.bodies else none


def readable(ground: GroundProgram, monitor: Monitor) -> Theory:
    """Return what the questions depend on, with each plain probabilistic fact as its own outcome.

    Cycles through negation stay as they are, so the theory is only for reading.
    """
    theory = as_written(_with_facts_folded(ground), monitor)
    bodies = {a: [tuple(dict.fromkeys(x)) for x in own] for a, own in theory.bodies.items()}
    return replace(theory, bodies={atom: own for atom, own in bodies.items() if atom != TRUE})


def _with_facts_folded(ground: GroundProgram) -> GroundProgram:
    names, rules_of = list(ground.names), Counter(head for head, _, _ in ground.rules)
    head_of = {
        outcome: head
        for choice in ground.choices
        for outcome, head in zip(choice.outcomes, choice.heads, strict=False)
    }
    renamed: dict[Literal, Literal] = {}
    for head, body, _ in ground.rules:
        if len(body) == rules_of[head] == 1 and head_of.get(body[0], ()) == names[head]:
            renamed[head], renamed[-head] = body[0], -body[0]
            names[body[0]], names[head] = names[head], None
    rules = [rule for rule in ground.rules if rule[0] not in renamed]
    return replace(ground, names=names, rules=rules).renumbered(renamed)


def formulas(part: Theory, monitor: Monitor) -> list[Formula]:
    """Return the completion, with all loops of a small cycle and the needed ones of a larger."""
    bodies = part.bodies
    found = [Formula("completion", (atom,), bodies[atom]) for atom in bodies]
    for atoms in part.cycles:
        is_small = len(atoms) <= _MOST_ATOMS_FOR_ALL_LOOPS
        loops = (
            all_loops(bodies, atoms, 1 << len(atoms))
            if is_small
            else needed_loops(bodies, atoms, monitor)
        )
        if loops is None:
            found.append(Formula("least model", atoms, [b for a in atoms for b in bodies[a]]))
        else:
            found += (Formula("loop", *loop) for loop in loops)
    return found
