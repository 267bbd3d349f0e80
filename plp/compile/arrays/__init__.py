"""Marginals straight from a lineage's arrays, for the queries whose formulas are easy."""
