"""XMLBIF, as JavaBayes, Weka, AIspace, pyAgrum and pgmpy write it."""

from collections.abc import Iterator
from html import escape
from operator import contains

import numpy as np

from plp.graphical.formats.elements import Document, Element
from plp.graphical.formats.evidence import evidence_comments
from plp.graphical.formats.names import IN_XML, atom_note, legalized
from plp.graphical.formats.network_builder import Draft, Family, quoted
from plp.graphical.network import Network, Table


def read_xmlbif(draft: Draft, document: Document) -> None:
    network = document.child(document.root, "network")
    for variable in document.children(network, "variable"):
        stated = [kind.text for kind in document.children(variable, "type")]
        kind = stated[0] if stated else variable.attributes.get("type", "nature")
        if kind.lower() not in ("nature", "chance", "discrete"):
            raise draft.unsupported(variable.at, f"{quoted(kind)} nodes")
        states = [state.text for state in document.children(variable, "outcome", "value")]
        draft.declare(document.child(variable, "name").text, states, variable.at)
    for definition in document.children(network, "definition", "probability"):
        parents = [given.text for given in document.children(definition, "given")]
        family = draft.family(document.child(definition, "for").text, parents, definition.at)
        if document.children(definition, "entry", "default"):
            draft.define(family, _by_entries(draft, document, definition, family))
        else:
            draft.define(family, _whole_table(draft, document, definition, family))


def _whole_table(draft: Draft, document: Document, definition: Element, family: Family) -> Table:
    numbers = document.child(definition, "table")
    listed = draft.table(family, numbers.text, numbers.at)
    # Before version 0.3, which has <DEFINITION>, the node's own state changed slowest.
    return listed.reshape(family.columns, -1).T if definition.tag == "probability" else listed


def _by_entries(draft: Draft, document: Document, definition: Element, family: Family) -> Table:
    """Read JavaBayes' rows: an <ENTRY> for some states of the parents, and a <DEFAULT>."""

    def row_in(element: Element) -> list[float]:
        numbers = document.child(element, "table") if element.children else element
        return draft.numbers(numbers.text.split(), family.columns, numbers.at)

    table = np.full((family.rows, family.columns), np.nan)
    if document.children(definition, "table"):
        table[:] = _whole_table(draft, document, definition, family)
    elif document.children(definition, "default"):
        table[:] = row_in(document.child(definition, "default"))
    known = [draft.states[parent] for parent in family.parents]
    for entry in document.children(definition, "entry"):
        given, row = [value.text for value in document.children(entry, "value")], 0
        if len(given) != len(known) or not all(map(contains, known, given)):
            raise draft.error(entry.at, "expected a <VALUE> with a state of each parent")
        for states, state in zip(known, given, strict=True):
            row = row * len(states) + states.index(state)
        table[row] = row_in(entry)
    if (missing := np.isnan(table).all(axis=1)).any():
        lacking = draft.describe_row(family, int(missing.argmax()))
        raise draft.error(definition.at, f"there are no probabilities for {lacking}")
    return table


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
