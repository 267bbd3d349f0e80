"""Time a friends-and-smokers network with a deterministic, observed node for each constraint.

Run `python benchmarks/constraints.py [PEOPLE]`. It is asked as a program and as a BIF file.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, permutations, product
from pathlib import Path

Node = tuple[str, Sequence[str], Callable[..., float]]
"""A name, the parents, and the probability of being true given their truth values."""


def nodes(people: int) -> Iterator[Node]:
    """Friendship is mutual, and two friends are friends with everyone."""
    everyone = range(people)
    for a in everyone:
        yield f"smokes_{a}", (), lambda a=a: 0.2 + a / (2 * people)
        yield f"cancer_{a}", (f"smokes_{a}",), lambda smokes: 0.3 if smokes else 0.05
    for a, b in permutations(everyone, 2):
        yield f"friends_{a}_{b}", (), lambda: 0.5
        yield f"tolerant_{a}_{b}", (), lambda: 0.98
    for a, b in permutations(everyone, 2):
        parents = f"friends_{a}_{b}", f"smokes_{a}", f"smokes_{b}", f"tolerant_{a}_{b}"
        yield f"holds_alike_{a}_{b}", parents, lambda f, x, y, t: not f or x == y or t
    for a, b in combinations(everyone, 2):
        parents = f"friends_{a}_{b}", f"friends_{b}_{a}"
        yield f"holds_mutual_{a}_{b}", parents, lambda x, y: x == y
    for a, b, c in permutations(everyone, 3):
        parents = f"friends_{a}_{b}", f"friends_{a}_{c}", f"friends_{b}_{c}"
        yield f"holds_all_{a}_{b}_{c}", parents, lambda x, y, z: x <= (y and z)


def as_program(people: int) -> Iterator[str]:
    for name, parents, chance in nodes(people):
        for row in product((True, False), repeat=len(parents)):
            body = ", ".join(x if v else f"\\+{x}" for x, v in zip(parents, row, strict=True))
            if p := float(chance(*row)):
                yield f"{p}::" * (p < 1) + name + f" :- {body}" * bool(body) + "."
        if name.startswith("holds"):
            yield f"evidence({name})."
    yield from (f"query(cancer_{a})." for a in range(people))


def as_bif(people: int) -> Iterator[str]:
    yield "network smokers {}"
    for name, _, _ in nodes(people):
        yield f"variable {name} {{ type discrete [ 2 ] {{ yes, no }}; }}"
    for name, parents, chance in nodes(people):
        yield f"probability ( {name}{' | ' * bool(parents)}{', '.join(parents)} ) {{"
        for row in product((True, False), repeat=len(parents)):
            given = f"({', '.join('yes' if value else 'no' for value in row)})" if row else "table"
            yield f"  {given} {float(chance(*row))}, {1 - float(chance(*row))};"
        yield "}"


def commands(people: int, folder: Path) -> dict[str, list[str]]:
    (program := folder / "smokers.pl").write_text("\n".join(as_program(people)))
    (network := folder / "smokers.bif").write_text("\n".join(as_bif(people)))
    seen = (name for name, _, _ in nodes(people) if name.startswith("holds"))
    lines = [f"evidence({name}(yes))." for name in seen]
    lines += (f"query(cancer_{a}(yes))." for a in range(people))
    (asked := folder / "asked.pl").write_text("\n".join(lines))
    return {"program": ["query", str(program)], "network": ["query", str(network), str(asked)]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for form, arguments in commands(int([*sys.argv, 16][1]), Path(folder)).items():
            start = time.perf_counter()
            answer = subprocess.check_output(["plp", *arguments], text=True, timeout=60)
            print(f"{form}\t{time.perf_counter() - start:.2f} s\t{answer.splitlines()[0]}")
