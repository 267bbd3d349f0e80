"""Scenarios: the evidence, queries and probabilities of many cases, from files and from Python."""
