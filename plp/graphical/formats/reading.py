"""Reads a network file, in the format that its name says."""

import gzip
import os
import zlib

from plp.errors import FileError, LimitError, Source
from plp.files import FilePath
from plp.graphical.formats import NETWORK_EXTENSIONS, network_extension
from plp.graphical.formats.evidence import with_evidence
from plp.graphical.formats.network_builder import Draft
from plp.graphical.network import Network
from plp.limits import Monitor, collector_paused, format_bytes

MOST_BYTES = 1 << 28
"""Of a file, once it is unzipped."""


def read_network(path: FilePath, monitor: Monitor) -> Network:
    name = os.fspath(path)
    if not (extension := network_extension(name)):
        hint = f"its name must end in .{', .'.join(NETWORK_EXTENSIONS)}, or in one of these and .gz"
        raise FileError(f"cannot tell the network format of `{name}`", hint=hint)
    with monitor.stage("read network") as stage, collector_paused():
        network = parse_network(name, _content(name), extension, monitor)
        stage.figures["nodes"] = len(network.nodes)
        stage.figures["entries"] = sum(node.table.size for node in network.nodes)
        return network


def parse_network(name: str, content: bytes, extension: str, monitor: Monitor) -> Network:
    """Read a network. Comments are often in other encodings, so only names have to be UTF-8."""
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    draft = Draft(Source(name, text), monitor)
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


def _read_xml(draft: Draft, content: bytes) -> None:
    from plp.graphical.formats.elements import Document
    from plp.graphical.formats.xdsl import read_xdsl
    from plp.graphical.formats.xmlbif import read_xmlbif

    document = Document(draft, content)
    if not (read := {"bif": read_xmlbif, "smile": read_xdsl}.get(document.root.tag)):
        raise draft.error(document.root.at, "expected <BIF> for XMLBIF, or <smile> for XDSL")
    read(draft, document)


def _content(name: str) -> bytes:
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
