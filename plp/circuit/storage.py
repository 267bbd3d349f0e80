"""Circuits as plain arrays in a zip archive. docs/stored-circuits.md describes the format.

Nothing that is read is trusted: a file either gives a well-formed circuit or a `FileError`.
"""

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from plp.circuit.circuit import ONE, UNIT, Circuit, Join, Table, View
from plp.circuit.wiring import ONE_NODE, Block, Dense, Indices, Sparse, Wiring
from plp.errors import FileError
from plp.files import FilePath, replacing
from plp.limits import Monitor

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

FORMAT, VERSION = "plp-circuit", 3
_MANIFEST = "manifest.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def write_archive(path: FilePath, manifest: Mapping[str, object], arrays: Arrays) -> None:
    """Write the oldest version that holds the content, which always gives the same bytes."""
    version = 3 if manifest.get("uncertain") else 2 if "blocks" in arrays else 1
    members = {_MANIFEST: json.dumps({"format": FORMAT, "version": version, **manifest}).encode()}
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
    """Yield the manifest and the arrays. An error in making sense of them counts as damage."""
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
    """Store lists of any lengths as their concatenation and the length of each."""
    lists = list(lists)
    values: NDArray[Any] = np.fromiter(chain.from_iterable(lists), kind)
    return {name: values, f"{name}-lengths": np.fromiter(map(len, lists), int)}


def integers(arrays: Arrays) -> Arrays:
    """Leave out the arrays of doubles, which thus count as missing."""
    return {name: array for name, array in arrays.items() if array.dtype.kind == "i"}


def unpack(name: str, arrays: Arrays) -> list[tuple[Any, ...]]:
    values = arrays[name].tolist()
    return [tuple(values[a:b]) for a, b in _bounds(arrays[f"{name}-lengths"], len(values))]


def _bounds(lengths: Indices, total: int) -> Iterator[tuple[int, int]]:
    expect((lengths >= 0).all() and lengths.sum() == total)
    return pairwise([0, *lengths.cumsum().tolist()])


def circuit_to_arrays(circuit: Circuit) -> Arrays:
    used = dict.fromkeys(wiring for _, wiring in circuit.joins.values())
    blocks = {table: (x, w) for table, (x, w) in circuit.joins.items() if isinstance(w, Block)}
    sparse = [wiring for wiring in used if isinstance(wiring, Sparse)]
    sparse += (layer for _, block in blocks.values() for layer in block.layers)
    dense = [wiring for wiring in used if isinstance(wiring, Dense)]
    number = {wiring: index for index, wiring in enumerate([*sparse, *dense])}
    joins = [
        (table, *x, number[w]) for table, (x, w) in circuit.joins.items() if table not in blocks
    ]
    among = [(literal, *view.among) for literal, view in circuit.views.items() if view.among]
    since_version_2 = {
        **pack("blocks", ((table, *operands) for table, (operands, _) in blocks.items())),
        **pack("block-layers", ([number[x] for x in w.layers] for _, w in blocks.values())),
        **pack("block-outputs", (block.outputs.tolist() for _, block in blocks.values())),
        **pack("among", among),
    }
    return {
        **(since_version_2 if blocks or among else {}),
        "sizes": np.array(circuit.sizes, int),
        "roots": np.array(circuit.roots, int),
        "side-roots": np.array(circuit.side_roots, int),
        "joins": np.array(joins, int),
        **pack("leaves", ((table, *leaf) for table, leaf in circuit.leaves.items())),
        **pack("views", ((x, table, *rows) for x, (table, rows, _) in circuit.views.items())),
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
    sizes, listed = arrays["sizes"].tolist(), arrays["joins"].reshape(-1, 4).tolist()
    joins: dict[Table, Join] = {
        table: ((left, right), wirings[kind]) for table, left, right, kind in listed
    }
    among = {}
    if "blocks" in arrays:
        joins = dict(sorted({**joins, **dict(_blocks(arrays, wirings, sizes))}.items()))
        among = {rows[0]: rows[1:] for rows in unpack("among", arrays)}
    circuit = Circuit(
        {leaf[0]: leaf[1:] for leaf in unpack("leaves", arrays)},
        joins,
        sizes,
        arrays["roots"].tolist(),
        arrays["side-roots"].tolist(),
        {x[0]: View(x[1], x[2:], among.get(x[0])) for x in unpack("views", arrays)},
    )
    expect((arrays["leaves"] >= 0).all() and (arrays["sizes"] >= 0).all())
    if not monitor.fits(8 * max(*circuit.sizes, arrays["leaves"].max())):
        raise monitor.out_of_memory()
    _check(circuit)
    _check_roots(circuit)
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


def _blocks(
    arrays: Arrays, wirings: Sequence[Wiring], sizes: Sequence[int]
) -> Iterator[tuple[Table, Join]]:
    lists = (unpack(name, arrays) for name in ("blocks", "block-layers", "block-outputs"))
    for (table, *operands), numbers, outputs in zip(*lists, strict=True):
        layers = [layer for x in numbers if isinstance(layer := wirings[x], Sparse)]
        sources = ONE_NODE + 1 + sum(sizes[operand] for operand in operands)
        block = Block(sources, layers, np.array(outputs, np.intp))
        expect(operands and len(layers) == len(numbers))
        for layer, start in zip(layers, block.starts, strict=False):
            expect(layer.size <= layer.pairs and np.max([layer.left, layer.right]) < start)
        expect(all(0 <= node < block.starts[-1] for node in outputs))
        yield table, (tuple(operands), block)


def _check(circuit: Circuit) -> None:
    """Check that every table is made before it is read, and has the rows that are read."""
    sizes, made = circuit.sizes, set(circuit.leaves)
    expect(circuit.leaves[UNIT] == (ONE,))
    expect(all(sizes[table] == len(leaf) for table, leaf in circuit.leaves.items()))
    shapes = set()
    for table, (operands, wiring) in circuit.joins.items():
        expect(made.issuperset(operands) and table not in made and sizes[table] == wiring.size)
        made.add(table)
        if not isinstance(wiring, Block):
            shapes.add((wiring, sizes[operands[0]], sizes[operands[1]]))
    for wiring, *inputs in shapes:
        for side, size in zip((wiring.left, wiring.right), inputs, strict=True):
            if isinstance(wiring, Dense):
                expect(prod(wiring.lengths[axis] for axis in side) == size)
            else:
                expect(np.max(side, initial=-1) < size)
    expect(made >= {*circuit.roots, *circuit.side_roots} and len(made) == len(sizes))


def _check_roots(circuit: Circuit) -> None:
    """Check that no table is used twice below the roots, and that each view's table counts."""
    counted = circuit.below(circuit.roots)
    uses = Counter(chain(circuit.roots, *(circuit.joins[x][0] for x in counted & {*circuit.joins})))
    expect(all(count == 1 or table == UNIT for table, count in uses.items()))
    reached = {UNIT, *counted, *circuit.below(circuit.side_roots)}
    viewable = {*circuit.side_roots, *(circuit.leaves.keys() & reached)}
    for table, rows, among in circuit.views.values():
        expect(table in viewable and not (among and table in circuit.leaves))
        for listed in (rows, among or ()):
            expect(len(set(listed)) == len(listed))
            expect(all(0 <= row < circuit.sizes[table] for row in listed))
