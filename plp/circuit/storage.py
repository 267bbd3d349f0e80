"""Circuits as plain arrays in a zip archive. docs/stored-circuits.md describes the format.

Nothing that is read is trusted: a file either gives a well-formed circuit or a `FileError`.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.circuit import ONE, UNIT, Circuit, View
from plp.circuit.wiring import Dense, Indices, Sparse, Wiring
from plp.errors import FileError
from plp.files import FilePath, replacing
from plp.limits import Monitor

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

FORMAT, VERSION = "plp-circuit", 1
_MANIFEST = "manifest.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def write_archive(path: FilePath, manifest: Mapping[str, object], arrays: Arrays) -> None:
    """The same content always gives the same bytes."""
    members = {_MANIFEST: json.dumps({"format": FORMAT, "version": VERSION, **manifest}).encode()}
    layout = {name: _stored_type(array) for name, array in arrays.items()}
    members |= {f"{n}.{t}": arrays[n].astype(f"<{t}").tobytes() for n, t in layout.items()}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _stored_type(array: NDArray[Any]) -> str:
    if array.dtype.kind == "f":
        return "f8"
    return "i4" if not array.size or max(array.max(), -array.min()) < 2**31 else "i8"


@contextmanager
def reading_archive(path: FilePath, monitor: Monitor) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The manifest and the arrays. An error in making sense of them counts as damage."""
    try:
        with (
            open(path, "rb") as stream,
            _reporting_damage(path),
            zipfile.ZipFile(stream) as archive,
        ):
            if not monitor.fits(3 * sum(member.file_size for member in archive.infolist())):
                raise monitor.out_of_memory()
            manifest = json.loads(archive.read(_MANIFEST))
            expect(manifest["format"] == FORMAT and type(manifest["version"]) is int)
            expect(manifest["version"] >= 1)
            if manifest["version"] > VERSION:
                raise FileError(
                    f"`{path}` has version {manifest['version']} of the format, from a newer plp; "
                    f"this one reads up to version {VERSION}",
                    hint="upgrade plp, or compile the model again",
                )
            yield manifest, dict(_arrays(archive))
    except OSError as error:
        raise FileError(f"cannot read `{path}`: {error.strerror}") from error


@contextmanager
def _reporting_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        message = f"`{path}` is damaged, or is not a stored circuit"
        raise FileError(message, hint="make it again with `plp compile`") from error


def _arrays(archive: zipfile.ZipFile) -> Iterator[tuple[str, NDArray[Any]]]:
    for member in archive.namelist():
        name, _, kind = member.rpartition(".")
        if kind in ("i4", "i8", "f8"):
            stored = np.frombuffer(archive.read(member), f"<{kind}")
            yield name, stored.astype(float if kind == "f8" else np.intp)


def expect(condition: object) -> None:
    if not condition:
        raise ValueError("inconsistent content")


def pack(name: str, lists: Iterable[Sequence[float]], kind: type = int) -> Arrays:
    """Lists of any lengths, as their concatenation and the length of each."""
    lists = list(lists)
    values: NDArray[Any] = np.fromiter(chain.from_iterable(lists), kind)
    return {name: values, f"{name}-lengths": np.fromiter(map(len, lists), int)}


def integers(arrays: Arrays) -> Arrays:
    """Without those of doubles, which thus count as missing."""
    return {name: array for name, array in arrays.items() if array.dtype.kind == "i"}


def unpack(name: str, arrays: Arrays) -> list[tuple[Any, ...]]:
    values = arrays[name].tolist()
    return [tuple(values[a:b]) for a, b in _bounds(arrays[f"{name}-lengths"], len(values))]


def _bounds(lengths: Indices, total: int) -> Iterator[tuple[int, int]]:
    expect((lengths >= 0).all() and lengths.sum() == total)
    return pairwise([0, *lengths.cumsum().tolist()])


def circuit_to_arrays(circuit: Circuit) -> Arrays:
    used = dict.fromkeys(wiring for *_, wiring in circuit.joins.values())
    sparse = [wiring for wiring in used if isinstance(wiring, Sparse)]
    dense = [wiring for wiring in used if isinstance(wiring, Dense)]
    number = {wiring: index for index, wiring in enumerate([*sparse, *dense])}
    joins = [(table, a, b, number[wiring]) for table, (a, b, wiring) in circuit.joins.items()]
    return {
        "sizes": np.array(circuit.sizes, int),
        "roots": np.array(circuit.roots, int),
        "side-roots": np.array(circuit.side_roots, int),
        "joins": np.array(joins, int),
        **pack("leaves", ((table, *leaf) for table, leaf in circuit.leaves.items())),
        **pack("views", ((x, table, *rows) for x, (table, rows) in circuit.views.items())),
        **pack("dense", (axes for w in dense for axes in (w.lengths, w.left, w.right, w.out))),
        "sparse-sizes": np.array([wiring.size for wiring in sparse], int),
        "sparse-lengths": np.array([wiring.pairs for wiring in sparse], int),
        **{
            f"sparse-{side}": np.concatenate(
                [np.empty(0, int), *(getattr(w, side) for w in sparse)]
            )
            for side in ("left", "right", "out")
        },
    }


