"""How atoms and evidence are passed from Python, and their forms for the grounder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

from plp.errors import Source, TermTypeError

Atoms: TypeAlias = str | Iterable[str]
"""One atom or several, as text. `calls(_)` stands for every instance."""
Evidence: TypeAlias = Mapping[str, bool | None] | Atoms
"""A truth value for each atom (None observes nothing), or literals such as `\\+calls(1)`."""
Likelihoods: TypeAlias = Mapping[str, tuple[float, float]]
"""For each atom, the likelihood of a noisy observation if the atom is true, and if it is false."""
Compiler: TypeAlias = Literal["auto", "sdd", "tables"]

COMPILERS: tuple[Compiler, ...] = get_args(Compiler)


def checked_compiler(compiler: Compiler) -> Compiler:
    if compiler not in COMPILERS:
        raise ValueError(f"compiler must be one of {', '.join(COMPILERS)}, not {compiler!r}")
    return compiler


def atom_texts(atoms: Atoms) -> list[str]:
    if isinstance(atoms, Mapping) and any(isinstance(value, bool) for value in atoms.values()):
        raise TypeError("these atoms have truth values: pass them as `evidence=`")
    texts = [atoms] if isinstance(atoms, str) else list(atoms)
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"an atom is given as text, such as 'calls(1)', not as {text!r}")
    return texts


def atom_sources(atoms: Atoms, name: str) -> list[Source]:
    return [Source(name, text) for text in atom_texts(atoms)]


def observations(evidence: Evidence) -> list[tuple[str, bool]]:
    if not isinstance(evidence, Mapping):
        return [(text, True) for text in atom_texts(evidence)]
    pairs = ((atom, evidence[atom]) for atom in atom_texts(evidence.keys()))
    return [(atom, _truth(atom, value)) for atom, value in pairs if value is not None]


def evidence_sources(evidence: Evidence) -> list[tuple[Source, bool]]:
    return [(Source("<evidence>", text), value) for text, value in observations(evidence)]


def fact_rows(rows: Any) -> Iterator[Sequence[object]]:
    """The arguments of each fact. A single value stands for a row of one."""
    if hasattr(rows, "itertuples"):
        rows = rows.itertuples(index=False)
    elif hasattr(rows, "tolist"):
        rows = rows.tolist()
    return (row if isinstance(row, tuple | list) else (row,) for row in rows)


def _truth(atom: str, value: object) -> bool:
    if value not in (True, False):  # the text "false" must not count as true
        raise TermTypeError(
            f"the evidence on `{atom}` is {value!r}", hint="give True, False or None"
        )
    return bool(value)
