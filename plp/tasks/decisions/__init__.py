"""Utilities: their moments, and the decisions that are expected to bring the most."""

from plp.tasks.decisions.strategy import decide

__all__ = ["decide"]
