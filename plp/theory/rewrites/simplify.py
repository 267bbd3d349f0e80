"""Propagate what is certain or observed, and merge atoms that are always equal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from plp.graphs import least_model, strongly_connected
from plp.ir.program import FALSE, TRUE, Atom, Body, Literal
from plp.limits import Monitor
from plp.theory.theory import Bodies, Contradiction, Theory, literals_of


def simplify(theory: Theory, monitor: Monitor) -> Theory:
    """Return a theory in which no body holds a constant, though a kept literal may be one.

    An observed atom keeps its definition, as a constraint, while later rules read its value.
    """
    simplifier, cycle_of = _Simplifier(theory, monitor), theory.cycle_of
    for atom, bodies in theory.bodies.items():
        if atom not in cycle_of:
            simplifier.define(atom, bodies)
        elif atom == cycle_of[atom][0]:
            simplifier.define_cycle({atom: theory.bodies[atom] for atom in cycle_of[atom]})
    return replace(
        theory,
        bodies=simplifier.bodies,
        cycles=simplifier.cycles,
        evidence=simplifier.evidence,
        kept=list(map(simplifier.replaced.get, theory.kept, theory.kept)),
    )


class _Simplifier:
    def __init__(self, theory: Theory, monitor: Monitor) -> None:
        self.monitor, self.theory = monitor, theory
        self.bodies: dict[Atom, Sequence[Body]] = {}
        self.cycles: list[Sequence[Atom]] = []
        self.evidence: list[Literal] = []
        self.replaced = {TRUE: TRUE, FALSE: FALSE}
        self.gates: dict[frozenset[frozenset[Literal]], Atom] = {}
        self.states = set(theory.states)
        """What rests on a disjunction may be one state of a many-valued variable. Merged with
        another atom, it would no longer be seen to exclude the other states."""
        self.known = implied(theory)
        for literal in self.known:
            if self.replaced.get(literal) == FALSE:
                raise Contradiction
            if abs(literal) not in theory.bodies:
                self.observe(literal)
                for other in theory.choice_of.get(literal, ()):
                    if other != literal:
                        self.replace(other, FALSE)

    def replace(self, literal: Literal, other: Literal) -> None:
        self.replaced[literal], self.replaced[-literal] = other, -other

    def observe(self, literal: Literal) -> None:
        self.evidence.append(literal)
        self.replace(literal, TRUE)

    def define(self, atom: Atom, bodies: Sequence[Body]) -> None:
        if not atom % 1024:
            self.monitor.check()
        written, bodies = bodies, _substitute(bodies, self.replaced)
        observed = atom if atom in self.known else -atom if -atom in self.known else None
        if not bodies or () in bodies:
            self.replace(atom, TRUE if bodies else FALSE)
            if observed and self.replaced[observed] == FALSE:
                raise Contradiction
        elif observed:
            self.bodies[atom] = bodies
            self.observe(observed)
        elif len(bodies) == len(bodies[0]) == 1 and self.is_own_outcome(bodies[0][0], written):
            self.replace(atom, bodies[0][0])
        elif self.states and not self.states.isdisjoint(literals_of(bodies)):
            self.bodies[atom] = bodies
            self.states.update((atom, -atom))
        elif len(bodies) == len(bodies[0]) == 1:
            self.replace(atom, bodies[0][0])
        elif (twin := self.gates.setdefault(frozenset(map(frozenset, bodies)), atom)) != atom:
            self.replace(atom, twin)
        else:
            self.bodies[atom] = bodies

    def is_own_outcome(self, literal: Literal, bodies: Sequence[Body]) -> bool:
        """Tell whether the literal stands for the label of one of these rules."""
        is_nameless = literal > 0 and self.theory.ground.names[literal] is None
        return is_nameless and literal not in self.theory.bodies and literal in literals_of(bodies)

    def define_cycle(self, rules: Bodies) -> None:
        """An atom observed true is no constant inside its own cycle: it still needs a cause."""
        pending = [rules]
        while pending:
            rules = _substitute_all(pending.pop(), self.replaced)
            if len(rules) == 1:
                self.define(*next(iter(rules.items())))
                continue
            self.monitor.check()
            rules = _substitute_all(rules, {atom: FALSE for atom in rules if -atom in self.known})
            rules = _merge_equivalent(_settle_constants(rules))
            pieces = _components(rules)
            if len(pieces) > 1:
                pending += reversed(pieces)
                continue
            self.cycles.append(list(rules))
            self.bodies |= rules
            for observed in filter(self.known.__contains__, rules):
                self.observe(observed)


def _components(rules: Bodies) -> list[Bodies]:
    found = strongly_connected(rules, lambda atom: rules.keys() & literals_of(rules[atom]))
    return [{atom: rules[atom] for atom in atoms} for atoms in found]


def implied(theory: Theory) -> dict[Literal, None]:
    """Return the evidence, and the literals that it forces through the completion of its rules."""
    queue = list(theory.evidence)
    known: dict[Literal, None] = {}
    for literal in queue:
        if literal in known:
            continue
        if -literal in known:
            raise Contradiction
        known[literal] = None
        bodies = theory.bodies.get(abs(literal), ())
        if literal < 0:
            queue += [-body[0] for body in bodies if len(body) == 1]
        elif bodies:
            queue += _in_all(bodies)
    return known


def _in_all(bodies: Sequence[Body]) -> Sequence[Literal]:
    common = bodies[0]
    for body in bodies[1:]:
        if not (common := tuple(filter(set(body).__contains__, common))):
            break
    return common


def _substitute(bodies: Sequence[Body], replaced: Mapping[Literal, Literal]) -> list[Body]:
    if replaced.keys().isdisjoint(literals_of(bodies)):
        return list(dict.fromkeys(bodies))
    result = {}
    for body in bodies:
        literals = dict.fromkeys(map(replaced.get, body, body))
        if FALSE not in literals:
            literals.pop(TRUE, None)
            result[tuple(literals)] = True
    return list(result)


def _substitute_all(rules: Bodies, replaced: Mapping[Literal, Literal]) -> Bodies:
    """Substitute, and drop the rules that need their own head, as they never derive it."""
    return {
        atom: [body for body in _substitute(bodies, replaced) if atom not in body]
        for atom, bodies in rules.items()
    }


def _settle_constants(rules: Bodies) -> Bodies:
    """Find the atoms of a cycle that hold whatever is true outside it, and those that never do."""
    certain = least_model((atom, body) for atom, bodies in rules.items() for body in bodies)
    possible = least_model(
        (atom, tuple(filter(rules.__contains__, body)))
        for atom, bodies in rules.items()
        for body in bodies
    )
    constants = dict.fromkeys(rules.keys() - possible, FALSE) | dict.fromkeys(certain, TRUE)
    return _substitute_all({**rules, **dict.fromkeys(certain, ((),))}, constants)


def _merge_equivalent(rules: Bodies) -> Bodies:
    """Let one atom of a cycle stand for those that copy it, or that it copies in turn."""

    def copied(atom: Atom) -> list[Atom]:
        return [body[0] for body in rules[atom] if len(body) == 1 and body[0] in rules]

    leader_of: dict[Literal, Literal] = {}
    merged = dict(rules)
    for first, *others in strongly_connected(rules, copied):
        if others:
            merged[first] = [body for atom in (first, *others) for body in rules[atom]]
            merged |= dict.fromkeys(others, ((first,),))
            leader_of |= dict.fromkeys(others, first)
        elif len(rules[first]) == 1 and (source := copied(first)):
            leader_of[first] = leader_of.get(source[0], source[0])
    return _substitute_all(merged, leader_of)
