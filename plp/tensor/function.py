"""A flat circuit as a differentiable function, on whichever engine suits the device."""

from functools import cached_property
from typing import Any, Literal, NoReturn, TypeAlias

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from plp.circuit.flat import Flat
from plp.tensor.eager import is_traced, uncompiled
from plp.tensor.engine import Engine

Backend: TypeAlias = Literal["auto", "torch"]


class CircuitFunction:
    """Maps a matrix of inputs to the queries and, last, the logarithm of the evidence.

    The first `log_inputs` columns are given as logarithms, and may lie beyond the range of a float.
    """

    def __init__(self, flat: Flat, log: bool, backend: Backend, log_inputs: int = 0) -> None:
        self.flat, self._backend, self._log_inputs = flat, backend, log_inputs
        self._first_log = 0 if log else len(flat.numerators) - 1

    @uncompiled
    def __call__(self, inputs: Tensor) -> Tensor:
        on_kernel = self._backend == "auto" and inputs.is_cpu
        if is_traced() and not on_kernel:
            raise NotImplementedError(
                "a plp layer can be traced only on a CPU, with backend='auto'"
            )
        engine = self._kernel if on_kernel else self._folded
        return differentiable(engine, inputs, self._first_log, len(self.flat.numerators))

    @cached_property
    def _kernel(self) -> Engine:
        from plp.tensor.kernel import Kernel

        return Kernel(self.flat, self._log_inputs)

    @cached_property
    def _folded(self) -> Engine:
        from plp.tensor.restructured import Restructured

        return Restructured(self.flat, self._log_inputs)


def differentiable(engine: Engine, inputs: Tensor, first_log: int, count: int) -> Tensor:
    """Run an engine of `count` outputs under autograd."""
    if unpack_dual(inputs).tangent is not None:  # type: ignore[no-untyped-call]
        _refuse("forward-mode derivatives")
    if not (inputs.requires_grad and torch.is_grad_enabled()) and not is_traced():
        return engine(inputs, first_log, None)[0]
    outputs: Tensor = _Passes.apply(inputs, engine, first_log, count)  # type: ignore[no-untyped-call]
    return outputs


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
        ctx.save_for_backward(inputs, gradient)
        return outputs

    @staticmethod
    def backward(ctx: Any, seeds: Tensor) -> tuple[Tensor, None, None, None]:
        inputs, gradient = ctx.saved_tensors
        if not ctx.again:
            return _final(gradient, inputs) * seeds[:, :1], None, None, None
        engine, first_log = ctx.again
        gradient = engine(inputs.detach(), first_log, seeds.detach())[1]
        return _final(gradient, inputs, seeds), None, None, None


def _final(gradient: Tensor, *causes: Tensor) -> Tensor:
    """Tie a gradient to what it depends on, or autograd would take it to be constant."""
    return _Final.apply(gradient, *causes) if torch.is_grad_enabled() else gradient  # type: ignore[no-untyped-call]


class _Final(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, gradient: Tensor, *causes: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(_: Any, seeds: Tensor) -> NoReturn:
        _refuse("derivatives of its gradient")


def _refuse(what: str) -> NoReturn:
    raise NotImplementedError(
        f"a plp layer has no {what}: use `backward`, `torch.autograd.grad` or "
        "`torch.autograd.functional.jacobian`"
    )
