"""The two public forms of a circuit over atoms, which convert to each other: nodes, and layers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import prod
from random import Random
from typing import TypeAlias

import numpy as np

from plp.algebra import kinds
from plp.algebra.expressions import (
    ONE,
    ZERO,
    Constant,
    Expression,
    Operand,
    Operation,
    Variable,
    evaluate,
    expression,
    fold,
    gradient,
    nodes,
    substitute,
    variables,
)
from plp.algebra.kinds import Kind, Monomial, Terms
from plp.algebra.layered import ONE as ONE_ROW
from plp.algebra.layered import Layer, Layers, check_given, forward, input_rows
from plp.algebra.layering import to_expression, to_layers
from plp.algebra.pairing import is_deterministic
from plp.algebra.properties import Properties, PropertyError, Structure
from plp.algebra.regions import Regions
from plp.algebra.scaled import SCALED, Number, from_fraction
from plp.algebra.strassen import Series, expand, without_divisions
from plp.errors import EvaluationError, InconsistentEvidenceError, TermTypeError

_Sum: TypeAlias = Mapping[Monomial, Fraction]
_PRIME = 2**31 - 1
_CENTERS_TRIED = 8


class ArithmeticCircuit:
    """A polynomial of `kind` in the `variables` of these atoms, or of so many unnamed ones.

    It may have negative constants and divisions, and need not add up to one. Arithmetic is exact,
    as doubles would not survive the cancellations of a conversion.
    """

    def __init__(self, root: Operand, kind: Kind, atoms: Sequence[str] | int) -> None:
        self.root, self.kind = expression(root), kinds.checked_kind(kind)
        self.atoms = tuple([f"x{i + 1}" for i in range(atoms)] if isinstance(atoms, int) else atoms)
        if len(set(self.atoms)) < len(self.atoms):
            raise ValueError("an atom is named twice")
        if any(type(x) is Variable and x.index >= self._arity for x in self.nodes):
            raise TermTypeError(
                f"the circuit has more than the {self._arity} variables of its atoms"
            )
        if _divides(self.nodes):
            self.root = self._polynomial()
            del self.nodes
        self._check_multilinear()

    @classmethod
    def trusted(cls, root: Expression, kind: Kind, atoms: tuple[str, ...]) -> "ArithmeticCircuit":
        """Wrap a root that is known to be such a polynomial, and to have no division."""
        circuit = cls.__new__(cls)
        circuit.root, circuit.kind, circuit.atoms = root, kind, atoms
        return circuit

    def __getstate__(self) -> dict[str, object]:
        """List the nodes before the root, so that pickling and copying do not recurse."""
        return {"nodes": self.nodes, **vars(self)}

    @property
    def _arity(self) -> int:
        return kinds.arity(self.kind, len(self.atoms))

    @cached_property
    def nodes(self) -> list[Expression]:
        return nodes(self.root)

    @property
    def size(self) -> int:
        """Return the number of additions and multiplications."""
        return sum(type(node) is Operation for node in self.nodes)

    @property
    def depth(self) -> int:
        """Return the number of operations on the longest way from the root to an input."""
        deeper = dict.fromkeys("+*", lambda left, right: max(left, right) + 1)
        return fold(self.nodes, [0] * self._arity, lambda _: 0, deeper)[self.root]

    def __call__(self, *point: float) -> Number:
        kinds.check_point(self.kind, len(self.atoms), point)
        return Number(*from_fraction(evaluate(self.nodes, point)))

    def to(self, kind: Kind) -> "ArithmeticCircuit":
        """Return a circuit without divisions for another polynomial of the same distribution."""
        count = len(self.atoms)
        if kinds.checked_kind(kind) == self.kind:
            return self
        root = self._at(kinds.factors(kind, variables(kinds.arity(kind, count))))
        if _divides(order := nodes(root)):
            center = [0] * count + [1] * count * (kind == "network")  # every atom false
            root = without_divisions(order, count, center)
        return self.trusted(root, kind, self.atoms)

    def normalized(self) -> "ArithmeticCircuit":
        """Return the multiple of this circuit that integrates to one."""
        if not (total := self._weight({})):
            raise InconsistentEvidenceError("the circuit integrates to zero")
        return self.trusted(self.root / total, self.kind, self.atoms)

    def integrate(self, given: Mapping[str, bool] | None = None) -> Number:
        """Return the weight of all assignments that agree with `given`."""
        return Number(*from_fraction(self._weight(given or {})))

    def marginals(self, given: Mapping[str, bool] | None = None) -> dict[str, float]:
        """Return for each atom the share of `integrate(given)` in which it is true."""
        given, ones = given or {}, [Fraction(1)] * len(self.atoms)
        order = nodes(self._restricted(given, variables(len(self.atoms))))
        if not (total := evaluate(order, ones)):
            raise InconsistentEvidenceError("the circuit is zero wherever the evidence holds")
        gradients = zip(self.atoms, gradient(order, ones), strict=True)
        return {atom: float(given.get(atom, derivative / total)) for atom, derivative in gradients}

    def terms(self) -> Terms:
        """Write a small polynomial out. Squares are dropped on the way: they cancel in the end."""
        inputs: list[_Sum] = [{1 << index: Fraction(1)} for index in range(self._arity)]
        sums = fold(self.nodes, inputs, lambda x: {0: x.value}, {"+": _added, "*": _multiplied})
        coefficients = {key: float(value) for key, value in sums[self.root].items() if value}
        return Terms(self.kind, self.atoms, coefficients)

    def properties(self) -> Properties:
        return Structure(self.nodes, len(self.atoms)).properties()

    def layered(self) -> "LayeredCircuit":
        """Return the form that products take, of a smooth and decomposable network polynomial."""
        return LayeredCircuit(*to_layers(self.to("network").root, self.atoms))

    def _at(self, pairs: Sequence[tuple[Expression, Expression]]) -> Expression:
        """Sum over all assignments, with these factors for each atom's false and true."""
        if self.kind == "network":
            return substitute(self.nodes, [x for _, x in pairs] + [x for x, _ in pairs])
        if self.kind == "likelihood":
            scales, point = [no + yes for no, yes in pairs], [yes for _, yes in pairs]
        elif self.kind == "generating":
            scales, point = [no for no, _ in pairs], [yes for _, yes in pairs]
        else:
            scales, point = [2 * no for no, _ in pairs], [no - yes for no, yes in pairs]
        point = [x / scale for x, scale in zip(point, scales, strict=True)]
        return prod(scales, start=ONE) * substitute(self.nodes, point)

    def _weight(self, given: Mapping[str, bool]) -> Fraction:
        return evaluate([self._restricted(given, [ONE] * len(self.atoms))], ())

    def _restricted(self, given: Mapping[str, bool], point: Sequence[Expression]) -> Expression:
        """Return the generating polynomial of the other atoms at a point, where `given` holds."""
        check_given(self.atoms, given)
        pairs = [
            (ONE, x) if atom not in given else (ZERO, ONE) if given[atom] else (ONE, ZERO)
            for atom, x in zip(self.atoms, point, strict=True)
        ]
        if self.kind in ("network", "likelihood"):
            return self._at(pairs)
        # The terms that hold every true atom are those of the highest degree in these atoms.
        inputs: list[Series] = [[ZERO, ONE] if no is ZERO else [yes] for no, yes in pairs]
        degree = sum(map(bool, given.values()))
        series = expand(self.to("generating").nodes, degree, inputs)
        return series[degree] if degree < len(series) else ZERO

    def _polynomial(self) -> Expression:
        rng = Random(0)
        for _ in range(_CENTERS_TRIED):
            center, probe = ([rng.randrange(2, 1000) for _ in range(self._arity)] for _ in "cp")
            with suppress(ZeroDivisionError):
                root = without_divisions(self.nodes, len(self.atoms), center)
                if evaluate(nodes(root), probe) != evaluate(self.nodes, probe):
                    raise self._not_multilinear()
                return root
        raise EvaluationError("the circuit divides by zero")

    def _check_multilinear(self) -> None:
        """Test at random points modulo a prime, scaling each atom's variables by 2 and 3."""
        count = len(self.atoms)
        scales = np.hstack([1 + k * np.eye(count, dtype=np.int64) for k in range(3)])
        point = np.random.default_rng(0).integers(_PRIME, size=(self._arity, 1))
        inputs = list(point * np.resize(scales, (self._arity, 3 * count)) % _PRIME)
        operations = {"+": lambda a, b: (a + b) % _PRIME, "*": lambda a, b: a * b % _PRIME}
        values = fold(self.nodes, inputs, _residue, operations)[self.root]
        once, twice, thrice = np.broadcast_to(values, 3 * count).reshape(3, count)
        errors = twice - 2 * once if self.kind == "network" else once - 2 * twice + thrice
        if (errors % _PRIME).any():
            raise self._not_multilinear()

    def _not_multilinear(self) -> PropertyError:
        rule = "exactly one of x and x-bar" if self.kind == "network" else "no higher power than x"
        message = f"the circuit is no {self.kind} polynomial, as it is not multilinear"
        return PropertyError("multilinear", message, f"each term needs {rule} for each atom")

    def __repr__(self) -> str:
        return f"<ArithmeticCircuit: {self.kind}, {len(self.atoms)} atoms, {self.size} operations>"


