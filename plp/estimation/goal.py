"""How close an answer has to be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    tolerance: float
    relative_tolerance: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise ValueError(f"the {name.replace('_', ' ')} must be above zero, not {value!r}")

    def reach(self, probability: float) -> float:
        """Return the error that is allowed for an answer of about this size."""
        if self.relative_tolerance >= 1:
            return self.tolerance
        return min(self.tolerance, self.relative_tolerance * probability)
