"""A flat circuit as a differentiable function, on whichever engine suits the device."""

from functools import cached_property
from typing import Any, Literal, Protocol, TypeAlias

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from plp.circuit.flat import Flat

Backend: TypeAlias = Literal["auto", "torch"]


class Engine(Protocol):
    def __call__(
        self, inputs: Tensor, first_log: int, seeds: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        """The outputs, as logarithms from `first_log` on, and the gradient of their sum weighed by
        `seeds`. Every tensor has a row for each case. The logarithm of zero has no gradient."""


class CircuitFunction:
    """From a matrix of inputs to the queries and, last, the logarithm of the evidence."""

    def __init__(self, flat: Flat, log: bool, backend: Backend) -> None:
        self.flat, self._backend = flat, backend
        self._first_log = 0 if log else len(flat.numerators) - 1

    def __call__(self, inputs: Tensor) -> Tensor:
        engine = self._kernel if self._backend == "auto" and inputs.is_cpu else self._folded
        if not (inputs.requires_grad and torch.is_grad_enabled()):
            return engine(inputs, self._first_log, None)[0]
        outputs: Tensor = _Passes.apply(inputs, engine, self._first_log, len(self.flat.numerators))  # type: ignore[no-untyped-call]
        return outputs

    @cached_property
    def _kernel(self) -> Engine:
        from plp.tensor.kernel import Kernel

        return Kernel(self.flat)

    @cached_property
    def _folded(self) -> Engine:
        from plp.tensor.folded import Folded

        return Folded(self.flat)


class _Passes(torch.autograd.Function):
    """Keeps no node's value between the passes, as computing it again is faster than fetching it.

    Beside queries, the evidence is only there to be checked. So with one query or none, there is
    one gradient, and it is found at once.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, engine: Engine, first_log: int, count: int) -> Tensor:
        seeds = None
        if count <= 2:
            seeds = inputs.new_ones(len(inputs), count)
            seeds[:, 1:] = 0
        outputs, gradient = engine(inputs, first_log, seeds)
        ctx.again = None if count <= 2 else (engine, first_log)
        ctx.save_for_backward(inputs if ctx.again else gradient)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, seeds: Tensor) -> tuple[Tensor, None, None, None]:
        (saved,) = ctx.saved_tensors
        if ctx.again:
            engine, first_log = ctx.again
            return engine(saved, first_log, seeds)[1], None, None, None
        return saved * seeds[:, :1], None, None, None
