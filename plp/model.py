"""A program, and what can be asked of it. Each method imports its task when it is called."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from plp.answers import Answers
from plp.arguments import (
    Atoms,
    Compiler,
    Evidence,
    Likelihoods,
    atom_sources,
    atom_texts,
    checked_compiler,
    evidence_sources,
    fact_rows,
)
from plp.errors import FileError, PlpWarning, Source
from plp.files import FilePath, is_stored
from plp.graphical.formats import network_extension
from plp.ground.engine import Options
from plp.ground.grounder import Grounder, ground
from plp.ground.program import GroundProgram
from plp.limits import collector_paused
from plp.scope import current_monitor
from plp.syntax.program import Program
from plp.syntax.reader import read_program, read_source

if TYPE_CHECKING:
    from plp.algebra.kinds import Kind
    from plp.algebra.layered import LayeredCircuit
    from plp.batch.results import Results
    from plp.compile.sdd.export import SddExport
    from plp.compiled import CompiledModel
    from plp.graphical.bayesian.export import NetworkExport
    from plp.graphical.chain_graph import ChainGraph
    from plp.graphical.dependencies import Marginals
    from plp.graphical.drawing import Drawing
    from plp.graphical.network import Network
    from plp.ground.formula import Weigher
    from plp.scenarios.reader import Scenarios
    from plp.scenarios.vocabulary import ProgramVocabulary
    from plp.syntax.states import States
    from plp.tasks.analysis import Analysis
    from plp.tasks.approximate import Estimates
    from plp.tasks.count import Counts
    from plp.tasks.credal import Bounds
    from plp.tasks.decide import Strategy
    from plp.tasks.explain import Explanation
    from plp.tasks.information import Divergence
    from plp.tasks.learn import Fit
    from plp.tasks.moments import Moments
    from plp.tasks.polynomial import Polynomial
    from plp.tasks.sample import Samples
    from plp.tasks.suggest import Suggestion
    from plp.tasks.worlds import Ranking
    from plp.tensor.function import Backend
    from plp.tensor.neural import NeuralProgram

T = TypeVar("T")


class Surroundings(TypedDict, total=False):
    """What a program may use from outside itself."""

    arguments: Sequence[str]
    """For `cmd_args/1`."""
    allow_python: bool
    """Whether `use_module('file.py')` may run that file."""
    predicates: Sequence[Any]
    """Functions decorated with `plp.predicate`."""


def load(*paths: FilePath | Source, **surroundings: Unpack[Surroundings]) -> "Model | Any":
    """Read files that together form one program. A `.plpc` file gives a `CompiledModel`.

    A Bayesian network's file counts as the program that `import_network` makes of it.
    """
    if stored := [path for path in paths if not isinstance(path, Source) and is_stored(path)]:
        from plp.compiled import CompiledModel

        if len(paths) > 1:
            hint = "compile all the files together, or give evidence and queries with -e and -q"
            raise FileError(f"nothing can be added to the stored circuit `{stored[0]}`", hint=hint)
        return CompiledModel.load(stored[0])
    networks = [path for path in paths if not isinstance(path, Source) and network_extension(path)]
    sources = [x if isinstance(x, Source) else read_source(x) for x in paths if x not in networks]
    program = read_program(sources, current_monitor())
    return Model(program, Options(**surroundings), list(map(_read_network, networks)))


def _read_network(path: FilePath) -> "Network":
    from plp.graphical.formats.reading import read_network

    return read_network(path, current_monitor())


def import_network(path: FilePath) -> str:
    """The text of a program for a BIF, XMLBIF, Hugin, XDSL or UAI file, which may be gzipped."""
    from plp.graphical.bayesian.converse import write_program

    return "".join(write_program(_read_network(path)))


def parse(text: str, name: str = "<text>", **surroundings: Unpack[Surroundings]) -> "Model":
    """Read a program from its text. Messages call it `name`."""
    return Model(read_program([Source(name, text)], current_monitor()), Options(**surroundings))


def _subquery(program: GroundProgram) -> dict[str, float]:
    from plp.tasks.subquery import answer_subquery

    return answer_subquery(program, current_monitor())


class Model:
    """A program that has been read. It never changes, and can be asked any number of things.

    Queries and evidence given to a method are added to the program's own.
    """

    def __init__(
        self, program: Program, options: Options | None = None, networks: Sequence["Network"] = ()
    ) -> None:
        self._options = options or Options()
        self._written, self._networks = program, networks
        self.states: States | None = None
        """The nodes and their states, if it was read from a Bayesian network."""
        if networks:
            from plp.graphical.bayesian.loading import network_states

            self.states = network_states(program, networks)

    @cached_property
    def program(self) -> Program:
        if not self._networks:
            return self._written
        from plp.graphical.bayesian.loading import with_networks

        return with_networks(self._written, self._networks, current_monitor())

    @property
    def options(self) -> Options:
        """For the grounder. What the program writes goes to `sys.stdout`."""
        return self._options._replace(output=sys.stdout, infer=_subquery)

    def grounder(self, weigh: "Weigher | None" = None) -> Grounder:
        """For a task that grounds goal by goal, or gives the labels a meaning of its own."""
        return Grounder(self.program, current_monitor(), self.options._replace(weigh=weigh))

    def query_sources(self, queries: Atoms, name: str = "<query>") -> list[Source]:
        """For a grounder. The states of a network are found as people spell them."""
        sources = atom_sources(queries, name)
        return list(map(self.states.checked, sources)) if self.states else sources

    def evidence_sources(self, evidence: Evidence) -> list[tuple[Source, bool]]:
        pairs, states = evidence_sources(evidence), self.states
        return (
            [(states.checked(x, observed=True), value) for x, value in pairs] if states else pairs
        )

    def _or_all_nodes(self, queries: Atoms, own_queries: bool) -> list[str]:
        texts = atom_texts(queries)
        return texts or (list(self.states.default_queries) if self.states and own_queries else [])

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
            queries=self.query_sources(self._or_all_nodes(queries, own_queries)),
            evidence=self.evidence_sources(evidence),
            observable=self.query_sources(observable, "<observable>"),
            own_queries=own_queries,
            options=self.options,
        )

    def ground_whole(
        self, queries: Atoms = (), evidence: Evidence = (), *, all_heads: bool = False
    ) -> GroundProgram:
        """Like `ground`, but with no query at all, every uncertain atom is made observable."""
        from plp.ground.whole import ground_whole

        asked, observed = self.query_sources(queries), self.evidence_sources(evidence)
        program, monitor, options = self.program, current_monitor(), self.options
        return ground_whole(program, monitor, asked, observed, options=options, all_heads=all_heads)

    @collector_paused()
    def query(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        virtual_evidence: Likelihoods | None = None,
        compiler: Compiler = "auto",
        own_queries: bool = True,
    ) -> Answers:
        """The exact probability of each query, given the evidence."""
        from plp.tasks.marginals import answer

        model = self.with_virtual_evidence(virtual_evidence) if virtual_evidence else self
        queries = self._or_all_nodes(queries, own_queries)
        evidence = evidence if isinstance(evidence, Mapping) else atom_texts(evidence)
        is_network = len(model._networks) == 1 and model._written == Program()
        if is_network and queries and checked_compiler(compiler) != "sdd":
            from plp.tasks.networks import answer_network

            question = self.query_sources(queries), self.evidence_sources(evidence)
            if found := answer_network(model._networks[0], *question, current_monitor()):
                return Answers(found.answers, found.log_evidence)
        grounded = model.ground(queries, evidence, own_queries=own_queries)
        if not grounded.queries:
            _warn_of_no_query()
        marginals = answer(grounded, current_monitor(), checked_compiler(compiler))
        return Answers(marginals.answers, marginals.log_evidence)

    def bounds(
        self, queries: Atoms = (), evidence: Evidence = (), *, compiler: Compiler = "auto"
    ) -> dict[str, "Bounds"]:
        """Each query's lower and upper probability over stable models: the credal semantics."""
        from plp.tasks.credal import credal_bounds

        def ground(program: Program, observable: Sequence[str]) -> GroundProgram:
            return self._with(program).ground(queries, evidence, observable=observable)

        bounds = credal_bounds(ground, self.program, current_monitor(), checked_compiler(compiler))
        if not bounds:
            _warn_of_no_query()
        return bounds

    def approximate(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        tolerance: float = 0.005,
        samples: int = 10_000_000,
        seed: int | None = 0,
    ) -> "Estimates":
        """Estimates with confidence intervals, by sampling: for what is too wide to compile."""
        from plp.tasks.approximate import estimate

        grounded = self.ground(queries, evidence)
        if not grounded.queries:
            _warn_of_no_query()
        return estimate(grounded, current_monitor(), tolerance, samples, seed)

    def mpe(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        k: int = 1,
        full: bool = False,
        compiler: Compiler = "auto",
    ) -> "Ranking":
        """The `k` most probable worlds, by the queries; with none, or `full`, by all atoms."""
        from plp.tasks.mpe import most_probable_worlds

        grounded = self.ground_whole(queries, evidence)
        return most_probable_worlds(
            grounded, current_monitor(), checked_compiler(compiler), k, full
        )

    def map(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        k: int = 1,
        compiler: Compiler = "auto",
    ) -> "Ranking":
        """The `k` most probable joint values of the queries, with all else summed out."""
        from plp.tasks.map import most_probable_values

        grounded = self.ground(queries, evidence)
        if not grounded.queries:
            _warn_of_no_query()
        return most_probable_values(grounded, current_monitor(), checked_compiler(compiler), k)

    def sample(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        n: int = 1,
        seed: int | None = None,
        full: bool = False,
        compiler: Compiler = "auto",
    ) -> "Samples":
        """`n` exact samples of the queries; with none, or `full`, of all atoms."""
        from plp.tasks.sample import draw_samples, joined

        grounded, monitor = self.ground_whole(queries, evidence), current_monitor()
        return joined(draw_samples(grounded, monitor, checked_compiler(compiler), n, seed, full))

    def learn(
        self,
        examples: "Scenarios",
        *,
        columns: Sequence[str] | None = None,
        compiler: Compiler = "auto",
        **settings: Any,
    ) -> "Fit":
        """Fit the `t` labels. Settings: iterations, tolerance, pseudo_count, restarts and seed."""
        from plp.scenarios.atoms import Predicates
        from plp.tasks.examples import read_examples
        from plp.tasks.learn import Settings, learn
        from plp.tasks.parameters import weigh_learnt

        def grounder(observed: Sequence[str]) -> Grounder:
            return self._observing((), weigh_learnt, observed)

        monitor, predicates = current_monitor(), Predicates.of(self.program, self.states)
        data = read_examples(grounder, predicates, examples, columns, monitor)
        return learn(self.program, data, monitor, checked_compiler(compiler), Settings(**settings))

    def decide(self, evidence: Evidence = (), *, compiler: Compiler = "auto") -> "Strategy":
        """The values of the `?::` decisions that give the highest expected utility."""
        from plp.tasks.decide import decide, weigh_decisions, with_declared_decisions

        model = self._with(with_declared_decisions(self.program))
        grounder = model._observing(evidence, weigh_decisions)
        return decide(grounder, current_monitor(), checked_compiler(compiler))

    def explain(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        k: int = 3,
        compiler: Compiler = "auto",
    ) -> dict[str, "Explanation"]:
        """For these atoms, or else the program's queries: `k` proofs, and the labels' influence."""
        from plp.tasks.explain import explain

        queries = atom_texts(queries)
        grounded = self.ground(queries, evidence, own_queries=not queries)
        if not grounded.queries:
            _warn_of_no_query()
        return explain(grounded, current_monitor(), checked_compiler(compiler), k)

    def count(
        self, atoms: Atoms, evidence: Evidence = (), *, compiler: Compiler = "auto"
    ) -> "Counts":
        """The distribution of how many of these atoms are true, given the evidence."""
        from plp.tasks.count import count

        return count(
            self._ground_atoms(atoms, evidence), current_monitor(), checked_compiler(compiler)
        )

    def given_count(
        self,
        atoms: Atoms,
        count: int,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        compiler: Compiler = "auto",
    ) -> Answers:
        """The probability of these atoms and the queries, if exactly `count` of the atoms hold."""
        from plp.tasks.count import given

        grounded = self._ground_atoms(atoms, evidence, queries, own_queries=True)
        return given(grounded, count, current_monitor(), checked_compiler(compiler))

    def suggest(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        among: Atoms,
        compiler: Compiler = "auto",
    ) -> list["Suggestion"]:
        """What to observe next, to learn most about these atoms, or else the program's queries."""
        from plp.tasks.suggest import suggest

        queries = atom_texts(queries)
        grounded = self._ground_atoms(among, evidence, queries, own_queries=not queries)
        return suggest(grounded, current_monitor(), checked_compiler(compiler))

    def entropy(
        self, queries: Atoms = (), evidence: Evidence = (), *, compiler: Compiler = "auto"
    ) -> float:
        """In nats, of the worlds that `mpe` ranks, given the evidence."""
        from plp.tasks.information import entropy

        return entropy(
            self.ground_whole(queries, evidence), current_monitor(), checked_compiler(compiler)
        )

    def divergence(
        self,
        other: "Model | None" = None,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        other_evidence: Evidence = (),
        compiler: Compiler = "auto",
    ) -> "Divergence":
        """Of these worlds from those of the same program with other probabilities or evidence."""
        from plp.tasks.information import divergence, mentioned

        settings = (self, evidence), (other or self, other_evidence)
        shared = mentioned(model.ground_whole(queries, seen) for model, seen in settings)
        ours, theirs = (model._ground_after(shared, seen) for model, seen in settings)
        return divergence(ours, theirs, current_monitor(), checked_compiler(compiler))

    def utility(self, evidence: Evidence = (), *, compiler: Compiler = "auto") -> "Moments":
        """The mean and the variance of the total `utility/2`, given the evidence."""
        from plp.tasks.moments import total_utility

        return total_utility(
            self._observing(evidence), current_monitor(), checked_compiler(compiler)
        )

    def polynomial(
        self,
        atoms: Atoms,
        evidence: Evidence = (),
        *,
        kind: "Kind" = "generating",
        compiler: Compiler = "auto",
    ) -> "Polynomial":
        """One of the four polynomials of these atoms' joint distribution, given the evidence."""
        from plp.tasks.polynomial import Polynomial

        return Polynomial(self._ground_atoms(atoms, evidence), kind, checked_compiler(compiler))

    def circuit(
        self,
        atoms: Atoms,
        evidence: Evidence = (),
        *,
        vtree: Any = None,
        compiler: Compiler = "auto",
    ) -> "LayeredCircuit":
        """These atoms' joint distribution given the evidence, for the products of `plp.algebra`.

        A `vtree` is "linear", "balanced", nested pairs of atoms, or another circuit's `regions`.
        """
        from plp.tasks.polynomial import atom_circuit

        grounded = self._ground_atoms(atoms, evidence)
        return atom_circuit(grounded, vtree, current_monitor(), checked_compiler(compiler))

    def _ground_atoms(
        self, atoms: Atoms, evidence: Evidence, queries: Atoms = (), own_queries: bool = False
    ) -> GroundProgram:
        from plp.tasks.joint import ground_atoms

        sources = self.query_sources(atoms, "<atoms>"), self.query_sources(queries)
        return ground_atoms(self._observing(evidence), *sources, own_queries=own_queries)

    def _ground_after(self, goals: Iterable[Source], evidence: Evidence) -> GroundProgram:
        grounder = self.grounder()
        for goal in goals:
            grounder.add_query(goal)
        grounder.add_own(queries=False)
        for source, value in self.evidence_sources(evidence):
            grounder.add_evidence(source, value)
        return grounder.finish()

    def _observing(
        self, evidence: Evidence, weigh: "Weigher | None" = None, observable: Atoms = ()
    ) -> Grounder:
        """A grounder that has all the evidence, and none of the program's queries."""
        grounder = self.grounder(weigh)
        grounder.add_own(queries=False)
        for source, value in self.evidence_sources(evidence):
            grounder.add_evidence(source, value)
        for source in self.query_sources(observable, "<observable>"):
            grounder.add_observable(source)
        return grounder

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
        from plp.scenarios.atoms import Predicates

        read = Predicates.of(self.program, self.states).read
        observable, adjustable = (
            [read(source.text).text for source in self.query_sources(atoms)]
            for atoms in (observable, adjustable)
        )
        grounded = self.ground(queries, evidence, observable=observable, own_queries=own_queries)
        return compile_model(grounded, observable, adjustable, checked_compiler(compiler))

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

        grounder = self.grounder(weigh)
        grounder.add_own()
        for source in self.query_sources(queries):
            grounder.add_query(source)
        for source, value in self.evidence_sources(evidence):
            grounder.add_evidence(source, value)
        for source in self.query_sources(observable, "<observable>"):
            grounder.add_observable(source)
        options: dict[str, Any] = {"log": log, "compiler": checked_compiler(compiler)}
        grounded, labels = grounder.finish(), grounder.labels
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

        queries = self._or_all_nodes(queries, own_queries)
        evidence = evidence if isinstance(evidence, Mapping) else atom_texts(evidence)

        def grounder(asked: Sequence[str], observed: Sequence[str]) -> GroundProgram:
            more = [*queries, *asked]
            return self.ground(more, evidence, observable=observed, own_queries=own_queries)

        return ProgramVocabulary(grounder, Predicates.of(self.program, self.states))

    def with_facts(
        self, name: str, rows: Iterable[Any], probabilities: Iterable[float] | None = None
    ) -> "Model":
        """A new model, with a fact for each row of arguments: tuples, an array or a data frame."""
        from plp.syntax.values import make_facts

        return self._with(self.program.extended(make_facts(name, fact_rows(rows), probabilities)))

    def with_virtual_evidence(self, likelihoods: Likelihoods) -> "Model":
        """A new model, with a noisy observation of each atom: its likelihood if true, if false."""
        from plp.ground.virtual import virtual_clauses

        goals = self.query_sources(list(likelihoods), "<virtual evidence>")
        clauses = virtual_clauses(self.program, goals, likelihoods.values())
        return self._with(self.program.extended(clauses))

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

    def export_bn(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        literal: bool = False,
        marginals: bool = False,
    ) -> "NetworkExport":
        """The Bayesian network of an acyclic program, to `save` or to show in a notebook."""
        from plp.graphical.bayesian.build import build_network
        from plp.graphical.bayesian.export import NetworkExport, draw_network

        grounded = self._as_written(queries, evidence, all_heads=not literal)
        network = build_network(grounded, current_monitor(), literal=literal)
        return NetworkExport(network, draw_network(network, grounded, _bars(grounded, marginals)))

    def export_graph(
        self, queries: Atoms = (), evidence: Evidence = (), *, marginals: bool = False
    ) -> "Drawing":
        """The ground dependency graph, to `save` or to show in a notebook."""
        from plp.graphical.dependencies import dependency_graph

        grounded = self._as_written(queries, evidence, certain_too=True)
        return dependency_graph(grounded, current_monitor(), _bars(grounded, marginals))

    def export_chain_graph(
        self, queries: Atoms = (), evidence: Evidence = (), *, marginals: bool = False
    ) -> "ChainGraph":
        """The graph of the completion and the loop formulas, with its factors."""
        from plp.graphical.chain_graph import ChainGraph

        grounded = self._as_written(queries, evidence, all_heads=True)
        return ChainGraph(grounded, current_monitor(), _bars(grounded, marginals))

    def analyze(
        self, queries: Atoms = (), evidence: Evidence = (), *, formulas: bool = False
    ) -> "Analysis":
        """What kind of program this is, and what answering it is predicted to cost."""
        from plp.tasks.analysis import analyze

        def ground(program: Program) -> GroundProgram:
            return self._with(program).ground_whole(queries, evidence)

        return analyze(ground, self.program, current_monitor(), with_formulas=formulas)

    def _as_written(
        self, queries: Atoms, evidence: Evidence, all_heads: bool = False, certain_too: bool = False
    ) -> GroundProgram:
        from plp.graphical.twins import without_twins
        from plp.tasks.variants import with_cycles_kept

        def ground(program: Program) -> GroundProgram:
            return self._with(program).ground_whole(queries, evidence, all_heads=all_heads)

        kept = with_cycles_kept(ground, self.program, certain_too=certain_too)
        return without_twins(kept or ground(self.program), current_monitor())

    def _with(self, program: Program) -> "Model":
        model = copy(self)
        model.program, model._networks = program, ()
        return model


def _bars(grounded: GroundProgram, wanted: bool) -> "Marginals | None":
    from plp.tasks.pictures import atom_marginals

    return (lambda atoms: atom_marginals(grounded, atoms, current_monitor())) if wanted else None


def _warn_of_no_query() -> None:
    hint = "add a clause such as `query(alarm).`, or ask with -q ATOM"
    warnings.warn(PlpWarning("the program has no query", hint=hint), stacklevel=3)
