"""Circuits as polynomials: their four forms, their products, and the integrals of those."""

from plp.algebra.circuits import ArithmeticCircuit, LayeredCircuit
from plp.algebra.determinants import determinant, point_process, spanning_trees
from plp.algebra.expressions import variables
from plp.algebra.parity import ParitySystem, parity_system
from plp.algebra.products import cauchy_schwarz, expectation, integrate, multiply, squared_distance
from plp.algebra.properties import PropertyError
from plp.algebra.regions import Regions
from plp.algebra.restructuring import restructure

__all__ = [
    "ArithmeticCircuit",
    "LayeredCircuit",
    "ParitySystem",
    "PropertyError",
    "Regions",
    "cauchy_schwarz",
    "determinant",
    "expectation",
    "integrate",
    "multiply",
    "parity_system",
    "point_process",
    "restructure",
    "spanning_trees",
    "squared_distance",
    "variables",
]
