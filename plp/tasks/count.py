"""How many of some atoms are true: the whole distribution, and marginals given the number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from plp.algebra.counting import count_distribution, marginals_given_count
from plp.compile.offers import Needs
from plp.errors import InconsistentEvidenceError
from plp.files import FilePath
from plp.inference.answers import Answers
from plp.inference.arguments import Atoms, Compiler, Evidence
from plp.inference.subject import Subject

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
        """Return P(count <= k) for each k. A tail is summed from its far end, for precision."""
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


def count(
    subject: Subject, atoms: Atoms, evidence: Evidence = (), *, compiler: Compiler = "auto"
) -> Counts:
    """Return the distribution of how many of these atoms are true, given the evidence."""
    problem = subject.problem(subject.rewritten().ground_atoms(atoms, evidence), compiler)
    counted = list(problem.ground.observable.values())
    _, circuit, weights = problem.compile(Needs(joint=counted, fixed_weights=True))
    with problem.monitor.stage("count"):
        counts = count_distribution(circuit, weights, counted, problem.monitor)
    if not counts.any():
        raise problem.impossible()
    return Counts(counts.tolist(), list(problem.ground.observable))


def given_count(
    subject: Subject,
    atoms: Atoms,
    count: int,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    compiler: Compiler = "auto",
) -> Answers:
    """Return the probability of these atoms and the queries, if exactly `count` atoms hold."""
    if not (count >= 0 and count % 1 == 0):
        raise ValueError(f"a count is a whole number from zero up, not {count!r}")
    ground = subject.rewritten().ground_atoms(atoms, evidence, queries, own_queries=True)
    problem, asked = subject.problem(ground, compiler), {**ground.observable, **ground.queries}
    counted, literals = list(ground.observable.values()), list(asked.values())
    _, circuit, weights = posterior = problem.compile(Needs(joint=literals, fixed_weights=True))
    posterior.evaluate()
    with problem.monitor.stage("count"):
        found = marginals_given_count(
            circuit, weights, counted, int(count), literals, problem.monitor
        )
    if found.log_weight == -inf:
        raise InconsistentEvidenceError(
            f"in no world are exactly {count} of the {len(counted):,} atoms true",
            hint="the distribution of the count shows which counts can occur",
        )
    answers = zip(asked, found.marginals, strict=True)
    return Answers(answers, min(found.log_weight, 0.0) + ground.log_scale)
