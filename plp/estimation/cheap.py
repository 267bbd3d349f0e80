"""Answer exactly what compiles within an allowance, and set the rest apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from plp.compile.offers import Compiler, Context, Job, Needs, Offer
from plp.compile.router import Router
from plp.inference.problem import Marginals, Problem, asking_once, marginals_by
from plp.ir.program import Literal
from plp.limits import TooWideError
from plp.theory.split import independent_parts
from plp.theory.theory import Theory

_GUESS_SHARE = 0.25
"""The share of the allowance that one trial gets. There are several, and each overshoots."""


@dataclass(frozen=True)
class _ThriftyRouter(Router):
    seconds: float = 0.0

    def context(self, needs: Needs) -> Context:
        context = super().context(needs)
        context.compilers = [
            compiler._replace(offers=partial(self._affordable, compiler))
            for compiler in context.compilers
            if compiler.name != "sdd"  # only a clock can stop it
        ]
        return context

    def _affordable(self, compiler: Compiler, job: Job) -> Iterator[Offer]:
        if compiler.name == "bdd" and job.part.cycles:  # its nodes do not bound a fixpoint's time
            return
        # Work that grows only with the size of the part is no reason to give up.
        seconds = self.seconds + self.costs.linear_allowance * job.part.rules
        for offer in compiler.offers(job):
            if offer.seconds <= seconds:
                share = _GUESS_SHARE if offer.is_guess else 2
                offer.patience = min(offer.patience, share * seconds)
                yield offer


def thrifty(router: Router, seconds: float) -> Router:
    """Return a router that refuses what would take more than about so many nominal seconds."""
    given, trial = router.costs, seconds * _GUESS_SHARE
    costs = given._replace(
        most_nodes=min(given.most_nodes, int(seconds / given.per_node)),
        hopeless_search=min(given.hopeless_search, seconds * given.search_share),
        # A search for states is given up on its forecast, long before the allowance is spent.
        states_trial=min(given.states_trial, trial / 4),
        states_patience=max(given.states_patience, trial),
        longest_states=min(given.longest_states, seconds * given.forecast_error),
        longest_beam=min(given.longest_beam, trial),
    )
    return _ThriftyRouter(router.compilers, costs, router.rewrites, router.monitor, seconds)


@dataclass
class Division:
    """A problem, divided into what is known exactly and what is left."""

    known: dict[Literal, float] = field(default_factory=dict)
    log_weight: float = 0.0
    """Of the evidence that no hard part holds."""
    hard: list[Problem] = field(default_factory=list)
    """They are independent of each other, and ask only what is not known."""


def exact_where_cheap(problem: Problem, seconds: float) -> Division:
    """Try all at once, then independent parts, and then the queries with the smallest cones."""
    given, theory, division = problem.router, problem.theory, Division()
    router = thrifty(given, seconds)

    def attempt(part: Theory) -> Marginals | None:
        if not seconds:
            return None
        try:
            route = router.route(part, asking_once(part.kept))
            found = marginals_by(route, lambda circuit: circuit.weights(part.ground.choices))
        except TooWideError:
            return None
        problem.log_evidence(found.log_evidence)
        division.known.update(found.of)
        return found

    def divide(parts: Sequence[Theory]) -> None:
        if len(parts) == 1:
            set_apart(parts[0])
            return
        for some in filter(None, (parts[: len(parts) // 2], parts[len(parts) // 2 :])):
            evidence = list(chain.from_iterable(part.evidence for part in some))
            kept = list(chain.from_iterable(part.kept for part in some))
            if found := attempt(_asking(theory, evidence, kept)):
                division.log_weight += found.log_evidence
            else:
                divide(some)

    def set_apart(part: Theory) -> None:
        kept, count = list(dict.fromkeys(part.kept)), 1
        if len(kept) <= given.costs.cones_measured:
            kept.sort(key=lambda literal: len(part.cone([literal])))
        while len(kept) > 1:
            count = min(count, len(kept) - 1)
            if not attempt(_asking(part, part.evidence, kept[:count])):
                break
            kept, count = kept[count:], 2 * count
        asked, seen, ground = set(kept), set(part.evidence), theory.ground
        queries = {text: x for text, x in ground.queries.items() if x in asked}
        evidence = [x for x in ground.evidence if x.literal in seen]
        division.hard.append(problem.about(replace(ground, queries=queries, evidence=evidence)))

    if found := attempt(theory):
        division.log_weight = found.log_evidence
    else:
        divide(sorted(independent_parts(theory), key=lambda part: part.rules))
    return division


def _asking(theory: Theory, evidence: Sequence[Literal], kept: Sequence[Literal]) -> Theory:
    return theory.restricted(theory.cone([*evidence, *kept]), evidence, kept)
