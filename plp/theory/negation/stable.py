"""The stable models of a few rules, for each setting of the atoms that they read. By clingo."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeAlias

import clingo

from plp.ir.builder import ProgramBuilder
from plp.ir.program import TRUE, Atom, Literal
from plp.limits import Monitor
from plp.theory.theory import literals_of

Setting: TypeAlias = int
"""Truth values for a list of atoms: bit `i` is that of atom `i`."""

MOST_CASES = 1 << 20
"""Settings of the inputs and outputs together that one question may have."""

_BITS_PER_COST = 29
_SECONDS_BETWEEN_CHECKS = 0.05


class TooManyCasesError(Exception):
    """A question has more than `MOST_CASES` settings."""


class StableModels:
    """The stable models of the rules for `core`, whose `inputs` are all stratified.

    If `possible_only`, the inputs take only the settings that some world gives them.
    """

    def __init__(
        self,
        program: ProgramBuilder,
        core: Collection[Atom],
        inputs: Sequence[Atom],
        monitor: Monitor,
        *,
        possible_only: bool,
    ) -> None:
        self._program, self._inputs, self._monitor = program, inputs, monitor
        every_cost = f"--opt-mode=enum,{2 << _BITS_PER_COST}"
        self._control = clingo.Control(["--project", every_cost], message_limit=0)
        self._outcomes: list[Atom] = []
        with self._control.backend() as backend:
            self._atoms: defaultdict[Atom, int] = defaultdict(backend.add_atom)
            backend.add_rule([self._atoms[TRUE]])
            if possible_only:
                self._add_causes(backend, inputs)
            else:
                backend.add_rule(self._literals(inputs), choice=True)
            self._add_rules(backend, core)

    def cases(self, outputs: Sequence[Atom]) -> dict[Setting, list[Setting]]:
        """Return for each solvable setting of the inputs those of `outputs` in its models."""
        shown, found = [*self._inputs, *outputs], defaultdict(list)
        self._show(shown)
        if 1 << len(shown) > MOST_CASES and self._solve(MOST_CASES + 1, None) > MOST_CASES:
            raise TooManyCasesError
        size = len(self._inputs)

        def note(setting: Setting) -> None:
            found[setting & (1 << size) - 1].append(setting >> size)

        self._solve(0, note)
        return found

    def outcomes_for(self, inputs: Setting) -> list[Atom]:
        """Return the outcomes of one world that gives the inputs this setting."""
        signed = (atom if inputs >> i & 1 else -atom for i, atom in enumerate(self._inputs))
        self._show(self._outcomes)
        found: list[Setting] = []
        self._solve(1, found.append, self._literals(signed))
        return [outcome for i, outcome in enumerate(self._outcomes) if found[0] >> i & 1]

    def _literals(self, literals: Iterable[Literal]) -> list[int]:
        return [self._atoms[x] if x > 0 else -self._atoms[-x] for x in literals]

    def _add_rules(self, backend: clingo.Backend, heads: Iterable[Atom]) -> None:
        for head in heads:
            for body in self._program.bodies[head]:
                backend.add_rule([self._atoms[head]], self._literals(body))

    def _add_causes(self, backend: clingo.Backend, atoms: Iterable[Atom]) -> None:
        queue, seen = list(atoms), {TRUE}
        for atom in queue:
            if atom in seen:
                continue
            if choice := self._program.choice_of.get(atom):
                seen.update(choice.outcomes)
                live = [x for x, p in zip(choice.outcomes, choice.probabilities, strict=True) if p]
                self._outcomes += live
                backend.add_rule(self._literals(live), choice=True)
                backend.add_rule([], self._literals(-outcome for outcome in live))
                backend.add_weight_rule([], 2, [(x, 1) for x in self._literals(live)])
            else:
                seen.add(atom)
                self._add_rules(backend, [atom])
                queue += map(abs, literals_of(self._program.bodies[atom]))

    def _show(self, atoms: Sequence[Atom]) -> None:
        """Tell models apart by these atoms, and spell each model's setting in its costs.

        Reading the costs is one call into the library, where reading atoms is one for each.
        """
        true, *literals = self._literals([TRUE, *atoms])
        with self._control.backend() as backend:
            backend.add_project([true, *literals])
            for start in range(0, len(literals), _BITS_PER_COST):
                digits = enumerate(literals[start : start + _BITS_PER_COST])
                weights = [(literal, 1 << place) for place, literal in digits]
                backend.add_minimize(start, [*weights, (true, 1 << _BITS_PER_COST)])

    def _solve(
        self, most: int, note: Callable[[Setting], None] | None, assumed: Sequence[int] = ()
    ) -> int:
        def read(model: clingo.Model) -> None:
            setting = 0
            for cost in model.cost:
                setting = setting << _BITS_PER_COST | cost - (1 << _BITS_PER_COST)
            assert note
            note(setting)

        self._control.configuration.solve.models = most  # type: ignore[union-attr]
        with self._control.solve(assumed, on_model=read if note else None, async_=True) as handle:
            while not handle.wait(_SECONDS_BETWEEN_CHECKS):
                self._monitor.check()
            handle.get()
        return int(self._control.statistics["summary"]["models"]["enumerated"])
