"""A ground program with the way to compile it: all that a task is given."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from plp.compile.offers import Needs
from plp.compile.router import Route, Router
from plp.errors import InconsistentEvidenceError
from plp.ir.program import GroundProgram, Literal
from plp.limits import Monitor, collector_paused
from plp.theory.stratify import stratify
from plp.theory.theory import Theory

if TYPE_CHECKING:
    from plp.circuit.circuit import Circuit
    from plp.circuit.marginals import Evaluation
    from plp.circuit.wiring import Values

_OBSERVATIONS_SHOWN = 12


class Marginals(NamedTuple):
    of: Mapping[Literal, float]
    log_evidence: float


@dataclass(frozen=True)
class Problem:
    ground: GroundProgram
    router: Router

    @property
    def monitor(self) -> Monitor:
        return self.router.monitor

    @cached_property
    def theory(self) -> Theory:
        """What the program's own questions depend on. Its `ground` may have further atoms."""
        return stratify(self.ground, self.monitor)

    def about(self, ground: GroundProgram) -> "Problem":
        return Problem(ground, self.router)

    @collector_paused()
    def route(self, needs: Needs) -> Route:
        kept = list(dict.fromkeys([*needs.joint, *needs.maximised, *needs.asked]))
        return self.router.route(stratify(self.ground, self.monitor, kept, needs.adjustable), needs)

    @collector_paused()
    def compile(self, needs: Needs | Route) -> "Posterior":
        """Compile the circuit that these needs call for, or finish a route towards one."""
        route = needs if isinstance(needs, Route) else self.route(needs)
        circuit = route.circuit(route.finish())
        return Posterior(self, circuit, circuit.weights(self.ground.choices))

    def marginals(self, literals: Collection[Literal]) -> Marginals:
        """Return the probability of each literal given the evidence, by the quickest route."""
        route = self.route(asking_once(literals))
        found = marginals_by(route, lambda circuit: circuit.weights(self.ground.choices))
        return Marginals(found.of, self.log_evidence(found.log_evidence))

    def log_evidence(self, log_weight: float) -> float:
        """Turn the weight of a circuit into the user's figure, or raise if it is zero."""
        if log_weight == -inf:
            raise self.impossible()
        return (
            min(float(log_weight), 0.0) if self.ground.evidence else 0.0
        ) + self.ground.log_scale

    def impossible(self) -> InconsistentEvidenceError:
        """Return the error for evidence of probability zero, with a minimal set of it to blame."""
        from plp.theory.cnf.conflict import minimal_conflict

        conflict = minimal_conflict(stratify(self.ground, self.monitor, ()), self.monitor)
        names = [f"`{observation.text}`" for observation in conflict[:_OBSERVATIONS_SHOWN]]
        if len(conflict) > len(names):
            names.append(f"{len(conflict) - len(names)} more")
        hint = f"{', '.join(names)} cannot all hold; without any one of them the others can"
        if len(conflict) == 1:
            hint = f"{names[0]} holds in no world"
        span = next((seen.span for seen in reversed(conflict) if seen.span), None)
        return InconsistentEvidenceError("the evidence has probability zero", span, hint)


class Posterior(NamedTuple):
    """A compiled problem: the distribution of its worlds given the evidence."""

    problem: Problem
    circuit: "Circuit"
    weights: "Values"
    """The probability of each of `Circuit.outcomes`."""

    def evaluate(self, literals: Sequence[Literal] = (), *, gradient: bool = False) -> "Evaluation":
        """Run both passes, and raise if the evidence is impossible."""
        from plp.circuit.marginals import Evaluator

        with (monitor := self.problem.monitor).stage("evaluate") as stage:
            evaluate = Evaluator(self.circuit, literals, self.problem.router.costs)
            found = evaluate(self.weights, None, monitor, gradient=gradient, progress=stage)
        self.problem.log_evidence(float(found.log_evidence))
        return found


def asking_once(literals: Collection[Literal]) -> Needs:
    return Needs(asked=literals, fixed_weights=True, once=True)


@collector_paused()
def marginals_by(route: Route, weights: Callable[["Circuit"], "Values"]) -> Marginals:
    """Finish a route for `asking_once`. Only if it has made tables is numpy loaded for them."""
    result, context = route.finish(), route.context
    if not result.roots and not result.views:
        return Marginals(result.marginals, result.log_weight)
    from plp.circuit.marginals import Evaluator

    circuit = route.circuit(result)
    with context.monitor.stage("evaluate") as stage:
        stage.figures |= {"leaves": len(circuit.leaves), "joins": len(circuit.joins)}
        evaluate = Evaluator(circuit, list(result.views), context.costs)
        found = evaluate(weights(circuit), None, context.monitor, progress=stage)
    marginals = {
        **result.marginals,
        **dict(zip(result.views, found.marginals.tolist(), strict=True)),
    }
    return Marginals(marginals, result.log_weight + float(found.log_evidence))
