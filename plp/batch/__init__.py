"""Answering many scenarios: circuits kept for reuse, and the plan for which to compile."""
