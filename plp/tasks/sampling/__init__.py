"""Random worlds: exact samples, and estimates from weighted ones."""
