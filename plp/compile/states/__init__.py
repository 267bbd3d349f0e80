"""Layers of canonical states, which guess no truth value and forget what cannot matter."""
