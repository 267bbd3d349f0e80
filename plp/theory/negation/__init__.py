"""Cycles through negation, rewritten as stratified rules."""
