"""Samples of worlds that are run one at a time, for programs that cannot be grounded whole."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from plp.circuit.sampling import Truths
from plp.errors import warn
from plp.ground.draws import VALUE
from plp.ground.one_world import WorldSampler
from plp.inference.single_worlds import (
    FIRST_WORLDS,
    MOST_WORLDS_AT_ONCE,
    Drawn,
    draw,
    heaviest,
    is_hopeless,
    no_world_agrees,
)
from plp.syntax.order import natural_key
from plp.syntax.terms import (
    NIL,
    Real,
    Term,
    arguments,
    is_a,
    is_ground,
    signature,
    split_list,
    struct,
)
from plp.syntax.writer import write_term

_CELLS_AT_ONCE = 1 << 22
_POOL_PER_SAMPLE, _LEAST_POOL = 10, 2000
"""The effective number of weighted worlds that samples are picked from."""
_LEAST_ACCEPTED = 0.002
"""If a smaller share of worlds has the observed counts, these are set and weighed instead."""
_MOST_REJECTED = 1 << 32
_GAP = "\0"
"""Stands for a number in a term while it is written."""


class Numbers(NamedTuple):
    """The values of one random number in a block of samples, with None where it has none."""

    name: str
    around: tuple[str, str]
    """The text before and after a value, in the atom that states it."""
    values: list[Any]


def sample_worlds(
    sampler: WorldSampler, n: int
) -> Iterator[tuple[list[str], Truths, list[Numbers]]]:
    """Yield blocks of samples. All are drawn first, as any may add an instance of a query."""
    sampler.ask_numbers()
    found, picks = _picked(sampler, n)
    true: dict[int, list[Term]] = {}
    numbers: dict[Term, dict[int, Any]] = {}
    for index in np.unique(picks).tolist():
        true[index] = []
        for atom in found[index][0].true:
            is_open = sampler.draws.has_numbers and atom not in sampler.queries
            stated = _number_in(atom) if is_open or is_a(atom, VALUE, 2) else None
            if stated and index not in numbers.setdefault(stated[0], {}):
                numbers[stated[0]][index] = stated[1]
            elif not is_a(atom, VALUE, 2):
                true[index].append(atom)
    named = [goal for goal in sampler.queries if is_ground(goal)]
    others = {atom for atoms in true.values() for atom in atoms}.difference(named)
    valued = {arguments(term)[0] for term in numbers if is_a(term, VALUE, 2)}
    atoms = [*named, *sorted(others, key=lambda atom: natural_key(write_term(atom)))]
    column = {atom: i for i, atom in enumerate(x for x in atoms if x not in valued)}
    texts, step = list(map(write_term, column)), _CELLS_AT_ONCE // (len(column) + 1) + 1
    for start in range(0, n, step):
        some = picks[start : start + step]
        distinct, rows = np.unique(some, return_inverse=True)
        table = np.zeros((len(distinct), len(column)), bool)
        for row, index in enumerate(distinct.tolist()):
            for atom in true[index]:
                if atom in column:
                    table[row, column[atom]] = True
        block = [
            Numbers(*_spelt(term), list(map(values.get, some.tolist())))
            for term, values in numbers.items()
        ]
        yield texts, table[rows], block


def _picked(sampler: WorldSampler, n: int) -> tuple[Drawn, Any]:
    """Return worlds, and which of them each sample is. Rejection is tried first, as it is exact."""
    draws, found, drawn, count = sampler.draws, Drawn(), 0, min(n, MOST_WORLDS_AT_ONCE)
    draws.sets_counts = False
    while True:
        batch, drawn = draw(sampler, count), drawn + count
        found = heaviest(found + (batch if draws.sets_counts else _thinned(batch, sampler)))
        counts = np.array([times for _, times in found], int)
        is_weighted = bool(found and (draws.sets_counts or found[0][0].densities))
        wanted, worth = n, float(counts.sum())
        if is_weighted:
            logs = np.array([world.log_weight for world, _ in found])
            each = np.exp(logs - logs.max())
            wanted = max(_POOL_PER_SAMPLE * n, _LEAST_POOL)
            worth = (counts @ each) ** 2 / (counts @ each**2)
        is_slow = is_hopeless(sampler) and (is_weighted or not found)
        if worth >= wanted or (is_slow and found):
            break
        if is_slow or (not found and drawn > _MOST_REJECTED):
            raise no_world_agrees(drawn)
        is_wasteful = drawn > _LEAST_POOL and counts.sum() < _LEAST_ACCEPTED * drawn
        if is_wasteful and draws.has_counts and not draws.sets_counts:
            draws.sets_counts, found, drawn, worth = True, [], 0, 0
        missing = int((wanted / worth - 1) * drawn * 1.1) if worth else drawn
        count = min(missing, drawn if is_weighted else drawn * 8, 1 << 30) + FIRST_WORLDS
    if not is_weighted:
        shuffled = draws.rng.permutation(np.repeat(np.arange(len(found)), counts))
        return found, shuffled[:n]
    warn(
        "an observed value weighs the worlds, so these samples are not exact:"
        f" they are picked by weight from {drawn:,} worlds, worth {worth:,.0f}"
    )
    return found, draws.rng.choice(len(found), n, p=counts * each / (counts @ each))


def _thinned(found: Drawn, sampler: WorldSampler) -> Drawn:
    """Reject worlds by their likelihood under virtual evidence, so that the rest weigh alike."""
    kept, limit = [], sampler.log_weight_limit
    for world, times in found:
        if not world.densities and world.log_weight < limit:
            times = int(sampler.draws.rng.binomial(times, np.exp(world.log_weight - limit)))
        if times:
            kept.append((world, times))
    return kept


def _number_in(atom: Term) -> tuple[Term, Any] | None:
    """Return the atom with a gap for its last real number or list of them, and that value."""
    args, key = arguments(atom), signature(atom)
    for place in reversed(range(len(args))):
        items, tail = split_list(arg := args[place])
        value: Any = None
        if type(arg) is Real or (key == (VALUE, 2) and type(arg) is int):
            value = float(arg) if type(arg) is Real else arg
        elif items and tail == NIL and all(type(item) is Real for item in items):
            value = [float(item) for item in items if type(item) is Real]
        if key and value is not None:
            return struct(key[0], (*args[:place], _GAP, *args[place + 1 :])), value
    return None


def _spelt(term: Term) -> tuple[str, tuple[str, str]]:
    stated = struct("value", term.args) if is_a(term, VALUE, 2) else term
    before, _, after = write_term(stated).rpartition(write_term(_GAP))
    name = write_term(term.args[0]) if is_a(term, VALUE, 2) else f"{before}_{after}"
    return name, (before, after)
