"""Why an atom holds: its best proofs, and the influence of each label."""

from plp.tasks.explain.explanation import explain

__all__ = ["explain"]
