"""A compiled program as a symbolic circuit of cirkit, and its products with cirkit's circuits."""

from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

from cirkit.symbolic import functional
from cirkit.symbolic.circuit import Circuit
from cirkit.symbolic.layers import CategoricalLayer, EmbeddingLayer, HadamardLayer, SumLayer
from cirkit.symbolic.parameters import ConstantParameter, Parameter
from cirkit.templates import tensor_factorizations
from cirkit.templates.region_graph import PartitionNode, RegionGraph, RegionNode
from cirkit.templates.utils import Parameterization, parameterization_to_factory
from cirkit.utils.scope import Scope

from plp.algebra.projection import project
from plp.algebra.properties import PropertyError
from plp.batch.compiled_circuit import CompiledCircuit
from plp.tensor.constrained import ConstrainedCircuit
from plp.tensor.constraint import check_has_labels, check_size
from plp.tensor.contraction import mixtures

Kind: TypeAlias = Literal["cp", "tucker", "tensor-train"]

_DENSE = "cirkit's layers are dense: use `constrain`, which needs far less"


class CirkitConstraint:
    """The distribution of the observable atoms given the evidence. Variable `i` is `labels[i]`."""

    def __init__(self, compiled: CompiledCircuit) -> None:
        check_has_labels(compiled)
        self.labels, self._compiled = tuple(compiled.observable), compiled
        self._layered = project(compiled.circuit, compiled.weights, compiled.observable)
        self._vtree = self._layered.regions

    @cached_property
    def circuit(self) -> Any:
        """The symbolic circuit is structured and normalised, and has categorical inputs."""
        return self._symbolic(CategoricalLayer)

    @cached_property
    def region_graph(self) -> Any:
        """Return the vtree of `circuit`, for `build_circuit`."""
        scopes = self._vtree.scopes(self.labels)
        regions = [RegionNode([x for x in range(s.bit_length()) if s >> x & 1]) for s in scopes]
        inputs: dict[Any, list[Any]] = {}
        for at, region in enumerate(regions):
            for halves in self._vtree.splits(at):
                inputs[region] = [partition := PartitionNode(region.scope)]
                inputs[partition] = [regions[half] for half in halves]
        return RegionGraph(list(dict.fromkeys([*regions, *inputs])), inputs, regions[-1:])

    def factorization(self, kind: Kind, rank: int, *, signed: bool = False) -> Any:
        """Return a new symbolic circuit that suits the constraint, `signed` for squaring."""
        if kind not in get_args(Kind):
            raise ValueError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
        parameters = Parameterization(activation="none" if signed else "softmax")
        if kind == "tensor-train" and len(self.labels) > 1:
            train = tensor_factorizations.tensor_train(
                (2,) * len(self.labels), rank, factor_param=parameters
            )
            order = self._vtree.leaf_order()
            for layer in train.input_layers:
                layer.scope = Scope([order[place] for place in layer.scope])
            return Circuit(train.layers, train.layers_inputs, train.outputs)
        weights = parameterization_to_factory(parameters)
        return self.region_graph.build_circuit(
            input_factory=lambda scope, units: EmbeddingLayer(scope, units, weight_factory=weights),
            sum_product="tucker" if kind == "tucker" else "cp-t",
            sum_weight_factory=weights,
            num_input_units=rank if len(self.labels) > 1 else 1,
            num_sum_units=rank,
        )

    def multiply(self, circuit: Any) -> Any:
        """Return cirkit's symbolic product with the constraint, where that product is right."""
        self._check(circuit)
        own = self._symbolic(type(next(iter(circuit.input_layers))))
        pairs = [(own.outputs[0], circuit.outputs[0])]
        for ours, theirs in pairs:
            expected, found = _described(own, ours), _described(circuit, theirs)
            if expected != found:
                raise PropertyError(
                    "compatible",
                    f"cirkit multiplies layer by layer, and the circuit has {found} where the "
                    f"constraint has {expected}. `constrain` takes such circuits",
                )
            check_size(ours.num_input_units * ours.num_output_units * _weights(theirs), _DENSE)
            pairs += zip(own.layer_inputs(ours), circuit.layer_inputs(theirs), strict=True)
        return functional.multiply(own, circuit)

    def constrain(self, *circuits: Any, squared: bool = False) -> ConstrainedCircuit:
        """Return the constraint times the sum of the circuits, or of their squares, normalised."""
        if not circuits:
            raise ValueError("give at least one circuit")
        for circuit in circuits:
            self._check(circuit)
        return ConstrainedCircuit(self._compiled, self._layered, circuits, squared)

    def _check(self, circuit: Any) -> None:
        if set(circuit.scope) != set(range(len(self.labels))) or len(circuit.outputs) != 1:
            needs = f"one output layer, and the variables 0 to {len(self.labels) - 1}"
            raise PropertyError("compatible", f"the circuit must have {needs}")
        for layer in circuit.input_layers:
            if 2 not in (getattr(layer, name, 0) for name in ("num_states", "num_categories")):
                needs = "categorical or embedding inputs of two states"
                raise PropertyError("compatible", f"the circuit must have {needs}")
        for name in ("smooth", "decomposable"):
            if not getattr(circuit, f"is_{name}"):
                raise PropertyError(name, "its product with the constraint cannot be summed")

    def _symbolic(self, input_type: Any) -> Any:
        """Make a layer for each node, with a unit for each product of its parent, as in `cp-t`."""
        vtree, matrices = self._vtree, list(mixtures(self._layered))
        rows: dict[int, Any] = {len(matrices) - 1: [0]}
        for at, (_, *read) in enumerate(matrices):
            rows.update(zip(sum(vtree.splits(at), ()), read, strict=False))
        layers: list[Any] = []
        inputs: dict[Any, list[Any]] = {}
        for at, (node, (matrix, _, _)) in enumerate(zip(vtree.nodes, matrices, strict=True)):
            units, products = len(rows[at]), matrix.shape[1]
            check_size(units * products, _DENSE)
            weights = Parameter.from_input(
                ConstantParameter(units, products, value=matrix[rows[at]])
            )
            if not isinstance(node, str):
                layers.append(SumLayer(products, units, weight=weights))
                inputs[layers[-1]] = [product := HadamardLayer(products, arity=2)]
                inputs[product] = [layers[half] for half in node[0]]
                continue
            scope = Scope([self.labels.index(node)])
            if input_type is CategoricalLayer:
                layers.append(CategoricalLayer(scope, units, num_categories=2, probs=weights))
            else:
                layers.append(EmbeddingLayer(scope, units, num_states=2, weight=weights))
        return Circuit(list(dict.fromkeys([*layers, *inputs])), inputs, layers[-1:])


def _described(circuit: Any, layer: Any) -> str:
    scope = sorted(circuit.layer_scope(layer))
    return f"a {type(layer).__name__} of arity {layer.arity} over {scope}"


def _weights(layer: Any) -> int:
    return int(layer.num_input_units * layer.num_output_units) if isinstance(layer, SumLayer) else 0
