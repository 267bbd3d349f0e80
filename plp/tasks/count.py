"""How many of some atoms are true: the whole distribution, and marginals given the number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from plp.algebra.counting import count_distribution, given_count
from plp.circuit.marginals import Evaluator
from plp.errors import InconsistentEvidenceError
from plp.files import FilePath
from plp.inference.answers import Answers
from plp.inference.arguments import Compiler
from plp.inference.joint import Joint
from plp.ir.program import GroundProgram
from plp.limits import Monitor

_LEAST_SHARE_DRAWN = 1e-4


@dataclass(frozen=True)
class Counts:
    """`counts[k]` is the probability, given the evidence, that exactly k of `atoms` are true."""

    counts: Sequence[float]
    atoms: Sequence[str]

    @cached_property
    def mean(self) -> float:
        return float(np.dot(self.counts, range(len(self.counts))))

    @cached_property
    def variance(self) -> float:
        return float(np.dot(self.counts, (np.arange(len(self.counts)) - self.mean) ** 2))

    @cached_property
    def at_most(self) -> list[float]:
        """For each k. A tail is summed from its far end, so a tiny one keeps its digits."""
        return list(np.minimum(np.cumsum(self.counts), 1).tolist())

    @cached_property
    def at_least(self) -> list[float]:
        return list(np.minimum(np.cumsum(self.counts[::-1]), 1)[::-1].tolist())

    def plot(self, path: FilePath) -> None:
        """Draw the distribution, in the format of the extension: .png, .svg or .pdf."""
        from plp.plots import COLOUR, new_figure, save_figure

        shown = np.flatnonzero(np.array(self.counts) >= _LEAST_SHARE_DRAWN * max(self.counts))
        counts = range(shown[0], shown[-1] + 1)
        figure = new_figure(7, 3.5)
        axes = figure.subplots()
        axes.bar(counts, self.counts[counts.start : counts.stop], color=COLOUR)
        axes.axvline(self.mean, color="black", linestyle=":", label=f"mean {self.mean:.4g}")
        axes.set(xlabel=f"true atoms, of {len(self.atoms):,}", ylabel="probability")
        axes.locator_params(axis="x", integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        save_figure(figure, path)

    def __repr__(self) -> str:
        return f"<Counts: {len(self.atoms)} atoms, mean {self.mean:.6g}>"


def count(ground: GroundProgram, monitor: Monitor, compiler: Compiler) -> Counts:
    """Of the observable atoms."""
    joint, counted = Joint.compile(ground, monitor, compiler), list(ground.observable.values())
    with monitor.stage("count"):
        counts = count_distribution(joint.circuit, joint.weights, counted, monitor)
    if not counts.any():
        raise joint.impossible()
    return Counts(counts.tolist(), list(ground.observable))


def given(ground: GroundProgram, number: int, monitor: Monitor, compiler: Compiler) -> Answers:
    """The queries and the observable atoms, given that so many of the latter are true."""
    if number != int(number) or number < 0:
        raise ValueError(f"a count is a whole number from zero up, not {number!r}")
    counted, asked = list(ground.observable.values()), {**ground.observable, **ground.queries}
    joint = Joint.compile(replace(ground, queries={}, observable=asked), monitor, compiler)
    with monitor.stage("count"):
        if Evaluator(joint.circuit, ())(joint.weights, monitor=monitor).log_evidence == -inf:
            raise joint.impossible()
        literals = list(asked.values())
        found = given_count(joint.circuit, joint.weights, counted, number, literals, monitor)
    if found.log_weight == -inf:
        raise InconsistentEvidenceError(
            f"in no world are exactly {number} of the {len(counted):,} atoms true",
            hint="the distribution of the count shows which counts can occur",
        )
    answers = zip(asked, found.marginals, strict=True)
    return Answers(answers, min(found.log_weight, 0.0) + ground.log_scale)
