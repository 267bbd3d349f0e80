"""Finds the traits of a procedure that decide how its calls are answered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from plp.graphs import strongly_connected
from plp.ground.builtins import Builtin
from plp.ground.database import Database, Namespace
from plp.ground.goals import called_by
from plp.ground.procedures import Procedure
from plp.ground.stored import has_labels
from plp.syntax.program import Clause
from plp.syntax.terms import Struct, Term, Var, is_a, operands, signature, variables

CHANCE = 1
"""It may reach a choice."""
EFFECT = 2
"""It may write, or change the clauses."""
META = 4
"""It may call a goal that its text does not show."""
OPEN = 8
"""An answer may have variables."""
UNSTEADY = 16
"""What a ground atom of it means may depend on which arguments the call gave."""
INVENTIVE = 32
"""Its own clauses make new terms, as any that never finish grounding must."""
BRANCHING = 64
"""One of its clauses calls it twice, as in Fibonacci's recursion."""

_INHERITED = CHANCE | EFFECT | META
_DEEPEST_DISJUNCTION = 8


def traits_of(root: Procedure, database: Database) -> int:
    """Return the traits of a procedure, after working out those of all that it reaches."""
    callers: defaultdict[Procedure, list[Procedure]] = defaultdict(list)

    def new_callees(caller: Procedure) -> Iterable[Procedure]:
        for callee in database.callees(caller):
            if callee.traits is None:
                callers[callee].append(caller)
                yield callee

    components = strongly_connected([root] if root.traits is None else [], new_callees)
    pending = {procedure: None for part in components for procedure in reversed(part)}
    while pending:
        batch, pending = pending, {}
        for procedure in batch:
            pending.pop(procedure, None)
            before = procedure.traits or 0
            procedure.traits = before | _traits(procedure, database)
            if procedure.traits != before:
                pending.update(dict.fromkeys(callers[procedure]))
    return root.traits or 0


def _traits(procedure: Procedure, database: Database) -> int:
    """Return the traits of a procedure, given what is known of its callees so far."""
    traits = CHANCE if has_labels(procedure) else 0
    if procedure.is_relation:
        return traits
    namespace = database.namespaces[procedure.module]
    for key in set(called_by(procedure.goals())):
        callee = key and namespace[key]
        if type(callee) is Procedure:
            traits |= (callee.traits or 0) & _INHERITED
        elif type(callee) is Builtin:
            traits |= INVENTIVE | EFFECT * callee.effect | CHANCE * callee.chance
            traits |= UNSTEADY * (key == ("!", 0))
        elif key is None:
            traits |= META | INVENTIVE
    for _, head, clause, _ in procedure.entries:
        if clause.variables:
            traits |= _clause_traits(head, clause, namespace)
    return traits


def _clause_traits(head: Term, clause: Clause, namespace: Namespace) -> int:
    flow = _Flow(namespace, set(variables([head])))
    ground = flow.after(clause.body, set(), 0)
    traits = 0 if flow.steady else UNSTEADY
    if not clause.labels and not ground.issuperset(variables([head])):
        traits |= OPEN
    if list(called_by(clause.body)).count(signature(head)) > 1:
        traits |= BRANCHING
    for term in (head, *clause.body):
        if type(term) is Struct and any(type(a) is Struct and not a.ground for a in term.args):
            traits |= INVENTIVE
    return traits


class _Flow:
    """Follows which variables of a body are ground, whatever the call gave."""

    def __init__(self, namespace: Namespace, seen: set[Var]) -> None:
        self.namespace, self.seen, self.steady = namespace, seen, True

    def after(self, goals: Sequence[Term], ground: set[Var], depth: int) -> set[Var]:
        for goal in goals:
            if is_a(goal, ";", 2) and depth < _DEEPEST_DISJUNCTION:
                branches = [operands(",", branch) for branch in operands(";", goal)]
                ground = set.intersection(
                    *(self.after(b, set(ground), depth + 1) for b in branches)
                )
                continue
            own = variables([goal])
            logical, grounds = self._behaviour(goal, ground)
            if not logical and any(var in self.seen and var not in ground for var in own):
                self.steady = False
            self.seen.update(own)
            if grounds:
                ground.update(own)
        return ground

    def _behaviour(self, goal: Term, ground: set[Var]) -> tuple[bool, bool]:
        """Return whether the goal is logical, and whether it leaves all its variables ground."""
        key = signature(goal)
        callee = key and self.namespace[key]
        if type(callee) is Procedure:
            traits = callee.traits or 0
            return not traits & UNSTEADY, not traits & OPEN
        if type(callee) is not Builtin or type(goal) is not Struct:
            return False, False
        given = [ground.issuperset(variables([arg])) for arg in goal.args]
        if key == ("=", 2):
            return True, any(given)
        return callee.logical, callee.inputs is not None and all(given[i] for i in callee.inputs)
