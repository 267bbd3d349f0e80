"""Names that every tool accepts, and the notes that lead from them back to atoms."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from urllib.parse import quote

from plp.graphical.network import Network, Node

IN_XML = re.compile(r"\w(?:[\w .+\-/<>=%&]*[\w+%])?|[<>=\-][\w.+\-=%]+")

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_STATE = re.compile(r"[A-Za-z][A-Za-z0-9_]*|0|[1-9][0-9]{0,8}")
_LONGEST = 100


def legalized(
    network: Network,
    keywords: Collection[str] = (),
    loose_names: re.Pattern[str] = _IDENTIFIER,
    loose_states: re.Pattern[str] = _STATE,
) -> Network:
    """Return the network with identifiers for names, which differ even if case is ignored.

    Names that came from a network file stay as they are if they match the `loose` patterns.
    """

    def kept(name: str, declared: bool, strict: re.Pattern[str], loose: re.Pattern[str]) -> bool:
        return name not in keywords and bool((loose if declared else strict).fullmatch(name))

    nodes = network.nodes
    alike = Counter(node.name.lower() for node in nodes)
    legal = [
        kept(node.name, node.declared, _IDENTIFIER, loose_names)
        and (node.declared or node.name.islower() or alike[node.name.lower()] == 1)
        for node in nodes
    ]
    names = _distinct([node.name for node in nodes], legal, keywords, "n")
    renamed = []
    for node, name in zip(nodes, names, strict=True):
        legal = [kept(state, node.declared, _STATE, loose_states) for state in node.states]
        renamed.append(
            node._replace(name=name, states=_distinct(node.states, legal, keywords, "s"))
        )
    return Network(renamed)


def atom_note(node: Node) -> str:
    """Return the atoms of the node's states, percent-encoded, unless its name says it all."""
    atoms = [atom for atom in node.atoms if atom]
    spelt = [atom.replace("'", "") for atom in atoms] if node.declared else atoms
    if spelt in ([node.name], [f"{node.name}({state})" for state in node.states]):
        return ""
    return " ".join(quote(atom, safe="(),'+:") for atom in atoms)


def _distinct(
    names: Sequence[str], legal: Sequence[bool], keywords: Collection[str], prefix: str
) -> list[str]:
    """Return distinct identifiers. A legal name keeps its spelling, whatever the others become."""
    unclaimed = {name for name, is_legal in zip(names, legal, strict=True) if is_legal}
    taken = {name.lower() for name in (*unclaimed, *keywords)}
    copies: Counter[str] = Counter()
    result = []
    for name, is_legal in zip(names, legal, strict=True):
        if is_legal and name in unclaimed:
            unclaimed.remove(name)
        else:
            name = stem = _identifier(name, prefix)
            while name.lower() in taken:
                copies[stem.lower()] += 1
                name = f"{stem}_{copies[stem.lower()] + 1}"
            taken.add(name.lower())
        result.append(name)
    return result


def _identifier(name: str, prefix: str) -> str:
    """Drop accents, spell other scripts by code points, and turn punctuation into `_`."""
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spelt = "".join(c if c.isascii() else f"u{ord(c):x}" for c in letters)
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", spelt))[:_LONGEST]
    return stem if stem[:1].isalpha() else prefix + stem
