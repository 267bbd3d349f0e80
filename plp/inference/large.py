"""Turns from grounding row by row to whole tables, once a query proves to be large."""

from collections.abc import Callable

from plp.compile.router import Router
from plp.ground.analysis import CHANCE
from plp.ground.engine import Engine
from plp.ground.grounder import Grounder
from plp.ground.questions import plain_questions
from plp.ground.stored import Stored
from plp.inference.answers import Answers
from plp.inference.arguments import Atoms, Evidence
from plp.inference.subject import Subject
from plp.syntax.terms import is_ground

_LONG_CYCLE = 64


class Answered(Exception):
    """Ends a grounding whose questions have been taken over by whole tables."""

    def __init__(self, finish: Callable[[], Answers]) -> None:
        self.finish = finish


def watch_size(
    subject: Subject, queries: Atoms, evidence: Evidence, router: Router, own_queries: bool
) -> Callable[[Grounder], None]:
    """Return what to do with a new grounder, so that it raises `Answered` where that is quicker."""

    def watch(grounder: Grounder) -> None:
        engine = grounder.engine
        has_tables = any(isinstance(x.written, Stored) for x in engine.database.procedures())

        def attempt() -> None:
            asked = subject.goals(subject.or_all_nodes(queries, own_queries))
            questions = plain_questions(
                grounder, asked, subject.observed(evidence), own_queries, has_tables
            )
            observed = sum(question.value is not None for question in questions or ())
            is_worth_it = has_tables or observed < router.costs.many_observations
            if not has_tables and questions and len(questions) < router.costs.many_queries:
                is_open = not all(is_ground(question.atom) for question in questions)
                is_worth_it &= is_open or not _is_on_a_long_cycle(engine)
            if questions and observed < len(questions) and is_worth_it:
                from plp.inference.whole_tables import answers_by_tables

                if finish := answers_by_tables(engine, questions, router, has_tables):
                    grounder.spelling.check_questions()
                    raise Answered(finish)

        if "read-once" in router.compilers:
            steps = 0 if has_tables else router.costs.steps_before_tables
            engine.budget.remind(steps, attempt)

    return watch


def _is_on_a_long_cycle(engine: Engine) -> bool:
    """Return whether grounding has met an uncertain cycle, which arrays leave to the router."""
    tables = (table for table in engine.scheduler.incomplete if table.cyclic)
    return sum(bool(engine.traits(x.pattern.procedure) & CHANCE) for x in tables) > _LONG_CYCLE
