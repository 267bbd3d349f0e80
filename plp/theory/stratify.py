"""From a ground program to a theory in which each atom is settled before a rule negates it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress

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
    """Turn the outcomes that never occur, or always do, into atoms with constant rules."""
    with_zeros = {
        first: chances
        for first, chances, _, _ in theory.ground.choices
        if 0.0 in chances and first not in adjustable
    }
    if not with_zeros:
        return theory
    constants: dict[Atom, Sequence[Body]] = {}
    choices: list[Outcomes] = []
    read = theory.atoms
    for outcomes in theory.choices:
        chances = with_zeros.get(outcomes[0])
        if chances and chances.index(0.0) == len(chances) - 1 and outcomes[-1] not in read:
            outcomes = outcomes[:-1]  # the usual case: the heads leave nothing for "no head"
        elif chances:
            constants.update((x, ()) for x, p in zip(outcomes, chances, strict=True) if not p)
            outcomes = tuple(compress(outcomes, chances))
        if len(outcomes) == 1:
            constants[outcomes[0]] = [()]
        else:
            choices.append(outcomes)
    return replace(theory, bodies={**constants, **theory.bodies}, choices=choices)
