"""Terms and clauses, and how they are read and written."""
