"""Ground programs as logic: strata, simplification, completion and loop formulas."""
