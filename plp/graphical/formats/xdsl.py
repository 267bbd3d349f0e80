"""XDSL, the format of GeNIe and SMILE."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from plp.graphical.formats.elements import Document, Element
from plp.graphical.formats.evidence import evidence_comments
from plp.graphical.formats.names import atom_note, legalized
from plp.graphical.formats.network_builder import Draft, Family, quoted
from plp.graphical.formats.noisy_max import Cause, define_noisy_max
from plp.graphical.network import Network, Table
from plp.graphs import strongly_connected

_AGRUM = "aGrUM"
"""It lists a node's parents in the opposite order to GeNIe's, and signs its files."""


def read_xdsl(draft: Draft, document: Document) -> None:
    for dynamic in document.children(document.root, "dynamic"):
        raise draft.unsupported(dynamic.at, "dynamic networks", "unroll it in GeNIe first")
    nodes = document.children(document.child(document.root, "nodes"))
    for node in nodes:
        if node.tag not in ("cpt", "deterministic", "noisymax"):
            hint = "in GeNIe, change the node's type to a general chance node"
            raise draft.unsupported(
                node.at, f"<{node.tag}> nodes", hint if "noisy" in node.tag else None
            )
        states = [state.attributes.get("id", "") for state in document.children(node, "state")]
        draft.declare(node.attributes.get("id", ""), states, node.at)
    by_agrum = any(
        genie.attributes.get("app", "").startswith(_AGRUM)
        for extensions in document.children(document.root, "extensions")
        for genie in document.children(extensions, "genie")
    )
    for node in nodes:
        parents = [name for p in document.children(node, "parents") for name in p.text.split()]
        if node.tag == "noisymax":
            _read_noisy_max(draft, document, node, parents)
            continue
        family = draft.family(node.attributes["id"], parents[:: -1 if by_agrum else 1], node.at)
        if node.tag == "cpt":
            numbers = document.child(node, "probabilities")
            draft.define(family, draft.table(family, numbers.text, numbers.at))
        else:
            draft.define(family, _certain(draft, family, document.child(node, "resultingstates")))


def _read_noisy_max(draft: Draft, document: Document, node: Element, parents: list[str]) -> None:
    """The parameters have a row for each parent's states, in order of strength, then the leak."""
    name = node.attributes["id"]
    draft.check_scope(name, parents, node.at)
    strengths = [word for e in document.children(node, "strengths") for word in e.text.split()]
    sizes = [len(draft.states[parent]) for parent in parents]
    starts = list(accumulate(sizes, initial=0))
    orders = [strengths[start:end] for start, end in pairwise(starts)]
    if len(strengths) != starts[-1] or any({*x} != {*map(str, range(len(x)))} for x in orders):
        message = "expected <strengths> with the numbers of each parent's states, counted from 0"
        raise draft.error(node.at, message)
    numbers, columns = document.child(node, "parameters"), len(draft.states[name])
    listed = draft.numbers(numbers.text.split(), (starts[-1] + 1) * columns, numbers.at)
    rows = draft.distributions(
        np.reshape(listed, (-1, columns)),
        lambda row: (f"row {row + 1} of the parameters of {quoted(name)}", numbers.at),
    )
    causes = [
        Cause(parent, rows[start + np.argsort(list(map(int, order)))])
        for parent, start, order in zip(parents, starts, orders, strict=False)
    ]
    define_noisy_max(draft, name, causes, rows[-1:], node.at)


def _certain(draft: Draft, family: Family, results: Element) -> Table:
    column = {state: index for index, state in enumerate(draft.states[family.child])}
    states = results.text.split(maxsplit=family.rows)
    if len(states) != family.rows or not column.keys() >= set(states):
        expected = f"one of the states of {quoted(family.child)} for each of {family.rows:,} rows"
        raise draft.error(results.at, f"expected {expected}")
    table = np.zeros((family.rows, family.columns))
    table[np.arange(family.rows), list(map(column.__getitem__, states))] = 1
    return table


def write_xdsl(network: Network, for_agrum: bool = False) -> Iterator[str]:
    network = legalized(network)
    nodes = network.nodes
    parents_first = strongly_connected(range(len(nodes)), lambda index: nodes[index].parents)
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<smile version="1.0" id="program">\n<nodes>'
    depths, widths, places = [0] * len(nodes), [0] * len(nodes), []
    for (index,) in parents_first:
        node = nodes[index]
        yield f'  <cpt id="{node.name}">'
        yield from (f'    <state id="{state}" />' for state in node.states)
        if parents := network.parent_names(node):
            yield f"    <parents>{' '.join(parents[:: -1 if for_agrum else 1])}</parents>"
        numbers = " ".join(map(repr, node.table.ravel().tolist()))
        yield f"    <probabilities>{numbers}</probabilities>\n  </cpt>"
        depths[index] = depth = 1 + max((depths[parent] for parent in node.parents), default=-1)
        places.append((node, 40 + 140 * widths[depth], 40 + 100 * depth))
        widths[depth] += 1
    application = f"{_AGRUM} order, written by plp" if for_agrum else "plp"
    yield f'</nodes>\n<extensions>\n<genie version="1.0" app="{application}" name="program">'
    for node, x, y in places:
        yield f'  <node id="{node.name}">\n    <name>{node.name}</name>'
        yield '    <interior color="e5f6f7" />\n    <outline color="000080" />'
        yield '    <font color="000000" name="Arial" size="8" />'
        yield f"    <position>{x} {y} {x + 110} {y + 45}</position>"
        if note := atom_note(node):
            yield f"    <comment>{note}</comment>"
        yield "  </node>"
    yield "</genie>\n</extensions>\n</smile>"
    yield from evidence_comments(network.nodes, "<!--", " -->")
