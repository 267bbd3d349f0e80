"""Probabilistic logic programming."""
