"""Noisy-max nodes: each parent has an effect of its own, and the strongest effect is the state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plp.graphical.formats.network_builder import Draft
from plp.graphical.network import Table

_LARGEST_TABLE = 4096
"""Entries. A node with more takes its parents a few at a time, through partial maxima."""


class Cause(NamedTuple):
    parent: str
    effects: Table
    """For each state of the parent, a distribution over the node's states, the strongest first."""


def define_noisy_max(
    draft: Draft, name: str, causes: Sequence[Cause], leak: Table, at: int
) -> None:
    states, table = draft.states[name], leak
    parents: list[str] = []
    for number, (parent, effects) in enumerate(causes):
        if len(parents) > 1 and table.size * len(effects) > _LARGEST_TABLE:
            partial = draft.declare_auxiliary(f"{name}_max{number}", states, at)
            draft.define(draft.family(partial, parents, at), table)
            parents, table = [partial], np.eye(len(states))
        parents.append(parent)
        draft.check_room(table.size * len(effects), at)
        table = _strongest(table[:, None], effects[None]).reshape(-1, len(states))
    draft.define(draft.family(name, parents, at), table)


def _strongest(one: Table, other: Table) -> Table:
    """Return the distribution of the stronger effect. A subtraction would lose a rare one."""
    return one * other + one * _weaker(other) + _weaker(one) * other


def _weaker(effects: Table) -> Table:
    """Return for each state the probability of the states after it."""
    after = np.zeros_like(effects)
    after[..., :-1] = effects[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return after
