"""A reusable circuit with its names, as a `.plpc` file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from plp.batch.compiled_circuit import CompiledCircuit
from plp.circuit import storage
from plp.circuit.storage import expect
from plp.errors import PlpError, Source
from plp.files import FilePath
from plp.ir.parameters import NO_PARAMETERS, Parameters
from plp.limits import Monitor
from plp.scenarios.facts import Facts
from plp.syntax.reader import read_term
from plp.syntax.terms import Term
from plp.syntax.writer import write_term


def save(compiled: CompiledCircuit, patterns: Sequence[str], path: FilePath) -> None:
    """Write the circuit. `patterns` are those of which every instance is observable."""
    facts = compiled.facts
    manifest: dict[str, object] = {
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
        "lone": np.array(sorted(compiled.lone), int),
    }
    if (parameters := compiled.parameters).definitions:
        manifest |= {
            "parameters": {write_term(x): write_term(y) for x, y in parameters.definitions.items()},
            "labels": [[x, *map(write_term, labels)] for x, labels in parameters.labels.items()],
            "frozen": sorted(map(write_term, parameters.frozen)),
            "uncertain": list(map(write_term, compiled.uncertain)),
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
            _parameters(manifest) if "parameters" in manifest else NO_PARAMETERS,
            frozenset(arrays["lone"].tolist() if "lone" in arrays else ()),
        )
        _check(compiled, manifest["patterns"])
        return compiled, manifest["patterns"]


def _parameters(manifest: Mapping[str, Any]) -> Parameters:
    @cache
    def read(text: str) -> Term:
        with suppress(PlpError):
            return read_term(Source("", text))
        raise ValueError(text)

    return Parameters(
        {read(name): read(value) for name, value in manifest["parameters"].items()},
        {first: tuple(map(read, labels)) for first, *labels in manifest["labels"]},
        frozenset(map(read, manifest["frozen"])),
    )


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
    for first, labels in compiled.parameters.labels.items():
        expect(type(first) is int and first > 1 and labels)
        expect(first not in facts.choices or len(facts.choices[first]) == len(labels) + 1)
    for places in facts.outcomes.values():
        expect(all(type(number) is int for place in places for number in place))
        expect(places and all(head in range(len(facts.choices[at]) - 1) for at, head in places))
