"""Rewrites of a theory."""
