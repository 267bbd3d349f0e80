"""Circuits for PyTorch and cirkit: the only package that imports them, or numba."""
