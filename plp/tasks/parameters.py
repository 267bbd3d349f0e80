"""Moved."""

from plp.tasks.learning.parameters import *  # noqa: F403
