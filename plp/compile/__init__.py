"""From a stratified program to a circuit: the plan and the two compilers."""
