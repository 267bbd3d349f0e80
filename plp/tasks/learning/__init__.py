"""Fitting `t` labels to examples."""
