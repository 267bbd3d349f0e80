"""Clauses that run often, as Python functions of nested loops."""
