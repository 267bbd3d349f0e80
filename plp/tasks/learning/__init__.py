"""Fitting `t` labels to examples."""

from plp.tasks.learning.em import learn

__all__ = ["learn"]
