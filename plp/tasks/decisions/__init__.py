"""The decisions that have the highest expected utility."""

from plp.tasks.decisions.strategy import decide

__all__ = ["decide"]
