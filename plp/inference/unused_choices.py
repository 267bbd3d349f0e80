"""What a choice does in the worlds where it has no effect, whichever compiler made the circuit.

A circuit may make such a choice there or leave it unmade, as marginals are the same either way. The
best world and expected counts are not. So a choice with a guard gets another outcome, *idle*, which
is ruled out where the guard holds. A compiler that never makes the choice elsewhere never uses it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plp.circuit.circuit import Circuit
from plp.circuit.wiring import Values
from plp.compile.offers import Needs
from plp.inference.problem import Posterior, Problem
from plp.ir.builder import ProgramBuilder
from plp.ir.program import Atom, Body, Choice, GroundProgram, Literal, Observation
from plp.ir.rows import owners, ranges
from plp.theory.split import beyond
from plp.theory.theory import Theory


def reached_guards(theory: Theory) -> dict[Atom, list[Body]]:
    """Return by first outcome the guards of the theory's choices that not every world makes."""
    reached, guards = theory.atoms, {}
    for first, bodies in theory.ground.guards.items():
        if not reached.isdisjoint(theory.ground.choice_of[first].outcomes):
            guards[first] = [
                body for body in bodies if reached.issuperset(map(abs, body))
            ] or bodies
    return guards


def with_idle_outcomes(
    ground: GroundProgram, guards: Mapping[Atom, Sequence[Body]], strict: Collection[Atom] = ()
) -> tuple[GroundProgram, dict[Atom, Choice]]:
    """Return the program, and what each guarded choice has become: its last outcome is idle.

    That weighs 1. Where no guard holds, a `strict` choice must be idle and any other may be.
    """
    program, changed, renamed = ProgramBuilder(ground), {}, dict[Literal, Literal]()
    caused = {body[-1]: head for head, body, _ in ground.rules if body}
    broken: dict[Atom, Atom] = {}  # one for each head, which keeps the rows of a table together
    for first, bodies in guards.items():
        choice = ground.choice_of[first]
        *outcomes, idle = (program.atom() for _ in range(len(choice.probabilities) + 1))
        renamed |= {
            s * x: s * y for x, y in zip(choice.outcomes, outcomes, strict=True) for s in (1, -1)
        }
        # Idle gets no head, or the rewrites would take a lone head for the state of a disjunction.
        probabilities = (*choice.probabilities, 1.0)
        changed[first] = choice._replace(first=outcomes[0], probabilities=probabilities)
        head = min(filter(None, map(caused.get, choice.outcomes)), default=first)
        if head not in broken:
            broken[head] = program.atom()
        for body in bodies:
            program.add(broken[head], (*body, idle), choice.clause)
        if first in strict:
            wasted = program.define(
                [(-program.define(bodies, choice.clause), -idle)], choice.clause
            )
            broken[wasted] = wasted
    choices = [*(x for x in ground.choices if x.first not in changed), *changed.values()]
    evidence = [*ground.evidence, *(Observation(-atom, "", None) for atom in broken.values())]
    built = replace(program.build(), choices=choices, evidence=evidence, draws=())
    return built.renumbered(renamed), changed


class Worlds(NamedTuple):
    """A circuit whose best worlds are those of the program."""

    posterior: Posterior
    for_sums: Values
    """The weights under which its worlds add up to the probability of the evidence."""
    rest: Theory
    """What follows from a world, and so need not be read off the circuit."""
    border: list[Atom]
    """The atoms of the circuit that the rest reads."""


def compile_worlds(problem: Problem, *, runners_up: bool) -> Worlds:
    """Compile worlds that settle each choice that the questions reach and whose guard holds."""
    ground, reached = problem.theory.ground, problem.theory.atoms
    guards = reached_guards(problem.theory)
    # Kept in view, the other choices are made even where the evidence leaves them no effect.
    always: list[Literal] = [
        choice.first + choice.probabilities.index(max(choice.probabilities))
        for choice in ground.choices
        if choice.first not in guards and not reached.isdisjoint(choice.outcomes)
    ]
    # Idle outweighs every other outcome, so the best world takes it wherever it may. Its
    # runners-up must be made to, or they would repeat it with choices that have no effect.
    strict: set[Atom] = set()
    while True:
        program, changed = with_idle_outcomes(ground, guards, strict)
        own = problem.about(program)
        # A cycle is far cheaper to run on the best choices than to keep in view.
        is_run = own.theory.cycles and not guards
        rest, border = beyond(own.theory, always if is_run else [*own.theory.evidence, *always])
        posterior = own.compile(Needs(joint=[*border, *always]))
        lax = {c.outcomes[-1]: first for first, c in changed.items() if first not in strict}
        is_lax = np.isin(posterior.circuit.outcomes, list(lax))
        if not runners_up or not is_lax.any():
            return Worlds(posterior, np.where(is_lax, 0, posterior.weights), rest, border)
        strict.update(map(lax.__getitem__, posterior.circuit.outcomes[is_lax].tolist()))


class Uses:
    """Turns a circuit's gradient into how often each outcome of some choices is chosen."""

    def __init__(self, circuit: Circuit, choices: Sequence[Choice], has_idle: Sequence[bool]):
        """The last outcome of a choice that `has_idle` must be given the weight zero."""
        sizes = np.array([len(choice.probabilities) for choice in choices], np.intp)
        self._firsts, self._lasts = np.cumsum(sizes) - sizes, np.cumsum(sizes) - 1
        self._has_idle = np.array(has_idle, bool).reshape(-1, 1)
        self.owners, self.places = owners(sizes), ranges(np.zeros_like(sizes), sizes)
        """For each outcome in turn, the number of its choice, and its own number in that."""
        self.idle = self._lasts[self._has_idle[:, 0]]
        outcomes = ranges(np.array([choice.first for choice in choices], np.intp), sizes)
        self.present = np.isin(outcomes, circuit.outcomes)
        self.rows = circuit.outcomes.searchsorted(outcomes[self.present])
        """The row of the weights for each outcome that is `present` in the circuit."""

    def expected(self, gradient: Values, chances: Values, made: Values) -> Values:
        """Return the expected uses of each outcome, from the gradient at those that are present.

        Each array has a column for each case. `made` is how often each choice without an idle
        outcome is expected to be made. Making a choice where it has no effect adds the same to the
        gradient of all its outcomes.
        """
        own = np.zeros(chances.shape)
        own[self.present] = gradient
        unmade = made - np.add.reduceat(own * chances, self._firsts)
        rates = own + np.where(self._has_idle, -own[self._lasts], unmade)[self.owners]
        uses: Values = chances * np.where(rates > 1e-12 * own, rates, 0)
        return uses
