"""Moved."""

from plp.tasks.learning.examples import *  # noqa: F403
