"""Queries whose formula reads each choice once on any path: as written, it is a circuit already."""
