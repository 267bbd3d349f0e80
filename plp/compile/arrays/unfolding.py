"""Unfolds each query's formula into a tree, and evaluates all the trees level by level.

A proof never needs the atom that it proves, so a branch that returns to an atom is cut off. The
choices that a tree reads several times are tried in all their combinations; given those, it reads
each choice once, and its probability is made of products. These are sums of logarithms here, which
keep the digits of a probability near 0 and of one near 1 alike.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plp.costs import Costs
from plp.ir.lineage import Lineage
from plp.ir.program import TRUE
from plp.limits import Monitor
from plp.syntax.columns import Array


class _Level(NamedTuple):
    """The literals at one depth of the trees, and the rules of their atoms."""

    literals: Array
    trees: Array
    """The query that each literal belongs to."""
    readers: Array
    """For each literal, the rule in the level above that reads it."""
    owners: Array
    """For each rule, the position of the literal that it is for."""


class _Shared(NamedTuple):
    """The choices that a tree reads several times. A case gives each an outcome, as a digit."""

    keys: Array
    """The tree and the choice's first outcome in one number, ascending."""
    strides: Array
    cases: Array
    """The number of each tree's cases."""


def unfolded_marginals(lineage: Lineage, queries: Array, costs: Costs, monitor: Monitor) -> Array:
    """Return each query's probability, or NaN where its tree is too large or shares too much."""
    found = np.full(len(queries), np.nan)
    step, every = costs.trees_at_once, np.arange(len(queries))
    is_sampled = every % (len(queries) // (costs.sampled_trees + 1) + 1) == 0
    rest = every[~is_sampled]
    for batch in [every[is_sampled], *(rest[at : at + step] for at in range(0, len(rest), step))]:
        some = queries[batch]
        whole = costs.unfolding * lineage.bodies.size * len(some) // len(queries)
        levels, is_whole = _unfold(lineage, some, whole + costs.small_tree * len(some), costs)
        shared = _shared_choices(lineage, levels, len(some))
        sizes = np.sum([np.bincount(level.trees, minlength=len(some)) for level in levels], axis=0)
        is_easy = is_whole & (shared.cases <= costs.most_cases)
        is_easy &= (shared.cases == 1) | (shared.cases * sizes <= costs.largest_cases)
        for trees in _alike(np.flatnonzero(is_easy), shared.cases, sizes, costs):
            monitor.check()
            own = levels if len(trees) == len(some) else list(_restricted(levels, trees))
            with np.errstate(divide="ignore"):
                found[batch[trees]] = _evaluate(lineage, own, shared)
        if 3 * is_easy.sum() < len(some):  # the other trees will hardly be different
            break
    return found


def _unfold(
    lineage: Lineage, queries: Array, most: int, costs: Costs
) -> tuple[list[_Level], Array]:
    """Return the levels, and which trees are whole. Past `most` literals, the largest are cut."""
    levels: list[_Level] = []
    count = len(queries)
    literals, trees, readers = queries, np.arange(count, dtype=np.int32), np.arange(count)
    sizes, is_whole = np.zeros(count), np.ones(count, bool)
    while len(literals):
        atoms = np.abs(literals)
        if lineage.may_cycle:
            atoms[_returning(lineage, atoms, readers, levels)] = 0
        sizes += np.bincount(trees, lineage.rule_counts[atoms], count) * len(lineage.bodies)
        is_deep = len(levels) == costs.deepest_tree
        if is_deep or sizes.sum() > most:
            is_whole[trees[(atoms > TRUE) & (is_deep | (sizes[trees] > most / count))]] = False
            atoms[~is_whole[trees]] = 0
        owners, rules = lineage.rules_of(atoms)
        levels.append(_Level(literals, trees, readers, owners))
        read = lineage.bodies.take(rules, axis=1).T.ravel()
        places = np.flatnonzero(read != TRUE)
        literals, readers = read[places], places // len(lineage.bodies)
        trees = trees[owners][readers]
    return levels, is_whole


def _returning(lineage: Lineage, atoms: Array, readers: Array, levels: Sequence[_Level]) -> Array:
    """Return the positions of the atoms that stand above themselves."""
    derived = np.flatnonzero(lineage.rule_counts[atoms])
    atoms, readers, is_above = atoms[derived], readers[derived], np.zeros(len(derived), bool)
    for level in reversed(levels):
        parents = level.owners[readers]
        is_above |= level.literals[parents] == atoms
        is_above |= level.literals[parents] == -atoms
        readers = level.readers[parents]
    return derived[is_above]


def _keys(lineage: Lineage, level: _Level) -> tuple[Array, Array]:
    """Return the positions of a level's outcomes, and their keys as in `_Shared`."""
    choices = lineage.choices[np.abs(level.literals)]
    leaves = np.flatnonzero(choices)
    return leaves, (level.trees[leaves].astype(np.int64) << 32) + choices[leaves]


def _shared_choices(lineage: Lineage, levels: Sequence[_Level], count: int) -> _Shared:
    keys = np.sort(np.concatenate([_keys(lineage, level)[1] for level in levels]))
    keys = keys[1:][keys[1:] == keys[:-1]]
    keys = keys[np.diff(keys, prepend=-1) > 0]
    trees, bits = keys >> 32, np.log2(lineage.outcome_counts[keys & 0xFFFFFFFF])
    before = np.cumsum(bits) - bits
    before -= before[np.searchsorted(trees, trees)]
    strides, cases = (
        np.rint(np.exp2(np.minimum(x, 40))).astype(np.int64)
        for x in (before, np.bincount(trees, bits, count))
    )
    return _Shared(keys, strides, cases)


def _alike(trees: Array, cases: Array, sizes: Array, costs: Costs) -> Iterator[Array]:
    """Yield groups of trees that have as many cases, and that fit the memory together."""
    for count in np.unique(cases[trees]):
        own = trees[cases[trees] == count]
        groups = np.cumsum(sizes[own] * (count - 1)) // costs.largest_cases
        yield from np.split(own, np.flatnonzero(np.diff(groups)) + 1)


def _restricted(levels: Sequence[_Level], trees: Array) -> Iterator[_Level]:
    is_wanted = np.zeros(len(levels[0].trees), bool)
    is_wanted[trees] = True
    rules = trees
    for level in levels:
        if not len(kept := np.flatnonzero(is_wanted[level.trees])):
            break
        readers = np.searchsorted(rules, level.readers[kept])
        rules = np.flatnonzero(is_wanted[level.trees[level.owners]])
        owners = np.searchsorted(kept, level.owners[rules])
        yield _Level(level.literals[kept], level.trees[kept], readers, owners)


def _evaluate(lineage: Lineage, levels: Sequence[_Level], shared: _Shared) -> Array:
    """Return the probabilities of trees that have as many cases."""
    trees = levels[0].trees
    cases = np.arange(shared.cases[trees[0]])

    def outcomes(places: Array) -> Array:
        """Return the outcome that each of some shared choices has in each case."""
        firsts = (shared.keys[places] & 0xFFFFFFFF)[:, None]
        digits = cases // shared.strides[places, None] % lineage.outcome_counts[firsts]
        return firsts + digits  # type: ignore[no-any-return]

    logs, readers = np.empty((0, len(cases))), np.empty(0, np.intp)
    for level in reversed(levels):
        atoms = np.abs(level.literals)
        failures = _complement(_sums(logs, readers, len(level.owners)))
        starts = np.flatnonzero(np.diff(level.owners, prepend=-1))
        logs = np.repeat(np.log(lineage.probabilities[atoms])[:, None], len(cases), axis=1)
        logs[atoms == TRUE] = 0
        logs[level.owners[starts]] = _complement(np.add.reduceat(failures, starts))
        if len(cases) > 1:
            leaves, keys = _keys(lineage, level)
            places = np.searchsorted(shared.keys, keys) % len(shared.keys)
            is_shared = shared.keys[places] == keys
            leaves, places = leaves[is_shared], places[is_shared]
            logs[leaves] = np.where(outcomes(places) == atoms[leaves, None], 0, -np.inf)
        is_negative = level.literals < 0
        logs[is_negative] = _complement(logs[is_negative])
        readers = level.readers
    places = np.flatnonzero(np.isin(shared.keys >> 32, trees))
    weights = np.log(lineage.probabilities[outcomes(places)])
    logs += _sums(weights, np.searchsorted(trees, shared.keys[places] >> 32), len(trees))
    return np.minimum(np.exp(logs).sum(axis=1), 1.0)  # type: ignore[no-any-return]


def _sums(values: Array, owners: Array, count: int) -> Array:
    """Add up the rows of each owner, which stand together."""
    sums, starts = np.zeros((count, values.shape[1])), np.flatnonzero(np.diff(owners, prepend=-1))
    sums[owners[starts]] = np.add.reduceat(values, starts)
    return sums


def _complement(logs: Array) -> Array:
    """Return the logarithms of one minus these probabilities."""
    return np.where(logs > -0.7, np.log(np.abs(np.expm1(logs))), np.log1p(-np.exp(logs)))
