"""A theory as a product of factors over variables with several values."""
