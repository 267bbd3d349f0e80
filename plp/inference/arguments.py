"""The forms in which arguments are passed from Python, and what is said of a wrong one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, get_args

from plp.costs import COSTS
from plp.errors import TermTypeError

Atoms: TypeAlias = str | Iterable[str]
"""One atom or several, as text. `calls(_)` stands for every instance."""
Evidence: TypeAlias = Mapping[str, bool | None] | Atoms
"""A truth value for each atom (None observes nothing), or literals such as `\\+calls(1)`."""
Likelihoods: TypeAlias = Mapping[str, tuple[float, float]]
"""For each atom, the likelihood of a noisy observation if the atom is true, and if it is false."""
Compiler: TypeAlias = Literal["auto", "bdd", "sdd", "states", "tables"]

COMPILERS: tuple[Compiler, ...] = get_args(Compiler)


def check_count(name: str, value: int) -> None:
    if value != int(value) or value < 1:
        raise ValueError(f"{name} must be a whole number above zero, not {value!r}")


def checked_seed(seed: int | None) -> int | None:
    if seed is not None and not (hasattr(seed, "__index__") and seed >= 0):
        raise ValueError(f"seed must be a whole number from 0 up, or None, not {seed!r}")
    return seed


def atom_texts(atoms: Atoms) -> list[str]:
    if isinstance(atoms, Mapping) and any(isinstance(value, bool) for value in atoms.values()):
        raise TypeError("these atoms have truth values: pass them as `evidence=`")
    is_one = isinstance(atoms, str | bytes) or not isinstance(atoms, Iterable)
    texts: list[Any] = [atoms] if is_one else list(atoms)
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"an atom is given as text, such as 'calls(1)', not as {text!r}")
    return texts


def by_atom(values: Any, what: str) -> dict[str, Any]:
    """Return a dict from a mapping or a pandas series by atom. None gives an empty one."""
    if values is not None and not hasattr(values, "items"):
        raise TypeError(f"give {what} as a dict with atoms as its keys, not as {values!r}")
    found = {} if values is None else dict(values.items())
    atom_texts(found.keys())
    return found


def truth_values(evidence: Evidence) -> dict[str, bool]:
    """Return the value of each observed atom or literal. Unlike an iterator, it can be reread."""
    if not _is_keyed(evidence):
        return dict.fromkeys(atom_texts(evidence), True)
    pairs = by_atom(evidence, "evidence").items()
    return {atom: _truth(atom, value) for atom, value in pairs if not _is_missing(value)}


def is_table(rows: Any) -> bool:
    """Tell whether the rows are a large pandas frame or any Arrow table, which stay in columns."""
    if hasattr(rows, "itertuples"):
        return len(rows) > COSTS.rows_of_a_table
    return hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "columns")


def fact_rows(rows: Any) -> Iterator[Sequence[object]]:
    """Return the arguments of each fact. A single value stands for a row of one."""
    if isinstance(rows, str | bytes | PathLike | Mapping) or not isinstance(rows, Iterable):
        given = type(rows).__name__
        raise TypeError(f"rows are a list of tuples, an array or a data frame, not a {given}")
    if hasattr(rows, "itertuples"):
        rows = rows.itertuples(index=False)
    elif hasattr(rows, "tolist"):
        rows = rows.tolist()
    return (row if isinstance(row, tuple | list) else (row,) for row in rows)


def fact_probabilities(values: Iterable[float] | None) -> Iterable[float] | None:
    if values is not None and (isinstance(values, str) or not isinstance(values, Iterable)):
        raise TypeError(f"probabilities are a number for each row, not {values!r}")
    return values


def _is_keyed(evidence: Any) -> bool:
    """Tell a mapping or a data frame's row from a column of literals, numbered from 0."""
    if isinstance(evidence, Mapping):
        return True
    return hasattr(evidence, "keys") and all(isinstance(key, str) for key in evidence.index)


def _is_missing(value: object) -> bool:
    """Tell whether a value is None, or what a data frame has in an empty cell."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def _truth(atom: str, value: object) -> bool:
    if value not in (True, False):  # the text "false" must not count as true
        hint = "give True, False or None; `virtual_evidence=` takes an uncertain observation"
        raise TermTypeError(f"the evidence on `{atom}` is {value!r}", hint=hint)
    return bool(value)
