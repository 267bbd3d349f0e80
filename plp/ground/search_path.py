"""Finds the libraries that are not plp's own."""

import os
from collections.abc import Sequence

from plp.ground.database import library_names


def library_file(folders: Sequence[str], name: str) -> str | None:
    """Return the file of `library(name)` in the first of these folders that has one."""
    if not folders or os.path.splitext(name)[0] in library_names():
        return None
    paths = (os.path.join(folder, name + end) for folder in folders for end in ("", ".pl", ".py"))
    return next(filter(os.path.isfile, paths), None)
