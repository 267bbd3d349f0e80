"""The table compiler: variable elimination that records its joins."""
