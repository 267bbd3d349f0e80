"""Questions about all stable models, or some, rewritten as stratified rules.

An atom *varies* if it depends on a cycle through negation; any other has one value in each world.
clingo lists what the varying atoms can be for each setting of the atoms that they read. That list
becomes rules, with one copy of each atom for the first model of a world, one for the second, and so
on. So no probability is computed here, and all that is stratified is left to the compilers.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from plp.errors import LimitError, NegativeCycleError
from plp.graphs import Partition, reachable
from plp.ground.predicates import has_odd_cycle
from plp.ir.builder import ProgramBuilder
from plp.ir.program import TRUE, Atom, Body, GroundProgram, Literal, Observation
from plp.limits import Monitor
from plp.syntax.program import Clause
from plp.theory.negation.errors import describe_world
from plp.theory.negation.lookup import define_lookup
from plp.theory.negation.stable import MOST_CASES, Setting, StableModels, TooManyCasesError
from plp.theory.theory import as_written, literals_of

_MOST_COPIES = 16
_MOST_FREE_INPUTS = 8


class Extremes(NamedTuple):
    """Literals for "in every stable model", and "in some", the evidence and a query hold."""

    every: Literal
    some: Literal


@dataclass(slots=True, eq=False)
class _Piece:
    """Varying atoms that observations or odd cycles, which can rule out models, tie together."""

    odd: list[Atom] = field(default_factory=list)
    evidence: list[Observation] = field(default_factory=list)


class CredalProgram:
    def __init__(
        self, ground: GroundProgram, constraints: Iterable[tuple[Body, Clause]], monitor: Monitor
    ) -> None:
        self._ground, self._monitor = ground, monitor
        self._program = program = ProgramBuilder(ground)
        self._constraints = set()
        for body, clause in constraints:  # `:- b.` is `k :- b, \+k.`
            self._constraints.add(head := program.atom())
            program.add(head, (*body, -head), clause)
        theory = as_written(program.build(), monitor, list(program.bodies))
        self._position = {atom: place for place, atom in enumerate(theory.bodies)}
        self._cycle_of = {atom: cycle for cycle in map(frozenset, theory.cycles) for atom in cycle}
        unstratified = list(filter(theory.negates, theory.cycles))
        self._unstratified = {atom for cycle in unstratified for atom in cycle}
        self._varying = set(self._unstratified)
        for atoms in theory.components():
            if not self._varying.isdisjoint(self._reads(atoms)):
                self._varying.update(atoms)
        odd = [cycle[0] for cycle in unstratified if has_odd_cycle(cycle, self._signed_reads)]
        self._piece_of = self._pieces(odd)
        self._evidence = [seen for seen in ground.evidence if not self.varies(seen.literal)]
        self._evidence_is_sure = TRUE
        self._observe(dict.fromkeys(self._piece_of.values()))

    def varies(self, literal: Literal) -> bool:
        return abs(literal) in self._varying

    def extremes(self, query: Literal) -> tuple[Extremes, Extremes]:
        """Return the extremes of the query, and those of its negation."""
        if not self.varies(query):
            if self._evidence_is_sure == TRUE:
                return Extremes(query, query), Extremes(-query, -query)
            models, clause = [(query, TRUE)], self._clause(self._evidence_is_sure)
        else:
            pieces = dict.fromkeys(filter(None, map(self._piece_of.get, self._cone([query]))))
            models, clause = self._models(query, pieces), self._clause(query)
        define, sure = self._program.define, self._evidence_is_sure
        holds, fails = (
            Extremes(
                define([[sure, *(x for q, seen in models for x in (sign * q, seen))]], clause),
                define([(sign * q, seen) for q, seen in models], clause),
            )
            for sign in (1, -1)
        )
        return holds, fails

    def stratified(self) -> GroundProgram:
        """Return the program, whose evidence is that the user's holds in some stable model."""
        built = self._program.build()
        return replace(built, queries={}, evidence=self._evidence, observable={})

    def _observe(self, pieces: Iterable[_Piece]) -> None:
        always: list[Literal] = []
        for piece in pieces:
            if piece.odd:
                self._require_models(piece)
            if piece.evidence:
                seen = [seen for _, seen in self._models(TRUE, [piece])]
                clause = self._clause(piece.evidence[0].literal)
                somewhere = self._program.define([(x,) for x in seen], clause)
                text = ", ".join(observation.text for observation in piece.evidence)
                self._evidence.append(Observation(somewhere, text, piece.evidence[0].span))
                always += seen
        if always:
            self._evidence_is_sure = self._program.define([always], clause)

    def _pieces(self, odd: Sequence[Atom]) -> dict[Atom, _Piece]:
        observed = [seen for seen in self._ground.evidence if self.varies(seen.literal)]
        atoms, linked = self._cone([*odd, *(seen.literal for seen in observed)]), Partition[int]()
        for atom in atoms:
            for other in self._varying.intersection(self._reads([atom])):
                linked.unite(atom, other)
        pieces: defaultdict[Atom, _Piece] = defaultdict(_Piece)
        for atom in odd:
            pieces[linked.find(atom)].odd.append(atom)
        for seen in observed:
            pieces[linked.find(abs(seen.literal))].evidence.append(seen)
        return {atom: pieces[linked.find(atom)] for atom in atoms}

    def _models(self, query: Literal, pieces: Collection[_Piece]) -> list[tuple[Literal, Literal]]:
        """Return for each model stratified literals for the query and the pieces' evidence."""
        evidence = [seen.literal for piece in pieces for seen in piece.evidence]
        observed = self._program.define([evidence], self._clause([*evidence, query][0]))
        self._position[observed] = len(self._position)
        atoms = self._cone([query, *evidence, *(atom for piece in pieces for atom in piece.odd)])
        atoms.append(observed)
        for core in (self._smallest_core(atoms), atoms):
            above = sorted(set(atoms).difference(core), key=self._position.__getitem__)
            wanted = {abs(query), observed, *self._reads(above)}
            outputs, inputs = [atom for atom in core if atom in wanted], self._inputs(core)
            cases = self._cases(core, inputs, outputs, len(inputs) > _MOST_FREE_INPUTS)
            if max(map(len, cases.values())) <= _MOST_COPIES:
                break
        copies = define_lookup(self._program, cases, inputs, outputs, self._clause(core[0]))
        for copy in copies:
            self._program.copy(above, copy)
        return [(copy.get(query, query), copy[observed]) for copy in copies]

    def _smallest_core(self, atoms: Sequence[Atom]) -> list[Atom]:
        """Return what clingo must see, and what it sees for free since that reads nothing new."""
        core = self._cone(self._unstratified.intersection(atoms))
        known = {*core, *self._reads(core)}
        for atom in atoms:
            unit = self._cycle_of.get(atom, {atom})
            if atom not in known and known.issuperset(set(self._reads(unit)) - unit):
                core += unit
                known |= unit
        return core

    def _require_models(self, piece: _Piece) -> None:
        core = self._cone(piece.odd)
        inputs = self._inputs(core)
        few = len(inputs) <= _MOST_FREE_INPUTS
        if few and len(self._cases(core, inputs, (), False)) == 1 << len(inputs):
            return
        solved = self._cases(core, inputs, (), True)
        for setting in self._cases((), inputs, (), True, blame=core).keys() - solved.keys():
            world = StableModels(self._program, (), inputs, self._monitor, possible_only=True)
            where = describe_world(self._ground, world.outcomes_for(setting))
            culprit = min(piece.odd, key=lambda atom: atom not in self._constraints)
            raise NegativeCycleError(
                f"the program has no stable model {where}",
                self._clause(culprit).span,
                hint="every world needs one. To rule worlds out, use evidence, not a constraint"
                " or a cycle with an odd number of negations",
            )

    def _cases(
        self,
        core: Sequence[Atom],
        inputs: Sequence[Atom],
        outputs: Sequence[Atom],
        possible_only: bool,
        blame: Sequence[Atom] = (),
    ) -> dict[Setting, list[Setting]]:
        program, monitor = self._program, self._monitor
        try:
            solver = StableModels(program, core, inputs, monitor, possible_only=possible_only)
            return solver.cases(outputs)
        except TooManyCasesError:
            raise LimitError(
                f"the rules around this one read {len(inputs):,} uncertain atoms, and have more"
                f" than {MOST_CASES:,} cases, the most that the credal semantics lists",
                self._clause((blame or core)[0]).span,
                hint="let fewer uncertain atoms reach the cycles through negation",
            ) from None

    def _clause(self, literal: Literal) -> Clause:
        return self._program.clauses[abs(literal)][0]

    def _reads(self, atoms: Iterable[Atom]) -> list[Atom]:
        return [abs(x) for atom in atoms for x in literals_of(self._program.bodies[atom])]

    def _inputs(self, core: Sequence[Atom]) -> list[Atom]:
        inside = {TRUE, *core}
        return [atom for atom in dict.fromkeys(self._reads(core)) if atom not in inside]

    def _cone(self, literals: Iterable[Literal]) -> list[Atom]:
        """Return the varying atoms that these depend on, dependencies first."""
        varying = self._varying.intersection
        found = reachable(varying(map(abs, literals)), lambda atom: varying(self._reads([atom])))
        return sorted(found, key=self._position.__getitem__)

    def _signed_reads(self, atom: Atom) -> list[tuple[Atom, bool]]:
        return [(abs(x), x < 0) for x in literals_of(self._program.bodies[atom])]
