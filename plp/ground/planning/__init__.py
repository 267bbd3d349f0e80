"""Rewrites rules for each pattern of calls, so that the way they are written does not matter."""
