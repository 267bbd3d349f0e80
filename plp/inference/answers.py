"""The answers to a query, and how they show in a notebook or a picture."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from plp.errors import PlpError, Source
from plp.files import FilePath

_ROWS_IN_A_NOTEBOOK = 200


class Bounds(NamedTuple):
    """The least and the most that a probability can be."""

    lower: float
    upper: float


class Answers(dict[str, float]):
    """The probability of each queried atom given the evidence, by the atom's text."""

    def __init__(
        self, answers: Mapping[str, float] | Iterable[tuple[str, float]], log_evidence: float
    ) -> None:
        super().__init__(answers)
        self.log_evidence = log_evidence
        """The natural logarithm of the probability of the evidence."""

    def __missing__(self, atom: str) -> float:
        """Find `edge(a, 'b')` under `edge(a,b)`."""
        from plp.syntax.reader import read_term
        from plp.syntax.writer import write_term

        try:
            text = write_term(read_term(Source("<atom>", str(atom))))
        except PlpError:
            raise KeyError(atom) from None
        if text not in self:
            raise KeyError(atom)
        return self[text]

    def plot(self, path: FilePath) -> None:
        """Draw the answers as bars, in the format of the extension: .png, .svg or .pdf."""
        from plp.plots import plot_bars

        plot_bars(self, path)

    def _repr_html_(self) -> str:
        from html import escape

        rows = [
            f'<tr><td style="text-align:left"><code>{escape(atom)}</code></td><td>{value:.6g}</td>'
            f'<td style="width:12em"><div style="width:{value:.1%};height:1em;background:#3b78b4">'
            "</div></td></tr>"
            for atom, value in list(self.items())[:_ROWS_IN_A_NOTEBOOK]
        ]
        if len(self) > len(rows):
            rows.append(f'<tr><td colspan="3">and {len(self) - len(rows):,} more</td></tr>')
        return f"<table><tr><th>atom</th><th>probability</th><th></th></tr>{''.join(rows)}</table>"
