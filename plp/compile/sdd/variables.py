"""The atoms of a part, gathered into variables whose values exclude each other.

An SDD is built from the leaves up, so it meets a rule long before the rules that define its body.
Told nothing, it would provide for all 2^k combinations of the k states of a node, not for k.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple, TypeAlias

from plp.ir.program import Atom, Body, Literal
from plp.limits import Monitor
from plp.syntax.terms import arguments, signature
from plp.theory.stratify import strongly_connected
from plp.theory.theory import Part

Index: TypeAlias = int
"""A position in `Variables.all`."""

_MOST_TRIED_APART = 32


class Variable(NamedTuple):
    """In each world at most one of `atoms` is true; if `exhaustive`, exactly one."""

    atoms: tuple[Atom, ...]
    exhaustive: bool

    @property
    def size(self) -> int:
        """The number of values: the atoms, and then perhaps "none of them"."""
        return len(self.atoms) + (not self.exhaustive)

    @property
    def bits(self) -> int:
        """The number of Boolean variables: one for each atom, but two opposites share one."""
        return 1 if self.size == 2 else len(self.atoms)


class Variables:
    """The choices come first, in the part's order."""

    def __init__(self) -> None:
        self.all: list[Variable] = []
        self.of: dict[Atom, Index] = {}
        self.local_choices: set[Index] = set()
        """Choices that only one instance of one clause reads."""

    def add(self, variable: Variable) -> None:
        self.of.update(dict.fromkeys(variable.atoms, len(self.all)))
        self.all.append(variable)

    def possible_values(self, evidence: Iterable[Literal]) -> list[Sequence[int]]:
        """For each variable, the positions of the values that the evidence leaves it."""
        observed = defaultdict(set)
        for literal in evidence:
            observed[self.of[abs(literal)]].add(literal)
        possible: list[Sequence[int]] = [range(variable.size) for variable in self.all]
        for index, literals in observed.items():
            atoms = self.all[index].atoms
            true = [value for value, atom in enumerate(atoms) if atom in literals]
            left = [] if len(true) > 1 else true or possible[index]
            possible[index] = [v for v in left if v == len(atoms) or -atoms[v] not in literals]
        return possible


class _Case(NamedTuple):
    """A rule as the values that it asks of variables. If not `exact`, it asks for more."""

    head: Atom
    values: dict[Index, Atom]
    exact: bool


def gather(part: Part, alone: Collection[Atom], monitor: Monitor) -> Variables:
    """Cyclic atoms, and those in `alone`, each get a variable to themselves."""
    variables = Variables()
    for outcomes in part.choices:
        variables.add(Variable(tuple(outcomes), exhaustive=True))
    ties = _tied_heads(part, variables)
    variables.local_choices.update(ties)
    apart = {*alone, *(atom for component in part.cycles for atom in component)}
    for atom in sorted(apart):
        variables.add(Variable((atom,), exhaustive=False))
    for level in _levels(part.bodies, apart, ties.values()):
        siblings = defaultdict(list)
        for family in level:
            read = {variables.of[abs(x)] for a in family for body in part.bodies[a] for x in body}
            siblings[frozenset(read - variables.local_choices)].append(family)
        for parents, families in siblings.items():
            monitor.check()
            for candidates in [families] if parents else ([family] for family in families):
                for variable in _merge(part, candidates, variables):
                    variables.add(variable)
    return variables


def _tied_heads(part: Part, variables: Variables) -> dict[Index, list[Atom]]:
    """For each choice whose readers differ only in the outcome that they read, their heads."""
    readers: defaultdict[Index, list[tuple[Atom, Body, int]]] = defaultdict(list)
    for head, bodies in part.bodies.items():
        for body in bodies:
            for place, literal in enumerate(body):
                if (choice := variables.of.get(abs(literal))) is not None:
                    readers[choice].append((head, body, place))
    return {
        choice: [head for head, _, _ in rules]
        for choice, rules in readers.items()
        if len(rules) == 1 or _differ_only_in_outcome(rules)
    }


def _differ_only_in_outcome(rules: Sequence[tuple[Atom, Body, int]]) -> bool:
    if len({body[place] for _, body, place in rules if body[place] > 0}) < len(rules):
        return False
    return len({frozenset(body) - {body[place]} for _, body, place in rules}) == 1


