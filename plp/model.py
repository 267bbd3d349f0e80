"""A program, and what can be asked of it. Each method imports its task when it is called."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, TypeVar

from plp.answers import Answers
from plp.arguments import (
    Atoms,
    Compiler,
    Evidence,
    atom_sources,
    atom_texts,
    checked_compiler,
    evidence_sources,
    fact_rows,
)
from plp.errors import FileError, PlpWarning, Source
from plp.files import FilePath, is_stored
from plp.ground.grounder import ground
from plp.ground.program import GroundProgram
from plp.scope import current_monitor
from plp.syntax.program import Program
from plp.syntax.reader import read_program, read_source

if TYPE_CHECKING:
    from plp.batch.results import Results
    from plp.compile.sdd.export import SddExport
    from plp.compiled import CompiledModel
    from plp.scenarios.reader import Scenarios
    from plp.scenarios.vocabulary import ProgramVocabulary

T = TypeVar("T")


def load(*paths: FilePath | Source) -> "Model | Any":
    """Read files that together form one program. A `.plpc` file gives a `CompiledModel`."""
    if stored := [path for path in paths if not isinstance(path, Source) and is_stored(path)]:
        from plp.compiled import CompiledModel

        if len(paths) > 1:
            hint = "compile all the files together, or give evidence and queries with -e and -q"
            raise FileError(f"nothing can be added to the stored circuit `{stored[0]}`", hint=hint)
        return CompiledModel.load(stored[0])
    sources = [path if isinstance(path, Source) else read_source(path) for path in paths]
    return Model(read_program(sources, current_monitor()))


def parse(text: str, name: str = "<text>") -> "Model":
    """Read a program from its text. Messages call it `name`."""
    return load(Source(name, text.removeprefix("\ufeff")))


class Model:
    """A program that has been read. It never changes, and can be asked any number of things.

    Queries and evidence given to a method are added to the program's own.
    """

    def __init__(self, program: Program) -> None:
        self.program = program

    def ground(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        observable: Atoms = (),
        own_queries: bool = True,
    ) -> GroundProgram:
        """The ground rules and choices that the queries, evidence and observable atoms reach."""
        return ground(
            self.program,
            current_monitor(),
            queries=atom_sources(queries, "<query>"),
            evidence=evidence_sources(evidence),
            observable=atom_sources(observable, "<observable>"),
            own_queries=own_queries,
        )

    def query(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        compiler: Compiler = "auto",
        own_queries: bool = True,
    ) -> Answers:
        """The exact probability of each query, given the evidence."""
        from plp.tasks.marginals import answer

        grounded = self.ground(queries, evidence, own_queries=own_queries)
        if not grounded.queries:
            hint = "add a clause such as `query(alarm).`, or ask with -q ATOM"
            warnings.warn(PlpWarning("the program has no query", hint=hint), stacklevel=2)
        marginals = answer(grounded, current_monitor(), checked_compiler(compiler))
        return Answers(marginals.answers, marginals.log_evidence)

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
        from plp.compiled import compile_model

        observable = atom_texts(observable)
        grounded = self.ground(queries, evidence, observable=observable, own_queries=own_queries)
        return compile_model(grounded, observable, adjustable, checked_compiler(compiler))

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

        vocabulary, monitor = self.vocabulary(queries, evidence), current_monitor()
        chunks = read_scenarios(scenarios, vocabulary, columns)
        plan = planned(chunks, vocabulary, checked_compiler(compiler), monitor)
        return answer_all(plan, vocabulary.common_queries, finish, monitor, jobs, scheduler)

    def vocabulary(
        self, queries: Atoms = (), evidence: Evidence = (), *, own_queries: bool = True
    ) -> "ProgramVocabulary":
        """For reading scenarios. Its `ground` program grows to hold all that they name."""
        from plp.scenarios.atoms import Predicates
        from plp.scenarios.vocabulary import ProgramVocabulary

        queries = atom_texts(queries)

        def grounder(asked: Sequence[str], observed: Sequence[str]) -> GroundProgram:
            more = [*queries, *asked]
            return self.ground(more, evidence, observable=observed, own_queries=own_queries)

        return ProgramVocabulary(grounder, Predicates.of(self.program))

    def with_facts(
        self, name: str, rows: Iterable[Any], probabilities: Iterable[float] | None = None
    ) -> "Model":
        """A new model, with a fact for each row of arguments: tuples, an array or a data frame."""
        from plp.syntax.values import make_facts

        model = copy(self)
        model.program = self.program.extended(make_facts(name, fact_rows(rows), probabilities))
        return model

    def export_ground(self, queries: Atoms = (), evidence: Evidence = ()) -> str:
        """The ground program, as text that reads back to the same answers."""
        from plp.ground.text import write_ground

        return write_ground(self.ground(queries, evidence))

    def export_cnf(self, queries: Atoms = (), evidence: Evidence = ()) -> str:
        """Weighted DIMACS whose weighted model count is the probability of the evidence."""
        from plp.logic.dimacs import write_dimacs

        return write_dimacs(self.ground(queries, evidence), current_monitor())

    def export_sdd(self, queries: Atoms = (), evidence: Evidence = ()) -> "SddExport":
        """The texts `sdd` and `vtree` in the SDD library's formats, and `dot` for Graphviz."""
        from plp.compile.sdd.export import export_sdd

        return export_sdd(self.ground(queries, evidence), current_monitor())
