"""Utilities: their moments, and the decisions that are expected to bring the most."""
