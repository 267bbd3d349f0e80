"""The most probable worlds given the evidence. A rule whose body is false adds no factor."""

from dataclasses import replace

import numpy as np

from plp.circuit.best import Scored, best_worlds
from plp.circuit.top_down import log_total, summed
from plp.compile.router import compile_program
from plp.inference.arguments import Compiler
from plp.inference.simulation import Simulator, pack, unpack
from plp.inference.unused_choices import guards_of, with_idle_outcomes
from plp.inference.worlds import Ranking, check_count, ranking, shown_atoms
from plp.ir.program import Atom, Choice, GroundProgram
from plp.limits import Monitor
from plp.tasks.cones import beyond, numbered, reached_atoms
from plp.tasks.query import impossible_evidence
from plp.theory.stratify import stratify


def most_probable_worlds(
    ground: GroundProgram, monitor: Monitor, compiler: Compiler, k: int = 1, full: bool = False
) -> Ranking:
    """A world settles each choice that the questions depend on and whose body holds in it."""
    check_count("k", k)
    shown = shown_atoms(ground, full)
    ground = replace(ground, queries=shown, observable={})
    stratified = stratify(ground, monitor)
    reached = reached_atoms(ground)
    guards = guards_of(ground, reached)
    # Kept in view, the other choices are made even where the evidence leaves them no effect.
    always = {
        str(choice.first): _likeliest(choice)
        for choice in ground.choices
        if choice.first not in guards and not reached.isdisjoint(choice.outcomes)
    }
    # Idle outweighs every other outcome, so the best world takes it wherever it may. Its
    # runners-up must be made to, or they would repeat it with choices that have no effect.
    strict: set[Atom] = set(guards) if k > 1 and compiler == "sdd" else set()
    while True:
        program, changed = with_idle_outcomes(stratified.ground, guards, strict)
        ordered = stratify(replace(program, observable=always), monitor)
        whole = ordered.whole()
        # What neither the evidence nor a choice depends on follows from the world that is found.
        rest, border = beyond(whole, [*whole.evidence, *always.values()])
        program = replace(program, queries=numbered(border), observable=always)
        ordered = replace(ordered, ground=program)
        circuit = compile_program(ordered, monitor, compiler=compiler, joint=True)
        used = set(circuit.outcomes.tolist())
        lax = {c.outcomes[-1]: first for first, c in changed.items() if first not in strict}
        if k == 1 or used.isdisjoint(lax):
            break
        strict.update(lax[idle] for idle in used.intersection(lax))
    with monitor.stage("evaluate"):
        weights = circuit.weights(program.choices)
        for_sums = np.where(np.isin(circuit.outcomes, list(lax)), 0, weights)
        log_evidence = log_total(summed(circuit, for_sums, monitor))
        if log_evidence == -np.inf:
            raise impossible_evidence(stratified, monitor)
        found = best_worlds(circuit, weights, {}, border, k, monitor)
        truths = np.array([world.truths for world in found], bool).T
        given = dict(zip(border, map(pack, truths), strict=True))
        batch = Simulator(rest, {}, monitor).run(len(found), np.random.default_rng(0), given)
        values = unpack([batch[literal] for literal in shown.values()], len(found)).T.tolist()
    return ranking(shown, map(Scored, (world.score for world in found), values), log_evidence)


def _likeliest(choice: Choice) -> Atom:
    return choice.first + choice.probabilities.index(max(choice.probabilities))
