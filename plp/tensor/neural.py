"""A program whose `nn(...)` labels are bound to PyTorch modules, as in DeepProbLog."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from plp.batch.compiled_circuit import CompiledCircuit
from plp.errors import InconsistentEvidenceError, Source
from plp.inference.arguments import Evidence
from plp.inference.problem import Problem
from plp.scenarios.facts import Facts
from plp.syntax.matching import match
from plp.syntax.program import Clause
from plp.syntax.reader import read_term
from plp.syntax.terms import Real, Terms
from plp.syntax.writer import write_term
from plp.tasks.learning.parameters import Parameters
from plp.tensor import declared
from plp.tensor.eager import uncompiled
from plp.tensor.function import Backend
from plp.tensor.layer import CircuitLayer
from plp.tensor.learnt import Learnt
from plp.tensor.networks import Run, neural_choices
from plp.tensor.sample_batch import SampleBatch
from plp.tensor.sample_circuits import SampleCircuits
from plp.tensor.samples import Samples
from plp.tensor.uniform import UniformCalls


class Prediction(NamedTuple):
    """The most probable instance of a query, or None if it has none that can hold."""

    answer: str | None
    probability: float
    bindings: Mapping[str, float | str]
    """The value of each named variable: a number, or else its text."""


class NeuralProgram(nn.Module):
    """Computes the probabilities of queries from the networks' inputs, and from evidence.

    `forward` and `log_evidence` ask the module's own questions of every case: `data` has a batch
    for each name in `inputs`. `log_probability` and `predict` take samples that all may differ.
    """

    _no_shares: Tensor

    def __init__(
        self,
        problem: Problem,
        labels: Sequence[Terms],
        networks: Mapping[str, nn.Module],
        circuits: SampleCircuits,
        *,
        is_general: bool = False,
        samples: Iterable[Mapping[str, Any]] = (),
        rows: int | None = None,
        log: bool = False,
        logits: bool = False,
        backend: Backend = "auto",
    ) -> None:
        """A module that `is_general` also has the parameters that its questions do not reach."""
        ground = problem.ground
        super().__init__()
        self._circuits, self._logits, self._backend = circuits, logits, backend
        self._rows = _checked(rows)
        neural = neural_choices(ground.choices, labels, networks)
        self._calls = UniformCalls([call for _, call in neural])
        choices = [neural[place][0] for place in self._calls.order]
        heads = [(write_term(h), c.first, i) for c in choices for i, h in enumerate(c.heads)]
        reached = Parameters(ground.choices, labels)
        further = chain(
            declared.of_clauses(circuits.subject, not ground.queries) if is_general else (),
            declared.of_samples(Samples(samples), circuits),
        )
        self._shares = declared.extended(ground.choices, labels, further)
        learnt = Learnt(self._shares, reached) if self._shares.families else None
        facts = Facts({}, {choice.first: choice.probabilities for choice in choices})
        adjustable = {choice.first for choice, _ in reached.instances}
        adjustable.update(choice.first for choice in choices if choice.probabilities[-1])
        posterior = problem.compile(CompiledCircuit.needs(ground, adjustable))
        compiled = CompiledCircuit.of(posterior, facts, adjustable)
        self.networks = nn.ModuleDict(networks)
        self.layer = CircuitLayer(
            compiled, heads, log=log, logits=logits, backend=backend, learnt=learnt
        )
        self.register_buffer("_no_shares", torch.empty(0), persistent=False)
        self.inputs = self._calls.inputs
        self.outputs, self.observable = self.layer.outputs, self.layer.observable

    def forward(
        self, data: Mapping[str, Any] | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """Return each query's probability given the evidence, or with `log` its logarithm."""
        answers: Tensor = self.layer(self._calls.scores(self.networks, data), evidence)
        return answers

    def log_evidence(
        self, data: Mapping[str, Any] | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """Return the log-likelihood of each case's evidence, such as its label."""
        return self.layer.log_evidence(self._calls.scores(self.networks, data), evidence)

    @uncompiled
    def log_probability(
        self, samples: Iterable[Mapping[str, Any]], *, rows: int | None = None
    ) -> Tensor:
        """Return the log-probability of each sample's query, given its facts and evidence.

        With `rows` it is a lower bound, from so many of the heaviest proofs.
        """
        given, rows = Samples(samples), _checked(rows) or self._rows
        if not given.questions:
            return self.layer.defaults[:0]
        batch, learnt = self._batch(given, rows, is_open=False), self.layer.learnt

        def log_likelihood(log_shares: Tensor) -> Tensor:
            logs, firsts = batch.evaluate(log_shares, self._backend)
            return logs[firsts[:-1], 0][impossible].sum()

        while True:
            logs, firsts = batch.evaluate(self._log_shares(), self._backend)
            joint = logs[:, 0] if len(logs) < len(firsts) else logs[firsts[:-1], 0]
            if joint.is_meta or not (impossible := joint.detach().isinf()).any():
                break
            if not (learnt and learnt.can_open() and learnt.open_needed(log_likelihood)):
                number = int(impossible.nonzero()[0])
                is_evidence = logs[firsts[number] + 1 : firsts[number + 1]].isinf().any()
                self._refuse(given, number, "evidence" if is_evidence else "query")
        if len(logs) > len(joint):
            lasts = torch.tensor(firsts[1:], device=logs.device) - 1
            has_own = lasts != torch.tensor(firsts[:-1], device=logs.device)
            joint = (joint - logs[lasts, 0] * has_own).clamp(max=0)
        return joint.to(batch.dtype)

    @uncompiled
    def predict(
        self, samples: Iterable[Mapping[str, Any]], *, rows: int | None = None
    ) -> list[Prediction]:
        """Return the most probable answer to each sample's query, which may have variables."""
        given, rows = Samples(samples), _checked(rows) or self._rows
        if not given.questions:
            return []
        with torch.no_grad():
            batch = self._batch(given, rows, is_open=True)
            logs = batch.evaluate(self._log_shares(), self._backend)[0].numpy(force=True)
        found = []
        for number, (own, row) in enumerate(zip(batch.prepared, logs, strict=True)):
            if row[len(own.answers)] == -math.inf:
                self._refuse(given, number, "evidence")
            best = int(row[: len(own.answers)].argmax())
            goal = self._circuits.goal(given.questions[number])
            found.append(_prediction(goal, own.answers[best], float(row[best])))
        return found

    def observe(self, cases: Iterable[Evidence]) -> Tensor:
        """Return the evidence tensor for cases such as `{"a": True}` or `["sum(7)"]`."""
        return self.layer.observe(cases)

    def learnt(self) -> list[tuple[str, float]]:
        """Return the head of each `t(_)` label with its probability, in the program's order."""
        return self.layer.learnt.probabilities() if self.layer.learnt else []

    def _batch(self, samples: Samples, rows: int | None, *, is_open: bool) -> SampleBatch:
        """Find the samples' circuits, and run the networks."""
        prepared = self._circuits.prepare(
            samples, self._shares, self.networks.keys(), is_open=is_open, is_bounded=bool(rows)
        )
        run = Run(self.networks, samples.data, samples.describe)
        scores = run.scores([own.calls for own in prepared])
        like = self.layer.learnt.logits if self.layer.learnt else self._no_shares
        return SampleBatch(samples, prepared, scores, like, self._logits, rows)

    def _log_shares(self) -> Tensor:
        return self.layer.learnt.logs() if self.layer.learnt else self._no_shares

    def _refuse(self, samples: Samples, number: int, what: str) -> None:
        hint = "check its label and its facts"
        if self.networks and not self._logits:
            hint += "; if a network has saturated, give its scores and pass logits=True"
        with samples.blamed(number):
            raise InconsistentEvidenceError(f"the {what} has probability zero", hint=hint)


def _checked(rows: int | None) -> int | None:
    if rows is not None and (type(rows) is not int or rows < 1):
        raise ValueError(f"`rows` is a number of proofs, 1 at least, not {rows!r}")
    return rows


def _prediction(goal: Clause, answer: str, log_probability: float) -> Prediction:
    if log_probability == -math.inf:
        return Prediction(None, 0.0, {})
    values = match(goal.body[0], read_term(Source("<answer>", answer))) or {}
    bindings = {
        name: x if type(x) is int else float(x) if type(x) is Real else write_term(x)
        for variable, x in sorted(values.items(), key=lambda pair: pair[0].index)
        if (name := goal.variables[variable.index]) != "_"
    }
    return Prediction(answer, math.exp(log_probability), bindings)
