"""Answers queries on much data from arrays, and leaves the router only what is hard."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from plp.compile.arrays.marginals import easy_marginals
from plp.compile.router import Router
from plp.ground.engine import Engine
from plp.ground.questions import Question
from plp.ground.relational.bindings import Unsuited
from plp.ground.relational.questions import ground_goals
from plp.inference.answers import Answers
from plp.inference.problem import Problem
from plp.ir.program import FALSE, Observation


def answers_by_tables(
    engine: Engine, questions: Sequence[Question], router: Router, has_tables: bool
) -> Callable[[], Answers] | None:
    """Return what finishes the answers, or None if the grounder should go on a row at a time."""
    monitor, costs = router.monitor, router.costs
    with monitor.stage("whole tables") as stage:
        try:
            lineage, instances = ground_goals(engine, [x.atom for x in questions], costs)
        except (Unsuited, RecursionError):
            return None
        stage.figures |= {"atoms": len(lineage.choices), "rules": len(lineage.heads)}
    texts, queries, evidence = list[str](), [np.empty(0, np.int32)], []
    for question, (own, literals) in zip(questions, instances, strict=True):
        if question.value is None:
            texts += own
            queries.append(literals)
        elif FALSE in literals and not question.value:  # the grounder looks for a misspelling
            return None
        else:
            sign, prefix = (1, "") if question.value else (-1, "\\+")
            evidence += [
                Observation(sign * literal, prefix + text, question.clause.span)
                for text, literal in zip(own, literals.tolist(), strict=True)
            ]
    asked, seen = np.concatenate(queries), np.array([x.literal for x in evidence], np.int32)
    with monitor.stage("arrays") as stage:
        found = easy_marginals(lineage, asked, seen, costs, monitor)
        left = np.flatnonzero(np.isnan(found))
        stage.figures |= {"answered": len(asked) - len(left), "left": len(left)}
    if not has_tables and len(asked) < min(2 * len(left), costs.many_queries):
        return None  # the rewrites before grounding may help with these

    def finish() -> Answers:
        log_evidence = 0.0
        if len(left) or evidence:
            ground, literals = lineage.program(
                np.concatenate([seen, asked[left]]), questions[0].clause
            )
            given = [x._replace(literal=new) for x, new in zip(evidence, literals, strict=False)]
            hard = literals[len(seen) :]
            named = dict(zip(map(texts.__getitem__, left.tolist()), hard, strict=True))
            problem = Problem(replace(ground, queries=named, evidence=given), router)
            marginals, log_evidence = problem.marginals(hard)
            found[left] = [marginals[literal] for literal in hard]
        return Answers(zip(texts, found.tolist(), strict=True), log_evidence)

    return finish
