"""Draws the choices under unlikely evidence from its circuit, for worlds that run one at a time.

Evidence that reaches no random number and no endless recursion has a finite grounding, though the
program has none. Given the choices that it reads, all others keep their own probabilities.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from plp.compile.router import Router
from plp.costs import COSTS
from plp.errors import PlpError
from plp.ground.engine import Options
from plp.ground.grounder import Grounder
from plp.ground.one_world import Finding, Settled
from plp.inference.exact_worlds import ExactWorlds
from plp.inference.problem import Problem
from plp.inference.simulation import unpack
from plp.ir.program import Atom, Choice
from plp.limits import TooWideError, current_monitor, grounding_held_to
from plp.syntax.program import Program
from plp.syntax.terms import Terms, is_ground, signature

_WORLDS_AT_ONCE = 4096


def settled(
    program: Program, options: Options, findings: Sequence[Finding], rng: np.random.Generator
) -> Settled | None:
    """Return None where no finding can be grounded, or where their circuit is too large."""
    hard = [x for x in findings if sorted(x.log_likelihoods) == [-inf, 0] and is_ground(x.goal)]
    grounder, hard = _grounded(program, options, hard)
    if not grounder:
        return None
    ground, instances = grounder.finish(), grounder.engine.formula.instances.values()
    values: dict[Atom, Terms] = {first: x for own in instances for x, first in own.items()}
    outcomes = {str(x): x for choice in ground.choices for x in choice.outcomes[1:]}
    try:
        worlds = ExactWorlds(Problem(replace(ground, queries=outcomes), Router()))
        if worlds.route.rows() > COSTS.rows_for_exact_samples:
            return None
        log_probability = worlds.sampler.log_evidence
    except TooWideError:
        return None
    choices = [(choice.clause, values.get(choice.first, ())) for choice in ground.choices]
    return Settled(hard, choices, lambda n: _rows(worlds, ground.choices, n, rng), log_probability)


def _grounded(
    program: Program, options: Options, findings: list[Finding]
) -> tuple[Grounder | None, list[Finding]]:
    """Ground as many of the findings as can be. One that fails takes its predicate with it."""
    limit = current_monitor().limits.max_grounding
    while findings:
        failed = findings[0]
        try:
            with grounding_held_to(min(COSTS.steps_per_finding * (len(findings) + 40), limit)):
                grounder = Grounder(program, current_monitor(), options)
                for failed in findings:
                    grounder.add_evidence(failed.goal, failed.log_likelihoods[0] == 0)
                return grounder, findings
        except PlpError:
            current_monitor().check()
            findings = [x for x in findings if signature(x.goal) != signature(failed.goal)]
    return None, []


def _rows(
    worlds: ExactWorlds, choices: Sequence[Choice], count: int, rng: np.random.Generator
) -> Iterator[Sequence[int]]:
    """Yield for each world the position of every choice's outcome."""
    later = [(x, number, x - c.first) for number, c in enumerate(choices) for x in c.outcomes[1:]]
    for start in range(0, count, step := min(worlds.batch, _WORLDS_AT_ONCE)):
        batch = worlds.run(size := min(step, count - start), rng)
        rows = np.zeros((len(choices), size), np.int32)
        truths = unpack([batch[outcome] for outcome, _, _ in later], size)
        for (_, number, position), holds in zip(later, truths, strict=True):
            rows[number, holds] = position
        yield from (row.data for row in np.ascontiguousarray(rows.T))
