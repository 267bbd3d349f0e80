"""Find the probability of a part's lone query by observing it, which prunes the other worlds.

That pays where the query says that none of many rules applies, as each is then a constraint.
"""

from collections.abc import Iterator
from itertools import chain
from math import exp

import numpy as np

from plp.circuit.circuit import ONE, ZERO, Circuit, View
from plp.circuit.fold import Store
from plp.circuit.gates import Gates, Nodes
from plp.circuit.marginals import Evaluator
from plp.circuit.wiring import ONE_NODE, ZERO_NODE
from plp.compile.offers import Job, Needs, Offer, Result, at_once
from plp.compile.router import Router
from plp.errors import LimitError
from plp.limits import TooWideError


def offers(job: Job) -> Iterator[Offer]:
    part, context = job.part, job.context
    if job.joint or part.evidence or len(part.kept) != 1 or context.needs.structured:
        return
    literal = part.kept[0]
    if literal < 0 and len(part.bodies.get(-literal, ())) >= context.costs.many_constraints:
        yield Offer("observed", at_once(lambda: _observed(job)), 0.0, is_guess=True)


def _observed(job: Job) -> Result:
    part, context, once = job.part, job.context, job.context.needs.once
    router = Router([x.name for x in context.compilers], context.costs, monitor=context.monitor)
    route = router.route(part.asking(part.kept, ()), Needs(fixed_weights=once, once=once))
    try:
        circuit = route.circuit(result := route.finish())
    except TooWideError:
        job.is_hopeless = True
        raise
    if not once:
        return _beside_one(job, circuit)
    weights = circuit.weights(part.ground.choices)
    found = Evaluator(circuit, (), context.costs)(weights, None, context.monitor)
    log_weight = result.log_weight + float(found.log_evidence)
    return Result(marginals={part.kept[0]: exp(min(log_weight, 0))})


def _beside_one(job: Job, circuit: Circuit) -> Result:
    """Turn a circuit into a block of two rows: its weight, and the weight one of all worlds."""
    builder, monitor, choices = job.context.builder, job.context.monitor, job.part.choices
    node_of = {outcome: node for node, outcome in enumerate(chain(*choices), ONE_NODE + 1)}
    node_of |= {ZERO: ZERO_NODE, ONE: ONE_NODE}
    gates = Gates(len(node_of), monitor)
    try:
        gates.expect(sum(wiring.pairs for _, wiring in circuit.joins.values()))
    except LimitError as error:  # the other offers may yet succeed
        raise TooWideError(f"too wide to compile exactly: {error.message}") from None
    weights: Nodes = np.array([node_of[outcome] for outcome in circuit.outcomes.tolist()], np.int32)
    evaluator = Evaluator(circuit, (), job.context.costs)
    fold = evaluator.fold(gates, weights, {}, monitor)
    roots = evaluator.sums(fold, Store(fold.schedule, gates, ())).roots
    outputs = np.append(gates.products([roots.tolist()]), ONE_NODE)
    table = builder.block(tuple(map(builder.leaf, choices)), gates.block(outputs))
    return Result((), [table], {job.part.kept[0]: View(table, (0,), (1,))})