def circuit_from_arrays(arrays: Arrays, monitor: Monitor) -> Circuit:
    arrays = integers(arrays)
    wirings: list[Wiring] = [*_sparse_wirings(arrays), *_dense_wirings(arrays)]
    expect((arrays["joins"] >= 0).all())
    joins = arrays["joins"].reshape(-1, 4).tolist()
    circuit = Circuit(
        {leaf[0]: leaf[1:] for leaf in unpack("leaves", arrays)},
        {table: (left, right, wirings[kind]) for table, left, right, kind in joins},
        arrays["sizes"].tolist(),
        arrays["roots"].tolist(),
        arrays["side-roots"].tolist(),
        {view[0]: View(view[1], view[2:]) for view in unpack("views", arrays)},
    )
    expect((arrays["leaves"] >= 0).all() and (arrays["sizes"] >= 0).all())
    if not monitor.fits(8 * max(*circuit.sizes, arrays["leaves"].max())):
        raise monitor.out_of_memory()
    _check(circuit)
    _check_forest(circuit)
    return circuit


def _sparse_wirings(arrays: Arrays) -> Iterator[Sparse]:
    left, right, out = (arrays[f"sparse-{side}"] for side in ("left", "right", "out"))
    expect(np.stack([left, right, out]).min(initial=0) >= 0)
    bounds = _bounds(arrays["sparse-lengths"], len(out))
    for size, (a, b) in zip(arrays["sparse-sizes"].tolist(), bounds, strict=True):
        expect(out[a:b].max(initial=-1) < size)
        yield Sparse(size, left[a:b], right[a:b], out[a:b])


def _dense_wirings(arrays: Arrays) -> Iterator[Dense]:
    lists = iter(unpack("dense", arrays))
    for lengths, *sides in zip(lists, lists, lists, lists, strict=True):
        axes = [axis for side in sides for axis in side]
        expect(set(axes) == set(range(len(lengths))) and min(lengths, default=1) > 0)
        expect(all(len(set(side)) == len(side) for side in sides))
        expect(all(axes.count(axis) > 1 for axis in axes))
        yield Dense(lengths, *sides)


def _check(circuit: Circuit) -> None:
    """Every table is made before it is read, and has the rows that are read."""
    sizes, made = circuit.sizes, set(circuit.leaves)
    expect(circuit.leaves[UNIT] == (ONE,))
    expect(all(sizes[table] == len(leaf) for table, leaf in circuit.leaves.items()))
    shapes = set()
    for table, (left, right, wiring) in circuit.joins.items():
        expect(left in made and right in made and table not in made and sizes[table] == wiring.size)
        made.add(table)
        shapes.add((wiring, sizes[left], sizes[right]))
    for wiring, *inputs in shapes:
        for side, size in zip((wiring.left, wiring.right), inputs, strict=True):
            if isinstance(wiring, Dense):
                expect(prod(wiring.lengths[axis] for axis in side) == size)
            else:
                expect(np.max(side, initial=-1) < size)
    expect(made >= {*circuit.roots, *circuit.side_roots})


def _check_forest(circuit: Circuit) -> None:
    """No table is used twice below the roots, and every view is of a table that counts."""
    counted, reached = _below(circuit, circuit.roots), set(circuit.side_roots)
    tables_below = dict.fromkeys(circuit.leaves, 1) | {UNIT: 0}
    for table, (left, right, _) in circuit.joins.items():
        tables_below[table] = 1 + tables_below[left] + tables_below[right]
        expect(tables_below[table] <= len(circuit.sizes))
    expect(len(counted) == sum(map(tables_below.__getitem__, circuit.roots)))
    viewable = reached | (circuit.leaves.keys() & {UNIT, *counted, *_below(circuit, reached)})
    for table, rows in circuit.views.values():
        expect(table in viewable and len(set(rows)) == len(rows))
        expect(all(0 <= row < circuit.sizes[table] for row in rows))


def _below(circuit: Circuit, tops: Iterable[int]) -> set[int]:
    """Unlike `Circuit.below`, this stays quick if tables are shared."""
    found = set(tops)
    for table, (left, right, _) in reversed(list(circuit.joins.items())):
        if table in found:
            found |= {left, right}
    return found - {UNIT}
