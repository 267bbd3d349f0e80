"""The file formats of Bayesian networks."""
