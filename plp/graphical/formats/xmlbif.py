"""XMLBIF, as JavaBayes, Weka, AIspace, pyAgrum and pgmpy write it."""

from collections.abc import Iterator
from html import escape

from plp.graphical.formats.elements import Document
from plp.graphical.formats.evidence import evidence_comments
from plp.graphical.formats.names import IN_XML, atom_note, legalized
from plp.graphical.formats.network_builder import Draft, quoted
from plp.graphical.network import Network


def read_xmlbif(draft: Draft, document: Document) -> None:
    network = document.child(document.root, "network")
    for variable in document.children(network, "variable"):
        kind = variable.attributes.get("type", "nature")
        if kind.lower() not in ("nature", "chance", "discrete"):
            raise draft.unsupported(variable.at, f"{quoted(kind)} nodes")
        states = [state.text for state in document.children(variable, "outcome", "value")]
        draft.declare(document.child(variable, "name").text, states, variable.at)
    for definition in document.children(network, "definition", "probability"):
        parents = [given.text for given in document.children(definition, "given")]
        family = draft.family(document.child(definition, "for").text, parents, definition.at)
        numbers = document.child(definition, "table")
        listed = draft.table(family, numbers.text, numbers.at)
        # Before version 0.3, which has <DEFINITION>, the node's own state changed slowest.
        is_old = definition.tag == "probability"
        draft.define(family, listed.reshape(family.columns, -1).T if is_old else listed)


def write_xmlbif(network: Network) -> Iterator[str]:
    network = legalized(network, (), IN_XML, IN_XML)
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<BIF VERSION="0.3">\n<NETWORK>\n<NAME>program</NAME>'
    for node in network.nodes:
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{escape(node.name)}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in node.states)
        if note := atom_note(node):
            yield f"  <PROPERTY>atoms = {note}</PROPERTY>"
        yield "</VARIABLE>"
    for node in network.nodes:
        yield f"<DEFINITION>\n  <FOR>{escape(node.name)}</FOR>"
        yield from (f"  <GIVEN>{escape(name)}</GIVEN>" for name in network.parent_names(node))
        yield f"  <TABLE>{' '.join(map(repr, node.table.ravel().tolist()))}</TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"
    yield from evidence_comments(network.nodes, "<!--", " -->")
