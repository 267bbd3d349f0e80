"""Marginals straight from a network's tables, which spares making them rules and tables again."""

from collections.abc import Sequence
from math import log

from plp.circuit.circuit import Circuit, CircuitBuilder
from plp.circuit.marginals import Evaluator
from plp.compile.tables.joins import TableCompiler
from plp.compile.tables.plan import Planner
from plp.errors import Source
from plp.graphical.bayesian.conditioned import Conditioned, State, conditioned
from plp.graphical.bayesian.to_program import state_atoms
from plp.graphical.network import Network
from plp.limits import Monitor, TooWideError
from plp.syntax.writer import write_atom, write_term
from plp.tasks.query import Marginals
from plp.theory.rewrites.simplify import Contradiction

_SECONDS_PER_ENTRY = 2e-5
"""About what it takes to ground, simplify and factorize the rules for one entry of a table."""
_SECONDS_NOT_WORTH_SPLITTING = 0.3


def answer_network(
    network: Network,
    queries: Sequence[Source],
    evidence: Sequence[tuple[Source, bool]],
    monitor: Monitor,
) -> Marginals | None:
    """None where the network's program does better: for questions about anything but states, for
    impossible evidence, which it explains, and for wide networks, which it may split into cones.
    """
    named = _named_states(network)
    seen = [
        (x.text.removeprefix("\\+"), holds != x.text.startswith("\\+")) for x, holds in evidence
    ]
    if any(x.text not in named for x in queries) or any(x not in named.get(x, ()) for x, _ in seen):
        return None
    asked = {text: state for query in queries for text, state in named[query.text].items()}
    literals = range(1, len(asked) + 1)
    try:
        with monitor.stage("plan"):
            observed = [(named[text][text], holds) for text, holds in seen]
            for index, node in enumerate(network.nodes):
                observed += [((index, state), holds) for state, holds in node.evidence]
            factors = conditioned(network, list(asked.values()), observed)
        if not (circuit := _compiled(factors, literals, monitor)):
            return None
    except (Contradiction, TooWideError):
        return None
    with monitor.stage("evaluate"):
        posterior = Evaluator(circuit, literals)(factors.weights[circuit.outcomes], monitor=monitor)
    if (log_evidence := float(posterior.log_evidence)) == float("-inf"):
        return None
    answers = dict(zip(asked, posterior.marginals.tolist(), strict=True))
    log_scale = sum(log(node.scale) for node in network.nodes)
    return Marginals(answers, log_scale + (min(log_evidence, 0.0) if observed else 0.0))


def _named_states(network: Network) -> dict[str, dict[str, State]]:
    """What `node(state)` and `node(_)` stand for."""
    named = {}
    for node, atoms in enumerate(state_atoms(network)):
        states = {write_term(atom): (node, state) for state, atom in enumerate(atoms)}
        named[f"{write_atom(atoms[0].name)}(_)"] = states
        named.update((text, {text: state}) for text, state in states.items())
    return named


def _compiled(factors: Conditioned, literals: Sequence[int], monitor: Monitor) -> Circuit | None:
    patience = _SECONDS_NOT_WORTH_SPLITTING + _SECONDS_PER_ENTRY * len(factors.weights)
    with monitor.stage("plan"):
        planner = Planner(factors.graph, literals, monitor)
        planner.improve(patience)
    if planner.plan.seconds > patience:
        return None
    with monitor.stage("tables") as stage:
        stage.figures["width"] = planner.plan.width
        made = CircuitBuilder()
        root, views = TableCompiler(made, monitor).compile(planner.plan, literals)
        return Circuit(made.leaves, made.joins, made.sizes, [root], [], views)
