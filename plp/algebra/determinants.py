"""Generating circuits that rest on a determinant, whose terms cancel."""

from collections.abc import Hashable, Sequence

from plp.algebra.circuits import ArithmeticCircuit
from plp.algebra.expressions import ONE, ZERO, Expression, Operand, expression, variables


def determinant(matrix: Sequence[Sequence[Operand]]) -> Expression:
    """Return the determinant without a division, in about n^4 / 2 operations (Berkowitz)."""
    rows = [list(map(expression, row)) for row in matrix]
    if any(len(row) != len(rows) for row in rows):
        raise ValueError("a determinant needs a square matrix")
    characteristic: list[Expression] = [ONE]  # of the leading square so far, highest power first
    for size, row in enumerate(rows):
        column, toeplitz = [above[size] for above in rows[:size]], [ONE, -row[size]]
        for _ in range(size):
            toeplitz.append(-_dot(row, column))
            column = [_dot(above, column) for above in rows[:size]]
        characteristic = [_dot(characteristic, toeplitz[k::-1]) for k in range(size + 2)]
    return -characteristic[-1] if len(rows) % 2 else characteristic[-1]


def point_process(
    kernel: Sequence[Sequence[float]], atoms: Sequence[str] | None = None
) -> ArithmeticCircuit:
    """Return the determinantal point process that weighs a set by its minor of `kernel`."""
    rows = [
        [x * entry + int(i == j) for j, entry in enumerate(row)]
        for i, (x, row) in enumerate(zip(variables(len(kernel)), kernel, strict=True))
    ]
    return _normalized(determinant(rows), len(rows) if atoms is None else atoms)


def spanning_trees(
    edges: Sequence[tuple[Hashable, Hashable]], weights: Sequence[float] | None = None
) -> ArithmeticCircuit:
    """Return a random spanning tree, weighed by the product of its edges, atoms `edge(u,v)`."""
    place = {v: index for index, v in enumerate(dict.fromkeys(v for edge in edges for v in edge))}
    laplacian: list[list[Expression]] = [[ZERO] * len(place) for _ in place]
    weights = [1] * len(edges) if weights is None else weights
    for (u, v), weight, x in zip(edges, weights, variables(len(edges)), strict=True):
        term = weight * x
        for one, other in ((place[u], place[v]), (place[v], place[u])):
            laplacian[one][one] += term
            laplacian[one][other] -= term
    minor = determinant([row[1:] for row in laplacian[1:]])
    return _normalized(minor, [f"edge({u},{v})" for u, v in edges])


def _normalized(generating: Expression, atoms: Sequence[str] | int) -> ArithmeticCircuit:
    return ArithmeticCircuit(generating, "generating", atoms).normalized()


def _dot(ones: Sequence[Expression], others: Sequence[Expression]) -> Expression:
    """Return the dot product over as many entries as the shorter has."""
    return sum((one * other for one, other in zip(ones, others, strict=False)), ZERO)
