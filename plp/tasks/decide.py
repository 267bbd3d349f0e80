"""Moved."""

from plp.tasks.decisions.decide import *  # noqa: F403
