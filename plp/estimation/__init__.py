"""Answers short of exact ones: estimates with confidence intervals, and guaranteed bounds."""
