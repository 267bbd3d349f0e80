"""Pictures of results, drawn with matplotlib."""

import os
from collections.abc import Mapping
from heapq import nlargest
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

from plp.errors import FileError, TermTypeError
from plp.extras import require
from plp.files import FilePath, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    Column: TypeAlias = NDArray[Any]

COLOUR = "#3b78b4"
_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_MOST_BARS = 60
_MOST_LINES = 10
_LOGARITHMIC = 100
"""The ratio of the ends of an axis from which it may be logarithmic."""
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


def plot_sweep(
    settings: Mapping[str, "Column"], answers: Mapping[str, "Column"], path: FilePath
) -> None:
    """Draw the answers against the setting with the most values, in a line for each of the rest."""
    import numpy as np

    sizes = {name: len(np.unique(column[~np.isnan(column)])) for name, column in settings.items()}
    swept = sorted((name for name in sizes if sizes[name] > 1), key=lambda name: -sizes[name])
    if not swept:
        hint = "give the scenarios a column with several values of a parameter, or of `P(fact)`"
        raise TermTypeError("there is no swept parameter to draw the answers against", hint=hint)
    x = settings[swept[0]]
    others = np.array([np.nan_to_num(settings[name], nan=np.inf) for name in swept[1:]])
    kinds, kind_of = np.unique(others.reshape(-1, len(x)).T, axis=0, return_inverse=True)
    if len(kinds) > _MOST_LINES or 2 * len(kinds) > len(x):
        kinds, kind_of = kinds[:1, :0], np.zeros(len(x), int)
    atoms = list(answers)[: max(1, _MOST_LINES // len(kinds))]
    figure = new_figure(7, 4.2)
    axes = figure.subplots()
    lines, labels = [], []
    for atom, (kind, values) in product(atoms, enumerate(kinds.tolist())):
        rows = np.flatnonzero((kind_of.ravel() == kind) & ~np.isnan(x + answers[atom]))
        rows = rows[np.argsort(x[rows], kind="stable")]
        # Where something else differs between the rows, a line through them would mislead.
        is_curve = len(values) == len(swept) - 1 and (np.diff(x[rows]) > 0).all()
        style = ".-" if is_curve and len(rows) <= _MOST_BARS else "-" if is_curve else "."
        lines += axes.plot(x[rows], answers[atom][rows], style)
        given = (f"{n}={v:g}" for n, v in zip(swept[1:], values, strict=False) if v < np.inf)
        labels.append(", ".join([_shortened(atom), *given]))
    for text in axes.legend(lines, labels, frameon=False).get_texts():
        text.set_parse_math(False)
    for scale, data in ((axes.set_xscale, [x]), (axes.set_yscale, [answers[a] for a in atoms])):
        shown = (joined := np.array(data))[~np.isnan(joined)]
        if shown.size and shown.max() >= _LOGARITHMIC * shown.min() > 0:
            scale("log" if np.median(shown) < shown.max() / 10 else "linear")
    axes.set_xlabel(_shortened(swept[0]), parse_math=False)
    axes.set_ylabel("probability")
    axes.spines[["top", "right"]].set_visible(False)
    if len(atoms) < len(answers):
        axes.set_title(f"The first {len(atoms)} of {len(answers):,} answers")
    save_figure(figure, path)


def _shortened(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[-half:]}"
