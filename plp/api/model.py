"""The model: a program that has been read, with every task as a method."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from plp import api, tasks
from plp.api.loading import Surroundings, read_sources, read_subject
from plp.errors import FileError, Source
from plp.files import FilePath, is_stored
from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    Likelihoods,
    fact_probabilities,
    fact_rows,
    is_table,
)
from plp.inference.changes import Values, changed
from plp.inference.subject import Subject
from plp.ir.program import GroundProgram
from plp.syntax.columns import FactTable
from plp.syntax.program import Clause, Program

if TYPE_CHECKING:
    from plp.tasks.entropy import Divergence
    from plp.tasks.learning.fit import Fit

P = ParamSpec("P")
T = TypeVar("T")


class _Task(Generic[P, T]):
    """A task as a method of a model. Its module is imported when the method is first looked up."""

    def __init__(self, load: Callable[[], Callable[Concatenate[Subject, P], T]]) -> None:
        self._load = load

    def __get__(self, model: "Model | None", owner: type | None = None) -> Callable[P, T]:
        task: Any = self._load()
        method: Any = wraps(task)(lambda own, /, *args, **kw: task(own._subject, *args, **kw))
        bound: Callable[P, T] = method if model is None else MethodType(method, model)
        return bound


def _with_model(
    learn: Callable[Concatenate[Subject, P], "Fit[Subject]"],
) -> Callable[Concatenate[Subject, P], "Fit[Model]"]:
    """Make the fitted program a model, which no task can."""

    @wraps(learn)
    def fitting(subject: Subject, /, *args: P.args, **settings: P.kwargs) -> "Fit[Model]":
        fit: Fit[Any] = learn(subject, *args, **settings)
        return replace(fit, model=Model(fit.model))

    return fitting


class Model:
    """A program that has been read. It never changes, and can be asked any number of things.

    Queries and evidence given to a method are added to the program's own.
    """

    query = _Task(lambda: tasks.query.query)
    batch = _Task(lambda: tasks.batch.batch)
    stream = _Task(lambda: tasks.batch.stream)
    compile = _Task(lambda: api.compiling.compile_model)
    to_torch = _Task(lambda: api.compiling.to_torch)
    solve = _Task(lambda: tasks.solve.solve)
    bounds = _Task(lambda: tasks.bounds.bounds)
    approximate = _Task(lambda: tasks.approximate.approximate)
    anytime = _Task(lambda: tasks.anytime.anytime)
    uncertainty = _Task(lambda: tasks.uncertainty.uncertainty)
    explain = _Task(lambda: tasks.explain.explain)
    mpe = _Task(lambda: tasks.mpe.mpe)
    map = _Task(lambda: tasks.map.map)
    sample = _Task(lambda: tasks.sample.sample)
    stream_samples = _Task(lambda: tasks.sample.stream_samples)
    learn = _Task(lambda: _with_model(tasks.learning.learn))
    score = _Task(lambda: tasks.learning.score)
    decide = _Task(lambda: tasks.decisions.decide)
    count = _Task(lambda: tasks.count.count)
    given_count = _Task(lambda: tasks.count.given_count)
    suggest = _Task(lambda: tasks.suggest.suggest)
    entropy = _Task(lambda: tasks.entropy.entropy)
    utility = _Task(lambda: tasks.utility.utility)
    polynomial = _Task(lambda: tasks.polynomial.polynomial)
    circuit = _Task(lambda: tasks.polynomial.circuit)
    analyze = _Task(lambda: tasks.analyze.analyze)
    export_ground = _Task(lambda: tasks.export.export_ground)
    export_cnf = _Task(lambda: tasks.export.export_cnf)
    export_sdd = _Task(lambda: tasks.export.export_sdd)
    export_bn = _Task(lambda: tasks.export.export_bn)
    export_graph = _Task(lambda: tasks.export.export_graph)
    export_chain_graph = _Task(lambda: tasks.export.export_chain_graph)

    def __init__(self, subject: Subject) -> None:
        if not isinstance(subject, Subject):
            raise TypeError("a model is made by plp.load(path) or plp.parse(text)")
        self._subject = subject

    @classmethod
    def load(cls, *paths: FilePath | Source, **surroundings: Unpack[Surroundings]) -> Self:
        """Read files that together form one program.

        A Bayesian network's file counts as the program that `import_network` makes of it, and a
        weighted CNF as a program whose evidence has the CNF's weighted model count.
        """
        return cls(read_subject(paths, surroundings))

    @property
    def program(self) -> Program:
        """Return the clauses and directives, as they were read."""
        return self._subject.program

    def with_facts(
        self, name: str, rows: Iterable[Any], probabilities: Iterable[float] | None = None
    ) -> Self:
        """Return a model with a further fact for each row of tuples, an array or a data frame."""
        from plp.syntax.values import make_facts

        labels = fact_probabilities(probabilities)
        facts: Sequence[Clause | FactTable]
        if is_table(rows):
            from plp.syntax.frames import frame_facts

            facts = frame_facts(name, rows, labels)
        else:
            facts = make_facts(name, fact_rows(rows), labels)
        return type(self)(self._subject.with_program(self.program.extended(facts)))

    def with_clauses(self, *clauses: str | Source) -> Self:
        """Return a model with these further clauses and directives, as text or as terms."""
        from plp.syntax.values import clause_source

        earlier = self.program
        start = len(earlier.clauses) + len(earlier.directives) + 1
        sources = [clause_source(text, number) for number, text in enumerate(clauses, start)]
        program = read_sources(sources, earlier, self._subject.options)
        return type(self)(self._subject.with_program(program))

    def with_virtual_evidence(self, likelihoods: Likelihoods) -> Self:
        """Return a model with noisy observations: each atom's likelihood if true, and if false."""
        return type(self)(self._subject.with_virtual_evidence(likelihoods))

    def with_changes(
        self, *, do: Evidence = (), what_if: Evidence = (), parameters: Values | None = None
    ) -> Self:
        """Return a model with interventions, and with other values of named parameters.

        `do` cuts atoms off from their causes and sets them. So does `what_if`, but only for the
        queries: the evidence stays about the real world, whose choices the two worlds share.
        """
        return type(self)(changed(self._subject, do, what_if, parameters))

    def ground(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        observable: Atoms = (),
        own_queries: bool = True,
    ) -> GroundProgram:
        """Return the rules and choices that the queries, evidence and observable atoms reach."""
        return self._subject.ground(queries, evidence, observable, own_queries)

    def divergence(
        self,
        against: "Model | None" = None,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        against_evidence: Evidence = (),
        compiler: Compiler = "auto",
    ) -> "Divergence":
        """Compare the worlds with the same program's under other probabilities or evidence."""
        if not isinstance(against, Model | None):
            raise TypeError(f"`against` is a model, from plp.load or plp.parse, not {against!r}")
        settings = (self._subject, evidence), ((against or self)._subject, against_evidence)
        return tasks.entropy.divergence(settings, queries, compiler)

    def __repr__(self) -> str:
        clauses = len(self._subject.written.clauses)
        nodes = sum(len(network.nodes) for network in self._subject.networks)
        return f"<Model: {clauses:,} clauses" + (f", {nodes:,} nodes>" if nodes else ">")


def load(*paths: FilePath | Source, **surroundings: Unpack[Surroundings]) -> Model | Any:
    """Do `Model.load`, or for a `.plpc` file `CompiledModel.load`. Those have exact types."""
    stored = [path for path in paths if not isinstance(path, Source) and is_stored(path)]
    if not stored:
        return Model.load(*paths, **surroundings)
    if len(paths) > 1:
        hint = "compile all the files together, or give evidence and queries when you ask"
        raise FileError(f"nothing can be added to the stored circuit `{stored[0]}`", hint=hint)
    from plp.api.compiled_model import CompiledModel

    return CompiledModel.load(stored[0])


def parse(text: str, name: str = "<text>", **surroundings: Unpack[Surroundings]) -> Model:
    """Read a program from its text. Messages call it `name`."""
    if not isinstance(text, str):
        given = type(text).__name__
        raise TypeError(f"parse() takes a program as a str, not {given}; plp.load reads a file")
    return Model.load(Source(name, text), **surroundings)
