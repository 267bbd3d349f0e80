"""The minimal solutions of a literal's diagrams (Rauzy, 1993).

Which sets lie below which is a small diagram over two interleaved copies of the variables. So the
recursion over all nodes is a relational product, and runs inside the library. That holds for a
monotone function; any other is left to `subsumption.py`.
"""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import BooleanOperator, DDDMPFile, DDMemoryError

from plp.circuit.wiring import Indices
from plp.compile import child
from plp.compile.bdd.dddmp import exported, listed
from plp.compile.bdd.diagram import Diagram, read_diagram
from plp.compile.bdd.families import Families, Scopes, levelled
from plp.compile.bdd.subsumption import by_subsumption
from plp.compile.bdd.tournament import BYTES_PER_NODE, Tournament
from plp.costs import Costs
from plp.ir.program import Atom
from plp.limits import Monitor, TooWideError
from plp.theory.theory import Theory

_FALSE = 1
_BYTES_PER_LINE = 20
_GROWTH = 32
"""The capacity of the first attempt over the nodes of the function, and of each over the last."""
_MOST_CACHED = 1 << 23
"""Entries of the cache. A product repeats much of its work if that is smaller than the nodes."""
_STACK_PER_LEVEL = 2000


def minimal_solutions(part: Theory, costs: Costs, monitor: Monitor, patience: float) -> Families:
    """Return the least sets of heads that make the kept literal true where no other is chosen."""
    tournament = Tournament(part, costs, monitor, lambda: patience)
    most = min(costs.most_nodes, monitor.max_memory / BYTES_PER_NODE, patience / costs.per_node)
    text, scopes = _finished(tournament, monitor)
    if min(part.literals()) < 0:
        return by_subsumption(read_diagram(listed(text)), scopes, most, monitor)
    capacity, levels = len(text) // _BYTES_PER_LINE, sum(map(len, scopes.values()))
    while capacity < most - 1:
        capacity = int(min(max(capacity * _GROWTH, costs.trial_nodes[0]), most))
        allowance = None
        if capacity > costs.trial_nodes[-1] or levels > 1000:
            allowance = child.Allowance(1 + costs.stalled * most * costs.per_node)
        task = partial(_minimise, text, scopes, capacity)
        if (found := child.run(task, monitor, allowance, _STACK_PER_LEVEL * levels)) is None:
            break
        if found:
            families: Families = pickle.loads(found)
            return families
    raise TooWideError("too wide to compile exactly")


def _finished(tournament: Tournament, monitor: Monitor) -> tuple[bytes, Scopes]:
    work = tournament.run(postpones=False)
    try:
        while True:
            next(work)
            monitor.check()
    except StopIteration as done:
        built, order = done.value
    members = ([x for node in nodes for x in tournament.values(node)[:-1]] for nodes in order)
    return built.text, dict(zip([*tournament.modules, 0], members, strict=True))


def _minimise(
    text: bytes,
    scopes: Scopes,
    capacity: int,
    deliver: Callable[[bytes], object],
) -> None:
    """Deliver the pickled families, or nothing if the capacity is too small."""
    result = b""
    with suppress(DDMemoryError):
        manager = BCDDManager(capacity, min(capacity // 2, _MOST_CACHED), 1)
        manager.add_vars(2 * sum(map(len, scopes.values())) + 1)
        roots, first, at_rest = [], 0, dict[Atom, bool]()
        for (module, members), function in zip(scopes.items(), _load(manager, text), strict=True):
            # A module that is true while nothing is chosen counts by its negation.
            rest = {2 * level + 1: at_rest.get(x, False) for level, x in enumerate(members, first)}
            at_rest[module] = function.eval(rest.items())
            deviates = ~function if module and at_rest[module] else function
            roots.append(_minimal(_renamed(deviates, rest), list(rest)))
            first += len(members)
        diagram = read_diagram(listed(exported(manager, roots)))
        result = pickle.dumps(levelled(scopes, diagram.roots, _FALSE, partial(_split, diagram)))
    deliver(result)


def _load(manager: BCDDManager, text: bytes) -> list[BCDDFunction]:
    """Return the functions of a DDDMP file over the odd variables."""
    with TemporaryDirectory(prefix="plp-") as folder:
        (path := Path(folder, "diagram")).write_bytes(text)
        with DDDMPFile(path) as file:
            functions = manager.import_dddmp(file, [2 * x + 1 for x in file.support_var_order])
    return functions


def _renamed(function: BCDDFunction, rest: dict[int, bool]) -> BCDDFunction:
    """Move it to the even variables, each of which says that the next has left its `rest`."""
    manager = function.manager
    literals = {x: manager.not_var(x - 1) if rest[x] else manager.var(x - 1) for x in rest}
    return function.substitute(BCDDFunction.make_substitution(literals.items()))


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


def _split(diagram: Diagram, edges: Indices, _: int) -> Indices:
    """No minimal solution holds another, so only an edge to false skips a level."""
    children: Indices = diagram.children[edges >> 1] ^ (edges & 1)[:, None]
    return children
