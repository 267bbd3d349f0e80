"""What `mpe` and `map` share: their options, and how their worlds are written."""

from collections.abc import Iterator
from math import floor, log
from typing import TYPE_CHECKING

from plp.cli import formats, options
from plp.cli.options import count, option

if TYPE_CHECKING:
    from plp.inference.worlds import Ranking, World

_SMALLEST_DOUBLE = 1e-300

OPTIONS = [
    options.task("text", "json", "csv"),
    option("-k", "N", "the N best, as `worlds` in JSON", type=count),
]


def written(worlds: "Ranking", form: str, several: bool) -> str:
    if form == "json":
        ranked = {"worlds": [world._asdict() for world in worlds]} if several else {}
        return formats.as_json(worlds[0]._asdict() | ranked)
    atoms = sorted(worlds.assignment)
    if form == "csv":
        rows = ([*(str(w.assignment[a]).lower() for a in atoms), *w[1:]] for w in worlds)
        return formats.as_csv([[*atoms, "probability", "log_probability"], *rows])
    return "\n".join("".join(_lines(world, atoms)) for world in worlds)


def _lines(world: "World", atoms: list[str]) -> Iterator[str]:
    for atom in atoms:
        yield f"{atom if world.assignment[atom] else _negated(atom)}\n"
    if world.probability > _SMALLEST_DOUBLE:
        yield f"% Probability: {world.probability:.8g}\n"
    else:
        exponent = floor(digits := world.log_probability / log(10))
        yield f"% Probability: {10 ** (digits - exponent):.6g}e{exponent}\n"


def _negated(goal: str) -> str:
    whole = formats.argument(goal)
    return whole[2:] if whole.startswith("\\+") else f"\\+{whole}"
