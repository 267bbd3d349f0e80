"""Reads a network file, in the format that its name says."""

import gzip
import os
import zlib
from collections.abc import Sequence

from plp.errors import FileError, LimitError, Source
from plp.files import FilePath, check_input
from plp.graphical.formats import EVIDENCE_EXTENSIONS, NETWORK_EXTENSIONS, network_extension
from plp.graphical.formats.evidence import with_evidence
from plp.graphical.formats.network_builder import Draft
from plp.graphical.network import Network
from plp.limits import Monitor, collector_paused, format_bytes

MOST_BYTES = 1 << 28
"""A file may be this large once it is unzipped."""


def read_networks(paths: Sequence[FilePath], monitor: Monitor) -> list[Network]:
    """Read the networks. A file of evidence is about the one before it, or else the first."""
    networks: list[Network] = []
    evidence: list[tuple[int, str]] = []
    for name in (os.fspath(path) for path in paths):
        if network_extension(name) in EVIDENCE_EXTENSIONS:
            evidence.append((max(len(networks) - 1, 0), name))
        else:
            networks.append(read_network(name, monitor))
    for index, name in evidence:
        if not networks:
            raise FileError(f"`{name}` is evidence for a network", hint="give the network too")
        from plp.graphical.formats.evidence_files import with_evidence_file

        draft = _draft(name, content := _content(name), monitor)
        networks[index] = with_evidence_file(networks[index], draft, content)
    return networks


def read_network(path: FilePath, monitor: Monitor) -> Network:
    name = os.fspath(path)
    if not (extension := network_extension(name)) or extension in EVIDENCE_EXTENSIONS:
        hint = f"its name must end in .{', .'.join(NETWORK_EXTENSIONS)}, or in one of these and .gz"
        raise FileError(f"cannot tell the network format of `{name}`", hint=hint)
    with monitor.stage("read network") as stage, collector_paused():
        network = parse_network(name, _content(name), extension, monitor)
        stage.figures["nodes"] = len(network.nodes)
        stage.figures["entries"] = sum(node.table.size for node in network.nodes)
        return network


def parse_network(name: str, content: bytes, extension: str, monitor: Monitor) -> Network:
    draft = _draft(name, content, monitor)
    text = draft.source.text
    is_xml = text.lstrip().startswith("<")  # as Weka's .bif is
    if is_xml or extension not in ("bif", "net", "uai"):
        _read_xml(draft, content)
    elif "\0" in text:
        raise draft.error(text.find("\0"), "this is not UTF-8 text", "save the file as UTF-8")
    elif extension == "bif":
        from plp.graphical.formats.bif import read_bif

        read_bif(draft)
    elif extension == "net":
        from plp.graphical.formats.hugin import read_hugin

        read_hugin(draft)
    else:
        from plp.graphical.formats.uai import read_uai

        read_uai(draft)
    return with_evidence(draft.finish(), draft)


def _draft(name: str, content: bytes, monitor: Monitor) -> Draft:
    """Decode a file. Comments are often in other encodings, so only names have to be UTF-8."""
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    return Draft(Source(name, text), monitor)


def _read_xml(draft: Draft, content: bytes) -> None:
    from plp.graphical.formats.elements import Document
    from plp.graphical.formats.xdsl import read_xdsl
    from plp.graphical.formats.xmlbif import read_xmlbif

    document = Document(draft, content)
    if not (read := {"bif": read_xmlbif, "smile": read_xdsl}.get(document.root.tag)):
        raise draft.error(document.root.at, "expected <BIF> for XMLBIF, or <smile> for XDSL")
    read(draft, document)


def _content(name: str) -> bytes:
    check_input(name)
    try:
        with gzip.open(name) if name.lower().endswith(".gz") else open(name, "rb") as stream:
            content = stream.read(MOST_BYTES + 1)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileError(f"cannot read `{name}`: {cause}") from None
    if len(content) > MOST_BYTES:
        raise LimitError(
            f"`{name}` holds more than the {format_bytes(MOST_BYTES)} that a network may"
        )
    return content
