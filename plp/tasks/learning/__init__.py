"""Fitting `t` labels to examples, and scoring a program on them."""

from plp.tasks.learning.em import learn
from plp.tasks.learning.scoring import score

__all__ = ["learn", "score"]
