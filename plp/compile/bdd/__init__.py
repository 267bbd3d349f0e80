"""The compiler of binary decision diagrams: for easy functions, however wide their graph."""
