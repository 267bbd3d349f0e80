"""Compiling once for many questions: stored circuits, batches and tensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    atom_texts,
    checked_compiler,
    truth_values,
)
from plp.ir.program import GroundProgram
from plp.model.base import Base
from plp.scope import current_monitor

if TYPE_CHECKING:
    from plp.api.compiled_model import CompiledModel
    from plp.batch.results import Results
    from plp.scenarios.reader import Scenarios
    from plp.scenarios.vocabulary import ProgramVocabulary
    from plp.tensor.function import Backend
    from plp.tensor.neural import NeuralProgram

T = TypeVar("T")


class Compiling(Base):
    def compile(
        self,
        queries: Atoms = (),
        observable: Atoms = (),
        *,
        evidence: Evidence = (),
        adjustable: Atoms = (),
        compiler: Compiler = "auto",
        own_queries: bool = True,
    ) -> "CompiledModel":
        """A model that answers these queries quickly, for any evidence on the observable atoms.

        The probability of any fact can be changed later. The heads of a disjunction can only
        leave zero, or a sum of one, if they are `adjustable`.
        """
        from plp.api.compiled_model import compile_model

        queries, observable = atom_texts(queries), atom_texts(observable)
        both = set(queries) & set(observable)
        read = self._subject.predicates().read
        observable, adjustable = (
            [read(source.text).text for source in self._subject.goals(atoms)]
            for atoms in (observable, adjustable)
        )
        grounded = self._subject.ground(
            queries, evidence, observable=observable, own_queries=own_queries
        )
        ordered = self._in_natural_order(grounded, [x for x in queries if x in both], observable)
        return compile_model(
            ordered, observable, adjustable, checked_compiler(compiler), tuple(grounded.observable)
        )

    def to_torch(
        self,
        queries: Atoms = (),
        observable: Atoms = (),
        *,
        networks: Mapping[str, Any] | None = None,
        evidence: Evidence = (),
        log: bool = False,
        compiler: Compiler = "auto",
        backend: "Backend" = "auto",
    ) -> "NeuralProgram":
        """A module in which `nn(...)` labels call `networks`, and `t(_)` labels are parameters."""
        from plp.tensor import require_torch

        require_torch()
        from plp.tensor.labels import weigh
        from plp.tensor.neural import NeuralProgram

        queries, observable = atom_texts(queries), atom_texts(observable)
        grounder = self._subject.grounder(
            evidence, queries=queries, observable=observable, own_queries=True, weigh=weigh
        )
        options: dict[str, Any] = {"log": log, "compiler": checked_compiler(compiler)}
        grounded, labels = grounder.finish(), grounder.labels
        grounded = self._in_natural_order(grounded, queries, observable)
        return NeuralProgram(grounded, labels, networks or {}, backend=backend, **options)

    def batch(
        self,
        scenarios: "Scenarios",
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        columns: Sequence[str] | None = None,
        compiler: Compiler = "auto",
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> "Results":
        """Like `CompiledModel.batch`, but compiles whatever the scenarios turn out to need."""
        from plp.batch.results import gathered, unchanged

        options: dict[str, Any] = {"columns": columns, "jobs": jobs, "scheduler": scheduler}
        pieces = self.stream(scenarios, unchanged, queries, evidence, compiler=compiler, **options)
        return gathered(pieces)

    def stream(
        self,
        scenarios: "Scenarios",
        finish: Callable[["Results"], T],
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        columns: Sequence[str] | None = None,
        compiler: Compiler = "auto",
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> Iterator[T]:
        """Like `batch`, in bounded memory: what `finish` makes of each chunk's results."""
        from plp.batch.planning import planned
        from plp.batch.workers import answer_all
        from plp.scenarios.reader import read_scenarios

        vocabulary, monitor = self._vocabulary(queries, evidence), current_monitor()
        chunks = read_scenarios(scenarios, vocabulary, columns)
        plan = planned(chunks, vocabulary, checked_compiler(compiler), monitor)
        return answer_all(plan, vocabulary.common_queries, finish, monitor, jobs, scheduler)

    def _in_natural_order(
        self, ground: GroundProgram, queries: Atoms, observable: Atoms
    ) -> GroundProgram:
        """With the instances of each pattern sorted, since they become the columns of tensors."""
        from plp.scenarios.atoms import read_pattern
        from plp.tensor.order import in_natural_order

        operators = self._subject.predicates().operators
        asked, observed = (
            [read_pattern(goal.text, operators) for goal in self._subject.goals(atoms)]
            for atoms in (queries, observable)
        )
        return replace(
            ground,
            queries=in_natural_order(ground.queries, asked),
            observable=in_natural_order(ground.observable, observed),
        )

    def _vocabulary(self, queries: Atoms, evidence: Evidence) -> "ProgramVocabulary":
        """For reading scenarios. Its `ground` program grows to hold all that they name."""
        from plp.scenarios.vocabulary import ProgramVocabulary

        common, seen = self._subject.or_all_nodes(queries), truth_values(evidence)

        def ground(asked: Sequence[str], observed: Sequence[str]) -> GroundProgram:
            return self._subject.ground_scenarios(common, seen, asked, observed)

        return ProgramVocabulary(ground, self._subject.predicates())
