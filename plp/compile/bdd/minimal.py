"""The minimal solutions of a literal's diagrams (Rauzy, 1993).

Which sets lie below which is a small diagram over two interleaved copies of the variables. So the
recursion over all nodes is a relational product, and runs inside the library.
"""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import BooleanOperator, DDDMPFile, DDMemoryError

from plp.circuit.wiring import Indices
from plp.compile import child
from plp.compile.bdd.build import Diagram, exported, read_diagram
from plp.compile.bdd.tournament import BYTES_PER_NODE, Tournament
from plp.costs import Costs
from plp.ir.program import Atom
from plp.limits import Monitor, TooWideError
from plp.theory.theory import Theory

_BYTES_PER_LINE = 20
_GROWTH = 16
"""The capacity of the first attempt over the nodes of the function, and of each over the last."""
_MOST_CACHED = 1 << 23
"""Entries of the cache. A product repeats much of its work if that is smaller than the nodes."""
_STACK_PER_LEVEL = 2000


class Level(NamedTuple):
    """Families of sets that differ in one member. Row 0 of every level is the empty family.

    Below a module's last level, row 1 is the family of the empty set.
    """

    member: Atom
    """An outcome or, if it is a key of `Families`, a module: it stands for any of its own sets."""
    children: Indices
    """For each row, the next level's rows for the sets with the member and for those without."""


class Family(NamedTuple):
    levels: Sequence[Level]
    root: int


Families = dict[Atom, Family]
"""Those of the modules, each after the ones that it reads, and last that of the literal itself."""


def minimal_solutions(part: Theory, costs: Costs, monitor: Monitor, patience: float) -> Families:
    """Return the least sets of heads that make the kept literal true where no other is chosen."""
    tournament = Tournament(part, costs, monitor)
    work = tournament.run(Path.read_bytes, patience)
    try:
        while True:
            next(work)
            monitor.check()
    except StopIteration as done:
        text, order = done.value
    members = [[x for node in nodes for x in tournament.values(node)[:-1]] for nodes in order]
    scopes = dict(zip([*tournament.modules, 0], members, strict=True))
    is_monotone = min(part.literals()) > 0
    most = min(costs.most_nodes, monitor.max_memory / BYTES_PER_NODE, patience / costs.per_node)
    capacity, levels = len(text) // _BYTES_PER_LINE, sum(map(len, members))
    while capacity < most - 1:
        capacity = int(min(max(capacity * _GROWTH, costs.trial_nodes[0]), most))
        allowance = None
        if capacity > costs.trial_nodes[-1] or levels > 1000:
            allowance = child.Allowance(1 + costs.stalled * most * costs.per_node)
        task = partial(_minimise, text, scopes, is_monotone, capacity)
        if (found := child.run(task, monitor, allowance, _STACK_PER_LEVEL * levels)) is None:
            break
        if found:
            families: Families = pickle.loads(found)
            return families
    raise TooWideError("too wide to compile exactly")


def _minimise(
    text: bytes,
    scopes: dict[Atom, list[Atom]],
    is_monotone: bool,
    capacity: int,
    deliver: Callable[[bytes], object],
) -> None:
    """Deliver the pickled families, or nothing if the capacity is too small."""
    result = b""
    with suppress(DDMemoryError):
        manager = BCDDManager(capacity, min(capacity, _MOST_CACHED), 1)
        manager.add_vars(2 * sum(map(len, scopes.values())) + 1)
        roots, first, at_rest = [], 0, dict[Atom, bool]()
        for (module, members), function in zip(scopes.items(), _load(manager, text), strict=True):
            # A module that is true while nothing is chosen counts by its negation.
            rest = {2 * level + 1: at_rest.get(x, False) for level, x in enumerate(members, first)}
            at_rest[module] = function.eval(rest.items())
            deviates = ~function if module and at_rest[module] else function
            roots.append(_minimal(_supersets(deviates, rest, is_monotone), list(rest)))
            first += len(members)
        result = pickle.dumps(_families(exported(manager, roots, read_diagram), scopes))
    deliver(result)


def _load(manager: BCDDManager, text: bytes) -> list[BCDDFunction]:
    """Return the functions of a DDDMP file over the odd variables."""
    with TemporaryDirectory(prefix="plp-") as folder:
        (path := Path(folder, "diagram")).write_bytes(text)
        with DDDMPFile(path) as file:
            return manager.import_dddmp(file, [2 * x + 1 for x in file.support_var_order])


def _supersets(function: BCDDFunction, rest: dict[int, bool], is_monotone: bool) -> BCDDFunction:
    """Return the sets that hold a solution, over the even variables.

    Such a variable says that the odd one after it has left its value at `rest`.
    """
    manager = function.manager
    within, bound = manager.true(), manager.true()
    for odd, value in reversed(rest.items()):
        member = manager.not_var(odd) if value else manager.var(odd)
        within &= (member.equiv if is_monotone else member.imp)(manager.var(odd - 1))
        bound &= manager.var(odd)
    return function.apply_exists(BooleanOperator.AND, within, bound)


def _minimal(function: BCDDFunction, variables: Sequence[int]) -> BCDDFunction:
    """Return, over these odd variables, the solutions that fail without any one of their members.

    The function is monotone and reads the even ones. The last variable tells whether a member has
    been dropped, so that both conditions are one product and no large diagram comes in between.
    """
    manager = function.manager
    dropped = bound = manager.var(manager.num_vars() - 1)
    same, at_most_one = dropped, ~dropped
    for odd in reversed(variables):
        member, kept = manager.var(odd), manager.var(odd - 1)
        at_most_one = kept.ite(member & at_most_one, member.ite(same, at_most_one))
        same &= kept.equiv(member)
        bound &= kept
    return ~function.equiv(dropped).apply_exists(BooleanOperator.AND, at_most_one, bound)


def _families(diagram: Diagram, scopes: dict[Atom, list[Atom]]) -> Families:
    """No minimal solution holds another, so only an edge to false skips a level."""
    families, false = {}, 1
    row = np.zeros(2 * len(diagram.levels), np.int32)
    for (module, members), root in zip(scopes.items(), diagram.roots, strict=True):
        edges, levels = np.array([root] * (root != false), np.intp), []
        for member in members:
            children = diagram.children[edges >> 1] ^ (edges & 1)[:, None]
            edges = np.unique(children[children != false])
            row[edges] = np.arange(1, len(edges) + 1)
            levels.append(Level(member, np.vstack([np.zeros(2, np.int32), row[children]])))
        families[module] = Family(levels, int(root != false))
    return families