@dataclass(frozen=True, eq=False)
class LayeredCircuit:
    """A function of its atoms' truth values: the one row of the last region. It may be negative."""

    regions: Regions
    layers: Layers

    @property
    def atoms(self) -> tuple[str, ...]:
        return self.regions.atoms

    @property
    def size(self) -> int:
        """Return the number of weighted products."""
        return sum(layer.wiring.pairs for layers in self.layers for layer in layers)

    @property
    def depth(self) -> int:
        """Return the number of layers of products on the longest way from the root to an atom."""
        return self.regions.depth

    def integrate(self, given: Mapping[str, bool] | None = None) -> Number:
        """Return the sum over all assignments that agree with `given`."""
        return Number(*forward(self.regions, self.layers, given or {})[-1].ravel().tolist())

    def normalized(self) -> "LayeredCircuit":
        """Return the multiple of this circuit that integrates to one."""
        mantissa, exponent = forward(self.regions, self.layers, {})[-1].ravel()
        if not mantissa:
            raise InconsistentEvidenceError("the circuit integrates to zero")
        factor = np.array([1 / mantissa, -exponent])
        last = [Layer(wiring, SCALED.times(weights, factor)) for wiring, weights in self.layers[-1]]
        return LayeredCircuit(self.regions, [*self.layers[:-1], last])

    def marginals(self, given: Mapping[str, bool] | None = None) -> dict[str, float]:
        """Return for each atom the share of `integrate(given)` in which it is true."""
        given = given or {}
        values = forward(self.regions, self.layers, given)
        if not values[-1][0, 0]:
            raise InconsistentEvidenceError("the circuit is zero wherever the evidence holds")
        gradients = [*map(np.zeros_like, values[:-1]), ONE_ROW]
        shares = {}
        for region, node in reversed(list(enumerate(self.regions.nodes))):
            for split, (wiring, weights) in enumerate(self.layers[region]):
                above = SCALED.times(gradients[region][wiring.out], weights)
                if isinstance(node, str):
                    flows = SCALED.times(
                        SCALED.sums(above, wiring.left, 2), input_rows(node, given)
                    )
                    shares[node] = float(SCALED.ratio(flows[1], values[-1][0]))
                    continue
                sides = list(zip(node[split], (wiring.left, wiring.right), strict=True))
                for (own, rows), (other, other_rows) in (sides, sides[::-1]):
                    terms = SCALED.times(above, values[other][other_rows])
                    SCALED.accumulate(gradients[own], rows, terms)
        return {atom: shares[atom] for atom in self.atoms}

    def properties(self) -> Properties:
        if self.regions.is_vtree:
            return Properties(True, True, is_deterministic(self.regions, self.layers), True)
        return self.arithmetic().properties()

    def arithmetic(self) -> ArithmeticCircuit:
        """Return its network polynomial, node by node."""
        return ArithmeticCircuit.trusted(
            to_expression(self.regions, self.layers), "network", self.atoms
        )

    def __repr__(self) -> str:
        return f"<LayeredCircuit: {len(self.atoms)} atoms, {self.size} products>"


def _divides(order: Sequence[Expression]) -> bool:
    return any(type(node) is Operation and node.symbol == "/" for node in order)


def _residue(constant: Constant) -> np.ndarray:
    return np.array(constant.value.numerator * pow(constant.value.denominator, -1, _PRIME) % _PRIME)


def _added(left: _Sum, right: _Sum) -> _Sum:
    return _checked({key: left.get(key, 0) + right.get(key, 0) for key in {**left, **right}})


def _multiplied(left: _Sum, right: _Sum) -> _Sum:
    product: defaultdict[Monomial, Fraction] = defaultdict(Fraction)
    for one, value in left.items():
        for other in right:
            if not one & other:
                product[one | other] += value * right[other]
        if len(product) > kinds.MOST_TERMS:
            break
    return _checked(product)


def _checked(terms: Mapping[Monomial, Fraction | int]) -> _Sum:
    if len(terms) > kinds.MOST_TERMS:
        raise kinds.too_many_terms()
    return {key: Fraction(value) for key, value in terms.items() if value}
