"""Reduce links in series and in parallel. The targets keep their truth values in every world."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from plp.compile.states.network import Guard, Rule, Variables, by_head, cone, rule_of, uses
from plp.ir.program import Atom

_MOST_ALTERNATIVES = 4
"""Rules of a gate over guards that are still copied into each rule that reads it."""


def reduced(rules: Sequence[Rule], targets: Collection[Atom], variables: Variables) -> list[Rule]:
    if len(targets) == 1:  # nothing that follows from the only target matters
        rules = [rule for rule in rules if set(targets).isdisjoint(rule.premises)]
    rules = cone(rules, targets)
    while True:
        simple = pruned(rules, targets)
        simple = _in_parallel(_in_series(simple, variables), variables)
        if simple == rules and (simple := _unfolded(simple, targets, variables)) == rules:
            return simple
        rules = simple


def pruned(rules: Sequence[Rule], targets: Collection[Atom]) -> list[Rule]:
    """Drop the rules that no target needs, and those whose guards give the head without them."""
    free = {(rule.head, rule.guards) for rule in rules if not rule.premises}
    needed = [
        rule
        for rule in dict.fromkeys(rules)
        if not (rule.premises and any((rule.head, x) in free for x in _parts(rule.guards)))
        and not (rule.guards and (rule.head, ()) in free)
    ]
    return cone(needed, targets)


def _parts(guards: tuple[Guard, ...]) -> list[tuple[Guard, ...]]:
    return [guards, *zip(guards)]


def _readers(rules: Sequence[Rule]) -> dict[Guard, list[int]]:
    """Return the places of the rules with each guard that is the only one on its variable."""
    places = defaultdict(list)
    for place, rule in enumerate(rules):
        for guard in rule.guards:
            places[guard].append(place)
    used = uses(rules)
    return {guard: own for guard, own in places.items() if len(own) == used[guard.variable]}


def _replaced(rule: Rule, old: Collection[Guard], new: Guard) -> Rule:
    return rule._replace(guards=tuple(sorted([new, *(x for x in rule.guards if x not in old)])))


def _in_series(rules: Sequence[Rule], variables: Variables) -> list[Rule]:
    """Make one guard of those that are always read together."""
    found = list(rules)
    earlier: dict[tuple[int, ...], Guard] = {}
    for guard, places in _readers(rules).items():
        if (other := earlier.setdefault(tuple(places), guard)) != guard:
            earlier[tuple(places)] = both = variables.both(other, guard)
            for place in places:
                found[place] = _replaced(found[place], (guard, other), both)
    return found


def _in_parallel(rules: Sequence[Rule], variables: Variables) -> list[Rule]:
    """Make one guard of those that can stand in for each other wherever they are read."""
    found, changed = dict(enumerate(rules)), set[int]()
    alike = defaultdict(list)
    twins = Counter(rule[:2] for rule in rules)
    for guard, places in _readers(rules).items():
        if twins[rules[places[0]][:2]] > 1:
            rests = frozenset(_replaced(rules[place], (guard,), Guard(-1, 0)) for place in places)
            alike[rests].append((guard, places))
    for (first, places), *others in alike.values():
        spare = [place for _, own in others for place in own]
        if others and changed.isdisjoint(places + spare):
            changed.update(places + spare)
            either = first
            for guard, _ in others:
                either = variables.either(either, guard)
            found |= {place: _replaced(rules[place], (first,), either) for place in places}
            for place in spare:
                del found[place]
    return list(found.values())


def _unfolded(rules: Sequence[Rule], targets: Collection[Atom], variables: Variables) -> list[Rule]:
    """Put the bodies of some atoms in their place. No rule takes part in two such changes."""
    own, readers = by_head(rules), defaultdict(list)
    for rule in rules:
        for premise in rule.premises:
            readers[premise].append(rule)
    changes: dict[Rule, list[Rule]] = {}
    for literal, reading in readers.items():
        bodies = own[abs(literal)]
        if not changes.keys().isdisjoint(bodies):
            continue
        is_gate = len(bodies) <= _MOST_ALTERNATIVES and not any(x.premises for x in bodies)
        if literal < 0:
            if not is_gate or len(bodies) != 1:
                continue
            bodies = [Rule(literal, (), (variables.negation(x),)) for x in bodies[0].guards]
        elif not is_gate and min(len(bodies), len(reading)) > 2:
            continue
        new = {rule: _resolvents(rule, literal, bodies) for rule in reading}
        is_inner = literal > 0 and literal not in targets and -literal not in readers
        if is_inner and _is_smaller(new, bodies) and changes.keys().isdisjoint(new):
            changes |= new | {rule: [] for rule in bodies}
        elif is_gate:  # as guards, its choices are drawn only once the other premises hold
            changes = {x: y for x, y in new.items() if literal < 0 or x.premises[1:]} | changes
    return [new for rule in rules for new in changes.get(rule, (rule,))]


def _resolvents(rule: Rule, premise: int, bodies: Sequence[Rule]) -> list[Rule]:
    rest = [x for x in rule.premises if x != premise]
    made = (rule_of(rule.head, (*rest, *x.premises), rule.guards + x.guards) for x in bodies)
    return [new for some in made for new in some]


def _is_smaller(unfolded: dict[Rule, list[Rule]], bodies: Sequence[Rule]) -> bool:
    """Tell whether unfolding adds no rule, no premise to a rule and no reader to a variable."""
    old, new = [*unfolded, *bodies], [rule for some in unfolded.values() for rule in some]
    longest = max(len(rule.premises) for rule in old)
    is_short = all(len(rule.premises) <= longest for rule in new)
    return is_short and len(new) <= len(old) and uses(new) <= uses(old)
