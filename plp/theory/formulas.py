"""The completion and the loop formulas over a program's own atoms, for people to read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal as OneOf
from typing import NamedTuple

from plp.ir.program import TRUE, Atom, Body, GroundProgram, Literal
from plp.limits import Monitor
from plp.theory.cnf.completion import LOOP_BUDGET
from plp.theory.cnf.loops import Loop, loop_of, needed_loops
from plp.theory.stratify import (
    Bodies,
    StratifiedProgram,
    literals_of,
    order_atoms,
    strongly_connected,
)
from plp.theory.theory import Part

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


def as_written(ground: GroundProgram, monitor: Monitor) -> tuple[GroundProgram, Part]:
    """What the questions depend on, with each plain probabilistic fact as its own outcome.

    Cycles through negation stay as they are, so the part is only for reading.
    """
    ground = _with_facts_folded(ground)
    bodies: defaultdict[Atom, list[Body]] = defaultdict(list)
    for head, body, _ in ground.rules:
        bodies[head].append(tuple(dict.fromkeys(body)))
    observed = (observation.literal for observation in ground.evidence)
    asked = map(abs, (*ground.queries.values(), *ground.observable.values(), *observed))
    part = StratifiedProgram(ground, *order_atoms(asked, bodies, monitor)).whole()
    return ground, replace(part, bodies={a: b for a, b in part.bodies.items() if a != TRUE})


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
    return replace(
        ground,
        names=names,
        rules=[
            (head, tuple(map(renamed.get, body, body)), clause)
            for head, body, clause in ground.rules
            if head not in renamed
        ],
        queries={text: renamed.get(x, x) for text, x in ground.queries.items()},
        evidence=[o._replace(literal=renamed.get(o.literal, o.literal)) for o in ground.evidence],
        observable={text: renamed.get(x, x) for text, x in ground.observable.items()},
    )


def formulas(part: Part, monitor: Monitor) -> list[Formula]:
    """A small component lists all its loops, and a larger one those that it needs."""
    bodies = part.bodies
    found = [Formula("completion", (atom,), bodies[atom]) for atom in bodies]
    for atoms in part.cycles:
        if len(atoms) <= _MOST_ATOMS_FOR_ALL_LOOPS:
            loops: Sequence[Loop] | None = list(_all_loops(bodies, sorted(atoms)))
        else:
            loops = needed_loops(bodies, atoms, monitor, LOOP_BUDGET)
        if loops is None:
            found.append(Formula("least model", atoms, [b for a in atoms for b in bodies[a]]))
        else:
            found += (Formula("loop", *loop) for loop in loops)
    return found


def _all_loops(bodies: Bodies, component: Sequence[Atom]) -> Iterator[Loop]:
    needs = {atom: set(literals_of(bodies[atom])) for atom in component}
    for size in range(len(component), 0, -1):
        for atoms in combinations(component, size):
            within = {atom: needs[atom].intersection(atoms) for atom in atoms}
            if all(within.values()) and len(strongly_connected(atoms, within.__getitem__)) == 1:
                yield loop_of(bodies, atoms)
