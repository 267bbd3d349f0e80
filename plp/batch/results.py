"""The answers to many scenarios."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from plp.errors import PlpError, warn
from plp.files import FilePath
from plp.inference.answers import Answers
from plp.scenarios.chunk import Numbers

if TYPE_CHECKING:
    from pandas import DataFrame

_ROWS_IN_A_NOTEBOOK = _COLUMNS_IN_A_NOTEBOOK = 20


@dataclass(slots=True, repr=False, eq=False)
class Results:
    """`results[3]` is one scenario's `Answers`, and `results["alarm"]` one atom's column."""

    ids: Sequence[object]
    atoms: Sequence[str]
    """The queries that every scenario answers."""
    probabilities: Numbers
    """A row for each scenario and a column for each of `atoms`. NaN in a row with an error."""
    log_evidence: Numbers
    errors: dict[int, PlpError] = field(default_factory=dict)
    """The error of each scenario that is malformed or impossible, by its position."""
    own_answers: dict[int, dict[str, float]] | None = None
    """The answers to each scenario's own queries, or None if the format allows no such query."""
    settings: dict[str, Numbers] = field(default_factory=dict)
    """The values that the scenarios give to parameters and to facts, and NaN for none."""

    @classmethod
    def empty(cls, ids: Sequence[object], atoms: Sequence[str], may_ask: bool) -> "Results":
        probabilities, log_evidence = np.empty((len(ids), len(atoms))), np.empty(len(ids))
        return cls(ids, atoms, probabilities, log_evidence, {}, {} if may_ask else None)

    def put(self, rows: Sequence[int], piece: "Results") -> None:
        """Enter the results of the scenarios at these positions."""
        picked = slice(rows.start, rows.stop) if isinstance(rows, range) else list(rows)
        self.probabilities[picked] = piece.probabilities
        self.log_evidence[picked] = piece.log_evidence
        self.errors |= {rows[row]: error for row, error in piece.errors.items()}
        for name, values in piece.settings.items():
            if name not in self.settings:
                self.settings[name] = np.full(len(self), np.nan)
            self.settings[name][picked] = values
        if self.own_answers is not None and piece.own_answers:
            self.own_answers |= {rows[row]: own for row, own in piece.own_answers.items()}

    def fail(self, row: int, error: PlpError) -> None:
        self.errors.setdefault(row, error)
        self.probabilities[row] = self.log_evidence[row] = np.nan
        if self.own_answers:
            self.own_answers.pop(row, None)

    def own_atoms(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable((self.own_answers or {}).values())))

    def widened(self, more: Iterable[str]) -> "Results":
        """Add a column for each of these atoms, with NaN where a scenario did not ask for it."""
        place = {atom: column for column, atom in enumerate(dict.fromkeys([*self.atoms, *more]))}
        probabilities = np.full((len(self), len(place)), np.nan)
        probabilities[:, : len(self.atoms)] = self.probabilities
        for row, own in (self.own_answers or {}).items():
            probabilities[row, [place[atom] for atom in own]] = list(own.values())
        return replace(self, atoms=list(place), probabilities=probabilities, own_answers=None)

    def plot(self, path: FilePath) -> None:
        """Draw the answers against the parameter that the scenarios sweep: .png, .svg or .pdf."""
        from plp.plots import plot_sweep

        wide = self.widened(self.own_atoms())
        plot_sweep(self.settings, dict(zip(wide.atoms, wide.probabilities.T, strict=True)), path)

    def to_pandas(self) -> "DataFrame":
        """Return a row for each scenario under its id, and a column for each query."""
        import pandas

        wide = self.widened(self.own_atoms())
        ids: list[Any] = list(self.ids)
        return pandas.DataFrame(wide.probabilities, ids, list(wide.atoms)).rename_axis("id")

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Answers]:
        return map(self._answers, range(len(self)))

    @overload
    def __getitem__(self, key: int) -> Answers: ...
    @overload
    def __getitem__(self, key: str) -> Numbers: ...
    def __getitem__(self, key: int | str) -> Answers | Numbers:
        """Return a scenario's answers or an atom's column. A scenario with an error raises it."""
        if not isinstance(key, str):
            return self._answers(range(len(self))[key])
        wide = self if key in self.atoms else self.widened(self.own_atoms())
        columns = Answers({atom: column for column, atom in enumerate(wide.atoms)}, 0)
        return wide.probabilities[:, int(columns[key])]

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Numbers:
        return np.array(self.probabilities, dtype, copy=copy)

    def __repr__(self) -> str:
        sizes = f"{len(self)} scenarios, {len(self.atoms)} queries, {len(self.errors)} errors"
        return f"<Results: {sizes}>"

    def _answers(self, row: int) -> Answers:
        if row in self.errors:
            raise self.errors[row]
        pairs = zip(self.atoms, self.probabilities[row].tolist(), strict=True)
        own = (self.own_answers or {}).get(row, {})
        return Answers(chain(pairs, own.items()), float(self.log_evidence[row]))

    def _repr_html_(self) -> str:
        from html import escape

        atoms = self.atoms[:_COLUMNS_IN_A_NOTEBOOK]
        rows = ["".join(f"<th>{escape(heading)}</th>" for heading in ("id", *atoms))]
        for row, name in enumerate(self.ids[:_ROWS_IN_A_NOTEBOOK]):
            cells = "".join(map(_cell_with_bar, self.probabilities[row, : len(atoms)]))
            if row in self.errors:
                cells = f'<td colspan="{len(atoms)}">{escape(self.errors[row].message)}</td>'
            rows.append(f"<th>{escape(str(name))}</th>{cells}")
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table><caption>{escape(repr(self)[1:-1])}</caption>{body}</table>"


def unchanged(results: Results) -> Results:
    return results


def concatenated(pieces: Sequence[Results]) -> Results:
    ids = list(chain.from_iterable(piece.ids for piece in pieces))
    whole, done = Results.empty(ids, pieces[0].atoms, pieces[0].own_answers is not None), 0
    for piece in pieces:
        whole.put(range(done, done + len(piece)), piece)
        done += len(piece)
    return whole


def gathered(pieces: Iterable[Results]) -> Results:
    """Join the chunks' results, and warn of failed scenarios, lest their NaN go unnoticed."""
    whole = concatenated(list(pieces))
    if whole.errors:
        first = min(whole.errors)
        message = (
            f"{len(whole.errors)} of {len(whole)} scenarios have no answer; see `errors`. "
            f"The first, {whole.ids[first]!r}: {whole.errors[first].message}"
        )
        warn(message)
    return whole


def _cell_with_bar(value: float) -> str:
    bar = f"linear-gradient(to right,#3b78b466 {value:.1%},transparent {value:.1%})"
    return f'<td style="background:{bar}">{value:.4g}</td>'
