"""Keeps what depends on the values of tensors out of PyTorch's recorded graphs."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

P = ParamSpec("P")
T = TypeVar("T")


def uncompiled(function: Callable[P, T]) -> Callable[P, T]:
    """Apply `torch.compiler.disable`, without its slow imports where nothing is compiled.

    The transforms of `torch.func` cannot be stepped out of in that way, and are refused.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        run = function
        if torch.compiler.is_compiling():
            run = torch.compiler.disable(function)  # type: ignore[no-untyped-call]
        elif torch._C._are_functorch_transforms_active():
            raise NotImplementedError(
                "a plp layer does not work under `vmap` or the other transforms of `torch.func`: "
                "pass it the whole batch, and use `backward` or `torch.autograd.grad`"
            )
        return run(*args, **kwargs)

    return call


def verified(values: Tensor, check: Callable[[Tensor], None]) -> Tensor:
    """Return the values, once `check` has seen them. A trace repeats the check on every call."""
    if is_traced():
        return _Verified.apply(values, check)  # type: ignore[no-any-return,no-untyped-call]
    if not values.is_meta:
        check(values.detach())
    return values


def is_traced() -> bool:
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined,no-untyped-call]


class _Verified(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, values: Tensor, check: Callable[[Tensor], None]) -> Tensor:
        check(values.detach())
        return values.clone()

    @staticmethod
    def backward(_: Any, seeds: Tensor) -> tuple[Tensor, None]:
        return seeds, None
