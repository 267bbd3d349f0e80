"""Splits one case into independent pieces.

An observed atom keeps its rules as a constraint, while its readers get its value. That cuts the
program there. Only inside a cycle is a true atom no constant, as it still needs a cause.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from plp.graphs import Partition, strongly_connected
from plp.ir.program import TRUE, Atom, Body, Literal
from plp.tasks.learning.cases import Doubts
from plp.tasks.learning.pieces import ClosedForm, Piece, Rules
from plp.tasks.learning.weights import CERTAIN, IMPOSSIBLE, Weights
from plp.theory.theory import Contradiction, Theory, literals_of

_Constraint: TypeAlias = tuple[Literal, Sequence[Body]]
"""A literal that must hold and, if it is a false atom, those of its bodies that are meant."""


class _Choice(NamedTuple):
    first: Atom
    size: int
    slot: int
    is_guarded: bool


class Splitter:
    """The indices of a theory that all its cases share."""

    def __init__(self, theory: Theory, weights: Weights, slots: Mapping[Atom, int]) -> None:
        self.bodies, self.cycle_of, self._weights = theory.bodies, theory.cycle_of, weights
        self.position = {atom: place for place, atom in enumerate(theory.bodies)}
        self.choice_of: dict[Atom, _Choice] = {}
        ground = theory.ground
        for choice in ground.choices:
            first, size = choice.first, len(choice.probabilities)
            is_guarded = first in ground.guards and weights.is_learnt(choice)
            own = _Choice(first, size, slots[first], is_guarded)
            self.choice_of |= dict.fromkeys(range(first, first + size), own)
        self.heads: defaultdict[Atom, list[Atom]] = defaultdict(list)
        """The atoms that each outcome of a disjunction causes."""
        states = {x for outcomes in theory.choices if len(outcomes) > 2 for x in outcomes}
        for atom, bodies in theory.bodies.items() if states else ():
            for outcome in states.intersection(literals_of(bodies)):
                self.heads[outcome].append(atom)
        self._unused = len(ground.names)

    def pieces(self, seen: Iterable[Literal], wanted: list[Literal], doubts: Doubts) -> list[Piece]:
        """Return the pieces of the `wanted` observations, which are among those `seen`."""
        case = _Case(self, seen)
        try:
            case.propagate(wanted)
            case.condition([self._doubting(*doubt) for doubt in doubts])
        except Contradiction:
            return [(ClosedForm.ONE_OF, (IMPOSSIBLE,))]
        return list(map(case.piece, case.independent()))

    def _doubting(self, literal: Literal, factor: float) -> _Constraint:
        """Return virtual evidence as a false atom, which the literal and a new coin would cause."""
        atom, coin, self._unused = self._unused, self._unused + 1, self._unused + 3
        self.choice_of[coin] = _Choice(coin, 2, self._weights.fixed((1 - factor, factor)), False)
        return -atom, [(literal, coin)]


class _Case:
    def __init__(self, splitter: Splitter, seen: Iterable[Literal]) -> None:
        self._splitter, self._bodies = splitter, splitter.bodies
        self._choice_of = splitter.choice_of
        self._true = set(seen)
        self._false = {-literal for literal in self._true}
        self._derived: list[Literal] = []
        """The observed atoms whose rules are yet to be conditioned."""
        self._constraints: list[_Constraint] = []
        self._rules: dict[Atom, Sequence[Body]] = {}

    def _know(self, literal: Literal) -> None:
        self._true.add(literal)
        self._false.add(-literal)

    def _live(self, bodies: Iterable[Body]) -> list[Body]:
        return list(filter(self._false.isdisjoint, bodies))

    def propagate(self, wanted: list[Literal]) -> None:
        """Replace each true atom that has one possible body by the literals of that body."""
        position, true = self._splitter.position, self._true
        pending = sorted(wanted, key=lambda literal: -position.get(abs(literal), -1))
        while pending:
            if (literal := pending.pop()) in self._false:
                raise Contradiction
            if abs(literal) not in self._bodies:
                self._constraints.append((literal, ()))
                if literal > 0:
                    self._exclude_others(literal)
            elif (
                literal > 0
                and literal not in self._splitter.cycle_of
                and len(live := self._live(self._bodies[literal])) == 1
            ):
                for implied in live[0]:
                    if implied not in true:
                        self._know(implied)
                        pending.append(implied)
            else:
                self._derived.append(literal)

    def _exclude_others(self, outcome: Atom) -> None:
        first, size, _, _ = self._choice_of[outcome]
        for other in range(first, first + size):
            if other != outcome:
                self._know(-other)
                for head in self._splitter.heads.get(other, ()):
                    if head not in self._true and not self._live(self._bodies[head]):
                        self._know(-head)

    def condition(self, doubts: Sequence[_Constraint]) -> None:
        """Put what is known into the rules that the observations depend on."""
        bodies, cycle_of = self._bodies, self._splitter.cycle_of
        true, false, rules = self._true, self._false, self._rules

        def reads(atom: Atom) -> list[Atom]:
            rules[atom] = self._live(bodies[atom])
            cycle = None if atom in false else cycle_of.get(atom)
            return [
                abs(x)
                for x in literals_of(rules[atom])
                if abs(x) in bodies and (x not in true or (cycle and cycle_of.get(x) is cycle))
            ]

        doubted = {abs(own[0][0]): None for _, own in doubts if abs(own[0][0]) in bodies}
        roots = [
            *map(abs, self._derived),
            *(x for x in doubted if x not in true and x not in false),
        ]
        for atoms in strongly_connected(roots, reads):
            cycle = set(atoms) if len(atoms) > 1 else ()
            for atom in atoms:
                rules[atom] = own = [
                    tuple([x for x in body if x not in true or x in cycle])
                    for body in self._live(rules[atom])
                    if atom not in body
                ]
                if not cycle and (not own or () in own):
                    if (literal := atom if own else -atom) in false:
                        raise Contradiction
                    self._know(literal)
                elif atom in false:
                    self._forbid(atom, own)
                elif atom in true:
                    self._constraints.append((atom, ()))
        for literal, doubt in doubts:
            live = self._live(doubt)
            self._forbid(-literal, [tuple(x for x in body if x not in true) for body in live])

    def _forbid(self, atom: Atom, bodies: Sequence[Body]) -> None:
        """Each body of a false atom is a constraint of its own."""
        for body in bodies:
            is_outcome = len(body) == 1 and abs(body[0]) not in self._bodies
            self._constraints.append((-body[0], ()) if is_outcome else (-atom, [body]))

    def independent(self) -> Iterable[list[_Constraint]]:
        """Group the constraints that depend on a common choice or unobserved atom."""
        constraints, rules, choice_of = self._constraints, self._rules, self._choice_of
        if len(constraints) == 1:
            return [constraints]
        groups, owner = Partition[int](), dict[Atom, int]()
        for number, (literal, bodies) in enumerate(constraints):
            queue = list(literals_of(bodies)) if bodies else [literal]
            for atom in map(abs, queue):
                node = atom if atom in rules else choice_of[atom].first
                if node not in owner:
                    owner[node] = number
                    queue += literals_of(rules.get(node, ()))
                elif owner[node] != number:
                    groups.unite(owner[node], number)
        members = defaultdict(list)
        for number, constraint in enumerate(constraints):
            members[groups.find(number)].append(constraint)
        return members.values()

    def piece(self, constraints: Sequence[_Constraint]) -> Piece:
        rules, choice_of, (literal, bodies) = self._rules, self._choice_of, constraints[0]
        if not any(own or x in rules for x, own in constraints):
            first, size, slot, _ = choice_of[abs(literal)]
            allowed = set(range(size))
            for x, _ in constraints:
                allowed = allowed & {x - first} if x > 0 else allowed - {-x - first}
            return ClosedForm.ONE_OF, tuple(slot + x for x in sorted(allowed)) or (IMPOSSIBLE,)
        if len(constraints) == 1 and not bodies:
            coins = {choice_of[x[0]] for x in rules[literal] if len(x) == 1 and self._is_coin(x[0])}
            if len(coins) == len(rules[literal]):
                return ClosedForm.ANY_OF, tuple(sorted(coin.slot for coin in coins))
        return self._renumbered(constraints)

    def _is_coin(self, literal: Literal) -> bool:
        choice = None if literal in self._bodies else self._choice_of.get(literal)
        return choice is not None and choice[:2] == (literal, 2)

    def _renumbered(self, constraints: Sequence[_Constraint]) -> Piece:
        """Number the atoms as they are met, which makes the same of renamed individuals."""
        forbidden: defaultdict[Atom, list[Body]] = defaultdict(list)
        for literal, bodies in constraints:
            if bodies:
                forbidden[-literal] += bodies
        number: dict[Atom, Atom] = {}
        derived: list[Atom] = []
        choices: list[_Choice] = []

        def renamed(literals: Iterable[Literal]) -> Iterator[Literal]:
            for literal in literals:
                if (atom := abs(literal)) not in number:
                    if atom in forbidden or atom in self._rules:
                        derived.append(atom)
                        number[atom] = TRUE + 1 + len(number)
                    else:
                        choices.append(choice := self._choice_of[atom])
                        for outcome in range(choice.first, choice.first + choice.size):
                            number[outcome] = TRUE + 1 + len(number)
                yield number[atom] if literal > 0 else -number[atom]

        evidence = tuple(dict.fromkeys(renamed(literal for literal, _ in constraints)))
        rules = tuple(
            (number[x], tuple([tuple(renamed(y)) for y in forbidden.get(x) or self._rules[x]]))
            for x in derived
        )
        if not choices:  # a cycle may be decided without any, and no array of slots is empty
            choices.append(_Choice(0, 2, CERTAIN, False))
            number[0], number[-1] = TRUE + 1 + len(number), TRUE + 2 + len(number)
        sizes = tuple((number[x.first], x.size, x.is_guarded) for x in choices)
        return Rules(rules, evidence, sizes, TRUE + 1 + len(number)), tuple(x.slot for x in choices)
