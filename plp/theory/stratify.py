"""From a ground program to a theory in which each atom is settled before a rule negates it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from operator import not_

from plp.ir.program import Atom, Body, Choice, GroundProgram, Literal
from plp.limits import Monitor, collector_paused
from plp.theory.theory import Outcomes, Theory, as_written


@collector_paused()
def stratify(
    ground: GroundProgram,
    monitor: Monitor,
    kept: Sequence[Literal] | None = None,
    adjustable: Collection[Choice] = (),
) -> Theory:
    """Return what the evidence and `kept` depend on, with no cycle through negation.

    Such a cycle is rewritten if every world has a two-valued model, and is an error otherwise.
    An outcome of probability zero counts as possible only if its choice is `adjustable`.
    """
    with monitor.stage("stratify") as stage:
        theory = as_written(ground, monitor, kept)
        if unstratified := list(filter(theory.negates, theory.cycles)):
            from plp.theory.negation.wellfounded import unroll_negation

            unrolled = unroll_negation(ground, unstratified, monitor, adjustable)
            theory = as_written(unrolled, monitor, kept)
        stage.figures |= {"atoms": len(theory.bodies), "cycles": len(theory.cycles)}
        return _without_impossible(theory, {choice.first for choice in adjustable})


def _without_impossible(theory: Theory, adjustable: Collection[Atom]) -> Theory:
    """Give constant rules to the outcomes that always occur, and those read that never do."""
    with_zeros = {
        choice.first: choice.probabilities
        for choice in theory.ground.choices
        if 0 in choice.probabilities and choice.first not in adjustable
    }
    if not with_zeros:
        return theory
    constants: dict[Atom, Sequence[Body]] = {}
    choices: list[Outcomes] = []
    never: list[Atom] = []
    for outcomes in theory.choices:
        if chances := with_zeros.get(outcomes[0]):
            never += compress(outcomes, map(not_, chances))
            outcomes = tuple(compress(outcomes, chances))
        if len(outcomes) == 1:
            constants[outcomes[0]] = [()]
        else:
            choices.append(outcomes)
    constants |= dict.fromkeys(filter(theory.atoms.__contains__, never), ())
    return replace(theory, bodies={**constants, **theory.bodies}, choices=choices)
