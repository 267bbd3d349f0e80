"""Counts interchangeable individuals instead of grounding them.

clauses ─► rules ─► population ─► cells and links ─► a sum over how many are in each cell
"""
