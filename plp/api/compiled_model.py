"""A model that is compiled once and then asked any number of times."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from plp.batch import stored
from plp.batch.compiled_circuit import CompiledCircuit, without_excess
from plp.batch.draws import LEVELS, Spread, drawn_answers
from plp.batch.results import Results, gathered, unchanged
from plp.batch.workers import answer_all
from plp.compile.router import Router
from plp.errors import InconsistentEvidenceError
from plp.extras import require
from plp.files import FilePath
from plp.ground.parameters import UncertainParameterError
from plp.inference.answers import Answers
from plp.inference.arguments import Atoms, Evidence, atom_texts, by_atom, truth_values
from plp.inference.cases import likelihoods
from plp.inference.changes import Values
from plp.inference.problem import Problem
from plp.limits import current_monitor
from plp.scenarios.chunk import Chunk
from plp.scenarios.reader import Scenarios, read_scenarios
from plp.scenarios.records import Record, read_records
from plp.scenarios.vocabulary import Vocabulary
from plp.tensor import require_torch

if TYPE_CHECKING:
    from plp.tasks.semiring import Semiring, Totals
    from plp.tensor.cirkit_backend import CirkitConstraint
    from plp.tensor.columns import Head
    from plp.tensor.function import Backend
    from plp.tensor.layer import CircuitLayer
    from plp.tensor.semantic import SemanticLayer, Structure

T = TypeVar("T")

_LIKELIHOODS = {True: np.array([0.0, 1.0]), False: np.array([1.0, 0.0])}


class CompiledModel:
    """Made by `Model.compile` or `load`. It never changes, so threads may share it."""

    def __init__(
        self,
        compiled: CompiledCircuit,
        patterns: Sequence[str] = (),
        as_grounded: Sequence[str] = (),
        problem: Problem | None = None,
    ) -> None:
        self.compiled, self._problem = compiled, problem
        self.queries = tuple(compiled.queries)
        """The atoms that every answer is about."""
        self.observable = tuple(compiled.observable)
        """The atoms that evidence can be about."""
        self._patterns = patterns
        self._as_grounded = as_grounded
        """The order of `observable` in a `state_dict` that holds no names."""
        changeable = compiled.facts, compiled.parameters, compiled.lone
        self._vocabulary = Vocabulary(compiled.queries, compiled.observable, patterns, *changeable)

    @classmethod
    def load(cls, path: FilePath) -> "CompiledModel":
        """Read what `save` wrote. Nothing in the file is run."""
        return cls(*stored.load(path, current_monitor()))

    def save(self, path: FilePath) -> None:
        """Write a `.plpc` file, which every later release of plp can read."""
        stored.save(self.compiled, self._patterns, path)

    def __reduce__(self) -> tuple[object, ...]:
        return CompiledModel, (self.compiled, self._patterns, self._as_grounded)

    def __repr__(self) -> str:
        return f"<CompiledModel: {len(self.queries)} queries, {len(self.observable)} observable>"

    def with_changes(self, *, do: Evidence = (), parameters: Values | None = None) -> Self:
        """Return a model with these interventions and values, which shares this one's circuit."""
        scenario = self._scenario((), None, None, do, parameters)
        return type(self)(self.compiled.changed(scenario), self._patterns, self._as_grounded)

    def query(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        probabilities: Mapping[str, float] | None = None,
        virtual_evidence: Mapping[str, tuple[float, float]] | None = None,
        *,
        do: Evidence = (),
        parameters: Values | None = None,
    ) -> Answers:
        """Answer one scenario. `queries` may add observable atoms to those compiled in.

        `probabilities` replaces the labels of facts. `virtual_evidence` gives an observable atom
        the likelihood of a noisy observation if the atom is true, and if it is false. `do` makes
        interventions, and `parameters` gives values to named parameters.
        """
        atoms = self._common(queries)
        if not isinstance(evidence, Mapping):
            evidence = truth_values(evidence)
        do = do if type(do) is tuple else truth_values(do)
        is_plain = not do and all(x is None for x in (probabilities, virtual_evidence, parameters))
        if is_plain and not self.compiled.uncertain and (answers := self._quickly(atoms, evidence)):
            return answers
        scenario = self._scenario(evidence, virtual_evidence, probabilities, do, parameters)
        results = self.compiled.answer(scenario, atoms, current_monitor())
        if isinstance(results.errors.get(0), InconsistentEvidenceError):
            raise self._impossible(scenario)
        return results[0]

    def uncertainty(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        draws: int = 10_000,
        seed: int | None = 0,
        quantiles: Sequence[float] = LEVELS,
    ) -> Spread:
        """Return the mean and the quantiles of each answer, over draws of the parameters."""
        scenario, atoms = self._scenario(evidence), self._common(queries)
        monitor = current_monitor()
        found = drawn_answers(self.compiled, scenario, atoms, draws, seed, quantiles, monitor)
        if found is None:
            raise self._impossible(scenario)
        return found

    def evaluate(self, semiring: "Semiring[T]", evidence: Evidence = ()) -> "Totals[T]":
        """Add up in a semiring, for each query, the worlds in which it and the evidence hold."""
        from plp.tasks.semiring import evaluate

        return evaluate(semiring, self._problem, self.compiled, self._scenario(evidence))

    def batch(
        self,
        scenarios: Scenarios,
        queries: Atoms = (),
        *,
        columns: Sequence[str] | None = None,
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> Results:
        """Return the answers for each row of a file, a list of dicts, an array or a data frame.

        `columns` names the columns of an array, which by default are `observable`.
        """
        options: dict[str, Any] = {"columns": columns, "jobs": jobs, "scheduler": scheduler}
        return gathered(self.stream(scenarios, unchanged, queries, **options))

    def stream(
        self,
        scenarios: Scenarios,
        finish: Callable[[Results], T],
        queries: Atoms = (),
        *,
        columns: Sequence[str] | None = None,
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> Iterator[T]:
        """Run a `batch` in bounded memory, and yield what `finish` makes of each chunk."""
        chunks = read_scenarios(scenarios, self._vocabulary, columns)
        planned = zip(repeat(self.compiled), chunks)
        return answer_all(
            planned, self._common(queries), finish, current_monitor(), jobs, scheduler
        )

    def to_torch(
        self,
        inputs: Atoms | None = None,
        *,
        log: bool = False,
        logits: bool = False,
        backend: "Backend" = "auto",
    ) -> "CircuitLayer":
        """Return a module from the probabilities of facts (all, or `inputs`) to the queries'."""
        require_torch()
        from plp.tensor.layer import CircuitLayer

        heads = self._heads(inputs)
        return CircuitLayer(self._certain(), heads, log=log, logits=logits, backend=backend)

    def semantic_layer(
        self,
        features: int,
        rank: int = 1,
        *,
        structure: "Structure" = "mixture",
        labels: Atoms | None = None,
        backend: "Backend" = "auto",
    ) -> "SemanticLayer":
        """Return a last layer: a distribution over observable atoms that obeys the evidence.

        Observable atoms that are not among the `labels` are only for each case's own evidence.
        """
        require_torch()
        from plp.syntax.order import natural_key
        from plp.tensor.deep import DeepLayer
        from plp.tensor.mixture import MixtureLayer

        atoms = self.observable
        if labels is not None:
            patterns = map(self._vocabulary.predicates.read, atom_texts(labels))
            named = (sorted(self._vocabulary.instances(x), key=natural_key) for x in patterns)
            atoms = tuple(dict.fromkeys(chain(*named)))
        if structure == "mixture":
            return MixtureLayer(self._certain(), atoms, features, rank, backend, self._as_grounded)
        if structure not in ("deep", "monarch"):
            raise ValueError(f"structure must be 'mixture', 'deep' or 'monarch', not {structure!r}")
        return DeepLayer(self._structured(), atoms, features, rank, backend, structure == "monarch")

    def to_cirkit(self) -> "CirkitConstraint":
        """Return the observable atoms' distribution, as a circuit and region graph of cirkit."""
        require("cirkit", "cirkit")
        require_torch()
        from plp.tensor.cirkit_backend import CirkitConstraint

        return CirkitConstraint(self._structured())

    def export_circuit(self, inputs: Atoms | None = None) -> dict[str, Any]:
        """Return the layers that `to_torch` runs, as NumPy arrays by name."""
        from plp.tensor.export import layer_arrays

        return layer_arrays(self._certain(), self._heads(inputs))

    def _scenario(
        self,
        evidence: Evidence,
        virtual_evidence: object = None,
        probabilities: object = None,
        do: Evidence = (),
        parameters: Values | None = None,
    ) -> Chunk:
        sections = (
            dict(evidence) if isinstance(evidence, Mapping) else truth_values(evidence),
            by_atom(virtual_evidence, "virtual evidence"),
            by_atom(probabilities, "probabilities"),
            truth_values(do),
            by_atom(parameters, "parameters"),
        )
        (scenario,) = read_records([Record(0, 0, *sections)], None, self._vocabulary)
        for error in scenario.errors.values():
            raise error
        return scenario

    def _certain(self) -> CompiledCircuit:
        """Return the circuit, for a use that needs one value of each parameter."""
        for name in self.compiled.uncertain:
            raise UncertainParameterError.of(name)
        return self.compiled

    def _structured(self) -> CompiledCircuit:
        compiled = self._certain()
        return compiled if compiled.circuit.is_structured else self._on_a_vtree

    @cached_property
    def _on_a_vtree(self) -> CompiledCircuit:
        """Compile the program again, as a product needs. A stored circuit has no program."""
        if not self._problem:
            return self.compiled
        ground, facts, free = self._problem.ground, self.compiled.facts, self.compiled.adjustable
        needs = CompiledCircuit.needs(ground, free)._replace(structured=True)
        return CompiledCircuit.of(Problem(ground, Router()).compile(needs), facts, free)

    def _heads(self, inputs: Atoms | None) -> "list[Head]":
        from plp.syntax.order import natural_key
        from plp.tensor.columns import heads_of

        if inputs is None:
            return heads_of(self.compiled, None)
        patterns = map(self._vocabulary.predicates.read, atom_texts(inputs))
        named = (sorted(self._vocabulary.changed(x), key=natural_key) for x in patterns)
        return heads_of(self.compiled, list(chain(*named)))

    def _common(self, queries: Atoms) -> tuple[str, ...]:
        if not queries:
            return self.queries
        vocabulary = self._vocabulary
        asked = (vocabulary.asked(vocabulary.predicates.read(text)) for text in atom_texts(queries))
        return tuple(dict.fromkeys(chain(self.queries, *asked)))

    def _quickly(
        self, atoms: tuple[str, ...], evidence: Mapping[str, bool | None]
    ) -> Answers | None:
        """Answer the usual case without a chunk: possible evidence, on atoms as plp writes them."""
        compiled = self.compiled
        try:
            pairs = {
                atom: _LIKELIHOODS[seen] for atom, seen in evidence.items() if seen is not None
            }
            seen = likelihoods(pairs, compiled.observable)
        except (KeyError, TypeError):
            return None
        posterior = compiled.evaluator(atoms)(compiled.weights, seen, current_monitor())
        if (log_evidence := float(without_excess(posterior.log_evidence))) == -np.inf:
            return None
        return Answers(zip(atoms, posterior.marginals.tolist(), strict=True), log_evidence)

    def _impossible(self, scenario: Chunk) -> InconsistentEvidenceError:
        if contradiction := self.compiled.contradiction(scenario, 0):
            return contradiction
        names = ", ".join(
            f"`{text}`" for text in self.compiled.conflict(scenario, current_monitor())
        )
        hint = f"no world has {names}" if names else "no world has the model's own evidence"
        return InconsistentEvidenceError("the evidence has probability zero", hint=hint)
