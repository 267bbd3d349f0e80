"""Example programs, with their answers."""
