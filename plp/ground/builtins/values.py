"""The goals that read a random number. Only a drawn world has one, so here they say what to run."""

from plp.distributions import LABELS, DistributionLabelError
from plp.ground.builtins import builtin
from plp.ground.machine import Frame, Machine
from plp.syntax.cplint import DISTRIBUTED
from plp.syntax.terms import signature
from plp.syntax.writer import show


@builtin(DISTRIBUTED, 1, control=True, chance=True)
def _distributed(machine: Machine, frame: Frame) -> None:
    goal, _, scope, _ = frame
    raise DistributionLabelError.of(show(goal.args[0], scope.clause.variables))


@builtin("sample value", 2, control=True, chance=True)
def _value(machine: Machine, frame: Frame) -> None:
    goal, _, scope, _ = frame
    database = machine.engine.database
    for procedure in database.procedures():
        for clause in procedure.clauses():
            if clause.labels and signature(clause.labels[0]) in LABELS:
                raise DistributionLabelError.of(show(clause.labels[0], clause.variables))
    if not database.unknown_fails:
        raise database.unknown((goal.name, 2), scope.namespace)
