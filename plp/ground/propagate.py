"""Removes the atoms whose truth became known only after they had been used in rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from plp.ground.formula import Formula
from plp.ir.program import FALSE, TRUE, Atom, Body, Literal, Rule


def settle(formula: Formula) -> tuple[list[Rule], dict[Literal, Literal]]:
    """Return the rules without atoms of known truth, and the literals that replace those."""
    rules = [(head, body, clause) for (head, body), clause in formula.rules.items()]
    if not formula.certain and not formula.deferred:
        return rules, {}
    replaced = _known_values(formula, rules)
    counts = Counter(head for head, _, _ in rules if head in formula.deferred)
    for head, body, _ in rules:  # a negated atom needs no stand-in
        if counts[head] == 1 and len(body) == 1 and formula.names[abs(body[0])] is not None:
            literal = replaced.get(body[0], body[0])
            if literal > 0:
                replaced.setdefault(head, literal)
                replaced.setdefault(-head, -literal)
    kept = {
        (head, new): clause
        for head, body, clause in rules
        if head not in replaced
        for new in settled([body], replaced)
    }
    return [(head, body, clause) for (head, body), clause in kept.items()], replaced


def settled(bodies: Iterable[Body], replaced: dict[Literal, Literal]) -> Iterator[Body]:
    """Yield the bodies that can still hold after the replacements, without their constants."""
    for body in bodies:
        if replaced.keys().isdisjoint(body):
            yield body
        elif FALSE not in (literals := list(map(replaced.get, body, body))):
            yield tuple(literal for literal in literals if literal != TRUE)


def _known_values(formula: Formula, rules: list[Rule]) -> dict[Literal, Literal]:
    """Return the values that unit propagation finds from certain atoms and those without rules."""
    uses: defaultdict[Literal, list[int]] = defaultdict(list)
    alive: Counter[Atom] = Counter(head for head, _, _ in rules)
    unmet = [len(body) for _, body, _ in rules]
    for number, (_, body, _) in enumerate(rules):
        for literal in body:
            uses[literal].append(number)
    holding = [*formula.certain, *(-atom for atom in formula.deferred if not alive[atom])]
    values: dict[Literal, Literal] = {}
    for literal in holding:
        if literal in values:
            continue
        values[literal], values[-literal] = TRUE, FALSE
        for number in uses[literal]:
            unmet[number] -= 1
            if unmet[number] == 0:
                holding.append(rules[number][0])
        for number in uses[-literal]:
            if unmet[number] > 0:
                unmet[number], head = -1, rules[number][0]
                alive[head] -= 1
                if not alive[head]:
                    holding.append(-head)
    return values
