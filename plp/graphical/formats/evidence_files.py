"""Evidence in a file of its own: the UAI competitions' `.evid`, and Ace's and SamIam's `.inst`."""

import re
from collections.abc import Iterator, Sequence

from plp.graphical.formats.elements import Document
from plp.graphical.formats.network_builder import Draft, quoted
from plp.graphical.network import Network, Node

_WORD = re.compile(r"#.*|(\S+)")


def with_evidence_file(network: Network, draft: Draft, content: bytes) -> Network:
    nodes = list(network.nodes)
    is_xml = draft.source.text.lstrip().startswith("<")
    for node, state in _named(network.nodes, draft, content) if is_xml else _numbered(nodes, draft):
        nodes[node] = nodes[node].observing([state], 1)
    return Network(nodes)


def _named(nodes: Sequence[Node], draft: Draft, content: bytes) -> Iterator[tuple[int, int]]:
    document = Document(draft, content)
    if document.root.tag != "instantiation":
        raise draft.error(document.root.at, "expected <instantiation>")
    position = {node.name: index for index, node in enumerate(nodes)}
    for element in document.children(document.root):
        if element.tag != "inst" or element.attributes.keys() != {"id", "value"}:
            raise draft.error(element.at, 'expected <inst id="NODE" value="STATE"/>')
        name, state = element.attributes["id"].strip(), element.attributes["value"].strip()
        if name not in position:
            raise draft.error(element.at, f"the network has no node {quoted(name)}")
        if state not in (states := nodes[position[name]].states):
            hint = f"its states are {quoted(', '.join(states))}"
            raise draft.error(element.at, f"{quoted(name)} has no state {quoted(state)}", hint)
        yield position[name], states.index(state)


def _numbered(nodes: Sequence[Node], draft: Draft) -> Iterator[tuple[int, int]]:
    """Yield the pairs after their count. From 2010 to 2012 the number of cases came first."""
    words = [word for word in _WORD.finditer(draft.source.text) if word[1]]
    for word in words:
        if not re.fullmatch("[0-9]{1,18}", word[0]):
            raise draft.error(word.start(), f"expected a whole number, not {quoted(word[0])}")
    if not words:
        raise draft.error(0, "the file is empty", "a file without evidence holds `0`")
    numbers, cases = [int(word[0]) for word in words], _cases(draft.source.text)
    if cases > 1:
        hint = "keep one, or write them as a table for `plp batch`"
        raise draft.error(words[0].start(), f"this file holds {cases:,} cases of evidence", hint)
    start = int(cases == 1 or (numbers[0] == 1 and len(numbers) % 2 == 0 and len(numbers) > 2))
    if (found := len(numbers) - start - 1) != 2 * numbers[start]:
        message = f"expected {numbers[start]:,} pairs of a variable and its value"
        raise draft.error(words[start].start(), f"{message}, but {found:,} numbers follow")
    variables = sum(not node.auxiliary for node in nodes)
    for at in range(start + 1, len(numbers), 2):
        node, state = numbers[at : at + 2]
        if node >= variables:
            message = f"the network's variables are numbered from 0 to {variables - 1:,}"
            raise draft.error(words[at].start(), f"{message}, and {node:,} is none of them")
        if state >= (size := len(nodes[node].states)):
            message = f"the values of variable {node:,} are numbered from 0 to {size - 1:,}"
            raise draft.error(words[at + 1].start(), f"{message}, and {state:,} is none of them")
        yield node, state


def _cases(text: str) -> int:
    """Return the number on the first line if so many lines follow, each a whole case, or else 0."""
    first, *rest = filter(None, (line.partition("#")[0].split() for line in text.split("\n")))
    are_cases = all(len(line) == 1 + 2 * int(line[0]) for line in rest)
    return len(rest) if are_cases and len(first) == 1 and int(first[0]) == len(rest) else 0
