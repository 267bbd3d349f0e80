"""Exact samples given the evidence, with no rejection.

What the evidence depends on is drawn down its circuit. The rest follows forward from that, so it
is never compiled, however wide it is.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.arguments import Compiler
from plp.circuit.draws import Sampler, Truths
from plp.compile.compiler import compile_program
from plp.ground.program import GroundProgram
from plp.limits import Monitor
from plp.logic.names import outcome_probabilities
from plp.logic.strata import stratify
from plp.tasks.cones import beyond
from plp.tasks.marginals import impossible_evidence
from plp.tasks.sampling.simulation import Simulator, pack, unpack
from plp.tasks.worlds import check_count, shown_atoms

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
    ground, rng = stratified.ground, np.random.default_rng(seed)
    whole = stratified.whole()
    rest, border = beyond(whole, whole.evidence)
    sampler = None
    if ground.evidence:
        inner = replace(ground, queries={str(atom): atom for atom in border})
        circuit = compile_program(inner, monitor, compiler=compiler, joint=True)
        sampler = Sampler(circuit, circuit.weights(ground.choices), border, monitor)
        if sampler.log_evidence == -np.inf:
            raise impossible_evidence(stratified, monitor)
    simulator = Simulator(rest, outcome_probabilities(ground), monitor)
    size = min(simulator.batch, max(_CELLS_PER_BATCH // (len(shown) + len(border) + 1), 1))
    for start in range(0, int(n), size):
        count = min(size, int(n) - start)
        with monitor.stage("sample") as stage:
            monitor.check()
            stage.done, stage.total = start, n
            drawn = map(pack, sampler.draw(count, rng)) if sampler else ()
            batch = simulator.run(count, rng, dict(zip(border, drawn, strict=True)))
            values = unpack([batch[literal] for literal in shown.values()], count)
        yield Samples(list(shown), values.T)
