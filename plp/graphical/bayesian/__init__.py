"""From an acyclic program to a Bayesian network, and back."""
