"""No format has a place for evidence, so it stands in comments such as `plp evidence: wet = true`.

A comment lists the states that the node may be in, and after `*` any scale of virtual evidence.
"""

import re
from collections.abc import Iterable, Iterator
from math import inf
from urllib.parse import quote, unquote

from plp.graphical.formats.network_builder import Draft, quoted
from plp.graphical.network import Network, Node

_COMMENT = re.compile(r"(?://|%|#|<!--)[ \t]*plp evidence:(.*?)(?:-->|$)", re.MULTILINE)


def evidence_comments(nodes: Iterable[Node], opening: str, closing: str = "") -> Iterator[str]:
    for node in nodes:
        if node.observed is not None:
            states = ", ".join(_encoded(node.states[state]) for state in node.observed)
            scale = f" * {node.scale!r}" if node.scale != 1 else ""
            yield f"{opening} plp evidence: {_encoded(node.name)} = {states}{scale}{closing}"


def with_evidence(network: Network, draft: Draft) -> Network:
    """Return the network with the evidence in the comments of the file that it was read from."""
    nodes = {node.name: node for node in network.nodes}
    for comment in _COMMENT.finditer(draft.source.text):
        name, equals, rest = comment[1].partition("=")
        listed, _, factor = rest.partition("*")
        states, at = [unquote(state) for state in listed.replace(",", " ").split()], comment.start()
        node = nodes.get(unquote(name.strip()))
        (scale,) = draft.numbers([factor.strip() or "1"], 1, at)
        if not (node and equals and {*states} <= {*node.states} and 0 < scale < inf):
            message = f"the evidence {quoted(comment[1].strip())} does not fit the network"
            raise draft.error(at, message, "write `NODE = STATE`, or delete the comment")
        nodes[node.name] = node.observing(map(node.states.index, states), scale)
    return Network(list(nodes.values()))


def _encoded(name: str) -> str:
    return quote(name, safe="").replace("--", "-%2D")  # which no comment in XML may hold
