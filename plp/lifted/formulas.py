"""Small propositional formulas over weighted variables, and their exact weighted counts."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias


class Variable(NamedTuple):
    """A coin if it has weights. Otherwise a *bit*: an atom whose value is settled elsewhere."""

    name: Hashable
    weights: tuple[Fraction, ...] = ()
    side: int | None = None
    """Which individual of a pair a bit is about. None for one about nobody."""

    def __hash__(self) -> int:
        return hash((self.name, self.side))


class Is(NamedTuple):
    variable: Variable
    value: int


class Not(NamedTuple):
    operand: "Formula"


Formula: TypeAlias = "bool | Is | Not | frozenset[Formula]"
"""A set is a conjunction."""
Distribution: TypeAlias = dict[tuple[bool, ...], Fraction]


def negation(formula: Formula) -> Formula:
    if isinstance(formula, bool):
        return not formula
    return formula.operand if isinstance(formula, Not) else Not(formula)


def conjunction(operands: Iterable[Formula]) -> Formula:
    kept: set[Formula] = set()
    for operand in operands:
        if operand is False:
            return False
        if operand is not True:
            kept.update(operand if isinstance(operand, frozenset) else (operand,))
    return frozenset(kept) if len(kept) > 1 else next(iter(kept), True)


def disjunction(operands: Iterable[Formula]) -> Formula:
    return negation(conjunction(map(negation, operands)))


def variables_of(formula: Formula) -> set[Variable]:
    if isinstance(formula, frozenset):
        return set().union(*map(variables_of, formula))
    if isinstance(formula, Not):
        return variables_of(formula.operand)
    return {formula.variable} if isinstance(formula, Is) else set()


def restricted(formula: Formula, values: Mapping[Variable, int]) -> Formula:
    if isinstance(formula, frozenset):
        return conjunction(restricted(operand, values) for operand in formula)
    if isinstance(formula, Not):
        return negation(restricted(formula.operand, values))
    if isinstance(formula, Is) and formula.variable in values:
        return values[formula.variable] == formula.value
    return formula


def independent_parts(formula: Formula) -> list[Formula]:
    """Split a conjunction into parts that share no coin."""
    parts: list[tuple[set[Variable], Formula]] = []
    for operand in formula if isinstance(formula, frozenset) else (formula,):
        coins = {variable for variable in variables_of(operand) if variable.weights}
        joined = [part for part in parts if part[0] & coins]
        parts = [part for part in parts if not part[0] & coins]
        whole = conjunction([operand, *(x for _, x in joined)])
        parts.append((coins.union(*(x for x, _ in joined)), whole))
    return [part for _, part in parts]


def distribution(
    constraint: Formula, outputs: Sequence[Formula], spend: Callable[[int], None]
) -> Distribution:
    """Return the weight with which the constraint holds and the outputs have each value."""
    states = {(constraint, *outputs): Fraction(1)}
    formulas = [
        *(sorted(constraint, key=repr) if isinstance(constraint, frozenset) else [constraint]),
        *outputs,
    ]
    for coin in {x: 0 for formula in formulas for x in sorted(variables_of(formula), key=repr)}:
        spend(len(states))
        following: defaultdict[tuple[Formula, ...], Fraction] = defaultdict(Fraction)
        for state, weight in states.items():
            for value, share in enumerate(coin.weights):
                after = tuple(restricted(formula, {coin: value}) for formula in state)
                if after[0] is not False:
                    following[after] += weight * share
        states = {state: weight for state, weight in following.items() if weight}
    return {tuple(map(bool, state[1:])): weight for state, weight in states.items() if state[0]}
