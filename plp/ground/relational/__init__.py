"""Grounds pure Datalog a whole table at a time, on numpy."""
