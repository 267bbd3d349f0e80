"""The Clark completion and the loop formulas, as clauses."""
