"""Circuits for PyTorch and cirkit: the only package that imports them, or numba."""

from plp.extras import require


def require_torch() -> None:
    require("torch", "torch")
    require("numba", "torch")
