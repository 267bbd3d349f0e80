"""Moved."""

from plp.tasks.sampling.sample import *  # noqa: F403
