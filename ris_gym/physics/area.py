"""Where users may be."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from ris_gym.core.errors import InputError
from ris_gym.core.records import Frozen, Number

Metres = Annotated[Number, Field(ge=-1e7, le=1e7)]
Point = tuple[Metres, Metres, Metres]


class Area(Frozen):
    """The horizontal rectangle over which users are uniform, at the known height `z`."""

    x: tuple[Metres, Metres]
    """Low and high, in metres."""
    y: tuple[Metres, Metres]
    z: Metres
    """The users' height."""

    @model_validator(mode="after")
    def _has_extent(self) -> Self:
        if self.x[0] >= self.x[1] or self.y[0] >= self.y[1]:
            raise ValueError("x and y must each be (low, high) with low < high")
        return self

    @property
    def low(self) -> np.ndarray:
        return np.array([self.x[0], self.y[0]])

    @property
    def high(self) -> np.ndarray:
        return np.array([self.x[1], self.y[1]])

    @property
    def size(self) -> np.ndarray:
        return self.high - self.low

    @property
    def centre(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def guess_rmse_m(self) -> float:
        """The RMSE of always answering with the centre."""
        return math.hypot(*self.size) / math.sqrt(12)

    def at(self, fractions: np.ndarray) -> np.ndarray:
        """The positions (..., 2) at these fractions of the two sides."""
        return self.low + fractions * self.size

    def lattice(self, along_x: int, along_y: int) -> np.ndarray:
        """The cell centres (along_x · along_y, 2) of a regular grid, with y running fastest."""
        cells = np.indices((along_x, along_y)).reshape(2, -1).T
        return self.at((cells + 0.5) / (along_x, along_y))

    def distance_m(self, point: tuple[float, float, float]) -> float:
        """The distance from a point in space to the nearest user."""
        return math.dist((*np.clip(point[:2], self.low, self.high), self.z), point)

    def checked(self, positions: Any) -> np.ndarray:
        """`positions` as an array (..., 2), if they all lie in the area."""
        expected = f"Expected (x, y) positions with x in {list(self.x)} and y in {list(self.y)}"
        try:
            points = np.array(positions, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{expected}, got {positions!r}.") from None
        if points.shape[-1:] != (2,) or points.size == 0:
            raise InputError(f"{expected}, got shape {points.shape}.")
        slack = 1e-9 * self.size
        inside = ((points >= self.low - slack) & (points <= self.high + slack)).all(axis=-1)
        if not inside.all():
            raise InputError(f"{expected}, got {points[~inside][0].tolist()}.")
        return points
