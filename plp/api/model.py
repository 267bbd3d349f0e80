"""The model, and the ways to get one."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
)

from plp import tasks
from plp.compile.router import Router
from plp.errors import FileError, Source, Span
from plp.files import FilePath, is_stored
from plp.graphical.formats import network_extension
from plp.ground.engine import Options
from plp.ground.search_path import library_file
from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    Likelihoods,
    atom_texts,
    fact_probabilities,
    fact_rows,
    is_table,
    truth_values,
)
from plp.inference.changes import Values, changed, kept_open
from plp.inference.problem import Problem
from plp.inference.subject import Subject, finished
from plp.ir.program import GroundProgram
from plp.ir.switches import is_switch, switched
from plp.limits import collector_paused, current_monitor
from plp.syntax.columns import FactTable
from plp.syntax.program import Clause, Program
from plp.syntax.reader import read_program, read_source

if TYPE_CHECKING:
    from plp.api.compiled_model import CompiledModel
    from plp.batch.results import Results
    from plp.graphical.network import Network
    from plp.scenarios.reader import Scenarios
    from plp.tasks.entropy import Divergence
    from plp.tasks.learning.fit import Fit
    from plp.tensor.function import Backend
    from plp.tensor.neural import NeuralProgram

P = ParamSpec("P")
T = TypeVar("T")

_CNF_EXTENSIONS = (".cnf", ".dimacs")
_DATA_EXTENSIONS = (".csv", ".tsv", ".jsonl", ".xlsx")


class Surroundings(TypedDict, total=False):
    """What a program may use from outside itself."""

    arguments: Sequence[object]
    """For `cmd_args/1`. A text is read as a term."""
    libraries: Sequence[str]
    """Folders in which `library(name)` is looked for, if plp has none of that name."""
    allow_python: bool
    """Whether `use_module('file.py')` may run that file."""
    predicates: Sequence[Any]
    """Functions decorated with `plp.predicate`."""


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
        if not paths:
            raise TypeError("load() needs the path of a program")
        networks = [x for x in paths if not isinstance(x, Source) and network_extension(x)]
        sources = [x if isinstance(x, Source) else _source(x) for x in paths if x not in networks]
        cnfs = [source for source in sources if source.name.lower().endswith(_CNF_EXTENSIONS)]
        options = _options(surroundings)
        program = _read([x for x in sources if x not in cnfs], Program(), options)
        program = _with_cnf(program, *cnfs) if cnfs else program
        if not networks:
            return cls(Subject(program, options))
        from plp.graphical.bayesian.to_program import network_states

        read = _networks(networks)
        return cls(Subject(program, options, read, network_states(program, read)))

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
        program = _read(sources, earlier, self._subject.options)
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

    def compile(
        self,
        queries: Atoms = (),
        observable: Atoms = (),
        *,
        evidence: Evidence = (),
        adjustable: Atoms = (),
        intervenable: Atoms = (),
        compiler: Compiler = "auto",
        own_queries: bool = True,
    ) -> "CompiledModel":
        """Return a model that answers these queries quickly, for any evidence on `observable`.

        The probability of any fact can be changed later. The heads of a disjunction can only
        leave zero, or a sum of one, if they are `adjustable`. Parameters can be changed too, and
        interventions made on plain facts, on actions and on `intervenable` atoms.
        """
        from plp.api.compiled_model import compile_model

        queries, observable = atom_texts(queries), atom_texts(observable)
        both = set(queries) & set(observable)
        read = self._subject.predicates().read
        observable, adjustable, intervenable = (
            [read(source.text).text for source in self._subject.goals(atoms)]
            for atoms in (observable, adjustable, intervenable)
        )
        subject = kept_open(self._subject, intervenable).rewritten(keeps_facts=True)
        grounded = subject.ground(queries, evidence, observable, own_queries)
        problem = self._in_order(grounded, [x for x in queries if x in both], observable, compiler)
        return compile_model(problem, observable, adjustable, tuple(grounded.observable))

    def to_torch(
        self,
        queries: Atoms = (),
        observable: Atoms = (),
        *,
        networks: Mapping[str, Any] | None = None,
        evidence: Evidence = (),
        samples: Iterable[Mapping[str, Any]] = (),
        rows: int | None = None,
        log: bool = False,
        logits: bool = False,
        compiler: Compiler = "auto",
        backend: "Backend" = "auto",
    ) -> "NeuralProgram":
        """Return a module whose `nn(...)` labels call `networks`, and whose `t(_)` are learnt."""
        from plp.tensor import require_torch

        require_torch()
        from plp.tensor.labels import is_learnt, weigh
        from plp.tensor.neural import NeuralProgram
        from plp.tensor.neural_clauses import with_neural_clauses
        from plp.tensor.sample_circuits import SampleCircuits

        subject = with_neural_clauses(self._subject)
        queries, observable = atom_texts(queries), atom_texts(observable)
        # A `state_dict` without names has its parameters in the order of the written program.
        labels = (label for clause in self._subject.written.clauses for label in clause.labels)
        learns = any(map(is_learnt, labels))
        grounder = (subject if learns else subject.rewritten()).grounder(
            evidence, queries=queries, observable=observable, own_queries=True, weigh=weigh
        )
        problem = self._in_order(grounder.finish(), queries, observable, compiler)
        return NeuralProgram(
            problem,
            grounder.labels,
            networks or {},
            SampleCircuits(subject.rewritten(), evidence, compiler),
            is_general=not (queries or observable),
            samples=samples,
            rows=rows,
            log=log,
            logits=logits,
            backend=backend,
        )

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
        """Do what `CompiledModel.batch` does, and compile whatever the scenarios need."""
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
        """Run a `batch` in bounded memory, and yield what `finish` makes of each chunk."""
        from plp.batch.counted import Counted
        from plp.batch.planning import planned
        from plp.batch.workers import answer_all
        from plp.scenarios.reader import read_scenarios
        from plp.scenarios.vocabulary import ProgramVocabulary
        from plp.tasks.query import query

        subject, monitor = self._subject.rewritten(keeps_facts=True), current_monitor()
        common, seen = subject.or_all_nodes(queries), truth_values(evidence)
        counted = Counted(subject, common, seen, query)

        @collector_paused()
        def ground(asked: Sequence[str], observed: Sequence[str]) -> GroundProgram:
            done = [switched(text) for text in asked if is_switch(text)]
            asked = [text for text in asked if not is_switch(text)]
            if compiler == "auto" and not done and (outline := counted.outline(asked, observed)):
                return outline
            grounder = kept_open(subject, done).grounder(seen, queries=common, own_queries=True)
            return finished(subject.with_scenarios(grounder, asked, observed))

        vocabulary = ProgramVocabulary(ground, subject.predicates())
        chunks = read_scenarios(scenarios, vocabulary, columns)
        plan = planned(chunks, vocabulary, Router.named(compiler), counted)
        return answer_all(plan, vocabulary.common_queries, finish, monitor, jobs, scheduler)

    def _in_order(
        self, ground: GroundProgram, queries: Atoms, observable: Atoms, compiler: Compiler
    ) -> Problem:
        """Sort the instances of each pattern, since they become the columns of tensors."""
        from plp.scenarios.atoms import read_pattern
        from plp.scenarios.order import in_natural_order

        operators = self._subject.predicates().operators
        asked, observed = (
            [read_pattern(goal.text, operators) for goal in self._subject.goals(atoms)]
            for atoms in (queries, observable)
        )
        rows = in_natural_order(ground.queries, asked)
        columns = in_natural_order(ground.observable, observed)
        return self._subject.problem(replace(ground, queries=rows, observable=columns), compiler)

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


def import_network(path: FilePath, *evidence: FilePath) -> str:
    """Return a program's text for a BIF, XMLBIF, Hugin, XDSL or UAI file, perhaps gzipped.

    `evidence` are its `.evid` or `.inst` files.
    """
    from plp.graphical.bayesian.to_program import write_program

    network, *others = _networks([path, *evidence])
    if others:
        raise FileError("only one network can be imported", hint="evidence ends in .evid or .inst")
    return "".join(write_program(network))


def _options(surroundings: Surroundings) -> Options:
    known = Surroundings.__annotations__
    if unknown := [name for name in surroundings if name not in known]:
        raise TypeError(f"there is no argument `{unknown[0]}`, only {', '.join(known)}")
    for name in "arguments", "libraries":
        if isinstance(surroundings.get(name), str):
            raise TypeError(f"`{name}` is a list of str, not one str")
    return Options(**surroundings)


def _read(sources: Sequence[Source], earlier: Program, options: Options) -> Program:
    library = partial(library_file, options.libraries)
    return read_program(sources, current_monitor(), earlier, library)


def _source(path: FilePath) -> Source:
    name = os.fspath(path)
    if is_stored(name):
        message = f"this needs the program, and `{name}` is a stored circuit"
        raise FileError(message, hint="give the files that it was compiled from")
    if name.lower().endswith(_DATA_EXTENSIONS):
        hint = "cases come after the program, as in `plp batch MODEL CASES`; csv_load/2 reads facts"
        raise FileError(f"`{name}` is data, not a program", hint=hint)
    if ("::" in name or ":-" in name) and not os.path.exists(name):
        hint = "give a program's text to plp.parse, or on standard input as the file `-`"
        raise FileError("this is the text of a program, not the name of a file", hint=hint)
    return read_source(name)


def _with_cnf(program: Program, source: Source, *others: Source) -> Program:
    from plp.theory.cnf.dimacs import read_dimacs
    from plp.theory.cnf.to_program import cnf_clauses

    if others:
        raise FileError(f"`{others[0].name}` is a second CNF, and a model can hold only one")
    with (monitor := current_monitor()).stage("parse"):
        return program.extended(cnf_clauses(read_dimacs(source, monitor), Span(source, 0)))


def _networks(paths: list[FilePath]) -> list["Network"]:
    from plp.graphical.formats.reading import read_networks

    return read_networks(paths, current_monitor())
