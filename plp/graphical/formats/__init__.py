"""The file formats of Bayesian and Markov networks, and of their evidence."""

import os

from plp.files import FilePath

NETWORK_EXTENSIONS = ("bif", "xmlbif", "bifxml", "xml", "net", "xdsl", "uai")
EVIDENCE_EXTENSIONS = ("evid", "inst")
PICTURES = ("svg", "png", "pdf")


def format_of(path: FilePath) -> str:
    """Return the format of a network or a picture that the extension names."""
    extension = os.path.splitext(path)[1].lower().removeprefix(".")
    return {"bifxml": "xmlbif", "xml": "xmlbif", "gv": "dot"}.get(extension, extension)


def network_extension(path: FilePath) -> str | None:
    """Return the extension, before any `.gz`, if it is that of a network or of its evidence."""
    extension = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1][1:]
    return extension if extension in NETWORK_EXTENSIONS + EVIDENCE_EXTENSIONS else None
