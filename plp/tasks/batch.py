"""The answers for many scenarios, with whatever circuits these need."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from plp.batch.counted import BatchVocabulary, Counted
from plp.batch.planning import planned
from plp.batch.results import Results, gathered, unchanged
from plp.batch.workers import answer_all
from plp.compile.router import Router
from plp.inference.arguments import Atoms, Compiler, Evidence, truth_values
from plp.inference.changes import kept_open
from plp.inference.subject import Subject, finished
from plp.ir.program import GroundProgram
from plp.ir.switches import is_switch, switched
from plp.limits import collector_paused, current_monitor
from plp.scenarios.reader import Scenarios, read_scenarios
from plp.tasks.query import query

T = TypeVar("T")


def batch(
    subject: Subject,
    scenarios: Scenarios,
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    columns: Sequence[str] | None = None,
    compiler: Compiler = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
) -> Results:
    """Do what `CompiledModel.batch` does, and compile whatever the scenarios need."""
    options: dict[str, Any] = {"columns": columns, "jobs": jobs, "scheduler": scheduler}
    pieces = stream(subject, scenarios, unchanged, queries, evidence, compiler=compiler, **options)
    return gathered(pieces)


def stream(
    subject: Subject,
    scenarios: Scenarios,
    finish: Callable[[Results], T],
    queries: Atoms = (),
    evidence: Evidence = (),
    *,
    columns: Sequence[str] | None = None,
    compiler: Compiler = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
) -> Iterator[T]:
    """Run a `batch` in bounded memory, and yield what `finish` makes of each chunk."""
    subject, monitor = subject.rewritten(keeps_facts=True), current_monitor()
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

    vocabulary = BatchVocabulary(ground, subject.predicates())
    chunks = read_scenarios(scenarios, vocabulary, columns)
    plan = planned(chunks, vocabulary, Router.named(compiler), counted)
    return answer_all(plan, vocabulary.common_queries, finish, monitor, jobs, scheduler)
