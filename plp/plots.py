"""Pictures of results, drawn with matplotlib."""

import os
from collections.abc import Mapping
from heapq import nlargest
from typing import TYPE_CHECKING

from plp.errors import FileError
from plp.extras import require
from plp.files import FilePath, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOUR = "#3b78b4"
_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_MOST_BARS = 60
_LONGEST_LABEL = 48


def picture_format(path: FilePath) -> str:
    """Return the format that the extension names, and raise where plp cannot draw it."""
    require("matplotlib", "plot")
    extension = os.path.splitext(path)[1].lower().removeprefix(".")
    if extension not in _FORMATS:
        raise FileError(f"cannot draw `{path}`", hint="end the name in .png, .svg or .pdf")
    return extension


def new_figure(width: float, height: float) -> "Figure":
    """Return a figure of so many inches that needs no display."""
    require("matplotlib", "plot")
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def save_figure(figure: "Figure", path: FilePath) -> None:
    extension = picture_format(path)
    with replacing(path) as stream:
        figure.savefig(stream, format=extension)


def plot_bars(probabilities: Mapping[str, float], path: FilePath) -> None:
    """Draw a bar for each atom, the most probable first."""
    atoms = nlargest(_MOST_BARS, probabilities, key=probabilities.__getitem__)
    values = [probabilities[atom] for atom in atoms]
    figure = new_figure(7, 0.9 + 0.25 * len(atoms))
    axes = figure.subplots()
    bars = axes.barh(range(len(atoms)), values, color=COLOUR)
    axes.bar_label(bars, [f"{value:.3g}" for value in values], padding=3)
    axes.set_yticks(range(len(atoms)), list(map(_shortened, atoms)), parse_math=False)
    axes.set(xlim=(0, 1), ylim=(len(atoms) - 0.4, -0.6), xlabel="probability")
    axes.spines[["top", "right"]].set_visible(False)
    if len(atoms) < len(probabilities):
        axes.set_title(f"The {len(atoms)} most probable of {len(probabilities):,} answers")
    save_figure(figure, path)


def _shortened(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[-half:]}"
