"""Marginals straight from a network's tables, which spares making them rules and tables again."""

from collections.abc import Sequence
from math import fsum, inf, log
from typing import NamedTuple

from plp.circuit.wiring import Values
from plp.compile.contest import Contest
from plp.compile.offers import Job
from plp.compile.router import COMPILERS, Route, Router
from plp.errors import Source
from plp.graphical.bayesian.conditioned import State, conditioned
from plp.graphical.bayesian.to_program import state_atoms
from plp.graphical.network import Network
from plp.inference.answers import Answers
from plp.inference.problem import asking_once, marginals_by
from plp.ir.program import GroundProgram
from plp.limits import TooWideError
from plp.syntax.writer import write_atom, write_term
from plp.theory.theory import Contradiction, Theory


class NetworkQuestion(NamedTuple):
    route: Route
    atoms: Sequence[str]
    weights: Values
    log_scale: float | None
    """What the logarithm of the evidence's probability lacks, or None without evidence."""

    def answers(self) -> Answers | None:
        """Return None where the network's program does better: it explains what went wrong."""
        try:
            found = marginals_by(self.route, lambda circuit: self.weights[circuit.outcomes])
        except TooWideError:
            return None
        log_evidence = (
            0.0 if self.log_scale is None else min(found.log_evidence, 0) + self.log_scale
        )
        answers = (
            (atom, found.of[x]) for x, atom in zip(self.route.meaning, self.atoms, strict=True)
        )
        return Answers(answers, log_evidence) if found.log_evidence > -inf else None


def network_question(
    network: Network,
    queries: Sequence[Source],
    evidence: Sequence[tuple[Source, bool]],
    router: Router,
) -> NetworkQuestion | None:
    """Return None for a question about anything but states, and where other compilers may win."""
    if not queries or "tables" not in router.compilers:
        return None
    named = _named_states(network)
    seen = [
        (x.text.removeprefix("\\+"), holds != x.text.startswith("\\+")) for x, holds in evidence
    ]
    if any(x.text not in named for x in queries) or any(x not in named.get(x, ()) for x, _ in seen):
        return None
    asked = {text: state for query in queries for text, state in named[query.text].items()}
    observed = [(named[text][text], holds) for text, holds in seen]
    for index, node in enumerate(network.nodes):
        observed += [((index, state), holds) for state, holds in node.evidence]
    try:
        with router.monitor.stage("plan"):
            graph, weights = conditioned(network, list(asked.values()), observed)
    except Contradiction:
        return None
    literals, context = list(graph.meaning), router.context(asking_once(()))
    job = Job(Theory(GroundProgram((), (), (), {}, (), {}), {}, (), (), (), literals), context)
    job.factors = graph
    (contest := Contest(job, [COMPILERS["tables"]])).ask()
    patience = router.costs.quick_network + router.costs.per_network_entry * len(weights)
    if job.seconds(rival=patience) > patience:
        return None
    route = Route(context, {literal: literal for literal in literals}, [contest])
    log_scale = fsum(log(node.scale) for node in network.nodes)
    return NetworkQuestion(
        route, list(asked), weights, log_scale if observed or log_scale else None
    )


def _named_states(network: Network) -> dict[str, dict[str, State]]:
    """Return what `node(state)` and `node(_)` stand for."""
    named = {}
    for node, atoms in enumerate(state_atoms(network)):
        states = {write_term(atom): (node, state) for state, atom in enumerate(atoms)}
        named[f"{write_atom(atoms[0].name)}(_)"] = states
        named.update((text, {text: state}) for text, state in states.items())
    return named
