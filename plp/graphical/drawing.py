"""Graphs as Graphviz draws them: the DOT text, and pictures through the `dot` program."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import ClassVar, Literal, NamedTuple

from plp.errors import FileError, LimitError, PlpError
from plp.extras import MissingExtraError
from plp.files import FilePath, replacing
from plp.graphical.formats import PICTURES, format_of

MOST_DRAWN = 5000
"""Graphviz takes minutes to lay out more vertices and edges than this."""

_LONGEST_LABEL = 200
_MOST_BARS = 24
_BAR_POINTS = 60
_INK, _FAINT, _BLUE, _RED = "#26323f", "#8a96a3", "#3b78b4", "#c8402f"
_FILL = {"fact": "#fdf0cf", "derived": "#ffffff", "auxiliary": "#ffffff", "observed": "#d5dbe1"}
_EDGE_STYLE = {
    "positive": [],
    "negative": [f'color="{_RED}"', "style=dashed", "arrowhead=tee", "arrowsize=1"],
    "undirected": ["dir=none"],
}


class Vertex(NamedTuple):
    label: str
    kind: Literal["fact", "derived", "auxiliary"] = "derived"
    queried: bool = False
    observed: str | None = None
    """What the evidence says of it."""
    bars: Sequence[tuple[str, float]] = ()
    """States and their probabilities."""


class Edge(NamedTuple):
    """Joins two vertices, given by their positions."""

    tail: int
    head: int
    kind: Literal["positive", "negative", "undirected"] = "positive"
    label: str = ""


@dataclass(frozen=True, repr=False)
class Drawing:
    """A graph that shows itself in a notebook.

    Facts are yellow, evidence is grey, queries have a blue border, and a negative edge is red.
    """

    vertices: Sequence[Vertex]
    edges: Sequence[Edge]
    groups: Sequence[Sequence[int]] = ()
    """Sets of vertices to frame together."""
    formats: ClassVar[Sequence[str]] = ("dot", *PICTURES)

    def dot(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def render(self, format: str) -> bytes:
        """Return the content of a file in one of the `formats`."""
        if format == "dot":
            return self.dot().encode()
        if format not in PICTURES:
            hint = f"use one of {', '.join(self.formats)}"
            raise FileError(f"there is no format `{format}`", hint=hint)
        if (size := len(self.vertices) + len(self.edges)) > MOST_DRAWN:
            raise LimitError(
                f"the graph has {size:,} nodes and edges, and plp draws at most {MOST_DRAWN:,}",
                hint="ask about fewer atoms, or write DOT and lay it out with Graphviz's sfdp",
            )
        return _run_graphviz(self.dot(), format)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Write the file, by default in the format of the extension."""
        content = self.render(format or format_of(path))
        with replacing(path) as stream:
            stream.write(content)

    def __repr__(self) -> str:
        return f"<graph of {len(self.vertices):,} nodes and {len(self.edges):,} edges>"

    def _repr_svg_(self) -> str | None:
        try:
            return self.render("svg").decode()
        except PlpError:
            return None  # the notebook then shows the text

    def _lines(self) -> Iterator[str]:
        yield "digraph {"
        yield "  graph [nodesep=0.3, ranksep=0.45, pad=0.15];"
        yield (
            '  node [shape=box, style="rounded,filled", height=0.36, margin="0.12,0.05",'
            f' fontname="Helvetica", fontsize=12, fontcolor="{_INK}", color="{_FAINT}"];'
        )
        yield '  edge [color="#5b6875", arrowsize=0.7, fontname="Helvetica", fontsize=10];'
        for index, vertex in enumerate(self.vertices):
            yield f"  n{index} [{_attributes(vertex)}];"
        for index, group in enumerate(self.groups):
            members = " ".join(f"n{member};" for member in group)
            frame = 'style="rounded,filled"; color="#c9d9ea"; fillcolor="#f1f6fb";'
            yield f"  subgraph cluster{index} {{ {frame} {members} }}"
        for tail, head, kind, label in self.edges:
            style = ", ".join(_EDGE_STYLE[kind] + [f"label={_quoted(f' {label}')}"] * bool(label))
            yield f"  n{tail} -> n{head} [{style}];" if style else f"  n{tail} -> n{head};"
        yield "}"


def _attributes(vertex: Vertex) -> str:
    if vertex.observed is not None and len(vertex.bars) < 2:
        label = _quoted(f"{vertex.label} = {vertex.observed}")
    elif vertex.bars:
        label = f"<{_chart(vertex.label, vertex.bars)}>"
    else:
        label = _quoted(vertex.label)
    fill = _FILL[vertex.kind if vertex.observed is None else "observed"]
    attributes = f'label={label}, fillcolor="{fill}"'
    if vertex.kind == "auxiliary":
        attributes += ', style="rounded,filled,dashed"'
    if vertex.queried:
        attributes += f', color="{_BLUE}", penwidth=2.2'
    return attributes


def _chart(title: str, bars: Sequence[tuple[str, float]]) -> str:
    likeliest = set(sorted(bars, key=lambda bar: -bar[1])[:_MOST_BARS])
    rows = [f'<tr><td colspan="3"><b>{_markup(title)} </b></td></tr>']
    for state, probability in filter(likeliest.__contains__, bars):
        rows.append(
            f'<tr><td align="right">{_small(state)}</td><td>{_bar(probability)}</td>'
            f'<td align="left">{_small(f"{probability:.3g}")}</td></tr>'
        )
    if hidden := len(bars) - len(likeliest):
        rows.append(f'<tr><td colspan="3">{_small(f"and {hidden:,} less likely")}</td></tr>')
    return f'<table border="0" cellspacing="0" cellpadding="1">{"".join(rows)}</table>'


def _bar(probability: float) -> str:
    filled = round(probability * _BAR_POINTS)
    cells = "".join(
        f'<td width="{width}" height="8" fixedsize="true" bgcolor="{colour}"></td>'
        for width, colour in ((filled, _BLUE), (_BAR_POINTS - filled, "#e4e9ee"))
        if width > 0
    )
    size = f'width="{_BAR_POINTS}" height="8" fixedsize="true"'
    return f'<table border="0" cellspacing="0" cellpadding="0" {size}><tr>{cells}</tr></table>'


def _small(text: str) -> str:
    return f'<font point-size="10">{_markup(text)}</font>' if text.strip() else ""


def _markup(text: str) -> str:
    """Escape text for an HTML label, in which Graphviz also expands escapes such as `\\N`."""
    return escape(_shown(text)).replace("\\", "\\\\")


def _quoted(text: str) -> str:
    """Quote text as a plain label, in which Graphviz also expands entities."""
    return '"' + _shown(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def _shown(text: str) -> str:
    """Shorten the text, and escape line breaks and the other characters that XML cannot hold."""
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[-_LONGEST_LABEL // 2 :]}"
    return text if text.isprintable() else "".join(map(_printable, text))


def _printable(character: str) -> str:
    return character if character.isprintable() else repr(character)[1:-1]


def _run_graphviz(dot: str, format: str) -> bytes:
    import subprocess

    if not (program := shutil.which("dot")):
        raise MissingExtraError(
            "drawing needs Graphviz, and its program `dot` is not on the PATH",
            hint="run `apt install graphviz` or `brew install graphviz`, or write a .dot file",
        )
    resolution = ["-Gdpi=144"] if format == "png" else []
    done = subprocess.run(
        [program, f"-T{format}", *resolution], input=dot.encode(), capture_output=True
    )
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[:200]
        raise FileError(f"Graphviz could not draw the graph: {complaint}")
    return done.stdout
