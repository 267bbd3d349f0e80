"""Cycles through negation that no world leaves undefined, rewritten as stratified rules.

The well-founded model is the limit of two bounds: the atoms that are certainly true, and those that
possibly are. Each round of tightening them becomes two copies of the component's rules. A SAT
solver says after how many rounds the bounds meet in every world, or finds a world where they never
do. The component's own rules then negate the copies, which are settled before them.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import count

from plp.errors import LimitError
from plp.graphs import strongly_connected
from plp.ir.builder import ProgramBuilder
from plp.ir.program import FALSE, TRUE, Atom, Choice, GroundProgram, Literal
from plp.limits import Monitor
from plp.theory.cnf.clauses import CnfBuilder, CnfLiteral
from plp.theory.cnf.loops import add_completion, founded_model
from plp.theory.cnf.sat import Model, open_solver
from plp.theory.negation.errors import undefined_error
from plp.theory.theory import literals_of

_MOST_COPIED_RULES = 1_000_000
_Bound = dict[Atom, Literal]


def unroll_negation(
    ground: GroundProgram,
    components: Sequence[Sequence[Atom]],
    monitor: Monitor,
    adjustable: Collection[Choice] = (),
) -> GroundProgram:
    """Rewrite the program without negation inside `components`, which come dependencies first.

    Worlds of probability zero may be undefined, unless they choose among `adjustable` outcomes.
    """
    program = ProgramBuilder(ground)
    revivable = {choice.first for choice in adjustable}
    for component in components:
        settled = _Unrolling(ground, program, component, revivable, monitor).settle()
        for head in component:
            rules = program.rules(head)
            del program.bodies[head], program.clauses[head]
            for body, clause in rules:
                program.add(head, (-settled[-x] if -x in settled else x for x in body), clause)
    return program.build()


class _Unrolling:
    def __init__(
        self,
        ground: GroundProgram,
        program: ProgramBuilder,
        component: Sequence[Atom],
        revivable: Collection[Atom],
        monitor: Monitor,
    ) -> None:
        self._ground, self._program, self._monitor = ground, program, monitor
        self._component, self._revivable = component, revivable
        self._certain: _Bound = dict.fromkeys(component, FALSE)
        self._possible: _Bound = dict.fromkeys(component, TRUE)
        self._cnf = CnfBuilder()
        self._cnf.atoms[TRUE] = self._cnf.true
        self._encoded = {TRUE}
        self._below: list[Atom] = []
        self._cycles = [self._below]
        """Where a model of the completion may hold unfounded atoms."""
        self._choices: list[Choice] = []
        read = {x: None for atom in component for x in literals_of(program.bodies[atom])}
        self._negated = [atom for atom in component if -atom in read]
        self._frontier = [abs(x) for x in read if abs(x) not in self._certain]
        """What is read but not yet encoded. The solver takes it to be free, until that matters."""

    def settle(self) -> _Bound:
        """Return for each atom that the component negates a stratified atom equal to it."""
        cnf, bodies = self._cnf, self._program.bodies
        self._look_deeper(1)
        with open_solver(cnf, self._monitor) as solver:
            for changes in self._rounds():
                gaps = (cnf.body((self._possible[a], -self._certain[a])) for a in self._negated)
                unsettled = cnf.any_of(gaps)
                stuck = cnf.all_of((unsettled, -cnf.any_of(changes)))
                depths = (1 << exponent for exponent in count())
                while world := founded_model(bodies, self._cycles, solver, [stuck]):
                    if not self._frontier:
                        chosen = self._outcomes(world)
                        assumed = [-stuck, *map(cnf.literal, chosen)]
                        founded_model(bodies, self._cycles, solver, assumed)
                        core = solver.core()
                        raise self._undefined(world, [x for x in chosen if cnf.literal(x) in core])
                    self._look_deeper(next(depths))
                if not founded_model(bodies, self._cycles, solver, [unsettled]):
                    return {atom: self._certain[atom] for atom in self._negated}
        raise LimitError(
            f"a cycle through negation over {len(self._component):,} atoms does not settle within"
            f" {_MOST_COPIED_RULES:,} copies of its rules",
            self._program.clauses[self._negated[0]][0].span,
            hint="break the cycle, for instance with an argument that counts steps",
        )

    def _rounds(self) -> Iterator[list[CnfLiteral]]:
        """Tighten the bounds, and yield what holds where one of them moved.

        Each block reads the newest bounds. Sweeping back and forth settles a path in two rounds.
        """
        bodies, inside = self._program.bodies, self._certain
        needs = {a: [x for x in literals_of(bodies[a]) if x in inside] for a in self._component}
        found = {atom: place for place, atom in enumerate(self._component)}
        blocks = strongly_connected(self._component, needs.__getitem__)
        blocks.sort(key=lambda block: found[block[0]])
        size = 2 * sum(len(bodies[atom]) for atom in self._component)
        for _ in range(max(3, _MOST_COPIED_RULES // size)):
            was_possible, was_certain = dict(self._possible), dict(self._certain)
            blocks.reverse()
            for block in blocks:
                self._monitor.check()
                cyclic = len(block) > 1 or block[0] in needs[block[0]]
                self._copy(block, self._possible, self._certain, cyclic)
                self._copy(block, self._certain, self._possible, cyclic)
            yield [
                self._cnf.body(moved)
                for a in self._component
                for moved in (
                    (was_possible[a], -self._possible[a]),
                    (-was_certain[a], self._certain[a]),
                )
            ]

    def _copy(self, block: Sequence[Atom], bound: _Bound, opposite: _Bound, cyclic: bool) -> None:
        program = self._program
        bound.update((atom, program.atom()) for atom in block)
        for atom in block:
            for body, clause in program.rules(atom):
                literals = (-opposite[-x] if -x in opposite else bound.get(x, x) for x in body)
                program.add(bound[atom], literals, clause)
            add_completion(self._cnf, bound[atom], program.bodies[bound[atom]])
        if cyclic:
            self._cycles.append([bound[atom] for atom in block])

    def _look_deeper(self, steps: int) -> None:
        """Encode more of what the component rests on."""
        bodies = self._program.bodies
        for _ in range(steps):
            atoms, self._frontier = self._frontier, []
            for atom in atoms:
                if atom in self._encoded:
                    continue
                if atom in self._program.choice_of:
                    self._encode_choice(self._program.choice_of[atom])
                else:
                    self._encoded.add(atom)
                    self._below.append(atom)
                    add_completion(self._cnf, atom, bodies[atom])
                    self._frontier += map(abs, literals_of(bodies[atom]))

    def _encode_choice(self, choice: Choice) -> None:
        self._encoded.update(choice.outcomes)
        self._choices.append(choice)
        self._cnf.exactly_one([self._cnf.literal(outcome) for outcome in choice.outcomes])
        for outcome, probability in zip(choice.outcomes, choice.probabilities, strict=True):
            if probability == 0 and choice.first not in self._revivable:
                self._cnf.add(self._cnf.literal(-outcome))

    def _outcomes(self, world: Model) -> list[Atom]:
        return sorted(x for choice in self._choices for x in choice.outcomes if world.holds(x))

    def _undefined(self, world: Model, outcomes: Sequence[Atom]) -> Exception:
        def possible(literal: Literal) -> bool:
            if -literal in self._certain:
                return not world.holds(self._certain[-literal])
            return world.holds(self._possible.get(literal, literal))

        rules = [
            (head, body, clause)
            for head in self._component
            if possible(head) and possible(-head)
            for body, clause in self._program.rules(head)
            if all(map(possible, body))
        ]
        return undefined_error(self._ground, rules, outcomes, self._monitor)
