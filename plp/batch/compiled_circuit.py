"""A circuit that is kept to answer scenarios."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from plp.batch.labels import ROUNDING, Formulas, outcomes_of
from plp.batch.results import Results
from plp.circuit.circuit import Circuit, missing_worlds
from plp.circuit.cores import free_cores, on_all_cores, slices
from plp.circuit.marginals import Evaluation, Evaluator
from plp.compile.offers import Needs
from plp.distributions import LABELS
from plp.errors import InconsistentEvidenceError, InvalidProbabilityError
from plp.ground.formula import is_rounding
from plp.ground.parameters import names_read
from plp.hints import Hint
from plp.inference.cases import likelihoods
from plp.inference.problem import Posterior
from plp.ir.parameters import NO_PARAMETERS, Parameters
from plp.ir.program import Atom, GroundProgram, Literal
from plp.ir.switches import contradiction, switch_text
from plp.limits import Monitor
from plp.scenarios.atoms import read_pattern
from plp.scenarios.cells import shown
from plp.scenarios.chunk import Chunk, Numbers
from plp.scenarios.facts import Facts
from plp.syntax.terms import Real, Term, Terms, signature
from plp.syntax.writer import write_term

_EVALUATORS_KEPT = 16
_LEAST_COMPLEMENT = 1e-7
"""Below this, one minus a probability has fewer correct digits than plp prints."""


@dataclass(frozen=True, eq=False)
class CompiledCircuit:
    """A circuit with its weights, and the names of what can be asked, observed and changed."""

    circuit: Circuit
    weights: Numbers
    """The probability of each of `circuit.outcomes`."""
    queries: Mapping[str, Literal]
    observable: Mapping[str, Literal]
    facts: Facts
    adjustable: Collection[Atom]
    """The choices, by first outcome, that have their outcomes of probability zero compiled in."""
    parameters: Parameters = NO_PARAMETERS
    lone: Collection[Atom] = ()
    """The choices that are the only cause of their fact, so that setting one is an intervention."""
    _evaluators: dict[tuple[str, ...], Evaluator] = field(default_factory=dict, init=False)

    @staticmethod
    def needs(ground: GroundProgram, adjustable: Collection[Atom]) -> Needs:
        free = {*adjustable, *ground.parameters.labels}
        choices = [choice for choice in ground.choices if choice.first in free]
        return Needs(ground.queries.values(), ground.observable.values(), adjustable=choices)

    @classmethod
    def of(
        cls, posterior: Posterior, facts: Facts, adjustable: Collection[Atom]
    ) -> "CompiledCircuit":
        """Keep the circuit of a posterior that was compiled for `needs`."""
        ground = posterior.problem.ground
        circuit, weights = _scaled(posterior.circuit, posterior.weights, ground)
        free = {*adjustable, *(facts.choices.keys() & ground.parameters.labels.keys())}
        names = ground.queries, ground.observable, facts, free, ground.parameters
        return cls(circuit, weights, *names)

    def __reduce__(self) -> tuple[object, ...]:
        names = self.queries, self.observable, self.facts, self.adjustable
        return CompiledCircuit, (self.circuit, self.weights, *names, self.parameters, self.lone)

    @cached_property
    def uncertain(self) -> list[Term]:
        """The parameters that the labels read, and that have a distribution."""
        definitions, labels = self.parameters.definitions, set(self.parameters.labels.values())
        read = names_read(chain.from_iterable(labels), definitions)
        return sorted((x for x in read if signature(definitions[x]) in LABELS), key=write_term)

    def changed(self, scenario: Chunk) -> "CompiledCircuit":
        """Return the circuit with one scenario's values and interventions as its own."""
        values = {x: Real(own[0]) for x, own in scenario.parameters.items() if own[0] == own[0]}
        done = self.facts.choices_of(scenario.probabilities)
        parameters = self.parameters._replace(
            definitions={**self.parameters.definitions, **values},
            labels={x: labels for x, labels in self.parameters.labels.items() if x not in done},
        )
        new = replace(self, parameters=parameters)
        by_labels = {} if new.uncertain else new._labels_for(scenario)
        choices = new._choices_given(scenario, by_labels).items()
        own = {x: tuple(rows[:, 0].tolist()) for x, rows in choices if x in self.facts.choices}
        facts = self.facts._replace(choices={**self.facts.choices, **own})
        weights = new.weights_given(scenario, by_labels)[:, 0]
        for error in scenario.errors.values():
            raise error
        return replace(new, weights=weights, facts=facts)

    def evaluator(self, atoms: tuple[str, ...]) -> Evaluator:
        """Return the evaluator for these queries or observable atoms, or their negations."""
        if (evaluator := self._evaluators.get(atoms)) is None:
            if len(self._evaluators) >= _EVALUATORS_KEPT:
                self._evaluators.clear()
            literals = list(map(self._literal, atoms))
            kind = Evaluator if all(map(self.circuit.has_view, literals)) else _Subtracting
            self._evaluators[atoms] = evaluator = kind(self.circuit, literals)
        return evaluator

    def _literal(self, text: str) -> Literal:
        literal = self.queries.get(text) or self.observable.get(text)
        return literal or -self._literal(read_pattern(text).text)

    def answer(self, chunk: Chunk, common: Sequence[str], monitor: Monitor) -> Results:
        """Answer the queries in `common` for every scenario, and each one's own."""
        atoms = tuple(dict.fromkeys([*common, *sorted(set().union(*chunk.queries.values()))]))
        per_scenario = len(atoms) + len(self.weights) * self._is_reweighed(chunk)
        per_scenario += 2 * (len(chunk.evidence) + len(chunk.virtual_evidence))
        evaluator = self.evaluator(atoms)
        size = min(evaluator.cases_per_block(per_scenario), len(chunk))
        cores = free_cores() if size > 1 and evaluator.is_worth_threads(size // free_cores()) else 1
        results = Results.empty(chunk.ids, common, chunk.may_ask)
        place = {atom: index for index, atom in enumerate(atoms)} if chunk.queries else {}

        def answer_block(run: slice) -> tuple[range, Chunk, Numbers | None]:
            rows = range(run.start, run.stop)
            block = chunk if len(rows) == len(chunk) else chunk.take(rows)
            posterior = self._evaluate(block, atoms, monitor)
            marginals = np.broadcast_to(posterior.marginals, (len(atoms), len(block)))
            results.log_evidence[run] = without_excess(posterior.log_evidence)
            results.probabilities[run] = marginals[: len(common)].T
            return rows, block, marginals if block.queries else None

        runs = slices(len(chunk), size, cores)
        answered = on_all_cores(answer_block, runs) if cores > 1 else map(answer_block, runs)
        for rows, block, marginals in answered:
            if results.own_answers is not None and marginals is not None:
                for row, asked in block.queries.items():
                    results.own_answers[rows[row]] = {
                        a: marginals.item(place[a], row) for a in asked
                    }
            log_evidence = results.log_evidence[rows.start : rows.stop]
            for row in np.flatnonzero(log_evidence == -np.inf).tolist():
                hint = f"the scenario observes {shown(', '.join(block.literals(row))) or 'nothing'}"
                message = "the evidence has probability zero"
                impossible = InconsistentEvidenceError(message, hint=hint)
                block.fail(row, self.contradiction(block, row) or impossible)
            for row, error in block.errors.items():
                results.fail(rows[row], error)
        return results

    def _evaluate(self, block: Chunk, atoms: tuple[str, ...], monitor: Monitor) -> Evaluation:
        seen = likelihoods(block.likelihoods(), self.observable)
        return self.evaluator(atoms)(self._weights_for(block), seen, monitor)

    def _weights_for(self, chunk: Chunk) -> Numbers:
        """Return weights for each scenario, or for all, and fail those with wrong probabilities."""
        is_parametric = chunk.parameters or self.uncertain
        return self.weights_given(chunk, self._labels_for(chunk) if is_parametric else {})

    def _is_reweighed(self, chunk: Chunk) -> bool:
        return bool(chunk.probabilities or chunk.parameters or self.uncertain)

    def _labels_for(self, chunk: Chunk) -> dict[Terms, Numbers]:
        """Return the probabilities of the outcomes, for all labels that read a parameter."""
        formulas, found = Formulas(self.parameters, chunk.parameters, len(chunk)), {}
        for labels in dict.fromkeys(self.parameters.labels.values()):
            found[labels], is_wrong = outcomes_of(formulas.heads(labels))
            for row in np.flatnonzero(is_wrong).tolist():
                heads = found[labels][:-1, row]
                if (heads >= 0).all() and is_rounding(heads.sum() - 1, heads.tolist()):
                    heads /= heads.sum()
                    continue
                if row not in chunk.errors:
                    chunk.fail(row, formulas.error(labels, row))
                found[labels][:, row] = 1 / (len(labels) + 1)
        return found

    def weights_given(self, chunk: Chunk, by_labels: Mapping[Terms, Numbers]) -> Numbers:
        """Return the weights with these outcomes of labels, and the chunk's own probabilities."""
        if not (choices := self._choices_given(chunk, by_labels)):
            return self.weights[:, None]
        weights = self.weights[:, None].repeat(len(chunk), axis=1)
        for first, rows in choices.items():
            for outcome, values in enumerate(rows, first):
                if outcome in self._row_of_outcome:
                    weights[self._row_of_outcome[outcome]] = values
        return weights

    def _choices_given(
        self, chunk: Chunk, by_labels: Mapping[Terms, Numbers]
    ) -> dict[Atom, Numbers]:
        parametric = self.parameters.labels.items() if by_labels else ()
        choices = {first: by_labels[labels] for first, labels in parametric}
        changed: defaultdict[Atom, dict[int, str]] = defaultdict(dict)
        for fact in chunk.probabilities:
            ((first, head),) = self.facts.outcomes[fact]
            changed[first][head] = fact
        for first, facts in changed.items():
            own = choices.get(first, np.array(self.facts.choices[first])[:, None])
            choices[first] = self._choice(chunk, first, facts, own)
        return choices

    @cached_property
    def _row_of_outcome(self) -> dict[Atom, int]:
        return {outcome: row for row, outcome in enumerate(self.circuit.outcomes.tolist())}

    def _choice(self, chunk: Chunk, first: Atom, facts: Mapping[int, str], own: Numbers) -> Numbers:
        """Return the probabilities of a choice's outcomes, with these heads' labels edited."""
        values = np.array(np.broadcast_to(own, (len(own), len(chunk))))
        given = np.array([chunk.probabilities[fact] for fact in facts.values()])
        values[list(facts)] = np.where(np.isnan(given), own[list(facts)], given)
        rest = 1 - values[:-1].sum(axis=0)
        values[-1] = np.where(rest > ROUNDING * (len(own) > 2), rest, 0)
        values = np.where(np.isnan(given).all(axis=0), own, values)
        fact = next(iter(facts.values()))
        for row in np.flatnonzero(rest < -ROUNDING).tolist():
            if is_rounding(-rest[row], values[:-1, row].tolist()):
                values[:, row] /= 1 - rest[row]
                continue
            message = f"the disjunction of `{fact}` adds up to {1 - rest[row]:.10g}, more than 1"
            chunk.fail(row, InvalidProbabilityError(message, hint="lower its other heads as well"))
        if first not in self.adjustable:
            message = f"the disjunction of `{fact}` gives weight to what had none when compiled"
            hint = Hint(
                "keep its sum and its zeros", f"compile the model with {{adjustable={fact}}}"
            )
            is_new = ((own == 0) & (values > 0)).any(axis=0)
            chunk.fail_where(is_new, InvalidProbabilityError(message, hint=hint))
        return values

    def contradiction(self, chunk: Chunk, row: int) -> InconsistentEvidenceError | None:
        """Return the error for a scenario that observes the opposite of what it does."""
        for literal in map(read_pattern, chunk.literals(row)):
            switch = switch_text(literal.term, not literal.positive)
            for fact, value in ((switch, 1), (literal.text, not literal.positive)):
                for first, head in self.facts.outcomes.get(fact, ()):
                    given = chunk.probabilities.get(fact, [np.nan] * (row + 1))[row]
                    given = self.facts.choices[first][head] if np.isnan(given) else given
                    if given == value and (fact == switch or first in self.lone):
                        return contradiction(literal.text, not literal.positive)
        return None

    def conflict(self, scenario: Chunk, monitor: Monitor) -> list[str]:
        """Return observations of one scenario that are impossible together, with none to spare."""
        # Ever shorter runs are dropped, so a few among thousands take few evaluations.
        for power in reversed(range(len(scenario.evidence).bit_length())):
            atoms = list(scenario.evidence)
            for run in slices(len(atoms), 1 << power):
                dropped = {atom: scenario.evidence.pop(atom) for atom in atoms[run]}
                if self._evaluate(scenario, (), monitor).log_evidence.item() > -np.inf:
                    scenario.evidence.update(dropped)
        return scenario.literals(0)


class _Subtracting(Evaluator):
    """Answers a literal whose worlds the circuit lacks as one minus its negation's probability."""

    def __init__(self, circuit: Circuit, literals: Sequence[Literal]) -> None:
        super().__init__(circuit, [x if circuit.has_view(x) else -x for x in literals])
        self._rows = [row for row, x in enumerate(literals) if not circuit.has_view(x)]

    def __call__(self, *args: Any, **settings: Any) -> Evaluation:
        found = super().__call__(*args, **settings)
        found.marginals[self._rows] = complements = 1 - found.marginals[self._rows]
        if (complements < _LEAST_COMPLEMENT).any():
            raise missing_worlds()
        return found


def _scaled(circuit: Circuit, weights: Numbers, ground: GroundProgram) -> tuple[Circuit, Numbers]:
    """Add a root of one row for each scale that the program's virtual evidence was divided by."""
    scales = [seen.scale for seen in ground.evidence if seen.scale != 1]
    if not scales:
        return circuit, weights
    leaves = {len(circuit.sizes) + i: (len(ground.names) + i,) for i in range(len(scales))}
    sizes, roots = [*circuit.sizes, *[1] * len(scales)], [*circuit.roots, *leaves]
    circuit = replace(circuit, leaves={**circuit.leaves, **leaves}, sizes=sizes, roots=roots)
    return circuit, np.append(weights, scales)


def without_excess(log_evidence: Numbers) -> Numbers:
    """Lower to 1 each probability that rounding has taken just above it."""
    return np.where((log_evidence > 0) & (log_evidence < ROUNDING), 0.0, log_evidence)
