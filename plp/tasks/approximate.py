"""Moved."""

from plp.tasks.sampling.approximate import *  # noqa: F403
