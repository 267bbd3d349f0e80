"""Exact samples given the evidence, with no rejection.

What the evidence depends on is drawn down its circuit. The rest follows forward from that, so it
is never compiled, however wide it is.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.circuit.sampling import Sampler, Truths
from plp.compile.router import compile_program, predict
from plp.inference.arguments import Compiler
from plp.inference.simulation import Batch, Simulator, pack, unpack
from plp.inference.worlds import check_count, shown_atoms
from plp.ir.names import outcome_probabilities
from plp.ir.program import Atom, GroundProgram
from plp.limits import Monitor
from plp.tasks.cones import beyond, numbered
from plp.tasks.query import impossible_evidence
from plp.theory.stratify import StratifiedProgram, stratify
from plp.theory.theory import Part

_CELLS_PER_BATCH = 1 << 25


class Samples(NamedTuple):
    atoms: Sequence[str]
    values: Truths
    """A row for each sample, and a column for each atom."""

    def dicts(self) -> list[dict[str, bool]]:
        """As scenarios for `batch` and `learn`."""
        return [dict(zip(self.atoms, row, strict=True)) for row in self.values.tolist()]


def joined(pieces: Iterable[Samples]) -> Samples:
    atoms, values = zip(*pieces, strict=True)
    return Samples(atoms[0], np.concatenate(values))


class ExactWorlds:
    """Draws worlds given the evidence, in which the queries can be looked up."""

    def __init__(self, program: StratifiedProgram, monitor: Monitor, compiler: Compiler) -> None:
        ground = program.ground
        rest, self._border, inner = _divided(program)
        self._sampler, self.log_evidence = None, 0.0
        if ground.evidence:
            circuit = compile_program(inner, monitor, compiler=compiler, joint=True)
            self._sampler = Sampler(circuit, circuit.weights(ground.choices), self._border, monitor)
            self.log_evidence = self._sampler.log_evidence
            if self.log_evidence == -np.inf:
                raise impossible_evidence(program, monitor)
        self._simulator = Simulator(rest, outcome_probabilities(ground), monitor)
        cells = len(ground.queries) + len(self._border) + 1
        self.batch = min(self._simulator.batch, max(_CELLS_PER_BATCH // cells, 1))
        """How many worlds to run at once."""

    @staticmethod
    def rows(program: StratifiedProgram, monitor: Monitor) -> float:
        """The predicted size of the circuit that this takes."""
        return predict(_divided(program)[2], monitor, joint=True).rows

    def run(self, count: int, rng: np.random.Generator) -> Batch:
        drawn = map(pack, self._sampler.draw(count, rng)) if self._sampler else ()
        return self._simulator.run(count, rng, dict(zip(self._border, drawn, strict=True)))


def _divided(program: StratifiedProgram) -> tuple[Part, list[Atom], GroundProgram]:
    """What is run forward, the atoms that it is given, and the program that asks for those."""
    whole = program.whole()
    rest, border = beyond(whole, whole.evidence)
    return rest, border, replace(program.ground, queries=numbered(border))


def draw_samples(
    ground: GroundProgram,
    monitor: Monitor,
    compiler: Compiler,
    n: int,
    seed: int | None = None,
    full: bool = False,
) -> Iterator[Samples]:
    """`n` samples of the queries, in pieces of bounded size."""
    check_count("n", n)
    shown = shown_atoms(ground, full)
    stratified = stratify(replace(ground, queries=shown, observable={}), monitor)
    worlds, rng = ExactWorlds(stratified, monitor, compiler), np.random.default_rng(seed)
    for start in range(0, int(n), worlds.batch):
        count = min(worlds.batch, int(n) - start)
        with monitor.stage("sample") as stage:
            monitor.check()
            stage.done, stage.total = start, n
            batch = worlds.run(count, rng)
            values = unpack([batch[literal] for literal in shown.values()], count)
        yield Samples(list(shown), values.T)
