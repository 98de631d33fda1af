"""How long a training run may last."""

import math
from dataclasses import dataclass

from ris_gym.core.errors import InputError, whole_number


@dataclass(frozen=True)
class Budget:
    """A run ends at whichever limit comes first, and its schedule is stretched to fit."""

    episodes: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        if self.episodes is not None or self.minutes is None:
            object.__setattr__(self, "episodes", whole_number("episodes", self.episodes, 1))
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise InputError(f"Expected minutes to be a positive number, got {self.minutes}.")
        if self.minutes is not None:  # NumPy's numbers cannot be stored as JSON
            object.__setattr__(self, "minutes", float(self.minutes))

    def spent(self, episodes: int, seconds: float) -> float:
        """The share that is used up, from 0 to 1."""
        shares = (episodes / (self.episodes or math.inf), seconds / 60 / (self.minutes or math.inf))
        return min(1.0, max(shares))
