"""Moved."""

from plp.tasks.learning.ascent import *  # noqa: F403
