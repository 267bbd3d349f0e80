"""A table from settings of some atoms to settings of others, as stratified rules."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from plp.ir.builder import ProgramBuilder
from plp.ir.program import TRUE, Atom, Body, Literal
from plp.syntax.program import Clause


def define_lookup(
    program: ProgramBuilder,
    cases: Mapping[int, Sequence[int]],
    inputs: Sequence[Atom],
    outputs: Sequence[Atom],
    clause: Clause,
) -> list[dict[Literal, Literal]]:
    """Copy `outputs` for the first setting that is listed for the inputs, the second, and so on.

    A shorter list repeats its last setting. Inputs that are not listed must be impossible.
    """
    table = {setting: tuple(sorted(listed)) for setting, listed in cases.items()}
    selectors = _selectors(program, table, inputs, clause)
    copies = []
    for nth in range(max(map(len, selectors))):
        settings = [(listed[: nth + 1][-1], atom) for listed, atom in selectors.items()]
        copy = {}
        for place, output in enumerate(outputs):
            bodies = [(selector,) for setting, selector in settings if setting >> place & 1]
            copy[output] = program.define(bodies, clause)
            copy[-output] = -copy[output]
        copies.append(copy)
    return copies


def _selectors(
    program: ProgramBuilder,
    table: Mapping[int, tuple[int, ...]],
    inputs: Sequence[Atom],
    clause: Clause,
) -> dict[tuple[int, ...], Literal]:
    """Return for each value an atom that holds where the table gives it, by a decision diagram."""
    values = list(dict.fromkeys(table.values()))
    number = {value: place for place, value in enumerate(values)}
    node_at = {setting: number[value] for setting, value in table.items()}
    levels: list[tuple[Atom, list[tuple[int, int]]]] = []
    for place in reversed(range(len(inputs))):
        bit, nodes, above = 1 << place, dict[tuple[int, int], int](), {}
        for setting, node in node_at.items():
            branches = node_at.get(setting & ~bit, node), node_at.get(setting | bit, node)
            above[setting & ~bit] = nodes.setdefault(branches, len(nodes))
        levels.append((inputs[place], list(nodes)))
        node_at = above
    reached: dict[int, Literal] = {0: TRUE}
    for atom, level in reversed(levels):
        if all(low == high for low, high in level):
            reached = {low: reached[node] for node, (low, _) in enumerate(level)}
            continue
        ways: defaultdict[int, list[Body]] = defaultdict(list)
        for node, (low, high) in enumerate(level):
            ways[low].append((reached[node], -atom))
            ways[high].append((reached[node], atom))
        reached = {node: program.define(bodies, clause) for node, bodies in ways.items()}
    return {value: reached[place] for place, value in enumerate(values)}
