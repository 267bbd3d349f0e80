"""The SDD compiler: from a part to its CNF, to the SDD of that, and on to tables of the circuit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from math import inf, log2

from plp.compile import child
from plp.compile.child import Allowance
from plp.compile.offers import Job, Offer, Result, at_once
from plp.compile.sdd import worker
from plp.compile.sdd.plan import SddPlan
from plp.compile.sdd.worker import Group, Schedule
from plp.ir.program import TRUE, Atom
from plp.limits import TooWideError, format_bytes
from plp.theory.cnf.completion import encode
from plp.theory.theory import Contradiction, Theory

_STACK_BYTES_PER_LEVEL = 1 << 16
"""The library keeps 48 KB of arrays on the stack for each level of the vtree."""
_DEEPEST_IN_PROCESS = 40
"""A deeper vtree could overflow the stack of this process."""


def offers(job: Job) -> Iterator[Offer]:
    sdd = Sdd(job)
    seconds, rows = sdd.plan.entries * job.context.costs.per_sdd_entry, sdd.plan.entries
    patience = inf if job.context.monitor.allows(sdd.memory) else job.context.costs.sdd_trial
    yield Offer("sdd", at_once(sdd.compile), seconds, False, patience, rows, sdd.plan.width)


class Sdd:
    """The plan for an SDD with one model for each total choice that agrees with the evidence."""

    def __init__(self, job: Job) -> None:
        self._job, context, shape = job, job.context, job.context.needs.vtree
        top = list(dict.fromkeys(map(abs, job.maximised)))
        part, self._copies = _with_copies(job.part, [*top, *(x for x in shape if type(x) is int)])
        self.cnf = cnf = encode(part, context.costs.most_loops, context.monitor)
        placed = {atom: cnf.atoms[copy] for atom, copy in self._copies.items()}
        shape = [placed[entry] if isinstance(entry, int) else entry for entry in shape]
        spine = [placed[atom] for atom in top]
        self.plan = SddPlan(cnf, self._implied(), context.costs, context.monitor, spine, shape)
        self.memory = self.plan.entries * context.costs.sdd_entry_bytes

    def is_tiny(self, schedule: Schedule) -> bool:
        """Tell whether the library is sure to finish at once, and so may run in this process."""
        part, costs = self._job.part, self._job.context.costs
        bits = log2(part.rules + 1) + sum(log2(len(choice)) for choice in part.choices)
        has_few_worlds = bits < costs.tiny_bits
        is_narrow = self.plan.entries <= costs.tiny_entries[has_few_worlds]
        is_shallow = schedule.vtree.depth <= _DEEPEST_IN_PROCESS
        return is_narrow and is_shallow and (has_few_worlds or not self.cnf.cycles)

    def build(self) -> tuple[Schedule, str]:
        """Return the SDD in the library's format.

        A clock stops it, as the library counts nothing.
        """
        costs, monitor, plan = self._job.context.costs, self._job.context.monitor, self.plan
        monitor.current.figures["width"] = max(
            int(monitor.current.figures.get("width", 0)), plan.width
        )
        allowance, fits = Allowance(), monitor.allows(self.memory)
        if not fits:
            allowance = Allowance(costs.sdd_trial, costs.sdd_trial_bytes)
        elif self.cnf.cycles:
            allowance = Allowance(costs.sdd_patience + 3 * costs.per_sdd_entry * plan.entries)
        if monitor.allows(self.memory / costs.sdd_overestimate):
            schedule = plan.schedule()
            task, stack = (
                partial(worker.run, schedule),
                _STACK_BYTES_PER_LEVEL * schedule.vtree.depth,
            )
            if text := child.run(
                task, monitor, None if self.is_tiny(schedule) else allowance, stack
            ):
                return schedule, text.decode()
        size = f"about {format_bytes(self.memory)}" if self.memory < 2**60 else "over 1000 PB"
        raise TooWideError(
            f"too wide to compile exactly: the best plan found has width {plan.width}, and its SDD "
            + (f"outgrew the {size} predicted" if fits else f"needs {size}"),
            needs=0 if fits else self.memory,
        )

    def compile(self) -> Result:
        from plp.circuit.circuit import ONE, View
        from plp.compile.sdd.tables import add_tables

        part, context, cnf = self._job.part, self._job.context, self.cnf
        schedule, text = self.build()
        rows = [[ONE, ONE] for _ in range(cnf.size)]
        for outcome in part.choice_of:
            rows[abs(cnf.atoms[outcome]) - 1][cnf.atoms[outcome] > 0] = outcome
        leaves = [context.builder.leaf(tuple(pair)) for pair in rows]
        root = add_tables(text, schedule.vtree, leaves, context.builder, context.monitor)
        views = {}
        for literal in part.kept:
            variable = cnf.atoms[self._copies.get(abs(literal), abs(literal))]
            views[literal] = View(
                leaves[abs(variable) - 1], (int((variable > 0) == (literal > 0)),)
            )
        return Result([root], views=views)

    def _implied(self) -> list[Group]:
        """Return the derived atoms that are the states of one variable.

        An SDD is built from the leaves up, so it meets a rule long before those that define its
        body. Told nothing, it would provide for all 2^k combinations of k states, and not for k.
        """
        part, groups = self._job.part, []
        if all(len(part.ground.choice_of[first].heads) == 1 for first, *_ in part.choices):
            return []
        with suppress(Contradiction, TooWideError):
            graph = self._job.factors
            states: defaultdict[int, dict[int, int]] = defaultdict(dict)
            for atom in part.bodies:
                variable, mask = graph.meaning[atom]
                if variable >= 0 and mask.bit_count() == 1:
                    states[variable][mask] = self.cnf.atoms[atom]
            groups = [(tuple(x.values()), len(x) == graph.sizes[v]) for v, x in states.items()]
        return [group for group in groups if len(group[0]) > 1]


def _with_copies(part: Theory, atoms: Sequence[Atom]) -> tuple[Theory, dict[Atom, Atom]]:
    """Give each placed atom a copy to stand in the vtree, and the library at least one variable."""
    if not part.bodies and not part.choices:
        return replace(part, bodies={TRUE: [()]}), {}
    copies = dict(zip(atoms, count(len(part.ground.names)), strict=False))
    bodies = {**part.bodies, **{copy: [(atom,)] for atom, copy in copies.items()}}
    return replace(part, bodies=bodies), copies
