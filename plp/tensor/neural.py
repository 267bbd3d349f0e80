"""A program whose `nn(...)` labels are bound to PyTorch modules, as in DeepProbLog."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor, nn

from plp.batch.compiled_circuit import CompiledCircuit
from plp.errors import UnknownPredicateError
from plp.inference.arguments import Evidence
from plp.inference.problem import Problem
from plp.ir.program import Choice
from plp.scenarios.cells import nearest
from plp.scenarios.facts import Facts
from plp.syntax.terms import Terms
from plp.syntax.writer import write_term
from plp.tasks.learning.parameters import Parameters
from plp.tensor.function import Backend
from plp.tensor.labels import Call, call_of
from plp.tensor.layer import CircuitLayer
from plp.tensor.learnt import Learnt


class NeuralProgram(nn.Module):
    """From the networks' inputs, and evidence, to the probabilities of the queries.

    `data` has a batch for each name in `inputs`: the constants that the networks are called with.
    Each network runs once, on all its calls together, and returns probabilities.
    """

    def __init__(
        self,
        problem: Problem,
        labels: Sequence[Terms],
        networks: Mapping[str, nn.Module],
        *,
        log: bool = False,
        backend: Backend = "auto",
    ) -> None:
        ground = problem.ground
        super().__init__()
        calls = _calls(ground.choices, labels, networks)
        self._calls = {
            kind: [call.inputs for call, _ in members] for kind, members in calls.items()
        }
        neural = [choice for members in calls.values() for _, choice in members]
        heads = [(write_term(h), c.first, i) for c in neural for i, h in enumerate(c.heads)]
        parameters = Parameters(ground.choices, labels)
        learnt = Learnt(parameters) if parameters.families else None
        facts = Facts({}, {choice.first: choice.probabilities for choice in neural})
        adjustable = {choice.first for choice, _ in parameters.instances}
        adjustable.update(choice.first for choice in neural if choice.probabilities[-1])
        posterior = problem.compile(CompiledCircuit.needs(ground, adjustable))
        compiled = CompiledCircuit.of(posterior, facts, adjustable)
        self.networks = nn.ModuleDict(networks)
        self.layer = CircuitLayer(compiled, heads, log=log, backend=backend, learnt=learnt)
        every_call = (call for members in self._calls.values() for call in members)
        self.inputs = tuple(dict.fromkeys(name for call in every_call for name in call))
        self.outputs, self.observable = self.layer.outputs, self.layer.observable

    def forward(
        self, data: Mapping[str, Tensor] | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """Return each query's probability given the evidence, or with `log` its logarithm."""
        answers: Tensor = self.layer(self._probabilities(data or {}), evidence)
        return answers

    def log_evidence(
        self, data: Mapping[str, Tensor] | None = None, evidence: Tensor | None = None
    ) -> Tensor:
        """Return the log-likelihood of each case's evidence, such as its label."""
        return self.layer.log_evidence(self._probabilities(data or {}), evidence)

    def observe(self, cases: Iterable[Evidence]) -> Tensor:
        """Return the evidence tensor for cases such as `{"a": True}` or `["sum(7)"]`."""
        return self.layer.observe(cases)

    def learnt(self) -> list[tuple[str, float]]:
        """Return the head of each `t(_)` label with its probability, in the program's order."""
        return self.layer.learnt.probabilities() if self.layer.learnt else []

    def _probabilities(self, data: Mapping[str, Tensor]) -> Tensor | None:
        if missing := [name for name in self.inputs if name not in data]:
            raise ValueError(f"the data has no tensor for {missing[0]!r}; it needs {self.inputs}")
        if len(sizes := {len(data[name]) for name in self.inputs}) > 1:
            raise ValueError(f"the tensors of one batch have different lengths: {sorted(sizes)}")
        parts = []
        for (name, _, classes), calls in self._calls.items():
            batches = (torch.cat([data[x] for x in names]) for names in zip(*calls, strict=True))
            scores = self.networks[name](*batches)
            cases = max(sizes) if calls[0] else 1
            if scores.numel() != len(calls) * cases * classes:
                raise ValueError(
                    f"the network {name!r} must give {classes} probabilities for each of "
                    f"{len(calls) * cases} inputs, but gave the shape {tuple(scores.shape)}"
                )
            part = scores.reshape(len(calls), cases, classes).transpose(0, 1).flatten(1)
            parts.append(part.expand(max(sizes, default=1), -1))
        return torch.cat(parts, 1) if parts else None


def _calls(
    choices: Sequence[Choice], labels: Sequence[Terms], networks: Mapping[str, nn.Module]
) -> dict[tuple[str, int, int], list[tuple[Call, Choice]]]:
    """Return the neural choices, by their network and its numbers of inputs and classes."""
    calls: dict[tuple[str, int, int], list[tuple[Call, Choice]]] = {}
    for choice, own in zip(choices, labels, strict=True):
        if call := call_of(choice, own):
            if call.network not in networks:
                raise UnknownPredicateError(
                    f"no module is given for the network `{call.network}`",
                    choice.clause.span,
                    nearest(call.network, networks)
                    or f"pass networks={{{call.network!r}: module}}",
                )
            kind = call.network, len(call.inputs), call.classes
            calls.setdefault(kind, []).append((call, choice))
    return calls
