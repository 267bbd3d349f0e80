"""A reusable circuit with its names, as a `.plpc` file."""

from collections.abc import Sequence

import numpy as np

from plp.batch.compiled_circuit import CompiledCircuit
from plp.circuit import storage
from plp.circuit.storage import expect
from plp.files import FilePath
from plp.limits import Monitor
from plp.scenarios.facts import Facts


def save(compiled: CompiledCircuit, patterns: Sequence[str], path: FilePath) -> None:
    """Write the circuit. `patterns` are those of which every instance is observable."""
    facts = compiled.facts
    manifest = {
        "queries": dict(compiled.queries),
        "observable": dict(compiled.observable),
        "patterns": list(patterns),
        "facts": dict(facts.outcomes),
    }
    arrays = {
        **storage.circuit_to_arrays(compiled.circuit),
        "weights": compiled.weights,
        "choices": np.array(list(facts.choices), int),
        **storage.pack("probabilities", facts.choices.values(), float),
        "adjustable": np.array(sorted(compiled.adjustable), int),
    }
    storage.write_archive(path, manifest, arrays)


def load(path: FilePath, monitor: Monitor) -> tuple[CompiledCircuit, list[str]]:
    with monitor.stage("load"), storage.reading_archive(path, monitor) as (manifest, arrays):
        probabilities = storage.unpack("probabilities", arrays)
        facts = Facts(
            {fact: [(first, head) for first, head in at] for fact, at in manifest["facts"].items()},
            dict(zip(storage.integers(arrays)["choices"].tolist(), probabilities, strict=True)),
        )
        compiled = CompiledCircuit(
            storage.circuit_from_arrays(arrays, monitor),
            arrays["weights"],
            manifest["queries"],
            manifest["observable"],
            facts,
            frozenset(arrays["adjustable"].tolist()),
        )
        _check(compiled, manifest["patterns"])
        return compiled, manifest["patterns"]


def _check(compiled: CompiledCircuit, patterns: object) -> None:
    circuit, weights, facts = compiled.circuit, compiled.weights, compiled.facts
    expect(weights.dtype == float and weights.shape == circuit.outcomes.shape)
    expect(np.isfinite(weights).all() and (weights >= 0).all())
    expect(weights[:2].tolist() == [0, 1])
    expect(all(0 <= chance <= 1 for choice in facts.choices.values() for chance in choice))
    expect(type(patterns) is list and all(isinstance(pattern, str) for pattern in patterns))
    literals = [*compiled.queries.values(), *compiled.observable.values()]
    expect(all(type(literal) is int and literal != 0 for literal in literals))
    expect(all(literal in circuit.views for literal in compiled.queries.values()))
    expect(all(circuit.views[x].table in circuit.leaves for x in compiled.observable.values()))
    for places in facts.outcomes.values():
        expect(all(type(number) is int for place in places for number in place))
        expect(places and all(head in range(len(facts.choices[at]) - 1) for at, head in places))
