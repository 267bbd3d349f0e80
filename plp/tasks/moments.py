"""Moved."""

from plp.tasks.decisions.moments import *  # noqa: F403
