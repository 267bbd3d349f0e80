"""Why an atom holds: its best proofs, and the influence of each label."""
