"""From a program to a model that is compiled, or to a module of PyTorch."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from plp.api.compiled_model import CompiledModel
from plp.batch.compiled_circuit import CompiledCircuit
from plp.errors import warn
from plp.inference.arguments import Atoms, Compiler, Evidence, atom_texts
from plp.inference.changes import kept_open
from plp.inference.problem import Problem
from plp.inference.subject import Subject
from plp.ir.program import FALSE, GroundProgram
from plp.ir.switches import lone_facts, switch_choices
from plp.scenarios.atoms import read_pattern
from plp.scenarios.facts import Facts
from plp.scenarios.order import in_natural_order
from plp.scenarios.vocabulary import Vocabulary
from plp.tensor import require_torch

if TYPE_CHECKING:
    from plp.tensor.function import Backend
    from plp.tensor.neural import NeuralProgram


def compile_model(
    subject: Subject,
    queries: Atoms = (),
    observable: Atoms = (),
    *,
    evidence: Evidence = (),
    adjustable: Atoms = (),
    intervenable: Atoms = (),
    compiler: Compiler = "auto",
    own_queries: bool = True,
) -> CompiledModel:
    """Return a model that answers these queries quickly, for any evidence on `observable`.

    The probability of any fact can be changed later. The heads of a disjunction can only
    leave zero, or a sum of one, if they are `adjustable`. Parameters can be changed too, and
    interventions made on plain facts, on actions and on `intervenable` atoms.
    """
    queries, observable = atom_texts(queries), atom_texts(observable)
    both = set(queries) & set(observable)
    read = subject.predicates().read
    observable, adjustable, intervenable = (
        [read(source.text).text for source in subject.goals(atoms)]
        for atoms in (observable, adjustable, intervenable)
    )
    opened = kept_open(subject, intervenable).rewritten(keeps_facts=True)
    grounded = opened.ground(queries, evidence, observable, own_queries)
    problem = _in_order(subject, grounded, [x for x in queries if x in both], observable, compiler)
    facts = Facts.of(ground := problem.ground)
    possible = [atom for atom, literal in ground.observable.items() if literal != FALSE]
    vocabulary = Vocabulary(ground.queries, dict.fromkeys(possible), (), facts)
    patterns = [pattern for pattern in map(read_pattern, observable) if not pattern.is_ground]
    for pattern in patterns:
        if not any(pattern.instances(possible)):
            warn(f"no atom matches `{pattern.shown}`")
    named = [vocabulary.changed(read_pattern(text)) for text in atom_texts(adjustable)]
    plain = {first for first, outcomes in facts.choices.items() if len(outcomes) == 2}
    free = facts.choices_of(chain(*named)) | plain | switch_choices(ground)
    needs = CompiledCircuit.needs(ground, free)
    compiled = CompiledCircuit.of(problem.compile(needs), facts, free)
    compiled = replace(compiled, lone=lone_facts(ground) & plain)
    return CompiledModel(
        compiled, [pattern.text for pattern in patterns], tuple(grounded.observable), problem
    )


def to_torch(
    subject: Subject,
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
    require_torch()
    from plp.tasks.learning.parameters import is_learnt
    from plp.tensor.labels import weigh
    from plp.tensor.neural import NeuralProgram
    from plp.tensor.neural_clauses import with_neural_clauses
    from plp.tensor.sample_circuits import SampleCircuits

    neural = with_neural_clauses(subject)
    queries, observable = atom_texts(queries), atom_texts(observable)
    # A `state_dict` without names has its parameters in the order of the written program.
    labels = (label for clause in subject.written.clauses for label in clause.labels)
    learns = any(map(is_learnt, labels))
    grounder = (neural if learns else neural.rewritten()).grounder(
        evidence, queries=queries, observable=observable, own_queries=True, weigh=weigh
    )
    problem = _in_order(subject, grounder.finish(), queries, observable, compiler)
    return NeuralProgram(
        problem,
        grounder.labels,
        networks or {},
        SampleCircuits(neural.rewritten(), evidence, compiler),
        is_general=not (queries or observable),
        samples=samples,
        rows=rows,
        log=log,
        logits=logits,
        backend=backend,
    )


def _in_order(
    subject: Subject, ground: GroundProgram, queries: Atoms, observable: Atoms, compiler: Compiler
) -> Problem:
    """Sort the instances of each pattern, since they become the columns of tensors."""
    operators = subject.predicates().operators
    asked, observed = (
        [read_pattern(goal.text, operators) for goal in subject.goals(atoms)]
        for atoms in (queries, observable)
    )
    rows = in_natural_order(ground.queries, asked)
    columns = in_natural_order(ground.observable, observed)
    return subject.problem(replace(ground, queries=rows, observable=columns), compiler)
