"""Hugin's NET language, which SamIam, Netica and GeNIe write too."""

import re
from collections.abc import Iterator
from itertools import accumulate
from operator import mul

from plp.graphical.formats.blocks import Statement, Statements, blanked, family_names, words
from plp.graphical.formats.evidence import evidence_comments
from plp.graphical.formats.names import atom_note, legalized
from plp.graphical.formats.network_builder import Draft, quoted
from plp.graphical.network import Network, Node

_OTHER_NODES = ("continuous", "decision", "function", "instance", "temporal", "utility")
_KEYWORDS = {*_OTHER_NODES, "class", "data", "discrete", "net", "node", "potential", "states"}
_IN_QUOTES = re.compile(r"(?!.*//)[\w.+\-/<>=&]+")

Attributes = dict[str, Statement]


def read_hugin(draft: Draft) -> None:
    statements = Statements(draft, blanked(draft.source.text, r"%[^\n]*"))
    potentials = []
    for opening in _blocks(statements):
        *kind, name = words(opening.text) or [""]
        other = next((word for word in _OTHER_NODES if word in kind[:2]), None)
        if other and not opening.text.startswith("potential"):
            raise draft.unsupported(opening.at, f"`{other}` nodes")
        if opening.end != "{":
            raise statements.unexpected(opening, "a `net`, `node` or `potential` block")
        attributes = _attributes(statements, opening)
        if kind in (["node"], ["discrete", "node"]):
            draft.declare(name, _states(attributes), opening.at)
        elif names := family_names(opening.text.removeprefix("potential")):
            potentials.append((names, opening.at, attributes))
        elif kind or name != "net":
            raise statements.unexpected(opening, "a `net`, `node` or `potential` block")
    for (child, *parents), at, attributes in potentials:
        family = draft.family(child, parents, at)
        if "data" not in attributes:
            hint = "if it is given by expressions, have Hugin generate the table and save again"
            raise draft.error(at, f"the potential of {quoted(child)} has no `data`", hint)
        data = attributes["data"]
        numbers = data.text.replace("(", " ").replace(")", " ")
        draft.define(family, draft.table(family, numbers, data.at), weights=True)


def _blocks(statements: Statements) -> Iterator[Statement]:
    """Yield the blocks of the file, or of a class that wraps them and has its own attributes."""
    for opening in statements.outermost():
        if opening.end == "{" and opening.text.split()[:1] == ["class"]:
            for inner in statements.inside(opening):
                if inner.end == "{" or "=" not in inner.text:
                    yield inner
        else:
            yield opening


def _attributes(statements: Statements, opening: Statement) -> Attributes:
    attributes = {}
    for statement in statements.inside(opening):
        name, equals, value = statement.text.partition("=")
        if not equals or statement.end == "{":
            raise statements.unexpected(statement, "`attribute = value;`")
        attributes[name.strip()] = statement._replace(text=value)
    return attributes


def _states(attributes: Attributes) -> list[str]:
    """Return a node's states. Those of a numbered or an interval node may have empty labels."""
    labels, values = (
        words(attributes[name].text.strip().removeprefix("(").removesuffix(")"))
        if name in attributes
        else []
        for name in ("states", "state_values")
    )
    if any(labels):
        return labels
    if len(values) == len(labels) + 1:
        return list(map("{}-{}".format, values, values[1:]))
    return values or list(map(str, range(len(labels))))


def write_hugin(network: Network) -> Iterator[str]:
    network = legalized(network, _KEYWORDS, loose_states=_IN_QUOTES)
    yield "net {\n}"
    for node in network.nodes:
        states = " ".join(f'"{state}"' for state in node.states)
        yield f"node {node.name} {{\n  states = ({states});"
        yield f'  label = "{atom_note(node) or node.name}";\n}}'
    for node in network.nodes:
        given = f" | {' '.join(network.parent_names(node))}" if node.parents else ""
        yield f"potential ({node.name}{given}) {{\n  data ="
        yield "\n".join(_nested_rows(network, node)) + ";\n}"
    yield from evidence_comments(network.nodes, "%")


def _nested_rows(network: Network, node: Node) -> Iterator[str]:
    """Yield the rows of the node's table, with a level of brackets for each parent."""
    blocks = [1, *accumulate(map(len, reversed(network.parent_states(node))), mul)]
    for index, row in enumerate(node.table.tolist()):
        opened = sum(index % block == 0 for block in blocks)
        closed = sum((index + 1) % block == 0 for block in blocks)
        yield f"    {'(' * opened:>{len(blocks)}}{' '.join(map(repr, row))}{')' * closed}"
