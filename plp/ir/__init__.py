"""The ground program, which the grounder makes and every later stage reads."""
