"""The probability of many literals, each given every joint value of a few others.

One circuit for them all may be far wider than the evidence's own. A noisy-or needs none: its
absence is a likelihood on each of its causes. Other literals are compiled apart if need be.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from plp.circuit.marginals import Evaluator
from plp.circuit.wiring import Values
from plp.compile.offers import Needs
from plp.inference.joint import JointValues, given_each, joint_table
from plp.inference.problem import Posterior, Problem
from plp.ir.program import TRUE, Literal, Observation
from plp.limits import TooWideError
from plp.theory.stratify import stratify
from plp.theory.theory import Theory, literals_of

_FEW = 8
"""So many noisy-ors are simply compiled with the rest."""
_RARE = 1e-6
"""A probability below this has lost digits if it comes from that of the negation."""

_NEGLIGIBLE = 1e-13
ENTROPY_ERROR = 1e-9
"""The most nats by which `entropies` is off."""

_NoisyOr = dict[Literal, float]
"""For each cause, the chance that it has no effect."""


def conditionals(
    problem: Problem, given: Sequence[Literal], asked: Sequence[Literal], hint: str
) -> tuple[Values, Values]:
    """Return the chances of the joint values of `given`, and a row over those for each `asked`."""
    theory = stratify(problem.ground, problem.monitor, [*given, *asked])
    gates = dict(_noisy_ors(theory, given, asked))
    rows: dict[Literal, Values] = {}
    table = None
    if len(gates) > _FEW:
        with suppress(TooWideError):
            causes = {cause: None for gate in gates.values() for cause in gate}
            posterior = problem.compile(Needs(joint=[*given, *causes], fixed_weights=True))
            with problem.monitor.stage("evaluate"):
                table = joint_table(posterior, given, hint)
                present = _present(posterior, given, table, list(gates.values()))
            rows = {x: row for x, row in zip(gates, present, strict=True) if row.max() > _RARE}
    rest = [x for x in asked if x not in rows]
    if rest or table is None:
        try:
            posterior = problem.compile(Needs(rest, joint=given, fixed_weights=True))
        except TooWideError:
            posterior = problem.compile(Needs(joint=given, fixed_weights=True))
            table = table or joint_table(posterior, given, hint)
            found = np.array([_apart(problem, given, column, rest) for column in table.truths.T]).T
        else:
            with problem.monitor.stage("evaluate"):
                table = table or joint_table(posterior, given, hint)
                evaluator = Evaluator(posterior.circuit, rest)
                found = np.hstack(list(given_each(posterior, evaluator, given, table.truths)))
        rows |= zip(rest, found, strict=True)
    return table.chances, np.array([rows[x] for x in asked]).reshape(-1, len(table.chances))


def entropies(
    problem: Problem, given: Sequence[Literal], asked: Sequence[Literal]
) -> tuple[Values, Values] | None:
    """Return each asked literal's probability, and its entropy once `given` is known.

    This lists no joint values, but takes only observed literals and noisy-ors of `given`. The
    entropy of such a gate is a sum of powers of its chance to be absent, and each power is the
    absence of another gate.
    """
    theory = stratify(problem.ground, problem.monitor, [*given, *asked])
    gates, known = dict(_noisy_ors(theory, given, asked)), {TRUE, *map(abs, given)}
    certain = {TRUE, *theory.evidence}
    causes = {cause: None for gate in gates.values() for cause in gate}
    if not known.issuperset(map(abs, causes)):
        return None
    if not all(x in gates or x in certain or -x in certain for x in asked):
        return None
    most = max((x for gate in gates.values() for x in gate.values() if 0 < x < 1), default=0.5)
    if not (series := _entropy_series(most)):
        return None
    powers, factors = series
    exponents = [1, *powers]
    raised = [_raised(gate, n) for gate in gates.values() for n in exponents]
    place = {gate: i for i, gate in enumerate(dict.fromkeys(raised))}
    posterior = problem.compile(Needs(joint=causes, fixed_weights=True))
    with problem.monitor.stage("evaluate"):
        present = _present(posterior, (), joint_table(posterior, (), ""), list(map(dict, place)))
    leaks = np.power.outer([gate.get(TRUE, 1.0) for gate in gates.values()], exponents)
    absent = leaks * (1 - present[[place[gate] for gate in raised]]).reshape(leaks.shape)
    rows = dict(zip(gates, absent, strict=True))
    chances = [1 - rows[x][0] if x in rows else float(x in certain) for x in asked]
    left = [rows[x][1:] @ factors if x in rows else 0.0 for x in asked]
    return np.array(chances), np.array(left)


def _raised(gate: _NoisyOr, power: float) -> tuple[tuple[Literal, float], ...]:
    """Leave out the leak and the tiniest chances, so that high powers coincide."""
    chances = ((x, p**power) for x, p in gate.items() if x != TRUE)
    return tuple((x, p if p > _NEGLIGIBLE else 0.0) for x, p in chances)


def _entropy_series(most: float) -> tuple[list[float], Values] | None:
    """Return powers of p and their factors, whose sum is its entropy at 1 and up to `most`."""
    least = -np.log(most)
    costs = np.geomspace(least, 100, 2000)
    p, q = np.exp(-costs), -np.expm1(-costs)
    costs, wanted = np.append(costs, 0), np.append(p * costs - q * np.log(q), 0)
    for count in range(16, 200, 4):
        powers = np.append(np.geomspace(0.7, 10 / min(least, 1), count), 50 / least)
        terms = np.exp(-np.outer(costs, powers))
        factors = np.linalg.lstsq(terms, wanted, rcond=1e-13)[0]
        if np.abs(terms @ factors - wanted).max() + 1e-14 * np.abs(factors).sum() < ENTROPY_ERROR:
            return powers.tolist(), factors
    return None


def _noisy_ors(
    theory: Theory, given: Sequence[Literal], asked: Collection[Literal]
) -> Iterator[tuple[Literal, _NoisyOr]]:
    """Yield the asked atoms that nothing reads, and whose rules have one cause beside own coins."""
    uses = Counter(theory.nodes([*theory.evidence, *given]))
    uses.update(theory.nodes(x for own in theory.bodies.values() for x in literals_of(own)))
    chances = theory.ground.probabilities
    for atom in asked:
        if atom not in theory.bodies or uses[atom]:
            continue
        gate: _NoisyOr = {}
        for body in theory.bodies[atom]:
            coins = [
                x for x in body if x in theory.choice_of and uses[theory.first_outcome[x]] == 1
            ]
            cause, *others = [x for x in body if x not in coins] or [TRUE]
            if others:
                break
            gate[cause] = gate.get(cause, 1.0) * (1 - prod(map(chances.__getitem__, coins)))
        else:
            yield atom, gate


def _present(
    posterior: Posterior, given: Sequence[Literal], table: JointValues, gates: Sequence[_NoisyOr]
) -> Values:
    """Return the probability of each gate given each joint value."""
    problem, circuit, weights = posterior
    evaluate, values, gates = Evaluator(circuit, []), len(table.chances), [{}, *gates]
    spared = {cause: np.ones(len(gates)) for gate in gates for cause in gate}
    for number, gate in enumerate(gates):
        for cause, chance in gate.items():
            spared[cause][number] = chance
    logs = np.empty(len(gates) * values)
    for start in range(0, len(logs), step := evaluate.cases_per_block()):
        numbers, columns = np.divmod(np.arange(start, min(start + step, len(logs))), values)
        likelihoods = {
            x: np.array([np.ones(len(numbers)), row[numbers]]) for x, row in spared.items()
        }
        for x, row in zip(given, table.truths[:, columns], strict=True):
            likelihoods[x] = likelihoods.get(x, 1.0) * np.array([~row, row], float)
        logs[start : start + step] = evaluate(
            weights[:, None], likelihoods, problem.monitor
        ).log_evidence
    present: Values = -np.expm1(logs.reshape(-1, values)[1:] - logs[:values])
    return present.clip(0, 1)


def _apart(
    problem: Problem, given: Sequence[Literal], values: Sequence[bool], asked: Sequence[Literal]
) -> list[float]:
    """Return the marginals with these values as evidence, which lets each have its own circuit."""
    seen = (Observation(x if true else -x, "", None) for x, true in zip(given, values, strict=True))
    ground = replace(problem.ground, evidence=[*problem.ground.evidence, *seen])
    found = problem.about(ground).marginals(asked).of
    return [found[x] for x in asked]