def _levels(
    bodies: Mapping[Atom, Sequence[Body]], apart: Collection[Atom], ties: Iterable[Sequence[Atom]]
) -> list[list[list[Atom]]]:
    """Families of tied atoms, in levels that read only earlier levels."""
    tied_to: dict[Atom, list[Atom]] = {atom: [] for atom in bodies if atom not in apart}
    for heads in ties:
        free = [head for head in heads if head in tied_to]
        for head in free[1:]:
            tied_to[head].append(free[0])
            tied_to[free[0]].append(head)
    reads = {
        head: {abs(x) for body in bodies[head] for x in body if abs(x) in tied_to}
        for head in tied_to
    }
    depth: dict[Atom, int] = {}
    levels: defaultdict[int, list[list[Atom]]] = defaultdict(list)
    position = {atom: place for place, atom in enumerate(bodies)}
    for atoms in strongly_connected(tied_to, lambda atom: [*reads[atom], *tied_to[atom]]):
        atoms.sort(key=position.__getitem__)
        read = set[Atom]().union(*(reads[atom] for atom in atoms))
        for family in [atoms] if read.isdisjoint(atoms) else ([atom] for atom in atoms):
            level = 1 + max((depth[x] for atom in family for x in reads[atom]), default=0)
            depth.update(dict.fromkeys(family, level))
            levels[level].append(family)
    return [levels[level] for level in sorted(levels)]


def _merge(part: Part, families: Sequence[list[Atom]], variables: Variables) -> list[Variable]:
    """Few variables that cover these families, all of which read the same variables."""
    atoms = [atom for family in families for atom in family]
    if len(atoms) == 1:
        return [Variable((atoms[0],), exhaustive=False)]
    cases = {atom: [_case(atom, body, variables) for body in part.bodies[atom]] for atom in atoms}

    def as_variable(atoms: Sequence[Atom]) -> Variable | None:
        if len(atoms) == 1:
            return Variable((atoms[0],), exhaustive=False)
        exclusive, exhaustive = _partition([c for a in atoms for c in cases[a]], variables)
        return Variable(tuple(atoms), exhaustive) if exclusive else None

    if whole := as_variable(atoms):
        return [whole]
    namesakes = defaultdict(list)
    for family in families:
        name = part.names[family[0]] if family[0] < len(part.names) else None
        namesakes[name and (signature(name), arguments(name)[:-1])].append(family)
    merged: list[Variable] = []
    left: list[list[Atom]] = []
    for alike in namesakes.values():
        if len(alike) > 1 and (union := as_variable([atom for atoms in alike for atom in atoms])):
            merged.append(union)
        else:
            left += alike
    for family in left:
        for place, other in enumerate(merged if len(left) <= _MOST_TRIED_APART else ()):
            if not other.exhaustive and (union := as_variable([*other.atoms, *family])):
                merged[place] = union
                break
        else:
            own = as_variable(family)
            merged += [own] if own else [Variable((atom,), exhaustive=False) for atom in family]
    return merged


def _case(head: Atom, body: Body, variables: Variables) -> _Case:
    values: dict[Index, Atom] = {}
    exact = True
    for literal in body:
        index = variables.of[abs(literal)]
        if literal < 0:
            variable = variables.all[index]
            if variable.size != 2:
                exact = False
                continue
            literal = next((atom for atom in variable.atoms if atom != -literal), literal)
        exact &= values.setdefault(index, literal) == literal
    return _Case(head, values, exact)


def _partition(cases: list[_Case], variables: Variables) -> tuple[bool, bool]:
    """Whether no two heads can hold together, and whether one must. It may miss either.

    Splits the rules, as a decision tree would, on the variables that all of them read.
    """
    exhaustive = bool(cases)
    pending = [(cases, set[Index]())] if cases else []
    while pending:
        cases, decided = pending.pop()
        common = set(cases[0].values).intersection(*(case.values for case in cases))
        fresh = list(common - decided)
        if not fresh:
            if any(case.head != cases[0].head for case in cases):
                return False, False
            exhaustive &= any(case.exact and len(case.values) == len(common) for case in cases)
            continue
        branches = defaultdict(list)
        for case in cases:
            branches[tuple(map(case.values.__getitem__, fresh))].append(case)
        exhaustive &= len(branches) == prod(variables.all[index].size for index in fresh)
        pending += ((branch, common) for branch in branches.values())
    return True, exhaustive
