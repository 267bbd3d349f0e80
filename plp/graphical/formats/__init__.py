"""The file formats of Bayesian networks."""

import os

from plp.files import FilePath

NETWORK_EXTENSIONS = ("bif", "xmlbif", "bifxml", "xml", "net", "xdsl", "uai")


def network_extension(path: FilePath) -> str | None:
    """The extension, before any `.gz`, if it is that of a network."""
    extension = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1][1:]
    return extension if extension in NETWORK_EXTENSIONS else None
