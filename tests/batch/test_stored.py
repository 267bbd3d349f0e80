"""The `.plpc` format: what its page says is enough to read it, and no file does harm."""

import json
import zipfile
from math import prod
from pathlib import Path
from random import Random

import numpy as np
import pytest
from random_programs import draw

import plp
from plp.errors import FileError, InconsistentEvidenceError, PlpError

pytestmark = pytest.mark.filterwarnings("ignore::plp.errors.PlpWarning")
STORED = Path(__file__).with_name("version-1.plpc")


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    return manifest, {n: np.frombuffer(c, "<" + n[-2:]).tolist() for n, c in members.items()}


def packed(path, manifest, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for name, numbers in arrays.items():
            archive.writestr(name, np.array(numbers).astype("<" + name[-2:]).tobytes())
    return path


class ByThePage:
    """A reader that follows docs/stored-circuits.md, and uses nothing of plp."""

    def __init__(self, path):
        self.manifest, arrays = unpacked(path)
        self.arrays = arrays = {name[:-3]: numbers for name, numbers in arrays.items()}
        self.leaves = {table: outcomes for table, *outcomes in self.lists("leaves")}
        self.views = {literal: (table, rows) for literal, table, *rows in self.lists("views")}
        self.joins = np.reshape(arrays["joins"], (-1, 4)).astype(int).tolist()
        self.among = {}
        if self.manifest["version"] > 1:
            self.among = {literal: rows for literal, *rows in self.lists("among")}
            lists = map(self.lists, ("blocks", "block-layers", "block-outputs"))
            blocks = [(t, operands, *rest) for (t, *operands), *rest in zip(*lists, strict=True)]
            self.joins = sorted(self.joins + blocks, key=lambda join: join[0])
        outcomes = sorted({0, 1}.union(*self.leaves.values()))
        self.weights = dict(zip(outcomes, arrays["weights"], strict=True))
        sides = (self.lists(f"sparse-{side}", "sparse") for side in ("left", "right", "out"))
        self.wirings = [list(zip(*wiring, strict=True)) for wiring in zip(*sides, strict=True)]
        dense = iter(self.lists("dense"))
        for lengths, *sides in zip(dense, dense, dense, dense, strict=True):
            self.wirings.append(
                [[row_major(at, lengths, side) for side in sides] for at in np.ndindex(*lengths)]
            )

    def lists(self, name, lengths=None):
        numbers = iter(self.arrays[name])
        return [
            [next(numbers) for _ in range(n)] for n in self.arrays[f"{lengths or name}-lengths"]
        ]

    def values(self, literals):
        tables = {t: [self.weights[o] for o in leaf] for t, leaf in self.leaves.items()}
        for table, rows in map(self.views.get, literals):
            tables[table] = [value * (row in rows) for row, value in enumerate(tables[table])]
        for table, left, right, wiring in self.joins:
            if isinstance(left, list):
                tables[table] = self.block([tables[x] for x in left], right, wiring)
                continue
            tables[table] = [0.0] * self.arrays["sizes"][table]
            for a, b, out in self.wirings[wiring]:
                tables[table][out] += tables[left][a] * tables[right][b]
        return tables

    def block(self, operands, layers, outputs):
        nodes = [0.0, 1.0, *(value for rows in operands for value in rows)]
        for layer in layers:
            start = len(nodes)
            nodes += [0.0] * self.arrays["sparse-sizes"][layer]
            for a, b, out in self.wirings[layer]:
                nodes[start + out] += nodes[a] * nodes[b]
        return [nodes[node] for node in outputs]

    def query(self, evidence):
        seen = [self.manifest["observable"][atom] for atom in evidence]
        tables, answers = self.values(seen), {}
        for atom, literal in self.manifest["queries"].items():
            table, rows = self.views[literal]
            if table == 0 or table in self.arrays["side-roots"]:
                among = self.among.get(literal, range(len(tables[table])))
                true, total = (sum(tables[table][row] for row in x) for x in (rows, among))
                answers[atom] = true / total
                continue
            above = {table}
            for made, left, right, _ in self.joins:
                above |= (
                    {made}
                    if {*(left if isinstance(left, list) else (left, right))} & above
                    else set()
                )
            top = next(t for t in self.arrays["roots"] + self.arrays["side-roots"] if t in above)
            answers[atom] = sum(self.values([*seen, literal])[top]) / sum(tables[top])
        return answers, sum(np.log(sum(tables[root])) for root in self.arrays["roots"])


def row_major(at, lengths, axes):
    return sum(at[a] * prod(lengths[b] for b in axes[i + 1 :]) for i, a in enumerate(axes))


def check_page(path, evidence):
    try:
        expected = plp.load(path).query(evidence=evidence)
    except InconsistentEvidenceError:
        return
    answers, log_evidence = ByThePage(path).query(evidence)
    assert answers == pytest.approx(expected)
    assert log_evidence == pytest.approx(expected.log_evidence, abs=1e-9)


def test_the_page_is_enough_to_read_a_file_of_version_1():
    check_page(STORED, ["calls(1)"])


def test_a_file_of_version_2_opens():
    """It holds `0.3::a. 0.6::b. 0.5::c. q :- a, b; b, c.` with `a` observable."""
    path = STORED.with_name("version-2.plpc")
    assert unpacked(path)[0]["version"] == 2
    check_page(path, ["a"])
    assert plp.load(path).query() == pytest.approx({"q": 0.39})
    assert plp.load(path).query(evidence={"a": False}) == pytest.approx({"q": 0.3})


@pytest.mark.parametrize(
    ("seed", "compiler"), list(enumerate(["bdd", "sdd", "states", "tables"] * 6))
)
def test_the_page_is_enough_to_read_what_plp_writes(seed, compiler, tmp_path):
    program = draw(seed)
    atoms = sorted(set().union(*(world.true for world in program.worlds)))
    try:
        compiled = plp.parse(str(program)).compile(atoms, atoms[:2], compiler=compiler)
    except InconsistentEvidenceError:
        return
    compiled.save(tmp_path / "m.plpc")
    check_page(tmp_path / "m.plpc", atoms[:1])


def test_the_spelling_of_atoms_is_part_of_the_format(tmp_path):
    """Stored files are looked up by these texts, so a new spelling needs a translation on load."""
    names = ["p('A b',-1,2.5)", 'p([a, b],"c",x-y)', "p('it\\'s',é,1e-07)"]
    model = plp.parse("0.5::p(_,_,_).")
    model.compile(observable=names).save(tmp_path / "m.plpc")
    assert list(unpacked(tmp_path / "m.plpc")[0]["observable"]) == names


def test_unknown_keys_and_members_are_ignored(tmp_path):
    manifest, arrays = unpacked(STORED)
    path = packed(tmp_path / "m.plpc", manifest | {"later": 1}, arrays | {"later.i8": [1]})
    assert plp.load(path).query() == plp.load(STORED).query()


def test_a_table_that_is_read_twice_is_refused(tmp_path):
    """Sixty joins of a table with itself would make a tree of 2**60."""
    manifest, arrays = unpacked(STORED)
    first, wiring = len(arrays["sizes.i4"]), len(arrays["sparse-sizes.i4"])
    wiring += len(arrays["dense-lengths.i4"]) // 4
    arrays["dense-lengths.i4"] += [0] * 4
    for table in range(first, first + 60):
        below = 0 if table == first else table - 1
        arrays["joins.i4"] += [table, below, below, wiring]
        arrays["sizes.i4"].append(1)
    arrays["roots.i4"].append(first + 59)
    with pytest.raises(FileError, match="damaged"):
        plp.load(packed(tmp_path / "m.plpc", manifest, arrays))


NUMBERS = [-1, 0, 1, 2, 3, 7, 100_000, 2**31 - 1]
ODD = [None, True, 1.5, -1, 0, 10**30, "", "a(", [], {}, [[]], [[2, 0.0]], {"a(": 1}, {"X": 2}]


def mangled(rng):
    manifest, arrays = unpacked(STORED.with_name(f"version-{rng.choice((1, 2))}.plpc"))
    name = rng.choice([name for name, numbers in arrays.items() if numbers])
    numbers, at = arrays[name], rng.randrange(len(arrays[name]))
    match rng.randrange(6):
        case 0 | 1:
            numbers[at] = rng.choice(NUMBERS + numbers[:9] + [np.nan, -0.5] * name.endswith("f8"))
        case 2:
            numbers[at : at + 1] = rng.choice([[], numbers[at : at + 1] * 2])
        case 3:
            arrays[name[:-2] + rng.choice(["f8", "i8", "i2"])] = arrays.pop(name)
        case 4:
            manifest[rng.choice(list(manifest))] = rng.choice(ODD)
        case 5:
            names = manifest[rng.choice(["queries", "observable", "facts"])]
            names[rng.choice([*names, "a(", ""])] = rng.choice([*ODD, *names.values()])
    return manifest, arrays


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_mangled_file_gives_probabilities_or_an_error(tmp_path, seeds=range(100)):
    for seed in seeds:
        path = packed(tmp_path / "m.plpc", *mangled(Random(seed)))
        try:
            with plp.limited(timeout=20, max_memory=4 << 30):
                compiled = plp.load(path)
                answers = compiled.query("\\+alarm", "calls(_)", {"burglary": 0.5})
        except PlpError:
            continue
        assert all(0 <= value <= 1 + 1e-9 for value in answers.values()), seed


def test_a_file_of_version_3_opens(cli):
    """It holds `parameter(p, beta(2,8)). p::a.`"""
    path = STORED.with_name("version-3.plpc")
    assert unpacked(path)[0]["version"] == 3
    report = cli("query", str(path), "--draws", "4000", "--format", "json").json
    assert report["answers"] == pytest.approx({"a": 0.2}, abs=0.01)
